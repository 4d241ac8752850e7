"""``local_cut``."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuspectral as gs
from gpuspectral.cuts import local
from tests.clustering.cases import blobs, communities, runs
from tests.graphs import beside, complete, cut_of, lattice, line, linked_cliques, no_edges, ring, score_of, tangle
from tests.strategies import graphs, quick


@pytest.mark.parametrize("max_size", [None, 90, 1000])
def test_finds_the_community_of_its_seeds(device, max_size):
    adjacency, truth = communities([60] * 20, 14, 0.15)
    cut = gs.local_cut(adjacency, [185, 190], max_size=max_size, device=device)
    if max_size == 1000:  # Unions of communities have less conductance.
        assert cut.mask[truth == 3].all() and cut.score <= score_of(adjacency, truth == 3, "conductance")
    else:
        assert (cut.mask != (truth == 3)).sum() <= 1
    assert cut.score == pytest.approx(score_of(adjacency, cut.mask, "conductance"))


def test_the_order_is_that_of_pagerank():
    adjacency = tangle(80, 5, weighted=True) + ring(80)
    degrees = adjacency.sum(axis=1)
    ranks = np.linalg.solve(np.diag(degrees) - (1 - local.TELEPORT) * adjacency.toarray(), np.eye(80)[7])
    places = np.argsort(np.argsort(-ranks))
    expected = [score_of(adjacency, places < count, "conductance") for count in range(1, 21)]
    np.testing.assert_allclose(gs.local_cut(adjacency, 7, max_size=20).profile, expected)


def test_the_search_widens_until_it_finds_a_dip(monkeypatch):
    monkeypatch.setattr(local, "FIRST_SIZE", 3)
    np.testing.assert_array_equal(gs.local_cut(linked_cliques(9, 30), {125}).mask, runs(*[30] * 9) == 4)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_ripple_does_not_end_the_sweep(dimensions):
    points, truth = blobs([200, 300], dimensions)
    graph = gs.knn_graph(points)
    assert sum((gs.local_cut(graph, seed).mask == (truth == 0)).all() for seed in range(20)) >= 18
    assert gs.local_cut(lattice(60, 60), 30 * 60 + 30).mask.sum() > 1000


def test_on_a_mesh_the_set_is_compact():
    cut = gs.local_cut(lattice(80, 80), 40 * 80 + 40, max_size=400)
    assert 380 <= cut.mask.sum() <= 400 and cut.weight <= 1.15 * 4 * 20


def test_a_small_component_is_its_own_answer(device):
    cut = gs.local_cut(beside(complete(20), line(5), no_edges(1)), [22, 25], device=device)
    assert (np.flatnonzero(cut.mask).tolist(), cut.weight, cut.score) == ([20, 21, 22, 23, 24, 25], 0, 0)


@quick(80)
@given(graphs(4, 60), st.integers(0, 99), st.sampled_from([None, 2, 5]))
def test_property_the_set_holds_its_seeds_and_beats_the_sweep(adjacency, seed, max_size):
    seeds = np.random.default_rng(seed).choice(adjacency.shape[0], 2, replace=False)
    degrees = adjacency.sum(axis=1)
    if not (degrees[seeds].any() and np.delete(degrees, seeds).any()):
        return
    cut = gs.local_cut(adjacency, seeds, max_size=max_size)
    assert cut.mask[seeds].all() and cut.mask.sum() <= (max_size or len(degrees) - 1)
    assert cut.weight == pytest.approx(cut_of(adjacency, cut.mask))
    assert cut.score == pytest.approx(score_of(adjacency, cut.mask, "conductance"))
    assert cut.score <= cut.profile[1 : None if max_size else 2].min() + 1e-12


@pytest.mark.parametrize(
    ("seeds", "options", "message"),
    [
        ([], {}, "at least one"),
        ([9], {}, "seeds must be a mask, or a list of vertex numbers from 0 to 4"),
        ([0.5], {}, "seeds must"),
        ([4], {}, "no edge"),
        ([0, 1, 2, 3], {}, "nothing to cut"),
        ([0, 1], {"max_size": 1}, "less than the 2 seeds"),
        ([0], {"max_size": 0}, "max_size must"),
    ],
)
def test_bad_input(seeds, options, message):
    with pytest.raises(ValueError, match=message):
        gs.local_cut(beside(line(4), no_edges(1)), seeds, **options)
