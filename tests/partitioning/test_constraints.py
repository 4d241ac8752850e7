"""Fixed vertices, nested parts, and connected parts in ``refine``."""

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp

import gpuspectral as gs
from tests.graphs import cut_of, lattice, line
from tests.partitioning.checks import assert_connected, assert_sound


def pins_at(n, parts_of_vertices):
    pins = np.full(n, -1)
    pins[list(parts_of_vertices)] = list(parts_of_vertices.values())
    return pins


def assert_pinned(result, pins):
    np.testing.assert_array_equal(result.labels[pins >= 0], pins[pins >= 0])


@pytest.mark.parametrize("targets", [None, [1, 3]])
def test_pins_on_the_long_sides_force_the_long_cut(device, targets):
    pins = np.full((16, 50), -1)
    pins[0], pins[-1] = 1, 0
    result = gs.partition(lattice(16, 50), 2, fixed=pins.ravel(), targets=targets, device=device)
    assert_pinned(result, pins.ravel())
    assert result.cut_weight == 50 and result.imbalance <= 0.03


@pytest.mark.parametrize(("share", "allowance"), [(0.01, 1.25), (0.3, 1.05), (1, 1)])
def test_pins_from_a_tiling_lead_back_to_it(device, share, allowance):
    rng, (rows, columns) = np.random.default_rng(0), np.indices((36, 36)).reshape(2, -1)
    tiles = rng.permutation(9)[rows // 12 * 3 + columns // 12]
    pins = np.where(rng.random(len(tiles)) < share, tiles, -1)
    result = gs.partition(lattice(36, 36), 9, fixed=pins, device=device)
    assert_sound(result, lattice(36, 36), 9)
    assert_pinned(result, pins)
    assert result.cut_weight <= allowance * 144


@pytest.mark.parametrize("options", [{}, {"effort": "strong"}, {"imbalance": 0}])
def test_scattered_pins_stay(options):
    rng, adjacency = np.random.default_rng(1), lattice(30, 30)
    pins = np.where(rng.random(900) < 0.1, rng.integers(0, 4, 900), -1)  # The last two parts have none.
    result = gs.partition(adjacency, 6, fixed=pins, **options)
    assert_sound(result, adjacency, 6, options.get("imbalance", 0.03))
    assert_pinned(result, pins)


def test_pins_by_name():
    graph = nx.path_graph("abcdef")
    assert gs.partition(graph, 2, fixed={"a": 1}).labels.tolist() == [1, 1, 1, 0, 0, 0]


def test_refine_moves_pins_home_and_keeps_them_there(device):
    pins = pins_at(400, {0: 1, 399: 0})
    result = gs.refine(lattice(20, 20), np.arange(400) // 200, fixed=pins, device=device)
    assert_sound(result, lattice(20, 20), 2)
    assert_pinned(result, pins)
    assert result.cut_weight <= 24


def test_connected_parts_reach_all_of_their_pins():
    pins = pins_at(900, {0: 0, 899: 0, 29: 1, 870: 2})
    result = gs.partition(lattice(30, 30), 3, fixed=pins, connected=True)
    assert_sound(result, lattice(30, 30), 3)
    assert_pinned(result, pins)
    assert_connected(result, lattice(30, 30))
    with pytest.raises(gs.BalanceError, match="hold their fixed vertices"):
        gs.partition(line(9), 2, fixed=pins_at(9, {0: 0, 4: 1, 8: 0}), connected=True)


def test_pins_choose_the_component_of_a_connected_part():
    adjacency, pins = sp.block_diag([lattice(10, 10), lattice(10, 20)]).tocsr(), pins_at(300, {0: 2, 299: 0})
    result = gs.partition(adjacency, 3, fixed=pins, connected=True)
    assert_pinned(result, pins)
    assert_connected(result, adjacency)


@pytest.mark.parametrize(
    ("fixed", "clue"),
    [
        ([0, 3, -1, -1, -1, -1], "assigns vertex 1 to part 3, but the parts are 0 to 2"),
        ([-2, -1, -1, -1, -1, -1], "-1 marks a free vertex"),
        ([0, 0, 0, -1, -1, -1], "fixed to part 0 weigh 3, more than its limit"),
        ([0, 1], "must be 6 whole numbers"),
        ([0.5, -1, -1, -1, -1, -1], "whole numbers"),
        ({7: 0}, "name of no vertex"),
    ],
)
def test_bad_pins(fixed, clue):
    with pytest.raises(ValueError, match=clue):
        gs.partition(line(6), 3, fixed=fixed)


def test_refine_connects_parts(device):
    adjacency, labels = lattice(8, 40), np.tile(np.arange(40) // 10 % 2, 8)
    result = gs.refine(adjacency, labels, connected=True, device=device)
    assert_sound(result, adjacency, 2)
    assert_connected(result, adjacency)
    assert gs.refine(adjacency, result.labels, connected=True, device=device).cut_weight <= result.cut_weight


@pytest.mark.parametrize("k", [(4, 4), (2, 2, 3), (4, 1), (1, 4)])
def test_nested_parts_cut_the_groups_first(device, k):
    adjacency, count = lattice(36, 36), int(np.prod(k))
    result = gs.partition(adjacency, k, device=device)
    assert_sound(result, adjacency, count)
    assert cut_of(adjacency, result.labels // (count // k[0])) <= 1.2 * 36 * {1: 0, 2: 1, 4: 2}[k[0]]


def test_nested_parts_take_the_other_options():
    adjacency, pins, targets = lattice(40, 40), pins_at(1600, {0: 5, 1599: 0}), np.array([1, 1, 2, 1, 1, 2])
    loads = np.c_[np.ones(1600), 1 + np.arange(1600) % 3]
    result = gs.partition(
        gs.as_graph(adjacency, vertex_weights=loads), (2, 3), fixed=pins, targets=targets, connected=True
    )
    assert_pinned(result, pins)
    assert_connected(result, adjacency)
    assert (result.part_weights <= 1.03 * np.ceil(np.outer(targets / 8, loads.sum(axis=0)))).all()


def test_more_nested_parts_than_vertices():
    with pytest.raises(ValueError, match="at most 6 parts"):
        gs.partition(line(6), (3, 3))


@pytest.mark.parametrize("options", [{"k": 4, "fixed": {99: 0}}, {"k": (2, 2)}])
def test_beside_a_vertex_too_heavy_for_any_part_no_part_is_left_with_scraps(options):
    graph = gs.as_graph(lattice(10, 10), vertex_weights=[200] + [1] * 99)
    with pytest.warns(UserWarning, match="more than a part may"):
        weights = np.sort(gs.partition(graph, **options).part_weights)
    assert weights[0] >= 20 and weights[-1] == 200
