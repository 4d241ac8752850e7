"""What ``cluster`` must find with its defaults, on inputs that mislead spectral methods."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.cluster.hierarchy import fcluster, is_monotonic, is_valid_linkage
from scipy.spatial.distance import cdist

import gpuspectral as gs
from gpuspectral.clustering.api import METHODS
from gpuspectral.clustering.eigengap import find_clear_gaps
from tests.clustering.cases import blobs, communities, purity, rings, runs
from tests.graphs import (
    beside,
    complete,
    from_pairs,
    lattice,
    line,
    line_values,
    linked_cliques,
    ring_values,
    same_groups,
)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("sizes", [(500, 12), (900, 40, 20)])
def test_a_small_separate_group_comes_before_halving_a_blob(device, sizes, method):
    points, truth = blobs(sizes)
    found = gs.cluster(gs.knn_graph(points), len(sizes), method=method, device=device)
    assert same_groups(found.labels, truth)
    assert found.embedding.shape[1] == len(found.eigenvalues) == (0 if method == "recursive" else len(sizes))


@pytest.mark.parametrize("method", METHODS)
def test_a_bottleneck_comes_before_a_small_separate_group(method):
    adjacency = beside(linked_cliques(2, 200), complete(6), line(2))
    assert same_groups(gs.cluster(adjacency, 2, method=method).labels[:400], runs(200, 200))
    assert same_groups(gs.cluster(adjacency, 3, method=method).labels, runs(200, 200, 8))


def test_in_a_network_real_communities_come_before_small_groups():
    modular, truth = communities([300] * 4, 8, 0.1, tail=1.5)
    labels = gs.cluster(beside(modular, *[complete(7)] * 3), 4).labels
    assert purity(truth, labels[:1200]) > 0.9
    shapeless = gs.as_graph(communities([1200], 12, 0, tail=1.5)[0]).largest_component().adjacency()
    assert same_groups(gs.cluster(beside(shapeless, complete(7)), 2).labels, runs(shapeless.shape[0], 7))


@pytest.mark.parametrize(("count", "tail"), [(3, None), (30, None), (70, None), (25, 2)])
def test_the_eigengap_is_found_however_far_out(count, tail):
    adjacency, truth = communities([60] * count, 18, 0.2, tail=tail)
    found = gs.cluster(adjacency)
    assert (found.k, found.chosen_by) == (count, "eigengap")
    assert purity(truth, found.labels) > 0.99
    assert found.embedding.shape == (60 * count, count) and len(found.eigenvalues) > count


def test_the_eigengap_beyond_twenty_on_each_device(device):
    assert same_groups(gs.cluster(linked_cliques(24, 12), device=device).labels, runs(*[12] * 24))


@pytest.mark.parametrize(
    "cloud", [blobs([100] * 26, 8), blobs([1500, 60]), blobs([1000, 60], 40), blobs([3000] * 2, apart=6.5), rings(400)]
)
def test_point_clouds_without_k(cloud):
    found = gs.cluster(gs.knn_graph(cloud[0]))
    assert (found.k, found.chosen_by) == (cloud[1].max() + 1, "eigengap")
    assert purity(cloud[1], found.labels) > 0.995


def test_smooth_spectra_have_no_clear_gap():
    for values in (line_values(60), ring_values(60), np.append(0, np.full(59, 60 / 59))):
        assert find_clear_gaps(values, 30) == []


def test_without_a_gap_modularity_decides(device):
    mesh = gs.gallery.delaunay(600)
    found, direct = gs.cluster(mesh, device=device), gs.cluster(mesh, objective="modularity", device=device)
    assert found.chosen_by == direct.chosen_by == "modularity"
    np.testing.assert_array_equal(found.labels, direct.labels)
    assert gs.cluster(mesh, max_k=4, device=device).k == 4
    assert gs.cluster(mesh, 3, device=device).chosen_by == "given"


def test_without_a_gap_the_recursive_method_still_gives_a_tree():
    found = gs.cluster(gs.gallery.delaunay(600), method="recursive")
    assert found.chosen_by == "modularity" and len(found.linkage()) == found.k - 1 > 5


@pytest.mark.parametrize("spoil", ["rounded", "repeated", "one much repeated", "a far one much repeated"])
def test_equal_points_get_one_label(device, spoil):
    points, truth = blobs([150] * 3, apart=8)
    points, truth = {
        "rounded": (points.round(), truth),
        "repeated": (points[::3].repeat(12, axis=0), truth[::3].repeat(12)),
        "one much repeated": (np.r_[points, [points[:150].mean(axis=0)] * 200], np.r_[truth, [0] * 200]),
        "a far one much repeated": (np.r_[points, [[300, 300]] * 80], np.r_[truth, [3] * 80]),
    }[spoil]
    graph = pickle.loads(pickle.dumps(gs.knn_graph(points, device=device)))
    assert purity(truth, gs.cluster(graph, truth.max() + 1, device=device).labels) > 0.99
    for options in ({"k": 7}, {"objective": "modularity"}):
        labels = gs.cluster(graph.subgraph(np.arange(5, len(truth))), **options).labels
        assert len(np.unique(np.c_[points[5:], labels], axis=0)) == len(np.unique(points[5:], axis=0))


def test_more_clusters_than_distinct_points_must_part_them():
    assert len(np.unique(gs.cluster(gs.knn_graph(np.repeat([[0], [1]], 20, axis=0)), 3).labels)) == 3


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("dimensions", "gamma"), [(2, 1), (2, 30), (30, 1), (100, 1)])
def test_weights_over_hundreds_of_decades(device, dimensions, gamma, method):
    points, truth = blobs([60] * 3, dimensions, apart=15)
    outliers = points[[0, 0, 70]] + np.outer([18, 18.2, -20], np.eye(dimensions)[0]) / gamma**0.5
    points = np.r_[points, outliers]
    labels = gs.cluster(np.exp(-gamma * cdist(points, points, "sqeuclidean")), 3, method=method, device=device).labels
    assert same_groups(labels[:180], truth)


def test_common_words_do_not_spoil_topics(device):
    rng, topics, owners = np.random.default_rng(1), runs(*[150] * 4), np.arange(1000) % 4
    rates = np.where((owners == np.arange(4)[:, None]) & (np.arange(1000) > 30), 6, 1) / np.arange(1, 1001)
    counts = sp.csr_array([rng.multinomial(35, rates[topic] / rates[topic].sum()) for topic in topics])
    adjacency = sp.block_array([[None, counts], [counts.T, None]])
    rough, moved = (gs.cluster(adjacency, 4, refine=flag, device=device).labels[:600] for flag in (False, True))
    assert purity(topics, moved) >= purity(topics, rough) > 0.9


def test_one_dimension_is_the_fiedler_vector():
    assert same_groups(gs.cluster(lattice(40, 9), 2, dimensions=1, refine=False).labels, runs(180, 180))


def test_recursion_finds_communities_and_not_dangling_paths(device):
    network, truth = communities([200] * 4, 12, 0.15, tail=1.5)
    hub = int(network.sum(axis=1).argmax())
    adjacency = beside(network, *[line(12)] * 3) + from_pairs(836, [(hub, 800), (hub, 812), (hub, 824)])
    assert purity(truth, gs.cluster(adjacency, 4, method="recursive", device=device).labels[:800]) > 0.95


@pytest.mark.parametrize("adjacency", [lattice(9, 20), beside(lattice(30, 30), complete(6), complete(5))])
def test_cutting_the_linkage_undoes_the_last_splits(adjacency):
    found = gs.cluster(adjacency, 6, method="recursive")
    tree, labels = found.linkage(), found.labels.copy()
    assert is_valid_linkage(tree) and is_monotonic(tree) and tree[-1, 3] == 6
    for split in reversed(found.splits):
        assert split.weight == adjacency[labels == split.parent][:, labels == split.child].sum()
        labels[labels == split.child] = split.parent
        assert same_groups(fcluster(tree, split.child, "maxclust")[found.labels], labels)


def test_only_the_recursive_method_has_a_linkage():
    with pytest.raises(ValueError, match="method='recursive'"):
        gs.cluster(line(9), 3).linkage()


@pytest.mark.parametrize("dimensions", [4, 10])
def test_the_gap_of_a_round_blob_is_no_bottleneck(dimensions):
    points, truth = blobs([3000] + [20] * dimensions, dimensions, apart=60)
    graph = gs.knn_graph(points)
    assert same_groups(gs.cluster(graph, dimensions + 1).labels, truth)
    assert same_groups(gs.cluster(graph).labels, truth)


def test_the_symmetry_of_a_grid_opens_no_gap():
    assert gs.cluster(gs.gallery.grid(6, 6, 6)).chosen_by == "modularity"


@pytest.mark.parametrize(
    "options", [{"k": 4}, {"k": 5, "method": "recursive"}, {"k": 4, "objective": "modularity"}, {}], ids=str
)
def test_a_few_much_repeated_points_stay_whole(device, options):
    values = np.repeat(np.arange(5), [300, 280, 100, 15, 2])
    found = gs.cluster(gs.knn_graph(values[:, None]), **options, device=device)
    assert len(np.unique(np.c_[values, found.labels], axis=0)) == 5 and len(np.unique(found.labels)) == found.k
    assert gs.cluster(gs.knn_graph(np.zeros((300, 2))), device=device).k == 1
