"""``objective="modularity"``, against brute force and NetworkX."""

import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuspectral as gs
from gpuspectral.clustering import modularity
from tests.clustering.cases import communities, purity, runs
from tests.graphs import beside, complete, linked_cliques, no_edges, reweighted, ring, same_groups, tangle
from tests.strategies import graphs, quick


def score(adjacency, labels):
    weights = adjacency.toarray() / adjacency.sum()
    return ((weights - np.outer(weights.sum(axis=0), weights.sum(axis=0))) * np.equal.outer(labels, labels)).sum()


@pytest.fixture(autouse=True)
def keep_small_levels_on_the_device(monkeypatch):
    monkeypatch.setattr(modularity, "HOST_SIZE", 0)
    monkeypatch.setattr(modularity, "HOST_VERTICES", 100)


def test_the_karate_club_reaches_its_known_optimum(device):
    adjacency = nx.to_scipy_sparse_array(nx.karate_club_graph(), weight=None)
    found = gs.cluster(adjacency, objective="modularity", device=device)
    assert (found.k, found.embedding.shape, len(found.eigenvalues)) == (4, (34, 0), 0)
    assert score(adjacency, found.labels) == pytest.approx(0.4198, abs=1e-4)


@pytest.mark.parametrize(
    "adjacency",
    [
        communities([150, 100, 100, 50, 50], 8, 0.3, tail=1.5)[0],
        tangle(400, 5, hubs=(200,), weighted=True, isolated=9),
        gs.gallery.delaunay(500).adjacency(),
    ],
)
def test_as_good_as_louvain_and_repeatable(device, adjacency):
    network = nx.from_scipy_sparse_array(adjacency)
    peer = nx.community.modularity(network, nx.community.louvain_communities(network, seed=0))
    first, second = (gs.cluster(adjacency, objective="modularity", device=device) for _ in range(2))
    assert score(adjacency, first.labels) >= 0.99 * peer
    np.testing.assert_array_equal(first.labels, second.labels)
    assert all(nx.is_connected(network.subgraph(np.flatnonzero(first.labels == label))) for label in range(first.k))


def test_weights_decide():
    heavy_pairs = reweighted(ring(8), lambda count: np.array([1, 9, 9, 1, 9, 1, 9, 1.0]))
    labels = gs.cluster(heavy_pairs, objective="modularity").labels
    assert score(heavy_pairs, labels) == pytest.approx(0.9 - 0.25)


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_a_given_k_comes_near_the_optimum(k, seed):
    adjacency = linked_cliques(3, 3) + tangle(9, 1, seed)
    labelings = (np.array((0, *rest)) for rest in itertools.product(range(k), repeat=8))
    best = max(score(adjacency, labels) for labels in labelings if len(set(labels)) == k)
    assert score(adjacency, gs.cluster(adjacency, k, objective="modularity").labels) >= best - 0.03


def test_fewer_and_more_clusters_than_communities(device):
    adjacency, truth = communities([80] * 6, 14, 0.1)
    fewer, more = (gs.cluster(adjacency, k, objective="modularity", device=device) for k in (3, 9))
    assert (fewer.k, more.k, fewer.chosen_by) == (3, 9, "given")
    assert purity(fewer.labels, truth) > 0.99 and purity(truth, more.labels) > 0.98


def test_components_that_must_share_clusters():
    labels = gs.cluster(beside(complete(9), complete(9), *[complete(2)] * 40), 2, objective="modularity").labels
    assert same_groups(labels[:18], runs(9, 9)) and (labels[18::2] == labels[19::2]).all()
    assert gs.cluster(no_edges(5), objective="modularity").k == 5


@quick(60)
@given(graphs(1, 40), st.floats(0, 1))
def test_property_every_k_gives_that_many_clusters(adjacency, share):
    k = 1 + round(share * (adjacency.shape[0] - 1))
    assert np.unique(gs.cluster(adjacency, k, objective="modularity").labels).tolist() == list(range(k))


@pytest.mark.parametrize("option", [{"method": "qr"}, {"tol": 0.1}, {"refine": False}, {"regularization": 2}], ids=str)
def test_options_of_the_eigenvectors_are_refused(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        gs.cluster(ring(9), objective="modularity", **option)
