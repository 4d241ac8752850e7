"""Several loads at once."""

import itertools

import numpy as np
import pytest

import gpuspectral as gs
from tests.graphs import cut_of, lattice, line, no_edges, tangle
from tests.partitioning.checks import assert_connected


def sums_of(labels, loads, k):
    return np.stack([np.bincount(labels, load, k) for load in loads.T], axis=1)


def assert_balanced(result, adjacency, loads, k, imbalance=0.03):
    sums = sums_of(result.labels, loads, k)
    assert len(np.unique(result.labels)) == k
    assert (sums <= (1 + np.asarray(imbalance)) * np.ceil(loads.sum(axis=0) / k) * (1 + 1e-12)).all()
    np.testing.assert_allclose(result.part_weights, sums)
    assert result.cut_weight == cut_of(adjacency, result.labels)


def crowded_corner(side):
    """Cells, and particles that crowd one corner."""
    rows, columns = np.indices((side, side)).reshape(2, -1)
    return np.c_[np.ones(side * side), np.where((rows < 0.4 * side) & (columns < 0.4 * side), 10, 1)]


def test_each_load_is_balanced(device):
    adjacency, loads = lattice(40, 40), crowded_corner(40)
    result = gs.partition(gs.as_graph(adjacency, vertex_weights=loads), 8, device=device)
    assert_balanced(result, adjacency, loads, 8)
    assert (result.part_weights >= np.floor(0.85 * loads.sum(axis=0) / 8)).all()
    assert result.cut_weight < 7 * 40  # Even strips of one load would cut this much.
    assert result.imbalance == pytest.approx((result.part_weights / np.ceil(loads.sum(axis=0) / 8)).max() - 1)


def test_two_loads_force_the_long_cut(device):
    """Each end of a strip has a load of its own, so each half must reach both ends."""
    is_left = np.arange(10 * 24) % 24 < 12
    graph = gs.as_graph(lattice(10, 24), vertex_weights=np.c_[is_left, ~is_left])
    assert 20 <= gs.partition(graph, 2, imbalance=0, device=device).cut_weight <= 24


@pytest.mark.parametrize("seed", range(6))
def test_the_cut_is_near_that_of_brute_force(seed):
    rng, adjacency = np.random.default_rng(seed), tangle(12, 4, seed)
    loads = rng.integers(0, 4, (12, 2))
    masks = np.array(list(itertools.product([0, 1], repeat=12)))
    limits = 1.1 * np.ceil(loads.sum(axis=0) / 2)
    fitting = masks[((masks @ loads <= limits) & ((1 - masks) @ loads <= limits)).all(axis=1)]
    result = gs.partition(gs.as_graph(adjacency, vertex_weights=loads), 2, imbalance=0.1, effort="strong")
    assert_balanced(result, adjacency, loads, 2, 0.1)
    assert result.cut_weight <= min(cut_of(adjacency, mask) for mask in fitting) + 1


@pytest.mark.parametrize("seed", range(8))
def test_loads_of_any_unit_and_number(seed):
    rng = np.random.default_rng(seed)
    adjacency = [lattice(50, 40), tangle(2000, 6, seed, hubs=[100]), no_edges(2000), line(2000)][seed % 4]
    count, k = rng.integers(2, 6), int(rng.integers(2, 12))
    loads = (
        rng.random((8, count))[np.arange(2000) // 250]
        * (rng.random((2000, count)) < 0.6)
        * 10.0 ** rng.integers(-9, 9, count)
    )
    result = gs.partition(gs.as_graph(adjacency, vertex_weights=loads), k, seed=seed)
    assert (sums_of(result.labels, loads, k) <= 1.03 * (loads.sum(axis=0) / k + loads.mean(axis=0))).all()


def test_each_load_may_have_its_own_imbalance_and_targets():
    adjacency, loads = lattice(40, 40), crowded_corner(40)
    graph = gs.as_graph(adjacency, vertex_weights=loads)
    loose = gs.partition(graph, 4, imbalance=[0.01, 0.9])
    assert_balanced(loose, adjacency, loads, 4, [0.01, 0.9])
    assert loose.cut_weight < gs.partition(graph, 4, imbalance=0.01).cut_weight
    targets = np.array([[3, 1], [1, 1]])
    shares = gs.partition(graph, 2, targets=targets).part_weights / loads.sum(axis=0)
    assert (shares <= 1.031 * targets / targets.sum(axis=0)).all()


def test_refine_balances_labels_that_knew_one_load(device):
    adjacency, loads = lattice(30, 30), crowded_corner(30)
    graph = gs.as_graph(adjacency, vertex_weights=loads)
    result = gs.refine(graph, np.arange(900) // 225, device=device)
    assert_balanced(result, adjacency, loads, 4)
    assert gs.refine(graph, result.labels, device=device).cut_weight <= result.cut_weight


@pytest.mark.parametrize(("k", "max_cut"), [(6, 340), (10, 620)])
def test_connected_parts_of_two_loads(k, max_cut):
    """Every part must reach the corner. Ragged boundaries would double the cut."""
    adjacency, loads = lattice(40, 40), crowded_corner(40)
    result = gs.partition(gs.as_graph(adjacency, vertex_weights=loads), k, connected=True)
    assert_balanced(result, adjacency, loads, k)
    assert_connected(result, adjacency)
    assert result.cut_weight <= max_cut


def test_connecting_ends_where_the_loads_cannot_be_balanced():
    """Each path has a load of its own, so no two connected parts can share them. Prices must not rise for ever."""
    is_left = np.arange(60) < 30
    graph = gs.as_graph(lattice(1, 60), vertex_weights=np.c_[is_left, ~is_left])
    with pytest.raises(gs.BalanceError, match="in constraint"):
        gs.partition(graph, 2, connected=True)


def test_a_miss_names_its_load():
    loads = np.c_[np.ones(40), np.append(30, np.ones(39))]
    with pytest.warns(UserWarning, match="in constraint 1, not 0.03: vertex 0 weighs 30 in constraint 1") as caught:
        gs.partition(gs.as_graph(line(40), vertex_weights=loads), 4)
    assert caught[0].filename == __file__
    # Each load alone can be halved, but no two of the three vertices fit together.
    loads = np.array([[1, 1, 0], [1, 0, 1], [0, 1, 1]])
    with pytest.warns(
        UserWarning, match=r"in constraint \d, not 0.03: no way was found to balance the 3 constraints together"
    ):
        gs.partition(gs.as_graph(line(3), vertex_weights=loads), 2)


@pytest.mark.parametrize(
    ("loads", "options", "clue"),
    [
        (np.c_[np.ones(5), np.zeros(5)], {}, "constraint 1 is zero on every vertex"),
        (np.ones((5, 2)), {"imbalance": [0.1, 0.1, 0.1]}, "3 numbers for 2 loads"),
        (np.ones(5), {"imbalance": [0.1, 0.1]}, "2 numbers for one load"),
        (np.ones((5, 2)), {"targets": np.ones((2, 3))}, "3 columns for 2 loads"),
        (np.ones((5, 2)), {"imbalance": [0.1, 1.03]}, "ubvec=1.03"),
        (np.ones((5, 65)), {}, "the limit is 64"),
    ],
)
def test_bad_loads(loads, options, clue):
    with pytest.raises(ValueError, match=clue):
        gs.partition(gs.as_graph(line(5), vertex_weights=loads), 2, **options)
