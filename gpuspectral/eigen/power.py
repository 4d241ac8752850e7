"""Power iteration on ``2 d_max I - L``: the textbook method, for teaching and for comparison."""

from gpuspectral.eigen.problem import Attempt, Problem, Request
from gpuspectral.eigen.subspace import is_converged, rayleigh_ritz
from gpuspectral.results import report

MAX_ITERATIONS = 100_000
STEPS_PER_CHECK = 8  # The vectors are orthogonalised after every so many steps, before they can become dependent.
HEADROOM = 1.125  # The shift is this many times the bound on the eigenvalues, so that no eigenvector is mapped to zero.


def solve_power(problem: Problem, request: Request) -> Attempt:
    limit, used = request.max_iter or MAX_ITERATIONS, 0
    block = problem.backend.random_block(request.count, problem.n, request.seed)
    while True:
        values, block = rayleigh_ritz(problem, problem.deflate(block))
        # Power steps are too weak to reveal a hidden lower eigenvalue, so they do not count towards SEARCH_STEPS.
        if used == limit or is_converged(problem, values, block, request, steps=0):
            return Attempt(block, used)
        report(request.progress, "eigenvectors", used / limit)
        for _ in range(min(STEPS_PER_CHECK, limit - used)):
            block -= problem.apply(block) / (HEADROOM * problem.norm)
            used += 1
