"""Clusters from the rotation that brings the embedding closest to cluster indicators.

Yu and Shi, "Multiclass spectral clustering", ICCV 2003.
"""

import numpy as np

from gpuspectral.clustering.qr import label_by_qr
from gpuspectral.core.csr import Array, backend_of
from gpuspectral.eigen.subspace import recombine
from gpuspectral.graphs.groups import membership

MAX_ITERATIONS = 30
SETTLED = 1e-6  # The fit must rise by this share for another iteration.


def discretize(vectors: Array, coordinates: Array) -> Array:
    """Label the vertices with as many clusters as there are orthonormal ``vectors``, starting from pivoted QR.

    ``coordinates`` is the same block with each vertex's column scaled to length 1.
    """
    backend, labels = backend_of(vectors), label_by_qr(vectors)
    best, best_fit = labels, 0.0
    for _ in range(MAX_ITERATIONS):
        sums = backend.to_host(backend.product(membership(labels, len(vectors)), coordinates))
        left, singular_values, right = np.linalg.svd(sums)
        # Stop once the fit no longer improves, or a cluster is empty.
        if singular_values.sum() <= (1 + SETTLED) * best_fit or not sums.any(axis=0).all():
            break
        best, best_fit = labels, singular_values.sum()
        labels = recombine(left @ right, coordinates).argmax(axis=0).astype(np.int32)
    return best
