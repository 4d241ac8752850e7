"""``DistributedGraph``, made from rows or from edges."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import scipy.sparse as sp

from gpuspectral.backends.devices import CPU
from gpuspectral.backends.mpi.communicator import Communicator
from gpuspectral.backends.mpi.lookup import split_evenly
from gpuspectral.backends.mpi.rows import DistributedCsr
from gpuspectral.core.arrays import is_device_sparse
from gpuspectral.distributed.assembly import assemble, check_own_weights
from gpuspectral.distributed.calls import check_agreement, run_call, work_together
from gpuspectral.distributed.layouts import Layouts
from gpuspectral.errors import GraphError
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.validation import check_numbers
from gpuspectral.options import check_integer


class DistributedGraph:
    """An undirected graph that is spread over the ranks of an MPI communicator, each of which has consecutive rows.

    Make one with `from_rows`, `from_edges` or `read_graph`. These and every call on the graph are collective: all
    ranks must make them, in the same order and with the same options. An error on one rank is raised on all.

    Attributes
    ----------
    n_vertices, n_edges : int
        The numbers of vertices and edges in the whole graph.
    rows : range
        The ids of this rank's vertices. Arrays in arguments and results have a row for each of them.
    names : array
        The names that the file gave this rank's vertices, or else their ids.
    vertex_weights : array or None
        The weights of this rank's vertices.
    weighted : bool
        Whether the edges have weights.

    Examples
    --------
    On a single rank, which has all the rows:

    >>> import gpuspectral as gs
    >>> graph = DistributedGraph.from_edges([0, 1, 2], [1, 2, 3])
    >>> graph.rows
    range(0, 4)
    >>> parts = gs.partition(graph, 2)
    >>> len(parts.labels) == len(graph.rows), parts.cut_weight
    (True, 1.0)
    """

    def __init__(self, adjacency: DistributedCsr, vertex_weights: np.ndarray | None = None, names: Any = None) -> None:
        self.ranks, self.n_vertices, self.n_edges = adjacency.ranks, adjacency.all_rows, adjacency.all_entries // 2
        self.rows = range(adjacency.first_row, adjacency.first_row + adjacency.n_rows)
        self.share = Graph(
            adjacency, vertex_weights, np.arange(self.rows.start, self.rows.stop) if names is None else names
        )
        self.names, self.vertex_weights, self.weighted = self.share.names, vertex_weights, self.share.weighted
        self.layouts = Layouts(self.share)
        # The public functions call this when they are given a DistributedGraph; see ``graphs/collective.py``.
        self.run_collectively = functools.partial(run_call, self.layouts)

    @staticmethod
    def from_rows(rows: Any, *, vertex_weights: Any = None, comm: Any = None) -> DistributedGraph:
        """Build a graph from each rank's consecutive rows of the adjacency matrix, taken in the order of the ranks.

        Parameters
        ----------
        rows : sparse or dense matrix of shape (this rank's vertices, all vertices)
            It may have no rows. As in `as_graph`, loops are dropped, and an edge weighs the larger of its two entries.
        vertex_weights : array, optional
            A number or a row of numbers for each of this rank's vertices.
        comm : mpi4py.MPI.Comm, optional
            By default, ``MPI.COMM_WORLD``.

        Returns
        -------
        DistributedGraph

        Raises
        ------
        GraphError
            On every rank, if any rank's ``rows`` lack a column for each vertex, or its entries or weights are invalid.

        Examples
        --------
        Each rank passes its own slice of the rows. A single rank has them all:

        >>> from mpi4py import MPI
        >>> comm = MPI.COMM_WORLD
        >>> adjacency = np.array([[0, 1, 0], [1, 0, 2], [0, 2, 0]])
        >>> DistributedGraph.from_rows(np.array_split(adjacency, comm.size)[comm.rank])
        DistributedGraph(n_vertices=3, n_edges=2, rows=range(0, 3))
        """
        with work_together(ranks := Communicator.of(comm)):
            if not (sp.issparse(rows) or is_device_sparse(rows)):
                rows = CPU.put(check_numbers(rows, "rows"))
            if len(rows.shape) != 2:
                raise GraphError(f"rows must be a matrix, not of shape {rows.shape}")
            matrix = _check_entries(rows.get() if is_device_sparse(rows) else rows, ranks.rank)
            starts = ranks.compute_starts(matrix.shape[0])
            if matrix.shape[1] != starts[-1] and matrix.shape[0]:
                raise GraphError(
                    f"the ranks have {starts[-1]} rows in all, but rank {ranks.rank}'s have {matrix.shape[1]} columns; "
                    "each rank passes only its own rows, in a shape that has a column for every vertex of the graph"
                )
            sources = starts[ranks.rank] + matrix.row.astype(np.int64)
            weights = None if matrix.dtype == bool else matrix.data
            edges = slice(None) if weights is not None else np.flatnonzero(matrix.data)
            adjacency = assemble(ranks, starts, sources[edges], matrix.col[edges], weights)
            return DistributedGraph(adjacency, check_own_weights(adjacency, vertex_weights))

    @staticmethod
    def from_edges(
        source: Any, target: Any, weight: Any = None, *, n_vertices: int | None = None, comm: Any = None
    ) -> DistributedGraph:
        """Build a graph from all ranks' edges. Any rank may pass any edge, and the vertices are spread evenly.

        Parameters
        ----------
        source, target : arrays of integers
            The ids of the edges' ends, from 0.
        weight : array, optional
            As in `as_graph`, repeats in one direction add, and an edge weighs the larger of its two directions.
        n_vertices : int, optional
            By default, one more than the largest id.
        comm : mpi4py.MPI.Comm, optional
            By default, ``MPI.COMM_WORLD``.

        Returns
        -------
        DistributedGraph

        Raises
        ------
        GraphError
            On every rank, if an id or a weight is invalid, if a rank's arrays differ in length, or if only some of the
            ranks that have edges pass ``weight``.

        Examples
        --------
        On a single rank, a triangle and an isolated vertex:

        >>> DistributedGraph.from_edges([0, 1, 2], [1, 2, 0], n_vertices=4)
        DistributedGraph(n_vertices=4, n_edges=3, rows=range(0, 4))
        """
        with work_together(ranks := Communicator.of(comm)):
            sources, targets = _check_ids(source, "source"), _check_ids(target, "target")
            weights = None if weight is None else CPU.put(check_numbers(weight, "weight"))
            for name, array in (("target", targets), ("weight", weights)):
                if array is not None and array.shape != sources.shape:
                    raise GraphError(f"source has shape {sources.shape}, but {name} has shape {array.shape}")
            check_agreement(ranks, {"n_vertices": n_vertices})
            if {True, False} <= set(ranks.gather_objects(weights is None if len(sources) else None)):
                raise GraphError("weight is given on some ranks only; give it on all that have edges, or on none")
            largest = ranks.max(int(max(sources.max(initial=-1), targets.max(initial=-1))))
            n = largest + 1 if n_vertices is None else check_integer("n_vertices", n_vertices, 1)
            if largest >= n:
                raise GraphError(f"vertex {largest} is outside the range 0 to {n - 1}")
            return DistributedGraph(assemble(ranks, split_evenly(n, ranks.size), sources, targets, weights))

    def with_vertex_weights(self, vertex_weights: Any) -> DistributedGraph:
        """Return a graph with the same edges and other vertex weights.

        Parameters
        ----------
        vertex_weights : array or None
            A number or a row of numbers for each of this rank's vertices. None removes the weights.

        Returns
        -------
        DistributedGraph

        Raises
        ------
        GraphError
            On every rank, if any rank's weights are invalid, or the ranks differ in the number of weights per vertex.

        Examples
        --------
        On a single rank, weigh each vertex by its id plus one:

        >>> graph = DistributedGraph.from_edges([0, 1], [1, 2])
        >>> graph.with_vertex_weights(np.array(graph.rows) + 1).vertex_weights.tolist()
        [1.0, 2.0, 3.0]
        """
        adjacency = self.share.csr
        assert isinstance(adjacency, DistributedCsr)
        with work_together(self.ranks):
            return DistributedGraph(adjacency, check_own_weights(adjacency, vertex_weights), self.names)

    def __repr__(self) -> str:
        return f"DistributedGraph(n_vertices={self.n_vertices}, n_edges={self.n_edges}, rows={self.rows})"


def _check_entries(rows: Any, rank: int) -> sp.coo_array:
    """Return ``rows`` as a COO array, after checking that its column indices are in range.

    SciPy does not check them in a matrix that was made from CSR arrays, such as those prepared for ParMETIS.
    """
    if sp.issparse(rows) and rows.format == "csr" and rows.nnz:
        columns, n = rows.indices[: rows.nnz], rows.shape[1]
        for column in (columns.min(), columns.max()):
            if not 0 <= column < n:
                raise GraphError(
                    f"rank {rank}'s rows have the column {column}, outside the range 0 to {n - 1}; "
                    "vertices are numbered from 0"
                )
    return sp.coo_array(rows)


def _check_ids(data: Any, name: str) -> np.ndarray:
    ids = CPU.put(check_numbers(data, name))
    if ids.ndim != 1 or (len(ids) and ids.dtype.kind not in "iu"):
        raise GraphError(f"{name} must list whole vertex numbers, not {ids.dtype} of shape {ids.shape}")
    if len(ids) and (ids.min() < 0 or ids.max() >= 2**63):
        raise GraphError(
            f"{name} has the vertex {ids.min() if ids.min() < 0 else ids.max()}, and ids run from 0 to 2**63 - 1"
        )
    return ids.astype(np.int64, copy=False)
