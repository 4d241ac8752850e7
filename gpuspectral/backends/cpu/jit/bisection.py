"""Multilevel bisection of a small graph, with sweep cuts of approximate Fiedler vectors as initial bisections."""

from typing import Any, NamedTuple

import numpy as np

from gpuspectral.backends.cpu.jit.clustering import BATCHES, allocate_clustering, number_clusters, run_batches
from gpuspectral.backends.cpu.jit.compiler import (
    allocating_entry_point,
    allocating_subroutine,
    inlined_early,
    int64,
    subroutine,
    uint64,
)
from gpuspectral.backends.cpu.jit.contraction import Bands, Contraction, contract_band, list_members
from gpuspectral.backends.cpu.jit.fm import run_fm_pass
from gpuspectral.backends.cpu.jit.graph import HostGraph, entries_of, weight_at
from gpuspectral.backends.cpu.jit.label_propagation import propagate_labels
from gpuspectral.backends.cpu.jit.parallel import parallel_task, run_tasks
from gpuspectral.backends.cpu.jit.search import Search, allocate_search, initialize_search
from gpuspectral.backends.cpu.jit.spectral import split_spectrally
from gpuspectral.core.partition_options import CoarseningOptions, InitialPartitioningOptions, RefinementOptions
from gpuspectral.core.partition_types import compute_max_cluster_weight

_UNLIMITED_WORK = 2**62
_compute_max_cluster_weight = subroutine(compute_max_cluster_weight)


class Bisections(NamedTuple):
    """Several attempts to bisect each group of a graph's vertices. A job is one attempt on one group."""

    groups: np.ndarray  # uint32: each vertex's group
    member_offsets: np.ndarray  # int64: where each group begins in ``members``
    entry_offsets: np.ndarray  # int64: the number of entries of all earlier groups
    members: np.ndarray  # uint32
    local_indices: np.ndarray  # uint32: each vertex's index among the members of its group
    weights: np.ndarray  # (vertices, constraints)
    # (groups, 2, constraints): the upper limits of the halves. A group whose second half may weigh 0 is not split.
    upper: np.ndarray
    overload_penalty: float
    coarsening: CoarseningOptions
    options: InitialPartitioningOptions
    refinement: RefinementOptions
    seed: int
    sides: np.ndarray  # (attempts, vertices) uint32: receives each vertex's half
    scores: np.ndarray  # (2, attempts, groups): receives each job's excess and score, where lower is better


@subroutine
def _sum_volume(graph: HostGraph) -> float:
    volume = 1  # This keeps penalties and masses positive where there are no edges.
    for entry in range(uint64(graph.offsets[len(graph.vertex_weights)])):
        volume += weight_at(graph, entry)
    return float(volume)


@inlined_early
def _copy_group(graph: HostGraph, jobs: Bisections, members: np.ndarray, copy: HostGraph, weights: np.ndarray) -> float:
    """Fill ``copy`` and ``weights`` with the subgraph that a group's ``members`` induce. Returns their total weight."""
    end, total, copy.offsets[0] = uint64(0), 0.0, 0
    for index in range(len(members)):
        vertex = members[index]
        for entry in entries_of(graph.offsets, vertex):
            neighbor = graph.neighbors[entry]
            copy.neighbors[end], copy.edge_weights[end] = jobs.local_indices[neighbor], weight_at(graph, entry)
            end += uint64(jobs.groups[neighbor] == jobs.groups[vertex])
        copy.offsets[index + 1], copy.vertex_weights[index] = end, graph.vertex_weights[vertex]
        total += graph.vertex_weights[vertex]
        for constraint in range(weights.shape[1]):
            weights[index, constraint] = jobs.weights[vertex, constraint]
    return total


@inlined_early
def _coarsen(
    team: np.ndarray,
    graph: HostGraph,
    weights: np.ndarray,
    total: float,
    penalty: float,
    options: CoarseningOptions,
    coarsest_count: int,
    seed: int,
) -> list[Any]:
    """For each level: its graph, its weights, the finer level's map to it, and its overload penalty."""
    n, zero = len(graph.vertex_weights), int64(0)
    members, member_offsets = np.empty(n, np.uint32), np.empty(n + 1, np.int64)
    sums, spans, band_offsets = np.empty((1, n), np.int64), np.empty(2, np.int64), np.empty(1, np.int64)
    sums[:] = spans[0] = band_offsets[0] = 0
    levels = [(graph, weights, members, penalty)]
    while n > coarsest_count:
        coarse_map, max_weight = np.empty(n, np.uint32), _compute_max_cluster_weight(total, n, coarsest_count, options)
        state = allocate_clustering(n, zero + 1, members[:0], n, max_weight, seed + n * n)
        run_batches(team, graph, state, options, zero, len(BATCHES))
        count, capacity = number_clusters(state.roots, coarse_map), graph.offsets[n] + 1
        if count > options.max_vertex_ratio * n:
            break
        offsets, vertex_weights = np.empty(count + 1, np.int64), np.empty(count, np.float64)
        neighbors, edge_weights = np.empty(capacity, np.uint32), np.empty(capacity, np.float32)
        coarse = HostGraph(offsets, neighbors, edge_weights, zero + 1, vertex_weights)
        list_members(graph.offsets, coarse_map, member_offsets[: count + 1], members, offsets)
        spans[1] = count
        contract_band(
            zero, graph, Contraction(coarse_map, member_offsets, members, sums), Bands(spans, band_offsets, coarse)
        )
        coarse_weights = np.empty((count, weights.shape[1]), np.float64)
        for cluster in range(count):
            for constraint in range(weights.shape[1]):
                coarse_weights[cluster, constraint] = 0
                for index in entries_of(member_offsets, cluster):
                    coarse_weights[cluster, constraint] += weights[members[index], constraint]
        levels.append((coarse, coarse_weights, coarse_map, options.overload_penalty_ratio * _sum_volume(graph) / total))
        graph, weights, n = coarse, coarse_weights, count
    return levels


@inlined_early
def _refine(
    team: np.ndarray, graph: HostGraph, search: Search, options: RefinementOptions, penalty: float, seed: int
) -> None:
    initialize_search(team, graph, search, options, penalty, graph.offsets[:0])
    propagate_labels(graph, search, options, int64(_UNLIMITED_WORK), seed)
    for _ in range(options.fm_passes):
        previous_cut = search.status[0].cut
        run_fm_pass(graph, search, options, int64(_UNLIMITED_WORK))
        if search.status[0].cut >= (1 - options.min_improvement) * previous_cut:
            break


@inlined_early
def _bisect(
    team: np.ndarray,
    levels: list[Any],
    total: float,
    search: Search,
    options: InitialPartitioningOptions,
    refinement: RefinementOptions,
    is_first_attempt: bool,
    seed: int,
    best: np.ndarray,
) -> tuple[float, float]:
    """Bisect the coarsest level, project and refine the bisection level by level, and leave the labels in ``best``.

    On each small level, new spectral bisections compete with the projected one: a coarser level resolves weakly joined
    clusters better, and a finer one is easier to balance. In the first attempt, a breadth-first sweep competes on the
    finest level too, where a chain can be cut exactly. Returns the excess and the score, as in the sort key.
    """
    vector = np.empty(len(best), np.float64)
    status, best_excess, best_score = search.status[0], np.inf, np.inf
    for level in range(len(levels) - 1, -1, -1):
        graph, weights, _, penalty = levels[level]
        n, is_coarsest, best_excess = len(graph.vertex_weights), level == len(levels) - 1, np.inf
        for vertex in range(n):
            for constraint in range(weights.shape[1]):
                search.weights[vertex, constraint] = weights[vertex, constraint]
        is_small = is_coarsest or n <= options.max_trial_vertex_count
        trial_count = options.trial_count if is_small else int64(level == 0 and is_first_attempt)
        for trial in range(1 if is_coarsest else 0, trial_count + 1):  # Trial 0 is the coarser level's bisection.
            if trial:
                sweep_count = options.max_smoothing_sweeps * trial // trial_count * is_small
                mean_degree, trial_seed = _sum_volume(graph) / total, seed + (trial << 32) + n * n
                cost = split_spectrally(graph, search, vector, mean_degree, sweep_count, trial > 1, trial_seed)
                if not is_small and cost >= best_score:
                    break
            else:
                coarse_map = levels[level + 1][2]
                for vertex in range(n):
                    search.best_labels[vertex] = best[coarse_map[vertex]]
            _refine(team, graph, search, refinement, penalty, seed)
            excess, score = status.best_excess, status.best_score
            if excess < best_excess or (excess == best_excess and score < best_score):
                best_excess, best_score = excess, score
                for vertex in range(n):
                    best[vertex] = search.best_labels[vertex]
    return best_excess, best_score


@parallel_task
@allocating_subroutine
def _run_job(index: int, team: np.ndarray, graph: HostGraph, jobs: Bisections, first_job: int) -> None:
    job, one = first_job + index, int64(1)
    group, attempt, seed = job // len(jobs.sides), job % len(jobs.sides), jobs.seed + (job << 40)
    members = jobs.members[jobs.member_offsets[group] : jobs.member_offsets[group + 1]]
    n, constraint_count = len(members), jobs.weights.shape[1]
    if n < 2 or jobs.upper[group, 1, 0] == 0:
        return
    capacity = jobs.entry_offsets[group + 1] - jobs.entry_offsets[group] + 1
    neighbors, edge_weights = np.empty(capacity, np.uint32), np.empty(capacity, np.float32)
    subgraph = HostGraph(np.empty(n + 1, np.int64), neighbors, edge_weights, one, np.empty(n, np.float64))
    weights, best = np.empty((n, constraint_count), np.float64), np.empty(n, np.uint32)
    total = _copy_group(graph, jobs, members, subgraph, weights)
    search = allocate_search(np.empty((n, constraint_count), np.float64), one + one, one)
    for half in range(2):
        for constraint in range(constraint_count):
            search.constraints[half, constraint].upper = jobs.upper[group, half, constraint]
    coarsest_count = jobs.options.coarsest_vertex_count
    levels = _coarsen(team, subgraph, weights, total, jobs.overload_penalty, jobs.coarsening, coarsest_count, seed)
    excess, score = _bisect(team, levels, total, search, jobs.options, jobs.refinement, attempt == 0, seed, best)
    jobs.scores[0, attempt, group], jobs.scores[1, attempt, group] = excess, score
    for index in range(n):
        jobs.sides[attempt, members[index]] = best[index]


@allocating_entry_point
def run_bisections(team: np.ndarray, graph: HostGraph, jobs: Bisections, first_job: int, last_job: int) -> None:
    run_tasks(team, last_job - first_job, _run_job(team, graph, jobs, first_job))
