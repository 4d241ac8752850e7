"""Checking point clouds, and finding neighbours in them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp

from gpuspectral.backends.costs import NEIGHBORS
from gpuspectral.backends.devices import CPU, device_of
from gpuspectral.backends.dispatch import choose_device, dispatch
from gpuspectral.core.arrays import any_of, find_first, is_device_sparse, reduce_last_axis
from gpuspectral.core.csr import Array, backend_of
from gpuspectral.core.hashing import random_uniform
from gpuspectral.errors import GraphError
from gpuspectral.graphs.sparse_points import find_nearest_sparse
from gpuspectral.graphs.validation import check_numbers, check_vertex_count, is_tensor
from gpuspectral.options import check_choice
from gpuspectral.results import ProgressCallback
from gpuspectral.spelling import option

T = TypeVar("T")
Points = Any  # an array with one point a row; on the host it may be a SciPy ``csr_array``
METRICS = ("euclidean", "cosine")
# When a device is chosen, each point counts as at least this many graph entries. A neighbour search costs more than
# that, so the estimate never moves work to a GPU too early.
ENTRIES_PER_POINT = 20
# In many dimensions the search compares all pairs. Beyond this many points, the estimated cost per point therefore
# grows with their number.
PAIRWISE_POINTS = 20_000
DENSE_SHARE = 0.05  # Sparse points are made dense if at least this fraction of their coordinates is stored.


@dataclass(frozen=True)
class Neighbors:
    """Each query's nearest points and their squared distances, as rows, nearest first."""

    indices: Array
    squares: Array


def as_dense_or_scipy(data: Any) -> Any:
    """``data``, made dense if it is a sparse matrix of CuPy's or of torch's."""
    if is_device_sparse(data):
        with device_of(data.data).activate():
            return data.toarray()
    return data.to_dense() if is_tensor(data) and "sparse" in str(data.layout) else data


def as_point_array(data: Any) -> Points:
    """Return ``data`` as an array with one point per row, on its own device. ``prepare_points`` checks the values."""
    data = as_dense_or_scipy(data)
    if sp.issparse(data) and data.ndim == 2 and data.nnz < DENSE_SHARE * math.prod(data.shape):
        points = sp.csr_array(data)
    else:
        points = check_numbers(data.toarray() if sp.issparse(data) else data, "points")
    if points.dtype.kind not in "biuf":
        raise GraphError(f"points must be real numbers, not {points.dtype}")
    if points.ndim != 2 or not all(points.shape):
        advice = "; for points on a line use points.reshape(-1, 1)" if points.ndim == 1 and points.size else ""
        raise GraphError(f"points must have shape (points, coordinates), both at least 1, not {points.shape}{advice}")
    check_vertex_count(points.shape[0])
    return points


def run_on_points(points: Points, device: str, compute: Callable[[Points], T], progress: ProgressCallback = None) -> T:
    """Run ``compute`` on the chosen device, and return its result on the device of ``points``.

    ``points`` must come from ``as_point_array``. Sparse points are always processed on the host.
    """
    if sp.issparse(points):
        choose_device(device, CPU, 0)  # This only checks the name.
        return compute(points)
    size = len(points) * max(points.shape[1], ENTRIES_PER_POINT)
    work = NEIGHBORS.scale_to(len(points), per=PAIRWISE_POINTS) if points.shape[1] > ENTRIES_PER_POINT else NEIGHBORS
    return dispatch(lambda target: compute(target.put(points)), device, device_of(points), size, work, progress)


def prepare_points(points: Points, metric: str = "euclidean") -> tuple[Points, int]:
    """Return a checked, rescaled float64 copy of the points for the neighbour search, and an exponent ``bits``.

    Under ``"euclidean"`` the points are divided by ``2**bits``, which brings every coordinate below 1 in magnitude.
    Under ``"cosine"``, ``bits`` is 0 and they are projected onto the unit sphere, where a squared distance is twice the
    cosine distance.
    """
    check_choice("metric", metric, METRICS)
    is_sparse = sp.issparse(points)
    xp = np if is_sparse else backend_of(points).xp
    points = points.astype(np.float64) if is_sparse else xp.array(points, np.float64, order="C")
    if is_sparse:
        points.sum_duplicates()
    values = points.data if is_sparse else points
    largest = float(xp.maximum(points.max(), -points.min()))
    if not math.isfinite(largest):
        index = int(find_first(~xp.isfinite(values)))
        place = [int(axis[index]) for axis in points.tocoo().coords] if is_sparse else divmod(index, points.shape[1])
        value = float(values.ravel()[index])
        raise GraphError(f"coordinate {place[1]} of point {place[0]} is {value}; points must be finite")
    if metric == "euclidean":
        bits = math.frexp(largest)[1]
        xp.ldexp(values, np.int32(-bits), out=values)
        return _center_full_columns(points) if is_sparse else points, bits

    def divide_rows(divisors: Array) -> None:
        values[...] /= divisors.repeat(np.diff(points.indptr)) if is_sparse else divisors[:, None]

    peaks = abs(points).max(axis=1)
    peaks = peaks.toarray().ravel() if is_sparse else peaks
    if not peaks.min():
        raise GraphError(
            f"point {int(peaks.argmin())} is zero, so it has no direction for {option('metric', 'cosine')}"
        )
    divide_rows(peaks)
    divide_rows(xp.sqrt((points * points).sum(axis=1)))
    return _center_full_columns(points) if is_sparse else points, 0


def _center_full_columns(points: Points) -> Points:
    """Shift each fully stored column of sparse ``points`` so that its first value is zero, in place.

    Distances do not change, and a large offset would cost precision when they are computed.
    """
    is_full = np.bincount(points.indices, minlength=points.shape[1]) == points.shape[0]
    points.data -= (is_full * points[[0]].toarray()[0])[points.indices]
    return points


def find_distinct_points(points: Points) -> tuple[Points, Array | None]:
    """Remove duplicates from the output of ``prepare_points``, keeping the first copies in their order.

    Also return the index in ``points`` of each point's first copy, or None if there are no duplicates.
    """
    backend = CPU.backend if sp.issparse(points) else backend_of(points)
    xp, n = backend.xp, points.shape[0]
    direction = 1 + random_uniform(xp, points.shape[1], 0)
    # Equal points have equal projections on a random direction, so sorting those makes them adjacent. A dense matrix
    # product is avoided, since it might round equal rows differently depending on their positions.
    keys = points @ direction if sp.issparse(points) else (points * direction).sum(axis=1)
    order = backend.sort_order(keys)
    suspects = xp.flatnonzero(keys.take(order[1:]) == keys.take(order[:-1]))
    is_new = xp.ones(n, bool)
    if len(suspects):
        differs = points[order.take(suspects)] != points[order.take(suspects + 1)]
        is_new[suspects + 1] = differs.sum(axis=1) > 0 if sp.issparse(points) else reduce_last_axis("any", differs)
    if not len(suspects) or not any_of(~is_new):
        return points, None
    first_copies = xp.empty(n, np.int32)
    first_copies[order] = order[is_new].take(xp.cumsum(is_new) - 1).astype(np.int32)
    return points[xp.flatnonzero(first_copies == xp.arange(n))], first_copies


def find_nearest(points: Points, queries: Points, count: int, exact: bool = True) -> tuple[Array, Array]:
    """Run the backend's ``nearest_points``, or its sparse counterpart. Many duplicates can make this quadratic."""
    if sp.issparse(points):
        return find_nearest_sparse(points, queries, count)
    return backend_of(points).nearest_points(points, queries, count, exact)


def find_nearest_others(points: Points, count: int, exact: bool = True) -> tuple[Array, Array]:
    """Each distinct point's ``count`` nearest other points and their squared distances, as rows, nearest first."""
    indices, squares = find_nearest(points, points, count + 1, exact)
    xp = backend_of(indices).xp
    # Drop each point from its own list. It usually comes first. If not, the first entry is equally close to within
    # rounding, and takes the point's place.
    is_self = indices[:, 1:] == xp.arange(len(indices), dtype=np.int32)[:, None]
    return xp.where(is_self, indices[:, :1], indices[:, 1:]), squares[:, 1:]


def find_nearest_among(points: Points, queries: Points, count: int, metric: str, device: str) -> Neighbors:
    """Find up to ``count`` nearest distinct ``points`` for each of ``queries``. Both arrays are on the host.

    The distances are those of the rescaled points, so only their ratios are meaningful.
    """

    def compute(both: Points) -> Neighbors:
        both = prepare_points(both, metric)[0]
        distinct, first_copies = find_distinct_points(both[queries.shape[0] :])
        indices, squares = find_nearest(distinct, both[: queries.shape[0]], min(count, distinct.shape[0]))
        if first_copies is not None:
            indices = backend_of(indices).xp.unique(first_copies).take(indices)
        return Neighbors(indices, squares)

    is_sparse = sp.issparse(points) or sp.issparse(queries)
    both = sp.vstack([sp.csr_array(queries), sp.csr_array(points)]) if is_sparse else np.concatenate([queries, points])
    return run_on_points(as_point_array(both), device, compute)
