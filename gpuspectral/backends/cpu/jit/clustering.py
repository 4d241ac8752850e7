"""Size-constrained clustering: each singleton joins the neighbouring cluster that it rates highest.

The vertices are visited in a few batches. Those of one batch choose their clusters from the same state, so threads can
share that work without changing its result. Their join requests are then accepted in order.
"""

from typing import NamedTuple

import numpy as np

from gpuspectral.backends.cpu.jit.compiler import (
    allocator,
    entry_point,
    inlined,
    inlined_early,
    int64,
    prefetch,
    subroutine,
    uint32,
    uint64,
)
from gpuspectral.backends.cpu.jit.graph import (
    PREFETCH_DISTANCE,
    HostGraph,
    count_neighbors,
    entries_of,
    hash_to_uniform,
    prefetch_row,
    weight_at,
)
from gpuspectral.backends.cpu.jit.parallel import get_span, parallel_task, run_tasks
from gpuspectral.core.partition_options import CoarseningOptions

# A cluster is described by the record of its root. ``size`` is 0 for a vertex that has joined another's cluster. A
# vertex rates a cluster by the square of its connectivity to it, times the ``attraction``.
CLUSTER = np.dtype([("weight", "f8"), ("attraction", "f4"), ("size", "u4")])
# ``target`` is the best-rated cluster that can take the vertex, and ``preferred`` the one with the greatest
# connectivity. Either is the number of vertices if there is none.
JOIN_REQUEST = np.dtype([("vertex", "u4"), ("target", "u4"), ("preferred", "u4")])
# Connectivities are summed in a direct-mapped table of this many slots. A collision only lowers a rating.
TABLE_SIZE = 512
TABLE_SLOT = np.dtype([("key", "u8"), ("connectivity", "i8")])
# Each batch has one of every so many consecutive vertices: (that stride, its phase, whether it takes only vertices of
# low degree). Those come first, since they have little choice. The last batch has the requests that conflicted.
BATCHES = np.array([(2, 0, 1), (2, 1, 1), *((6, phase, 0) for phase in range(6)), (1, 0, 0)])


class Clustering(NamedTuple):
    roots: np.ndarray  # uint32: the root of each vertex's cluster
    clusters: np.ndarray  # CLUSTER
    requests: np.ndarray  # JOIN_REQUEST
    # uint32, for two-hop matching: the latest singleton that could not join a cluster and preferred this one
    siblings: np.ndarray
    tables: np.ndarray  # TABLE_SLOT: a row for each task, whose last slot counts the vertices that it has rated
    request_ends: np.ndarray  # int64: where each task's requests end
    groups: np.ndarray  # uint32, or empty: no cluster mixes groups
    free_count: int  # Only this many vertices, the first ones, join a cluster.
    max_weight: float
    seed: int


@allocator
def allocate_clustering(
    n: int, task_count: int, groups: np.ndarray, free_count: int, max_weight: float, seed: int
) -> Clustering:
    return Clustering(
        np.empty(n, np.uint32),
        np.empty(n, CLUSTER),
        np.empty(n, JOIN_REQUEST),
        np.empty(n + 1, np.uint32),
        np.zeros((task_count, TABLE_SIZE + 1), TABLE_SLOT),
        np.empty(task_count, np.int64),
        groups,
        free_count,
        max_weight,
        seed,
    )


@inlined
def _update_attraction(state: Clustering, options: CoarseningOptions, root: int) -> None:
    cluster = state.clusters[root]
    factor = options.full_cluster_factor if cluster.size >= options.full_cluster_size else 1.0
    cluster.attraction = factor * (1 + options.rating_noise * hash_to_uniform(state.seed + root)) / cluster.weight


@parallel_task
@subroutine
def _make_singletons(task: int, graph: HostGraph, state: Clustering, options: CoarseningOptions) -> None:
    n = len(graph.vertex_weights)
    first, last = get_span(n, task, len(state.tables))
    for vertex in range(uint64(first), uint64(last)):
        state.clusters[vertex].weight, state.clusters[vertex].size = graph.vertex_weights[vertex], 1
        _update_attraction(state, options, uint32(vertex))
        state.roots[vertex], state.siblings[vertex] = vertex, n
    if last == n:
        state.siblings[n] = n


@inlined
def _pack_rating(rating: float | np.floating, root: int) -> int:
    """An integer that orders as the non-negative ``rating`` does, with ``root`` in its low half."""
    return uint64(np.float32(rating).view(np.uint32)) << uint64(32) | uint64(root)


@inlined
def _choose_cluster(
    graph: HostGraph, state: Clustering, options: CoarseningOptions, table: np.ndarray, vertex: int
) -> tuple[int, int]:
    """The ``target`` and the ``preferred`` cluster of the vertex."""
    n, max_weight = uint32(len(graph.vertex_weights)), state.max_weight - graph.vertex_weights[vertex]
    best = preferred = uint64(n)
    heaviest_edge = 0
    table[TABLE_SIZE].key = stamp = table[TABLE_SIZE].key + uint64(1 << 32)
    for entry in entries_of(graph.offsets, vertex):
        neighbor, weight = graph.neighbors[entry], weight_at(graph, entry)
        heaviest_edge = max(heaviest_edge, weight)
        if len(state.groups) and state.groups[neighbor] != state.groups[vertex]:
            continue
        root = state.roots[neighbor]
        slot, key = table[root & uint32(TABLE_SIZE - 1)], stamp | uint64(root)
        slot.key, slot.connectivity = key, (slot.connectivity & -int64(slot.key == key)) + weight
        connectivity, cluster = np.float32(slot.connectivity), state.clusters[root]
        rating = _pack_rating(connectivity * connectivity * cluster.attraction, root)
        best = max(best, rating * uint64(cluster.weight <= max_weight))
        preferred = max(preferred, _pack_rating(connectivity, root))
    target = uint32(best)
    min_connectivity = options.weak_edge_ratio * heaviest_edge
    if target < n and best < _pack_rating(min_connectivity**2 * state.clusters[target].attraction, uint32(0)):
        target = n
    return target, uint32(preferred)


@parallel_task
@subroutine
def _request_joins(task: int, graph: HostGraph, state: Clustering, options: CoarseningOptions, batch: int) -> None:
    """Make the batch's requests for the singletons in the task's span, and list them from the span's first index on."""
    table, (first, last) = state.tables[task], get_span(len(graph.vertex_weights), task, len(state.tables))
    stride, phase, is_low_degree = BATCHES[batch, 0], BATCHES[batch, 1], BATCHES[batch, 2]
    entry_count, last, end = graph.offsets[state.free_count], min(last, state.free_count), uint64(first)
    max_degree = (entry_count // 2 if is_low_degree else options.hub_degree_ratio * entry_count) // state.free_count
    for block in range(first // stride, (last + stride - 1) // stride):
        index = phase + int64(hash_to_uniform(state.seed - block) * stride)
        vertex = block * stride + (index if index < stride else index - stride)
        if first <= vertex < last:
            is_active = (state.clusters[uint64(vertex)].size == 1) & (count_neighbors(graph, vertex) <= max_degree)
            state.requests[end].vertex = vertex
            end += uint64(is_active)
    for index in range(uint64(first), end):
        prefetch_row(graph, state.requests[min(index + uint64(PREFETCH_DISTANCE), end - uint64(1))].vertex)
        request = state.requests[index]
        request.target, request.preferred = _choose_cluster(graph, state, options, table, request.vertex)
    state.request_ends[task] = end


@inlined_early
def _accept_join_requests(
    graph: HostGraph, state: Clustering, options: CoarseningOptions, first: int, end: int
) -> None:
    """Accept ``requests[first:end]`` in order, where the vertex is still a singleton and the cluster can take it.

    A vertex with no target joins others that have none and prefer the same cluster. Without this two-hop matching,
    hubs would stall coarsening.
    """
    n, clusters = len(graph.vertex_weights), state.clusters
    for index in range(uint64(first), uint64(end)):
        ahead = min(state.requests[min(index + uint64(PREFETCH_DISTANCE), uint64(end - 1))].target, uint32(n - 1))
        prefetch(clusters, ahead)
        request = state.requests[index]
        vertex, root = request.vertex, request.target
        if clusters[vertex].size != 1:
            continue
        max_weight = state.max_weight - clusters[vertex].weight
        if root == n:
            root = state.siblings[request.preferred]
            is_open = root != n and root != vertex and 0 < clusters[root].size < 2 * options.full_cluster_size
            is_open = is_open and (not len(state.groups) or state.groups[root] == state.groups[vertex])
            if not is_open or clusters[root].weight > max_weight:
                state.siblings[request.preferred] = vertex
                continue
        elif clusters[root].size == 0 or clusters[root].weight > max_weight:
            continue
        state.roots[vertex], clusters[vertex].size = root, 0
        clusters[root].size += 1
        clusters[root].weight += clusters[vertex].weight
        _update_attraction(state, options, root)


@entry_point
def run_batches(
    team: np.ndarray, graph: HostGraph, state: Clustering, options: CoarseningOptions, first: int, last: int
) -> None:
    """Cluster ``BATCHES[first:last]``. The first batch starts from singletons."""
    task_count = len(state.tables)
    if first == 0:
        run_tasks(team, task_count, _make_singletons(graph, state, options))
    for batch in range(first, last):
        run_tasks(team, task_count, _request_joins(graph, state, options, batch))
        for task in range(task_count):
            begin, _ = get_span(len(graph.vertex_weights), task, task_count)
            _accept_join_requests(graph, state, options, begin, state.request_ends[task])


@entry_point
def number_clusters(roots: np.ndarray, coarse_map: np.ndarray) -> int:
    """Write each vertex's cluster number to ``coarse_map``, in the order of the roots, and return the cluster count."""
    count = 0
    for vertex in range(uint64(len(coarse_map))):
        coarse_map[vertex] = count
        count += roots[vertex] == vertex
    for vertex in range(uint64(len(coarse_map))):
        coarse_map[vertex] = coarse_map[roots[vertex]]
    return count
