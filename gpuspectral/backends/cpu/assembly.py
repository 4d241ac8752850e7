"""Building sparse matrices."""

import numpy as np
import scipy.sparse as sp

from gpuspectral.backends.cpu.matrices import as_scipy, entry_rows, from_scipy, take
from gpuspectral.core.csr import Array, Csr


def assemble(n: int, sources: Array, targets: Array, weights: Array | None, symmetrize: str) -> Csr:
    # A sorted list of edges has each source below its target. The rows built here then need no sorting or merging.
    if weights is None and (sources < targets).all():
        ends = (np.concatenate([targets, sources]), np.concatenate([sources, targets]))
        return from_scipy(sp.coo_array((np.ones(len(ends[0]), bool), ends), shape=(n, n)).tocsr(), weighted=False)
    proper = sources != targets
    if not proper.all():
        sources, targets, weights = sources[proper], targets[proper], None if weights is None else weights[proper]
    values = np.ones(len(sources), bool) if weights is None else weights
    forward = sp.coo_array((values, (sources, targets)), shape=(n, n)).tocsr()
    backward = forward.T.tocsr()
    both = forward.maximum(backward) if symmetrize == "max" else forward + backward
    if symmetrize == "mean" and weights is not None:
        both.data /= 2
    return from_scipy(both, weighted=weights is not None)


def is_adjacency(csr: Csr) -> bool:
    values = np.ones(csr.n_entries, bool) if csr.weights is None else csr.weights
    matrix = sp.csr_array((values, csr.neighbors, csr.offsets), shape=(csr.n_rows, csr.n_rows))
    if not matrix.has_canonical_format or matrix.diagonal().any():
        return False
    mirror = matrix.tocsc()
    return (
        np.array_equal(mirror.indptr, csr.offsets)
        and np.array_equal(mirror.indices, csr.neighbors)
        and (csr.weights is None or np.array_equal(mirror.data, csr.weights))
    )


def laplacian_matrix(adjacency: Csr, normalized: bool) -> Csr:
    matrix, diagonal = as_scipy(adjacency), adjacency.degrees
    if normalized:
        root = np.sqrt(diagonal)
        scaled = matrix.data / (take(root, entry_rows(adjacency)) * take(root, adjacency.neighbors))
        matrix, diagonal = as_scipy(adjacency.with_weights(scaled)), np.sign(diagonal)
    return from_scipy(sp.diags_array(diagonal, format="csr") - matrix, width=adjacency.n_rows)


def transpose(csr: Csr) -> Csr:
    return from_scipy(as_scipy(csr).tocsc(), weighted=csr.weights is not None, width=csr.n_rows)


def membership(labels: Array, count: int) -> Csr:
    return transpose(Csr(np.arange(len(labels) + 1, dtype=np.int32), labels, width=count))


def contract(adjacency: Csr, parent: Array, n_coarse: int) -> Csr:
    n = adjacency.n_rows
    members = sp.csc_array((np.ones(n), parent, np.arange(n + 1, dtype=np.int32)), shape=(n_coarse, n)).tocsr()
    columns = take(parent, adjacency.neighbors)
    # SciPy's product leaves out sums of zero, which drops the loops.
    crossing = columns != take(parent, entry_rows(adjacency))
    weights = crossing.astype(np.float64) if adjacency.weights is None else crossing * adjacency.weights
    return from_scipy(members @ sp.csr_array((weights, columns, adjacency.offsets), shape=(n, n_coarse)))
