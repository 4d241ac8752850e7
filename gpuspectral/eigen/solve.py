"""Choosing a solver, and the one check that every solver's answer must pass."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gpuspectral.core.arrays import find_first, reduce_last_axis
from gpuspectral.core.csr import Array, backend_of
from gpuspectral.core.ranks import ALONE, Ranks
from gpuspectral.core.threads import serialize_blas
from gpuspectral.eigen.dense import MAX_DENSE_SIZE, solve_dense
from gpuspectral.eigen.library import solve_by_library_lanczos, solve_by_library_lobpcg
from gpuspectral.eigen.multilevel import solve_multilevel
from gpuspectral.eigen.power import solve_power
from gpuspectral.eigen.problem import Attempt, Problem, Request
from gpuspectral.eigen.subspace import compute_row_norms, rayleigh_ritz
from gpuspectral.errors import ConvergenceError
from gpuspectral.options import check_choice, check_integer, check_real, check_seed
from gpuspectral.results import ProgressCallback, Result
from gpuspectral.spelling import option

SOLVERS: dict[str, Callable[[Problem, Request], Attempt]] = {
    "multilevel": solve_multilevel,
    "lanczos": solve_by_library_lanczos,
    "lobpcg": solve_by_library_lobpcg,
    "power": solve_power,
    "dense": solve_dense,
}
AUTO_DENSE_SIZE = 250  # ``method="auto"`` solves densely up to this many vertices, where that is always the fastest.
AUTO_DENSE_SHARE = 25  # It also does if more than one in this many of the eigenvectors is wanted.
# It also does if the iterative solver, at about this many operations for each entry and vector, would cost more than
# the n³ of a dense solve.
AUTO_DENSE_WORK = 70
# Block methods need this many dimensions for each vector. With fewer, they are replaced by a dense solve.
ITERATIVE_ROOM = 6
ORTHONORMALITY = 1e-10
# The error message advises capping weights at this many times the median degree. Such an edge still ties its ends
# together, and its rounding leaves enough digits for the low eigenvalues.
SAFE_SPREAD = 5e5
LEAST_RELIEF = 10_000  # The advised cap is also below the operator's norm by at least this factor.
# A vector's sign is set by its first entry of at least this share of the largest. It is no simple fraction, which the
# entries of a symmetric graph could tie with.
SIGN_THRESHOLD = 0.618


@dataclass(frozen=True, repr=False)
class Spectrum(Result):
    """The lowest eigenpairs of a ``Problem``, null space included, as rows in its scaled variables."""

    values: np.ndarray  # on the host, in the caller's units
    vectors: Array
    residuals: np.ndarray
    iterations: int
    method: str
    spares: Array  # rough vectors for the next eigenvalues, where the solver had any


def make_request(method: str, tol: float, max_iter: int | None, seed: int, progress: ProgressCallback) -> Request:
    """The solver's options, checked. The count is filled in by ``solve``."""
    check_choice("method", method, ("auto", *SOLVERS))
    if max_iter is not None:
        max_iter = check_integer("max_iter", max_iter, 1)
    return Request(0, check_real("tol", tol, 0, 1, above=True), max_iter, check_seed(seed), progress)


def solve(
    problem: Problem, k: int, method: str, request: Request, wrap: Callable[[Spectrum], object] = lambda found: found
) -> Spectrum:
    """Find the ``k`` lowest eigenpairs, null space included.

    If they miss the tolerance, this raises a ``ConvergenceError`` whose result is ``wrap`` applied to the best pairs.
    """
    xp, zeros = problem.backend.xp, min(k, problem.nullity)
    count = k - zeros
    method = _choose_method(problem, count, method)
    if not count:
        null = problem.build_null_vectors(zeros)
        return Spectrum(np.zeros(k), null, np.zeros(k), 0, method, null[:0])
    with contextlib.nullcontext() if method == "dense" else serialize_blas():
        attempt = SOLVERS[method](problem, replace(request, count=count))
        values, vectors, residuals, orthonormal = _measure_and_sort(problem, attempt.vectors[:count])
    spectrum = Spectrum(
        np.concatenate([np.zeros(zeros), values * problem.unit]),
        xp.concatenate([problem.build_null_vectors(zeros), fix_signs(vectors, problem.ranks)]),
        np.concatenate([np.zeros(zeros), residuals * problem.unit]),
        attempt.iterations,
        method,
        attempt.vectors[count:].copy(),
    )
    excess = residuals / problem.compute_allowed_residuals(values, request)
    if not (attempt.complete and orthonormal and len(values) == count and (excess <= 1).all()):
        raise ConvergenceError(
            _describe_shortfall(method, attempt.iterations, excess.max(), request.tol), wrap(spectrum)
        )
    if not problem.is_resolved(values, residuals, request):
        raise ConvergenceError(_describe_rounding_loss(problem), wrap(spectrum))
    return spectrum


def fix_signs(block: Array, ranks: Ranks = ALONE) -> Array:
    """Flip each vector, along the last axis, so that its first large entry is positive.

    This makes the signs the same for every solver and device.
    """
    xp = backend_of(block).xp
    if ranks.size > 1:  # Each rank offers the sign of its first large entry, if it has one, and the first offer counts.
        least = ranks.max(SIGN_THRESHOLD * abs(block).max(axis=1, keepdims=True))
        is_large = abs(block) >= least
        offers = xp.take_along_axis(xp.sign(block) * is_large, reduce_last_axis("argmax", is_large)[:, None], axis=1)
        offers = ranks.gather(offers, axis=1)
        return block * xp.take_along_axis(offers, reduce_last_axis("argmax", offers != 0)[:, None], axis=1)
    if block.ndim == 2 and block.shape[1] > backend_of(block).LONG_VECTOR:
        return xp.stack([fix_signs(vector) for vector in block])
    sizes = abs(block)
    if block.ndim == 1:
        return block * xp.sign(block.take(find_first(sizes >= SIGN_THRESHOLD * sizes.max(keepdims=True))))
    first = reduce_last_axis("argmax", sizes >= SIGN_THRESHOLD * sizes.max(axis=-1, keepdims=True))
    return block * xp.where(xp.take_along_axis(block, first[..., None], axis=-1) < 0, -1.0, 1.0)


def _choose_method(problem: Problem, count: int, method: str) -> str:
    """Resolve ``"auto"``, and replace a block method with a dense solve if the graph is too small for the block."""
    n = problem.order
    if problem.ranks.size > 1:
        if count and n - problem.nullity < ITERATIVE_ROOM * (count + 1):
            raise ValueError(f"{count} eigenvectors of {n} vertices need a dense solve; use one process")
        return "multilevel" if method == "auto" else method
    if method == "auto":
        small = n <= max(AUTO_DENSE_SIZE, problem.backend.DENSE_SIZE, min(AUTO_DENSE_SHARE * count, MAX_DENSE_SIZE))
        is_full = n <= MAX_DENSE_SIZE and AUTO_DENSE_WORK * problem.adjacency.n_entries * (count + 2) > n**3
        method = "dense" if small or is_full else "multilevel"
    if count and method != "power" and n - problem.nullity < ITERATIVE_ROOM * (count + 1) and n <= MAX_DENSE_SIZE:
        method = "dense"
    if count and method == "dense" and n > MAX_DENSE_SIZE:
        raise ValueError(
            f"{option('method', 'dense')} takes at most {MAX_DENSE_SIZE:,} vertices, not {n:,}; "
            f"use {option('method', 'auto')}"
        )
    return method


def _measure_and_sort(problem: Problem, vectors: Array) -> tuple[np.ndarray, Array, np.ndarray, bool]:
    """Ascending eigenvalues, their vectors, their true residuals, and whether the vectors are orthonormal."""
    vectors = problem.deflate(vectors.copy())
    values, residuals, orthonormal = _measure_pairs(problem, vectors)
    if not orthonormal:
        vectors = rayleigh_ritz(problem, vectors)[1]
        values, residuals, orthonormal = _measure_pairs(problem, vectors)
    if (values[1:] < values[:-1]).any():
        order = np.argsort(values, kind="stable")
        values, residuals, vectors = (
            values[order],
            residuals[order],
            vectors.take(problem.backend.to_device(order), axis=0),
        )
    return values, vectors, residuals, orthonormal


def _measure_pairs(problem: Problem, vectors: Array) -> tuple[np.ndarray, np.ndarray, bool]:
    """The Rayleigh quotients, the residuals and whether the vectors are orthonormal, in one copy to the host."""
    backend, values = problem.backend, problem.compute_rayleigh_quotients(vectors)
    residuals = problem.apply(vectors, values=values)
    rows = [values[None], compute_row_norms(problem.backend, residuals)[None], backend.gram(vectors, vectors)]
    found = backend.to_host(backend.xp.concatenate(rows))
    return found[0], found[1], bool(abs(found[2:] - np.eye(len(vectors))).max() <= ORTHONORMALITY)


def _describe_shortfall(method: str, iterations: int, excess: float, tol: float) -> str:
    state = (
        f"a residual is {excess:.3g} times what {option('tol', tol)} allows"
        if excess > 1
        else "an eigenvalue may be missing"
    )
    advice = f"raise {option('max_iter')} or {option('tol')}" + (
        "" if method == "multilevel" else f", or use {option('method', 'auto')}"
    )
    return f"{method} did not converge in {iterations} iterations: {state}; {advice}"


def _describe_rounding_loss(problem: Problem) -> str:
    advice = "Cap the edge weights, or raise the least vertex weights"
    if problem.masses is None:
        cap = min(SAFE_SPREAD * problem.median_degree, problem.norm / LEAST_RELIEF) * problem.unit
        advice = f"Cap the edge weights at {cap:.0e}, or normalize the Laplacian"
    return (
        f"one degree is {problem.norm / 2 / problem.median_degree:.3g} times the median, "
        f"and its rounding hides the lowest eigenvalues. {advice}"
    )
