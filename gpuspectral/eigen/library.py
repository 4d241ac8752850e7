"""SciPy's and CuPy's solvers, run until their answers meet our relative tolerance."""

import dataclasses
import math

import numpy as np

from gpuspectral.core.csr import Array
from gpuspectral.core.hashing import derive_seed
from gpuspectral.core.solver_types import choose_lanczos_basis_size
from gpuspectral.eigen.hierarchy import build_hierarchy
from gpuspectral.eigen.lobpcg import MAX_ITERATIONS
from gpuspectral.eigen.problem import EPSILON, Attempt, Problem, Request
from gpuspectral.eigen.start import start_from_hierarchy
from gpuspectral.eigen.subspace import is_converged, project_out, rayleigh_ritz
from gpuspectral.results import report

MAX_RESTARTS = 3000
# The libraries take an absolute tolerance, and the eigenvalue that scales ours is only an estimate. So they are asked
# for this share of it.
MARGIN = 0.25
LOBPCG_ROUND = 100  # The library's LOBPCG runs for this many iterations between our own checks.


def solve_by_library_lanczos(problem: Problem, request: Request) -> Attempt:
    """Solve with SciPy's or CuPy's Lanczos.

    One run finds only one vector of a repeated eigenvalue. So further runs search the orthogonal complement of the
    vectors found, until it holds no lower eigenvalue.
    """
    run = _Lanczos(problem, request)
    values, found = run.find_lowest(request.count, problem.backend.xp.empty((0, problem.n)))
    while request.count > 1 and run.restarts_left > 0:
        value, extra = run.find_lowest(1, found)
        if run.restarts_left > 0 and value[0] >= values[-1] - problem.compute_allowed_residuals(values, request)[-1]:
            return Attempt(found, run.restarts)
        values, found = (part[: request.count] for part in _merge_pairs(problem, found, extra))
    return Attempt(found, run.restarts, complete=request.count == 1)


def solve_by_library_lobpcg(problem: Problem, request: Request) -> Attempt:
    """Solve with SciPy's or CuPy's LOBPCG, which gets our multilevel start and our multigrid preconditioner."""
    start = start_from_hierarchy(build_hierarchy(problem, request.seed), request)
    values, block = start.search.values[: request.count], start.search.vectors[: request.count]
    limit, used = request.max_iter or MAX_ITERATIONS, 0

    def operator(vectors: Array) -> Array:  # The null space is shifted to the top of the spectrum.
        return problem.apply(vectors) + problem.norm * (vectors - problem.deflate(vectors.copy()))

    def preconditioner(vectors: Array) -> Array:
        nonlocal used
        used += 1
        return problem.deflate(start.precondition(problem.deflate(vectors.copy())))

    while used < limit and not is_converged(problem, values, block, request, used):
        report(request.progress, "eigenvectors", used / limit)
        tolerance, before = MARGIN * problem.compute_allowed_residuals(values, request, used)[0], used
        found = problem.backend.library_lobpcg(
            operator, preconditioner, block, tolerance, min(LOBPCG_ROUND, limit - used)
        )
        values, block = _extract_best_pairs(problem, found, block)
        used = max(used, before + 1)
    return Attempt(block, used)


@dataclasses.dataclass
class _Lanczos:
    """Runs of the library's Lanczos that share one budget of restarts."""

    problem: Problem
    request: Request
    restarts: int = 0

    @property
    def restarts_left(self) -> int:
        return (self.request.max_iter or MAX_RESTARTS) - self.restarts

    def find_lowest(self, count: int, known: Array) -> tuple[np.ndarray, Array]:
        """Find the ``count`` lowest pairs orthogonal to ``known``, at ever tighter tolerances until ours is met."""
        problem, products = self.problem, 0

        def outside(block: Array) -> Array:
            return project_out(problem.backend, problem.deflate(block), known)

        def operator(block: Array) -> Array:
            nonlocal products
            products += 1
            return outside(block - problem.apply(block) / problem.norm)

        strict = dataclasses.replace(self.request, tol=self.request.tol / 2)
        seed = derive_seed(self.request.seed, self.restarts)
        values, block = rayleigh_ritz(problem, outside(problem.backend.random_block(count, problem.n, seed)))
        steps = 0
        while self.restarts_left > 0 and not is_converged(problem, values, block, strict, steps, known):
            report(self.request.progress, "eigenvectors", self.restarts / (self.restarts + self.restarts_left))
            tolerance = max(MARGIN * self.request.tol * values[0] / problem.norm, EPSILON)
            found = problem.backend.library_lanczos(operator, block.sum(axis=0), count, tolerance, self.restarts_left)
            values, block = _extract_best_pairs(problem, outside(found.copy(order="C")) if len(found) else found, block)
            # Estimate the restarts from the number of products. Each restart keeps half of the basis.
            spent = math.ceil(2 * products / choose_lanczos_basis_size(problem.n, count))
            steps += max(products, 1)
            self.restarts, products = self.restarts + min(max(spent, 1), self.restarts_left), 0
        return values, block


def _merge_pairs(problem: Problem, first: Array, second: Array) -> tuple[np.ndarray, Array]:
    return rayleigh_ritz(problem, problem.deflate(problem.backend.xp.concatenate([first, second])))


def _extract_best_pairs(problem: Problem, found: Array, previous: Array) -> tuple[np.ndarray, Array]:
    """The Ritz pairs of the vectors that a library ``found``. Missing or broken ones are replaced from ``previous``."""
    found = problem.backend.xp.nan_to_num(found, posinf=0.0, neginf=0.0)
    values, block = _merge_pairs(problem, found, previous[:0]) if len(found) else (np.empty(0), found)
    if len(block) < len(previous):
        values, block = _merge_pairs(problem, block, previous)
    return values[: len(previous)], block[: len(previous)]
