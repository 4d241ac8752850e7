"""The state of a local search over partitions: rating a vertex, moving it, and returning to the best state seen.

A vertex's *connectivity* to a part is the weight of its edges into that part, and the *gain* of a move is the amount
by which it lowers the cut. Each vertex stores an upper bound on its best gain, which its neighbours' moves update. Its
row is read only if that bound shows that a move may be accepted.
"""

from typing import Any, NamedTuple

import numpy as np

from gpuspectral.backends.cpu.jit.compiler import allocator, entry_point, inlined, int64, subroutine, uint32, uint64
from gpuspectral.backends.cpu.jit.graph import HostGraph, count_neighbors, entries_of, weight_at
from gpuspectral.backends.cpu.jit.heap import HEAP_ENTRY, UNQUEUED
from gpuspectral.backends.cpu.jit.parallel import get_span, parallel_task, run_tasks
from gpuspectral.core.partition_options import RefinementOptions, Score
from gpuspectral.core.partition_types import compute_penalty_scales

Record = Any  # One element of an array of the types below. Compiled code reads its fields as attributes.
VERTEX = np.dtype(
    [
        ("label", "u4"),
        ("gain_bound", "f4"),  # It is minus infinity for a vertex that must not move.
        ("gain_scale", "f4"),  # The unit of a temperature: the degree over the root of the number of neighbours.
        ("slot", "i4"),  # Its slot in the heap, UNQUEUED, UNLISTED, or a lower number that locks it for one FM pass.
    ]
)
UNLISTED = -2  # the slot of a vertex that is not in ``Search.boundary``
PART = np.dtype(
    [
        ("weight", "f8"),
        ("connectivity", "i8"),  # Scratch space, which is zero between ratings.
        ("max_saving", "f8"),  # An upper bound on the penalty that a unit of weight saves by leaving this part.
    ]
)
# The state of one constraint in one part.
CONSTRAINT_STATE = np.dtype(
    [(name, "f8") for name in ("weight", "lower", "upper", "excess_penalty", "deficit_penalty")]
)
STATUS = np.dtype(
    [
        ("overload_penalty", "f8"),
        ("max_penalty", "f8"),  # These four are from ``compute_penalty_scales``.
        ("mean_degree", "f8"),
        ("violation_offset", "f8"),
        ("curvature", "f8"),
        ("penalty_unit", "f8"),  # The external degree of the boundary vertices per unit of their weight.
        ("cut", "f8"),
        ("excess", "f8"),
        ("deficit", "f8"),
        ("best_excess", "f8"),  # These three are the ``compute_sort_key`` of the best state.
        ("best_deficit", "f8"),
        ("best_score", "f8"),
        ("last_improved_cut", "f8"),
        ("last_improved_overload", "f8"),
        ("boundary_count", "i8"),
        ("position", "i8"),  # The index in ``boundary`` at which an interrupted round or pass continues.
        ("round", "i8"),
        ("stalled_rounds", "i8"),
        ("stalled_rebalancing_rounds", "i8"),
        ("is_full_scan", "i8"),  # Whether all interior vertices have been added to ``boundary``.
    ]
)
# The first columns of ``Search.task_sums``.
VOLUME, EXTERNAL_WEIGHT, BOUNDARY_WEIGHT, SUM_COUNT = range(4)
CACHE_LINE_PADDING = 16  # This many unused elements keep the tasks' sums on different cache lines.
_compute_penalty_scales = inlined(compute_penalty_scales)
_CUT, _WORSE_RATIO, _EVEN_CUT = int(Score.CUT), int(Score.WORSE_RATIO), int(Score.EVEN_CUT)


class Search(NamedTuple):
    """The arrays of a search. They may be longer than the graph needs, so that one set serves all levels."""

    weights: np.ndarray  # float64, (vertices, constraints)
    vertices: np.ndarray  # VERTEX
    best_labels: np.ndarray  # uint32
    parts: np.ndarray  # PART
    constraints: np.ndarray  # CONSTRAINT_STATE, (parts, constraints)
    status: np.ndarray  # one STATUS
    boundary: np.ndarray  # uint32: every vertex that has been on the boundary, and the interior vertices of low degree
    adjacent_parts: np.ndarray  # uint32 scratch space
    heap: np.ndarray  # HEAP_ENTRY
    # float64 scratch space with a row for each task: ``SUM_COUNT`` totals, and then for each part its weight in each
    # constraint and its vertex weight
    task_sums: np.ndarray


@allocator
def allocate_search(weights: np.ndarray, k: int, task_count: int) -> Search:
    """A search that lacks only its ``best_labels`` and its limits."""
    n, constraint_count = weights.shape
    return Search(
        weights,
        np.empty(n, VERTEX),
        np.empty(n, np.uint32),
        np.zeros(k, PART),
        np.zeros((k, constraint_count), CONSTRAINT_STATE),
        np.zeros(1, STATUS),
        np.empty(n + 1, np.uint32),
        np.empty(k + 1, np.uint32),
        np.empty(n, HEAP_ENTRY),
        np.empty((task_count, SUM_COUNT + k * (constraint_count + 1) + CACHE_LINE_PADDING), np.float64),
    )


@parallel_task
@subroutine
def _initialize_vertices(task: int, graph: HostGraph, search: Search) -> None:
    """Fill in the records of the task's vertices from ``best_labels``, and write its row of ``task_sums``."""
    labels, constraint_count, sums = search.best_labels, uint64(search.weights.shape[1]), search.task_sums[task]
    first, last = get_span(len(graph.vertex_weights), task, len(search.task_sums))
    sums[:] = 0
    volume, external_weight, boundary_weight = 0, 0, 0
    for vertex in range(uint64(first), uint64(last)):
        label, degree, internal = labels[vertex], 0, 0
        for entry in entries_of(graph.offsets, vertex):
            degree += weight_at(graph, entry)
            internal += weight_at(graph, entry) * (labels[graph.neighbors[entry]] == label)
        record, length = search.vertices[vertex], count_neighbors(graph, vertex)
        record.label, record.gain_bound = label, degree - 2 * internal
        record.gain_scale = np.float32(degree) / np.sqrt(np.float32(max(length, 1)))
        record.slot = UNQUEUED if internal < degree else UNLISTED
        volume, external_weight = volume + degree, external_weight + (degree - internal)
        boundary_weight += int64(graph.vertex_weights[vertex]) * (internal < degree)
        index = uint64(SUM_COUNT) + uint64(label) * (constraint_count + uint64(1))
        for constraint in range(constraint_count):
            sums[index + constraint] += search.weights[vertex, constraint]
        sums[index + constraint_count] += graph.vertex_weights[vertex]
    sums[VOLUME], sums[EXTERNAL_WEIGHT], sums[BOUNDARY_WEIGHT] = volume, external_weight, boundary_weight


@entry_point
def initialize_search(
    team: np.ndarray,
    graph: HostGraph,
    search: Search,
    options: RefinementOptions,
    overload_penalty: float,
    locked: np.ndarray,
) -> None:
    """Start a search from ``best_labels``, in which the vertices ``locked`` do not move."""
    task_sums = search.task_sums
    run_tasks(team, len(task_sums), _initialize_vertices(graph, search))
    for vertex in locked:
        search.vertices[vertex].gain_bound = -np.inf
    sums = task_sums[0]
    for task in range(1, len(task_sums)):
        for index in range(len(sums)):
            sums[index] += task_sums[task, index]
    status, n, constraint_count = search.status[0], len(graph.vertex_weights), search.weights.shape[1]
    status.excess = status.deficit = total_weight = 0.0
    for part in range(len(search.parts)):
        search.parts[part].weight = sums[SUM_COUNT + part * (constraint_count + 1) + constraint_count]
        total_weight += search.parts[part].weight
    status.overload_penalty, status.cut = overload_penalty, sums[EXTERNAL_WEIGHT] / 2
    status.max_penalty, status.mean_degree, status.violation_offset, status.curvature = _compute_penalty_scales(
        n, len(search.parts), constraint_count, total_weight, sums[VOLUME], overload_penalty, options
    )
    status.penalty_unit = sums[EXTERNAL_WEIGHT] / sums[BOUNDARY_WEIGHT] if status.cut else status.mean_degree
    for part in range(len(search.parts)):
        for constraint in range(constraint_count):
            state = search.constraints[part, constraint]
            state.weight = sums[SUM_COUNT + part * (constraint_count + 1) + constraint]
            state.excess_penalty = state.deficit_penalty = options.initial_penalty * status.penalty_unit
            _add_violations(status, state, 1.0)
    count, low_degree = uint64(0), options.low_degree_ratio * status.mean_degree
    for vertex in range(n):
        record = search.vertices[vertex]
        is_listed = (record.slot == UNQUEUED) | (-record.gain_bound <= low_degree * graph.vertex_weights[vertex])
        search.boundary[count], record.slot = vertex, UNQUEUED if is_listed else UNLISTED
        count += uint64(is_listed & (record.gain_bound > -np.inf))
    status.boundary_count, status.position, status.is_full_scan = count, 0, 0
    status.round = status.stalled_rounds = status.stalled_rebalancing_rounds = 0
    status.last_improved_cut, status.last_improved_overload = status.cut, np.inf
    status.best_excess, status.best_deficit, status.best_score = compute_sort_key(search, options.score)


@inlined
def _add_violations(status: Record, state: Record, sign: float) -> None:
    status.excess += sign * max(state.weight - state.upper, 0.0)
    status.deficit += sign * max(state.lower - state.weight, 0.0)


@inlined
def add_to_part(graph: HostGraph, search: Search, vertex: int, part: int, sign: float) -> None:
    """Add the vertex's weights to the part or, with a ``sign`` of -1, subtract them."""
    search.parts[part].weight += sign * graph.vertex_weights[vertex]
    for constraint in range(uint64(search.weights.shape[1])):
        state = search.constraints[part, constraint]
        _add_violations(search.status[0], state, -1.0)
        state.weight += sign * search.weights[vertex, constraint]
        _add_violations(search.status[0], state, 1.0)


@inlined
def compute_penalty_change(search: Search, vertex: int, part: int, sign: float) -> float:
    """How the part's penalty changes if it takes the vertex or, with a ``sign`` of -1, gives it up."""
    change, status = 0.0, search.status[0]
    for constraint in range(uint64(search.weights.shape[1])):
        state = search.constraints[part, constraint]
        before, upper, lower = state.weight, state.upper, state.lower
        after = before + sign * search.weights[vertex, constraint]
        if max(before, after) > upper:
            change += state.excess_penalty * (_penalize(status, after - upper) - _penalize(status, before - upper))
        if min(before, after) < lower:
            change += state.deficit_penalty * (_penalize(status, lower - after) - _penalize(status, lower - before))
    return change


@inlined
def _penalize(status: Record, violation: float) -> float:
    return status.violation_offset + violation * (1 + 0.5 * status.curvature * violation) if violation > 0 else 0.0


@inlined
def sum_connectivities(graph: HostGraph, search: Search, vertex: int) -> tuple[int, int]:
    """List the other parts that the vertex touches in ``adjacent_parts``. Returns their count and its internal weight.

    Its connectivity to each is left in ``parts``, and the caller must set it back to zero.
    """
    count, parts, source = uint64(0), search.parts, search.vertices[vertex].label
    parts[source].connectivity = 1  # A nonzero value marks the vertex's own part as listed.
    for entry in entries_of(graph.offsets, vertex):
        part = search.vertices[graph.neighbors[entry]].label
        search.adjacent_parts[count] = part
        count += uint64(parts[part].connectivity == 0)
        parts[part].connectivity += weight_at(graph, entry)
    internal, parts[source].connectivity = parts[source].connectivity - 1, 0
    return count, internal


@inlined
def rate_vertex(graph: HostGraph, search: Search, vertex: int) -> tuple[int, float, int, int]:
    """Find the adjacent part with the greatest connectivity less penalty, and make the vertex's gain bound exact.

    Returns that part, its connectivity less its penalty, the vertex's internal weight, and its greatest connectivity to
    any other part than those two. If no part is adjacent, the second value is minus infinity.
    """
    count, internal = sum_connectivities(graph, search, vertex)
    target, best_rating, target_connectivity, first, second = search.vertices[vertex].label, -np.inf, 0, 0, 0
    for index in range(count):
        part = search.adjacent_parts[index]
        connectivity, search.parts[part].connectivity = search.parts[part].connectivity, 0
        first, second = max(first, connectivity), max(second, min(first, connectivity))
        rating = connectivity - compute_penalty_change(search, vertex, part, 1.0)
        if rating > best_rating:
            target, best_rating, target_connectivity = part, rating, connectivity
    search.vertices[vertex].gain_bound = first - internal
    return target, best_rating, internal, second if target_connectivity == first else first


@inlined
def move_vertex(graph: HostGraph, search: Search, vertex: int, target: int, other_connectivity: int) -> None:
    """Move ``vertex`` to the part ``target``, and update the gain bounds, the boundary, the part weights and the cut.

    ``other_connectivity`` is an upper bound on its connectivity to each part other than its source and its target.
    """
    status, source = search.status[0], search.vertices[vertex].label
    count, to_source, to_target = uint64(status.boundary_count), 0, 0
    joined_factor = 3 if len(search.parts) == 2 else 2  # With two parts, the bounds stay exact.
    for entry in entries_of(graph.offsets, vertex):
        neighbor, weight = graph.neighbors[entry], weight_at(graph, entry)
        record = search.vertices[neighbor]
        to_source += weight * (record.label == source)
        to_target += weight * (record.label == target)
        factor = 1 + int64(record.label == source) - joined_factor * int64(record.label == target)
        record.gain_bound += np.float32(factor * weight)
        if record.slot == UNLISTED:
            search.boundary[count], record.slot = neighbor, UNQUEUED
            count += uint64(1)
    record = search.vertices[vertex]
    record.label, record.gain_bound = target, max(to_source, other_connectivity) - to_target
    status.boundary_count, status.cut = count, status.cut + (to_source - to_target)
    add_to_part(graph, search, vertex, source, -1.0)
    add_to_part(graph, search, vertex, target, 1.0)


@subroutine
def force_move(graph: HostGraph, search: Search, vertex: int, target: int) -> None:
    """``move_vertex`` for a vertex that has not just been rated."""
    count, _ = sum_connectivities(graph, search, vertex)
    other_connectivity = 0
    for index in range(count):
        part = search.adjacent_parts[index]
        other_connectivity = max(other_connectivity, search.parts[part].connectivity * (part != target))
        search.parts[part].connectivity = 0
    move_vertex(graph, search, vertex, target, other_connectivity)


@inlined
def measure_unevenness(search: Search) -> float:
    """How differently two parts are filled in the first constraint. It is too small to outweigh a unit of cut."""
    first, second = search.constraints[0, 0], search.constraints[1, 0]
    return min(abs(first.weight / first.upper - second.weight / second.upper), 1.0) / 2


@inlined
def compute_sort_key(search: Search, score_kind: int) -> tuple[float, float, float]:
    """``PartitionState.sort_key`` of the current state, with the score in place of the cut."""
    status = search.status[0]
    score = status.cut
    if score_kind == _EVEN_CUT:
        score += measure_unevenness(search)
    elif score_kind != _CUT and score > 0:
        ratios = score / search.parts[0].weight, score / search.parts[1].weight
        score = max(ratios[0], ratios[1]) if score_kind == _WORSE_RATIO else ratios[0] + ratios[1]
    if status.overload_penalty < np.inf:
        return 0.0, 0.0, score + status.overload_penalty * (status.excess + status.deficit)
    return status.excess, status.deficit, score


@inlined
def compare_with_best(search: Search, score_kind: int) -> float:
    """A negative number if the current state is better than the best, and 0 if it is as good. Records its key if so."""
    status = search.status[0]
    excess, deficit, score = compute_sort_key(search, score_kind)
    difference = excess - status.best_excess or deficit - status.best_deficit or score - status.best_score
    if difference <= 0:
        status.best_excess, status.best_deficit, status.best_score = excess, deficit, score
    return difference


@subroutine
def save_labels(search: Search) -> None:
    """Copy the current labels to ``best_labels``. Only listed vertices can have moved."""
    for index in range(uint64(search.status[0].boundary_count)):
        search.best_labels[search.boundary[index]] = search.vertices[search.boundary[index]].label


@subroutine
def restore_best(graph: HostGraph, search: Search) -> None:
    for index in range(uint64(search.status[0].boundary_count)):
        vertex = search.boundary[index]
        if search.vertices[vertex].label != search.best_labels[vertex]:
            force_move(graph, search, vertex, search.best_labels[vertex])


@entry_point
def rate_vertices(graph: HostGraph, search: Search, targets: np.ndarray, ratings: np.ndarray) -> None:
    """Write the results of the step ``rate_moves`` for the labels in the records. ``ratings`` has the last two."""
    for vertex in range(len(targets)):
        target, connectivity, ratings[1, vertex], _ = rate_vertex(graph, search, uint32(vertex))
        if connectivity > ratings[1, vertex]:
            targets[vertex], ratings[0, vertex] = target, connectivity
