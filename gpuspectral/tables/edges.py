"""Reading a table's rows as edges: choosing the two columns of endpoints, and the column of weights.

If the choice is ambiguous, an error asks the caller to name the columns.
"""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuspectral.errors import GraphError, quote
from gpuspectral.spelling import option
from gpuspectral.tables.cells import Column, Locate, counts_rows, is_number, is_text, number_ids, parse_integers
from gpuspectral.tables.table import Table
from gpuspectral.tables.titles import (
    CLASSES,
    IDS,
    TIMES,
    WEIGHTS,
    find_titled_ends,
    find_twin_ends,
    has_word_from,
    is_index,
    split_words,
)

# A column needs this many rows to be taken for row numbers or years. In fewer, the pattern could well be chance.
PATTERN_ROWS = 8
YEAR = r"(?:19|20)[0-9]{2}"
DATE = YEAR + r"[01][0-9][0-3][0-9]"  # such as 20260131
UNIX_TIME = r"(?:[3-9][0-9]{8}|[12][0-9]{9}(?:[0-9]{3}){0,3})(?:\.[0-9]+)?"  # Unix timestamps from 1979 on


class EdgeRows(NamedTuple):
    """The edges in a table, one for each row.

    ``sources`` and ``targets`` hold vertex numbers, which index ``names``. ``weights`` is None if there are none.
    ``notes`` tell the user which columns were used.
    """

    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None
    names: np.ndarray
    locate: Locate
    notes: tuple[str, ...]


def read_edge_rows(
    table: Table,
    columns: Sequence[str] | None,
    weights: bool | str,
    parses_ids: bool,
    prefixes: Sequence[str] | None = None,
) -> EdgeRows:
    """Read the edges in ``table``. With ``parses_ids``, text ids become integers if all of them spell integers.

    ``prefixes`` holds a prefix for the source ids and one for the target ids. They keep the two columns' vertices
    distinct where each column has its own numbering, as in a bipartite graph.
    """
    ends, weight = choose_edge_columns(table, columns, weights)
    rows, others, names = _number_ends(table, ends, parses_ids, prefixes or find_id_spaces(table, ends))
    values = None if weight is None else read_edge_weights(table, weight)
    return EdgeRows(rows, others, values, names, table.locate, describe_columns(table, ends, weight))


def choose_edge_columns(
    table: Table, columns: Sequence[str] | None, weights: bool | str
) -> tuple[list[int], int | None]:
    """The positions of the two ends, and that of the weight if there is one."""
    named = table.find(weights) if isinstance(weights, str) and weights != "abs" else None
    ends = _choose_end_columns(table, named) if columns is None else [table.find(label) for label in columns]
    if len(ends) != 2 or ends[0] == ends[1]:
        raise GraphError(f"{option('columns')} must name the two ends of each edge, from among {table.list_labels()}")
    if named in ends:
        raise GraphError(f"column {quote(weights)} cannot hold both vertices and weights")
    return ends, choose_weight_column(table, ends) if weights and named is None else named


def read_edge_weights(table: Table, position: int) -> np.ndarray:
    return table.parse_numbers(
        position, "weight", f"; correct it, or pass {option('weights', False)} to use only the pattern"
    )


def describe_columns(table: Table, ends: list[int], weight: int | None) -> tuple[str, ...]:
    return table.describe({"ends": ends, "weights": [] if weight is None else [weight]})


def _choose_end_columns(table: Table, weight: int | None) -> list[int]:
    """Infer which two columns hold the endpoints, from the titles or else from the values. Raise if it is ambiguous.

    ``weight`` is the position of the weight column, if the caller named one.
    """
    if _is_matrix(table):
        raise GraphError(
            "the table looks like an adjacency matrix; save it as .npy, "
            f"or pass {option('columns', '1,2')} if it is an edge list"
        )
    if table.titles and (titled := find_titled_ends(table.titles) or find_twin_ends(table.titles)):
        return list(titled)
    free = [position for position in table.find_nonempty() if position != weight]
    for is_no_end in (_is_weight_or_time, _is_row_number):
        if len(rest := [position for position in free if not is_no_end(table, position)]) >= 2:
            free = rest
    free = free[:2] + [position for position in free[2:] if not _is_metadata_title(table.title(position))]
    if len(free) < 2:
        raise GraphError(
            f"{table.locate(0)}: an edge needs two vertices, separated by a comma, semicolon, tab or space"
        )

    def doubt(claim: str, *pairs: Sequence[int]) -> GraphError:
        options = " or ".join(option("columns", ",".join(table.label(i) for i in pair)) for pair in pairs)
        return GraphError(f"{claim}; if the two ends are there, pass {options}")

    if len(free) > 2 and len(middle := set(table.sample(free[1]))) == 1 and not is_number(word := middle.pop()):
        if not re.search(r"\w", word):  # a dash or an arrow
            return [free[0], free[2]]
        if len(table) > 1 and not table.titles and not table.holds_fractions(free[2]):
            raise doubt(
                f"column {table.label(free[1])} repeats {quote(word)}, as a relation would", free[:3:2], free[:2]
            )
    if any(map(table.holds_fractions, free[:2])) or (len(free) > 2 and all(map(table.holds_fractions, free[1:]))):
        raise doubt("the columns hold fractions, so if the rows are points, use read_points or --points", free[:2])
    if len(free) > 2 and table.titles and not all(map(table.holds_numbers, free[2:])):
        raise doubt(f"more than two of the columns {table.list_labels(free)} could hold vertices", free[:2], free[1:3])
    least = 2 if _is_metadata_title(table.title(free[0])) else PATTERN_ROWS
    if len(free) > 2 and _counts_rows(table, free[0], least) and not table.holds_fractions(free[2]):
        raise doubt(f"column {table.label(free[0])} looks like a row number", free[1:3], free[:2])
    return free[:2]


def _is_weight_or_time(table: Table, position: int) -> bool:
    title = table.title(position) or ""
    return has_word_from(title, WEIGHTS) or set(split_words(title)) <= TIMES


def _is_row_number(table: Table, position: int) -> bool:
    """Whether this is the first column, and numbers the rows instead of holding vertices.

    It does if its title is blank or like "index". It also does if it has a title like "id", holds numbers, and is
    followed by two columns of names.
    """
    if position or (title := table.title(0)) is None:
        return False
    is_before_names = len(table.columns) > 2 and not (table.holds_numbers(1) or table.holds_numbers(2))
    return split_words(title)[0] in ("", "unnamed", "index") or (
        _is_metadata_title(title) and table.holds_numbers(0) and is_before_names
    )


def choose_weight_column(table: Table, ends: list[int]) -> int | None:
    """Infer the position of the weight column, or return None if there is none. Raise if it is ambiguous.

    A column titled as a weight is preferred. Otherwise it is the only numeric column, besides ``ends``, that does not
    look like metadata.
    """
    free = [position for position in table.find_nonempty() if position not in ends]
    titled = [i for i in free if has_word_from(table.title(i) or "", WEIGHTS)]
    titled = [i for i in titled if len(split_words(table.title(i) or "")) == 1] or titled
    if len(titled) == 1:
        return titled[0]
    numeric = titled or [i for i in free if table.holds_numbers(i) and not _is_metadata_title(table.title(i))]
    numeric = [i for i in numeric if i > min(ends) or not _counts_rows(table, i, 1)]
    plain = [i for i in numeric if not _may_be_metadata(table, i)]
    if len(plain) == 1 or not numeric:
        return plain[0] if plain else None
    claim = "could each be the weight" if plain else "could be a time, an id or a row number, and not a weight"
    raise GraphError(
        f"column{'s' * (len(plain or numeric) > 1)} {table.list_labels(plain or numeric)} {claim}; "
        f"pass {option('weights', table.label((plain or numeric)[0]))} to use that column, "
        f"or {option('weights', False)} to use none"
    )


def _is_metadata_title(title: str | None) -> bool:
    """Whether the whole title names metadata: a row number, an id, a time or a class."""
    return title is not None and (is_index(title) or set(split_words(title)) <= IDS | TIMES | CLASSES | {"edge", "at"})


def _may_be_metadata(table: Table, position: int) -> bool:
    """Whether the title or the values suggest metadata such as row numbers, years, dates or Unix times."""
    title = table.title(position)
    is_marked = has_word_from(title, IDS | TIMES | CLASSES) if title else _counts_rows(table, position)
    if is_marked or all(re.fullmatch(f"{DATE}|{UNIX_TIME}", cell) for cell in table.sample(position)):
        return True
    return not title and len(table) >= PATTERN_ROWS and _holds_years(table, position)


def _holds_years(table: Table, position: int) -> bool:
    """Whether every filled cell is a year. The first rows alone would mislead in a sorted file."""
    if not all(re.fullmatch(YEAR, cell) for cell in table.sample(position)):
        return False
    cells = table.columns[position].cast(pa.large_string())
    return bool(pc.all(pc.match_substring_regex(cells, f"^(?:{YEAR})?$")).as_py())


def _counts_rows(table: Table, position: int, least: int = PATTERN_ROWS) -> bool:
    column = table.columns[position]
    return len(column) >= least and all(counts_rows(parse_integers(part)) for part in (column[:100], column))


def _is_matrix(table: Table) -> bool:
    """Whether the table looks like an adjacency matrix: square, with the titles as row labels or a zero diagonal."""
    if table.titles and len(table) == len(table.titles) - 1 > 1 and table.columns[0].to_pylist() == table.titles[1:]:
        return True
    square = len(table) == len(table.columns) > 2
    return square and all(str(column[i]) in ("0", "0.0") for i, column in enumerate(table.columns))


def find_id_spaces(table: Table, ends: list[int]) -> list[str] | None:
    """Return an id prefix for each endpoint column if the two have different Neo4j ID spaces, and otherwise None.

    A title such as ``:START_ID(Person)`` names the ID space, the set within which that column's ids are unique.
    """
    spaces = [re.search(r"_ID\((.+)\)", table.title(end) or "") for end in ends]
    prefixes = [f"{space[1]}:" if space else "" for space in spaces]
    return prefixes if prefixes[0] != prefixes[1] else None


def _number_ends(
    table: Table, ends: list[int], parses_ids: bool, prefixes: Sequence[str] | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The vertex at each end of each row, and the vertices' names."""
    sides = [read_id_column(table, end) for end in ends]
    if prefixes or sides[0].type != sides[1].type:
        parses_ids |= not any(map(is_text, sides))
        sides = [side.cast(pa.large_string()) for side in sides]
    if prefixes:
        sides = [pc.utf8_replace_slice(side, 0, 0, prefix) for side, prefix in zip(sides, prefixes)]
    vertices, names = number_ids(pa.chunked_array([chunk for side in sides for chunk in side.chunks]), parses_ids)
    rows, others = vertices[: len(table)], vertices[len(table) :]
    if isinstance(names, np.ndarray):
        return rows, others, names
    for empty in filter(
        lambda vertex: vertex >= 0, (pc.index(names, blank).as_py() for blank in ("", *(prefixes or ())))
    ):
        place = table.locate(int(((rows == empty) | (others == empty)).argmax()))
        raise GraphError(f"{place}: an edge needs two vertices, and one is missing")
    check_spellings(names)
    return rows, others, names.to_numpy(zero_copy_only=False)


def read_id_column(table: Table, position: int) -> Column:
    """Return the column at ``position``, after checking that its type can hold vertex ids and that none is missing."""
    column = table.columns[position]
    if not (is_text(column) or pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        raise GraphError(f"column {quote(table.label(position))} holds {column.type}, not vertex ids")
    if column.null_count or (pa.types.is_floating(column.type) and pc.any(pc.is_nan(column)).as_py()):
        raise GraphError(
            f"{table.locate(pc.index(column.is_null(nan_is_null=True), True).as_py())}: a vertex is missing"
        )
    return column


def check_spellings(names: pa.Array) -> None:
    """Refuse names that look the same, but encode an accent in different ways, and ids that a spreadsheet rounded."""
    rounded = names.filter(pc.match_substring_regex(names, r"^[1-9][.,][0-9]+E\+[0-9]{2}$"))
    if len(rounded):
        raise GraphError(f"the id {quote(rounded[0])} has lost digits; in the spreadsheet, format the ids as text")
    seen: dict[str, str] = {}
    for name in names.filter(pc.invert(pc.string_is_ascii(names))).to_pylist():
        if (other := seen.setdefault(unicodedata.normalize("NFC", name), name)) != name:
            raise GraphError(
                f"the name {name!r} is encoded both as {name!a} and as {other!a}; use one of them throughout"
            )
