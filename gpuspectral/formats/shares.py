"""Reading one MPI rank's share of a file: a range of its lines, or of a Parquet table's rows."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from gpuspectral.core.ranks import Ranks
from gpuspectral.errors import GraphError
from gpuspectral.formats import metis
from gpuspectral.formats.edge_list import (
    ANY_ROW_COUNT,
    BIPARTITE,
    estimate_unpacked_size,
    parse_edge_table,
    report_parquet_errors,
)
from gpuspectral.formats.files import FileRequest, check_unpacked_size, clean_text
from gpuspectral.formats.matrix_market import BANNER
from gpuspectral.spelling import option
from gpuspectral.tables.table import SAMPLE_ROWS, Table

HEAD_ROWS = 5 * SAMPLE_ROWS  # Every rank reads this many leading rows, from which the table's layout is inferred.
PEEK_BYTES = 1 << 16  # This many bytes are read to detect the kind of line ending. It is also Parquet's buffer size.
METIS_SPARE_LINES = 100  # A METIS file seldom has more comments and blank lines than this beside its vertices.
ONE_PROCESS = "read it with one process, and write it as Parquet or METIS"


@dataclass(frozen=True)
class TableShare:
    """A rank's rows of an edge list. Those of rank 0 are the file's first."""

    table: Table | None  # None if the rank has no rows
    declared: range = ANY_ROW_COUNT  # the numbers of rows that the file's own count allows
    notes: tuple[str, ...] = ()


def read_lines(path: Path, ranks: Ranks, start: int = 0) -> tuple[bytes, int]:
    """Split the bytes from ``start`` on evenly among the ranks, and read the lines that begin in this rank's range.

    Return those lines, and the number of lines that the lower ranks read.
    """
    size = path.stat().st_size
    with _open_text(path) as file:
        first, end = (
            _find_line_start(file, start + rank * (size - start) // ranks.size) for rank in (ranks.rank, ranks.rank + 1)
        )
        file.seek(first)
        data = file.read(end - first)
    count = data.count(b"\n") + (data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0)
    return data, sum(ranks.gather_objects(count)[: ranks.rank])


def read_text_table(request: FileRequest, ranks: Ranks) -> TableShare:
    """Read this rank's rows of a text edge list.

    Each rank puts the file's first lines before its own, so that it infers the same layout as a single process would.
    """
    with _open_text(request.path) as file:
        rows = (line for line in file if line.strip()[:1] not in (b"", b"#", b"%"))
        list(itertools.islice(rows, HEAD_ROWS))
        start = file.tell()
        file.seek(0)
        head = clean_text(file.read(start))
    if BANNER.match(head) or BIPARTITE.match(head):
        raise GraphError(f"several processes do not read Matrix Market files or bipartite lists; {ONE_PROCESS}")
    if not head.strip():
        raise GraphError("the file is empty")
    data, n_before = read_lines(request.path, ranks, start)
    n_head_lines = head.count(b"\n")
    with _explain_faults(request, head, n_head_lines + ranks.sum(data.count(b"\n"))):
        skipped = len(parse_edge_table(head, request)[0]) if ranks.rank else 0
        with shift_line_numbers(n_before, n_head_lines):
            table, declared, notes = parse_edge_table(clean_text(head + data), request)
    if len(set(ranks.gather_objects(len(table.columns)))) > 1:
        raise GraphError("only some of the lines have a weight; give all of them one")
    own = Table(
        [column[skipped:] for column in table.columns],
        table.titles,
        lambda index: _shift_line_number(table.locate(skipped + index), n_before, n_head_lines),
        table.delimiter,
        table.notes,
    )
    return TableShare(own if len(own) else None, declared, notes)


@contextlib.contextmanager
def _explain_faults(request: FileRequest, head: bytes, n_lines: int) -> Iterator[None]:
    """Add likely causes to a parsing error, which a single process would have recognized by seeing the whole file.

    These are a quoted value that spans lines, and a METIS graph. ``n_lines`` counts the lines of the whole file.
    """
    try:
        yield
    except GraphError as error:
        if "a quote is never closed" in str(error):
            raise GraphError(f"{error}; if a quoted value spans lines, {ONE_PROCESS}") from None
        top = next((line for line in head.decode().splitlines() if line.strip()[:1] not in ("", "%")), "")
        header = None if request.is_format_given else metis.HEADER.fullmatch(top.strip())
        if header and n_lines > HEAD_ROWS and 0 <= n_lines - int(header[1]) <= METIS_SPARE_LINES:
            raise GraphError(f"{error}; if this is a METIS graph, pass {option('format', 'metis')}") from None
        raise


def read_parquet_table(request: FileRequest, ranks: Ranks) -> TableShare:
    """Read this rank's rows of a Parquet file.

    Only the row groups that hold those rows are read. They are read in batches, since one group may be the whole file.
    """
    from pyarrow import parquet

    with request.path.open("rb") as raw, report_parquet_errors():
        file = parquet.ParquetFile(raw, buffer_size=PEEK_BYTES, pre_buffer=False)
        check_unpacked_size(request.path, estimate_unpacked_size(file), ranks.size)
        if not (n := file.metadata.num_rows):
            raise GraphError("the table is empty")
        head = min(n, HEAD_ROWS)  # Rank 0 gets at least these rows, from which it tells the columns' roles.
        first, end = (head + rank * (n - head) // ranks.size if rank else 0 for rank in (ranks.rank, ranks.rank + 1))
        batches, position = [], 0
        for group in range(file.num_row_groups):
            after = position + file.metadata.row_group(group).num_rows
            for batch in (
                file.iter_batches(row_groups=[group], use_threads=False)
                if max(position, first) < min(after, end)
                else ()
            ):
                if position + len(batch) > first:
                    batches.append(batch[max(first - position, 0) : end - position])
                if (position := position + len(batch)) >= end:
                    break
            position = after
        rows = pa.Table.from_batches(batches, file.schema_arrow)
        rows.validate(full=True)
    if first == end:
        return TableShare(None)
    return TableShare(Table(Table.of(rows).columns, rows.column_names, lambda index: f"row {first + index + 1}"))


@contextlib.contextmanager
def shift_line_numbers(n_skipped: int, n_kept: int = 0) -> Iterator[None]:
    """Correct line numbers in errors, for a text that omits ``n_skipped`` file lines after the first ``n_kept``."""
    try:
        yield
    except GraphError as error:
        raise GraphError(_shift_line_number(str(error), n_skipped, n_kept)) from None


def _shift_line_number(message: str, n_skipped: int, n_kept: int) -> str:
    return re.sub(r"(?<=^line )\d+", lambda line: str(int(line[0]) + n_skipped * (int(line[0]) > n_kept)), message)


def _open_text(path: Path) -> BinaryIO:
    with path.open("rb") as file:
        top = file.read(PEEK_BYTES)
    if b"\r" in top[:-1] and b"\n" not in top:
        raise GraphError("its lines end in a bare carriage return, and several processes need a line feed")
    return path.open("rb")


def _find_line_start(file: BinaryIO, position: int) -> int:
    """Return the offset of the first line that begins at or after ``position``."""
    if position:
        file.seek(position - 1)
        position += len(file.readline()) - 1
    return position
