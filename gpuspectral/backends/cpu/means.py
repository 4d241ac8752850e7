"""One round of k-means."""

import numpy as np
import scipy.sparse as sp

from gpuspectral.core.csr import Array
from gpuspectral.core.solver_types import Means

CACHED_SCORES = 1 << 17  # This many pairs of a point and a centre are scored at a time, so that they stay in cache.


def assign_to_centers(means: Means, centers: Array) -> Array:
    (restarts, k, dimensions), n = centers.shape, means.points.shape[1]
    flat = centers.reshape(-1, dimensions)
    factors, squares = -2 * flat.T, np.vecdot(flat, flat)
    labels, costs = np.empty((n, restarts), np.int32), np.empty((n, restarts), np.float32)
    width = max(CACHED_SCORES // len(flat), 1)
    for first in range(0, n, width):
        points = means.points[:, first : first + width]
        scores = points.T @ factors
        scores += squares
        nearest = scores.reshape(-1, k).argmin(axis=1)
        labels[first : first + width] = nearest.reshape(-1, restarts)
        least = scores.ravel().take(nearest + np.arange(0, scores.size, k)).reshape(-1, restarts)
        costs[first : first + width] = least + np.einsum("ij,ij->j", points, points)[:, None]
    _record_changes(means, labels.T)
    return np.maximum(costs.T, 0)


def _record_changes(means: Means, labels: Array) -> None:
    """Store the new ``labels``, and move each point that changed cluster from its old total to its new one."""
    restarts, k, width = means.totals.shape
    changed = np.flatnonzero((labels != means.labels).any(axis=0))
    rows = np.ones((len(changed), width))  # float64 holds these integers and their sums exactly
    rows[:, :-1] = means.points.take(changed, axis=1).T
    if means.weights is not None:
        rows *= means.weights.take(changed)[:, None]
    new, old = labels.take(changed, axis=1).T, means.labels.take(changed, axis=1).T
    clusters = np.stack([new, np.maximum(old, 0)], axis=1) + k * np.arange(restarts)
    signs = np.stack([new != old, -1.0 * ((new != old) & (old >= 0))], axis=1)
    starts = np.arange(0, clusters.size + 1, 2 * restarts)
    moves = sp.csc_array((signs.ravel(), clusters.ravel(), starts), shape=(restarts * k, len(changed)))
    means.totals[...] += (moves @ rows).astype(np.int64).reshape(restarts, k, width)
    means.labels[...] = labels
