"""One round of k-means."""

import cupy
import numpy as np

from gpuspectral.backends.cuda.launch import launch, load_kernel
from gpuspectral.core.csr import Array
from gpuspectral.core.solver_types import Means


def assign_to_centers(means: Means, centers: Array) -> Array:
    (restarts, k, dimensions), n = centers.shape, means.points.shape[1]
    costs = cupy.empty((restarts, n), np.float32)
    inputs = (restarts, n, dimensions, k, means.points, means.weights, cupy.ascontiguousarray(centers))
    outputs = (means.labels, means.totals.view(np.uint64), costs)
    launch(load_kernel("means", "assign_to_centers"), n, *inputs, *outputs, tiles=restarts)
    return costs
