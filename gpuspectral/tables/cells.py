"""Parsing a table's columns as numbers and as vertex ids."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuspectral.core.threads import map_in_parallel
from gpuspectral.errors import GraphError, quote

Column = Any  # An Arrow array or chunked array.
Locate = Callable[[int], str]  # Maps a row's index to its place in the file, such as "line 7".

NUMBER = r"[+-]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?"
# This matches an integer as programs write it: 7, 7.0 or 7.000e+00.
INTEGRAL_FLOAT = r"^-?(0|[1-9][0-9]*)(\.0+|\.[0-9]+e[+-][0-9]+)?$"
EXACT_FLOATS = 2**53  # Beyond this, a float may have lost digits of the integer that it stood for.
THREADED_CELLS = 2**18  # Fewer cells than this are converted in less time than threads take to start.
# Integer ids whose range is below this many times their count are numbered through a lookup table, which is faster than
# hashing.
DENSE_ID_SPAN = 8


def is_number(cell: str) -> bool:
    return re.fullmatch(NUMBER, cell) is not None


def is_text(column: Column) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def as_flags(mask: pa.Array) -> np.ndarray:
    return mask.to_numpy(zero_copy_only=False)


def parse_column(column: Column, kind: pa.DataType, what: str, locate: Locate, advice: str = "") -> np.ndarray:
    """Parse ``column`` as numbers of type ``kind``, or raise an error that names the first invalid cell.

    That cell is found by binary search. The message calls the value ``what``, such as "weight", and ends in ``advice``.
    """
    if (numbers := _cast(column, kind)) is not None:
        return numbers.to_numpy()
    low, high = 0, len(column)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if _cast(column[low:middle], kind) is None else (middle, high)
    cell = column[low].as_py()
    fault = f"{quote(cell)} is not a {'whole ' * pa.types.is_integer(kind)}number" if cell else "is missing"
    raise GraphError(f"{locate(low)}: the {what} {fault}{advice}")


def parse_decimals(column: Column, what: str, locate: Locate, delimiter: str | None, advice: str = "") -> np.ndarray:
    """Parse ``column`` as float64. A comma counts as a decimal mark, but is refused if it could separate thousands."""
    if not is_text(column):
        return parse_column(
            column.cast(pa.float64(), safe=False) if is_numeric(column) else column, pa.float64(), what, locate, advice
        )
    if delimiter != ";" and (numbers := _cast(column, pa.float64())) is not None:
        return numbers.to_numpy()
    commas, points = (pc.match_substring(column, mark) for mark in ",.")
    if pc.any(commas).as_py() and pc.any(points).as_py():
        index = max(pc.index(commas, True).as_py(), pc.index(points, True).as_py())
        raise GraphError(
            f"{locate(index)}: at the {what} {quote(column[index])}, the column mixes commas and points; "
            "use one decimal mark and no thousands separator"
        )
    marked = pc.or_(commas, points) if delimiter == ";" else commas
    grouped = pc.all(pc.match_substring_regex(column.filter(marked), r"^-?[1-9][0-9]{0,2}([.,][0-9]{3})+$")).as_py()
    if grouped and not (delimiter == ";" and pc.all(marked).as_py()):
        index = pc.index(marked, True).as_py()
        raise GraphError(
            f"{locate(index)}: the {what} {quote(column[index])} could have a decimal mark or a thousands separator; "
            "save it with no thousands separator, or with a fourth decimal"
        )
    numeric = pc.match_substring_regex(column, f"^{NUMBER}$")
    return parse_column(
        pc.if_else(numeric, pc.replace_substring(column, ",", "."), column), pa.float64(), what, locate, advice
    )


def is_numeric(column: Column) -> bool:
    kind = column.type
    return any(test(kind) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal))


def parse_integers(column: Column) -> np.ndarray | None:
    """Parse ``column`` as 64-bit integers. Return None if that fails or loses information, such as the zeros of 007."""
    if len(column) > 1 and _cast(column[:1], pa.float64()) is None:
        return None
    for kind in (pa.int64(), pa.uint64()):
        if (numbers := _parse_exact_integers(column, kind)) is not None:
            return numbers
    if not is_text(column) or not pc.all(pc.match_substring_regex(column, INTEGRAL_FLOAT)).as_py():
        return None
    floats = pc.cast(column, pa.float64()).to_numpy()
    return floats.astype(np.int64) if ((abs(floats) < EXACT_FLOATS) & (floats == floats.round())).all() else None


def number_ids(ids: pa.ChunkedArray, parses_text: bool = True) -> tuple[np.ndarray, np.ndarray | pa.Array]:
    """Number the distinct ids from 0 in ascending order. Return the number of each id, and the distinct ids.

    The distinct ids are a NumPy array if all are integers, and an Arrow array of strings otherwise. Without
    ``parses_text``, strings stay strings even if they spell integers.
    """
    numbers = (
        ids.to_numpy() if ids.type == pa.int32() else parse_integers(ids) if parses_text or not is_text(ids) else None
    )
    wide = np.uint64 if numbers is not None and numbers.dtype == np.uint64 else np.int64
    if numbers is not None and (span := int(numbers.max()) - (low := int(numbers.min()))) < min(
        DENSE_ID_SPAN * len(numbers), 2**31
    ):
        shifted, present = numbers - low if low else numbers, np.zeros(span + 1, bool)
        present[shifted] = True
        names = np.flatnonzero(present).astype(wide) + low
        if len(names) == len(present):
            return shifted.astype(np.int32, copy=False), names
        return (present.cumsum(dtype=np.int32) - 1)[shifted], names
    keys = ids.cast(pa.large_string()) if numbers is None else pa.chunked_array([numbers])
    encoded = pc.dictionary_encode(keys).combine_chunks()
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    rank = np.empty(len(order), np.int32)
    rank[order] = np.arange(len(order), dtype=np.int32)
    names = encoded.dictionary.take(order)
    return rank[encoded.indices.to_numpy()], names if numbers is None else names.to_numpy().astype(wide)


def as_names(column: Column) -> np.ndarray:
    """Return ``column`` as integers if that loses nothing, and otherwise as strings."""
    numbers = parse_integers(column)
    return column.cast(pa.large_string()).to_numpy(zero_copy_only=False) if numbers is None else numbers


def counts_rows(numbers: np.ndarray | None) -> bool:
    """Whether ``numbers`` is the sequence 0, 1, 2, ... or 1, 2, 3, ..., as a column of row numbers would be."""
    return numbers is not None and numbers[0] in (0, 1) and all((np.diff(x) == 1).all() for x in (numbers[:9], numbers))


def _cast(column: Column, kind: pa.DataType) -> Column | None:
    try:
        return None if column.null_count else pc.cast(column, kind)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def _parse_exact_integers(column: Column, kind: pa.DataType) -> np.ndarray | None:
    """Parse ``column`` as ``kind``. Return None if a cell does not fit, or has a plus sign or a leading zero.

    Rejecting leading zeros also rejects hexadecimal numbers.
    """
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    result = np.empty(len(column), str(kind))
    parts = np.split(result, np.cumsum([len(chunk) for chunk in chunks[:-1]], dtype=int))

    def convert(task: tuple[pa.Array, np.ndarray]) -> bool:
        chunk, part = task
        if (numbers := _cast(chunk, kind)) is None:
            return False
        part[:] = numbers.to_numpy()
        return (
            not is_text(chunk)
            or not pc.any(pc.match_substring_regex(chunk.filter(pc.less(chunk, "1")), r"^(\+|-0|0.)")).as_py()
        )

    return (
        result if all((map if len(column) < THREADED_CELLS else map_in_parallel)(convert, zip(chunks, parts))) else None
    )
