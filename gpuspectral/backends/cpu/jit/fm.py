"""Localized Fiduccia-Mattheyses search: make the best move even if it raises the cut, and keep the best state seen."""

import numpy as np

from gpuspectral.backends.cpu.jit.compiler import entry_point, inlined, inlined_early, int64, uint64
from gpuspectral.backends.cpu.jit.graph import HostGraph, count_neighbors, entries_of
from gpuspectral.backends.cpu.jit.heap import clear, pop, push
from gpuspectral.backends.cpu.jit.search import (
    UNLISTED,
    Search,
    compare_with_best,
    compute_penalty_change,
    force_move,
    move_vertex,
    rate_vertex,
    save_labels,
)
from gpuspectral.core.partition_options import RefinementOptions

# Gains are integers, so a heap key's fraction is free to break ties. It grows by this much with each move, so that the
# most recently updated vertex wins.
TIE_BREAK_STEP = 2.0**-12
# A vertex with more than this many times the mean number of neighbours is skipped. Its row would be read again after
# each move of a neighbour, which takes quadratic time.
MAX_DEGREE_RATIO = 10


@inlined
def _is_movable(graph: HostGraph, search: Search, vertex: int, locked_slot: int, max_degree: int) -> bool:
    degree = count_neighbors(graph, vertex)
    return search.vertices[vertex].slot != locked_slot and degree <= max_degree


@inlined_early
def _run_search(
    graph: HostGraph, search: Search, options: RefinementOptions, length: int, locked_slot: int, max_degree: int
) -> int:
    """Move vertices from the heap of ``length`` seeds, undo the moves after the best state, and return the work done.

    The undone moves are logged at the end of the heap's array, where the locked vertices leave space.
    """
    status, heap, vertices = search.status[0], search.heap, search.vertices
    log_start, stalled_moves, tie_break, best_cut, work = len(heap), 0, 0.0, status.cut, 0
    while length and stalled_moves < options.fm_max_stalled_moves:
        vertex, key, length = pop(heap, length, vertices)
        record, source = vertices[vertex], vertices[vertex].label
        if search.parts[source].weight <= graph.vertex_weights[vertex]:
            continue
        target, rating, internal, other_connectivity = rate_vertex(graph, search, vertex)
        benefit = rating - internal - compute_penalty_change(search, vertex, source, -1.0)
        work += count_neighbors(graph, vertex) + 1
        if status.cut - benefit - best_cut > options.fm_max_loss * record.gain_scale:
            continue
        # The key was only an upper bound. The exact one must be lower in float32 too, or this would never end.
        if np.float32(benefit + 0.5) < key and length and benefit < heap[0].key:
            length = push(heap, length, vertices, vertex, benefit + tie_break)
            continue
        move_vertex(graph, search, vertex, target, other_connectivity)
        log_start, record.slot = log_start - 1, locked_slot
        heap[log_start].vertex, search.best_labels[vertex] = vertex, source
        difference = compare_with_best(search, options.score)
        stalled_moves, tie_break = 0 if difference < 0 else stalled_moves + 1, min(tie_break + TIE_BREAK_STEP, 0.5)
        if difference <= 0:
            log_start, best_cut = len(heap), status.cut
        for entry in entries_of(graph.offsets, vertex):
            neighbor = graph.neighbors[entry]
            record = vertices[neighbor]
            is_within_loss = status.cut - record.gain_bound - best_cut <= options.fm_max_loss * record.gain_scale
            is_candidate = (record.label != target) & (is_within_loss | (record.slot >= 0))
            if is_candidate and _is_movable(graph, search, neighbor, locked_slot, max_degree):
                length = push(heap, length, vertices, neighbor, record.gain_bound + tie_break)
    clear(heap, length, vertices)
    for index in range(uint64(log_start), uint64(len(heap))):
        force_move(graph, search, heap[index].vertex, search.best_labels[heap[index].vertex])
    return work


@entry_point
def run_fm_pass(graph: HostGraph, search: Search, options: RefinementOptions, max_work: int) -> bool:
    """Start a search from the boundary vertices in turn. No vertex moves twice in a pass.

    The search must be in its best state, and is so again when this returns True. After about ``max_work`` entries it
    returns False, and the next call continues.
    """
    status, vertices, n = search.status[0], search.vertices, len(graph.vertex_weights)
    locked_slot, max_degree = UNLISTED - 1 - status.round, MAX_DEGREE_RATIO * (graph.offsets[n] // n + 1)
    for part in range(len(search.parts)):
        for state in search.constraints[part]:
            penalty = min(options.fm_penalty * status.penalty_unit, status.overload_penalty)
            state.excess_penalty = state.deficit_penalty = penalty
    while status.position < status.boundary_count and max_work > 0:
        length = int64(0)
        while status.position < status.boundary_count and length < options.fm_seed_count:
            vertex = search.boundary[status.position]
            status.position += 1
            is_candidate = -vertices[vertex].gain_bound <= options.fm_max_seed_loss * vertices[vertex].gain_scale
            if is_candidate and _is_movable(graph, search, vertex, locked_slot, max_degree):
                length = push(search.heap, length, vertices, vertex, vertices[vertex].gain_bound)
        max_work -= _run_search(graph, search, options, length, locked_slot, max_degree)
    if status.position < status.boundary_count:
        return False
    status.round, status.position = status.round + 1, 0
    save_labels(search)
    return True
