"""Label propagation on the cut plus a penalty, with simulated annealing. ``kernels/refinement.cu`` does so on a GPU.

A round visits each boundary vertex, and moves it if that lowers the cut plus the penalty, or raises it by no more than
annealing tolerates. The penalty weight of a part that stays overweight comes to exceed those of its neighbours, and
then it pays to move vertices into a neighbour even if that violates one of the neighbour's limits. The neighbour passes
the excess on in the same way, so single moves add up to swaps and chains. This is an exact penalty method.
"""

import numpy as np

from gpuspectral.backends.cpu.jit.compiler import entry_point, inlined, inlined_early, int64, subroutine, uint32, uint64
from gpuspectral.backends.cpu.jit.graph import HostGraph, count_neighbors, hash_to_uniform, prefetch_row
from gpuspectral.backends.cpu.jit.heap import UNQUEUED
from gpuspectral.backends.cpu.jit.search import (
    UNLISTED,
    Search,
    compare_with_best,
    compute_penalty_change,
    move_vertex,
    rate_vertex,
    restore_best,
    save_labels,
)
from gpuspectral.core.partition_options import RefinementOptions

BATCH_SIZE = 64  # The rows of the candidates among this many vertices are prefetched together.
_SAMPLE_BITS = 10
# Quantiles of the exponential distribution. A tolerated loss is one of them times the temperature.
_EXPONENTIAL_SAMPLES = -np.log((np.arange(2**_SAMPLE_BITS, dtype=np.float32) + 0.5) / 2**_SAMPLE_BITS)


@inlined
def _compute_tolerated_loss(search: Search, vertex: int, temperature: float, seed: int) -> float:
    bits = (uint64(vertex) + uint64(seed)) * (uint64(vertex) * uint64(0x9E3779B97F4A7C15) + uint64(seed))
    return temperature * search.vertices[vertex].gain_scale * _EXPONENTIAL_SAMPLES[bits >> uint64(64 - _SAMPLE_BITS)]


@inlined
def _bound_saving(search: Search, penalty: float, violation: float) -> float:
    """An upper bound on the fall of a limit's penalty, for each unit of weight by which its violation falls."""
    return penalty * (1 + search.status[0].curvature * violation) if violation > 0 else 0.0


@inlined
def _update_max_saving(search: Search, part: int) -> None:
    saving = 0.0
    for constraint in range(uint64(search.weights.shape[1])):
        state = search.constraints[part, constraint]
        saving = max(saving, _bound_saving(search, state.excess_penalty, state.weight - state.upper))
    search.parts[part].max_saving = saving


@inlined
def _find_distant_part(search: Search, vertex: int, first_part: int, try_count: int) -> tuple[int, float]:
    """The part, from ``first_part`` on, whose penalty rises least if it takes the vertex, and that rise.

    The search ends at the first part whose penalty falls or, if no part is underweight, does not rise. The caller
    starts the next search there, so that the vertices which make such moves stay together.
    """
    k, part, best_part, best_change = len(search.parts), first_part, first_part, np.inf
    for _ in range(min(try_count, k)):
        change = np.inf if part == search.vertices[vertex].label else compute_penalty_change(search, vertex, part, 1.0)
        if change < best_change:
            best_part, best_change = part, change
        if change < 0 or (change == 0 and not search.status[0].deficit):
            return part, change
        part = uint32(part + 1 if part + 1 < k else 0)
    return best_part, best_change


@inlined_early
def _visit_boundary(
    graph: HostGraph, search: Search, options: RefinementOptions, temperature: float, max_work: int, seed: int
) -> int:
    """Continue the round until it ends or about ``max_work`` entries have been read. Returns the entries read."""
    status, vertices, k = search.status[0], search.vertices, len(search.parts)
    max_deficit_saving, work = 0.0, 0
    for part in range(k):
        _update_max_saving(search, uint32(part))
        for state in search.constraints[part]:
            max_deficit_saving = max(
                max_deficit_saving, _bound_saving(search, state.deficit_penalty, state.lower - state.weight)
            )
    offset = status.violation_offset * search.weights.shape[1]
    next_part = uint32(hash_to_uniform(seed) * k)
    while status.position < status.boundary_count and work < max_work:
        count, last = uint64(0), min(status.position + BATCH_SIZE, status.boundary_count)
        max_deficit_saving *= status.deficit > 0
        for index in range(uint64(status.position), uint64(last)):
            vertex = search.boundary[index]
            saving = search.parts[vertices[vertex].label].max_saving + max_deficit_saving
            bound = vertices[vertex].gain_bound + saving * (graph.vertex_weights[vertex] + offset)
            search.heap[count].vertex = vertex  # The heap is empty, and serves as scratch space.
            search.heap[count].key = tolerated_loss = _compute_tolerated_loss(search, vertex, temperature, seed)
            count += uint64(bound + tolerated_loss >= 0)
        work, status.position = work + last - status.position, last
        for index in range(count):
            prefetch_row(graph, search.heap[index].vertex)
        for index in range(count):
            vertex, tolerated_loss = search.heap[index].vertex, search.heap[index].key
            source, weight = vertices[vertex].label, graph.vertex_weights[vertex]
            saving = -compute_penalty_change(search, vertex, source, -1.0)
            max_saving = saving + max_deficit_saving * (weight + offset)
            if vertices[vertex].gain_bound + max_saving + tolerated_loss < 0 or search.parts[source].weight <= weight:
                continue
            work += count_neighbors(graph, vertex)
            target, rating, internal, other_connectivity = rate_vertex(graph, search, vertex)
            if max_saving > internal and rating < max_saving - saving and options.distant_part_tries:
                part, change = _find_distant_part(search, vertex, next_part, options.distant_part_tries)
                is_useful = change < 0 or (change == 0 and not status.deficit)
                next_part = part if is_useful else uint32((next_part + options.distant_part_tries) % k)
                if -change > rating and change < saving:
                    target, rating = part, -change
                    other_connectivity = int64(vertices[vertex].gain_bound) + internal
            benefit = rating - internal + saving + tolerated_loss
            if benefit < 0 or (benefit == 0 and status.stalled_rounds >= options.max_stalled_rounds):
                continue
            move_vertex(graph, search, vertex, target, other_connectivity)
            _update_max_saving(search, source)
            _update_max_saving(search, target)
    return work


@subroutine
def update_penalties(search: Search, options: RefinementOptions, decay: float) -> float:
    """Raise the penalty weights of the violated limits, and multiply the others by ``decay``.

    Returns the greatest penalty weight that rose, or 0 if none could.
    """
    status, greatest = search.status[0], 0.0
    min_penalty, max_excess_penalty = options.min_penalty * status.penalty_unit, status.max_penalty
    max_deficit_penalty = min(max_excess_penalty, options.max_deficit_penalty * status.mean_degree)
    for part in range(len(search.parts)):
        for state in search.constraints[part]:
            factor = options.penalty_growth if state.weight > state.upper else decay
            penalty = min(max(factor * state.excess_penalty, min_penalty), max_excess_penalty)
            greatest = max(greatest, penalty * ((state.weight > state.upper) & (penalty > state.excess_penalty)))
            state.excess_penalty = penalty
            factor = options.penalty_growth if state.weight < state.lower else decay
            penalty = min(max(factor * state.deficit_penalty, min_penalty), max_deficit_penalty)
            greatest = max(greatest, penalty * ((state.weight < state.lower) & (penalty > state.deficit_penalty)))
            state.deficit_penalty = penalty
    return greatest


@inlined_early
def _finish_round(graph: HostGraph, search: Search, options: RefinementOptions) -> bool:
    """Evaluate the state that a round has left, and update the penalty weights. Returns whether the search is over."""
    status = search.status[0]
    status.round, status.position = status.round + 1, 0
    if compare_with_best(search, options.score) <= 0:
        save_labels(search)
    if status.stalled_rounds < options.max_stalled_rounds:
        is_improved = status.cut < (1 - options.min_improvement) * status.last_improved_cut
        if is_improved or status.round <= options.annealing_rounds:
            status.stalled_rounds, status.last_improved_cut = 0, status.cut
        else:
            status.stalled_rounds += 1
    is_rebalancing = status.stalled_rounds >= options.max_stalled_rounds
    penalty = update_penalties(search, options, options.rebalancing_growth if is_rebalancing else options.penalty_decay)
    if penalty > options.full_scan_penalty * status.mean_degree and options.distant_part_tries:
        _list_interior(graph, search)
    if not is_rebalancing:
        return False
    overload = status.excess + status.deficit
    if overload < (1 - options.min_overload_reduction) * status.last_improved_overload:
        status.stalled_rebalancing_rounds, status.last_improved_overload = 0, overload
    elif penalty >= status.mean_degree:  # A lower penalty weight need not be enough to move any vertex.
        status.stalled_rebalancing_rounds += 1
    is_negligible = status.overload_penalty * overload <= options.min_improvement * status.cut
    return not penalty or is_negligible or status.stalled_rebalancing_rounds >= options.max_stalled_rebalancing_rounds


@inlined
def _list_interior(graph: HostGraph, search: Search) -> None:
    status = search.status[0]
    for vertex in range(0 if status.is_full_scan else len(graph.vertex_weights)):
        if search.vertices[vertex].slot == UNLISTED:
            search.boundary[status.boundary_count], search.vertices[vertex].slot = vertex, UNQUEUED
            status.boundary_count += 1
    status.is_full_scan = True


@entry_point
def propagate_labels(graph: HostGraph, search: Search, options: RefinementOptions, max_work: int, seed: int) -> bool:
    """Run rounds until the search is over, and return True, with the search in its best state.

    After about ``max_work`` entries it returns False, and the next call continues.
    """
    status = search.status[0]
    while max_work > 0:
        temperature = 0.0
        if status.round < options.annealing_rounds:
            fraction = status.round / max(options.annealing_rounds - 1, 1)
            temperature = (1 - fraction) * options.initial_temperature + fraction * options.final_temperature
        round_seed = int64(uint64(seed + status.round) * uint64(0xBF58476D1CE4E5B9))
        max_work -= len(search.parts) + _visit_boundary(graph, search, options, temperature, max_work, round_seed)
        if status.position == status.boundary_count and _finish_round(graph, search, options):
            restore_best(graph, search)
            return True
    return False
