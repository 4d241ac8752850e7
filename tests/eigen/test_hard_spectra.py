"""Spectra that mislead eigensolvers, against LAPACK. ``HARD_SPECTRA_CALLS=5000`` asks for the long run."""

import os
import re

import numpy as np
import pytest
import scipy.sparse as sp

import gpuspectral as gs
from gpuspectral.backends import cpu
from gpuspectral.eigen.multigrid import Multigrid
from tests.conftest import SIMULATED
from tests.graphs import (
    beside,
    complete,
    dense_laplacian,
    from_pairs,
    hub,
    lattice,
    line,
    line_values,
    no_edges,
    reweighted,
    ring,
    tangle,
)

CALLS = int(os.environ.get("HARD_SPECTRA_CALLS", 240))
UNLUCKY_START = 3678  # With this seed, the start vector holds almost nothing of the lowest eigenvector.
ROUNDING = 1e-13  # LAPACK resolves eigenvalues to about this share of the largest.
RESOLVABLE = 1000 * np.finfo(float).eps  # Below this share, rounding alone leaves a residual of 1% of the value.


def cluster_of(rng, n):
    kind = rng.integers(3)
    if kind == 0:
        return tangle(n, int(rng.integers(4, 16)), int(rng.integers(99))) + ring(n)
    return lattice(n // 8, 8) if kind == 1 else sp.csr_array(1 - np.eye(n // 2))


def weak_bridges(rng):
    """Clusters in a tree of bridges, which have one weight or differ by decades."""
    count = int(rng.choice([2, 3, 4, 7, 16]))
    clusters = [cluster_of(rng, int(rng.integers(500, 900)) // count) for _ in range(count)]
    starts = np.cumsum([0] + [cluster.shape[0] for cluster in clusters])
    pairs = [(starts[index] + rng.integers(9), starts[rng.integers(index)]) for index in range(1, count)]
    weights = 10 ** -rng.uniform(2, 12, count - 1 if rng.random() < 0.5 else 1) * np.ones(count - 1)
    return beside(*clusters) + from_pairs(starts[-1], pairs, weights)


def separate_blobs(rng):
    count = int(rng.integers(2, 7))
    points = rng.normal(size=(420, 8)) + rng.uniform(5, 13) * np.eye(8)[np.arange(420) % count]
    return gs.gaussian_graph(points).adjacency()


def perturbed(rng, adjacency):
    """A few edges lose between a thousandth of their weight and most of it."""

    def draw(count):
        weights, changes = np.ones(count), int(rng.choice([1, 1, 2, 5]))
        weights[rng.integers(count, size=changes)] -= 0.99 * 10 ** -rng.uniform(0, 3, changes)
        return weights

    return reweighted(adjacency, draw)


def perturbed_clique(rng):
    return perturbed(rng, sp.csr_array(1 - np.eye(int(rng.integers(260, 420)))))


def perturbed_star(rng):
    """Its legs have one edge or several."""
    legs, length = int(rng.integers(260, 300)), int(rng.integers(1, 4))
    ends = np.arange(1, legs * length + 1)
    return perturbed(rng, from_pairs(len(ends) + 1, np.c_[ends, np.maximum(ends - legs, 0)]))


def wide_weights(rng):
    pattern = [lattice(24, 20), tangle(500, 5, 1) + ring(500), line(400), hub(400) + ring(400)][rng.integers(4)]
    decades = rng.uniform(4, 16)
    if rng.random() < 0.5:
        return reweighted(pattern, lambda count: 10 ** rng.uniform(0, decades, count))
    return reweighted(
        pattern, lambda count: np.where(rng.random(count) < 0.01, 10 ** rng.choice([-decades, decades]), 1)
    )


def heavy_edges(rng):
    """An expander, or a few that are joined by many edges, with up to five edges far heavier than the rest."""
    count, size = int(rng.integers(1, 4)), int(rng.integers(250, 400))
    groups = [tangle(size, 10, int(rng.integers(99))) + ring(size) for _ in range(count)]

    def draw(n_edges):
        weights, changes = np.ones(n_edges), int(rng.integers(1, 6))
        weights[rng.integers(n_edges, size=changes)] = 10 ** rng.uniform(1, 8, changes)
        return weights

    return reweighted(beside(*groups) + tangle(count * size, 1, int(rng.integers(99))), draw)


FAMILIES = [weak_bridges, weak_bridges, separate_blobs, perturbed_clique, perturbed_star, wide_weights, heavy_edges]


def check_one_call(seed, device):
    rng = np.random.default_rng(seed)
    adjacency = FAMILIES[seed % len(FAMILIES)](rng)
    k, normalized = int(rng.choice([2, 2, 3, 5, 9, 12])), bool(rng.integers(2))
    laplacian = dense_laplacian(adjacency, normalized)
    exact = np.linalg.eigvalsh(laplacian)
    try:
        found = gs.eigenpairs(adjacency, k, normalized=normalized, method="multilevel", seed=seed, device=device)
    except gs.ConvergenceError as error:
        assert exact[1] < RESOLVABLE * exact[-1]
        capped = adjacency.minimum(float(re.search(r"Cap the edge weights at (\S+),", str(error))[1]))
        gs.eigenpairs(capped, k, method="multilevel", seed=seed, device=device)  # The advice must help.
        return
    np.testing.assert_allclose(found.values, exact[:k], rtol=2e-4, atol=ROUNDING * exact[-1])
    np.testing.assert_allclose(found.vectors.T @ found.vectors, np.eye(k), atol=1e-9)


@pytest.mark.parametrize("seed", sorted({*range(CALLS), UNLUCKY_START}))
def test_values_match_lapack(seed, monkeypatch):
    monkeypatch.setattr(cpu, "CAN_FACTOR", seed // len(FAMILIES) % 3 == 0)  # Larger graphs would not be factored.
    check_one_call(seed, "cpu")


@pytest.mark.parametrize("seed", [seed for seed in range(12) if seed != 5 or not SIMULATED])  # That one is too slow.
def test_values_match_lapack_on_a_gpu(seed, gpu):
    check_one_call(seed, gpu)


@pytest.mark.parametrize("method", ["multilevel", "lanczos", "lobpcg", "power"])
@pytest.mark.parametrize("seed", range(3))
def test_a_clique_less_one_edge(method, seed):
    adjacency = complete(400) - from_pairs(400, [(3, 77)])
    assert gs.fiedler(adjacency, method=method, seed=seed).value == pytest.approx(398, rel=1e-4)


def test_a_large_star_with_one_lighter_leaf(device):
    weights = np.where(np.arange(30_000) == 999, 0.99, 1)
    star = from_pairs(30_001, np.c_[np.zeros(30_000), np.arange(1, 30_001)], weights)
    assert gs.fiedler(star, device=device).value == pytest.approx(0.99, rel=1e-4)


def test_weakly_joined_communities_are_found():
    blocks = [tangle(1500, 8, seed) + ring(1500) for seed in range(4)]
    adjacency = beside(*blocks) + from_pairs(6000, [(0, 1500), (1501, 3000), (3001, 4500)], [1e-6] * 3)
    assert gs.eigenpairs(adjacency, 4, normalized=True).iterations <= 60
    np.testing.assert_array_equal(gs.cluster(adjacency).labels, np.arange(6000) // 1500)


@pytest.mark.parametrize(("n", "heavy"), [(200, 1e14), (2000, 1e16), (2000, 1e30)])
def test_a_value_that_rounding_hides_is_refused_with_advice_that_helps(n, heavy):
    """Either end edge may be as heavy as it likes: the value stays within 2% of a unit path's."""
    adjacency = from_pairs(n, np.c_[np.arange(n - 1), np.arange(1, n)], [heavy] + [1] * (n - 2))
    with pytest.raises(gs.ConvergenceError, match="Cap the edge weights at 1e\\+06"):
        gs.fiedler(adjacency)
    capped = adjacency.minimum(1e6)
    assert gs.fiedler(capped).value == pytest.approx(line_values(n)[1], rel=0.02)
    assert 0 < gs.cheeger_bounds(capped, objective="expansion").lower <= 2 / n


@pytest.mark.parametrize("heavy", [1e8, 1e15, 1e16])
@pytest.mark.parametrize(("k", "tol"), [(2, 1e-8), (4, 1e-4), (9, 1e-10)])
def test_normalizing_copes_with_one_very_heavy_edge(heavy, k, tol):
    adjacency = tangle(500, 20) + from_pairs(500, [(0, 1)], [heavy])
    exact = np.linalg.eigvalsh(dense_laplacian(adjacency, normalized=True))[:k]
    np.testing.assert_allclose(gs.eigenpairs(adjacency, k, normalized=True, tol=tol).values, exact, 1e-6, ROUNDING)


@pytest.mark.parametrize("bridge", [1, 1e-8, 1e-14, 1e-20, 1e-40])
def test_cheegers_lower_bound_needs_no_clamp(bridge):
    adjacency = beside(lattice(20, 20), lattice(20, 20)) + from_pairs(800, [(0, 400)], [bridge])
    assert gs.cheeger_bounds(adjacency, objective="expansion").lower <= bridge / 400


def test_factoring_misses_no_copy_of_a_much_repeated_value():
    """Each of a spider's lowest values comes 29 times, which is more than a Lanczos block can see."""
    ends = np.arange(1, 901)
    spider = from_pairs(901, np.c_[ends, np.maximum(ends - 30, 0)])
    exact = np.linalg.eigvalsh(dense_laplacian(spider))
    np.testing.assert_allclose(gs.eigenpairs(spider, 24).values, exact[:24], rtol=1e-6, atol=1e-13)


@pytest.mark.parametrize("heavy", [1e2, 1e7])
@pytest.mark.parametrize("normalized", [False, True])
def test_one_heavy_edge_needs_few_multigrid_cycles(heavy, normalized, monkeypatch):
    cycles, run = [], Multigrid._run_cycle
    monkeypatch.setattr(Multigrid, "_run_cycle", lambda self, index, rhs: cycles.append(index) or run(self, index, rhs))
    plain = gs.gallery.planted(1500).largest_component().adjacency()
    adjacency = reweighted(plain, lambda count: np.where(np.arange(count) == count // 2, heavy, 1.0))
    exact = np.linalg.eigvalsh(dense_laplacian(adjacency, normalized))[1]
    assert gs.fiedler(adjacency, normalized=normalized).value == pytest.approx(exact, rel=1e-6)
    assert cycles.count(0) <= 10


@pytest.mark.parametrize("is_pendant", [False, True])
@pytest.mark.parametrize("k", [2, 5])
def test_a_weight_at_the_end_of_the_range_of_float64(is_pendant, k):
    expander = tangle(400, 12) + ring(400)
    adjacency = beside(expander, no_edges(int(is_pendant)))
    adjacency += from_pairs(adjacency.shape[0], [(3, adjacency.shape[0] - 1)], [1e-305])
    exact = np.linalg.eigvalsh(dense_laplacian(expander, True))[:k]
    np.testing.assert_allclose(gs.eigenpairs(adjacency, k, normalized=True).values, exact, rtol=1e-6, atol=1e-12)
