"""Graphs of integer weights, and lists of their vertices: the host side of ``kernels/worklists.cuh``."""

from typing import Any

import cupy
import numpy as np

from gpuspectral.backends.cuda.launch import CHUNK, THREADS, launch, load_kernel
from gpuspectral.backends.cuda.rows import cast_weights, make_offset_arguments
from gpuspectral.core.csr import Array, Csr, memoize_by_pattern
from gpuspectral.core.partition_types import IntegerGraph

WORK_PER_THREAD = 8  # A grid has one thread for this many vertices and entries, up to MAX_THREADS.
MAX_THREADS = 1024 * THREADS  # This fills the largest cards. More would slow the rounds that have little to do.
MAX_THREAD_ROW, COUNTS_PER_LIST = 32, 4  # These match ``kernels/worklists.cuh``.
MAX_INT32_VOLUME = 2**29  # The kernels' intermediate sums reach a small multiple of the volume.


def choose_weight_type(volume: float) -> type[np.number]:
    return np.int32 if volume < MAX_INT32_VOLUME else np.int64


class GraphKernels:
    """The kernels of one file for one graph. Each takes the graph's ``GRAPH_PARAMETERS`` first."""

    def __init__(self, file: str, graph: IntegerGraph) -> None:
        adjacency, self.file = graph.adjacency, file
        if adjacency.weights is not None and adjacency.weights.dtype.kind == "i":
            self.weight_type = adjacency.weights.dtype
        else:
            self.weight_type = np.dtype(choose_weight_type(graph.volume))
        self.arguments = (
            graph.n,
            *make_offset_arguments(adjacency.offsets),
            adjacency.neighbors,
            cast_weights(adjacency, self.weight_type),
            graph.vertex_weights,
            *_list_long_rows(adjacency, self.weight_type),
        )
        self.team_threads = min(graph.size // WORK_PER_THREAD + 1, MAX_THREADS)  # for a kernel that strides over a list

    def launch(self, name: str, threads: int, *arguments: Any) -> None:
        launch(load_kernel(self.file, name, self.weight_type), threads, *self.arguments, *arguments)


def count_list_slots(adjacency: Csr, capacity: int) -> int:
    """The size of a ``VertexList`` that holds ``capacity`` vertices, and all hubs."""
    return capacity + adjacency.n_entries // CHUNK


@memoize_by_pattern
def _list_long_rows(adjacency: Csr, weight_type: Any) -> tuple[Array, int]:
    """The last two ``GRAPH_PARAMETERS``."""
    n, capacity = adjacency.n_rows, min(adjacency.n_rows, adjacency.n_entries // MAX_THREAD_ROW)
    storage = cupy.zeros(COUNTS_PER_LIST + count_list_slots(adjacency, capacity), np.int32)
    graph = (n, *make_offset_arguments(adjacency.offsets), None, None, None, None, capacity)
    launch(load_kernel("contraction", "list_long_rows", weight_type), n, *graph, storage)
    return storage, capacity
