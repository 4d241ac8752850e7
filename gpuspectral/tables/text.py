"""Parsing a text file as a table.

The delimiter and the header are inferred from the first rows, by the rules in docs/formats.md. Arrow parses the rest.
"""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gpuspectral.errors import GraphError, find_line_number, quote
from gpuspectral.spelling import option
from gpuspectral.tables.cells import NUMBER, Column, as_flags, is_number
from gpuspectral.tables.table import SAMPLE_ROWS, Table
from gpuspectral.tables.tidying import find_integers_start, strip_comments, tidy
from gpuspectral.tables.titles import (
    IDS,
    TIMES,
    WEIGHTS,
    are_roles,
    find_titled_ends,
    find_twin_ends,
    is_index,
    is_plain_header,
    split_words,
)

MAX_COLUMNS = 20_000  # This is above the widest embeddings. Each column costs the parser time and memory of its own.
BLOCK_BYTES = 2**20  # One thread parses this much at a time, and so no line may be longer.
DELIMITERS = "\t;,|"  # The first of these is preferred where several fit.
NO_VALUE = ("", "nan", "inf", "na", "n/a", "null", "none")
# This is the header that ``write_graph`` writes.
OWN_HEADER = re.compile(rb"(?:# )?source([ ,\t])target(?:\1weight)?\n")
SPREADSHEET_ERROR = re.compile(rb"\n#(?:N/A|(?:DIV/0|REF|VALUE|NUM|NULL)!|NAME\?)[,;\t]")


def advise_on_header() -> str:
    return f"pass {option('header', True)} if it is a header, or {option('header', False)} if it is data"


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


def parse_text_table(data: bytes, header: bool | None, named: set[str]) -> Table:
    """Parse delimited text, inferring its delimiter and skipping its comments and title lines.

    ``header`` says whether the first row is a header, or is None to infer that. ``named`` holds the column titles that
    the caller asked for, which help to recognize a header.
    """
    own, text = OWN_HEADER.match(data), strip_comments(data)
    delimiter = own[1].decode() if own else _detect_delimiter(text)
    start = find_integers_start(text, delimiter)
    head, n_integer_bytes = tidy(text[:start], delimiter), len(text) - start
    text = text if head == text[:start] else head + text[start:]
    rows = list(itertools.islice(_split_rows(text, delimiter), SAMPLE_ROWS))
    if re.search(rb'\n"\d+"', text[:4096]) and len(rows) > 1 and len(rows[1].cells) - 1 == len(rows[0].cells) > 1:
        rows[0].cells.insert(0, "")  # R's write.table numbers the rows, in quotes, and gives that column no title.
    if not rows:
        raise GraphError("the file is empty but for comments; if names start with # or %, put them in quotes")
    _check_comments(data, rows[-1], delimiter)
    is_own = bool(own) and data.startswith(b"#")
    skipped = [] if is_own else rows[: _count_title_rows(rows, header)]
    notes, rows = [f"skipped line {row.line} as a title" for row in skipped], rows[len(skipped) :]
    if header or (header is None and not is_own and _is_header(rows, named)):
        if len(rows) == 1:
            raise GraphError(f"line {rows[0].line}: the table is empty but for this header")
        spare = rows[1].cells[len(rows[0].cells) :]  # Some writers end each row but the header with a separator.
        titles: list[str] | None = rows[0].cells + ([] if any(spare) else spare)
        notes.append(f"header on line {rows.pop(0).line}")
    else:
        titles = _find_commented_titles(data, delimiter, rows[0], named) if header is None else None
        notes.append("header in the last comment" if titles else "no header")
    columns = _parse(text, delimiter, rows[0], titles, n_integer_bytes)
    # Drop empty rows, and copies of the header, which appear when files are concatenated. Even under header=True, a row
    # that equals the header can only be such a copy.
    unwanted = _compare_rows(columns, [""] * len(columns)) | (titles is not None and _compare_rows(columns, titles))
    kept = None
    if unwanted.any() and not is_own:
        kept, columns = np.flatnonzero(~unwanted), [column.filter(~unwanted) for column in columns]
        notes.append(f"skipped {int(unwanted.sum()):,} of the rows as empty or as the header again")
    if not len(columns[0]):
        raise GraphError("the table is empty but for its header")

    if titles and header is None and not is_own and not named:
        _check_titles(titles, columns)

    def locate(index: int) -> str:
        if kept is None and text.count(b"\n") == rows[0].line - 1 + len(columns[0]):  # Each line is a row.
            return f"line {rows[0].line + index}"
        later = (
            row for row in _split_rows(text, delimiter) if row.line >= rows[0].line and (is_own or row.cells != titles)
        )
        return f"line {next(itertools.islice(later, index, None), rows[-1]).line}"

    is_sizes = titles is not None and titles[0] != "0" and all(map(is_number, titles))
    return Table(columns, None if is_sizes else titles, locate, delimiter, tuple(notes))


def _check_comments(data: bytes, row: Row, delimiter: str) -> None:
    """Refuse lines that start like a comment but may be data. ``row`` is a typical data row.

    These are lines that start with a spreadsheet's error value, such as ``#N/A``, and, where the ids are names,
    comments that have as many cells as a row.
    """
    if b"#" in data and (error := SPREADSHEET_ERROR.search(data)):
        raise GraphError(
            f"line {find_line_number(data, error.start() + 1)}: it starts with a spreadsheet's error; correct that"
        )
    if not is_number(row.filled[0]) and (b"#" in data or b"%" in data) and not re.search(rb'[^\n] ?"?#\w', data[:4096]):
        for match in re.finditer(rb"^[#%]([\w\x80-\xff].*)", data, re.M):
            cells = match[1].decode().split(delimiter.strip() or None)
            if len(cells) == len(row.cells) and not (find_titled_ends(cells) or find_twin_ends(cells)):
                raise GraphError(
                    f"line {find_line_number(data, match.start())}: {quote(match[0].decode())} "
                    f"could be a comment or a row; put a space after the {match[0][:1].decode()}, "
                    "or put the name in quotes"
                )


def _detect_delimiter(text: bytes) -> str:
    """Return the delimiter whose count per line is most consistent, or else a space, meaning any run of blanks."""
    lines = [line.decode().strip() for line in itertools.islice(filter(bytes.strip, io.BytesIO(text)), SAMPLE_ROWS)]
    lines = [re.sub(r'"[^"]*"', "q", line) for line in lines]
    middle = (len(lines) - 1) // 2  # Title lines are assumed to end before this line.
    is_numeric = all(re.fullmatch(rf"{NUMBER}(?:\s+{NUMBER})+", line) for line in lines[middle:])
    if is_numeric and re.search(r"\d \d|\t\t", "".join(lines[middle:])):
        return " "
    lines = [re.sub(r"(?<=[\s;|])(-?\d+),(?=\d+(?:[\s;|]|$))", r"\1.", line) for line in lines]  # decimal commas
    marks = [mark for mark in DELIMITERS if 2 * sum(mark in line for line in lines[middle:]) > len(lines) - middle]
    counts = {mark: [line.count(mark) for line in lines if mark in line] for mark in marks}
    return max(marks, key=lambda mark: counts[mark].count(counts[mark][-1]), default=" ")


def _split_rows(text: bytes, delimiter: str) -> Iterator[Row]:
    """Yield the rows that are not empty, with their line numbers. This is much slower than Arrow's parser."""
    reader, line = csv.reader(map(bytes.decode, io.BytesIO(text)), delimiter=delimiter), 1
    try:
        for cells in reader:
            if len(cells) > MAX_COLUMNS:
                raise GraphError(f"line {line}: it has {len(cells):,} columns; the limit is {MAX_COLUMNS:,}")
            if cells and cells[-1].endswith("\n") and not text.endswith(b'"\n'):
                raise csv.Error
            if any(cells := [cell.strip() for cell in cells]):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error:
        raise GraphError(f"line {line}: a quote is never closed, or a value is too long") from None


def _count_title_rows(rows: list[Row], header: bool | None) -> int:
    """Count the leading rows that are a title or caption, which mostly shows in a different number of cells.

    A row that could be an edge, or a header with one value missing, is not counted.
    """
    width = len(rows[-1].cells)
    for count, (top, below) in enumerate(itertools.pairwise(rows)):
        if find_titled_ends(top.cells) or all(map(is_number, top.filled)):
            return count
        if header is not False and any(is_plain_header(row.cells) for row in rows[count + 1 : count + 6]):
            continue
        is_apart = below.line > top.line + 1 and rows[-1].line - below.line < 2 * (len(rows) - count - 2) + 1
        is_above_header = any(map(is_number, rows[-1].cells)) and not any(map(is_number, top.cells + below.cells))
        if len(top.filled) == 1 < len(rows[-1].filled) or (is_above_header and len(top.filled) < len(below.filled)):
            continue
        is_unlike = is_number(rows[-1].filled[0]) and not is_number(top.filled[0])
        could_be_header = len(top.cells) == width - 1 and not any(map(is_number, top.cells))
        if len(top.cells) == width or not (is_apart or is_above_header or (is_unlike and not could_be_header)):
            return count
    return len(rows) - 1


def _is_header(rows: list[Row], named: set[str]) -> bool:
    """Whether the first row is a header, judged by its words and by the rows below it. Raise if it is ambiguous."""
    top, below = rows[0].cells, list(zip(*(row.cells for row in rows[1:])))
    numeric = [
        i for i, cells in enumerate(below[: len(top)]) if any(cells) and all(map(is_number, filter(None, cells)))
    ]
    has_words_over_numbers = any(not is_number(top[i]) and (top[i].lower() not in NO_VALUE or i == 0) for i in numeric)
    later, twins = {cell for row in rows[1:] if row.cells != top for cell in row.cells}, find_twin_ends(top)
    if top[1:2] == ["0"] and (is_index(top[0]) or top[0].lower() in IDS):
        return True  # pandas's titles for an index and for columns without names
    if any(map(is_number, top)):
        is_unlike = top == [str(position) for position in range(len(top))] and not all(
            (all if position < 2 else any)(map(str.isdecimal, cells)) for position, cells in enumerate(below)
        )
        is_doubtful = is_unlike or (has_words_over_numbers and len(rows) > 2 and top[0] not in later)
    elif has_words_over_numbers and (later.isdisjoint(filter(None, top)) or max(numeric) > 1):
        return True
    elif twins and any(split_words(cell)[:-1] == split_words(top[twins[0]])[:-1] != [] for cell in later):
        return False  # node1, node2, node3 are names.
    elif not named.intersection(top) and any(map(_is_in_series, top[:2], below)):
        if is_doubtful := bool(find_titled_ends(top) or are_roles(top[:2])):
            raise GraphError(f"line {rows[0].line}: {quote(' '.join(top))} could be a row; {advise_on_header()}")
    elif find_titled_ends(top) or named.intersection(top):
        return True
    elif are_roles([top[i] for i in twins] if twins else top[:2]):
        return later.isdisjoint(top)
    else:
        is_doubtful = twins is not None and len(top[twins[0]]) > 1 and later.isdisjoint(top)
    if is_doubtful:
        raise GraphError(f"line {rows[0].line}: {quote(' '.join(top))} is unlike the later rows; {advise_on_header()}")
    return False


def _is_in_series(cell: str, later_cells: tuple[str, ...]) -> bool:
    """Whether a later cell differs from ``cell`` only in its last word, as ``from2`` does from ``from1``."""
    *stem, last = split_words(cell)
    return (
        bool(stem) and last not in IDS and any(split_words(each)[:-1] == stem for each in later_cells if each != cell)
    )


def _check_titles(titles: list[str], columns: list[Column]) -> None:
    """Refuse an inferred header whose titles also occur as vertex names, since it may be an edge.

    A column of numbers below the header settles that it is one, so the check is then skipped.
    """
    if not any(column.type == pa.int32() or is_number(column[0].as_py()) for column in columns):
        for title in filter(None, titles):
            if any(pc.index(column, title).as_py() >= 0 for column in columns):
                raise GraphError(f"{quote(title)} could be a title, but is also a vertex; {advise_on_header()}")


def _find_commented_titles(data: bytes, delimiter: str, first: Row, named: set[str]) -> list[str] | None:
    """The titles in the last comment above the table, where SNAP and ``numpy.savetxt`` put them."""
    above = [line for line in itertools.islice(io.BytesIO(data), first.line - 1) if line.strip()]
    comment = above[-1].decode().strip() if above else ""
    cells = [
        cell.strip()
        for cell in re.split(
            r"[ \t,]+" if delimiter == " " or delimiter not in comment else re.escape(delimiter), comment.lstrip("#% ")
        )
    ]
    if not comment.startswith(("#", "%")) or len(cells) != len(first.cells) or any(map(is_number, cells)):
        return None
    known = IDS | WEIGHTS | TIMES | {"index", "x"} | {name.lower() for name in named}
    return (
        cells if find_titled_ends(cells) or find_twin_ends(cells) or known.intersection(map(str.lower, cells)) else None
    )


def _parse(text: bytes, delimiter: str, first: Row, titles: list[str] | None, n_integer_bytes: int) -> list[Column]:
    """Parse the rows from ``first`` on with Arrow, and return the columns as strings without surrounding blanks.

    The last ``n_integer_bytes`` of the text hold only integers. If all rows lie there, the columns are int32 instead.
    """
    start, width = sum(map(len, itertools.islice(io.BytesIO(text), first.line - 1))), len(titles or first.cells)
    names, is_text = [str(position) for position in range(width)], len(text) - start > n_integer_bytes
    has_quotes, kind = is_text and b'"' in text, pa.string() if is_text else pa.int32()
    try:
        columns = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)[start:]),
            pyarrow.csv.ReadOptions(column_names=names, block_size=BLOCK_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, quote_char='"' if has_quotes else False, newlines_in_values=has_quotes
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, kind), check_utf8=False, null_values=[]),
        ).columns
    except pa.ArrowInvalid as error:
        for line, cells in _split_rows(text, delimiter):
            if line >= first.line and len(cells) != width:
                raise GraphError(
                    f"line {line}: it has {len(cells)} values, but {'the header' if titles else f'line {first.line}'} "
                    f"has {width}; fill in what is missing, quote values that hold {delimiter!r}, or start lines that "
                    "are not rows with #"
                ) from None
        raise GraphError(f"this is not a table: {error}") from None
    if not is_text:
        return columns
    if has_quotes and columns[-1][-1].as_py().endswith("\n"):
        list(_split_rows(text, delimiter))  # This raises an error with the line of the unclosed quote.
    is_padded = (
        has_quotes or not text.isascii() or any(blank in text for blank in b" \t\f".replace(delimiter.encode(), b""))
    )
    return [pc.utf8_trim_whitespace(column) for column in columns] if is_padded else columns


def _compare_rows(columns: list[Column], cells: list[str]) -> np.ndarray:
    """Return a mask of the rows that equal ``cells``. For integer columns it is a single False, which broadcasts."""
    if columns[0].type == pa.int32():
        return np.zeros(1, bool)
    equal = np.ones(len(columns[0]), bool)
    for column, cell in zip(columns, cells):
        if not (equal := equal & as_flags(pc.equal(column, cell))).any():
            break
    return equal
