"""``cluster`` on graphs whose clusters are known."""

import numpy as np
import pytest
import scipy.linalg

import gpuspectral as gs
from gpuspectral.clustering import kmeans, recursive
from tests.clustering.cases import communities, k_way_score, purity, rings, runs
from tests.conftest import SIMULATED
from tests.graphs import beside, complete, from_pairs, hub, lattice, line, linked_cliques, no_edges, same_groups, tangle

METHODS = ["kmeans", "qr", "discretize", "recursive"]
OBJECTIVES = ["normalized_cut", "ratio_cut"]


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("method", METHODS)
def test_linked_cliques_with_wide_indices(device, method, objective):
    adjacency = linked_cliques(4, 9)
    adjacency.indices, adjacency.indptr = adjacency.indices.astype(np.int64), adjacency.indptr.astype(np.int64)
    found = gs.cluster(adjacency, 4, method=method, objective=objective, device=device)
    assert same_groups(found.labels, runs(9, 9, 9, 9))
    assert (found.k, found.labels.dtype, found.device[:3]) == (4, np.int32, device[:3])
    assert len(found.splits) == (3 if method == "recursive" else 0)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("count", [2, 7])
def test_eigengap(device, count, method):
    found = gs.cluster(linked_cliques(count, 12), method=method, device=device)
    assert found.k == count == np.diff(found.eigenvalues).argmax() + 1
    assert same_groups(found.labels, runs(*[12] * count))


def test_eigengap_and_components(device):
    assert gs.cluster(beside(*[complete(5)] * 9), max_k=4, device=device).k == 4
    assert gs.cluster(beside(linked_cliques(3, 20), *[line(2)] * 12), device=device).k == 3
    small_but_not_stray = gs.cluster(beside(linked_cliques(10, 20), complete(8)), device=device)
    assert same_groups(small_but_not_stray.labels, runs(*[20] * 10, 8))


@pytest.mark.parametrize("method", METHODS)
def test_more_components_than_clusters(device, method):
    labels = gs.cluster(beside(*[complete(4)] * 9), 3, method=method, device=device).labels.reshape(9, 4)
    assert (labels == labels[:, :1]).all()
    assert len(np.unique(labels)) == 3


def test_many_components_are_packed_evenly(device):
    assert np.ptp(np.bincount(gs.cluster(no_edges(3001), 4, device=device).labels)) == 1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("strays", [[line(2)] * 4, [no_edges(2000)]], ids=["pairs", "isolated"])
def test_strays_take_no_cluster(device, method, strays):
    found = gs.cluster(beside(linked_cliques(2, 40), *strays), 2, method=method, device=device)
    assert same_groups(found.labels[:80], runs(40, 40))
    assert len(np.unique(found.labels[80:])) == 1
    assert not found.embedding[80:].any()


@pytest.mark.parametrize("method", ["kmeans", "qr"])
def test_component_without_an_eigenvector_stays_whole(device, method):
    adjacency = beside(linked_cliques(3, 30), line(40))  # regularised, the path's eigenvalues come after the cliques'
    labels = gs.cluster(adjacency, 3, method=method, regularization=20, device=device).labels
    assert same_groups(labels[:90], runs(30, 30, 30))
    assert len(np.unique(labels[90:])) == 1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "adjacency",
    [no_edges(1), line(2), no_edges(5), complete(6), hub(12), beside(line(3), no_edges(2), hub(4))],
    ids=["vertex", "edge", "no edges", "complete", "star", "mixed"],
)
def test_every_k_gives_that_many_clusters(device, adjacency, method):
    n = adjacency.shape[0]
    for k in {None, 1, min(2, n), n // 2 + 1, max(n - 1, 1), n}:
        found = gs.cluster(adjacency, k, method=method, device=device)
        assert np.unique(found.labels).tolist() == list(range(k or found.k))


@pytest.mark.parametrize("method", METHODS)
def test_planted_communities(device, method):
    adjacency, truth = communities([500, 300, 200, 200], 16, 0.08)
    first, second = (gs.cluster(adjacency, 4, method=method, device=device) for _ in range(2))
    assert purity(truth, first.labels) >= 0.998
    np.testing.assert_array_equal(first.labels, second.labels)
    np.testing.assert_array_equal(first.embedding, second.embedding)


def test_regularization_defeats_dangling_paths(device):
    network, truth = communities([250, 250], 10, 0.2, tail=1.5)
    adjacency = beside(network, line(12)) + from_pairs(512, [(int(network.sum(axis=1).argmax()), 500)])
    automatic, plain = (gs.cluster(adjacency, 2, regularization=shift, device=device) for shift in ("auto", 0))
    assert automatic.regularization > 0
    assert purity(truth, automatic.labels[:500]) > 0.93 > 0.6 > purity(truth, plain.labels[:500])


def test_uneven_density_is_not_regularized():
    points, truth = rings(900, inner=200)
    points[:200] /= 100
    graph = gs.gaussian_graph(points, sigma=0.02)
    counts = np.diff(graph.adjacency().indptr)
    assert counts.std() > counts.mean()
    assert gs.cluster(graph, 3).regularization == 0
    assert same_groups(gs.cluster(graph, 2).labels, truth)


@pytest.mark.parametrize(("objective", "shift"), [("normalized_cut", 0), ("normalized_cut", 2.5), ("ratio_cut", 0)])
def test_eigenvalues_and_embedding(device, objective, shift):
    adjacency = tangle(60, 8, weighted=True)
    degrees = np.diag(adjacency.sum(axis=1) + shift)
    expected = scipy.linalg.eigvalsh(degrees - adjacency.toarray(), degrees if objective != "ratio_cut" else None)
    found = gs.cluster(adjacency, 3, objective=objective, regularization=shift, dimensions=5, device=device)
    np.testing.assert_allclose(found.eigenvalues, expected[:5], atol=1e-10)
    assert (found.embedding.shape, found.regularization) == ((60, 5), shift)
    np.testing.assert_allclose(np.linalg.norm(found.embedding, axis=1), 1)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_vertex_moves_lower_the_objective(device, objective):
    adjacency = gs.as_graph(communities([60] * 5, 14, 0.55)[0]).largest_component().adjacency()
    rough, moved = (gs.cluster(adjacency, 5, objective=objective, refine=flag, device=device) for flag in (False, True))
    assert k_way_score(adjacency, moved.labels, objective) < 0.995 * k_way_score(adjacency, rough.labels, objective)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_splits_are_the_tree(device, objective, monkeypatch):
    sizes, planned = [], recursive._plan_split
    monkeypatch.setattr(
        recursive, "_plan_split", lambda *given: sizes.append(len(given[0].vertices)) or planned(*given)
    )
    adjacency = lattice(9, 20)
    found = gs.cluster(adjacency, 6, method="recursive", objective=objective, device=device)
    assert len(sizes) == 2 * 6 - 3  # each cluster once, but for the last two
    labels = found.labels.copy()
    for split in reversed(found.splits):
        assert split.score == pytest.approx(k_way_score(adjacency, labels, objective))
        assert split.weight == adjacency[labels == split.parent][:, labels == split.child].sum()
        labels[labels == split.child] = split.parent
    assert not labels.any()


def test_recursion_takes_the_cheapest_split_first(device):
    adjacency = beside(*[complete(8)] * 4) + from_pairs(32, [(0, 9), (8, 17), (16, 25)], [3, 0.1, 1])
    labels = gs.cluster(adjacency, 3, method="recursive", device=device).labels
    assert same_groups(labels, runs(16, 8, 8))


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_of_weight(device, unit):
    adjacency = communities([60, 50, 40], 10, 0.2, tail=1.5)[0]
    expected = gs.cluster(adjacency, 3, device=device).labels
    np.testing.assert_array_equal(gs.cluster(adjacency * unit, 3, device=device).labels, expected)


def test_shortfall_carries_a_clustering():
    with pytest.raises(gs.ConvergenceError) as caught:
        gs.cluster(lattice(40, 50), 4, tol=1e-10, max_iter=1)
    assert len(np.unique(caught.value.result.labels)) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 7}, "k must be an integer from 1 to 6"),
        ({"k": 0}, "k must"),
        ({"k": 2.0}, "k must"),
        ({"method": "ward"}, "method must"),
        ({"objective": "conductance"}, "objective must"),
        ({"regularization": -1}, "regularization must"),
        ({"regularization": "yes"}, "'auto' or a number"),
        ({"regularization": 1, "objective": "ratio_cut"}, "applies only"),
        ({"regularization": 1, "method": "recursive"}, "applies only"),
        ({"max_k": 1}, "max_k must"),
        ({"restarts": 0}, "restarts must"),
        ({"k": 2, "dimensions": 3, "method": "qr"}, "dimensions can differ"),
        ({"k": 2, "dimensions": 7}, "dimensions must"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        gs.cluster(line(6), **options)


@pytest.mark.skipif(not SIMULATED, reason="only the simulator counts transfers")
@pytest.mark.parametrize("method", METHODS)
def test_device_input_stays_on_the_device(gpu, method, monkeypatch):
    import cupy

    from tests.simulator import counting

    monkeypatch.setattr(kmeans, "HOST_WORK", 0)  # What it allows on the host does not grow with the graph.
    points, truth = rings(2500)
    uploaded = cupy.asarray(points)
    with counting() as counts:
        found = gs.cluster(gs.knn_graph(uploaded), 2, method=method)
    assert counts.bytes_read_to_host + counts.bytes_uploaded < 1000
    assert all(isinstance(array, cupy.ndarray) for array in (found.labels, found.eigenvalues, found.embedding))
    assert same_groups(found.labels.get(), truth)


@pytest.mark.parametrize("spacing", [6, 20])
def test_eigengap_counts_large_blobs(spacing):
    rng, truth = np.random.default_rng(0), np.arange(1500) % 3
    points = spacing * np.array([[0, 0], [1, 0], [0, 1]])[truth] + rng.normal(size=(1500, 2))
    assert gs.cluster(gs.knn_graph(points)).k == 3
