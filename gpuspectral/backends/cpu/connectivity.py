"""Components, and the choice of edges to contract."""

import numpy as np

from gpuspectral.backends.cpu.matrices import CACHED_ENTRIES, entry_rows, take
from gpuspectral.core.csr import Array, Csr
from gpuspectral.core.hashing import random_bits
from gpuspectral.core.solver_types import LOG_SHIFT, NOISE_MULTIPLIER, Rating


def component_roots(adjacency: Csr, labels: Array | None = None) -> Array:
    """Repeatedly hook each tree to the adjacent tree with the smallest root, until no edge joins two trees."""
    if labels is None and adjacency.row_lengths.max() + adjacency.row_lengths.min() >= adjacency.n_rows - 1:
        # The component of the longest row leaves too few vertices for a second one, so the graph is connected.
        return np.zeros(adjacency.n_rows, np.int32)
    roots, rows, neighbors = np.arange(adjacency.n_rows, dtype=np.int32), entry_rows(adjacency), adjacency.neighbors
    if labels is not None:
        inner = np.flatnonzero((rows < neighbors) & (take(labels, rows) == take(labels, neighbors)))
        rows, neighbors = take(rows, inner), take(neighbors, inner)
    both_ways = labels is None
    while len(rows):
        np.minimum.at(roots, neighbors, rows)
        roots = find_roots(roots)
        rows, neighbors = take(roots, rows), take(roots, neighbors)
        open_edges = np.flatnonzero(rows < neighbors if both_ways else rows != neighbors)
        rows, neighbors = take(rows, open_edges), take(neighbors, open_edges)
        rows, neighbors = np.minimum(rows, neighbors), np.maximum(rows, neighbors)
        both_ways = False
    return roots


def strongest_neighbors(adjacency: Csr, rating: Rating) -> Array:
    rows, neighbors, weights = entry_rows(adjacency), adjacency.neighbors, adjacency.weights
    # An int64 key has the rating in its high half and the neighbour in its low half, so one maximum gives both.
    best = np.arange(adjacency.n_rows, dtype=np.int64) + np.iinfo(np.int64).min
    for first in range(0, len(rows), CACHED_ENTRIES):
        span = slice(first, first + CACHED_ENTRIES)
        here, there = rows[span], neighbors[span]
        keys = np.empty((len(here), 2), np.int32)
        keys[:, 0], keys[:, 1] = there, _rate(here, there, None if weights is None else weights[span], rating)
        np.maximum.at(best, here, keys.view("<i8")[:, 0])
    return best.astype(np.int32)


def _rate(here: Array, there: Array, weights: Array | None, rating: Rating) -> Array:
    """The ``Rating`` of the edges from ``here`` to ``there``, without ``bias[here]``, which is constant in a row."""
    salt = np.uint32(rating.salt)
    noise = here.view(np.uint32) ^ salt
    noise *= there.view(np.uint32) ^ salt
    noise *= np.uint32(NOISE_MULTIPLIER)
    noise >>= np.uint32(32 - rating.noise_bits)
    score = take(rating.bias, there)
    score += noise.view(np.int32)
    if weights is not None:
        score += (weights.view(np.int64) >> LOG_SHIFT).astype(np.int32)
    return score


def cut_trees(pointers: Array, period: int, seed: int) -> Array:
    vertices = np.arange(len(pointers), dtype=np.int32)
    pointers = np.where(take(pointers, pointers) == vertices, np.minimum(pointers, vertices), pointers)
    ancestors = take(take(pointers, pointers), pointers)
    lot = random_bits(np, len(pointers), seed) < np.uint64(2**64 // period)
    return np.where(lot & (take(pointers, ancestors) != ancestors), vertices, pointers)


def find_roots(pointers: Array) -> Array:
    while True:
        further = take(pointers, pointers)
        if np.array_equal(further, pointers):
            return further
        pointers = further
