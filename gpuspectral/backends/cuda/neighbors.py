"""Exact searches among points: the k-d tree that ``kernels/neighbors.cu`` walks, in any number of dimensions."""

from dataclasses import dataclass
from typing import Any

import cupy
import numpy as np

from gpuspectral.backends.cuda.launch import THREADS, launch, load_kernel
from gpuspectral.core.arrays import make_sort_keys, reduce_last_axis
from gpuspectral.core.csr import Array
from gpuspectral.core.solver_types import bound_product_rounding

LEAF = 2 * THREADS  # A leaf of the k-d tree has this many points. It must match the kernels' ``LEAF``.
AXIS_SAMPLE = 16  # The axis of a split is chosen from one point in this many. The search is exact whatever the axis.
POSITION_BITS = 32  # A sort key has a point's coordinate in this many low bits, and its node above them.


@dataclass(frozen=True)
class Leaves:
    """Points in k-d order, as ``(leaves, dimensions, LEAF)``. Copies of the last one pad the last leaf."""

    order: Array
    coordinates: Array

    @staticmethod
    def of(points: Array) -> "Leaves":
        n, count = len(points), -(-len(points) // LEAF)
        positions = cupy.arange(n)
        order, padded = positions.astype(np.int32), cupy.minimum(cupy.arange(LEAF << _count_levels(count)), n - 1)
        for height in range(_count_levels(count), 0, -1):
            sample = points.take(order.take(padded[::AXIS_SAMPLE]), axis=0)
            sample = sample.reshape(-1, (LEAF << height) // AXIS_SAMPLE, points.shape[1])
            order = _sort_within_nodes(points, order, sample, positions // (LEAF << height))
        leaves = points.take(order.take(padded[: count * LEAF]), axis=0).reshape(count, LEAF, -1)
        return Leaves(order, cupy.ascontiguousarray(leaves.transpose(0, 2, 1)))

    def compute_boxes(self) -> tuple[Array, Array]:
        """The lower and upper corners of each node's bounding box.

        Node 1 is the root, and the children of node ``i`` are ``2i`` and ``2i + 1``.
        """
        count, dimensions, _ = self.coordinates.shape
        width = 1 << _count_levels(count)
        bounds = cupy.full((2, 2 * width, dimensions), np.inf)
        bounds[0, width : width + count] = self.coordinates.min(axis=2)
        bounds[1, width : width + count] = -self.coordinates.max(axis=2)
        while width > 1:
            children, width = bounds[:, width : 2 * width], width // 2
            bounds[:, width : 2 * width] = cupy.minimum(children[:, ::2], children[:, 1::2])
        return bounds[0], -bounds[1]


def nearest_points(points: Array, queries: Array, count: int, exact: bool = True) -> tuple[Array, Array]:
    tree = Leaves.of(points)
    groups, m = tree if queries is points else Leaves.of(queries), len(queries)
    squares, found = cupy.full((count, m), np.inf), cupy.zeros((count, m), np.int32)
    launch(load_kernel("neighbors", "nearest_points"), *_make_search_arguments(tree, groups), count, squares, found)
    indices, distances = cupy.empty((m, count), np.int32), cupy.empty((m, count))
    indices[groups.order], distances[groups.order] = tree.order.take(found).T, squares.T
    return indices, distances


def close_pairs(points: Array, limit: float) -> tuple[Array, Array, Array]:
    tree, counts = Leaves.of(points), cupy.zeros(len(points), np.int64)
    search: tuple[Any, ...] = (
        load_kernel("neighbors", "close_pairs"),
        *_make_search_arguments(tree, tree),
        float(limit),
        tree.order,
    )
    launch(*search, counts, None, None, None)
    ends = cupy.cumsum(counts)
    total = int(ends[-1])
    pairs = cupy.empty(total, np.int32), cupy.empty(total, np.int32), cupy.empty(total)
    if total:
        launch(*search, ends - counts, *pairs)
    return pairs


def memory_size() -> int:
    return int(cupy.cuda.runtime.memGetInfo()[1])


def _count_levels(n_leaves: int) -> int:
    return (n_leaves - 1).bit_length()


def _sort_within_nodes(points: Array, order: Array, sample: Array, nodes: Array) -> Array:
    """Sort ``order`` within each node of the tree, along the axis on which that node's ``sample`` varies most."""
    centres = sample.mean(axis=1)
    spreads = abs(sample - centres[:, None]).mean(axis=1)
    axes = reduce_last_axis("argmax", spreads).take(nodes)
    # Centring lets float32 tell a node's points apart, however far they lie from the origin.
    offsets = points[order, axes] - centres[nodes, axes]
    return order.take(cupy.argsort((nodes << POSITION_BITS) + make_sort_keys(offsets.astype(np.float32))))


def _make_search_arguments(tree: Leaves, groups: Leaves) -> tuple[Any, ...]:
    """The number of threads to launch, followed by the kernels' ``SEARCH_PARAMETERS``. ``groups`` has the queries."""
    queries, (n_leaves, dimensions, _) = groups.coordinates, tree.coordinates.shape
    shifted = (queries[:, :, :1] - queries).astype(np.float32)
    shifted *= 2
    sizes = (len(tree.order), len(groups.order), dimensions, _count_levels(n_leaves))
    slack = bound_product_rounding(dimensions, float(np.finfo(np.float32).eps))
    return (len(queries) * THREADS, *sizes, tree.coordinates, *tree.compute_boxes(), queries, shifted, slack)
