"""Graphs from point clouds under a Gaussian kernel."""

import dataclasses
import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from gpuspectral.backends.devices import CPU
from gpuspectral.backends.protocol import Backend
from gpuspectral.core.arrays import reduce_last_axis
from gpuspectral.core.csr import Array, backend_of
from gpuspectral.core.hashing import random_uniform
from gpuspectral.errors import GraphError
from gpuspectral.graphs.dense import build_dense_adjacency
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.groups import integer_sums
from gpuspectral.graphs.naming import read_row_names
from gpuspectral.graphs.points import (
    Points,
    as_point_array,
    find_distinct_points,
    find_nearest,
    prepare_points,
    run_on_points,
)
from gpuspectral.graphs.sparse_points import count_close_sparse, find_close_sparse_pairs
from gpuspectral.options import check_real
from gpuspectral.results import ProgressCallback, report

NEGLIGIBLE = 1e-12  # A pair of points with a smaller weight than this, at 5.3 sigma, gets no edge.
# In many dimensions, even a point's nearest neighbours can fall below NEGLIGIBLE. So each point keeps LEAST_NEIGHBORS
# neighbours anyway, unless their weights are below LEAST_WEIGHT, which is near the end of float64's range.
LEAST_NEIGHBORS, LEAST_WEIGHT = 10, 1e-300
# The default sigma is the median distance from a point to its k-th nearest neighbour, for this k. That distance spans
# the gaps within a cluster, and seldom those between clusters.
SIGMA_NEIGHBOR = 7
SIGMA_SAMPLE = 2048  # That median is taken over this many points, and is then within a few percent of the true one.
SIZE_SAMPLE = 128  # The graph's size is estimated from the edges of this many points.
SIZE_TILE = 1 << 14  # That sample is compared with this many points at a time.
FULL_SHARE = 0.15  # If more than this fraction of all pairs are edges, the dense kernel matrix is computed.
# The dense kernel matrix is used only if every point's squared distance from the mean is at most this many times
# sigma². Its entries are then accurate to 11 digits despite cancellation.
MOST_SQUARED_WIDTHS = 1e4
BYTES_PER_EDGE = 128  # An edge takes this much memory at the peak of assembly, which also leaves room to solve.


def gaussian_graph(
    points: Any, *, sigma: float | None = None, device: str = "auto", progress: ProgressCallback = None
) -> Graph:
    """Join points at distance ``d`` with the weight ``exp(-d² / sigma²)``.

    Weights below 1e-12 are left out, except those to a point's ten nearest neighbours.

    Parameters
    ----------
    points : array or sparse matrix of shape (n, dimensions)
        One point a row.
    sigma : float, optional
        The kernel's width. By default it is the median distance from a distinct point to its seventh neighbour.
    device : {"auto", "cpu", "cuda", "cuda:N"}
        Where to compute. The result lives where the input lives.
    progress : callable, optional
        Receives a `Progress` record at each stage.

    Returns
    -------
    Graph

    Raises
    ------
    GraphError
        If a coordinate is not finite, or the graph would not fit in the device's memory. ``knn_graph`` always fits.

    Examples
    --------
    >>> gaussian_graph([[0], [1], [50]], sigma=1).degrees.round(3)
    array([0.368, 0.368, 0.   ])
    """
    width = None if sigma is None else check_real("sigma", sigma, 0, above=True)
    graph = build_kernel_graph(as_point_array(points), width, device, progress, "use knn_graph, or a smaller sigma")
    return dataclasses.replace(graph, ids=read_row_names(points))


def build_kernel_graph(
    array: Points, sigma: float | None, device: str, progress: ProgressCallback, advice: str
) -> Graph:
    """Build the graph of `gaussian_graph` from the output of ``as_point_array``.

    ``advice`` ends the error message if the graph would not fit in memory.
    """

    def compute(array: Points) -> Graph:
        backend, (points, bits) = CPU.backend if sp.issparse(array) else backend_of(array), prepare_points(array)
        xp, (distinct, first_copies) = backend.xp, find_distinct_points(points)
        variance = _choose_variance(backend, distinct) if sigma is None else _scale_variance(sigma, bits)
        limit = -math.log(NEGLIGIBLE) * variance
        close_share = _estimate_close_share(backend, points, limit)
        _check_fit(backend, points.shape[0], close_share, advice)
        report(progress, "finding neighbours", 0)
        if close_share > FULL_SHARE and (matrix := _compute_kernel_matrix(backend, points, variance)) is not None:
            report(progress, "assembling", 0)
            return Graph(build_dense_adjacency(matrix), first_copies=first_copies)
        pairs = find_close_sparse_pairs(points, limit) if sp.issparse(points) else backend.close_pairs(points, limit)
        if extra := _find_far_neighbors(backend, points, pairs, limit, -math.log(LEAST_WEIGHT) * variance):
            pairs = tuple(xp.concatenate(both) for both in zip(pairs, extra))
        report(progress, "assembling", 0)
        weights = xp.exp(pairs[2] / -variance) if len(pairs[2]) else None
        return Graph(backend.assemble(points.shape[0], pairs[0], pairs[1], weights, "max"), first_copies=first_copies)

    return run_on_points(array, device, compute, progress)


def _compute_kernel_matrix(backend: Backend, points: Points, variance: float) -> Array | None:
    """Compute all weights by one matrix product. Return None if the points are sparse or that would be inaccurate."""
    if sp.issparse(points):
        return None
    xp, scaled = backend.xp, (points - points.mean(axis=0)) / math.sqrt(variance)
    lengths = (scaled * scaled).sum(axis=1, keepdims=True)
    if float(lengths.max()) > MOST_SQUARED_WIDTHS:
        return None
    ones, count = xp.ones_like(lengths), min(LEAST_NEIGHBORS, len(points) - 1)
    matrix = xp.concatenate([2 * scaled, -lengths, ones], axis=1) @ xp.concatenate([scaled, ones, -lengths], axis=1).T
    is_kept = matrix > math.log(NEGLIGIBLE)
    lonely = xp.flatnonzero(reduce_last_axis("sum", is_kept) <= count)
    if len(lonely):
        rows = matrix.take(lonely, axis=0)
        is_kept[lonely] = rows >= xp.maximum(xp.sort(rows, axis=1)[:, -1 - count, None], math.log(LEAST_WEIGHT))
        is_kept[:, lonely] |= is_kept.take(lonely, axis=0).T
    xp.exp(matrix, out=matrix)
    matrix *= is_kept
    return matrix


def _find_far_neighbors(
    backend: Backend, points: Points, pairs: tuple[Array, ...], limit: float, outer_limit: float
) -> tuple[Array, ...] | None:
    """Find extra pairs for the points that have fewer than ``LEAST_NEIGHBORS`` neighbours in ``pairs``.

    These are their nearest neighbours at squared distances from ``limit`` up to ``outer_limit``. Return both ends and
    the squared distances, or None if no point needs more.
    """
    xp, n = backend.xp, points.shape[0]
    count = min(LEAST_NEIGHBORS, n - 1)
    lonely = xp.flatnonzero(integer_sums(pairs[0], n) + integer_sums(pairs[1], n) < count)
    if not len(lonely):
        return None
    indices, squares = (rows.ravel() for rows in find_nearest(points, points[lonely], count + 1))
    kept = xp.flatnonzero((squares >= limit) & (squares < outer_limit))
    return lonely.take(kept // (count + 1)).astype(np.int32), indices.take(kept), squares.take(kept)


def _scale_variance(sigma: float, bits: int) -> float:
    """``(sigma / 2**bits)²``, held to a range that neither overflows nor changes any weight."""
    fraction, exponent = math.frexp(sigma)
    return math.ldexp(fraction, min(max(exponent - bits, -500), 50)) ** 2


def _choose_variance(backend: Backend, distinct: Points) -> float:
    """Return the default sigma²: the median squared distance to the ``SIGMA_NEIGHBOR``-th neighbour, over a sample."""
    count = min(1 + SIGMA_NEIGHBOR, distinct.shape[0])
    reach = backend.to_host(
        find_nearest(distinct, _draw_sample(backend, distinct, SIGMA_SAMPLE), count)[1][:, -1].copy()
    )
    return float(np.median(reach)) or 1.0


def _estimate_close_share(backend: Backend, points: Points, limit: float) -> float:
    """Estimate from a sample the fraction of all pairs whose squared distance is below ``limit``."""
    sample = _draw_sample(backend, points, SIZE_SAMPLE)
    close = (count_close_sparse if sp.issparse(points) else _count_close)(points, sample, limit)
    return close / (sample.shape[0] * points.shape[0])


def _check_fit(backend: Backend, n: int, close_share: float, advice: str) -> None:
    """Raise if a graph that joins the fraction ``close_share`` of all pairs of ``n`` points would not fit in memory."""
    edges, room = (close_share * n - 1) * n / 2, backend.memory_size() // BYTES_PER_EDGE
    if edges > room:
        sizes = f"about {edges:.2g} edges, and memory holds about {room:.2g}"
        raise GraphError(f"this Gaussian graph would have {sizes}; {advice}")


def _count_close(points: Array, sample: Array, limit: float) -> int:
    """Count the pairs of a point and a sample point whose squared distance is at most ``limit``."""
    origin, close = sample.mean(axis=0), 0
    sample = sample - origin
    reach = limit - (sample * sample).sum(axis=1)
    for first in range(0, len(points), SIZE_TILE):
        tile = points[first : first + SIZE_TILE] - origin
        close += reduce_last_axis("sum", (tile * tile).sum(axis=1, keepdims=True) - 2 * tile @ sample.T <= reach).sum()
    return int(close)


def _draw_sample(backend: Backend, points: Points, size: int) -> Points:
    n = points.shape[0]
    return points if n <= size else points[(random_uniform(backend.xp, size, 0) * n).astype(np.int64)]
