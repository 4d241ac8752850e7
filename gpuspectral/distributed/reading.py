"""``read_graph`` for several ranks."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuspectral.backends.mpi.communicator import Communicator
from gpuspectral.backends.mpi.lookup import split_evenly
from gpuspectral.backends.mpi.sweep import number_distinct
from gpuspectral.distributed.assembly import assemble, check_own_weights
from gpuspectral.distributed.calls import check_agreement, work_together
from gpuspectral.distributed.graph import DistributedGraph
from gpuspectral.errors import GraphError, quote
from gpuspectral.formats import edge_list, metis, shares
from gpuspectral.formats.api import format_of
from gpuspectral.formats.files import (
    COMPRESSORS,
    UNREAD_SUFFIXES,
    FilePath,
    FileRequest,
    clean_text,
    name_file_in_errors,
)
from gpuspectral.graphs.validation import SYMMETRIZE, Entries, check_weights
from gpuspectral.options import check_choice
from gpuspectral.tables.cells import parse_integers
from gpuspectral.tables.edges import (
    choose_edge_columns,
    choose_weight_column,
    describe_columns,
    find_id_spaces,
    read_edge_weights,
    read_id_column,
)
from gpuspectral.tables.table import Table

FORMATS = ("parquet", "metis", "edgelist", "csv", "tsv")


def read_graph(
    path: FilePath,
    *,
    format: str | None = None,
    weights: bool | str = True,
    symmetrize: str = "max",
    columns: str | Sequence[str | int] | None = None,
    header: bool | None = None,
    comm: Any = None,
) -> DistributedGraph:
    r"""Read a graph from a file, with each rank reading only its share.

    The graph is the one that `gpuspectral.read_graph` gives. The call is collective.

    Parameters
    ----------
    path : str or path
        A METIS graph, or an edge list in Parquet or text whose vertex ids are integers. Every rank must see the
        same file, and it must not be compressed as a whole.
    format, weights, symmetrize, columns, header
        As in `gpuspectral.read_graph`.
    comm : mpi4py.MPI.Comm, optional
        By default, ``MPI.COMM_WORLD``.

    Returns
    -------
    DistributedGraph
        Its ``names`` are the file's ids for this rank's vertices. They ascend from rank to rank.

    Raises
    ------
    GraphError
        On every rank, if any rank's share of the file is faulty. The message names the line or the row.
    ValueError
        If an option, or the size of the file, differs between ranks.

    Examples
    --------
    On a single rank, which reads the whole file:

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "edges.csv")
    ...     _ = path.write_text("source,target\n10,20\n20,30\n")
    ...     graph = read_graph(path)
    >>> graph.n_edges, graph.names.tolist()
    (2, [10, 20, 30])
    """
    return read_graph_with_notes(path, format, weights, symmetrize, columns, header, comm)[0]


def read_graph_with_notes(
    path: FilePath, format: str | None, weights: bool | str, symmetrize: str, columns: Any, header: Any, comm: Any
) -> tuple[DistributedGraph, tuple[str, ...]]:
    """Like ``read_graph``, but also return notes on what was taken from the file and what was skipped."""
    with work_together(ranks := Communicator.of(comm)):
        check_choice("symmetrize", symmetrize, SYMMETRIZE)
        request = FileRequest.of(path, format_of(path, format), weights, columns, header)
        request = dataclasses.replace(request, is_format_given=format is not None)
        # A path may differ, since each node may have its own copy of the file.
        agreed = vars(request) | {"path": None, "symmetrize": symmetrize, "the file's size": os.path.getsize(path)}
        check_agreement(ranks, agreed)
        with name_file_in_errors(request.path):
            _check_readable(request)
            return (_read_metis if request.format == "metis" else _read_edges)(ranks, request, symmetrize)


def _check_readable(request: FileRequest) -> None:
    suffix = request.path.suffix.lower()
    if request.path.is_dir():
        raise GraphError("this is a folder; join its files into one, or pass each rank's edges to from_edges")
    if suffix in COMPRESSORS or not request.path.is_file():
        raise GraphError("several processes can only share a regular file that is not compressed; unpack it first")
    if request.format not in FORMATS or suffix in (*UNREAD_SUFFIXES, ".adjlist"):
        raise GraphError(f"several processes read only Parquet, METIS and edge lists; {shares.ONE_PROCESS}")


def _read_metis(ranks: Communicator, request: FileRequest, symmetrize: str) -> tuple[DistributedGraph, tuple[str, ...]]:
    """Read a METIS file. Each rank keeps the rows that it has read, so all get about equally many entries."""
    request.refuse_table_options()
    data, n_before = shares.read_lines(request.path, ranks)
    with shares.shift_line_numbers(n_before):
        data = clean_text(data)
    header, source = metis.parse_share(data, ranks, n_before)
    del data
    lengths = np.diff(np.asarray(source.entries.offsets))
    starts = ranks.compute_starts(len(lengths))
    rows = np.repeat(starts[ranks.rank] + np.arange(len(lengths)), lengths)
    entries = dataclasses.replace(source.entries, rows=rows, offsets=None)
    check_weights(entries, request.weights)
    adjacency = assemble(ranks, starts, rows, entries.columns, entries.values, request.weights, symmetrize)
    metis.check_edge_count(header, ranks.sum(len(rows)), lambda: adjacency.all_entries // 2)
    return DistributedGraph(adjacency, check_own_weights(adjacency, source.vertex_weights), source.names), source.notes


def _read_edges(ranks: Communicator, request: FileRequest, symmetrize: str) -> tuple[DistributedGraph, tuple[str, ...]]:
    """Read an edge list. Rank 0 chooses the columns, and the vertices are numbered by id and spread evenly."""
    share = (shares.read_parquet_table if request.format == "parquet" else shares.read_text_table)(request, ranks)
    table, roles = share.table, None
    if table is not None and not ranks.rank:
        roles = _find_roles(table, request)
    ends, weight, notes = ranks.gather_objects(roles)[0]
    if request.weights in (True, "abs"):
        weight = _agree_on_weight_column(ranks, table, ends, weight)
    ids, values, weights = (
        np.empty((2, 0), np.int64),
        None,
        "abs" if request.weights == "abs" else bool(request.weights),
    )
    if table is not None:
        ids = np.stack([_read_integer_ids(table, end) for end in ends])
        values = None if weight is None else read_edge_weights(table, weight)
        check_weights(Entries(0, ids[0], ids[1], values, locate=table.locate), weights)
    n_rows = ranks.sum(ids.shape[1])
    edge_list.check_declared_edges(share.declared, n_rows)
    later_ids, first_ids = ids[:, int(ranks.rank == 0) :], ranks.gather_objects(ids[:, :1].ravel().tolist())[0]
    greatest = ranks.max(int(later_ids.max(initial=np.iinfo(np.int64).min)))
    is_isolated = ranks.all(not any((later_ids == each).any() for each in first_ids))
    del later_ids
    ids, names = number_distinct(ranks, ids.ravel())
    n = ranks.sum(len(names))
    if table is not None and not ranks.rank and request.header is None and not table.titles:
        edge_list.check_first_numbers(table, n_rows - 1, n, greatest, is_isolated)
    notes += share.notes
    del share, table
    sources, targets = ids.reshape(2, -1)
    adjacency = assemble(ranks, split_evenly(n, ranks.size), sources, targets, values, weights, symmetrize)
    return DistributedGraph(adjacency, None, names), notes


def _find_roles(table: Table, request: FileRequest) -> tuple[list[int], int | None, tuple[str, ...]]:
    """The columns of the two ends, the column of the weights or None, and notes that describe this choice."""
    ends, weight = choose_edge_columns(table, request.columns, request.weights)
    if find_id_spaces(table, ends):
        raise GraphError(f"the two ends are numbered apart, which several processes do not read; {shares.ONE_PROCESS}")
    return ends, weight, describe_columns(table, ends, weight)


def _agree_on_weight_column(
    ranks: Communicator, table: Table | None, ends: list[int], weight: int | None
) -> int | None:
    """The final choice of the weights' column, given rank 0's choice ``weight``.

    Rank 0 overlooks a column that is empty in all of its own rows. If another rank would take the weights from such a
    column, that choice wins.
    """
    used = set() if table is None else set(table.find_nonempty())
    overlooked = used - ranks.gather_objects(used)[0]
    own = choose_weight_column(table, ends) if table is not None and overlooked else None
    found = ranks.gather_objects(own if own in overlooked else None)
    return next((position for position in found if position is not None), weight)


def _read_integer_ids(table: Table, position: int) -> np.ndarray:
    """The ids in column ``position``, as int64. If some do not parse, bisection finds the first for the error."""
    column = read_id_column(table, position)

    def parse(first: int, end: int) -> np.ndarray | None:
        ids = parse_integers(column[first:end])
        return ids if ids is not None and ids.dtype == np.int64 else None

    low, high = 0, len(column)
    if (ids := parse(low, high)) is not None:
        return ids
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if parse(low, middle) is None else (middle, high)
    raise GraphError(
        f"{table.locate(low)}: several processes need vertex ids that are plain whole numbers below 2^63, "
        f"and one is {quote(column[low])}"
    )
