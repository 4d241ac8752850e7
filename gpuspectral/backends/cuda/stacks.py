"""Eigenpairs of many small matrices, which cuSOLVER solves in one batched call."""

import cupy
import numpy as np

from gpuspectral.core.csr import Array
from gpuspectral.errors import DeviceError
from gpuspectral.spelling import option

# A residual above this shows that cuSOLVER has failed. On a matrix of about unit norm it is far above rounding.
ACCURACY = 1e-10


def lowest_eigenpairs(matrices: Array, count: int) -> tuple[Array, Array]:
    values, vectors = _solve_lowest(matrices, count)
    for index in _find_failures(matrices, values, vectors):
        alone = slice(index, index + 1)
        # cuSOLVER uses a different method for a single matrix, which may succeed where the batched one failed.
        values[index], vectors[index] = _solve_lowest(matrices[index], count)
        if _find_failures(matrices[alone], values[alone], vectors[alone]):
            raise DeviceError(f"cuSOLVER's eigensolver did not converge; use {option('device', 'cpu')}")
    return values, vectors


def _solve_lowest(matrices: Array, count: int) -> tuple[Array, Array]:
    values, vectors = cupy.linalg.eigh(matrices)
    return values[..., :count], cupy.ascontiguousarray(vectors[..., :count].swapaxes(-1, -2))


def _find_failures(matrices: Array, values: Array, vectors: Array) -> list[int]:
    """The indices of the matrices whose eigenpairs have large residuals. cuSOLVER reports no error when it fails."""
    errors = abs(vectors @ matrices - values[:, :, None] * vectors).reshape(len(matrices), -1).sum(axis=1).get()
    return np.flatnonzero(~(errors <= ACCURACY * vectors[0].size ** 0.5)).tolist()
