"""The guarantees of ``partition`` and ``refine``, and cuts whose optimum is known."""

import warnings

import numpy as np
import pytest

import gpuspectral as gs
from tests.graphs import (
    beside,
    complete,
    from_pairs,
    hub,
    lattice,
    line,
    linked_cliques,
    no_edges,
    ring,
    tangle,
)
from tests.partitioning.checks import assert_connected, assert_sound

OPTIMA = {
    "short path": (line(3), 2, 1),
    "ring": (ring(600), 6, 6),
    "comb": (from_pairs(180, [(v, v - 1 if v % 10 else v - 10) for v in range(1, 180)]), 3, 2),
    "strip": (lattice(24, 10), 2, 10),
    "cliques": (linked_cliques(5, 12), 5, 4),
    "clique with a tail": (beside(complete(15), line(15)) + from_pairs(30, [(14, 15)]), 2, 1),
    "components that fit": (beside(*[lattice(7, 9)] * 6), 3, 0),
    "no edges": (no_edges(10), 3, 0),
    "one part": (ring(9), 1, 0),
    "every vertex alone": (ring(9), 9, 9),
    "star": (hub(1200), 4, 1200 - 309),
    "a light row of edges": (
        from_pairs(8, [(v, v + 1) for v in range(7)] + [(0, 7)], [9, 0.5, 9, 9, 9, 0.25, 9, 9]),
        2,
        0.75,
    ),
}


@pytest.mark.parametrize("name", OPTIMA)
def test_known_optimum(name, device):
    adjacency, k, optimum = OPTIMA[name]
    result = gs.partition(adjacency, k, device=device)
    assert_sound(result, adjacency, k)
    assert result.cut_weight == optimum


@pytest.mark.parametrize("imbalance", [0, 0.03, 0.9])
def test_every_k(imbalance):
    for k in range(1, 43):
        assert_sound(gs.partition(lattice(6, 7), k, imbalance=imbalance), lattice(6, 7), k, imbalance)


@pytest.mark.parametrize(("family", "k"), [("delaunay", 16), ("rmat", 7), ("road", 200)])
def test_cuda_gives_parts_as_good(family, k, gpu):
    graph = gs.gallery.generate(family, 1200)
    result = gs.partition(graph, k, device=gpu)
    assert_sound(result, graph.adjacency(), k)
    assert result.cut_weight <= 1.06 * gs.partition(graph, k, device="cpu").cut_weight


@pytest.mark.parametrize("imbalance", [0.1, 0.5, 0.99])
def test_more_slack_does_not_spoil_an_obvious_cut(imbalance):
    assert gs.partition(linked_cliques(16, 10), 16, imbalance=imbalance).cut_weight == 15
    assert gs.partition(linked_cliques(2, 60), 2, imbalance=imbalance).cut_weight == 1


def test_no_slack_costs_little():
    mesh = gs.gallery.delaunay(20_000)
    exact, usual = (
        np.mean([gs.partition(mesh, 32, imbalance=imbalance, seed=seed).cut_weight for seed in range(3)])
        for imbalance in (0, 0.03)
    )
    assert exact < 1.12 * usual


def test_slack_is_used_for_a_natural_cut():
    adjacency = beside(complete(70), complete(30)) + from_pairs(100, [(0, 99)])
    assert gs.partition(adjacency, 2, imbalance=0.5).cut_weight == 1


def test_planted_parts_are_recovered():
    graph = gs.gallery.planted(8000, 8, mixing=0.2)
    assert gs.partition(graph, 8).cut_weight <= gs.evaluate(graph, np.arange(8000) // 1000).cut_weight


def test_large_grid_is_cut_nearly_straight():
    cuts = [gs.partition(gs.gallery.grid(128, 128), 16, seed=seed).cut_weight for seed in range(5)]
    assert np.median(cuts) <= 1.1 * 6 * 128 and max(cuts) <= 1.25 * 6 * 128


def test_more_effort_cuts_less():
    mesh = gs.gallery.delaunay(4000)
    strong, default, fast = (
        np.mean([gs.partition(mesh, 8, effort=effort, seed=seed).cut_weight for seed in range(6)])
        for effort in ("strong", "default", "fast")
    )
    assert strong < default < fast < 1.12 * strong


def test_seed_repeats_and_units_do_not_matter(device):
    adjacency = tangle(700, 5, weighted=True)
    labels = [gs.partition(adjacency * unit, 5, seed=3, device=device).labels for unit in (1, 1, 2.0**-300)]
    assert (labels[0] == labels[1]).all() and (labels[0] == labels[2]).all()


def test_targets(device):
    result = gs.partition(lattice(30, 20), 3, targets=[1, 7, 4], device=device)
    assert (result.part_weights <= [51, 360, 206]).all() and result.cut_weight <= 45


def test_order_groups_the_parts():
    result = gs.partition(lattice(9, 9), 4)
    permutation, offsets = result.order()
    np.testing.assert_array_equal(permutation, np.argsort(result.labels, kind="stable"))
    np.testing.assert_array_equal(np.diff(offsets), result.part_weights)


@pytest.mark.parametrize("unit", [1e-9, 0.1, 1e15])
def test_vertex_weights_in_any_unit_are_balanced(unit):
    weights = np.random.default_rng(0).uniform(0, 2, 900) * unit
    result = gs.partition(gs.as_graph(lattice(30, 30), vertex_weights=weights), 4)
    assert np.bincount(result.labels, weights).max() <= 1.04 * weights.sum() / 4
    assert result.cut_weight <= 75


@pytest.mark.parametrize(
    "weights", [[5, 5, 4, 4, 3, 3, 3, 3], [3, 3, 0, 0, 0, 2, 2, 2], [0.5] * 8, [7, 1, 1, 1, 1, 1, 1, 1]]
)
def test_exact_balance_of_lumpy_weights(weights, device):
    result = gs.partition(gs.as_graph(line(8), vertex_weights=weights), 2, imbalance=0, device=device)
    assert result.part_weights.tolist() == [sum(weights) / 2] * 2


def test_overweight_vertices_get_their_own_parts(device):
    weights = np.ones(100)
    weights[[13, 77]] = 900, 60
    graph = gs.as_graph(lattice(10, 10), vertex_weights=weights)
    for call in (
        lambda: gs.partition(graph, 9, device=device),
        lambda: gs.refine(graph, np.arange(100) % 9, device=device),
    ):
        with pytest.warns(UserWarning, match="vertex 13 weighs 900") as caught:
            assert sorted(call().part_weights) == [14] * 7 + [60, 900]
        assert caught[-1].filename == __file__


def test_an_overweight_hub_leaves_no_edge_behind():
    graph = gs.as_graph(
        from_pairs(5, [(0, leaf) for leaf in range(1, 5)], [1, 2, 3, 4]), vertex_weights=[9, 1, 1, 1, 1]
    )
    with pytest.warns(UserWarning, match="vertex 0"):
        assert sorted(gs.partition(graph, 3).part_weights) == [2, 2, 9]
    assert gs.fiedler(graph.subgraph([1, 2, 3])).value == 0


def test_a_vertex_that_just_fits():
    with warnings.catch_warnings(action="error"):
        assert sorted(
            gs.partition(gs.as_graph(line(3), vertex_weights=[115, 40, 45]), 2, imbalance=0.15).part_weights
        ) == [85, 115]


def test_small_weights_hide_no_imbalance():
    assert gs.evaluate(gs.as_graph(line(4), vertex_weights=[0.25] * 4), [0, 0, 0, 1]).imbalance == 0.5
    weights = np.append(50.0, np.ones(99)) / 149
    with pytest.warns(UserWarning, match="vertex 0"):
        result = gs.partition(gs.as_graph(line(100), vertex_weights=weights), 4)
    assert (result.labels == result.labels[0]).sum() == 1 and result.imbalance > 0.25


def test_weights_that_cannot_be_packed_warn():
    with pytest.warns(UserWarning, match="pack"):
        assert sorted(gs.partition(gs.as_graph(line(3), vertex_weights=[2, 2, 2]), 2).part_weights) == [2, 4]


@pytest.mark.parametrize(
    ("adjacency", "k"),
    [
        (beside(lattice(12, 20), lattice(6, 10), lattice(10, 12)), 7),
        (gs.gallery.delaunay(1200).adjacency(), 30),
        (gs.gallery.road(1200).adjacency(), 4),
    ],
)
def test_connected_parts(adjacency, k, device):
    result = gs.partition(adjacency, k, connected=True, device=device)
    assert_sound(result, adjacency, k)
    assert_connected(result, adjacency)


@pytest.mark.parametrize(
    ("adjacency", "clue"),
    [(hub(30), "Drop connected"), (no_edges(9), "9 components"), (beside(line(20), line(2)), "Raise imbalance")],
)
def test_connected_and_balanced_cannot_both_hold(adjacency, clue):
    with pytest.raises(gs.BalanceError, match=clue) as raised:
        gs.partition(adjacency, 3, connected=True)
    assert len(np.unique(raised.value.result.labels)) == 3


def test_connected_parts_pass_a_deficit_along():
    result = gs.partition(line(3000), 37, imbalance=0.001, connected=True)
    assert_sound(result, line(3000), 37, 0.001)
    assert result.cut_weight == 36


@pytest.mark.parametrize("targets", [[4, 3, 3], [3, 3, 2, 2]])
def test_connected_parts_find_the_components_that_suit_their_targets(targets):
    adjacency = beside(lattice(20, 30), lattice(20, 20))
    result = gs.partition(adjacency, len(targets), targets=targets, connected=True)
    assert (result.part_weights <= 103 * np.array(targets)).all()
    assert_connected(result, adjacency)


def test_a_limit_just_out_of_reach_does_not_ruin_the_cut():
    graph = gs.as_graph(lattice(60, 60), vertex_weights=np.random.default_rng(0).integers(1, 4, 3600) * 1e3)
    with pytest.warns(UserWarning, match="pack"):
        result = gs.partition(graph, 8, imbalance=0)
    assert result.imbalance < 0.0002 and result.cut_weight < 320


def test_refine_leaves_an_overweight_vertex_in_its_part():
    graph = gs.as_graph(lattice(30, 30), vertex_weights=np.append(np.ones(899), 600))
    labels = np.append(np.arange(899) // 300, 3)
    with pytest.warns(UserWarning, match="vertex 899"):
        refined = gs.refine(graph, labels).labels
    assert refined[-1] == 3 and (refined == labels).mean() > 0.6  # A cut in the shape of a T moves a third.


def test_a_vanishing_target_gets_one_vertex():
    assert gs.partition(line(9), 2, targets=[1e-320, 1e10]).part_weights.tolist() == [1, 8]


def test_refine_mends_scattered_labels(device):
    rng, labels = np.random.default_rng(0), np.arange(1600) // 800
    chosen = rng.choice(1600, 300, replace=False)
    labels[chosen] = rng.permutation(labels[chosen])
    assert gs.refine(lattice(40, 40), labels, device=device).cut_weight <= 42


@pytest.mark.parametrize(
    ("call", "clue"),
    [
        (lambda: gs.partition(line(5), 0), "k must"),
        (lambda: gs.partition(line(5), 6), "from 1 to 5"),
        (lambda: gs.partition(line(5), 2, imbalance=-0.1), "imbalance"),
        (lambda: gs.partition(line(5), 2, imbalance=1), "0.03, which METIS spells as ufactor=30 or ubvec=1.03"),
        (lambda: gs.refine(line(2), [0, 1], imbalance=30), "ufactor=30"),
        (lambda: gs.partition(line(5), 2, min_share=85), "min_share"),
        (lambda: gs.partition(line(5), 2, effort="best"), "'strong'"),
        (lambda: gs.partition(line(5), 2, targets=[1, 1, 1]), "2 positive numbers"),
        (lambda: gs.partition(line(5), 2, targets=[1, 0]), "2 positive numbers"),
        (lambda: gs.refine(line(5), [0, 1]), "one entry per vertex"),
        (lambda: gs.refine(line(5), [0, 1, -1, 0, 1]), "from 0"),
    ],
)
def test_bad_input(call, clue):
    with pytest.raises(ValueError, match=clue):
        call()
