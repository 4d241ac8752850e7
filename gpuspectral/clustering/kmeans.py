"""k-means on an embedding: all restarts at once on a weighted sample, then the best of them on every vertex.

Arthur and Vassilvitskii, "k-means++: the advantages of careful seeding", SODA 2007.
"""

import math

import numpy as np

from gpuspectral.backends.devices import CPU
from gpuspectral.core.arrays import reduce_last_axis
from gpuspectral.core.csr import Array, backend_of
from gpuspectral.core.hashing import derive_seed, random_uniform
from gpuspectral.core.solver_types import Means
from gpuspectral.graphs.groups import integer_sums

RESTARTS = 10
# Coordinates in [-1, 1] are scaled by this and rounded. They are then exact in float32, and their sums are exact in any
# order.
GRID = 2.0**20
# This many sampled points place a centre within a tenth of its cluster's radius, which is enough to rank the restarts.
SAMPLE_PER_CLUSTER = 100
LEAST_SAMPLE = 4000  # A smaller sample than this would save no time worth having.
HOST_WORK = 2e7  # Restarts with up to this many operations a round run on the host, since a GPU would only wait.
MAX_ITERATIONS = 300
# The iteration ends once the mean squared step of the centres is below this. Only tied points then still change sides.
SETTLED = 1e-5


def run_kmeans(coordinates: Array, k: int, leverages: Array, restarts: int, seed: int) -> Array:
    """Group the columns of ``coordinates``, whose entries lie in [-1, 1], into ``k`` non-empty clusters.

    ``leverages`` are the vertices' leverage scores, each about one over the size of its cluster. Sampling by them keeps
    small clusters in the sample.
    """
    backend, xp = backend_of(coordinates), backend_of(coordinates).xp
    points = xp.ascontiguousarray(xp.rint(coordinates * GRID), np.float32)
    sample, weights = _draw_sample(points, k, leverages, derive_seed(seed, 0))
    if sample.size * k * restarts <= HOST_WORK:
        sample, weights = CPU.put(sample), CPU.put(weights)
    starts = CPU.put(seed_centers(sample, weights, k, restarts, derive_seed(seed, 1)))
    means, costs = run_lloyd(sample, weights, starts)
    best = int(reduce_last_axis("sum", costs if weights is None else costs * weights, dtype=np.float64).argmin())
    if weights is not None:
        (means, costs), best = run_lloyd(points, None, _compute_centers(CPU.put(means.totals[best : best + 1]))), 0
    return backend.to_device(_fill_empty_clusters(means.labels[best].copy(), k, costs[best]))


def run_lloyd(points: Array, weights: Array | None, centers: np.ndarray) -> tuple[Means, Array]:
    """Run Lloyd's algorithm for all restarts at once, from ``centers`` of shape (restarts, k, dimensions).

    The centres stay on the host, which reads the clusters' totals once a round. Returns the final state, and each
    point's squared distance to its centre in each restart.
    """
    backend, (restarts, k, dimensions) = backend_of(points), centers.shape
    labels = backend.xp.full((restarts, points.shape[1]), -1, np.int32)
    means, revivals = Means(points, weights, labels, backend.xp.zeros((restarts, k, dimensions + 1), np.int64)), k
    for _ in range(MAX_ITERATIONS):
        costs, totals = backend.assign_to_centers(means, backend.to_device(centers)), backend.to_host(means.totals)
        previous, empty = centers, totals[:, :, -1] == 0
        centers = np.where(empty[:, :, None], previous, _compute_centers(totals))
        if empty.any() and revivals:  # In each restart, move the first empty centre to the point of highest cost.
            first = empty & (np.cumsum(empty, axis=1) == 1)
            worst = backend.to_host(points.take(reduce_last_axis("argmax", costs), axis=1))
            centers = np.where(first[:, :, None], worst.T[:, None], centers)
            revivals -= 1
        elif ((centers - previous) ** 2).sum(axis=(1, 2), dtype=np.float64).max() <= SETTLED * k * GRID**2:
            break
    return means, costs


def seed_centers(points: Array, weights: Array | None, k: int, restarts: int, seed: int) -> Array:
    """Greedy k-means++: each centre is the best of a few points, drawn by squared distance to the centres so far."""
    xp, n, trials = backend_of(points).xp, points.shape[1], 2 + int(math.log(k))
    masses = xp.ones(n, np.float32) if weights is None else weights.astype(np.float32)
    squares, rows = (points * points).sum(axis=0), xp.arange(restarts)
    lifted = xp.concatenate([points, squares[None], xp.ones((1, n), np.float32)])
    probes = xp.concatenate([-2 * points, xp.ones((1, n), np.float32), squares[None]]).T.copy()
    luck = random_uniform(xp, k * restarts * trials, seed).reshape(k, restarts, trials)
    # The first centre is a single draw, because the best of several would always be the most central point.
    luck[0] = luck[0, :, :1].copy()
    nearest, chosen = xp.full((restarts, n), 4 * len(points) * GRID**2, np.float32), []
    for step in range(k):
        drawn = _draw(xp.maximum(nearest, 1) * masses, luck[step])
        distances = (probes.take(drawn.ravel(), axis=0) @ lifted).reshape(restarts, trials, n)
        xp.minimum(distances, nearest[:, None], out=distances)
        best = reduce_last_axis("argmin", (distances.reshape(-1, n) @ masses).reshape(restarts, trials))
        nearest = distances[rows, best]
        chosen.append(drawn[rows, best])
    return points.T[xp.stack(chosen, axis=1)]


def _draw(masses: Array, luck: Array) -> Array:
    """For each row, draw positions in proportion to its positive ``masses``, given uniform random numbers in ``luck``.

    The running sums are integers, so the draw does not depend on the order of addition.
    """
    xp, n = backend_of(masses).xp, masses.shape[1]
    running = xp.cumsum((masses * (GRID**1.5 / masses.max(axis=1, keepdims=True))).astype(np.int64).ravel())
    ends = running[n - 1 :: n]
    starts = xp.concatenate([xp.zeros(1, np.int64), ends[:-1]])[:, None]
    return xp.searchsorted(running, starts + (luck * (ends[:, None] - starts)).astype(np.int64), side="right") % n


def _draw_sample(points: Array, k: int, leverages: Array, seed: int) -> tuple[Array, Array | None]:
    """An importance sample of the points, and how many points each stands for.

    If there are too few points for sampling to pay, this returns all of them, and None.
    """
    xp, n, size = backend_of(points).xp, points.shape[1], max(SAMPLE_PER_CLUSTER * k, LEAST_SAMPLE)
    if n <= 2 * size:
        return points, None
    weights = xp.maximum(xp.rint(2 / (size * (1 / n + leverages / leverages.sum()))), 1)
    kept = xp.flatnonzero(random_uniform(xp, n, seed) * weights < 1)
    return xp.ascontiguousarray(points.take(kept, axis=1)), weights.take(kept).astype(np.int32)


def _compute_centers(totals: np.ndarray) -> np.ndarray:
    return (totals[:, :, :-1] / np.maximum(totals[:, :, -1:], 1)).astype(np.float32)


def _fill_empty_clusters(labels: Array, k: int, costs: Array) -> Array:
    """Give each empty cluster the point of the largest cluster that is farthest from its centre.

    Clusters can be left empty when points coincide.
    """
    backend = backend_of(labels)
    sizes = backend.to_host(integer_sums(labels, k))
    for cluster in np.flatnonzero(sizes == 0).tolist():
        largest = int(sizes.argmax())
        labels[backend.xp.where(labels == largest, costs, -np.inf).argmax().reshape(1)] = cluster
        sizes[largest] -= 1
    return labels
