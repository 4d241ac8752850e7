"""Tests that every rank runs at once; ``test_ranks.py`` starts them. Answers come from dense solves and plain sums."""

import numpy as np
import pytest
import scipy.sparse as sp

import gpuspectral as gs
from gpuspectral.backends.devices import CPU
from gpuspectral.backends.dispatch import choose_device
from gpuspectral.core.partition_types import IntegerGraph, PartLimits
from gpuspectral.distributed import DistributedGraph
from gpuspectral.partitioning.fragments import merge_fragments
from gpuspectral.partitioning.multilevel import Partitioner
from gpuspectral.partitioning.presets import PRESETS
from tests.distributed.sharing import WORLD, assert_balanced, joined, own, shuffled, spread
from tests.graphs import beside, cut_of, dense_laplacian, hub, lattice, line, no_edges, reweighted, score_of, tangle
from tests.partitioning.checks import count_pieces

GRAPHS = {
    "mesh": lattice(40, 25),
    "shuffled": shuffled(reweighted(lattice(40, 25), lambda m: np.random.default_rng(1).uniform(0.5, 2, m))),
    "network": tangle(900, 8, hubs=[850]),
    "pieces": shuffled(beside(lattice(20, 25), line(200), no_edges(3))),
}
each_graph = pytest.mark.parametrize("adjacency", GRAPHS.values(), ids=GRAPHS)


@each_graph
@pytest.mark.parametrize(("k", "normalized"), [(2, False), (8, True)])
def test_eigenpairs(device, adjacency, k, normalized):
    laplacian, found = (
        dense_laplacian(adjacency, normalized),
        gs.eigenpairs(spread(adjacency), k, normalized=normalized, device=device),
    )
    vectors = joined(found.vectors)
    np.testing.assert_allclose(found.values, np.linalg.eigvalsh(laplacian)[:k], rtol=1e-4, atol=1e-12)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(k), atol=1e-9)
    assert (np.linalg.norm(laplacian @ vectors - vectors * found.values, axis=0) <= 1e-4 * found.values + 1e-12).all()


def test_vectors_have_the_signs_of_one_process(device):
    adjacency = GRAPHS["shuffled"]
    found = gs.embed(spread(adjacency), 2, tol=1e-8, device=device)
    np.testing.assert_allclose(joined(found), gs.embed(adjacency, 2, tol=1e-8), atol=1e-7)


@each_graph
def test_partition_and_its_measures(device, adjacency):
    graph = spread(adjacency)
    parts = gs.partition(graph, 5, device=device)
    assert_balanced(parts, adjacency, 5)
    assert parts.cut_weight <= 1.25 * gs.partition(adjacency, 5).cut_weight + 2
    found, expected = gs.evaluate(graph, parts.labels, device=device), gs.evaluate(adjacency, joined(parts.labels))
    assert found.pieces == count_pieces(adjacency, joined(parts.labels))
    for name in vars(found).keys() - {"device"}:
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), err_msg=name)


def test_several_loads(device):
    loads = np.c_[np.ones(1000), np.arange(1000) < 300]  # On the last rank, the second is zero throughout.
    assert_balanced(gs.partition(spread(GRAPHS["mesh"], loads), 4, device=device), GRAPHS["mesh"], 4, loads)


@pytest.mark.parametrize("name", ["mesh", "network"])
def test_refine_balances_and_never_worsens(device, name):
    adjacency, graph = GRAPHS[name], spread(GRAPHS[name])
    parts = gs.refine(graph, np.where(np.array(graph.rows) < 800, 0, 3), device=device)
    assert_balanced(parts, adjacency, 4)
    assert gs.refine(graph, parts.labels, device=device).cut_weight <= parts.cut_weight


@each_graph
@pytest.mark.parametrize(
    "options", [{}, {"objective": "expansion", "min_fraction": 0.4}, {"split": "median", "refine": False}]
)
def test_bisect(device, adjacency, options):
    cut, alone = gs.bisect(spread(adjacency), **options, device=device), gs.bisect(adjacency, **options)
    assert cut.score == pytest.approx(score_of(adjacency, joined(cut.mask), cut.objective))
    assert cut.score <= 1.15 * alone.score and len(joined(cut.profile)) == len(alone.profile)
    assert joined(cut.mask).mean() >= options.get("min_fraction", 0)


def test_quadratic_form(device):
    adjacency, x = GRAPHS["shuffled"], np.random.default_rng(0).normal(size=(1000, 2))
    expected = (x * (dense_laplacian(adjacency) @ x)).sum(axis=0)
    np.testing.assert_allclose(gs.quadratic_form(spread(adjacency), x[own(1000)], device=device), expected)


def test_the_same_call_gives_the_same_bits():
    for call in (lambda graph: gs.fiedler(graph).vector, lambda graph: gs.partition(graph, 7).labels):
        np.testing.assert_array_equal(call(spread(GRAPHS["shuffled"])), call(spread(GRAPHS["shuffled"])))


@pytest.mark.parametrize("adjacency", [lattice(40, 25), lattice(4, 3), line(2), hub(900)])
def test_ranks_with_no_rows(adjacency):
    n = adjacency.shape[0]
    graph = DistributedGraph.from_rows(adjacency[: n * (WORLD.rank == WORLD.size // 2)])
    found, parts, cut = gs.fiedler(graph), gs.partition(graph, 2), gs.bisect(graph)
    assert len(found.vector) == len(parts.labels) == len(cut.mask) == len(graph.rows)
    assert found.value == pytest.approx(np.linalg.eigvalsh(dense_laplacian(adjacency))[1], rel=1e-4)
    assert_balanced(parts, adjacency, 2)
    assert gs.evaluate(graph, parts.labels).cut_weight == parts.cut_weight and len(joined(cut.profile)) == n - 1


def test_any_edges_on_any_rank_and_rows_that_are_not_symmetric():
    rng = np.random.default_rng(0)
    (source, target), weight, x = rng.integers(0, 300, (2, 3000)), rng.integers(0, 4, 3000), rng.normal(size=300)
    whole = gs.Graph.from_edges(source, target, weight)
    matrix = sp.csr_array((weight, (source, target)), shape=(300, 300))
    for graph in (DistributedGraph.from_edges(source[own(3000)], target[own(3000)], weight[own(3000)]), spread(matrix)):
        assert (graph.n_vertices, graph.n_edges) == (300, whole.n_edges)
        assert gs.quadratic_form(graph, x[graph.rows]) == pytest.approx(gs.quadratic_form(whole, x))


def test_a_hub_that_touches_every_rank():
    adjacency = hub(900) + line(900)
    graph = spread(adjacency)
    assert gs.fiedler(graph).value == pytest.approx(np.linalg.eigvalsh(dense_laplacian(adjacency))[1], rel=1e-4)
    assert_balanced(gs.partition(graph, 4), adjacency, 4)


def test_a_communicator_of_some_of_the_ranks():
    group, adjacency = WORLD.Split(WORLD.rank % 2), line(700 + WORLD.rank % 2)
    n = adjacency.shape[0]
    graph = DistributedGraph.from_rows(
        adjacency[group.rank * n // group.size : (group.rank + 1) * n // group.size], comm=group
    )
    assert gs.fiedler(graph).value == pytest.approx(2 - 2 * np.cos(np.pi / n), rel=1e-4)


def test_repeated_solves_keep_no_more_memory():
    graph, sizes = spread(GRAPHS["mesh"]), []
    for _ in range(3):
        gs.fiedler(graph, normalized=True)
        sizes.append(len(graph.layouts.graph.csr.memo))
    assert len(set(sizes)) == 1


def test_a_shuffled_mesh_is_moved_to_where_its_neighbours_are():
    graph = spread(GRAPHS["shuffled"])
    rows = graph.layouts.find_compact("cpu").graph.csr
    assert WORLD.allreduce(int((rows.neighbors >= rows.n_rows).sum())) < 0.1 * 2 * graph.n_edges


@pytest.mark.parametrize(("k", "imbalance"), [(7, 0), (120, 0), (450, 0.03), (900, 0.03)])
@pytest.mark.parametrize(
    "adjacency", [lattice(30, 30), GRAPHS["network"], no_edges(900)], ids=["mesh", "network", "dust"]
)
def test_tight_limits_and_many_parts(adjacency, k, imbalance):
    assert_balanced(gs.partition(spread(adjacency), k, imbalance=imbalance), adjacency, k, imbalance=imbalance)


def test_refine_fills_empty_parts(device):
    graph = spread(GRAPHS["mesh"])
    assert_balanced(gs.refine(graph, np.full(len(graph.rows), 39), device=device), GRAPHS["mesh"], 40)


def test_lumpy_weights_are_packed(device):
    weights = np.where(np.arange(1000) % 50 == 0, 400, np.random.default_rng(0).integers(1, 4, 1000))
    for seed in range(3 if device == "cpu" else 1):
        parts = gs.partition(spread(GRAPHS["mesh"], weights), 10, imbalance=0.002, seed=seed, device=device)
        assert_balanced(parts, GRAPHS["mesh"], 10, weights, 0.002)


def test_a_vertex_too_heavy_for_any_part_gets_its_own(device):
    weights = np.where(np.arange(1000) == 990, 5000, 1)
    with pytest.warns(UserWarning, match="vertex 990 weighs 5000, more than a part may, and has one to itself"):
        parts = gs.partition(spread(GRAPHS["mesh"], weights), 4, device=device)
    assert sorted(parts.part_weights)[2] <= 1.03 * 333 and cut_of(GRAPHS["mesh"], joined(parts.labels)) < 150


def test_limits_that_cannot_be_met_are_reported():
    weights = np.where(np.arange(1000) % 400 == 0, 10_000, 1)
    with pytest.warns(UserWarning, match="no way was found to pack these vertex weights"):
        assert gs.partition(spread(GRAPHS["mesh"], weights), 2).imbalance < 0.3


def test_strays_are_absorbed(device):
    """The island is too wide for single moves to dissolve, and the halves have room for it."""
    adjacency, labels = lattice(40, 25), np.arange(1000, dtype=np.int32) // 500
    labels.reshape(40, 25)[10:16, 10:15] = 1
    target = choose_device(device, CPU, 0)
    with target.activate():
        rows = target.put(spread(adjacency).share.csr)
        whole = IntegerGraph.of(rows, target.put(np.ones(rows.n_rows)))
        partitioner = Partitioner(whole, PartLimits(np.ones(2), np.full(2, 600.0)), PRESETS["fast"])
        found = CPU.put(merge_fragments(partitioner, partitioner.measure(target.put(labels[own(1000)])), 0))
    assert count_pieces(adjacency, labels) == 3 and count_pieces(adjacency, joined(found.labels)) == 2


@each_graph
def test_external_weights(device, adjacency):
    n, target = adjacency.shape[0], choose_device(device, CPU, 0)
    labels = np.random.default_rng(0).integers(3, size=n, dtype=np.int32)
    with target.activate():
        rows = target.put(spread(adjacency).share.csr)
        found = CPU.put(rows.backend.external_weights(rows, target.put(labels[own(n)])))
    np.testing.assert_allclose(joined(found), (adjacency.toarray() * (labels[:, None] != labels)).sum(axis=1))
