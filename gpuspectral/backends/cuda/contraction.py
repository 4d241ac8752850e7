"""Contracting and sparsifying a graph of integer weights: the host side of ``kernels/contraction.cu``."""

import cupy
import numpy as np

from gpuspectral.backends.cuda.launch import WARP, launch, load_kernel
from gpuspectral.backends.cuda.rows import make_offset_arguments
from gpuspectral.backends.cuda.worklists import GraphKernels
from gpuspectral.core.csr import Array, Csr, choose_offset_type
from gpuspectral.core.partition_types import VOLUME_KEY, IntegerGraph


def contract_clusters(graph: IntegerGraph, coarse_map: Array, coarse_count: int) -> IntegerGraph:
    kernels, slot_count = GraphKernels("contraction", graph), graph.adjacency.n_entries * 3 // 2
    slot_counts, vertex_weights = cupy.zeros(coarse_count + 1, np.int64), cupy.zeros(coarse_count)
    kernels.launch("sum_clusters", graph.n, coarse_map, slot_counts[1:], vertex_weights)
    slot_offsets = cupy.cumsum(slot_counts)
    keys, values = cupy.zeros(slot_count, np.uint32), cupy.zeros(slot_count, kernels.weight_type)
    tables, threads = (coarse_map, coarse_count, slot_offsets, keys), max(kernels.team_threads, graph.n)
    kernels.launch("insert_neighbors", threads, *tables)
    kernels.launch("add_edge_weights", threads, *tables, values)
    return IntegerGraph(_compact_slots(slot_offsets, keys, values), vertex_weights, graph.total_weight)


def sparsify_edges(graph: IntegerGraph, threshold: int, seed: int) -> Csr:
    kernels, adjacency = GraphKernels("contraction", graph), graph.adjacency
    keys, values = cupy.empty(adjacency.n_entries, np.uint32), cupy.empty(adjacency.n_entries, kernels.weight_type)
    kernels.launch("sample_edges", kernels.team_threads, threshold, seed >> 1, keys, values)
    return _compact_slots(adjacency.offsets.astype(np.int64, copy=False), keys, values)


def _compact_slots(slot_offsets: Array, keys: Array, values: Array) -> Csr:
    """The adjacency whose rows are the occupied slots."""
    slot_count, row_count, mask_count = len(keys), len(slot_offsets) - 1, len(keys) // WARP + 1
    masks, counts = cupy.empty(mask_count, np.uint32), cupy.zeros(mask_count + 1, np.int64)
    function = load_kernel("contraction", "mark_slots", values.dtype)
    launch(function, slot_count + 1, slot_count, keys, values, masks, counts)
    totals = cupy.cumsum(counts)
    entry_count, count_plus_volume = totals[-2:].get().tolist()
    offsets = cupy.empty(row_count + 1, choose_offset_type(entry_count))
    neighbors, weights = cupy.empty(entry_count, np.int32), cupy.empty(entry_count, values.dtype)
    slots, rows = (slot_count, keys, values, masks, totals), (row_count, slot_offsets, *make_offset_arguments(offsets))
    function = load_kernel("contraction", "compact_slots", values.dtype)
    launch(function, max(slot_count, row_count + 1), *slots, *rows, neighbors, weights)
    adjacency = Csr(offsets, neighbors, weights)
    adjacency.memo[VOLUME_KEY] = float(count_plus_volume - entry_count)
    return adjacency
