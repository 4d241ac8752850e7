"""The Nyström extension: a new sample takes the mean of the fitted samples' values, weighted by its affinities."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_non_negative

from gpuspectral.core.hashing import random_uniform
from gpuspectral.graphs.affinity import weigh_neighbors
from gpuspectral.sklearn.affinity import Affinity

KERNEL_CELLS = 1 << 24  # At most this many dense affinities of new samples are held at a time.


def extend_values(affinity: Affinity, X: Any, values: Any) -> tuple[Any, np.ndarray]:
    """Extend ``values``, which has a row for each fitted sample, to the new samples ``X``.

    Returns each new sample's mean of those rows, weighted by affinity, and the index of a fitted sample that it equals,
    or -1.
    """
    if affinity.kernel_options is None:
        raise ValueError("a callable affinity cannot place new samples; use affinity='precomputed'")
    if affinity.kind == "precomputed":
        return _average_by_weight(X, values), _match_fingerprints(compute_fingerprints(X), affinity.fitted)
    is_sparse = affinity.kind in ("nearest_neighbors", "precomputed_nearest_neighbors")
    found = affinity.find_neighbors(X, affinity.n_neighbors if is_sparse else 1)
    twins = np.where(found.squares[:, 0] == 0, found.indices[:, 0], -1)
    if is_sparse:
        weights = weigh_neighbors(found.squares, found.squares[:, -1:])
        offsets = np.arange(0, weights.size + 1, weights.shape[1])
        matrix = sp.csr_array((weights.ravel(), found.indices.ravel(), offsets), shape=(len(twins), values.shape[0]))
        return _average_by_weight(matrix, values), twins
    height = max(KERNEL_CELLS // values.shape[0], 1)
    kernels = (affinity.evaluate_kernel(X[first : first + height]) for first in range(0, len(twins), height))
    return np.concatenate([_average_by_weight(kernel, values) for kernel in kernels]), twins


def compute_fingerprints(affinities: Any) -> np.ndarray:
    """A hash of each row, its product with a fixed random vector, by which a fitted sample is recognised later."""
    direction = 1 + random_uniform(np, affinities.shape[1], 0)
    if sp.issparse(affinities):
        return sp.csr_array(affinities).sorted_indices() @ direction
    return np.einsum("ij,j->i", np.ascontiguousarray(affinities), direction)


def _match_fingerprints(new: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """The first position of each new fingerprint among the fitted ones, or -1. A row of zeros matches nothing."""
    order = np.argsort(fitted, kind="stable")
    nearest = order[np.minimum(np.searchsorted(fitted[order], new), len(order) - 1)]
    return np.where((fitted[nearest] == new) & (new > 0), nearest, -1)


def _average_by_weight(weights: Any, values: Any) -> np.ndarray:
    check_non_negative(weights, "the affinities of new samples")
    totals, sums = np.asarray(weights.sum(axis=1)).reshape(-1, 1), weights @ values
    return (sums.toarray() if sp.issparse(sums) else sums) / np.where(totals > 0, totals, 1)
