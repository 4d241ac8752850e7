"""Edge lists: a row for each edge, in plain text (SNAP, KONECT), CSV, TSV or Parquet."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuspectral.errors import GraphError, quote
from gpuspectral.formats import matrix_market, metis
from gpuspectral.formats.files import FileRequest, check_unpacked_size, read_bytes, read_text, suffix_of
from gpuspectral.formats.results import as_column, unescape, write_columns
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.validation import Source
from gpuspectral.spelling import option
from gpuspectral.tables.cells import is_number, is_text, number_ids, parse_integers
from gpuspectral.tables.edges import EdgeRows, check_spellings, read_edge_rows
from gpuspectral.tables.table import Table
from gpuspectral.tables.text import OWN_HEADER, advise_on_header, parse_text_table
from gpuspectral.tables.titles import SUMMARIES

# These patterns match the start of other formats that could be misread as edge lists. Each has its error message.
LOOKALIKES = {
    rb'\s*[\[{]\s*[{"]': "this is JSON; load it as a table, such as with pandas.read_json, and pass that to as_graph",
    rb"0\n\s*\d+\s+\d+\n\s*[01]\s+[01]{1,3}\n": "this is a Scotch graph; convert it to METIS's format with gcv -oc",
}
# A first row that shares no name with the other rows is suspected of being a header only if at least this many follow.
LEAST_TELLING_ROWS = 4
# SNAP and KONECT give the number of edges in a comment.
DECLARED_EDGES = re.compile(rb"\A(?:#.*\n)*?# Nodes: *\d+\s+Edges: *(\d+)|\A% ?(?:a?sym|bip) .*\n% ?(\d+)")
ANY_ROW_COUNT = range(2**63)
BIPARTITE = re.compile(rb"% ?bip\s")  # KONECT numbers each side of such a graph from 1.
SIZE_LINE = re.compile(rb"(?:[ \t]*(?:[#%].*)?\n)*[ \t]*(\d{1,18}(?:[ \t,;]+\d{1,18}){0,2})[ \t]*\n")


def read(request: FileRequest) -> Source:
    if request.format == "parquet":
        return Source.of_rows(read_edge_rows(read_parquet(request), request.columns, request.weights, parses_ids=True))
    data = read_text(request.path)
    if matrix_market.BANNER.match(data) and not request.is_format_given:
        request.refuse_table_options()
        return matrix_market.parse(data)
    table, declared, notes = parse_edge_table(data, request)
    check_declared_edges(declared, len(table))
    prefixes = "LR" if BIPARTITE.match(data) else None
    rows = read_edge_rows(table, request.columns, request.weights, True, prefixes)
    if request.columns is None:
        _check_last_row(table)
    if request.header is None and not table.titles and not prefixes:
        _check_first_row(table, rows)
    return Source.of_rows(rows._replace(names=unescape(rows.names), notes=rows.notes + notes))


def parse_edge_table(data: bytes, request: FileRequest) -> tuple[Table, range, tuple[str, ...]]:
    """Parse an edge list. Return the table, the numbers of rows that it may have, and notes on skipped lines."""
    for start, complaint in LOOKALIKES.items():
        if re.match(start, data):
            raise GraphError(complaint)
    if suffix_of(request.path) == ".sif" and request.columns is None and not OWN_HEADER.match(data):
        raise GraphError(
            f"a SIF file has a relation between its ends; if each line has one target, pass {option('columns', '1,3')}"
        )
    data, declared, notes = _strip_size_line(_strip_dictionaries(data) if data.endswith(b"}\n") else data, request)
    return parse_text_table(data, request.header, request.named_columns), declared, notes


def check_declared_edges(declared: range, row_count: int) -> None:
    if row_count not in declared:
        cause = "it is cut short, or that line must go" if row_count < declared.start else "correct or delete that line"
        raise GraphError(f"the file declares {declared.start:,} edges, but holds {row_count:,}; {cause}")


def read_parquet(request: FileRequest) -> Table:
    from pyarrow import parquet

    data = read_bytes(request.path)
    with report_parquet_errors():
        file = parquet.ParquetFile(pa.BufferReader(data))
        check_unpacked_size(request.path, estimate_unpacked_size(file))
        table = file.read()
        table.validate(full=True)
    return Table.of(table)


@contextlib.contextmanager
def report_parquet_errors() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise GraphError(f"this is not a valid Parquet file: {error}") from None


def estimate_unpacked_size(file: Any) -> int:
    """About how many bytes the table in a Parquet file takes."""
    groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
    return sum(max(group.total_byte_size, 8 * group.num_rows * group.num_columns) for group in groups)


def write(graph: Graph, file: BinaryIO, format: str) -> None:
    """Write each edge once. An isolated vertex is written as a loop, as reading drops a loop but keeps its vertex."""
    if graph.vertex_weights is not None:
        raise GraphError("an edge list cannot hold vertex weights; write METIS or .npz")
    csr, names = graph.csr, as_column(graph.names, format)
    if is_text(names):
        _check_names(names)
    rows, lone = csr.backend.entry_rows(csr), np.flatnonzero(csr.row_lengths == 0)
    once = rows < csr.neighbors
    columns = {
        "source": names.take(np.concatenate([rows[once], lone])),
        "target": names.take(np.concatenate([csr.neighbors[once], lone])),
    }
    # If a vertex is named "source" or "target", the header could be read as an edge. A column of weights rules that
    # out.
    if graph.weighted or (is_text(names) and any(pc.index(names, title).as_py() >= 0 for title in columns)):
        columns["weight"] = np.concatenate([csr.weights_at(np.flatnonzero(once)), np.zeros(len(lone))])
    if str(columns["source"][-1]).lower() in SUMMARIES:  # In the last row, it would be taken for a summary.
        columns = {title: column[::-1] for title, column in columns.items()}
    write_columns(columns, file, format)


def _strip_size_line(data: bytes, request: FileRequest) -> tuple[bytes, range, tuple[str, ...]]:
    """Remove a first line that gives the graph's size, if it cannot be an edge.

    Return the text, the numbers of rows that this line or a comment allows, and notes for the user. A size line may
    count an edge once that is listed in both directions.
    """
    if comment := DECLARED_EDGES.match(data):
        return data, range(int(comment[1] or comment[2]), ANY_ROW_COUNT.stop), ()
    if request.header is False or not (line := SIZE_LINE.match(data)):
        return data, ANY_ROW_COUNT, ()
    if request.header is None and not request.is_format_given and metis.looks_like_metis(data):
        raise GraphError(
            f"this looks like a METIS graph; pass {option('format', 'metis')}, or give the format edgelist if it is not"
        )
    sizes, below = re.findall(rb"\d+", line[1]), data[line.end() : line.end() + 4096].strip().split(b"\n")[0]
    width = len(re.findall(rb"[^\s,;]+", below))
    if width == len(sizes) or width < 2 or (len(sizes) > 1 and int(sizes[0]) < 2):
        return data, ANY_ROW_COUNT, ()
    declared, note = int(sizes[-1]) * (len(sizes) > 1), f"skipped the sizes {quote(line[1].decode())}"
    row_counts = range(declared, 2 * declared + 1) if declared else ANY_ROW_COUNT
    return data[: line.start(1)] + data[line.end(1) :], row_counts, (note,)


def _check_first_row(table: Table, rows: EdgeRows) -> None:
    """Refuse a first row that may not be an edge: numbers that could be the graph's size, or words like a header."""
    top, m = [str(column[0]) for column in table.columns], len(table) - 1
    if m >= LEAST_TELLING_ROWS and rows.names.dtype == object and not any(map(is_number, top)):
        uses = np.bincount(np.concatenate([rows.sources, rows.targets]))
        is_apart = (uses[rows.sources] == 1) & (uses[rows.targets] == 1)
        if is_apart[0] and not is_apart[1:].any():
            raise GraphError(
                f"{table.locate(0)}: only {quote(' '.join(top))} touches no other row; {advise_on_header()}"
            )
    if m and rows.names.dtype != object:
        greatest = rows.names[max(rows.sources[1:].max(), rows.targets[1:].max())]
        is_isolated = not any(
            (ends[1:] == end[0]).any() for ends, end in itertools.product((rows.sources, rows.targets), repeat=2)
        )
        check_first_numbers(table, m, len(rows.names), int(greatest), is_isolated)


def check_first_numbers(table: Table, m: int, n_ids: int, greatest: int, is_isolated: bool) -> None:
    """Refuse a first row that could number the columns, as pandas does, or count the vertices and edges.

    ``m`` rows follow, with ids up to ``greatest``. With ``is_isolated``, none of them has an id of the first row.
    """
    top = [str(column[0]) for column in table.columns]
    if m and is_isolated and top == list(map(str, range(len(top)))):
        raise GraphError(f"{table.locate(0)}: {quote(' '.join(top))} could number the columns; {advise_on_header()}")
    if m < 2 or not all(cell.isdecimal() for cell in top):
        return
    n, count = int(top[0]), int(top[-1])
    could_be_n = n >= greatest or n == n_ids - len(set(top[:2]))
    is_square = len(top) == 3 and top[0] == top[1]
    if could_be_n and (count in (m, 2 * m, m / 2) or (count > max(m, n) and (is_square or len(top) == 2 < m))):
        raise GraphError(
            f"{table.locate(0)}: {quote(' '.join(top))} could count the vertices and edges; {advise_on_header()}"
        )


def _check_last_row(table: Table) -> None:
    """Refuse a last row that starts with a word, such as "total", when all earlier vertex ids are integers."""
    m, last = len(table) - 1, str(table.columns[0][-1])
    is_wordy = last.lower() in SUMMARIES if table.titles else not is_number(last)
    if m > 1 and is_wordy and all(parse_integers(column[:m]) is not None for column in table.columns[:2]):
        raise GraphError(
            f"{table.locate(m)}: {quote(last)} follows vertices that are all numbers; "
            f"start the line with # if it is not an edge, or pass {option('columns', '1,2')} if it is"
        )


def _strip_dictionaries(data: bytes) -> bytes:
    """NetworkX ends each line with the edge's attributes, such as ``{'weight': 2}``. Only the weight is kept."""
    weighted = re.sub(rb"\{(?:.*, )?'weight': (?:np\.\w+\()?([^,})\n]+).*\}\n", rb"\1\n", data)
    return re.sub(rb"[ \t,;]\{(?:'.*)?\}\n", lambda m: b"\n" if weighted == data else m[0][:1] + b"1\n", weighted)


def _check_names(names: pa.Array) -> None:
    """Refuse vertex names that would not be read back unchanged from an edge list."""
    check_spellings(names)
    unfit = pc.or_(
        pc.match_substring_regex(names, r"^$|[\x00-\x1f]"), pc.not_equal(pc.utf8_trim_whitespace(names), names)
    )
    if pc.any(unfit).as_py():
        raise GraphError(f"an edge list cannot hold the name {quote(names.filter(unfit)[0])}; write .npz")
    if len(number_ids(pa.chunked_array([names]))[1]) < len(names):
        raise GraphError("an edge list cannot tell apart names that are the same as text or as integers; write .npz")
