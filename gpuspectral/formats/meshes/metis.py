"""METIS mesh files: a header ``cells [ncon]``, then a line for each cell with its weights and its nodes from 1."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuspectral.errors import GraphError, quote
from gpuspectral.formats.lines import Words, split_lines
from gpuspectral.graphs.cells import Block
from gpuspectral.tables.cells import as_flags

HEADER = re.compile(r"([0-9]{1,18})(?:\s+([0-9]{1,9}))?")
# This maps METIS 4's cell types to their numbers of nodes. Type 4 is absent: read as four weights, it leaves a line
# with no nodes, which is already an error.
METIS_4_NODES = {1: 3, 2: 4, 3: 8}


def parse(data: bytes) -> tuple[list[Block], np.ndarray | None]:
    """The cells, and a row of weights for each if the file has them."""
    lines = split_lines(data)
    if b"%" in data:
        lines = pc.replace_substring_regex(lines, r"\s*%.*", "")
    filled = np.flatnonzero(as_flags(pc.binary_length(lines)))
    header, place = lines[filled[0]].as_py(), f"line {filled[0] + 1}"
    if not (match := HEADER.fullmatch(header)):
        raise GraphError(f"{place}: expected the header of a METIS mesh, 'cells [ncon]', not {quote(header)}")
    n_cells, n_weights = int(match[1]), int(match[2] or 0)
    if n_cells != len(filled) - 1:
        raise GraphError(f"{place}: the header promises {n_cells:,} cells, but {len(filled) - 1:,} lines follow")
    if not n_cells:
        raise GraphError("the mesh has no cells")
    rows = Words.of(lines, filled[1:])
    widths = rows.counts - n_weights
    if widths.min() < 1:
        raise GraphError(
            f"{rows.locate_row(int(widths.argmin()))}: the line is short: the header promises {n_weights} weights "
            "before the nodes. METIS 4 gave the cell type in that place; if this file does, delete it"
        )
    weights = None
    if n_weights:
        leading = (rows.offsets[:-1, None] + np.arange(n_weights)).ravel()
        weights = rows.parse_numbers(leading, pa.float64(), "cell weight").reshape(n_cells, n_weights)
    return [_read_block(rows, np.flatnonzero(widths == width), width) for width in np.unique(widths)], weights


def is_from_metis_4(blocks: list[Block], weights: np.ndarray | None) -> bool:
    """Whether the header's second number seems to be a cell type, so that the weights are really the first nodes."""
    if weights is None or len(blocks) > 1:
        return False
    if METIS_4_NODES.get(weights.shape[1]) != weights.shape[1] + blocks[0].nodes.shape[1]:
        return False
    rows = np.sort(np.hstack([weights, blocks[0].nodes]), axis=1)
    nodes = np.unique(rows)
    is_numbering = np.array_equal(nodes, np.arange(1, len(nodes) + 1))
    return is_numbering and bool((rows[:, 1:] != rows[:, :-1]).all())


def _read_block(rows: Words, cells: np.ndarray, width: int) -> Block:
    """The given ``cells``, whose lines end with ``width`` nodes."""
    positions = (rows.offsets[cells + 1, None] + np.arange(-width, 0)).ravel()
    nodes = rows.parse_numbers(positions, pa.int64(), "node")
    if nodes.min() < 1:
        place = rows.locate_word(positions[nodes.argmin()])
        raise GraphError(f"{place}: the node {nodes.min()} is below 1, where a METIS mesh starts to count")
    return Block(nodes.reshape(-1, width), cells.astype(np.int32))
