"""DIMACS files: a line ``p kind n m``, then ``m`` edge lines ``a u v w`` or ``e u v``.

Files from the PACE challenge leave out the letter on the edge lines.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuspectral.errors import GraphError, quote
from gpuspectral.formats.files import FileRequest, check_declared_size, read_text
from gpuspectral.formats.lines import Words, split_lines
from gpuspectral.graphs.validation import Entries, Source
from gpuspectral.tables.cells import as_flags

PROBLEM = re.compile(r"p\s+(\S+)\s+([0-9]{1,18})\s+([0-9]{1,18})")
COLORING_PROBLEMS = ("edge", "edges", "col")
FLOW_PROBLEMS = ("max", "min", "asn", "sp")


def read(request: FileRequest) -> Source:
    request.refuse_table_options()
    lines = split_lines(read_text(request.path))
    letters = pc.utf8_slice_codeunits(lines, 0, 1)
    kept = np.flatnonzero(~as_flags(pc.is_in(letters, pa.array(["", "c", "n", "v"]))))
    if not len(kept):
        raise GraphError("the file is empty but for comments")
    place, first = f"line {kept[0] + 1}", lines[kept[0]].as_py()
    if not (match := PROBLEM.fullmatch(first)):
        raise GraphError(f"{place}: expected the header 'p sp VERTICES EDGES', not {quote(first)}")
    n, m = int(match[2]), int(match[3])
    line_count = len(kept) - 1
    count_error = GraphError(f"{place}: the header promises {m:,} edges, but {line_count:,} lines follow")
    # Some coloring instances count each edge both ways, although they list it once.
    is_halved = m == 2 * line_count > 0 and match[1] in COLORING_PROBLEMS
    if m != line_count and not is_halved:
        raise count_error
    check_declared_size(n, m)
    rows = Words.of(pc.ascii_ltrim(lines, "ae \t"), kept[1:])
    width = 3 if m and rows.counts[0] > 2 else 2
    if (broken := rows.counts != width).any():
        row = int(broken.argmax())
        expected = "two vertices and a weight" if width == 3 else "two vertices"
        raise GraphError(f"{rows.locate_row(row)}: expected {expected}, not {quote(lines[kept[row + 1]])}")
    starts = rows.offsets[:-1]
    values = rows.parse_numbers(starts + 2, pa.float64(), "weight") if width == 3 else None
    entries = Entries(
        n, rows.parse_vertices(starts, n), rows.parse_vertices(starts + 1, n), values, locate=rows.locate_row
    )
    if is_halved:
        tails, heads = np.asarray(entries.rows, np.int64), np.asarray(entries.columns, np.int64)
        if np.isin(tails * n + heads, (heads * n + tails)[tails != heads]).any():
            raise count_error
    # Lines that start with "n" or "v" give vertex weights, except in flow problems, where they mark terminals or
    # supplies.
    weighed = np.flatnonzero(as_flags(pc.is_in(letters, pa.array(["n", "v"]))) & (match[1] not in FLOW_PROBLEMS))
    return Source(
        entries, np.arange(1, n + 1), _read_vertex_weights(Words.of(lines, weighed), n) if len(weighed) else None
    )


def _read_vertex_weights(rows: Words, n: int) -> np.ndarray:
    """Read the lines ``n vertex weight``. A vertex without such a line has weight 1."""
    if (rows.counts != 3).any():
        raise GraphError(f"{rows.locate_row(int((rows.counts != 3).argmax()))}: expected 'n VERTEX WEIGHT'")
    weights, starts = np.ones(n), rows.offsets[:-1]
    weights[rows.parse_vertices(starts + 1, n)] = rows.parse_numbers(starts + 2, pa.float64(), "vertex weight")
    return weights
