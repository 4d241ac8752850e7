"""Nearest-neighbour graphs from point clouds."""

import dataclasses
from typing import Any

import numpy as np

from gpuspectral.core.csr import Array, Csr, backend_of, number_roots
from gpuspectral.core.hashing import random_uniform
from gpuspectral.errors import GraphError
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.groups import membership
from gpuspectral.graphs.naming import read_row_names
from gpuspectral.graphs.points import (
    METRICS,
    Points,
    as_point_array,
    find_distinct_points,
    find_nearest_others,
    prepare_points,
    run_on_points,
)
from gpuspectral.options import check_choice, check_integer
from gpuspectral.results import ProgressCallback, report
from gpuspectral.spelling import option

# This factor in the exponent gives a point's farthest neighbour a weight of about 5%, so that an accidental edge
# between two clusters is cheap to cut.
SHARPNESS = 3.0
# No neighbour weighs under exp(-4), which is 2%. Otherwise a few outliers would be cheaper to cut off than a cluster.
LARGEST_EXPONENT = 4.0
# A duplicated point is joined to its next copy, and to this many random copies. The random edges keep the copies from
# forming a long cycle, which would be cheap to cut.
RANDOM_COPIES = 3


def knn_graph(
    points: Any,
    n_neighbors: int = 10,
    *,
    metric: str = "euclidean",
    exact: bool = True,
    device: str = "auto",
    progress: ProgressCallback = None,
) -> Graph:
    """Join each point to its nearest neighbours.

    Neighbours at distance ``d`` weigh ``exp(-3 d² / (r_i r_j))``, and at least ``exp(-4)``, where ``r`` is a point's
    distance to its farthest neighbour. So units do not matter. An edge that only one end chose weighs half.
    Equal points count as one neighbour, are joined to each other as well, and get one label from ``cluster``.

    Parameters
    ----------
    points : array or sparse matrix of shape (n, dimensions)
        One point a row.
    n_neighbors : int
        How many neighbours each point chooses.
    metric : {"euclidean", "cosine"}
        The distance.
    exact : bool
        If false, up to a tenth of the neighbours may be missed where that is faster: among many points in many
        dimensions, on the CPU.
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
        If a coordinate is not finite, or there are too few points.

    Examples
    --------
    >>> knn_graph([[0, 0], [0, 1], [5, 5], [5, 7]], 1)
    Graph(n_vertices=4, n_edges=2, weighted=True, device='cpu')
    """
    check_choice("metric", metric, METRICS)
    count, array = check_integer("n_neighbors", n_neighbors, 1), as_point_array(points)
    if count >= (n := array.shape[0]):
        raise GraphError(
            f"{option('n_neighbors', count)} needs at least {count + 1} points, not {n}; lower {option('n_neighbors')}"
        )

    def compute(array: Points) -> Graph:
        report(progress, "finding neighbours", 0)
        distinct, first_copies = find_distinct_points(prepare_points(array, metric)[0])
        neighbors = find_nearest_others(distinct, min(count, distinct.shape[0] - 1), bool(exact))
        report(progress, "assembling", 0)
        return build_neighbor_graph(*neighbors, first_copies)

    return dataclasses.replace(run_on_points(array, device, compute, progress), ids=read_row_names(points))


def build_neighbor_graph(indices: Array, squares: Array, first_copies: Array | None = None) -> Graph:
    """Build the weighted graph from the result of a nearest-neighbour search among distinct points.

    Row ``i`` of the int32 ``indices`` lists the neighbours of distinct point ``i``, nearest first, and ``squares`` has
    their squared distances. If there were duplicates, ``first_copies`` maps every point to its first copy, and the
    graph has a vertex for every point.
    """
    backend, xp = backend_of(indices), backend_of(indices).xp
    reach = xp.sqrt(squares[:, -1]) if indices.size else xp.zeros(len(indices))
    scales = reach[:, None] * reach.take(indices)
    if first_copies is None:
        weights = weigh_neighbors(squares, scales)
    else:
        places, n_places = number_roots(first_copies)
        copies = membership(places, n_places)
        weights = weigh_neighbors(squares, scales, copies.row_lengths[:, None]).take(places, axis=0)
        indices = _link_copies(copies, places, indices.take(places, axis=0))
        weights = xp.concatenate([weights, xp.ones((len(places), 1 + RANDOM_COPIES))], axis=1)
    n, count = indices.shape
    sources = xp.arange(n, dtype=np.int32).repeat(count)
    return Graph(backend.assemble(n, sources, indices.ravel(), weights.ravel(), "mean"), first_copies=first_copies)


def _link_copies(copies: Csr, places: Array, targets: Array) -> Array:
    """Choose each point's neighbours when some points are duplicates.

    ``places`` maps each point to its distinct point, and ``copies`` lists the copies of each distinct point. A point
    gets a random copy of each distinct point in its row of ``targets``, then ``RANDOM_COPIES`` random copies of itself,
    and last its own next copy.
    """
    xp, n = copies.backend.xp, len(places)
    targets = xp.concatenate([targets, places.repeat(RANDOM_COPIES + 1).reshape(n, -1)], axis=1)
    starts, lengths = copies.offsets.take(targets), copies.row_lengths.take(targets)
    steps = (random_uniform(xp, targets.size, 0).reshape(n, -1) * lengths).astype(np.int64)
    positions = xp.empty(n, np.int64)
    positions[copies.neighbors] = xp.arange(n)
    steps[:, -1] = (positions - starts[:, -1] + 1) % lengths[:, -1]
    return copies.neighbors.take(starts + steps)


def weigh_neighbors(squares: Array, scales: Array, n_copies: Array | None = None) -> Array:
    """Turn squared distances into Gaussian weights with local ``scales``, which may be zero. Equal points get 1.

    The lower limit on a weight is divided by ``n_copies``, so that many copies of an outlier are not tied strongly to
    the other points just by their number.

    The local scaling is from Zelnik-Manor and Perona, "Self-tuning spectral clustering", NeurIPS 2004.
    """
    xp = backend_of(squares).xp
    largest = LARGEST_EXPONENT + (0 if n_copies is None else xp.log(n_copies))
    scales = xp.maximum(scales, squares * (SHARPNESS / largest))
    return xp.exp(-SHARPNESS * (squares / (scales + (scales == 0))))
