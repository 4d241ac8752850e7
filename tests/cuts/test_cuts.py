"""Sweeps, bisections and Cheeger's bounds against brute force."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import gpuspectral as gs
from tests.graphs import (
    beside,
    best_score,
    complete,
    cut_of,
    from_pairs,
    lattice,
    line,
    linked_cliques,
    no_edges,
    ring,
    same_groups,
    score_of,
    tangle,
)
from tests.strategies import graphs, quick

OBJECTIVES = ["expansion", "ratio_cut", "conductance", "normalized_cut"]


def prefix_scores(adjacency, vector, objective, sizes=None):
    ranks = np.argsort(np.argsort(vector, kind="stable"))
    return np.array([score_of(adjacency, ranks < count, objective, sizes) for count in range(1, len(vector))])


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_sweep_with_vertex_weights_and_a_least_share(objective, device):
    rng, adjacency = np.random.default_rng(0), tangle(70, 5, weighted=True, hubs=(40,))
    sizes, vector = rng.uniform(0, 3, 70), rng.normal(size=70)
    graph = gs.as_graph(adjacency, vertex_weights=sizes)
    cut = gs.sweep_cut(graph, vector, objective=objective, min_fraction=0.4, device=device)
    scores, masses = (
        prefix_scores(adjacency, vector, objective, sizes),
        graph.degrees if "con" in objective or "norm" in objective else sizes,
    )
    share = masses[np.argsort(vector)].cumsum()[:-1] / masses.sum()
    np.testing.assert_allclose(cut.profile, scores)
    assert cut.score == pytest.approx(scores[abs(share - 0.5) <= 0.1].min())
    assert 0.4 <= masses[cut.mask].sum() / masses.sum() <= 0.5
    assert cut.weight == pytest.approx(cut_of(adjacency, cut.mask))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_light_side_is_not_lost_to_cancellation(sign, device):
    adjacency = beside(complete(30) * 0.7, complete(4) * 1e-25) + from_pairs(34, [(29, 30)], [1e-31])
    cut = gs.sweep_cut(adjacency, sign * np.arange(34), device=device)
    assert cut.mask.nonzero()[0].tolist() == [30, 31, 32, 33]
    assert cut.weight == 1e-31


@pytest.mark.parametrize("split", ["sweep", "sign", "median"])
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_two_cliques_come_apart(split, objective, device):
    cut = gs.bisect(linked_cliques(2, 9), objective=objective, split=split, refine=False, device=device)
    assert same_groups(cut.mask, np.arange(18) // 9) and cut.weight == 1


def test_splits_differ_as_named():
    adjacency = beside(complete(12), line(18)) + from_pairs(30, [(11, 12)])
    vector = gs.fiedler(adjacency).vector
    cuts = {
        split: gs.bisect(adjacency, objective="ratio_cut", split=split, refine=False) for split in ("sign", "median")
    }
    assert same_groups(cuts["sign"].mask, vector < 0) and cuts["median"].mask.sum() == 15


def test_nearly_disconnected(device):
    cut = gs.bisect(linked_cliques(2, 30, 1e-11), device=device)
    assert (cut.mask.sum(), cut.weight) == (30, 1e-11)


def test_mixes_find_a_straight_cut_through_a_square():
    cuts = [gs.bisect(lattice(40, 40), objective="expansion", seed=seed).weight for seed in range(4)]
    assert max(cuts) <= 41  # the eigenvector may point any way, and along a diagonal it cuts 78


def test_refinement_improves_a_mesh_cut(device):
    mesh = gs.gallery.delaunay(1500)
    assert gs.bisect(mesh, device=device).score < 0.97 * gs.bisect(mesh, refine=False).score


@pytest.mark.parametrize(
    ("parts", "objective", "smaller"),
    [
        ([complete(5)] * 4, "conductance", 10),
        ([line(7), line(4), line(3), line(2)], "expansion", 7),
        ([ring(6), no_edges(3)], "expansion", 3),
        ([no_edges(3001)], "normalized_cut", 1500),
    ],
)
def test_components_are_packed_evenly(parts, objective, smaller, device):
    cut = gs.bisect(beside(*parts), objective=objective, device=device)
    assert (cut.weight, cut.score) == (0, 0)
    assert min(cut.mask.sum(), (~cut.mask).sum()) == smaller


@pytest.mark.parametrize("objective", ["conductance", "normalized_cut"])
def test_an_isolated_vertex_is_no_side(objective, device):
    adjacency = beside(no_edges(2), lattice(30, 6), no_edges(1))
    cut = gs.bisect(adjacency, objective=objective, device=device)
    assert (cut.weight, cut.mask.sum(), len(cut.profile)) == (6, 90, 182)
    assert cut.score == pytest.approx(score_of(adjacency, cut.mask, objective))


def test_least_share_cuts_into_the_largest_component(device):
    cut = gs.bisect(beside(line(2), lattice(20, 3), line(2)), objective="expansion", min_fraction=0.45, device=device)
    assert cut.weight == 3 and cut.mask.sum() >= 29


def test_impossible_share_raises_with_the_most_even_cut():
    with pytest.raises(gs.BalanceError, match="min_fraction") as raised:
        gs.bisect(line(5), objective="expansion", min_fraction=0.5)
    assert raised.value.result.mask.sum() == 2


def test_vertex_weights_move_the_cut():
    graph = gs.as_graph(line(10), vertex_weights=[8, 0, 1, 1, 1, 1, 1, 1, 1, 1])
    assert gs.bisect(graph, objective="expansion").score == 1 / 8


@pytest.mark.parametrize(
    ("call", "clue"),
    [
        (lambda: gs.bisect(line(4), objective="modularity"), "'conductance'"),
        (lambda: gs.bisect(line(4), split="mean"), "'median'"),
        (lambda: gs.bisect(line(4), min_fraction=0.6), "at most 0.5"),
        (lambda: gs.bisect(no_edges(1)), "single vertex"),
        (lambda: gs.sweep_cut(line(4), [1, 2, 3]), r"\(4,\)"),
        (lambda: gs.sweep_cut(line(4), [1, 2, np.nan, 3]), "NaN"),
        (lambda: gs.cheeger_bounds(line(4), objective="ratio_cut"), "'expansion'"),
        (lambda: gs.evaluate(line(4), [0, 1]), "one entry per vertex"),
        (lambda: gs.evaluate(line(4), [0, 1, 0.5, 1]), "whole numbers"),
    ],
)
def test_bad_input(call, clue):
    with pytest.raises(ValueError, match=clue):
        call()


def test_metrics_match_networkx(device):
    adjacency = tangle(50, 6, weighted=True)
    labels = np.random.default_rng(0).choice([-3, 4, 10], 50, p=[0.7, 0.2, 0.1])
    reference, parts = nx.from_scipy_sparse_array(adjacency), [set(np.flatnonzero(labels == p)) for p in (-3, 4, 10)]
    cuts = [nx.cut_size(reference, part, weight="weight") for part in parts]
    found = gs.evaluate(adjacency, labels, device=device)
    assert found.cut_weight == pytest.approx(sum(cuts) / 2)
    assert found.ratio_cut == pytest.approx(sum(cut / len(part) for cut, part in zip(cuts, parts)))
    assert found.normalized_cut == pytest.approx(
        sum(c / nx.volume(reference, p, "weight") for c, p in zip(cuts, parts))
    )
    assert found.conductance == pytest.approx(max(nx.conductance(reference, p, weight="weight") for p in parts))
    assert found.expansion == pytest.approx(max(nx.edge_expansion(reference, p, weight="weight") for p in parts))
    assert found.modularity == pytest.approx(nx.community.modularity(reference, parts))
    assert found.communication_volume == sum(len({labels[u] for u in reference[v]} - {labels[v]}) for v in reference)
    assert found.part_weights.tolist() == [len(part) for part in parts]
    assert found.imbalance == pytest.approx(len(parts[0]) / 17 - 1)


@quick(80)
@given(graphs(2, 30), st.sampled_from(OBJECTIVES), st.integers(0, 99))
def test_property_sweep_equals_trying_every_prefix(adjacency, objective, seed):
    vector = np.random.default_rng(seed).integers(0, 9, adjacency.shape[0])
    scores = prefix_scores(adjacency, vector, objective)
    assume(np.isfinite(scores).any())
    cut = gs.sweep_cut(adjacency, vector, objective=objective)
    np.testing.assert_allclose(cut.profile, scores, atol=1e-13)
    assert cut.score == pytest.approx(scores.min())


@quick(60)
@given(graphs(2, 9), st.sampled_from(["conductance", "expansion"]), st.booleans())
def test_property_cheeger_bounds_enclose_the_optimum(adjacency, objective, weighted):
    sizes = np.arange(1, adjacency.shape[0] + 1) / 3 if weighted else None
    bounds = gs.cheeger_bounds(gs.as_graph(adjacency, vertex_weights=sizes), objective=objective)
    optimum = 0 if not adjacency.nnz else best_score(adjacency, objective, sizes)
    assert bounds.lower - 1e-12 <= optimum <= bounds.upper + 1e-12
    assert bounds.upper == bounds.cut.score <= bounds.guarantee + 1e-12


@quick(80)
@given(
    graphs(6, 120), st.sampled_from(OBJECTIVES), st.sampled_from(["sweep", "sign", "median"]), st.sampled_from([0, 0.2])
)
def test_property_refinement_never_worsens(adjacency, objective, split, share):
    options = {"objective": objective, "split": split, "min_fraction": share}
    try:
        plain = gs.bisect(adjacency, refine=False, **options)
    except gs.BalanceError:
        assume(False)
    refined = gs.bisect(adjacency, **options)
    assert refined.score <= plain.score and 0 < refined.mask.sum() < len(refined.mask)
    assert not refined.weight or refined.score == pytest.approx(score_of(adjacency, refined.mask, objective))


@pytest.mark.parametrize("seed", range(4))
def test_the_median_gives_exact_halves_by_default(seed):
    assert gs.bisect(gs.gallery.delaunay(200, seed=seed), split="median").mask.sum() == 100
