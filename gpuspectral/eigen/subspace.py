"""Rayleigh-Ritz: the best eigenvectors within the span of a block. The small matrices live on the host."""

import numpy as np

from gpuspectral.backends.protocol import Backend
from gpuspectral.core.csr import Array, backend_of
from gpuspectral.core.hashing import derive_seed
from gpuspectral.eigen.problem import Problem, Request

# A direction whose eigenvalue in the scaled Gram matrix is below this is only rounding, and is dropped.
DEPENDENT = 1e-12


def find_orthonormal_coordinates(gram: np.ndarray, dependent: float = DEPENDENT) -> np.ndarray:
    """The coefficients, as columns, that combine vectors with this Gram matrix into an orthonormal basis.

    Dependent directions are dropped, so unlike a Cholesky factorisation this cannot break down.
    """
    lengths = np.sqrt(gram.diagonal())
    scale = 1 / np.where(lengths > 0, lengths, np.inf)
    values, axes = np.linalg.eigh(gram * scale * scale[:, None])
    kept = values > dependent
    return scale[:, None] * axes[:, kept] / np.sqrt(values[kept])


def find_ritz_coordinates(
    gram: np.ndarray, stiffness: np.ndarray, dependent: float = DEPENDENT
) -> tuple[np.ndarray, np.ndarray]:
    """Ascending Ritz values, and columns that combine the vectors into the Ritz vectors."""
    basis = find_orthonormal_coordinates(gram, dependent)
    values, rotation = np.linalg.eigh(basis.T @ ((stiffness + stiffness.T) / 2) @ basis)
    return values, basis @ rotation


def recombine(coordinates: np.ndarray, block: Array, in_place: bool = False) -> Array:
    """The linear combinations of the vectors of ``block`` that the columns of the host array ``coordinates`` give."""
    backend = backend_of(block)
    return backend.combine(backend.to_device(np.ascontiguousarray(coordinates.T, block.dtype)), block, in_place)


def rayleigh_ritz(problem: Problem, block: Array) -> tuple[np.ndarray, Array]:
    """The Ritz values and vectors of a deflated block. If its vectors are dependent, fewer pairs are returned."""
    backend = problem.backend
    matrices = backend.xp.stack([backend.gram(block, block), backend.gram(block, problem.apply(block))])
    values, coordinates = find_ritz_coordinates(*backend.to_host(matrices).astype(np.float64))
    return values, recombine(coordinates, block)


def full_rayleigh_ritz(problem: Problem, block: Array, seed: int) -> tuple[np.ndarray, Array]:
    """``rayleigh_ritz``, with random vectors in the place of dependent ones, so that none is missing."""
    xp, (values, vectors) = problem.backend.xp, rayleigh_ritz(problem, block)
    if len(vectors) == len(block):
        return values, vectors
    fresh = problem.deflate(
        problem.backend.random_block(len(block) - len(vectors), problem.n, derive_seed(seed, len(vectors)))
    )
    return rayleigh_ritz(
        problem, problem.deflate(xp.concatenate([vectors, project_out(problem.backend, fresh, vectors)]))
    )


def compute_residuals(problem: Problem, values: np.ndarray, block: Array, out: Array | None = None) -> Array:
    return problem.apply(block, out, problem.backend.to_device(values.astype(block.dtype)))


def compute_row_norms(backend: Backend, block: Array) -> Array:
    return backend.xp.sqrt(backend.row_dots(block, block))


def project_out(backend: Backend, block: Array, basis: Array) -> Array:
    """Remove the span of the orthonormal ``basis`` from ``block``, in place."""
    if len(basis):
        block -= backend.combine(backend.gram(block, basis), basis)
    return block


def is_converged(
    problem: Problem, values: np.ndarray, block: Array, request: Request, steps: int, beside: Array = ()
) -> bool:
    """Whether all residuals are small enough for a solver that has taken ``steps`` iterations.

    Their components along the orthonormal vectors ``beside`` are ignored.
    """
    norms = compute_row_norms(
        problem.backend, project_out(problem.backend, compute_residuals(problem, values, block), beside)
    )
    return bool((problem.backend.to_host(norms) <= problem.compute_allowed_residuals(values, request, steps)).all())
