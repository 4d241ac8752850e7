"""The partitioner's steps, whose answers differ between backends, against their contracts and plain recomputation."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

import gpuspectral as gs
from gpuspectral.backends import cpu
from gpuspectral.backends.devices import CPU
from gpuspectral.backends.dispatch import choose_device
from gpuspectral.core.partition_options import MEASURE_ONLY, CoarseningOptions, RefinementOptions, Score
from gpuspectral.core.partition_types import IntegerGraph, PartLimits
from tests.graphs import cut_of, from_pairs, hub, lattice, line, no_edges, reweighted, tangle, times

BRIEF = RefinementOptions(min_improvement=0.05)
COARSENING = CoarseningOptions()


@pytest.fixture
def step(device):
    """Run a step on one backend, with its first arguments there, and return its answer on the host."""
    chosen = choose_device(device, CPU, 0)

    def run(name, *arguments):
        placed = [value if isinstance(value, PartLimits) else chosen.put(value) for value in arguments]
        found = getattr(chosen.backend, name)(*placed)
        return tuple(map(CPU.put, found)) if isinstance(found, tuple) else CPU.put(found)

    return run


def whole_graph(csr, heaviest=4):
    if csr.weights is not None:
        csr = csr.with_weights(np.ceil(3 * csr.weights))
    return IntegerGraph.of(csr, np.random.default_rng(0).integers(1, heaviest + 1, csr.n_rows).astype(float))


def plain_graph(adjacency):
    return IntegerGraph.of(gs.as_graph(adjacency).csr, np.ones(adjacency.shape[0]))


def scattered(n, k):
    return np.random.default_rng(k).permutation(np.arange(n, dtype=np.int32) % k)


def indicators(labels, k):
    return sp.csr_array((np.ones(len(labels)), (np.arange(len(labels)), labels)), (len(labels), k))


def limits_around(graph, k, slack):
    share = graph.total_weight / k
    return PartLimits(np.full(k, np.floor(share * (1 - slack))), np.full(k, np.ceil(share * (1 + slack))))


def assert_truthful(outcome, graph, limits):
    weights = np.bincount(outcome.labels, graph.vertex_weights, limits.k)
    np.testing.assert_array_equal(outcome.part_weights, weights)
    assert outcome.cut == cut_of(cpu.to_sparse(graph.adjacency), outcome.labels)
    assert outcome.overload == ((weights - limits.upper).clip(0).sum(), (limits.lower - weights).clip(0).sum())


@pytest.mark.parametrize("n_groups", [0, 3])
def test_clusters_keep_the_weight_limit_and_the_groups(step, csr, n_groups):
    graph = whole_graph(csr)
    groups = scattered(graph.n, n_groups) if n_groups else None
    parent, count = step("cluster_vertices", graph, 9.0, groups, COARSENING, 2**64 - 1)
    assert np.array_equal(np.unique(parent), np.arange(count)) and count < (0.95 if n_groups else 0.7) * graph.n
    assert np.bincount(parent, graph.vertex_weights).max() <= 9
    if n_groups:
        assert len(np.unique(np.c_[parent, groups], axis=0)) == count


@pytest.mark.parametrize("adjacency", [hub(3000), no_edges(3000)], ids=["star", "no edges"])
def test_siblings_keep_coarsening_going(step, adjacency):
    assert step("cluster_vertices", plain_graph(adjacency), 12.0, None, COARSENING, 0)[1] < 1200


def test_clusters_follow_strong_edges(step):
    parent, count = step("cluster_vertices", plain_graph(times(line(30), 100 * line(40))), 12.0, None, COARSENING, 1)
    assert len(np.unique(np.c_[parent, np.arange(1200) // 40], axis=0)) == count < 600


def test_contract_clusters(step, csr):
    graph, count = whole_graph(csr), csr.n_rows // 3
    parent = scattered(graph.n, count)
    coarse, merge = step("contract_clusters", graph, parent, count), indicators(parent, count)
    expected = (merge.T @ cpu.to_sparse(graph.adjacency) @ merge).toarray() * (1 - np.eye(count))
    np.testing.assert_array_equal(cpu.to_sparse(coarse.adjacency).toarray(), expected)
    np.testing.assert_array_equal(coarse.vertex_weights, merge.T @ graph.vertex_weights)
    assert coarse.adjacency.n_entries == np.count_nonzero(expected)


def test_find_pieces(step, csr):
    labels, edges = scattered(csr.n_rows, 3), cpu.to_sparse(csr).tocoo()
    inside = labels[edges.row] == labels[edges.col]
    count, expected = connected_components(from_pairs(csr.n_rows, np.c_[edges.row, edges.col][inside]))
    pieces, found_count = step("find_components", whole_graph(csr), labels)
    assert found_count == count and np.array_equal(pieces, expected)


@pytest.mark.parametrize("unit", [1, 2**30], ids=["32 bits", "64 bits"])
def test_sparsification_is_symmetric_and_unbiased_and_the_same_on_both_backends(step, unit):
    matrix = reweighted(tangle(2000, 30, hubs=[1500]), lambda count: unit * (np.arange(count) % 12 + 1.0))
    graph = IntegerGraph.of(gs.as_graph(matrix).csr, np.ones(2000))
    sample = cpu.to_sparse(step("sparsify_edges", graph, 8 * unit, 5)).toarray()
    dense, is_light = matrix.toarray(), matrix.toarray() < 8 * unit
    np.testing.assert_array_equal(sample, sample.T)
    np.testing.assert_array_equal(sample[~is_light], dense[~is_light])
    assert set(sample[is_light]) == {0, 8 * unit} and not sample[dense == 0].any()
    assert sample[is_light].sum() == pytest.approx(dense[is_light].sum(), rel=0.03)
    np.testing.assert_array_equal(sample, cpu.to_sparse(cpu.sparsify_edges(graph, 8 * unit, 5)).toarray())


def test_refinement_is_exact_with_weights_beyond_32_bits(step):
    matrix = reweighted(tangle(1500, 8, hubs=[1200]), lambda count: 2.0**24 * (np.arange(count) % 200 + 1))
    graph, labels = IntegerGraph.of(gs.as_graph(matrix).csr, np.ones(1500)), scattered(1500, 5)
    limits = limits_around(graph, 5, 0.1)
    outcome = step("refine_parts", graph, labels, limits, BRIEF._replace(fm_passes=2), 0)
    assert_truthful(outcome, graph, limits)
    assert 2**32 < outcome.cut < 0.8 * cut_of(matrix, labels)


def assert_rated_right(step, graph, labels, k):
    targets, links, own_links = step("rate_moves", graph, labels, k)
    table, vertices = cpu.to_sparse(graph.adjacency) @ indicators(labels, k), np.arange(graph.n)
    strongest = table.max(axis=1).toarray().ravel()
    np.testing.assert_array_equal(own_links, table[vertices, labels])
    np.testing.assert_array_equal(links, strongest * (strongest > own_links))
    np.testing.assert_array_equal(table[vertices, targets], strongest)
    np.testing.assert_array_equal(targets == labels, links == 0)


@pytest.mark.parametrize("k", [2, 5, 2500])
def test_rate_moves(step, csr, k):
    assert_rated_right(step, whole_graph(csr), scattered(csr.n_rows, k), k)


@pytest.mark.parametrize("n", [900, 2500])
def test_a_hub_whose_labels_overflow_the_hash_table(step, n):
    """Labels that are all multiples of 24 fall into one pass, until the passes have doubled several times."""
    graph = plain_graph(from_pairs(n, np.c_[np.zeros(n - 1), np.arange(1, n)], scattered(n - 1, n) + 1))
    assert_rated_right(step, graph, 24 * np.arange(n, dtype=np.int32), 24 * n)


@pytest.mark.parametrize("k", [2, 7])
def test_refinement_lowers_the_cut_and_reports_it_truly(step, csr, k):
    graph, labels = whole_graph(csr), scattered(csr.n_rows, k)
    limits, given = limits_around(graph, k, 0.25), labels.copy()
    outcome = step("refine_parts", graph, labels, limits, BRIEF, 2**64 - 1)
    assert_truthful(outcome, graph, limits)
    assert outcome.overload == (0, 0) and np.array_equal(labels, given)
    assert outcome.cut <= 0.98 * cut_of(cpu.to_sparse(graph.adjacency), labels)


@pytest.mark.parametrize("n_loads", [1, 3])
def test_refinement_leaves_held_vertices_and_counts_each_load(step, n_loads):
    adjacency, labels = tangle(1200, 8, hubs=[1100]), np.arange(1200, dtype=np.int32) % 50 // 20
    loads = np.random.default_rng(0).integers(1, 5, (1200, n_loads)).astype(float)
    graph = IntegerGraph.of(
        gs.as_graph(adjacency).csr, loads.sum(axis=1), loads if n_loads > 1 else None, fixed_count=100
    )
    shares = np.tile(loads.sum(axis=0) / 3, (3, 1)).squeeze()
    limits = PartLimits(np.floor(0.9 * shares), np.ceil(1.02 * shares))
    outcome = step("refine_parts", graph, labels, limits, BRIEF._replace(annealing_rounds=5, fm_passes=1), 0)
    np.testing.assert_array_equal(outcome.labels[-100:], labels[-100:])
    assert outcome.overload == limits.measure_overload(graph.sum_weights(outcome.labels, 3)) == (0, 0)
    assert outcome.cut == cut_of(adjacency, outcome.labels)
    start = step("refine_parts", graph, labels, limits, MEASURE_ONLY, 0)
    assert start.overload == limits.measure_overload(graph.sum_weights(labels, 3))


def test_annealing_and_fm_leave_a_local_minimum(step):
    graph = plain_graph(gs.gallery.delaunay(2500).adjacency())
    limits, descent = limits_around(graph, 12, 0.05), RefinementOptions(max_stalled_rounds=6, min_improvement=0.001)
    stuck = step("refine_parts", graph, scattered(graph.n, 12), limits, descent, 0)
    plain = step("refine_parts", graph, stuck.labels, limits, descent, 0)
    annealed = step("refine_parts", graph, stuck.labels, limits, descent._replace(annealing_rounds=40, fm_passes=1), 0)
    assert_truthful(annealed, graph, limits)
    assert annealed.cut < 0.98 * plain.cut and annealed.overload == (0, 0)


@pytest.mark.parametrize("adjacency", [lattice(30, 40), tangle(1200, 8, hubs=[1100]), no_edges(1200)])
@pytest.mark.parametrize(("k", "slack"), [(2, 0), (12, 0), (12, 0.03), (300, 0.25)])
def test_refinement_balances_labels_that_start_in_one_part(step, adjacency, k, slack):
    graph = plain_graph(adjacency)
    limits = limits_around(graph, k, slack)
    outcome = step("refine_parts", graph, np.zeros(graph.n, np.int32), limits, BRIEF, 3)
    assert_truthful(outcome, graph, limits)
    assert outcome.overload == (0, 0)


def test_refinement_fills_a_starved_part(step):
    graph, labels = plain_graph(lattice(30, 20)), np.searchsorted([290, 580], np.arange(600), "right").astype(np.int32)
    outcome = step(
        "refine_parts",
        graph,
        labels,
        PartLimits(np.full(3, 160.0), np.full(3, 400.0)),
        RefinementOptions(max_stalled_rounds=9),
        0,
    )
    assert outcome.part_weights.min() >= 160 and outcome.cut <= 70  # Straight cuts cost 40.


def test_local_rebalancing_sends_no_vertex_to_a_distant_part(step):
    """The only room is at the far end of the path."""
    graph, labels = plain_graph(line(30)), np.searchsorted([12, 22], np.arange(30), "right").astype(np.int32)
    limits, rules = (
        PartLimits(np.ones(3), np.full(3, 10.0)),
        RefinementOptions(max_stalled_rounds=0),
    )
    assert step("refine_parts", graph, labels, limits, rules, 0).overload == (0, 0)
    assert (
        np.diff(step("refine_parts", graph, labels, limits, rules._replace(distant_part_tries=0), 0).labels) >= 0
    ).all()


def test_refinement_ends_where_overload_and_cut_trade_at_par(step):
    """At a price of 1, a balanced and an unbalanced state can have the same score, and follow each other."""
    for seed in range(70, 110):
        rng = np.random.default_rng(seed)
        n = int(rng.integers(3, 9))
        weights, labels = rng.integers(1, 4, n).astype(float), np.arange(n, dtype=np.int32) % 2
        graph = IntegerGraph(gs.as_graph(tangle(n, 3, seed)).csr, weights, float(weights.sum()), overload_penalty=1.0)
        limits = PartLimits(np.ones(2), np.full(2, np.ceil(weights.sum() / 2)))
        assert_truthful(
            step("refine_parts", graph, labels, limits, RefinementOptions(max_stalled_rounds=4), 0), graph, limits
        )


def test_measuring_moves_no_vertex(step):
    graph, labels = plain_graph(lattice(9, 9)), scattered(81, 4)
    limits = limits_around(graph, 4, 0)
    outcome = step("refine_parts", graph, labels, limits, MEASURE_ONLY, 0)
    assert_truthful(outcome, graph, limits)
    np.testing.assert_array_equal(outcome.labels, labels)


@pytest.mark.parametrize("score", [Score.WORSE_RATIO, Score.RATIO_SUM])
def test_a_ratio_score_never_rises(step, score):
    """The cut alone would be lowest with the corner given up."""
    adjacency, labels = lattice(12, 12), ((np.arange(144) // 12 + np.arange(144) % 12) < 6).astype(np.int32)
    limits = PartLimits(np.ones(2), np.full(2, 143.0))
    outcome = step(
        "refine_parts",
        plain_graph(adjacency),
        labels,
        limits,
        RefinementOptions(max_stalled_rounds=9, score=score.value),
        0,
    )
    combine = max if score == Score.WORSE_RATIO else sum
    assert combine(outcome.cut / outcome.part_weights) <= combine(cut_of(adjacency, labels) / np.bincount(labels))


@pytest.mark.parametrize("n_groups", [0, 3])
def test_after_moving_to_communities_few_would_gain(step, csr, n_groups):
    whole = whole_graph(csr).adjacency
    graph, n = IntegerGraph.of(whole, whole.degrees), csr.n_rows
    price, groups = 2 / max(graph.total_weight, 1), scattered(n, n_groups) if n_groups else None
    labels = step("move_to_communities", graph, np.arange(n, dtype=np.int32), price, groups, 5)
    assert groups is None or (groups[labels] == groups).all()
    links, totals = (cpu.to_sparse(whole) @ indicators(labels, n)).toarray(), np.bincount(labels, whole.degrees, n)
    is_own = labels[:, None] == np.arange(n)
    scores = links - price * whole.degrees[:, None] * (totals - is_own * whole.degrees[:, None])
    is_open = (links > 0) & (True if groups is None else groups[:, None] == groups)
    gains = np.where(is_open, scores - scores[is_own][:, None], 0).max(axis=1).clip(0)
    assert gains.sum() <= 0.03 * scores[is_own].sum()
