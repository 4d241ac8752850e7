"""From raw entries to a valid adjacency, on whichever device the entries are."""

import numbers
import reprlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuspectral.backends.devices import Device, as_array
from gpuspectral.core.arrays import all_of, any_of, find_first, is_instance
from gpuspectral.core.csr import MAX_INT32, STAYS_PUT, Array, Csr, backend_of, choose_offset_type
from gpuspectral.errors import GraphError
from gpuspectral.options import check_choice
from gpuspectral.results import Result
from gpuspectral.spelling import option

if TYPE_CHECKING:
    from gpuspectral.tables.edges import EdgeRows

MAX_VERTICES = MAX_INT32 - 1
MAX_TOTAL_WEIGHT = 1e300  # This leaves float64 room for the sums of sums that cuts and volumes need.
SYMMETRIZE = ("max", "sum", "mean")
THROUGH_AS_GRAPH = ("as_graph(graph, weights='abs')", "as_graph(graph, weights=False)")


@dataclass(frozen=True)
class Entries:
    """The unchecked entries of an ``n × n`` matrix. Rows are given one per entry, or as CSR ``offsets``."""

    n: int
    rows: Array | None
    columns: Array
    values: Array | None = None  # None where the input has no weights
    offsets: Array | None = None
    # This maps an entry's index to where it came from, such as "edges.csv, line 7". Error messages start with that.
    locate: Callable[[int], str] | None = field(default=None, metadata=STAYS_PUT)
    # Errors about invalid weights suggest these two arguments: one to take absolute values, and one to ignore the
    # weights. If this is None, they suggest the option ``weights``.
    remedies: tuple[str, str] | None = field(default=None, metadata=STAYS_PUT)

    def advise(self, *, magnitudes: bool) -> str:
        remedies = self.remedies or (option("weights", "abs"), option("weights", False))
        first = f"{remedies[0]} to use magnitudes, or " if magnitudes else ""
        return f"pass {first}{remedies[1]} to use only the pattern"


@dataclass(frozen=True)
class Source:
    """Unchecked entries, with the vertex names, vertex weights and other facts that the input provides."""

    entries: Entries
    names: np.ndarray | None = None
    vertex_weights: Any = None
    directed: bool = True  # False where each edge is listed once and has no direction to combine
    weighted: bool = True  # False for boolean matrices, whose values only mark the edges
    notes: tuple[str, ...] = ()  # what was taken from the input, and what was skipped, for the command's summary

    @staticmethod
    def of_rows(rows: "EdgeRows") -> "Source":
        entries = Entries(len(rows.names), rows.sources, rows.targets, rows.weights, locate=rows.locate)
        return Source(entries, rows.names, notes=rows.notes)


def check_array(data: Any, name: str) -> Array:
    """Convert ``data`` with ``as_array``, refusing inputs that it would misread. Errors call the argument ``name``."""
    if isinstance(data, Result):
        fields = [f".{part}" for part in (name, "labels", "mask", "vector", "vectors") if hasattr(data, part)]
        wanted = "a column of its .vectors" if fields == [".vectors"] else f"its {(fields or ['array'])[0]}"
        raise GraphError(f"{name} must be an array, not {type(data).__name__}; pass {wanted}")
    if isinstance(data, np.ma.MaskedArray) and np.ma.is_masked(data):
        raise GraphError(f"{name} has masked entries; fill them or leave them out")
    try:
        return as_array(data.resolve_conj().resolve_neg() if is_tensor(data) else data)
    except (ValueError, TypeError, NotImplementedError) as error:
        raise GraphError(f"{name} cannot be read as one rectangular array: {error}") from None


def check_numbers(data: Any, name: str) -> Array:
    """``data`` as an array that can go to any device, if it holds numbers. Callers check its kind and shape."""
    array = check_array(data, name)
    return make_portable(array, lambda index: f"{name}, entry {index}") if array.ndim else array


def is_tensor(data: object) -> bool:
    return is_instance(data, "torch", "Tensor")


def make_portable(array: Array, place: Callable[[int], str]) -> Array:
    """Convert ``array`` to a dtype that every device supports. ``place`` describes a flat index for error messages."""
    if array.dtype == np.float16:
        return array.astype(np.float32)
    if array.dtype.char not in "OgG":
        return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
    if array.dtype.char == "O":
        narrow = np.array([_as_real(value, place, index) for index, value in enumerate(array.flat)]).reshape(
            array.shape
        )
    else:
        with np.errstate(over="ignore", under="ignore"):
            narrow = array.astype(np.float64 if array.dtype.kind == "f" else np.complex128)
    extreme = np.flatnonzero((narrow == 0) | np.isinf(narrow))
    lost = extreme[array.flat[extreme] != narrow.flat[extreme]]
    if len(lost):
        raise GraphError(f"{place(int(lost[0]))}: the number is outside the range of float64; rescale the input")
    return narrow


def _as_real(value: Any, place: Callable[[int], str], index: int) -> float:
    if not isinstance(value, numbers.Number | np.bool_) or isinstance(value, complex | np.complexfloating):
        raise GraphError(f"{place(index)}: {reprlib.repr(value)} is not a real number")
    try:
        return float(value)  # type: ignore[arg-type]
    except OverflowError:
        return np.inf


def make_uploadable(entries: Entries, weights: bool | str) -> Entries:
    """Convert ``entries`` to dtypes that every device supports. Without ``weights``, values become a nonzero mask."""
    values, place = entries.values, entries.locate or "entry {}".format
    if values is not None and values.dtype.kind not in "biufc" and not weights:
        values = np.array([not (isinstance(value, numbers.Number) and value == 0) for value in values], bool)
    elif values is not None:
        if values.dtype.kind not in "biufcO":
            found = "text" if values.dtype.kind in "SUT" else values.dtype
            raise GraphError(f"weights must be numbers, not {found}; {entries.advise(magnitudes=False)}")
        values = make_portable(values, place) if weights else values != 0
    rows, columns, offsets = (
        None if indices is None else make_portable(indices, place)
        for indices in (entries.rows, entries.columns, entries.offsets)
    )
    return replace(entries, rows=rows, columns=columns, values=values, offsets=offsets)


def build_adjacency(entries: Entries, weights: bool | str = True, symmetrize: str = "max") -> Csr:
    """Validate ``entries`` and assemble them into a symmetric CSR matrix that shares no memory with the input.

    ``weights`` is True, False or ``"abs"``.
    """
    check_choice("symmetrize", symmetrize, SYMMETRIZE)
    check_vertex_count(entries.n)
    backend, n = backend_of(entries.columns), entries.n
    if any(part is not None and part.shape != entries.columns.shape for part in (entries.rows, entries.values)):
        raise GraphError("the sparse matrix is corrupt: its indices and values differ in number")
    columns = _as_indices(entries.columns, entries)
    values = _as_weights(entries, weights)
    all_edges = values is None or not len(values) or bool((values.min() > 0) & (values.max() < np.inf))
    if entries.offsets is None:
        rows = _as_indices(entries.rows, entries)
    else:
        matrix = Csr(_as_offsets(entries), _copy_if_shared(columns, entries.columns))
        if all_edges and (symmetrize != "sum" or values is None or not weights):
            matrix = matrix.with_weights(_copy_if_shared(_store_weights(values, weights), entries.values))
            if backend.is_adjacency(matrix):
                return _check_total(matrix)
        rows = backend.entry_rows(matrix)
    if values is not None and not all_edges:
        values = backend.widen(values) if values.dtype == np.float32 else values
        kept = backend.xp.flatnonzero(_mask_edges(rows, columns, values, weights, entries))
        rows, columns, values = rows.take(kept), columns.take(kept), values.take(kept)
    values = None if values is None or not weights else backend.xp.ascontiguousarray(values, np.float64)
    adjacency = backend.assemble(n, rows, columns, values, symmetrize)
    if symmetrize == "mean" and adjacency.weights is not None and not all_of(adjacency.weights > 0):
        raise GraphError("a weight is so small that half of it is zero; scale the weights up")
    return _check_total(adjacency.with_weights(_store_weights(adjacency.weights, weights)))


def check_weights(entries: Entries, weights: bool | str) -> None:
    """Raise the error that ``build_adjacency`` would for the first invalid weight.

    This is for callers that send the entries to other ranks. They check first, while
    ``entries.locate`` can still say where each came from.
    """
    if (values := _as_weights(entries, weights)) is not None:
        _mask_edges(entries.rows, entries.columns, values, weights, entries)


def check_vertex_count(n: int) -> None:
    if n < 1:
        raise GraphError("the graph is empty: it has no vertices")
    if n > MAX_VERTICES:
        raise GraphError(f"the graph has {n:,} vertices; the limit is {MAX_VERTICES:,}")


def check_vertex_weights(data: Any, n: int, device: Device) -> Array | None:
    """``data`` as float64 on ``device``: one weight per vertex, or one row of weights."""
    if data is None:
        return None
    weights = check_numbers(data, "vertex_weights")
    if weights.dtype.kind not in "biuf" or weights.ndim not in (1, 2) or len(weights) != n or not weights.size:
        raise GraphError(
            f"vertex_weights must be {n} numbers, one per vertex, not {weights.dtype} of shape {weights.shape}"
        )
    weights = device.put(weights).astype(np.float64, order="C")
    bad = ~((weights >= 0) & (weights < np.inf)).ravel()
    if any_of(bad):
        index = int(find_first(bad))
        raise GraphError(
            f"vertex {index * n // weights.size} has weight {float(weights.ravel()[index]):g}; "
            "vertex weights must be finite and not negative"
        )
    if not 0 < float(weights.max()) < MAX_TOTAL_WEIGHT / n:
        raise GraphError(f"vertex weights must not all be zero, and must add up to less than {MAX_TOTAL_WEIGHT:g}")
    return weights.reshape(n) if weights.size == n else weights


def _as_indices(indices: Array, entries: Entries) -> Array:
    if indices.size and not bool((indices.min() >= 0) & (indices.max() <= entries.n - 1)):
        index = int(find_first((indices < 0) | (indices >= entries.n)))
        place = entries.locate(index) if entries.locate else f"entry {index}"
        raise GraphError(f"{place}: vertex {int(indices[index])} is outside the range 0 to {entries.n - 1}")
    return backend_of(indices).xp.ascontiguousarray(indices, np.int32)


def _copy_if_shared(converted: Array, original: Array) -> Array:
    """Copy ``converted`` if it has the dtype of ``original``, since it may then be a view of the caller's array."""
    return converted.copy() if converted is not None and converted.dtype == original.dtype else converted


def _as_offsets(entries: Entries) -> Array:
    offsets, count = entries.offsets, len(entries.columns)
    assert offsets is not None
    if len(offsets) != entries.n + 1 or offsets[0] != 0 or offsets[-1] != count or any_of(offsets[1:] < offsets[:-1]):
        raise GraphError(f"the sparse matrix is corrupt: its row offsets must rise from 0 to its {count} entries")
    return offsets.astype(choose_offset_type(count))


def _as_weights(entries: Entries, weights: bool | str) -> Array | None:
    """Return the values to check as weights: unchanged if ``weights`` is True, and otherwise their absolute values."""
    if (values := entries.values) is None:
        return None
    if values.dtype.kind == "b":
        return values.astype(np.uint8)
    if values.dtype.kind == "c" and weights is True:
        raise GraphError(f"the weights are complex; {entries.advise(magnitudes=True)}")
    if weights is True:
        return values
    return abs(values if values.dtype.kind == "c" else values.astype(np.float64, copy=False))


def _store_weights(values: Array | None, weights: bool | str) -> Array | None:
    """Return the weights as contiguous float64, or None if they are absent, ignored or all 1."""
    if values is None or not weights or all_of(values == 1):
        return None
    return backend_of(values).xp.ascontiguousarray(values, np.float64)


def _mask_edges(rows: Array, columns: Array, values: Array, weights: bool | str, entries: Entries) -> Array:
    """Mask the entries that are edges: nonzero and off the diagonal. Raise at the first with an invalid weight."""
    edges = (rows != columns) & (values != 0)
    bad = edges & ~((values > 0) & (values < np.inf))
    if weights and any_of(bad):
        index = int(find_first(bad))
        place = entries.locate(index) if entries.locate else f"entry ({int(rows[index])}, {int(columns[index])})"
        value = float(values[index])
        fault = "negative" if -np.inf < value < 0 else "not finite"
        advice = entries.advise(magnitudes=weights is True and fault == "negative")
        raise GraphError(f"{place}: the weight {value:g} is {fault}; {advice}")
    return edges


def _check_total(adjacency: Csr) -> Csr:
    if adjacency.weights is not None and float(adjacency.weights.max()) > MAX_TOTAL_WEIGHT / adjacency.n_entries:
        raise GraphError(f"the weights are so large that their sum could pass {MAX_TOTAL_WEIGHT:g}; scale them down")
    return adjacency
