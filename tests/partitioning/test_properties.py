"""The guarantees of ``partition`` and ``refine`` on random graphs: tiny ones, and ones that are coarsened."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuspectral as gs
from tests.graphs import beside, cut_of, no_edges, reweighted, tangle
from tests.partitioning.checks import assert_connected, assert_sound
from tests.strategies import graphs, quick


@quick(120)
@given(graphs(1, 150), st.data(), st.sampled_from([0, 0.03, 0.5]), st.sampled_from(["fast", "default", "strong"]))
def test_k_balanced_parts(adjacency, data, imbalance, effort):
    k = data.draw(st.integers(1, adjacency.shape[0]))
    assert_sound(gs.partition(adjacency, k, imbalance=imbalance, effort=effort), adjacency, k, imbalance)


def heaviest_after_greedy_packing(weights, k):
    """Each weight, heaviest first, goes to the lightest part."""
    totals = np.zeros(k)
    for weight in np.sort(weights)[::-1]:
        totals[totals.argmin()] += weight
    return totals.max()


def assert_balanced_as_well_as_greedily(adjacency, weights, k, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = gs.partition(gs.as_graph(adjacency, vertex_weights=weights), k, **options)
    assert len(np.unique(result.labels)) == k
    if caught:
        heaviest = np.bincount(result.labels, weights).max()
        assert 1.03 * weights.sum() / k < heaviest <= heaviest_after_greedy_packing(weights, k) * (1 + 1e-9)
    else:
        assert_sound(result, adjacency, k, weights=weights)


@quick(150)
@given(graphs(4, 90), st.integers(2, 12), st.integers(0, 99), st.booleans())
def test_vertex_weights_balance_or_warn(adjacency, k, seed, whole):
    rng, n = np.random.default_rng(seed), adjacency.shape[0]
    weights = rng.integers(0, 6, n) + np.eye(n)[0] if whole else rng.lognormal(0, 1, n)
    assert_balanced_as_well_as_greedily(adjacency, weights, min(k, n))


@quick(60)
@given(graphs(4, 120), st.integers(2, 4), st.integers(0, 99))
def test_refine_balances_and_never_worsens(adjacency, k, seed):
    rng, n = np.random.default_rng(seed), adjacency.shape[0]
    even, lopsided = rng.permutation(n) % k, np.where(rng.random(n) < 0.7, 0, k - 1)
    lopsided[0] = k - 1
    assert_sound(gs.refine(adjacency, lopsided), adjacency, k)
    once = gs.refine(adjacency, even)
    twice = gs.refine(adjacency, once.labels, seed=1)
    assert_sound(twice, adjacency, k)
    assert twice.cut_weight <= once.cut_weight <= cut_of(adjacency, even) * (1 + 1e-12)


def large_graph(rng):
    """A mesh, a network or a road map of a few thousand vertices, perhaps with islands and with weights."""
    n, seed = int(rng.integers(1500, 3500)), int(rng.integers(99))
    family = rng.choice(["delaunay", "rmat", "road", "hubs"])
    adjacency = (
        tangle(n, 3, seed, (40, 1100)) if family == "hubs" else gs.gallery.generate(family, n, seed=seed).adjacency()
    )
    if rng.random() < 0.3:
        adjacency = beside(adjacency, tangle(300, 1, seed), no_edges(50))
    return reweighted(adjacency, lambda count: rng.lognormal(0, 3, count)) if rng.random() < 0.4 else adjacency


@pytest.mark.parametrize("seed", range(12))
def test_coarsened_graphs(seed, device):
    rng = np.random.default_rng(seed)
    adjacency = large_graph(rng)
    n, k, imbalance = adjacency.shape[0], int(rng.choice([2, 3, 8, 21])), float(rng.choice([0, 0.03, 0.3]))
    result = gs.partition(adjacency, k, imbalance=imbalance, seed=seed, device=device)
    assert_sound(result, adjacency, k, imbalance)
    assert result.cut_weight < 0.8 * cut_of(adjacency, rng.permutation(result.labels))

    refined = gs.refine(adjacency, result.labels, imbalance=imbalance, device=device)
    assert_sound(refined, adjacency, k, imbalance)
    assert refined.cut_weight <= result.cut_weight * (1 + 1e-12)

    weights = rng.lognormal(0, rng.choice([0.5, 2]), n) if seed % 2 else rng.integers(0, 9, n).astype(float)
    assert_balanced_as_well_as_greedily(adjacency, weights, k, effort="fast", device=device)


@pytest.mark.parametrize("seed", range(6))
def test_coarsened_meshes_have_connected_parts(seed, device):
    rng = np.random.default_rng(seed)
    adjacency, k = gs.gallery.delaunay(int(rng.integers(1500, 3500)), seed=seed).adjacency(), int(rng.integers(2, 50))
    result = gs.partition(adjacency, k, connected=True, device=device)
    assert_sound(result, adjacency, k)
    assert_connected(result, adjacency)
