"""Graphs from points, against dense formulas."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist

import gpuspectral as gs
from gpuspectral.backends.cpu import inverted
from gpuspectral.backends.devices import CPU
from gpuspectral.backends.dispatch import choose_device
from gpuspectral.graphs import gaussian, sparse_points
from gpuspectral.graphs.points import prepare_points
from tests.clustering.cases import blobs, rings
from tests.graphs import same_groups


def dense_knn(points, count, metric="sqeuclidean"):
    squares = cdist(points, points, metric) + np.diag(np.full(len(points), np.inf))
    reach = np.sort(squares, axis=1)[:, count - 1 : count]
    weights = np.exp(-np.minimum(3 * squares / np.sqrt(reach * reach.T), 4)) * (squares <= reach)
    return (weights + weights.T) / 2


@pytest.mark.parametrize("dimensions", [2, 20])
@pytest.mark.parametrize(("metric", "reference"), [("euclidean", "sqeuclidean"), ("cosine", "cosine")])
def test_knn_weights(device, dimensions, metric, reference):
    points = np.random.default_rng(0).normal(size=(600, dimensions))
    before, found = points.copy(), gs.knn_graph(points, 7, metric=metric, device=device)
    np.testing.assert_allclose(found.adjacency().toarray(), dense_knn(points, 7, reference), rtol=1e-7)
    np.testing.assert_array_equal(points, before)


@pytest.mark.parametrize("dimensions", [3, 16])
def test_float32_far_from_the_origin(device, dimensions):
    points = (np.random.default_rng(1).normal(size=(dimensions, 300)).T + 3000).astype(np.float32)
    found = gs.knn_graph(points, 5, device=device).adjacency().toarray()
    np.testing.assert_allclose(found, dense_knn(points.astype(float), 5), rtol=1e-10)


@pytest.mark.parametrize("dimensions", [1, 12])
def test_copies_count_as_one_neighbour_and_are_joined(device, dimensions):
    places = np.repeat([0, 1, 5, 7, 20], [40, 1, 3, 600, 1])
    graph = gs.knn_graph(np.outer(places, np.ones(dimensions)), 2, device=device)
    found, reached = graph.adjacency(), {0: {1, 5}, 1: {0, 5}, 5: {1, 7}, 7: {1, 5}, 20: {5, 7}}
    assert all(reached[places[row]] <= set(places[found[[row]].indices]) for row in range(len(places)))
    assert not found[:40, 44:].nnz
    assert not gs.components(graph.subgraph(places == 7)).any()
    np.testing.assert_array_equal(graph.first_copies, np.searchsorted(places, places))


def test_sparse_points_far_from_the_origin():
    points = sp.hstack([np.full((200, 1), 1.7e9), sp.random_array((200, 500), density=0.02, rng=0)])
    found, expected = (gs.knn_graph(given).adjacency().toarray() for given in (points, points.toarray()))
    np.testing.assert_allclose(found, expected, rtol=1e-9)


def test_points_that_are_all_equal(device):
    assert not gs.components(gs.knn_graph(np.ones((30, 2)), device=device)).any()


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("density", [0.03, 0.5])
def test_sparse_points(metric, density, monkeypatch):
    monkeypatch.setattr(sparse_points, "BLOCK_PAIRS", 9000)
    points = sp.random_array((200, 900), density=density, format="csr", rng=0)[np.r_[:200, 3, 3]]
    before = points.copy()
    for build in (lambda data: gs.knn_graph(data, metric=metric), lambda data: gs.gaussian_graph(data, sigma=0.8)):
        found, expected = build(sp.coo_matrix(points)), build(points.toarray())
        np.testing.assert_allclose(found.adjacency().toarray(), expected.adjacency().toarray(), rtol=1e-9)
        assert found.first_copies[-3:].tolist() == [199, 3, 3]
    gs.knn_graph(points, metric=metric)
    assert not (points != before).nnz


@pytest.mark.parametrize("cloud", ["blobs", "shapeless", "minute clumps"])
def test_approximate_neighbours_keep_their_recall(cloud):
    points = blobs([300] * 20 if cloud != "shapeless" else [6000], 24, 1e7 if cloud == "minute clumps" else 7)[0]
    assert (inverted.search_approximately(prepare_points(points)[0], 11) is not None) == (cloud == "blobs")
    exact, rough = (gs.knn_graph(points, exact=flag).adjacency() > 0 for flag in (True, False))
    assert exact.multiply(rough).nnz >= 0.9 * exact.nnz


@pytest.mark.parametrize("unit", [1e-250, 1e-6, 1, 1e250])
def test_rings_in_any_unit(device, unit):
    points, truth = rings(400)
    for graph in (gs.knn_graph(unit * points, device=device), gs.gaussian_graph(unit * points, device=device)):
        assert same_groups(gs.cluster(graph, 2).labels, truth)


def test_rings_by_the_sign_of_the_fiedler_vector(device):
    points, truth = rings(150)
    graph = gs.gaussian_graph(points, sigma=0.3, device=device)
    assert same_groups(gs.bisect(graph, objective="ratio_cut", split="sign", refine=False).mask, truth)


@pytest.mark.parametrize("dimensions", [2, 12])
@pytest.mark.parametrize("sigma", [None, 1e-200, 0.4, 1e200])
@pytest.mark.parametrize("full_share", [0, 1])
def test_gaussian_weights(device, dimensions, sigma, full_share, monkeypatch):
    monkeypatch.setattr(gaussian, "FULL_SHARE", full_share)
    points = np.random.default_rng(2).normal(size=(200, dimensions))
    distances = cdist(points, points)
    width = np.clip(sigma or np.sqrt(np.median(np.sort(distances**2, axis=1)[:, 7])), 1e-99, 1e99)
    expected = np.exp(-((distances / width) ** 2)) - np.eye(200)
    found = gs.gaussian_graph(points, sigma=sigma, device=device).adjacency().toarray()
    is_near = distances <= np.sort(distances, axis=1)[:, 10:11]
    np.testing.assert_allclose(found, expected * ((expected > 1e-12) | is_near | is_near.T), rtol=1e-10)


def test_gaussian_scale_sees_past_duplicates(device):
    assert gs.gaussian_graph([[3.0]], device=device).n_edges == 0
    assert gs.gaussian_graph(np.ones((20, 2)), device=device).n_edges == 190
    assert gs.gaussian_graph(np.repeat([[0], [1e-3]], 30, axis=0), device=device).adjacency()[0, 59] == pytest.approx(
        1 / np.e
    )


def test_gaussian_graph_that_cannot_fit(device, monkeypatch):
    monkeypatch.setattr(choose_device(device, CPU, 0).backend, "memory_size", lambda: 10**7)
    points = np.random.default_rng(3).random((1500, 2))
    assert gs.gaussian_graph(points, sigma=0.01, device=device).n_edges
    with pytest.raises(gs.GraphError, match=r"about 1\.1e\+06 edges.*knn_graph"):
        gs.gaussian_graph(points, sigma=1, device=device)


@pytest.mark.parametrize("build", [lambda points, **options: gs.knn_graph(points, 1, **options), gs.gaussian_graph])
@pytest.mark.parametrize(
    ("points", "message"),
    [
        ([[0, 1], [2, 3], [4, np.nan]], "coordinate 1 of point 2 is nan"),
        ([[0, 1], [-np.inf, 3]], "coordinate 0 of point 1 is -inf"),
        ([1.0, 2.0, 3.0], "reshape"),
        (np.empty((0, 3)), "shape"),
        ([[0, 1], [2]], "rectangular"),
        ([["a"], ["b"]], "real numbers"),
        (np.ones((3, 2), complex), "real numbers"),
        (sp.csr_array(([1, np.nan], ([0, 7], [3, 5])), (30, 9)), "coordinate 5 of point 7 is nan"),
    ],
)
def test_bad_points(device, build, points, message):
    with pytest.raises(gs.GraphError, match=message):
        build(points, device=device)


def test_bad_options():
    points = np.arange(10.0).reshape(-1, 1)
    with pytest.raises(gs.GraphError, match="needs at least 11 points, not 10"):
        gs.knn_graph(points)
    with pytest.raises(gs.GraphError, match="point 0 is zero"):
        gs.knn_graph(points, 2, metric="cosine")
    with pytest.raises(ValueError, match="metric must"):
        gs.knn_graph(points, 2, metric="manhattan")
    with pytest.raises(ValueError, match="n_neighbors must"):
        gs.knn_graph(points, 0)
    with pytest.raises(ValueError, match="sigma must"):
        gs.gaussian_graph(points, sigma=0)


@pytest.mark.parametrize("build", [gs.knn_graph, gs.gaussian_graph])
def test_stages_are_reported(build):
    reports = []
    build(gs.gallery.points(30), progress=reports.append)
    assert [report.stage for report in reports] == ["finding neighbours", "assembling"]
