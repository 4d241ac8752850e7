"""METIS graph files: a header ``n m [fmt [ncon]]``, then a line for each vertex that lists its neighbors from 1."""

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuspectral.core.csr import MAX_INT32
from gpuspectral.core.ranks import ALONE, Ranks
from gpuspectral.errors import GraphError, quote, warn
from gpuspectral.formats.files import FileRequest, read_text
from gpuspectral.formats.lines import Words, join_lines, split_lines
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.validation import Entries, Source, build_adjacency, check_vertex_count
from gpuspectral.spelling import option
from gpuspectral.tables.cells import EXACT_FLOATS, as_flags

HEADER = re.compile(r"([0-9]{1,18})\s+([0-9]{1,18})(?:\s+0*([01]{1,3})(?:\s+([0-9]{1,9}))?)?")


def _advise_edge_list() -> str:
    return f"if this is an edge list, pass {option('format', 'edgelist')}"


@dataclass(frozen=True)
class Header:
    place: str
    n: int
    m: int
    n_sizes: int  # 1 if each line opens with the vertex's size, which only communication volume would use
    n_vertex_weights: int
    stride: int  # 2 if a weight follows each neighbor


def read(request: FileRequest) -> Source:
    request.refuse_table_options()
    return parse(read_text(request.path))


def looks_like_metis(data: bytes) -> bool:
    """Whether a text under another suffix is a complete METIS graph, with each edge listed in both directions."""
    first = re.search(rb"^[ \t]*(\d+)", data, re.M)
    if first is None or not 1 < int(first[1]) < data.count(b"\n") <= 2 * int(first[1]) + 100:
        return False
    try:
        return parse(data).notes == ()
    except GraphError:
        return False


def parse(data: bytes) -> Source:
    header, source = parse_share(data)
    check_edge_count(header, len(source.entries.columns), lambda: build_adjacency(source.entries, False).n_entries // 2)
    return source


def parse_share(data: bytes, ranks: Ranks = ALONE, first_line: int = 0) -> tuple[Header, Source]:
    """Parse this MPI rank's consecutive lines of the file, which follow ``first_line`` earlier lines.

    Return the header and this rank's rows. Their column indices are global vertex numbers.
    """
    header, first, rows = _split_header_from_rows(split_lines(data), b"%" in data, ranks, first_line)
    lead = header.n_sizes + header.n_vertex_weights
    degrees, leftover = np.divmod(rows.counts - lead, header.stride)
    if (broken := (degrees < 0) | (leftover > 0)).any():
        row = int(broken.argmax())
        fault = f"the header promises {lead} vertex weights" if degrees[row] < 0 else "a neighbor has no weight"
        raise GraphError(f"{rows.locate_row(row)}: the line is short: {fault}")
    offsets = np.concatenate([[0], degrees.cumsum()])
    positions = _locate_neighbors(offsets, lead, header.stride) if lead or header.stride > 1 else None
    values = vertex_weights = None
    if positions is not None and header.stride > 1:
        values = rows.parse_numbers(positions + 1, pa.float64(), "weight")
    if header.n_vertex_weights:
        leading = (rows.offsets[:-1, None] + np.arange(header.n_sizes, lead)).ravel()
        vertex_weights = rows.parse_numbers(leading, pa.float64(), "vertex weight").reshape(-1, header.n_vertex_weights)
    entries = Entries(
        header.n, None, rows.parse_vertices(positions, header.n), values, offsets, rows.make_locator(positions)
    )
    is_both_ways = ranks.sum(len(entries.columns)) == 2 * header.m
    if is_both_ways and header.m:
        _check_last_edge(entries, first, ranks)
    notes = () if is_both_ways else ("some edges are listed one way only",)
    return header, Source(entries, np.arange(first + 1, first + len(offsets)), vertex_weights, notes=notes)


def write(graph: Graph, file: BinaryIO, format: str) -> None:
    csr, n = graph.csr, graph.n_vertices
    leading = np.empty((n, 0)) if graph.vertex_weights is None else graph.vertex_weights.reshape(n, -1)
    lead, stride = leading.shape[1], 1 + graph.weighted
    starts = stride * csr.offsets.astype(np.int64) + lead * np.arange(n + 1)
    words, positions = np.empty(starts[-1], np.int64), _locate_neighbors(csr.offsets, lead, stride)
    words[starts[:-1, None] + np.arange(lead)] = _to_integers(leading)
    words[positions] = csr.neighbors + 1
    if csr.weights is not None:
        words[positions + 1] = _to_integers(csr.weights)
    totals = [*leading.sum(axis=0), 0 if csr.weights is None else csr.weights.sum(dtype=np.float64)]
    if max(totals) > MAX_INT32:
        warn(
            f"the weights add up to {max(totals):,.0f}, which a default build of gpmetis would wrap around at 32 bits; "
            "scale them down, or build METIS with IDXTYPEWIDTH=64"
        )
    fmt = f" 0{lead > 0:d}{graph.weighted:d}" if lead or graph.weighted else ""
    file.write(f"{n} {graph.n_edges}{fmt}{f' {lead}' if lead > 1 else ''}\n".encode())
    file.write(join_lines(pa.array(words), starts))


def _split_header_from_rows(
    lines: pa.Array, has_comments: bool, ranks: Ranks, first_line: int
) -> tuple[Header, int, Words]:
    """Return the header, the global vertex number of this rank's first row, and this rank's rows.

    A blank line is an isolated vertex, except before the header and after the last vertex.
    """
    kept = np.flatnonzero(~as_flags(pc.starts_with(lines, "%")))
    if has_comments:
        lines = pc.replace_substring_regex(lines, r"\s*%.*", "")
    counts = ranks.gather_objects(len(kept))
    before, filled = sum(counts[: ranks.rank]), np.flatnonzero(as_flags(pc.binary_length(lines))[kept])
    own = [(before + int(i), lines[kept[i]].as_py(), f"line {first_line + kept[i] + 1}") for i in filled[:1]]
    tops = list(itertools.chain(*ranks.gather_objects(own)))
    if not tops:
        raise GraphError("the file is empty but for comments")
    start, header = tops[0][0] + 1, _parse_header(*tops[0][1:])
    check_vertex_count(-(-header.n // ranks.size))
    end = start + header.n
    if end > sum(counts):
        raise GraphError(
            f"{header.place}: the header promises {header.n:,} vertices, but only {sum(counts) - start:,} lines "
            "follow; the file is cut short, or has lost the blank lines of its isolated vertices"
        )
    if len(beyond := filled[filled >= end - before]):
        extra = first_line + kept[beyond[0]] + 1
        raise GraphError(
            f"line {extra}: more lines follow than the header's {header.n:,} vertices; {_advise_edge_list()}"
        )
    rows = Words.of(lines, kept[max(start - before, 0) : max(end - before, 0)])
    return header, min(max(before - start, 0), header.n), replace(rows, line_indices=first_line + rows.line_indices)


def _parse_header(line: str, place: str) -> Header:
    if not (match := HEADER.fullmatch(line)):
        raise GraphError(
            f"{place}: expected the header 'vertices edges [fmt [ncon]]', not {quote(line)}; {_advise_edge_list()}"
        )
    sizes, vertex_weights, edge_weights = map(int, (match[3] or "").zfill(3))
    ncon = max(int(match[4] or 1), 1)
    return Header(place, int(match[1]), int(match[2]), sizes, vertex_weights * ncon, 1 + edge_weights)


def _locate_neighbors(offsets: np.ndarray, lead: int, stride: int) -> np.ndarray:
    """Return each neighbor's index among all words. A line has ``lead`` words, then ``stride`` for each neighbor."""
    return stride * np.arange(offsets[-1]) + np.repeat(lead * np.arange(1, len(offsets)), np.diff(offsets))


def check_edge_count(header: Header, n_entries: int, count_edges: Callable[[], int]) -> None:
    """Refuse a file whose edges do not match the header's count, which means a wrong ``fmt`` or missing text.

    Edges that are listed in only one direction are accepted, as long as the header counts them.
    """
    if n_entries not in (2 * header.m, header.m) and (found := count_edges()) != header.m:
        raise GraphError(
            f"{header.place}: the header promises {header.m:,} edges, but the lines hold {found:,}; "
            "check that count, and that fmt says which weights the lines have"
        )


def _check_last_edge(entries: Entries, first: int, ranks: Ranks) -> None:
    """Detect a truncated file: its last entry must also be listed, with the same weight, at the edge's other end.

    This rank's rows begin with the vertex ``first``.
    """
    offsets: Any = entries.offsets
    index, own = len(entries.columns) - 1, None
    if index >= 0 and entries.locate:
        weight = None if entries.values is None else abs(entries.values[index])
        own = (
            first + int(offsets.searchsorted(index, "right")) - 1,
            int(entries.columns[index]),
            weight,
            entries.locate(index),
        )
    *_, (vertex, other, weight, place) = filter(None, ranks.gather_objects(own))
    if 0 <= (row := other - first) < len(offsets) - 1:
        mirrors = offsets[row] + np.flatnonzero(entries.columns[offsets[row] : offsets[row + 1]] == vertex)
        if not len(mirrors) or (entries.values is not None and weight not in abs(entries.values[mirrors])):
            raise GraphError(f"{place}: the last edge is not listed alike at its other end; the file may be cut short")


def _to_integers(weights: np.ndarray) -> np.ndarray:
    if (unfit := (weights != weights.round()) | (weights > EXACT_FLOATS)).any():
        raise GraphError(
            f"METIS files hold whole weights up to 2^53, not {weights[unfit][0]:g}; scale and round them, or write .npz"
        )
    return weights
