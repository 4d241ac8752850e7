"""Building sparse matrices."""

import cupy
import numpy as np

from gpuspectral.backends.cuda.launch import launch, load_kernel
from gpuspectral.backends.cuda.rows import schedule_of
from gpuspectral.backends.cuda.sorting import Buckets
from gpuspectral.core.csr import Array, Csr, choose_offset_type


def assemble(n: int, sources: Array, targets: Array, weights: Array | None, symmetrize: str) -> Csr:
    m, direction_bits = len(sources), int(weights is not None and symmetrize == "max")
    counts = cupy.zeros(n + 1, np.uint64)
    launch(load_kernel("assembly", "count_ends"), m, m, sources, targets, counts[1:])
    buckets, cursors = Buckets.allocate(counts, weights is not None)
    edges = (m, sources, targets, weights, direction_bits)
    launch(load_kernel("assembly", "place_ends"), m, *edges, cursors, buckets.keys, buckets.values)
    del counts, cursors
    buckets.sort()
    buckets.merge()
    if direction_bits:
        buckets.merge(greatest=True, ignored_bits=direction_bits)
    if symmetrize == "mean" and buckets.values is not None:
        buckets.values /= 2
    return buckets.as_adjacency()


def is_adjacency(csr: Csr) -> bool:
    fault = cupy.zeros(1, np.int32)
    schedule_of(csr).visit(load_kernel("assembly", "find_fault"), csr.neighbors, csr.weights, fault)
    return not int(fault[0])


def entry_rows(csr: Csr) -> Array:
    rows = cupy.empty(csr.n_entries, np.int32)
    schedule_of(csr).visit(load_kernel("assembly", "entry_rows"), rows)
    return rows


def laplacian_matrix(adjacency: Csr, normalized: bool) -> Csr:
    starts = adjacency.offsets.astype(np.int64)
    starts[1:] += cupy.cumsum(adjacency.row_lengths > 0, dtype=np.int64)
    total = int(starts[-1])
    columns, values = cupy.empty(total, np.int32), cupy.empty(total)
    graph = (adjacency.neighbors, adjacency.weights, adjacency.degrees)
    schedule_of(adjacency).visit(
        load_kernel("assembly", "laplacian_matrix"), *graph, int(normalized), starts, columns, values
    )
    return Csr(starts.astype(choose_offset_type(total), copy=False), columns, values, adjacency.n_rows)


def transpose(csr: Csr) -> Csr:
    offsets, order = _group_by_label(csr.neighbors, csr.n_columns)
    weights = None if csr.weights is None else csr.weights.take(order)
    return Csr(offsets, entry_rows(csr).take(order), weights, csr.n_rows)


def membership(labels: Array, count: int) -> Csr:
    offsets, order = _group_by_label(labels, count)
    return Csr(offsets, order.astype(np.int32), None, len(labels))


def _group_by_label(labels: Array, count: int) -> tuple[Array, Array]:
    """Sort ``labels`` stably, and return the offset at which each label starts, and the sorting permutation."""
    order = cupy.argsort(labels)
    offsets = cupy.searchsorted(labels.take(order), cupy.arange(count + 1, dtype=np.int32))
    return offsets.astype(choose_offset_type(len(labels))), order


def contract(adjacency: Csr, parent: Array, n_coarse: int) -> Csr:
    schedule, counts = schedule_of(adjacency), cupy.zeros(n_coarse + 1, np.uint64)
    schedule.visit(load_kernel("assembly", "count_contracted"), adjacency.neighbors, parent, counts[1:])
    buckets, cursors = Buckets.allocate(counts, adjacency.weights is not None)
    graph = (adjacency.neighbors, adjacency.weights, parent)
    schedule.visit(load_kernel("assembly", "place_contracted"), *graph, cursors, buckets.keys, buckets.values)
    del counts, cursors
    buckets.sort()
    buckets.merge(count_repeats=True)
    return buckets.as_adjacency()
