"""Edge and vertex weights that are extreme, or that make the balance infeasible."""

import itertools
import math
import warnings

import numpy as np
import pytest
import scipy.sparse as sp

import gpuspectral as gs
from tests.graphs import cut_of, from_pairs, lattice, line, tangle


def partition_quietly(adjacency, weights, k, **options):
    with warnings.catch_warnings(action="ignore"):
        return gs.partition(gs.as_graph(adjacency, vertex_weights=weights), k, **options)


def make_grid_with_light_seams(heavy_weights):
    """Four 20 by 20 tiles, joined by 80 edges of weight 1. Other edges weigh 50, but some have ``heavy_weights``."""
    edges, tiles = sp.triu(lattice(40, 40)).tocoo(), np.add.outer(np.arange(40) // 20 * 2, np.arange(40) // 20).ravel()
    weights = np.where(tiles[edges.row] == tiles[edges.col], 50.0, 1.0)
    weights[np.flatnonzero(weights > 1)[::97][: len(heavy_weights)]] = heavy_weights
    return from_pairs(1600, np.c_[edges.row, edges.col], weights)


@pytest.mark.parametrize("heavy_weights", [[1e18], [1e290], [1e15] * 20, [1e14, 1e28, 1e42, 1e56]], ids=str)
def test_huge_uncut_edges_leave_the_optimal_cut(heavy_weights, device):
    adjacency = make_grid_with_light_seams(heavy_weights)
    result = gs.partition(adjacency, 4, device=device)
    assert result.cut_weight == cut_of(adjacency, result.labels) == 80


def test_refine_sees_light_edges_despite_a_huge_one():
    labels = np.add.outer(np.arange(40) // 21 * 2, np.arange(40) // 20).ravel()
    assert gs.refine(make_grid_with_light_seams([1e18]), labels).cut_weight == 80


def test_a_huge_edge_that_must_be_cut_is_cut_once():
    adjacency = from_pairs(40, np.c_[np.arange(39), np.arange(1, 40)], np.r_[np.full(30, 1e18), np.ones(9)])
    assert gs.partition(adjacency, 2, imbalance=0).cut_weight == 1e18


@pytest.mark.parametrize("weight", [10, 0.7, 1e9])
@pytest.mark.parametrize("k", [110, 250])
def test_uniform_vertex_weights_give_the_smallest_heaviest_part(weight, k, device):
    result = partition_quietly(lattice(32, 32), np.full(1024, weight), k, device=device)
    assert np.bincount(result.labels).max() == math.ceil(1024 / k)


@pytest.mark.parametrize("seed", range(8))
def test_an_infeasible_limit_gives_the_heaviest_part_of_brute_force(seed):
    weights = np.random.default_rng(seed).integers(20, 40, 7).astype(float)
    assignments = np.array(list(itertools.product(range(3), repeat=7)))
    optimum = np.max([(assignments == part) @ weights for part in range(3)], axis=0).min()
    result = partition_quietly(tangle(7, 3, seed), weights, 3, imbalance=0)
    assert result.part_weights.max() == optimum


def test_two_vertex_weights_under_an_infeasible_limit():
    """Some part has 4 of the 1,024 vertices, so it weighs at least 40. Three vertices weigh at most 33."""
    weights = np.where(np.arange(1024) % 3, 10, 11)
    assert partition_quietly(lattice(32, 32), weights, 330, imbalance=0).part_weights.max() == 40


@pytest.mark.parametrize(
    ("k", "fixed"), [(8, None), (8, {1023: 0}), (8, {501: 3}), ((2, 4), None), ((2, 2, 2), {0: 7, 1023: 0})], ids=str
)
@pytest.mark.parametrize("oversized_vertices", [[500], [500, 100]], ids=str)
def test_the_parts_without_oversized_vertices_are_balanced(k, fixed, oversized_vertices):
    weights, count = np.ones(1024), len(oversized_vertices)
    weights[oversized_vertices] = 5000
    result = partition_quietly(lattice(32, 32), weights, k, fixed=fixed)
    assert np.sort(result.part_weights)[-count - 1] <= 1.03 * math.ceil((1024 - count) / (8 - count))
    assert all(result.labels[vertex] == part for vertex, part in (fixed or {}).items())


@pytest.mark.parametrize(("n", "k"), [(3000, 300), (1000, 7), (999, 333)])
def test_a_path_has_contiguous_parts(n, k, device):
    assert gs.partition(line(n), k, connected=True, device=device).cut_weight == k - 1


@pytest.mark.parametrize(
    ("weights", "targets"), [([15, 8, 5, 18, 7, 15, 12], [2, 1, 10, 10]), ([10, 13, 5, 13, 8, 8, 18], [10, 10, 2, 1])]
)
def test_the_smallest_targets_get_the_lightest_vertices(weights, targets):
    """The smallest target rounds up to 4, and no vertex is lighter than 5."""
    assert partition_quietly(lattice(1, 7), weights, 4, targets=targets).imbalance == 0.25


def test_a_minimum_bisection_of_a_grid_is_nearly_straight():
    cuts = [gs.partition(lattice(100, 100), 2, imbalance=0, seed=seed).cut_weight for seed in range(8)]
    assert np.mean(cuts) <= 112
