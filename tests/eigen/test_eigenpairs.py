"""Eigenpairs against closed forms and dense solves."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

import gpuspectral as gs
from gpuspectral.backends import cpu
from gpuspectral.eigen import krylov
from gpuspectral.eigen.problem import Request, make_problem
from gpuspectral.eigen.solve import solve
from tests.graphs import (
    all_sums,
    beside,
    complete,
    dense_laplacian,
    from_pairs,
    hub,
    lattice,
    line,
    line_values,
    linked_cliques,
    no_edges,
    reweighted,
    ring,
    ring_values,
    tangle,
    times,
)
from tests.strategies import graphs, quick

METHODS = ["auto", "multilevel", "lanczos", "lobpcg", "power", "dense"]


def decades(adjacency, span):
    return reweighted(adjacency, lambda count: 10 ** np.random.default_rng(1).uniform(-span / 2, span / 2, count))


def assert_true_eigenpairs(adjacency, found, normalized=False, tol=1e-4):
    matrix = gs.laplacian(adjacency, normalized=normalized)
    scale = matrix.diagonal().max() or 1
    residuals = np.linalg.norm((matrix / scale) @ found.vectors - found.vectors * (found.values / scale), axis=0)
    assert (residuals <= np.maximum(1.001 * tol * found.values / scale, 1e-13)).all()
    np.testing.assert_allclose(found.vectors.T @ found.vectors, np.eye(len(found.values)), atol=1e-9)


CLOSED_FORMS = {
    "ring, in pairs": lambda: (ring(1500), ring_values(1500)[:5]),
    "torus, in fours": lambda: (times(ring(30), ring(30)), all_sums(ring_values(30), ring_values(30))[:9]),
    "complete": lambda: (complete(530), [0, 530, 530, 530]),
    "star": lambda: (hub(1500), [0, 1, 1, 1]),
    "many components": lambda: (beside(*map(line, range(90, 101))), [0] * 11 + [line_values(100)[1]]),
    "isolated vertices": lambda: (beside(no_edges(2), line(900)), [0, 0, 0, line_values(900)[1]]),
    "no edges": lambda: (no_edges(4), [0, 0]),
    "one vertex": lambda: (no_edges(1), [0]),
    "tiny weights": lambda: (line(900) * 1e-250, line_values(900)[:3] * 1e-250),
    "huge weights": lambda: (line(900) * 1e250, line_values(900)[:3] * 1e250),
    "whole spectrum": lambda: (lattice(4, 5), all_sums(line_values(4), line_values(5))),
}


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_closed_forms(name, device):
    adjacency, expected = CLOSED_FORMS[name]()
    found = gs.eigenpairs(adjacency, len(expected), device=device)
    np.testing.assert_allclose(found.values, expected, rtol=1e-6, atol=0)
    assert_true_eigenpairs(adjacency, found)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("normalized", [False, True])
def test_every_method_finds_repeats_on_a_disconnected_graph(method, normalized, device):
    adjacency = beside(times(ring(7), ring(7)), complete(4), no_edges(1))
    found = gs.eigenpairs(adjacency, 8, method=method, normalized=normalized, device=device)
    expected = np.linalg.eigvalsh(dense_laplacian(adjacency, normalized))[3:8]
    np.testing.assert_allclose(found.values, [0, 0, 0, *expected], rtol=1e-6)
    assert found.method == ("dense" if method == "auto" else method)
    assert_true_eigenpairs(adjacency, found, normalized)


HARD = {
    "expander": lambda: tangle(700, 14),
    "hubs": lambda: gs.gallery.rmat(900).largest_component().adjacency(),
    "road": lambda: gs.gallery.road(800).adjacency(),
    "binary tree": lambda: from_pairs(700, [(v, (v - 1) // 2) for v in range(1, 700)]),
    "wheel": lambda: hub(601) + beside(no_edges(1), ring(600)),
    "weak links": lambda: linked_cliques(40, 16, 1e-6),
    "localised on a weak leaf": lambda: beside(lattice(26, 25), no_edges(1)) + from_pairs(651, [(99, 650)], [1e-3]),
    "lowest in a tiny component": lambda: beside(lattice(26, 25), line(2) * 1e-7, complete(5) * 1e-6),
    "grids on threads": lambda: (
        beside(*[lattice(14, 14)] * 4) + from_pairs(784, [(9, 200), (300, 400), (500, 700)], [1e-13] * 3)
    ),
    "twelve decades": lambda: decades(lattice(26, 25), 12),
    "rising weights": lambda: reweighted(lattice(200, 3), lambda count: 1.03 ** (np.arange(count) % 400)),
}


@pytest.mark.parametrize("name", HARD)
@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize("can_factor", [False, True])
def test_hard_graphs_match_a_dense_solve(name, normalized, can_factor, monkeypatch):
    monkeypatch.setattr(cpu, "CAN_FACTOR", can_factor)
    adjacency = HARD[name]()
    exact = np.linalg.eigvalsh(dense_laplacian(adjacency, normalized))
    for k in gs.components(adjacency).max() + np.array([2, 7]):
        found = gs.eigenpairs(adjacency, k, normalized=normalized, method="multilevel")
        np.testing.assert_allclose(found.values, exact[:k], rtol=1e-5, atol=1e-13 * exact[-1])
        assert_true_eigenpairs(adjacency, found, normalized)


def test_three_hundred_decades_need_normalizing():
    adjacency = decades(lattice(26, 25), 300)
    assert_true_eigenpairs(adjacency, gs.eigenpairs(adjacency, 7, normalized=True), normalized=True)
    with pytest.raises(gs.ConvergenceError, match="normalize"):
        gs.eigenpairs(adjacency, 7)


@pytest.mark.parametrize("name", ["expander", "hubs", "road", "twelve decades"])
def test_backends_agree(name, gpu):
    adjacency = HARD[name]()
    for k in (2, 4):
        ours, theirs = (gs.eigenpairs(adjacency, k, normalized=True, device=device) for device in (gpu, "cpu"))
        np.testing.assert_allclose(ours.values, theirs.values, rtol=1e-5, atol=1e-14)


@pytest.mark.parametrize("seed", range(10))
def test_the_lower_of_a_close_pair_is_found(seed):
    found = gs.fiedler(times(line(50), 1.0001 * line(50)), seed=seed)
    assert found.value == pytest.approx(line_values(50)[1], rel=1e-5)


def test_long_path_keeps_its_shape():
    n = 100_000
    found, cosine = gs.fiedler(gs.gallery.path(n)), np.cos(np.pi * (np.arange(n) + 0.5) / n)
    assert found.value == pytest.approx(line_values(n)[1], rel=1e-6, abs=0)
    assert found.vector @ cosine / np.linalg.norm(cosine) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("can_factor", [False, True])
def test_many_vectors_are_found_without_skipping_any(can_factor, monkeypatch):
    monkeypatch.setattr(cpu, "CAN_FACTOR", can_factor)
    found = gs.eigenpairs(lattice(70, 61), 48, method="multilevel")
    np.testing.assert_allclose(found.values, all_sums(line_values(70), line_values(61))[:48], rtol=1e-6)


@pytest.mark.parametrize("family", ["delaunay", "grid3d", "road"])
def test_multigrid_needs_few_iterations(family):
    assert gs.fiedler(gs.gallery.generate(family, 30_000), normalized=True).iterations <= 25


def test_a_road_map_gets_an_exact_cycle():
    assert gs.fiedler(gs.gallery.road(30_000), normalized=True).iterations <= 8


def test_blas_gets_its_threads_back_after_overlapping_and_failed_calls():
    def blas_threads():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    def interrupt(report):
        gs.fiedler(lattice(50, 30))
        assert blas_threads() == {1}
        raise KeyboardInterrupt

    with threadpool_limits(2, "blas"):
        with pytest.raises(KeyboardInterrupt):
            gs.fiedler(lattice(90, 80), progress=interrupt)
        assert blas_threads() == {2}


@pytest.mark.parametrize("tol", [1e-2, 1e-9, 1e-16])
@pytest.mark.parametrize("name", ["road", "expander"])
def test_tolerance_is_met(name, tol):
    adjacency = HARD[name]()
    assert_true_eigenpairs(adjacency, gs.eigenpairs(adjacency, 3, tol=tol), tol=tol)


def test_a_basis_too_long_to_keep_is_generated_again(monkeypatch):
    expected = gs.fiedler(HARD["expander"](), normalized=True)
    monkeypatch.setattr(krylov, "BASIS_BYTES", 0)
    monkeypatch.setattr(krylov, "BASIS_BYTES_PER_ENTRY", 1)
    np.testing.assert_array_equal(gs.fiedler(HARD["expander"](), normalized=True).vector, expected.vector)


@pytest.mark.parametrize("shift", [1e-3, 4.0])
def test_regularized_problem(shift):
    adjacency = beside(gs.gallery.road(600).adjacency(), line(3), no_edges(2))
    degrees = adjacency.sum(axis=1) + shift
    exact = np.linalg.eigvalsh(np.eye(len(degrees)) - adjacency.toarray() / np.sqrt(degrees * degrees[:, None]))
    found = solve(make_problem(gs.as_graph(adjacency).csr, normalized=True, shift=shift), 5, "multilevel", Request(0))
    np.testing.assert_allclose(found.values, exact[:5], rtol=1e-5)


def test_results_repeat_and_have_one_sign(device):
    adjacency = lattice(31, 19)
    first, second = (gs.eigenpairs(adjacency, 3, device=device).vectors for _ in range(2))
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(first, gs.eigenpairs(adjacency, 3, method="dense").vectors, atol=1e-4)


def test_embedding_solves_the_generalized_problem(device):
    adjacency = tangle(60, 6, weighted=True)
    x, degrees = gs.embed(adjacency, 3, device=device), adjacency.sum(axis=1)[:, None]
    values = np.linalg.eigvalsh(dense_laplacian(adjacency, True))[1:4]
    np.testing.assert_allclose(dense_laplacian(adjacency) @ x, degrees * x * values, atol=1e-10)
    np.testing.assert_allclose(x.T @ (degrees * x), np.eye(3), atol=1e-10)


def test_disconnected_fiedler_vector_separates_components():
    found = gs.fiedler(beside(line(3), ring(5)))
    assert (found.value, found.vector.sum()) == (0, pytest.approx(0))
    assert len(set(np.sign(found.vector[:3]))) == 1 and (np.sign(found.vector[3:]) == -np.sign(found.vector[0])).all()


@pytest.mark.parametrize("method", ["multilevel", "lanczos", "lobpcg", "power"])
def test_failure_to_converge_raises_with_the_best_result(method, device):
    with pytest.raises(gs.ConvergenceError, match="max_iter") as raised:
        gs.fiedler(lattice(90, 8), method=method, max_iter=2, tol=1e-9, device=device)
    best = raised.value.result
    assert isinstance(best.vector, np.ndarray) and best.residual > 1e-9 * best.value


@pytest.mark.parametrize(
    ("options", "clue"),
    [
        ({"k": 0}, "k must"),
        ({"k": 6}, "from 1 to 5"),
        ({"k": 2.0}, "integer"),
        ({"method": "arnoldi"}, "'multilevel'"),
        ({"tol": 0}, "tol"),
        ({"tol": np.nan}, "tol"),
        ({"max_iter": 0}, "max_iter"),
        ({"seed": -1}, "seed"),
        ({"device": "tpu"}, "'cuda:N'"),
    ],
)
def test_bad_options(options, clue):
    with pytest.raises(ValueError, match=clue):
        gs.eigenpairs(line(5), **{"k": 2, **options})


def test_refusals():
    with pytest.raises(gs.GraphError, match="single vertex"):
        gs.fiedler(no_edges(1))
    with pytest.raises(ValueError, match="at most 20,000"):
        gs.fiedler(line(30_000), method="dense")


@quick(40)
@given(graphs(130, 260), st.integers(1, 6), st.booleans())
def test_property_values_match_a_dense_solve(adjacency, extra, normalized):
    k = min(gs.components(adjacency).max() + 1 + extra, adjacency.shape[0])
    found = gs.eigenpairs(adjacency, k, normalized=normalized, method="multilevel")
    exact = np.linalg.eigvalsh(dense_laplacian(adjacency, normalized))[:k]
    np.testing.assert_allclose(found.values, exact, rtol=1e-5, atol=1e-12)


@quick(30)
@given(graphs(2, 200), st.floats(1e-30, 1e30), st.booleans())
def test_property_numbering_and_units_change_no_eigenvalue(adjacency, unit, normalized):
    n = adjacency.shape[0]
    order, options = np.random.default_rng(n).permutation(n), {"normalized": normalized, "method": "multilevel"}
    changed = gs.eigenpairs(adjacency[order][:, order] * unit, min(n, 4), **options).values / (
        1 if normalized else unit
    )
    np.testing.assert_allclose(changed, gs.eigenpairs(adjacency, min(n, 4), **options).values, rtol=1e-5)
