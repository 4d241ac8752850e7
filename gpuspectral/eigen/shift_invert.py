"""Shift-invert block Lanczos, for graphs whose sparse factors are cheap: small ones, and nearly planar meshes.

With exact solves, a Krylov space of about three dimensions for each wanted vector holds them all. LOBPCG would spend
far more on its Gram matrices.
"""

import numpy as np

from gpuspectral.core.csr import Array
from gpuspectral.core.solver_types import Operator
from gpuspectral.eigen.hierarchy import Level
from gpuspectral.eigen.problem import ROUNDING, SEARCH_STEPS, Attempt, Problem, Request
from gpuspectral.eigen.subspace import find_orthonormal_coordinates, is_converged, recombine
from gpuspectral.results import report

# A graph counts as flat, or nearly planar, if its coarse levels have at most this mean degree. A planar graph stays
# below 6 on every level, and has small separators. In three dimensions the mean degree rises past 10.
FLAT_DEGREE = 7.5
COARSE_SHARE = 0.1  # Flatness is judged on the levels with at most this share of the vertices.
TINY_GRAPH = 1000  # A sparse graph of this size has cheap factors whatever its shape.
# Factoring pays if the graph has at most VERTICES_PER_SQUARED_COUNT times the square of the number of wanted vectors,
# or at most SMALL_GRAPH vertices.
VERTICES_PER_SQUARED_COUNT, SMALL_GRAPH = 600, 6000
HUB_FACTOR = 10  # With a degree above this many times √n, finding an order of elimination takes quadratic time.
# The spectrum is shifted up by this share of the norm, which makes the matrix positive definite.
SHIFT = 1000 * ROUNDING
MOST_BLOCK = 8
# The Krylov space may grow to ROOM_PER_VECTOR dimensions for each wanted vector, plus ROOM.
ROOM_PER_VECTOR, ROOM = 5, 40
MOST_BASIS_BYTES = 1 << 32
BREAKDOWN = 1e-9  # If orthogonalisation shrinks a new block to this share of its length, only rounding noise is left.


def is_tiny_and_sparse(problem: Problem) -> bool:
    return problem.order <= TINY_GRAPH and problem.adjacency.all_entries <= FLAT_DEGREE * problem.order


def pays_to_factor(levels: list[Level], count: int) -> bool:
    most = max(VERTICES_PER_SQUARED_COUNT * count**2, SMALL_GRAPH)
    return TINY_GRAPH < levels[0].problem.n <= most and has_cheap_factors(levels)


def has_cheap_factors(levels: list[Level]) -> bool:
    """Whether the backend can factor the first level cheaply, which needs a nearly planar graph with no large hub."""
    finest = levels[0].problem
    coarse = [level.problem for level in levels if level.problem.n <= COARSE_SHARE * finest.n]
    return (
        finest.backend.CAN_FACTOR
        and all(level.adjacency.n_entries <= FLAT_DEGREE * level.n for level in coarse or [finest])
        and int(finest.adjacency.row_lengths.max()) ** 2 <= HUB_FACTOR**2 * finest.n
    )


def solve_by_factoring(problem: Problem, request: Request) -> Attempt | None:
    """Solve by shift-invert Lanczos, and confirm that the vectors have converged and that none was skipped.

    Returns None if the method does not apply, needs too much memory, or fails either check.
    """
    backend, count, shift = problem.backend, request.count, SHIFT * problem.norm
    room = min(ROOM_PER_VECTOR * count + ROOM, problem.n - problem.nullity)
    if not backend.CAN_FACTOR or request.max_iter is not None or 8 * room * problem.n > MOST_BASIS_BYTES:
        return None
    masses, roots = problem.root_masses**2, problem.root_masses
    factors = backend.factor(problem.adjacency, problem.degrees + shift * masses)
    if factors is None:
        return None
    found = _run_block_lanczos(
        problem, lambda block: problem.deflate(factors.solve(block * roots) * roots), room, request
    )
    if found is None:
        return None
    values, attempt = found[0] - shift, found[1]
    if not is_converged(problem, values, attempt.vectors[:count], request, attempt.iterations):
        return None
    if count > 1:
        # Block Lanczos can miss vectors of a repeated eigenvalue. By Sylvester's law of inertia, the negative pivots of
        # the shifted matrix count all eigenvalues below the bound.
        bound = values[-1] - 2 * problem.compute_allowed_residuals(values, request)[-1]
        shifted = backend.factor(problem.adjacency, problem.degrees - bound * masses)
        if shifted is None or shifted.count_negative() != problem.nullity + (values < bound).sum():
            return None
    return attempt


def _run_block_lanczos(
    problem: Problem, inverse: Operator, room: int, request: Request
) -> tuple[np.ndarray, Attempt] | None:
    """The reciprocals of the largest eigenvalues of ``inverse``, and their vectors followed by a spare."""
    backend, count = problem.backend, request.count
    # Even one wanted vector needs a block of two, to separate it from a vector with a close eigenvalue.
    width = min(-(-count // 4) + 1, MOST_BLOCK)
    basis, projected = backend.xp.empty((room, problem.n)), np.zeros((room, room))
    block = problem.deflate(backend.random_block(width, problem.n, request.seed))
    coordinates = find_orthonormal_coordinates(backend.to_host(backend.gram(block, block)))
    for step, size in enumerate(range(width, room + 1, width), 1):
        report(request.progress, "eigenvectors", size / room)
        newest = slice(size - width, size)
        basis[newest] = recombine(coordinates, block)
        block = inverse(basis[newest])
        for rows in (slice(max(size - 2 * width, 0), size), slice(size)):  # The second pass removes only rounding.
            overlaps = backend.gram(block, basis[rows])
            block -= backend.combine(overlaps, basis[rows])
            projected[newest, rows] += backend.to_host(overlaps)
        lengths, axes = np.linalg.eigh(backend.to_host(backend.gram(problem.deflate(block), block)))
        if not lengths[0] > max((BREAKDOWN * projected[newest, newest].max()) ** 2, BREAKDOWN * lengths[-1]):
            return None
        coordinates = axes / np.sqrt(lengths)
        if step < SEARCH_STEPS or size < 2 * count:
            continue
        thetas, ritz = (part[..., ::-1][..., : count + 1] for part in np.linalg.eigh(projected[:size, :size]))
        # The remaining block gives one more step of inverse iteration at no cost. These are the residuals after that
        # step, relative to the eigenvalues.
        remainders = ritz[newest] / thetas
        residuals = np.linalg.norm(np.sqrt(lengths)[:, None] * axes.T @ remainders, axis=0)[:count]
        values = 1 / thetas[:count]
        if (residuals * values <= problem.compute_targets(values, request)).all():
            vectors: Array = recombine(ritz, basis[:size]) + recombine(remainders, block)
            return values, Attempt(vectors, step)
    return None
