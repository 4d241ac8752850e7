"""MatrixMarket files, through ``scipy.io``."""

import io
import itertools
import re
from typing import BinaryIO

import numpy as np
import scipy.io
import scipy.sparse as sp

from gpuspectral.errors import GraphError, find_line_number, quote
from gpuspectral.formats.files import FileRequest, check_declared_size, read_text
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.sources import make_source
from gpuspectral.graphs.validation import Entries, Source
from gpuspectral.spelling import option

BANNER = re.compile(rb"%%?MatrixMarket[ \t]+matrix[ \t]+(coordinate|array)[ \t]+([\w-]+)[ \t]+([\w-]+).*", re.I)
FILLED_LINE = re.compile(rb"^[ \t]*[^%\s].*", re.M)
SIZES = re.compile(rb"\s*([0-9]{1,18})\s+([0-9]{1,18})(?:\s+([0-9]{1,18}))?\s*")
NUMERALS = b"0123456789+-.eE \t\n"
VALUES_PER_ENTRY = {b"pattern": 0, b"complex": 2}


def read(request: FileRequest) -> Source:
    request.refuse_table_options()
    return parse(read_text(request.path))


def parse(data: bytes) -> Source:
    if not (banner := BANNER.match(data)):
        raise GraphError(
            "line 1: expected a banner such as '%%MatrixMarket matrix coordinate real general'; "
            f"if this is an edge list, pass {option('format', 'edgelist')}"
        )
    layout, field, symmetry = (word.lower() for word in banner.groups())
    sparse = layout == b"coordinate"
    n, start = _read_sizes(data, sparse)
    _check_entries(data, start, 2 * sparse + VALUES_PER_ENTRY.get(field, 1))
    # SciPy gets a changed banner. "general" keeps a sparse file's entries in the order of its lines, for error
    # messages. "real" replaces "integer", under which 1.5 would be truncated to 1.
    words = (layout, b"real" if field == b"integer" else field, b"general" if sparse else symmetry)
    try:
        matrix = scipy.io.mmread(
            io.BytesIO(b"%%MatrixMarket matrix " + b" ".join(words) + data[banner.end() :]), spmatrix=False
        )
    except (ValueError, OverflowError) as error:
        raise GraphError(re.sub("^Line", "line", str(error))) from None

    def locate(index: int) -> str:
        line = next(itertools.islice(FILLED_LINE.finditer(data, start), index, None))
        return f"line {find_line_number(data, line.start())}"

    if sparse:
        entries = Entries(n, matrix.row, matrix.col, None if field == b"pattern" else matrix.data, locate=locate)
    else:
        entries = make_source(matrix).entries
    return Source(entries, np.arange(1, n + 1), directed=symmetry == b"general")


def write(graph: Graph, file: BinaryIO, format: str) -> None:
    if graph.vertex_weights is not None:
        raise GraphError("MatrixMarket files cannot hold vertex weights; write METIS or .npz")
    check_declared_size(graph.n_vertices, graph.n_edges)
    text = io.BytesIO()  # SciPy's writer needs to seek, which a compressed output file cannot do.
    scipy.io.mmwrite(
        text, sp.tril(graph.adjacency()), field="real" if graph.weighted else "pattern", symmetry="symmetric"
    )
    file.write(text.getbuffer())


def _read_sizes(data: bytes, sparse: bool) -> tuple[int, int]:
    """The number of vertices, and where the entries start."""
    if not (line := FILLED_LINE.search(data)):
        raise GraphError("the file is empty but for comments")
    place, sizes = f"line {find_line_number(data, line.start())}", SIZES.fullmatch(line[0])
    if not sizes or sparse != bool(sizes[3]):
        raise GraphError(f"{place}: expected 'rows columns{' entries' * sparse}', not {quote(line[0].decode())}")
    n, width = int(sizes[1]), int(sizes[2])
    if n != width:
        raise GraphError(f"{place}: an adjacency matrix must be square, not {n} by {width}")
    promised, held = int(sizes[3]) if sparse else n * (n - 1) // 2, data.count(b"\n", line.end() + 1)
    if promised > held:
        raise GraphError(f"{place}: the header promises {promised:,} entries, but only {held:,} lines follow")
    check_declared_size(n, promised)
    return n, line.end()


def _check_entries(data: bytes, start: int, width: int) -> None:
    """Refuse entries that SciPy would silently misread. Each line should hold ``width`` numbers.

    SciPy stops reading a line at the first unexpected character, so ``1,5`` would pass as 1.
    """
    first = FILLED_LINE.search(data, start)
    position = first.start() if first and len(first[0].split()) != width else -1
    if position < 0 and (strays := data[start:].translate(None, NUMERALS)):
        position = data.index(strays[:1], start)
    if position < 0 and re.search(rb"[eE+-]\s*\Z", data[-64:]):  # The file was cut off inside a number.
        position = len(data.rstrip()) - 1
    if position >= 0:
        line = data[data.rfind(b"\n", 0, position) + 1 : data.index(b"\n", position)].decode()
        raise GraphError(
            f"line {find_line_number(data, position)}: the banner promises {width} finite numbers, not {quote(line)}"
        )
