"""The steps that move vertices between parts."""

from collections.abc import Callable

import numpy as np

from gpuspectral.backends.cpu.jit.contiguous_moves import move_contiguously
from gpuspectral.backends.cpu.jit.fm import run_fm_pass
from gpuspectral.backends.cpu.jit.graph import HostGraph, conform, to_host_graph
from gpuspectral.backends.cpu.jit.label_propagation import propagate_labels
from gpuspectral.backends.cpu.jit.parallel import MAX_WORK, start_team
from gpuspectral.backends.cpu.jit.search import Search, allocate_search, initialize_search, rate_vertices
from gpuspectral.core.csr import Array
from gpuspectral.core.partition_options import RefinementOptions
from gpuspectral.core.partition_types import IntegerGraph, PartitionState, PartLimits
from gpuspectral.results import report_activity


def refine_parts(
    graph: IntegerGraph, labels: Array, limits: PartLimits, options: RefinementOptions, seed: int
) -> PartitionState:
    host = to_host_graph(graph)
    search = start_search(graph, host, labels, limits, options)
    status = search.status[0]
    if options.keeps_parts_connected:
        marks = np.zeros((2, graph.n + 1), np.int64)
        run_until_done(lambda: move_contiguously(host, search, marks, options, MAX_WORK))
    elif options.max_stalled_rounds or options.max_stalled_rebalancing_rounds:
        run_until_done(lambda: propagate_labels(host, search, options, MAX_WORK, seed >> 2))
    for _ in range(options.fm_passes):
        previous_cut = status["cut"]
        run_until_done(lambda: run_fm_pass(host, search, options, MAX_WORK))
        is_stalled = status["cut"] >= (1 - options.min_improvement) * previous_cut
        if is_stalled and status["boundary_count"] > options.fm_small_boundary:
            break
    return read_state(search, search.best_labels)


def run_until_done(run_slice: Callable[[], bool]) -> None:
    while not run_slice():
        report_activity()


def rate_moves(graph: IntegerGraph, labels: Array, k: int) -> tuple[Array, Array, Array]:
    host = to_host_graph(graph)
    search = allocate_search(conform(graph.balanced_weights, np.float64), k, 1)
    search.vertices["label"] = labels
    targets, ratings = labels.copy(), np.zeros((2, graph.n))
    rate_vertices(host, search, targets.view(np.uint32), ratings)
    return targets, *ratings


def start_search(
    graph: IntegerGraph, host: HostGraph, labels: Array, limits: PartLimits, options: RefinementOptions
) -> Search:
    """The state from which ``labels`` are refined, with the fixed and locked vertices marked as immovable."""
    team, task_count = start_team(graph.size // 8)
    search = allocate_search(conform(graph.balanced_weights, np.float64), limits.k, task_count)
    search.constraints["lower"], search.constraints["upper"] = (
        each.reshape(limits.k, -1) for each in (limits.lower, limits.upper)
    )
    search.best_labels[:] = labels
    locked = np.arange(graph.n - graph.fixed_count, graph.n)
    if graph.is_locked is not None:
        locked = np.append(locked, np.flatnonzero(graph.is_locked))
    initialize_search(team, host, search, options, graph.overload_penalty, locked)
    return search


def read_state(search: Search, labels: np.ndarray) -> PartitionState:
    """The search's current cut and balance, with ``labels``."""
    status = search.status[0]
    overload, part_weights = (float(status["excess"]), float(status["deficit"])), search.parts["weight"].copy()
    return PartitionState(
        labels.view(np.int32), part_weights, overload, float(status["cut"]), float(status["overload_penalty"])
    )
