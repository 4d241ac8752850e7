"""The arguments of ``Graph.from_edges``, as a ``Source``."""

import dataclasses
from typing import Any

import numpy as np

from gpuspectral.backends.devices import CPU, device_of
from gpuspectral.core.arrays import all_of
from gpuspectral.core.csr import Array
from gpuspectral.errors import GraphError
from gpuspectral.graphs.validation import Entries, Source, check_array, check_numbers
from gpuspectral.options import check_integer

FROM_EDGES = ("abs(weight)", "weight=None")  # Errors about invalid weights suggest these. See ``Entries.remedies``.


def make_edge_source(source: Any, target: Any, weight: Any, n_vertices: int | None, vertex_weights: Any) -> Source:
    rows = check_array(source, "source")
    if target is None:
        if rows.ndim != 2 or len(rows) != 2:
            raise GraphError(f"give source and target, or one array of shape (2, m), not {rows.shape}")
        rows, target = rows[0], rows[1]
    elif rows.ndim == 2:
        raise GraphError(f"source has shape {rows.shape}: pass a (2, m) array without target, and weights as weight=")
    if _has_names(rows) or _has_names(check_array(target, "target")):
        named = _make_named_source(rows, check_array(target, "target"), weight, n_vertices)
        return dataclasses.replace(named, vertex_weights=vertex_weights)
    with device_of(rows).activate():
        rows, columns = _as_vertex_numbers("source", rows), _as_vertex_numbers("target", check_array(target, "target"))
        values = None if weight is None else check_array(weight, "weight")
        _check_shapes(rows, columns, values)
        if n_vertices is not None:
            n = check_integer("n_vertices", n_vertices, 1)
        else:
            n = max(int(rows.max()), int(columns.max()), 0) + 1 if len(rows) else 0
    entries = Entries(n, rows, columns, values, remedies=FROM_EDGES)
    weighted = values is None or values.dtype != bool
    return Source(entries, None, vertex_weights, weighted=weighted)


def _has_names(array: Array) -> bool:
    kind = array.dtype.kind
    return kind in "UT" or (kind == "O" and any(isinstance(value, str) for value in array.flat))


def _make_named_source(sources: Array, targets: Array, weight: Any, n_vertices: int | None) -> Source:
    """Make a ``Source`` from edges whose ends are given as vertex names instead of numbers."""
    from gpuspectral.tables import edges, table

    if n_vertices is not None:
        raise GraphError("n_vertices is for vertex numbers; among names, give an isolated vertex as a loop")
    values = None if weight is None else CPU.put(check_array(weight, "weight"))
    _check_shapes(sources, targets, values)
    ends = table.Table.of({"source": CPU.put(sources), "target": CPU.put(targets)})
    source = Source.of_rows(edges.read_edge_rows(ends, ("source", "target"), False, parses_ids=False))
    entries = dataclasses.replace(source.entries, values=values, remedies=FROM_EDGES)
    return dataclasses.replace(source, entries=entries, weighted=values is None or values.dtype != bool)


def _check_shapes(sources: Array, targets: Array, values: Array | None) -> None:
    for name, array in (("target", targets), ("weight", values)):
        if array is not None and array.shape != sources.shape:
            raise GraphError(f"source has shape {sources.shape}, but {name} has shape {array.shape}")


def _as_vertex_numbers(name: str, array: Array) -> Array:
    array = check_numbers(array, name)
    if array.ndim == 1 and array.dtype.kind in "iu":
        return array
    if array.ndim == 1 and array.dtype.kind == "f" and all_of((array == array.round()) & (abs(array) < 2.0**62)):
        return array.astype(np.int64)
    raise GraphError(f"{name} must list whole vertex numbers or names, not {array.dtype} of shape {array.shape}")
