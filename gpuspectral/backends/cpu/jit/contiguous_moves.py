"""Refinement that disconnects no part. It lowers the same cut plus penalty as ``label_propagation.py``.

Large weights must flow along the boundaries here, so the penalty weights grow high. Moves in the order of a list would
then leave ragged boundaries, most of whose vertices are articulation points. So each round makes its best move first.
"""

import numpy as np

from gpuspectral.backends.cpu.jit.articulation import MAX_SEARCH_DEGREE, is_removable
from gpuspectral.backends.cpu.jit.compiler import entry_point, float32, inlined, int64, subroutine, uint64
from gpuspectral.backends.cpu.jit.graph import HostGraph, count_neighbors, entries_of
from gpuspectral.backends.cpu.jit.heap import clear, pop, push
from gpuspectral.backends.cpu.jit.label_propagation import update_penalties
from gpuspectral.backends.cpu.jit.search import (
    Search,
    compare_with_best,
    compute_penalty_change,
    move_vertex,
    rate_vertex,
    restore_best,
    save_labels,
)
from gpuspectral.core.partition_options import RefinementOptions

MIN_BENEFIT = 1e-6  # A smaller fraction of the terms may be rounding error, and moves could then cycle.


@inlined
def _compute_lagrangian(search: Search, vertex: int, part: int) -> float:
    """What the vertex would add to the part's penalty if all of the part's limits were violated."""
    total = 0.0
    for constraint in range(uint64(search.weights.shape[1])):
        state = search.constraints[part, constraint]
        total += (state.excess_penalty - state.deficit_penalty) * search.weights[vertex, constraint]
    return total


@subroutine
def _rate_move(graph: HostGraph, search: Search, vertex: int) -> tuple[float, int, int]:
    """The priority of the vertex's best move, or minus infinity, and the last two arguments of ``move_vertex``.

    The Lagrangian term keeps two parts at their limits from passing the same vertices back and forth.
    """
    source = search.vertices[vertex].label
    saving = -compute_penalty_change(search, vertex, source, -1.0)
    bound = search.vertices[vertex].gain_bound
    if bound == -np.inf or (bound + saving <= 0 and not search.status[0].deficit):
        return -np.inf, source, int64(0)
    target, rating, internal, other_connectivity = rate_vertex(graph, search, vertex)
    benefit = rating - internal + saving
    if benefit <= MIN_BENEFIT * abs(saving):
        return -np.inf, target, other_connectivity
    benefit += (_compute_lagrangian(search, vertex, source) - _compute_lagrangian(search, vertex, target)) / 2
    return benefit / graph.vertex_weights[vertex], target, other_connectivity


@subroutine
def _queue_vertex(graph: HostGraph, search: Search, length: int, vertex: int) -> int:
    priority = _rate_move(graph, search, vertex)[0]
    return push(search.heap, length, search.vertices, vertex, priority) if priority > -np.inf else length


@inlined
def _run_round(graph: HostGraph, search: Search, marks: np.ndarray, max_work: int) -> int:
    """Make moves until none is of benefit, or about ``max_work`` entries have been read. Returns the entries read."""
    heap, vertices, length, work = search.heap, search.vertices, int64(0), 0
    for vertex in search.boundary[: search.status[0].boundary_count]:
        length = _queue_vertex(graph, search, length, vertex)
    while length and work < max_work:
        vertex, key, length = pop(heap, length, vertices)
        priority, target, other_connectivity = _rate_move(graph, search, vertex)
        source, work = vertices[vertex].label, work + count_neighbors(graph, vertex)
        if priority == -np.inf:
            continue
        if length and float32(priority) < min(key, heap[0].key):
            length = push(heap, length, vertices, vertex, priority)
            continue
        work += MAX_SEARCH_DEGREE
        if not is_removable(graph, vertices, marks[0], marks[1], vertex):
            continue
        move_vertex(graph, search, vertex, target, other_connectivity)
        for entry in entries_of(graph.offsets, vertex):
            neighbor = graph.neighbors[entry]
            if vertices[neighbor].label == source and count_neighbors(graph, neighbor) <= MAX_SEARCH_DEGREE:
                length = _queue_vertex(graph, search, length, neighbor)
    clear(heap, length, vertices)
    return work + search.status[0].boundary_count * (1 + len(graph.neighbors) // len(graph.vertex_weights))


@entry_point
def move_contiguously(
    graph: HostGraph, search: Search, marks: np.ndarray, options: RefinementOptions, max_work: int
) -> bool:
    """Like ``propagate_labels``. ``marks``, int64 of shape (2, vertices + 1), must be zero before the first call."""
    status, work = search.status[0], 0
    while work < max_work:
        work += _run_round(graph, search, marks, max_work)
        status.round += 1
        if compare_with_best(search, options.score) <= 0:
            save_labels(search)
        status.stalled_rebalancing_rounds += 1
        overload = status.excess + status.deficit
        if overload < (1 - options.min_overload_reduction) * status.last_improved_overload:
            status.stalled_rebalancing_rounds, status.last_improved_overload = 0, overload
        if not overload or status.stalled_rebalancing_rounds >= options.max_stalled_rebalancing_rounds:
            restore_best(graph, search)
            return True
        update_penalties(search, options, options.rebalancing_growth)
        if status.round % options.penalty_reset_rounds == 0:
            for part in range(len(search.parts)):
                for state in search.constraints[part]:
                    state.excess_penalty = min(state.excess_penalty, options.max_reset_penalty * status.mean_degree)
    return False
