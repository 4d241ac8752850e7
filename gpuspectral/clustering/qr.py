"""Clusters by column-pivoted QR, with no starts and no iteration.

Damle, Minden and Ying, "Simple, direct and efficient multi-way spectral clustering", Inf. Inference 8 (2019).
"""

import numpy as np

from gpuspectral.core.csr import Array, backend_of
from gpuspectral.eigen.subspace import compute_row_norms, project_out, recombine


def label_by_qr(vectors: Array) -> Array:
    """Label the vertices with a cluster for each orthonormal vector. Each keeps its pivot, so none is empty."""
    backend, pivots = backend_of(vectors), choose_pivots(vectors)
    left, _, right = np.linalg.svd(backend.to_host(vectors.take(pivots, axis=1)))
    labels = abs(recombine(left @ right, vectors)).argmax(axis=0).astype(np.int32)
    labels[pivots] = backend.xp.arange(len(vectors), dtype=np.int32)
    return labels


def choose_pivots(vectors: Array) -> Array:
    """The vertices that column-pivoted QR picks: each one's column is the farthest from the span of those before.

    Nothing is copied to the host, so the host never waits for a GPU.
    """
    backend = backend_of(vectors)
    xp, k = backend.xp, len(vectors)
    remaining, basis, pivots = (vectors * vectors).sum(axis=0), xp.empty((k, k)), xp.empty(k, np.int64)
    for step in range(k):
        pivots[step] = remaining.argmax()
        pivot = pivots[step : step + 1]
        direction = project_out(backend_of(vectors), vectors.take(pivot, axis=1).reshape(1, k), basis[:step])
        basis[step : step + 1] = direction / compute_row_norms(backend_of(vectors), direction)
        remaining -= backend.combine(basis[step : step + 1], vectors)[0] ** 2
        remaining[pivot] = -1.0
    return pivots
