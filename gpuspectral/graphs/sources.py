"""Extracting the raw entries from any input that ``as_graph`` takes.

Matrices are read here, other libraries' graphs in ``libraries.py``, and tables in the package ``tables``.
"""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from gpuspectral.backends.devices import device_of
from gpuspectral.core.arrays import is_device_sparse, is_instance
from gpuspectral.core.csr import Array, backend_of
from gpuspectral.errors import GraphError, name_called_function
from gpuspectral.graphs.collective import COLLECTIVE_CALLS, is_distributed
from gpuspectral.graphs.libraries import (
    convert_geometric,
    convert_igraph,
    convert_networkx,
    make_names,
    sort_into_vertex_order,
)
from gpuspectral.graphs.validation import Entries, Source, check_array, is_tensor, make_portable
from gpuspectral.tables.titles import find_titled_ends, find_twin_ends

LIBRARY_GRAPHS = {
    ("networkx", "Graph"): convert_networkx,
    ("igraph", "Graph"): convert_igraph,
    ("torch_geometric.data", "Data"): convert_geometric,
}
ACCEPTED = (
    "pass a square matrix of numbers, a table of edges (pandas, Polars or PyArrow), a graph of NetworkX, igraph or "
    "PyTorch Geometric, or a Graph"
)


def make_source(
    data: Any, weights: bool | str = True, vertex_weights: Any = None, columns: Sequence[str] | None = None
) -> Source:
    """Extract the unchecked entries, names and vertex weights from ``data``.

    ``weights`` may name the edge attribute or column of the weights, and ``vertex_weights`` a vertex attribute.
    """
    if is_distributed(data):
        raise GraphError(f"{name_called_function()} does not take a DistributedGraph; only {COLLECTIVE_CALLS} do")
    attribute = weights if isinstance(weights, str) and weights != "abs" else None
    if _is_table(data) and (columns is not None or not _is_adjacency_frame(data)):
        from gpuspectral.tables import edges, table

        source = Source.of_rows(edges.read_edge_rows(table.Table.of(data), columns, weights, parses_ids=False))
        return dataclasses.replace(source, vertex_weights=vertex_weights)
    if columns is not None:
        raise GraphError(f"columns is for a table of edges, not for {type(data).__name__}")
    for kind, convert in LIBRARY_GRAPHS.items():
        if is_instance(data, *kind):
            return convert(data, attribute, vertex_weights)
    if isinstance(data, str | os.PathLike):
        raise GraphError(f"expected a matrix or a graph, not the text {str(data)!r}; open a file with read_graph")
    if not (sp.issparse(data) or is_device_sparse(data) or isinstance(data, list | tuple) or _is_array(data)):
        raise GraphError(f"cannot make a graph from {type(data).__module__}.{type(data).__name__}; {ACCEPTED}")
    for name in (attribute, vertex_weights):
        if isinstance(name, str):
            raise GraphError(
                f"{name!r} would name an attribute, but a matrix has none; weights is True, False or 'abs'"
            )
    names = None
    if is_instance(data, "pandas", "DataFrame"):
        data, names = _align_frame(data)
    if sp.issparse(data) or is_device_sparse(data):
        entries = _list_sparse_entries(data)
    elif is_tensor(data) and "sparse" in str(data.layout):
        entries = _list_sparse_tensor_entries(data.detach())
    else:
        entries = _list_dense_entries(data)
    return Source(entries, names, vertex_weights, weighted=entries.values is None or entries.values.dtype != bool)


def _is_array(data: Any) -> bool:
    return is_tensor(data) or any(
        hasattr(type(data), name) for name in ("__array__", "__array_interface__", "__cuda_array_interface__", "shape")
    )


def _is_table(data: Any) -> bool:
    kinds = (("pandas", "DataFrame"), ("polars", "DataFrame"), ("pyarrow", "Table"), ("pyarrow", "RecordBatch"))
    return any(is_instance(data, *kind) for kind in kinds)


def _is_adjacency_frame(data: Any) -> bool:
    """Whether this is a square pandas frame to read as an adjacency matrix, and not as a table of edges.

    It is if its rows and columns have the same labels, or if it is numeric and no titles name the ends of an edge.
    """
    if not is_instance(data, "pandas", "DataFrame") or data.shape[0] != data.shape[1]:
        return False
    titles = list(map(str, data.columns))
    is_numeric = all(kind.kind in "biuf" for kind in data.dtypes)
    return set(data.index) == set(data.columns) or (
        is_numeric and not (find_titled_ends(titles) or find_twin_ends(titles))
    )


def _check_square(shape: tuple[int, ...]) -> int:
    if len(shape) != 2 or shape[0] != shape[1]:
        advice = "for a list of edges use Graph.from_edges, and for points use knn_graph"
        raise GraphError(f"an adjacency matrix must be square, not of shape {tuple(shape)}; {advice}")
    return int(shape[0])


def _list_sparse_entries(matrix: Any) -> Entries:
    n = _check_square(matrix.shape)
    with device_of(getattr(matrix, "data", None)).activate():
        if matrix.format in ("csr", "csc"):
            count = int(matrix.indptr[-1])
            return _list_compressed_entries(
                n, matrix.indptr, matrix.indices[:count], matrix.data[:count], matrix.format == "csc"
            )
        matrix = matrix.tocoo()
        return _list_entries(n, matrix.row, matrix.col, matrix.data)


def _list_sparse_tensor_entries(tensor: Any) -> Entries:
    n, layout = _check_square(tensor.shape), str(tensor.layout)
    if tensor.dense_dim():
        raise GraphError("a sparse tensor must be sparse in both dimensions; use to_dense().to_sparse()")
    if layout == "torch.sparse_csr":
        parts = (tensor.crow_indices(), tensor.col_indices(), tensor.values())
    elif layout == "torch.sparse_csc":
        parts = (tensor.ccol_indices(), tensor.row_indices(), tensor.values())
    else:
        tensor = tensor.to_sparse_coo()  # not coalesced, which would add repeats in the tensor's own narrow type
        parts = (tensor._indices()[0], tensor._indices()[1], tensor._values())
    first, second, values = (check_array(part, "the tensor") for part in parts)
    if layout in ("torch.sparse_csr", "torch.sparse_csc"):
        return _list_compressed_entries(n, first, second, values, layout == "torch.sparse_csc")
    return _list_entries(n, first, second, values)


def _list_entries(n: int, rows: Array, columns: Array, values: Array) -> Entries:
    return Entries(n, rows, columns, values, locate=lambda index: f"entry ({int(rows[index])}, {int(columns[index])})")


def _list_compressed_entries(n: int, offsets: Array, indices: Array, values: Array, by_column: bool) -> Entries:
    """Wrap CSR or CSC arrays. CSC is read as the transpose's CSR, which gives the same graph once it is symmetrized."""

    def locate(index: int) -> str:
        major, minor = int((offsets <= index).sum()) - 1, int(indices[index])
        return f"entry {(minor, major) if by_column else (major, minor)}"

    return Entries(n, None, indices, values, offsets, locate)


def _list_dense_entries(data: Any) -> Entries:
    """List the nonzero entries of a dense matrix. A masked entry is not an edge, as in ``scipy.sparse.csgraph``."""
    matrix = check_array(data.filled(0) if isinstance(data, np.ma.MaskedArray) else data, "the matrix")
    if matrix.dtype.kind not in "biufcO" or not matrix.ndim:
        raise GraphError(f"cannot make a graph from {type(data).__name__} of {matrix.dtype}; {ACCEPTED}")
    n = _check_square(matrix.shape)
    with device_of(matrix).activate():
        matrix = make_portable(matrix, lambda index: f"entry {divmod(index, n)}")
        rows, columns = backend_of(matrix).xp.nonzero(matrix)
        return _list_entries(n, rows, columns, matrix[rows, columns])


def _align_frame(frame: Any) -> tuple[Any, np.ndarray]:
    """The frame with its rows and columns in one order, and their labels."""
    _check_square(frame.shape)
    labels = sort_into_vertex_order(frame.index.tolist())
    if not frame.index.is_unique or set(labels) != set(frame.columns):
        raise GraphError(
            "the rows and columns of an adjacency frame must have the same labels, once each; pass frame.to_numpy() "
            "to go by position, or columns='FIRST,SECOND' to as_graph for a table of edges"
        )
    return frame.iloc[frame.index.get_indexer(labels), frame.columns.get_indexer(labels)], make_names(labels)
