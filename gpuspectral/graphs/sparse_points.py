"""Brute-force neighbour searches on the host, for sparse points with too many dimensions to make dense, as in text."""

from collections.abc import Iterator
from typing import Any

import numpy as np

BLOCK_PAIRS = 1 << 22  # At most this many distances are held at a time.


def find_nearest_sparse(points: Any, queries: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Do what the backend's ``nearest_points`` does, for SciPy CSR arrays."""
    indices = np.concatenate(
        [
            squares.argpartition(count - 1, axis=1)[:, :count].astype(np.int32)
            for squares in _stream_distances(points, queries)
        ]
    )
    squares = np.column_stack([((queries - points[column]) ** 2).sum(axis=1) for column in indices.T])
    order = squares.argsort(axis=1, kind="stable")
    return np.take_along_axis(indices, order, axis=1), np.take_along_axis(squares, order, axis=1)


def find_close_sparse_pairs(points: Any, limit: float) -> tuple[np.ndarray, ...]:
    """Do what the backend's ``close_pairs`` does, for a SciPy CSR array."""
    pieces, first = [], 0
    for squares in _stream_distances(points, points):
        rows, columns = np.nonzero(np.triu(squares < limit, first + 1))
        pieces.append(((first + rows).astype(np.int32), columns.astype(np.int32), squares[rows, columns]))
        first += len(squares)
    return tuple(map(np.concatenate, zip(*pieces)))


def count_close_sparse(points: Any, queries: Any, limit: float) -> int:
    return sum(int((squares < limit).sum()) for squares in _stream_distances(points, queries))


def _stream_distances(points: Any, queries: Any) -> Iterator[np.ndarray]:
    """The squared distances to all points, for a few queries at a time."""
    columns, lengths, height = points.T.tocsr(), (points**2).sum(axis=1), max(BLOCK_PAIRS // points.shape[0], 1)
    for first in range(0, queries.shape[0], height):
        block = queries[first : first + height]
        squares = (-2 * block @ columns).toarray()
        squares += lengths
        squares += (block**2).sum(axis=1)[:, None]
        yield np.maximum(squares, 0, out=squares)
