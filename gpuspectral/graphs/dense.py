"""Building an adjacency directly from a nearly full matrix, without first listing its entries."""

import numpy as np

from gpuspectral.core.arrays import reduce_last_axis
from gpuspectral.core.csr import Array, Csr, backend_of, choose_offset_type

BAND = 64  # Rows are processed this many at a time, so that they and the matching columns stay in cache.


def build_dense_adjacency(matrix: Array) -> Csr:
    """Return ``(matrix + matrix.T) / 2`` without its diagonal. ``matrix`` must be float64, finite and not negative."""
    xp, n = backend_of(matrix).xp, len(matrix)
    columns, lengths, neighbors, weights = xp.arange(n, dtype=np.int32), [xp.zeros(1, np.int64)], [], []
    for first in range(0, n, BAND):
        rows = slice(first, first + BAND)
        band = xp.ascontiguousarray(matrix[:, rows].T)
        band += matrix[rows]
        band *= 0.5
        is_edge = (band > 0) & (columns != columns[rows, None])
        lengths.append(reduce_last_axis("sum", is_edge))
        neighbors.append(xp.broadcast_to(columns, band.shape)[is_edge])
        weights.append(band[is_edge])
    count = sum(map(len, neighbors))
    offsets = xp.cumsum(xp.concatenate(lengths)).astype(choose_offset_type(count))
    return Csr(offsets, xp.concatenate(neighbors), xp.concatenate(weights) if count else None)
