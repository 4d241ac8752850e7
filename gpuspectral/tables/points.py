"""A table's rows as points: which columns hold the coordinates, and which the names."""

import re
from collections.abc import Sequence

import numpy as np

from gpuspectral.errors import GraphError, quote
from gpuspectral.spelling import option
from gpuspectral.tables.cells import as_names, counts_rows, is_number, parse_integers
from gpuspectral.tables.table import SAMPLE_ROWS, Table
from gpuspectral.tables.titles import CLASSES, IDS, SUMMARIES, TIMES, has_word_from, is_index, split_words

AXES = ("x", "y", "z", "X", "Y", "Z")


def read_point_rows(
    table: Table, columns: Sequence[str] | None
) -> tuple[np.ndarray, np.ndarray | None, tuple[str, ...]]:
    """Return the coordinates, the points' names if there are any, and notes on which columns were used."""
    chosen = _choose_coordinate_columns(table) if columns is None else [table.find(label) for label in columns]
    if not chosen:
        raise GraphError(f"{table.locate(0)}: no column holds coordinates; separate them by commas, tabs or spaces")
    if columns is None and set(split_words(last := str(table.columns[0][-1]))) <= SUMMARIES:
        raise GraphError(
            f"{table.locate(len(table) - 1)}: {quote(last)} looks like a summary, not a point; "
            f"remove the row, or pass {option('columns')} to keep it"
        )
    advice = f"; correct it, or pass {option('columns')} to choose the coordinates"
    points = np.column_stack([table.parse_numbers(position, "coordinate", advice) for position in chosen])
    if not (finite := np.isfinite(points).all(axis=1)).all():
        raise GraphError(f"{table.locate(int(finite.argmin()))}: a coordinate is not finite")
    named = _find_name_column(table, chosen)
    names = as_names(table.columns[named[0]]) if named else None
    return points, names, table.describe({"coordinates": chosen, "names": named})


def _choose_coordinate_columns(table: Table) -> list[int]:
    """Take the numeric columns that are not titled as ids. Raise if one of them may not be a coordinate."""
    titles: list[str | None] = [*table.titles] if table.titles else [None] * len(table.columns)
    numeric = [i for i, title in enumerate(titles) if title in AXES or (not _is_id(title) and table.holds_numbers(i))]
    for position in numeric:
        if doubt := _describe_doubt(table, position, titles[position], len(numeric)):
            others = ",".join([table.label(i) for i in numeric if i != position][:8]) + ",..." * (len(numeric) > 9)
            raise GraphError(
                f"column {quote(table.label(position))} looks like {doubt}, not a coordinate; "
                f"pass {option('columns', others)} to leave it out, or list it there too"
            )
    return numeric


def _is_id(title: str | None) -> bool:
    return title is not None and (
        is_index(title) or split_words(title)[-1] in IDS | {"index"} or split_words(title)[0] == "id"
    )


def _describe_doubt(table: Table, position: int, title: str | None, n_numeric: int) -> str | None:
    """Return "a time", "a label" or "an id" if the column looks like that and not like a coordinate, or else None."""
    if title is not None and (has_word_from(title, TIMES) or title.lower() in CLASSES):
        return "a time" if has_word_from(title, TIMES) else "a label"
    if n_numeric == 1 or title in AXES or re.fullmatch(r"[xX]?[0-9]+", title or ""):
        return None
    numbers = parse_integers(table.columns[position][:SAMPLE_ROWS])
    if len(table) < 3 or (numbers is None and not all(cell.isdecimal() for cell in table.sample(position))):
        return None
    if position > 0 and not counts_rows(numbers):
        return None
    numbers = parse_integers(table.columns[position])
    serial = position == 0 and all(cell.isdecimal() for cell in table.sample(0))
    beside_fractions = not all(cell.lstrip("-").isdecimal() for cell in table.sample(table.find_nonempty()[-1]))
    distinct = serial and beside_fractions and len(table.columns[0].unique()) == len(table)
    return "an id" if distinct or counts_rows(numbers) else None


def _find_name_column(table: Table, chosen: list[int]) -> list[int]:
    """Find the column of the points' names. Return its position in a list, which is empty if there is none.

    A column titled as an id is preferred, then one of text, then a numeric index. The last two must have no repeats.
    """
    titles = table.titles or [""] * len(table.columns)
    ranked = sorted(
        (0 if _is_id(titles[i]) and not is_index(titles[i]) else 2 if is_number(table.sample(i)[0]) else 1, i)
        for i in table.find_nonempty()
        if i not in chosen and (i == 0 or (table.titles and _is_id(titles[i])) or not table.holds_numbers(i))
    )
    for rank, position in ranked:
        column = table.columns[position]
        if not column.type.num_fields and not column.null_count and (rank == 0 or len(column.unique()) == len(column)):
            return [position]
    return []
