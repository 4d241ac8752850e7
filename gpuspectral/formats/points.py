"""Reading files of points, and files that assign vertices to the graphs of a batch. Each row may have a name."""

import dataclasses

import numpy as np

from gpuspectral.errors import GraphError, quote
from gpuspectral.formats.arrays import read_array
from gpuspectral.formats.edge_list import read_parquet
from gpuspectral.formats.files import FileRequest, read_text
from gpuspectral.tables.cells import as_names, is_number, number_ids, parse_integers
from gpuspectral.tables.points import read_point_rows
from gpuspectral.tables.table import Table
from gpuspectral.tables.text import parse_text_table
from gpuspectral.tables.titles import has_word_from, is_index


def read(request: FileRequest) -> tuple[np.ndarray, np.ndarray | None, tuple[str, ...]]:
    """Return the coordinates, the points' names if there are any, and notes on which columns were used."""
    if request.format == "npy":
        request.refuse_table_options()
        return _read_array_points(read_array(request.path)), None, ()
    if request.format not in ("edgelist", "csv", "tsv", "parquet"):
        raise GraphError(f"points are read from CSV, TSV, text, Parquet and .npy files, not from {request.format}")
    return read_point_rows(_read_table(request), request.columns)


def read_groups(request: FileRequest, n: int) -> tuple[np.ndarray, np.ndarray | None]:
    """Return each row's graph in the batch, numbered from 0, and the vertex names if any. ``n`` rows are expected."""
    if request.format == "npy":
        ids = _read_array_points(read_array(request.path))
        if ids.shape[1] > 1 or (ids % 1).any():
            raise GraphError("expected one whole number for each vertex")
        return np.unique_inverse(ids[:, 0]).inverse_indices, None
    table = _read_table(request)
    top, *rest = map(str, table.columns[-1].to_pylist()) if not table.titles and len(table) == n + 1 else ["0"]
    if not is_number(top) and top not in rest:  # There is one row too many, so the first is a header.
        table = _read_table(dataclasses.replace(request, header=True))
    used, titles = table.find_nonempty(), table.titles or [""] * len(table.columns)
    if len(used) == 3 and table.titles and is_index(titles[0]):
        del used[0]
    if len(used) not in (1, 2):
        raise GraphError(
            f"expected each vertex's graph, alone or after its name, not the columns {table.list_labels()}"
        )
    names_last = [has_word_from(titles[i], {"vertex", "node"}) for i in used] == [False, True]
    if names_last or len(table.columns[used[0]].unique()) < len(table):
        used.reverse()
    ids = table.columns[used[-1]]
    if ids.null_count or "" in ids.unique().to_pylist():
        raise GraphError(f"column {quote(table.label(used[-1]))} has an empty cell; give each vertex a graph")
    if parse_integers(ids) is None and all(is_number(cell) and not cell.isdecimal() for cell in table.sample(used[-1])):
        raise GraphError(
            f"column {quote(table.label(used[-1]))} holds fractions; a graph's id is a whole number or text"
        )
    return number_ids(ids)[0], as_names(table.columns[used[0]]) if len(used) == 2 else None


def _read_table(request: FileRequest) -> Table:
    if request.format == "parquet":
        return read_parquet(request)
    return parse_text_table(read_text(request.path), request.header, request.named_columns)


def _read_array_points(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or not array.size:
        raise GraphError(f"expected a row of numbers for each point, not {array.dtype} of shape {array.shape}")
    points = array.reshape(len(array), -1)
    if not (finite := np.isfinite(points).all(axis=1)).all():
        raise GraphError(f"row {finite.argmin() + 1}: a coordinate is not finite")
    return points if points.dtype in (np.float32, np.float64) else points.astype(np.float64)
