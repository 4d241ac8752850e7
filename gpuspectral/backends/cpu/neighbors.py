"""Searches among points: a k-d tree in few dimensions, and tiles of matrix products in many."""

import os
from typing import Any

import numpy as np

from gpuspectral.backends.cpu.inverted import search_approximately
from gpuspectral.backends.cpu.tiles import Tiles, compute_squared_distances
from gpuspectral.core.csr import Array
from gpuspectral.core.threads import count_threads, serialize_blas

TREE_DIMENSIONS = 8  # In more dimensions than this, a k-d tree visits so many leaves that matrix products are faster.
APPROXIMATED_POINTS = 5000  # Among fewer points than this, the exact search is as fast as the approximate one.
THREADED_QUERIES = 2000  # Fewer queries than this are answered in less time than threads take to start.
ASSUMED_MEMORY = 16 << 30  # This many bytes are assumed where the system does not say how much memory it has.


def nearest_points(points: Array, queries: Array, count: int, exact: bool = True) -> tuple[Array, Array]:
    if points.shape[1] > TREE_DIMENSIONS:
        if not exact and queries is points and len(points) >= APPROXIMATED_POINTS:
            with serialize_blas():
                if found := search_approximately(points, count):
                    return found
        return Tiles(points).find_nearest(queries, count)
    tree = _build_tree(points)
    order = tree.indices if queries is points else np.arange(len(queries))  # neighbouring queries share cached leaves
    workers = count_threads() if len(queries) > THREADED_QUERIES else 1
    distances, found = tree.query(queries[order], count, workers=workers)
    indices, squares = np.empty((len(queries), count), np.int32), np.empty((len(queries), count))
    indices[order], squares[order] = found.reshape(-1, count), distances.reshape(-1, count) ** 2
    return indices, squares


def close_pairs(points: Array, limit: float) -> tuple[Array, Array, Array]:
    if points.shape[1] > TREE_DIMENSIONS:
        return Tiles(points).close_pairs(limit)
    first, second = _build_tree(points).query_pairs(limit**0.5 * (1 + 1e-12), output_type="ndarray").T.astype(np.int32)
    squares = compute_squared_distances(points, first, points, second)
    kept = squares < limit
    return first[kept], second[kept], squares[kept]


def memory_size() -> int:
    try:
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    except (AttributeError, ValueError):
        return ASSUMED_MEMORY


def _build_tree(points: Array) -> Any:
    from scipy.spatial import KDTree  # slow to import, and most calls never need it

    return KDTree(points, leafsize=32, balanced_tree=False)
