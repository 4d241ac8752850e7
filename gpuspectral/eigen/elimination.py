"""Exact elimination of vertices with one or two neighbours, which aggregation handles badly: roads, paths, trees."""

from dataclasses import dataclass

import numpy as np

from gpuspectral.core.csr import Array, Csr, backend_of, choose_offset_type
from gpuspectral.core.hashing import random_bits
from gpuspectral.graphs.structure import list_upper_edges

# A vertex is thin if it has one or two neighbours. With a smaller share of those, a round of elimination would remove
# too few to pay for its level.
LEAST_THIN_SHARE = 0.4
# The vertices to eliminate are a random independent set. One round of selection picks a third of the vertices of a
# path. Two rounds come close to the 43% that any number of rounds would reach.
SELECTION_ROUNDS = 2


@dataclass(frozen=True)
class Elimination:
    """The operators that link a level to its Schur complement, ``coarse``.

    They satisfy ``L⁻¹ b = interpolation · coarse⁻¹ · restriction · b + diagonal * b`` exactly.
    """

    interpolation: Csr
    restriction: Csr
    diagonal: Array
    kept: Array  # the fine number of each coarse vertex
    coarse: Csr


def find_thin_vertices(adjacency: Csr) -> Array:
    lengths = adjacency.row_lengths
    return adjacency.backend.xp.flatnonzero((lengths == 1) | (lengths == 2))


def eliminate(adjacency: Csr, thin: Array, pivots: Array, seed: int) -> Elimination | None:
    """Take the Schur complement over an independent set of thin vertices, or return None if there are too few."""
    backend, xp, n = adjacency.backend, adjacency.backend.xp, adjacency.n_rows
    if len(thin) < LEAST_THIN_SHARE * n:
        return None
    # These are the first and the last entry of each thin row. For a leaf they are the same entry.
    entries = xp.stack([adjacency.offsets.take(thin), adjacency.offsets.take(thin + 1) - 1])
    picked = _choose_independent(thin, adjacency.neighbors.take(entries), n, seed)
    gone, entries = thin.take(picked), entries.take(picked, axis=1)
    stays = xp.ones(n, bool)
    stays[gone] = False
    numbers = xp.cumsum(stays, dtype=np.int32) - 1
    ends, weights = numbers.take(adjacency.neighbors.take(entries)), adjacency.weights_at(entries)
    weights[1] *= entries[0] != entries[1]
    shares = weights / pivots.take(gone)

    first, second, old_weights = list_upper_edges(adjacency)
    old = xp.flatnonzero(stays.take(first) & stays.take(second))
    coarse = backend.assemble(
        n - len(gone),
        xp.concatenate([numbers.take(first.take(old)), ends[0]]),
        xp.concatenate([numbers.take(second.take(old)), ends[1]]),  # a leaf makes a loop, which is dropped
        xp.concatenate(
            [xp.ones(len(old)) if old_weights is None else old_weights.take(old), _join_in_series(weights, shares)]
        ),
        "sum",
    )
    interpolation = _build_interpolation(stays, numbers, gone, ends, shares, coarse.n_rows)
    diagonal = xp.zeros(n)
    diagonal[gone] = 1 / pivots.take(gone)
    return Elimination(interpolation, backend.transpose(interpolation), diagonal, xp.flatnonzero(stays), coarse)


def _join_in_series(weights: Array, shares: Array) -> Array:
    """The weight of the edge that replaces a vertex's two edges, as for conductances in series.

    It is kept positive, so that underflow cannot split a component.
    """
    return (weights[0] * shares[1]).clip(np.finfo(np.float64).tiny, None)


def _choose_independent(thin: Array, neighbors: Array, n: int, seed: int) -> Array:
    """Choose an independent set of thin vertices by Luby's algorithm, and return their positions in ``thin``.

    A vertex is picked if its random priority is above those of its thin neighbours.
    """
    xp = backend_of(thin).xp
    priorities = (random_bits(xp, len(thin), seed) >> np.uint64(33)).astype(np.int32)
    standing = xp.full(n, -1, np.int32)
    picked = xp.zeros(len(thin), bool)
    for _ in range(SELECTION_ROUNDS):
        standing[thin] = priorities
        picked |= priorities > xp.maximum(*standing.take(neighbors))
        taken = xp.zeros(n, bool)
        taken[thin] = picked
        blocked = taken.take(neighbors)
        priorities = xp.where(blocked[0] | blocked[1], np.int32(-1), priorities)
    return xp.flatnonzero(picked)


def _build_interpolation(stays: Array, numbers: Array, gone: Array, ends: Array, shares: Array, n_coarse: int) -> Csr:
    """A kept vertex copies its coarse value; an eliminated one takes a share of each neighbour's."""
    xp = backend_of(stays).xp
    count = len(stays) + len(gone)
    offsets = xp.zeros(len(stays) + 1, choose_offset_type(count))
    offsets[1:] = xp.cumsum(2 - stays.view(np.int8), dtype=offsets.dtype)
    columns, weights = xp.empty(count, np.int32), xp.ones(count)
    columns[offsets[:-1]] = numbers
    starts = offsets.take(gone)
    for side in (0, 1):
        columns[starts + side], weights[starts + side] = ends[side], shares[side]
    return Csr(offsets, columns, weights, n_coarse)
