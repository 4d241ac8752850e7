"""Dense algebra, for small graphs and for the coarsest level."""

from gpuspectral.core.csr import Array
from gpuspectral.eigen.problem import EPSILON, Attempt, Problem, Request
from gpuspectral.graphs.groups import sum_groups

MAX_DENSE_SIZE = 20_000  # With this many vertices a matrix takes 3 GB, and a dense solve needs several.


def solve_dense(problem: Problem, request: Request) -> Attempt:
    return Attempt(compute_dense_eigenpairs(problem, request.count + 1)[1], 0)


def compute_dense_eigenpairs(problem: Problem, count: int) -> tuple[Array, Array]:
    """Up to ``count`` of the lowest eigenvalues outside the null space, and their vectors."""
    null = problem.null_entries if problem.nullity else None
    matrix = _build_lifted_matrix(problem, 1 / problem.root_masses, problem.diagonal, null)
    xp, count = problem.backend.xp, min(count, problem.n - problem.nullity)
    values, vectors = xp.linalg.eigh(matrix)
    return values[:count], xp.ascontiguousarray(vectors[:, :count].T)


def compute_pseudo_inverse(problem: Problem, pivots: Array) -> Array:
    """A symmetric matrix that solves ``L x = b`` wherever ``b`` sums to zero over each component."""
    xp = problem.backend.xp
    scale, null = 1 / xp.sqrt(pivots), None
    if problem.nullity == 1:
        null = xp.sqrt(pivots / pivots.sum())
    elif problem.nullity:
        null = xp.sqrt(pivots / sum_groups(problem.labels, problem.n_components, pivots).take(problem.labels))
    # The excess over 1 keeps the matrix positive definite after rounding.
    diagonal = xp.full(problem.n, 1 + problem.n * EPSILON)
    inverse = xp.linalg.inv(_build_lifted_matrix(problem, scale, diagonal, null))
    scale = xp.where(problem.diagonal > 0, scale, 0.0)
    inverse = inverse * scale * scale.reshape(-1, 1)
    return xp.ascontiguousarray(0.5 * (inverse + inverse.T))


def _build_lifted_matrix(problem: Problem, scale: Array, diagonal: Array, null: Array | None) -> Array:
    """The dense scaled Laplacian. If ``null`` is given, the null space is shifted above the other eigenvalues."""
    labels = problem.labels if null is not None and problem.n_components > 1 else None
    return problem.backend.dense_matrix(problem.adjacency, scale, diagonal, null, labels)
