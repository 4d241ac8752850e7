"""Halos: the vertices outside a part that touch it, of which a parallel program keeps ghost copies."""

import numpy as np

from gpuspectral.core.csr import Array, Csr, backend_of
from gpuspectral.graphs.structure import take_rows


def list_halos(adjacency: Csr, labels: Array, boundary: Array) -> tuple[Array, Array]:
    """All pairs of a vertex and another part that it touches, as two arrays in ascending order of vertex.

    Only the vertices in ``boundary``, which must be ascending, are examined.
    """
    backend, xp, rows = adjacency.backend, adjacency.backend.xp, take_rows(adjacency.with_weights(None), boundary)
    vertices, parts = boundary.take(backend.entry_rows(rows)), labels.take(rows.neighbors)
    crossing = xp.flatnonzero(parts != labels.take(vertices))
    return find_distinct_pairs(vertices.take(crossing), parts.take(crossing))


def find_halo(adjacency: Csr, labels: Array, part: int) -> Array:
    """The halo of one part, in ascending order, at a cost that depends little on the other parts' edges."""
    xp, is_inside = adjacency.backend.xp, labels == part
    is_touched = xp.zeros(len(labels), bool)
    is_touched[take_rows(adjacency.with_weights(None), xp.flatnonzero(is_inside)).neighbors] = True
    return xp.flatnonzero(is_touched & ~is_inside).astype(np.int32)


def find_distinct_pairs(firsts: Array, seconds: Array) -> tuple[Array, Array]:
    """The distinct pairs of non-negative int32 numbers, in ascending order."""
    xp = backend_of(firsts).xp
    keys = xp.sort((firsts.astype(np.int64) << 32) + seconds)
    is_new = xp.ones(len(keys), bool)
    is_new[1:] = keys[1:] != keys[:-1]
    keys = keys.take(xp.flatnonzero(is_new))
    return (keys >> 32).astype(np.int32), (keys & 0xFFFFFFFF).astype(np.int32)
