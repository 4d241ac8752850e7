"""The partitioner's coarsening steps: compiled loops, distributed over threads."""

import numpy as np

from gpuspectral.backends.cpu.jit.clustering import (
    BATCHES,
    allocate_clustering,
    number_clusters,
    run_batches,
)
from gpuspectral.backends.cpu.jit.communities import Communities, move_vertices
from gpuspectral.backends.cpu.jit.components import find_component_roots
from gpuspectral.backends.cpu.jit.contraction import Bands, Contraction, contract_bands, list_members, stack_bands
from gpuspectral.backends.cpu.jit.graph import HostGraph, as_unsigned, to_host_graph
from gpuspectral.backends.cpu.jit.parallel import start_team
from gpuspectral.backends.cpu.jit.sparsification import sample_edges
from gpuspectral.core.csr import Array, Csr
from gpuspectral.core.partition_options import CoarseningOptions
from gpuspectral.core.partition_types import IntegerGraph

_NO_GROUPS = np.empty(0, np.uint32)


def cluster_vertices(
    graph: IntegerGraph, max_weight: float, groups: Array | None, options: CoarseningOptions, seed: int
) -> tuple[Array, int]:
    host, free_count = to_host_graph(graph), max(graph.n - graph.fixed_count, 1)
    groups = _NO_GROUPS if groups is None else as_unsigned(groups)
    team, task_count = start_team(graph.size // 4)
    state = allocate_clustering(graph.n, task_count, groups, free_count, float(max_weight), seed >> 2)
    run_batches(team, host, state, options, 0, len(BATCHES))
    return _number_roots(state.roots)


def move_to_communities(graph: IntegerGraph, labels: Array, price: float, groups: Array | None, seed: int) -> Array:
    state = Communities.of(labels)
    move_vertices(
        to_host_graph(graph), state, float(price), _NO_GROUPS if groups is None else as_unsigned(groups), seed >> 1
    )
    return state.labels.view(np.int32)


def find_components(graph: IntegerGraph, labels: Array) -> tuple[Array, int]:
    host, labels, roots = to_host_graph(graph), as_unsigned(labels), np.empty(graph.n, np.uint32)
    team, thread_count = start_team(graph.size // 4)
    find_component_roots(team, 1 << thread_count.bit_length() - 1, host, labels, roots)
    return _number_roots(roots)


def _number_roots(roots: np.ndarray) -> tuple[Array, int]:
    numbers = np.empty(len(roots), np.int32)
    return numbers, number_clusters(roots, numbers.view(np.uint32))


def contract_clusters(graph: IntegerGraph, coarse_map: Array, coarse_count: int) -> IntegerGraph:
    host, coarse_map = to_host_graph(graph), as_unsigned(coarse_map)
    member_offsets, entry_offsets = np.empty((2, coarse_count + 1), np.int64)
    members = np.empty(graph.n, np.uint32)
    list_members(host.offsets, coarse_map, member_offsets, members, entry_offsets)
    # Each task has scratch space for all clusters, which must stay small relative to its entries.
    team, thread_count = start_team(graph.size // 2)
    bands = _allocate_bands(entry_offsets, min(thread_count, graph.adjacency.n_entries // coarse_count + 1))
    sums = np.zeros((len(bands.spans) - 1, coarse_count), np.int64)
    contract_bands(team, host, Contraction(coarse_map, member_offsets, members, sums), bands)
    return IntegerGraph(_stack_bands(team, bands), bands.rows.vertex_weights, graph.total_weight)


def sparsify_edges(graph: IntegerGraph, threshold: int, seed: int) -> Csr:
    host, (team, thread_count) = to_host_graph(graph), start_team(graph.size // 4)
    bands = _allocate_bands(host.offsets, thread_count)
    sample_edges(team, host, bands, threshold, seed >> 1)
    return _stack_bands(team, bands)


def _allocate_bands(max_offsets: np.ndarray, task_count: int) -> Bands:
    """Bands of about equal size, for a square matrix whose rows are no longer than ``max_offsets`` says."""
    n, spans = len(max_offsets) - 1, max_offsets.searchsorted(np.arange(task_count + 1) * max_offsets[-1] // task_count)
    spans[-1], offsets = n, np.zeros(task_count + 1, np.int64)
    capacities = np.minimum(max_offsets[spans[1:]] - max_offsets[spans[:-1]], (spans[1:] - spans[:-1]) * n)
    (capacities + 1).cumsum(out=offsets[1:])
    return Bands(spans, offsets, HostGraph.allocate(n, offsets[-1]))


def _stack_bands(team: np.ndarray, bands: Bands) -> Csr:
    spans, offsets = bands.spans, np.zeros(len(bands.spans), np.int64)
    (bands.rows.offsets[spans[1:]] * (spans[1:] > spans[:-1])).cumsum(out=offsets[1:])
    neighbors, weights = np.empty(offsets[-1], np.uint32), np.empty(offsets[-1], np.float32)
    stack_bands(team, bands, offsets, bands.rows._replace(neighbors=neighbors, edge_weights=weights))
    return Csr(bands.rows.offsets, neighbors.view(np.int32), weights)
