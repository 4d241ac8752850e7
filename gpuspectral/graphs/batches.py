"""Combining many small graphs into their disjoint union, which is validated and assembled in a single pass."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy.sparse as sp

from gpuspectral.backends.devices import device_of
from gpuspectral.core.arrays import any_of, count_of, find_first, is_device_sparse
from gpuspectral.core.csr import MAX_INT32, Array, backend_of
from gpuspectral.errors import GraphError
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.naming import order_by_name
from gpuspectral.graphs.sources import make_source
from gpuspectral.graphs.validation import THROUGH_AS_GRAPH, Entries, build_adjacency, check_numbers, check_vertex_count
from gpuspectral.spelling import option


@dataclasses.dataclass(frozen=True)
class Batch:
    """The concatenated, unchecked CSR arrays of several graphs. Column indices still count from 0 in each graph."""

    sizes: Array  # the number of vertices in each graph
    counts: Array  # the number of entries in each graph
    offsets: Array  # each graph's own row offsets, n + 1 of them for n vertices
    columns: Array
    values: Array

    def assemble(self) -> tuple[Graph, Array]:
        """Return the disjoint union of the graphs, and the number of the graph that each vertex came from."""
        xp = backend_of(self.columns).xp
        vertex_ends, entry_ends = xp.cumsum(self.sizes), xp.cumsum(self.counts)
        firsts, n, m = vertex_ends - self.sizes, len(self.offsets) - len(self.sizes), len(self.columns)
        numbers, owners = _number_runs(vertex_ends, n), _number_runs(entry_ends, m)
        offsets = xp.full(n + 1, m, np.int64)
        offsets[:-1] = self.offsets.take(xp.arange(n) + numbers) + (entry_ends - self.counts).take(numbers)

        def locate(index: int) -> str:
            number, row = int(owners[index]), count_of(offsets <= index) - 1
            return f"graph {number}, entry ({row - int(firsts[number])}, {int(self.columns[index])})"

        outside = (self.columns < 0) | (self.columns >= self.sizes.take(owners))
        if any_of(outside):
            raise GraphError(f"{locate(int(find_first(outside)))}: the column is outside the matrix")
        entries = Entries(n, None, self.columns + firsts.take(owners), self.values, offsets, locate, THROUGH_AS_GRAPH)
        return Graph(build_adjacency(entries)), numbers


def make_batch(graphs: Any) -> Batch:
    """Concatenate ``graphs``, each of which is anything that ``as_graph`` takes, on the first one's device."""
    single = isinstance(graphs, Graph | str) or sp.issparse(graphs) or is_device_sparse(graphs)
    if single or not isinstance(graphs, Iterable) or getattr(graphs, "ndim", 3) == 2 or hasattr(graphs, "adj"):
        raise GraphError(
            "expected a list of graphs; for one graph that holds many, pass batch= with a graph number per vertex"
        )
    parts = [_extract_rows(number, graph) for number, graph in enumerate(graphs)]
    if not parts:
        raise GraphError("the list of graphs is empty")
    offsets, columns, values = zip(*parts)
    sizes, counts = np.array([len(part) - 1 for part in offsets]), np.array([len(part) for part in columns])
    check_vertex_count(int(sizes.sum()))
    if counts.sum() >= MAX_INT32:
        raise GraphError(f"the graphs hold {counts.sum():,} entries, and one batch takes under {MAX_INT32:,}; split it")
    home = device_of(columns[0])
    with home.activate():
        if len({type(part) for part in columns}) > 1 or not isinstance(columns[0], np.ndarray):
            offsets, columns, values = (tuple(map(home.put, arrays)) for arrays in (offsets, columns, values))
        joined = (home.backend.xp.concatenate(arrays) for arrays in (offsets, columns, values))
        return Batch(home.put(sizes), home.put(counts), *joined)


def check_graph_numbers(graph: Graph, data: Any) -> Array:
    """``data`` as an int32 graph number for each vertex. No edge may join two graphs."""
    numbers, csr = check_numbers(order_by_name(data, "batch", graph.ids, graph.n_vertices), "batch"), graph.csr
    if numbers.shape != (graph.n_vertices,) or numbers.dtype.kind not in "iu":
        raise GraphError(
            f"{option('batch')} must be {graph.n_vertices} integers, one per vertex, "
            f"not {numbers.dtype} of shape {numbers.shape}"
        )
    numbers = graph.location.put(numbers)
    if int(numbers.min()) < 0 or int(numbers.max()) >= MAX_INT32:
        raise GraphError(
            f"{option('batch')} must number the graphs from 0, "
            f"but runs from {int(numbers.min())} to {int(numbers.max())}"
        )
    numbers, rows = numbers.astype(np.int32), csr.backend.entry_rows(csr)
    crossing = numbers.take(rows) != numbers.take(csr.neighbors)
    if any_of(crossing):
        u, v = (int(ends[int(find_first(crossing))]) for ends in (rows, csr.neighbors))
        raise GraphError(f"the edge ({u}, {v}) joins graphs {int(numbers[u])} and {int(numbers[v])} of the batch")
    return numbers


def _extract_rows(number: int, data: Any) -> tuple[Array, Array, Array]:
    """One graph's row offsets, columns and weights."""
    if isinstance(data, sp.csr_array | sp.csr_matrix) and data.dtype.kind in "iuf":  # the usual case, kept cheap
        rows, columns = data.shape[0], data.shape[-1]
        if rows == columns == len(data.indptr) - 1 and data.indptr[-1] == len(data.indices):
            return data.indptr, data.indices, data.data
    try:
        if isinstance(data, Graph):
            csr = data.csr
        else:
            source = make_source(data)
            if not source.entries.n:
                return np.zeros(1, np.int32), np.zeros(0, np.int32), np.zeros(0)
            with device_of(source.entries.columns).activate():
                csr = build_adjacency(dataclasses.replace(source.entries, remedies=THROUGH_AS_GRAPH), source.weighted)
    except GraphError as error:
        raise GraphError(f"graph {number}: {error}") from None
    with device_of(csr.offsets).activate():
        return csr.offsets, csr.neighbors, csr.backend.xp.ones(csr.n_entries) if csr.weights is None else csr.weights


def _number_runs(ends: Array, total: int) -> Array:
    """Return the segment of each of ``total`` positions, for consecutive segments that stop just before ``ends``."""
    xp = backend_of(ends).xp
    starts_here = backend_of(ends).integer_sums(ends.astype(np.int32), total + 1)
    return xp.cumsum(starts_here[:-1].astype(np.int32), dtype=np.int32)
