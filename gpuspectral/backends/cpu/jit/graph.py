"""The graph as the compiled loops see it."""

from typing import NamedTuple

import numpy as np

from gpuspectral.backends.cpu.jit.compiler import inlined, int64, prefetch, uint64
from gpuspectral.core.partition_types import IntegerGraph

PREFETCH_DISTANCE = 8  # A loop over scattered vertices prefetches the one that is this many iterations ahead.
_UNIT_WEIGHT = np.ones(1, np.float32)


class HostGraph(NamedTuple):
    """Compressed sparse rows and vertex weights, in one fixed set of types, so that each loop compiles only once.

    Indices are unsigned, which spares every access the test for a negative index. All weights are integers.
    """

    offsets: np.ndarray  # int64
    neighbors: np.ndarray  # uint32
    edge_weights: np.ndarray  # float32
    weight_step: int  # the stride in ``edge_weights``: 1, or 0 if all entries share the first weight
    vertex_weights: np.ndarray  # float64

    @staticmethod
    def allocate(n: int, n_entries: int) -> "HostGraph":
        """A blank graph. It has one spare entry, since the loops write an entry before they decide to keep it."""
        entries = np.empty(n_entries + 1, np.uint32), np.empty(n_entries + 1, np.float32)
        offsets = np.empty(n + 1, np.int64)
        offsets[0] = 0
        return HostGraph(offsets, *entries, 1, np.empty(n))


def to_host_graph(graph: IntegerGraph) -> HostGraph:
    adjacency = graph.adjacency
    edge_weights = _UNIT_WEIGHT if adjacency.weights is None else conform(adjacency.weights, np.float32)
    return HostGraph(
        conform(adjacency.offsets, np.int64),
        as_unsigned(adjacency.neighbors),
        edge_weights,
        int(adjacency.weights is not None),
        conform(graph.vertex_weights, np.float64),
    )


def conform(array: np.ndarray, dtype: type) -> np.ndarray:
    """Return ``array`` as a writable, contiguous array of ``dtype``, copying it only if needed.

    Numba treats a read-only or strided array as another type, and would compile the loops again for it.
    """
    return array.astype(dtype, copy=not array.flags.carray)


def as_unsigned(numbers: np.ndarray) -> np.ndarray:
    return conform(numbers, np.int32).view(np.uint32)


@inlined
def entries_of(offsets: np.ndarray, vertex: int) -> range:
    return range(uint64(offsets[uint64(vertex)]), uint64(offsets[uint64(vertex) + uint64(1)]))


@inlined
def count_neighbors(graph: HostGraph, vertex: int) -> int:
    return graph.offsets[uint64(vertex) + uint64(1)] - graph.offsets[uint64(vertex)]


@inlined
def prefetch_row(graph: HostGraph, vertex: int) -> None:
    """Start to load the vertex's row. Cache misses would dominate a loop over scattered vertices."""
    prefetch(graph.neighbors, graph.offsets[vertex])
    prefetch(graph.edge_weights, graph.offsets[vertex] * graph.weight_step)


@inlined
def weight_at(graph: HostGraph, entry: int) -> int:
    """The entry's weight as int64, whose conditional sums compile without branches."""
    return int64(graph.edge_weights[uint64(entry) * uint64(graph.weight_step)])


@inlined
def hash_to_uniform(key: int) -> float:
    """A number in [0, 1) that depends on ``key`` alone, and looks random."""
    bits = uint64(key) * uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> uint64(29))) * uint64(0xBF58476D1CE4E5B9)
    return int64(bits >> uint64(40)) * 2.0**-24
