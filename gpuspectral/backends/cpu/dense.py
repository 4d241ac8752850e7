"""Dense matrices and blocks of vectors."""

import numpy as np

from gpuspectral.backends.cpu.matrices import entry_rows
from gpuspectral.core.csr import Array, Csr
from gpuspectral.core.hashing import random_bits
from gpuspectral.core.solver_types import NULL_LIFT
from gpuspectral.core.threads import count_tasks, make_even_spans, map_in_parallel, serialize_blas


def dense_matrix(adjacency: Csr, scale: Array, diagonal: Array, null: Array | None, labels: Array | None) -> Array:
    n, rows, columns = adjacency.n_rows, entry_rows(adjacency), adjacency.neighbors
    matrix = np.zeros((n, n))
    weights = -1.0 if adjacency.weights is None else -adjacency.weights
    matrix[rows, columns] = weights * scale.take(rows) * scale.take(columns)
    np.fill_diagonal(matrix, diagonal)
    if null is not None:
        projector = null * null[:, None]
        if labels is not None:
            projector *= labels == labels[:, None]
        matrix += NULL_LIFT * diagonal.max() * projector
    return matrix


def random_block(n_vectors: int, length: int, seed: int) -> Array:
    return random_bits(np, n_vectors * length, seed).view(np.int64).reshape(n_vectors, length) * 2.0**-63


def lowest_eigenpairs(matrices: Array, count: int) -> tuple[Array, Array]:
    height, size, _ = matrices.shape
    values, vectors = np.empty((height, count)), np.empty((height, count, size))

    def solve(span: tuple[int, int]) -> None:
        share = slice(*span)
        all_values, columns = np.linalg.eigh(matrices[share])
        values[share], vectors[share] = all_values[:, :count], columns[:, :, :count].mT

    with serialize_blas():
        map_in_parallel(solve, make_even_spans(height, min(count_tasks(matrices.size), height)))
    return values, vectors
