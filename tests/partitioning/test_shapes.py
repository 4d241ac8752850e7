"""Parts that a simulation can use: strong directions stay whole, and no part is scattered, starved or full of hubs."""

import numpy as np
import pytest
import scipy.sparse as sp

import gpuspectral as gs
from tests import simulator
from tests.graphs import beside, complete, from_pairs, hub, lattice, line, linked_cliques, times
from tests.partitioning.checks import assert_connected, assert_sound, count_pieces


@pytest.fixture(autouse=True)
def only_counting():
    """These graphs are large, and the tests of the steps already look for races."""
    with simulator.without_race_detection():
        yield


def stencil(*sides):
    """Each point of a box is joined to all 26 around it."""
    near = [line(side) + sp.eye_array(side) for side in sides]
    return (sp.kron(sp.kron(near[0], near[1]), near[2]) - sp.eye_array(np.prod(sides))).tocsr()


def test_strips_follow_the_strong_direction(device):
    """Five strips cut 4 x 90 light edges, which together weigh less than one heavy edge."""
    results = [gs.partition(times(line(120), 500 * line(90)), 5, seed=seed, device=device) for seed in range(3)]
    assert not any(np.ptp(result.labels.reshape(120, 90), axis=1).any() for result in results)
    assert np.median([result.cut_weight for result in results]) == 360


def test_heavy_columns_stay_whole(device):
    labels = gs.partition(times(lattice(24, 24), 1e4 * line(20)), 18, device=device).labels.reshape(-1, 20)
    assert (labels == labels[:, :1]).all()


@pytest.mark.parametrize(
    ("sides", "k", "n_seeds", "device_name"), [((30, 34, 28), 80, 5, "cpu"), ((14, 15, 16), 20, 1, "cuda")]
)
def test_a_mesh_has_no_strays(sides, k, n_seeds, device_name, gpu):
    adjacency = stencil(*sides)
    results = [gs.partition(adjacency, k, seed=seed, device=device_name) for seed in range(n_seeds)]
    assert_sound(results[0], adjacency, k)
    assert np.median([count_pieces(adjacency, result.labels) for result in results]) <= k + 1


def test_a_heavy_region_leaves_no_strays(device):
    adjacency, where = times(lattice(24, 24), line(24)), np.indices((24, 24, 24)).reshape(3, -1)
    loads = np.where(np.linalg.norm(where - 8, axis=0) < 7, 6, 1)
    result = gs.partition(gs.as_graph(adjacency, vertex_weights=loads), 24, device=device)
    assert count_pieces(adjacency, result.labels) <= 25 and result.part_weights.min() >= 0.85 * loads.sum() / 24 - 1


def test_min_share_outweighs_a_natural_cut(device):
    adjacency = beside(*[complete(20)] * 9, complete(10)) + from_pairs(190, [(v, v + 1) for v in range(19, 189, 20)])
    lightest = {
        share: gs.partition(adjacency, 10, imbalance=0.06, min_share=share, device=device).part_weights.min()
        for share in (0, None, 1)
    }
    assert lightest == {0: 10, None: 13, 1: 19}


def test_refine_counts_a_starved_part_as_unbalanced(device):
    labels = np.minimum(np.arange(1000) // 103, 9)
    assert gs.refine(line(1000), labels, device=device).part_weights.min() >= 85
    assert gs.refine(line(1000), labels, min_share=0, device=device).part_weights.min() == 73


def test_a_large_part_has_its_min_share_before_rounding():
    """0.8 of a share is 801.2 vertices, and the one light edge would leave 801."""
    adjacency = line(2003) - from_pairs(2003, [(800, 801)], [0.5])
    assert gs.partition(adjacency, 2, imbalance=0.5, min_share=0.8).part_weights.min() >= 802


def test_the_upper_limit_wins_over_min_share():
    graph = gs.as_graph(line(3), vertex_weights=[10, 10, 6])
    assert sorted(gs.partition(graph, 3, imbalance=0.12, min_share=0).part_weights) == [6, 10, 10]
    with pytest.warns(UserWarning, match="min_share=0.9") as caught:
        assert sorted(gs.partition(graph, 3, imbalance=0.12, min_share=0.9).part_weights) == [6, 10, 10]
    assert caught[0].filename == __file__


def communities_with_hubs(n_groups, size, seed):
    """Degrees follow a power law, and a quarter of the edges leave their group."""
    rng, n = np.random.default_rng(seed), n_groups * size
    odds = rng.pareto(2, size) + 1
    ends = rng.choice(size, (5 * n, 2), p=odds / odds.sum())
    groups = rng.integers(n_groups, size=(5 * n, 2))
    groups[:, 1] = np.where(rng.random(5 * n) < 0.25, groups[:, 1], groups[:, 0])
    pairs = ends + size * groups
    return (from_pairs(n, pairs[pairs[:, 0] != pairs[:, 1]]) > 0).astype(float)


def test_hubs_do_not_pile_up(device):
    adjacency = communities_with_hubs(6, 1500, 0)
    result = gs.partition(adjacency, 150, device=device)
    assert_sound(result, adjacency, 150)
    volumes = np.bincount(result.labels, adjacency.sum(axis=1))
    assert volumes.max() <= 4.1 * volumes.mean()


def test_a_tree_is_cut_between_its_branches(device):
    """Each of the 36 branches below the second level has 43 vertices, so 12 parts of three branches cut 36 edges."""
    children = np.arange(1, 1555)
    assert gs.partition(from_pairs(1555, np.c_[children, (children - 1) // 6]), 12, device=device).cut_weight <= 40


@pytest.mark.parametrize(("count", "size", "k"), [(64, 20, 16), (30, 12, 10), (40, 50, 8), (450, 6, 45)])
def test_a_chain_of_cliques_is_cut_at_its_links(count, size, k):
    assert gs.partition(linked_cliques(count, size), k).cut_weight <= k


@pytest.mark.parametrize(("rows", "columns", "k"), [(30, 40, 200), (36, 36, 144), (50, 20, 100)])
def test_connected_tiles_with_no_slack(rows, columns, k):
    result = gs.partition(lattice(rows, columns), k, connected=True)
    assert_sound(result, lattice(rows, columns), k)
    assert_connected(result, lattice(rows, columns))


def test_connected_gives_up_on_a_star_after_one_attempt():
    stages = []
    with pytest.raises(gs.BalanceError, match="Drop connected"):
        gs.partition(hub(20_000), 16, connected=True, progress=lambda report: stages.append(report.stage))
    assert stages.count("coarsening") == 1
