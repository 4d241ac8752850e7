"""Finding the pairs of cells that share a face, or some number of nodes.

Each cell lists a few subsets of its nodes as *keys*, and a sort brings equal keys together. So the work does not depend
on how many cells meet at one node. The blocks here have nodes that count from 0 to ``n_nodes - 1``.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpuspectral.core.arrays import all_of, any_of
from gpuspectral.core.csr import Array, backend_of
from gpuspectral.errors import GraphError
from gpuspectral.graphs.cell_types import Face
from gpuspectral.graphs.cells import Block
from gpuspectral.spelling import option

Pairs = tuple[Array, Array]  # These are the two ends, as int32. A pair may repeat, or join a cell to itself.
MOST_SUBSETS = 12  # With more keys than this per cell, prefix filtering is faster than sorting all the keys.
PAIRS_AT_A_TIME = 1 << 18  # Candidate pairs are checked this many at a time, which bounds the memory.
BYTES_PER_PAIR = 24  # Listing a pair and assembling it takes about this much memory.
NO_NODE = -1  # This takes the place of a node's repeats within a degenerate cell.


def pair_by_faces(blocks: list[Block], n_nodes: int) -> Pairs:
    """Find the pairs of cells that share a face: a point in one dimension, an edge in two, and a polygon in three.

    If the mesh has triangular faces, any three corners of a quadrilateral face count as a face. So a hexahedron is
    joined to two tetrahedra that stand on it, and a hexahedron collapsed to a wedge is joined across its triangles.
    """
    faces = [block.shape.faces for block in blocks if block.shape]
    size = min(len(face) for listed in faces for face in listed)
    if size == 4 and any(any_of(_blank_repeats(block.nodes[:, :8]) == NO_NODE) for block in blocks):
        size = 3
    subsets = [[subset for face in listed for subset in itertools.combinations(face, size)] for listed in faces]
    return _pair_by_subsets(blocks, subsets, n_nodes)


def pair_by_common_nodes(blocks: list[Block], n_common: int, n_nodes: int) -> Pairs:
    """The cells that share at least ``n_common`` distinct nodes. Every block's cells have that many nodes or more."""
    widths = [block.nodes.shape[1] for block in blocks]
    if n_common == 1 or math.comb(max(widths), n_common) <= MOST_SUBSETS:
        subsets = [list(itertools.combinations(range(width), n_common)) for width in widths]
        return _pair_by_subsets(blocks, subsets, n_nodes)
    # This is prefix filtering (Chaudhuri, Ganti and Kaushik, ICDE 2006). Sort each cell's nodes, rarest first. If two
    # cells share n_common nodes, the first shared node is not among the last n_common - 1 of either cell. So only the
    # earlier nodes are used as keys, and the resulting candidate pairs are then checked.
    backend = backend_of(blocks[0].nodes)
    frequencies = sum(backend.integer_sums(block.nodes.ravel(), n_nodes) for block in blocks)
    ranks = backend.xp.empty(n_nodes, np.int32)
    ranks[backend.sort_order(frequencies)] = backend.xp.arange(n_nodes, dtype=np.int32)
    blocks = [replace(block, nodes=_blank_repeats(ranks.take(block.nodes))) for block in blocks]
    prefixes = [[(position,) for position in range(width - n_common + 1)] for width in widths]
    return _check_candidates(blocks, _pair_by_subsets(blocks, prefixes, n_nodes), n_common)


def _blank_repeats(nodes: Array) -> Array:
    """Each row in ascending order, with ``NO_NODE`` in place of its repeats."""
    xp = backend_of(nodes).xp
    nodes = xp.sort(nodes, axis=1)
    is_repeat = nodes[:, 1:] == nodes[:, :-1]
    if any_of(is_repeat):
        nodes[:, 1:] = xp.where(is_repeat, np.int32(NO_NODE), nodes[:, 1:])
        nodes = xp.sort(nodes, axis=1)
    return nodes


def _pair_by_subsets(blocks: list[Block], subsets: Sequence[Sequence[Face]], n_nodes: int) -> Pairs:
    """Find the pairs of cells that have a key in common.

    ``subsets[b]`` lists the tuples of node positions that form the keys of block ``b``. All tuples have one length.
    """
    xp = backend_of(blocks[0].nodes).xp
    owners = xp.concatenate([block.vertices.repeat(len(listed)) for block, listed in zip(blocks, subsets)])
    columns = []
    for index in range(len(subsets[0][0])):
        positions = [xp.asarray([subset[index] for subset in listed]) for listed in subsets]
        columns.append(xp.concatenate([block.nodes.take(at, axis=1).ravel() for block, at in zip(blocks, positions)]))
    for end in range(len(columns), 1, -1):  # A bubble sort of whole columns is much faster than sorting short rows.
        for left, right in itertools.pairwise(range(end)):
            pair = columns[left], columns[right]
            columns[left], columns[right] = xp.minimum(*pair), xp.maximum(*pair)
    is_proper = columns[0] != NO_NODE
    for lower, higher in itertools.pairwise(columns):
        is_proper &= lower != higher
    if not all_of(is_proper):
        owners, columns = owners[is_proper], [column[is_proper] for column in columns]
    if not len(owners):
        return owners, owners
    order, equals_next = _sort_keys(columns, n_nodes)
    return _pair_within_runs(owners.take(order), equals_next)


def _sort_keys(columns: list[Array], n_nodes: int) -> tuple[Array, Array]:
    """An order in which equal keys are consecutive, and whether each key in that order equals the next.

    This is a radix sort whose digits hold as many nodes as fit in 63 bits beside a position. Sorting such integers is
    several times faster than ``argsort`` or ``lexsort``.
    """
    xp, count = backend_of(columns[0]).xp, len(columns[0])
    position_bits, node_bits = count.bit_length(), n_nodes.bit_length()
    per_digit = (63 - position_bits) // node_bits
    digits = [
        functools.reduce(lambda high, low: high.astype(np.int64) << node_bits | low, columns[first : first + per_digit])
        for first in range(0, len(columns), per_digit)
    ]
    positions, order = xp.arange(count), None
    for digit in reversed(digits):
        packed = (digit if order is None else digit.take(order)).astype(np.int64)
        packed <<= position_bits
        packed |= positions
        packed.sort()
        moves = packed & ((1 << position_bits) - 1)
        order = moves if order is None else order.take(moves)
    packed >>= position_bits
    equals_next = xp.zeros(count, bool)
    equals_next[:-1] = packed[1:] == packed[:-1]
    for digit in digits[1:]:
        in_order = digit.take(order)
        equals_next[:-1] &= in_order[1:] == in_order[:-1]
    return order, equals_next


def _pair_within_runs(owners: Array, equals_next: Array) -> Pairs:
    """List all pairs of ``owners`` in each run of equal keys: first those one position apart, then two, and so on."""
    backend = backend_of(owners)
    places = backend.xp.flatnonzero(equals_next)
    firsts, seconds = [owners.take(places)], [owners.take(places + 1)]
    while len(places := places[equals_next.take(places + len(firsts))]):
        if len(firsts) == 1:
            _check_room(equals_next)
        firsts.append(owners.take(places))
        seconds.append(owners.take(places + len(firsts)))
    return backend.xp.concatenate(firsts), backend.xp.concatenate(seconds)


def _check_room(equals_next: Array) -> None:
    """Refuse runs of equal keys whose pairs would fill the memory."""
    backend = backend_of(equals_next)
    lengths = backend.xp.diff(backend.xp.flatnonzero(~equals_next), prepend=-1).astype(np.float64)
    n_pairs = int((lengths * (lengths - 1)).sum()) // 2
    if n_pairs * BYTES_PER_PAIR > backend.memory_size():
        raise GraphError(
            f"{int(lengths.max()):,} cells meet in one place, and the mesh's {n_pairs:,} pairs of cells do not fit in "
            f"memory; raise {option('n_common')}, or pass {option('kind', 'nodal')}"
        )


def _check_candidates(blocks: list[Block], candidates: Pairs, n_common: int) -> Pairs:
    """Keep the ``candidates`` that share at least ``n_common`` nodes. No node may repeat within a cell."""
    backend, xp = backend_of(candidates[0]), backend_of(candidates[0]).xp
    n_cells = max(int(block.vertices.max()) for block in blocks) + 1
    block_of, row_of = xp.empty(n_cells, np.int32), xp.empty(n_cells, np.int32)
    for number, block in enumerate(blocks):
        block_of[block.vertices], row_of[block.vertices] = number, xp.arange(len(block.nodes), dtype=np.int32)

    def check_span(start: int) -> Array:
        first, second = (ends[start : start + PAIRS_AT_A_TIME] for ends in candidates)
        pairings, shared = block_of.take(first) * len(blocks) + block_of.take(second), xp.empty(len(first), np.int32)
        for pairing in xp.unique(pairings).tolist():
            chosen = xp.flatnonzero(pairings == pairing)
            left = blocks[pairing // len(blocks)].nodes.take(row_of.take(first.take(chosen)), axis=0)
            right = blocks[pairing % len(blocks)].nodes.take(row_of.take(second.take(chosen)), axis=0)
            shared[chosen] = _count_common(xp.ascontiguousarray(left.T), xp.ascontiguousarray(right.T))
        return shared >= n_common

    is_joined = xp.concatenate(backend.map_tasks(check_span, range(0, len(candidates[0]) or 1, PAIRS_AT_A_TIME)))
    return candidates[0][is_joined], candidates[1][is_joined]


def _count_common(left: Array, right: Array) -> Array:
    """How many nodes each column of ``left`` shares with the same column of ``right``."""
    xp = backend_of(left).xp
    is_shared = xp.zeros(left.shape, bool)
    for nodes in right:
        is_shared |= left == nodes
    return (is_shared & (left != NO_NODE)).astype(np.int32).sum(axis=0, dtype=np.int32)
