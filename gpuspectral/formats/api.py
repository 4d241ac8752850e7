"""The functions that read and write files by path, and the choice of a format from the file's suffix."""

import dataclasses
import importlib
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from gpuspectral.backends.devices import CPU
from gpuspectral.backends.dispatch import choose_device
from gpuspectral.errors import GraphError
from gpuspectral.formats.files import (
    MESH_SUFFIXES,
    UNREAD_SUFFIXES,
    FilePath,
    FileRequest,
    name_file_in_errors,
    suffix_of,
)
from gpuspectral.formats.output import atomic_write
from gpuspectral.graphs.conversion import as_graph
from gpuspectral.graphs.graph import Graph, build_graph
from gpuspectral.graphs.validation import SYMMETRIZE
from gpuspectral.options import check_choice
from gpuspectral.spelling import option

# This maps each format to its module and its suffixes. The module has ``read(request)``, and may have ``write(graph,
# file, format)``. A mesh is not a list of edges, so its module has ``read_mesh`` instead.
_FORMATS = {
    "edgelist": ("edge_list", ()),
    "csv": ("edge_list", (".csv",)),
    "tsv": ("edge_list", (".tsv", ".tab")),
    "parquet": ("edge_list", (".parquet", ".pq")),
    "metis": ("metis", (".graph", ".metis", ".mgraph", ".chaco")),
    "mtx": ("matrix_market", (".mtx", ".mm")),
    "dimacs": ("dimacs", (".gr", ".dimacs", ".col", ".clq")),
    "npz": ("arrays", (".npz",)),
    "npy": ("arrays", (".npy",)),
    "gml": ("markup", (".gml",)),
    "graphml": ("markup", (".graphml",)),
    "pajek": ("markup", (".net", ".pajek")),
    "mesh": ("meshes", (".mesh", *MESH_SUFFIXES)),
}
FORMATS = tuple(_FORMATS)
WRITABLE = ("edgelist", "csv", "tsv", "parquet", "metis", "mtx", "npz")
TABLE_FORMATS = ("csv", "tsv", "parquet", "npz", "npy")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".pdf", ".svg", ".gif", ".eps", ".tif", ".tiff", ".webp")
FOREIGN_SUFFIXES = (*UNREAD_SUFFIXES, ".adjlist", ".html", ".xml", ".jsonl", ".h5", ".hdf5", ".mat", ".feather", ".pt")


def format_of(path: FilePath, format: str | None = None) -> str:
    """``format`` if given, or else the one that the suffix names. A file with any other suffix is an edge list.

    >>> format_of("roads.mtx.gz"), format_of("out.moreno_train")
    ('mtx', 'edgelist')
    """
    if format is not None:
        check_choice("format", format, FORMATS)
        return format
    suffix = suffix_of(Path(path))
    if suffix == ".info" and re.search(r"(^|[._-])graph\.info(\.\w+)?$", Path(path).name.lower()):  # MPAS's graphs
        return "metis"
    return next((name for name, (_, suffixes) in _FORMATS.items() if suffix in suffixes), "edgelist")


def check_table_name(path: FilePath) -> None:
    """Raise a ``ValueError`` if the suffix promises something that ``write_table`` does not write."""
    _check_suffix(path, format_of(path) in ("edgelist", *TABLE_FORMATS), TABLE_FORMATS)


def read_graph(
    path: FilePath,
    *,
    format: str | None = None,
    weights: bool | str = True,
    symmetrize: str = "max",
    device: str = "cpu",
    columns: str | Sequence[str | int] | None = None,
    header: bool | None = None,
    kind: str = "dual",
    n_common: int | None = None,
) -> Graph:
    """Read the graph in a file.

    Parameters
    ----------
    path : str or path
        The file, which may be compressed as ``.gz``, ``.bz2`` or ``.xz``.
    format : str, optional
        One of ``FORMATS``. By default it is the one that the suffix names.
    weights : bool or str, default True
        False ignores the edge weights, and ``"abs"`` takes their absolute values. Any other string names the column or
        attribute that holds them.
    symmetrize : {"max", "sum", "mean"}
        How the two directions of an edge combine.
    device : {"cpu", "cuda", "cuda:N", "auto"}
        Where the graph is to live.
    columns : str or sequence, optional
        The columns of an edge list that hold the two ends, by title or by position from 1.
    header : bool, optional
        Whether an edge list's first row holds titles. It is needed only where the file leaves that in doubt.
    kind, n_common
        For a mesh file, as in `mesh_graph`.

    Returns
    -------
    Graph
        Its ``names`` are the file's own vertex ids.

    Raises
    ------
    GraphError
        If the file is broken, or can be read in two ways. The message names the line, or the option that settles it.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp()) / "friends.csv"
    >>> _ = path.write_text("source,target\\nAda,Ben\\nBen,Cy\\n")
    >>> graph = read_graph(path)
    >>> graph.names.tolist(), graph.n_edges
    (['Ada', 'Ben', 'Cy'], 2)
    """
    if format_of(path, format) == "mesh":
        request = FileRequest.of(path, "mesh", weights, columns, header)
        return _import_format("meshes").read_mesh(request, kind, n_common, device).graph
    if kind != "dual" or n_common is not None:
        raise GraphError(
            f"{path}: kind and {option('n_common')} are for meshes, and this is read as {format_of(path, format)}"
        )
    return read_graph_with_notes(path, format, weights, symmetrize, device, columns, header)[0]


def read_graph_with_notes(
    path: FilePath, format: str | None, weights: bool | str, symmetrize: str, device: str, columns: Any, header: Any
) -> tuple[Graph, tuple[str, ...]]:
    """Like ``read_graph``, for any file but a mesh. Also return notes on what was used and what was skipped."""
    check_choice("symmetrize", symmetrize, SYMMETRIZE)
    choose_device(device, CPU, 0)  # a missing GPU is reported before a long read
    if format is None and suffix_of(Path(path)) == ".adjlist":
        raise GraphError(
            f"{path}: adjacency lists are not read; load it with networkx.read_adjlist, "
            f"or pass {option('format', 'edgelist')} if each line is one edge"
        )
    request = FileRequest.of(path, format_of(path, format), weights, columns, header)
    request = dataclasses.replace(request, is_format_given=format is not None)
    module = _import_format(_FORMATS[request.format][0])
    with name_file_in_errors(request.path):
        source = module.read(request)
        target = choose_device(device, CPU, len(source.entries.columns))
        return build_graph(source, target, "abs" if weights == "abs" else bool(weights), symmetrize), source.notes


def write_graph(graph: Any, path: FilePath, *, format: str | None = None) -> None:
    """Write a graph to a file atomically, so that a failure leaves no partial file.

    Parameters
    ----------
    graph : Graph, or anything that `as_graph` takes
    path : str or path
    format : str, optional
        By default it is the one that the suffix names.

    Raises
    ------
    GraphError
        If the format cannot hold the graph's names or weights. ``.npz`` holds any.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp()) / "path.graph"
    >>> write_graph([[0, 1], [1, 0]], path)
    >>> read_graph(path).n_edges
    1
    """
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"write_graph takes the graph and then the path, but the path is a {type(path).__name__}")
    format = format_of(path, format)
    if format not in WRITABLE:
        raise GraphError(f"{path}: {format} files can only be read; the formats to write are {', '.join(WRITABLE)}")
    _check_suffix(path, True, WRITABLE[1:])
    with name_file_in_errors(Path(path)), atomic_write(path) as file:
        _import_format(_FORMATS[format][0]).write(as_graph(graph).to("cpu"), file, format)


def read_points(
    path: FilePath, *, columns: str | Sequence[str | int] | None = None, header: bool | None = None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Read a point cloud from a table or a ``.npy`` file.

    Parameters
    ----------
    path : str or path
    columns : str or sequence, optional
        The columns that hold the coordinates, by title or by position from 1.
    header : bool, optional
        As in `read_graph`.

    Returns
    -------
    coordinates : array of shape (n, dimensions)
    names : array of shape (n,), or None
        The points' names, if the file has any.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp()) / "points.csv"
    >>> _ = path.write_text("name,x,y\\na,0.5,1.0\\nb,2.0,3.5\\n")
    >>> coordinates, names = read_points(path)
    >>> coordinates.tolist(), names.tolist()
    ([[0.5, 1.0], [2.0, 3.5]], ['a', 'b'])
    """
    return read_points_with_notes(path, columns, header)[:2]


def read_points_with_notes(path: FilePath, columns: Any, header: Any) -> tuple[np.ndarray, Any, tuple[str, ...]]:
    """Like ``read_points``, but also return notes on which columns were used."""
    with name_file_in_errors(Path(path)):
        if format_of(path) == "mesh":
            raise GraphError(
                f"this is a mesh, and points are read from tables; pass {option('kind', 'nodal')} for its nodes' graph"
            )
        return _import_format("points").read(FileRequest.of(path, format_of(path), True, columns, header))


def read_groups(path: FilePath, n: int) -> tuple[np.ndarray, np.ndarray | None]:
    """Read a file that says to which graph of a batch each of ``n`` vertices belongs.

    Return each row's graph, numbered from 0, and the vertex names if the file has any.
    """
    request = FileRequest.of(path, format_of(path), True, None, None)
    with name_file_in_errors(request.path):
        return _import_format("points").read_groups(request, n)


def write_table(path: FilePath, names: Any, columns: Mapping[str, Any]) -> None:
    """Write a row per vertex: its name under ``vertex``, then ``columns``. An ``(n, d)`` array fills ``d`` columns.

    The file is CSV unless its suffix says TSV, Parquet, ``.npz`` or ``.npy``, which holds the values without the names.
    """
    check_table_name(path)
    arrays = {title: np.asarray(CPU.put(values)) for title, values in {"vertex": names, **columns}.items()}
    if len({len(array) for array in arrays.values()}) > 1:
        raise ValueError(f"each column must have one row for each of the {len(names)} names")
    with atomic_write(path) as file:
        _import_format("results").write(arrays, file, format_of(path))


def write_parts(path: FilePath, labels: Any) -> None:
    """Write each vertex's part on a line of its own, as ``gpmetis`` does."""
    with atomic_write(path) as file:
        _import_format("results").write_rows({"part": np.asarray(CPU.put(labels), np.int64)}, file, " ")


def _check_suffix(path: FilePath, fits: bool, formats: Sequence[str]) -> None:
    """Refuse an output name whose suffix suggests a kind of file that will not be written.

    ``fits`` is false if the caller has already found the suffix unsuitable. The message suggests ``formats``.
    """
    suffix = suffix_of(Path(path))
    if suffix in PICTURE_SUFFIXES:
        raise GraphError(f"cannot write {path}: {suffix} is for pictures; draw one with --plot or gpuspectral.plot")
    if suffix in FOREIGN_SUFFIXES or not fits:
        choices = ", ".join(_FORMATS[format][1][0] for format in formats)
        raise GraphError(f"cannot write {path}: this is not written as {suffix}; end the name in one of {choices}")


def _import_format(name: str) -> ModuleType:
    return importlib.import_module(f"{__package__}.{name}")
