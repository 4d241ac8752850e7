"""Chebyshev filters: the polynomials that favour low eigenvectors most for a given number of products."""

import math

import numpy as np

from gpuspectral.core.csr import Array
from gpuspectral.core.solver_types import Operator
from gpuspectral.eigen.krylov import Ritz
from gpuspectral.eigen.problem import Attempt, Problem, Request
from gpuspectral.eigen.subspace import compute_residuals, compute_row_norms, full_rayleigh_ritz
from gpuspectral.results import report

# One round of filtering may amplify the lowest vector this many times more than the highest. With more, the highest
# would be lost in float32's rounding.
MAX_GAIN = 3e4
MAX_DEGREE = 30
MAX_ROUNDS = 40
# If the highest guard's Ritz value is within this share of the last wanted one, that eigenvalue may be repeated, and
# may hide a lower one.
REPEATED = 0.002
# The interval that the filter damps begins at least this share of the spectrum above the last wanted eigenvalue, so
# that a repeated eigenvalue is not damped too.
LEAST_GAP = 0.005
# Filtering ends once the residuals are below this share of the operator's norm. LOBPCG in float64 goes on from there.
SINGLE_PRECISION_RESIDUAL = 1e-6
# A residual that is below this share of the norm and rises is limited by rounding, as in the long sum over a hub's row.
STUCK_RESIDUAL = 1e-3
# Rounding lets the null space back in, and the filter favours it most of all. It is removed whenever it may have grown
# by this factor.
MAX_NULL_GAIN = 1e4


def apply_chebyshev_filter(
    operator: Operator,
    deflate: Operator,
    block: Array,
    degree: int,
    cutoff: Array | float,
    ceiling: float,
    period: int,
) -> Array:
    """Multiply ``block`` by ``T(operator)``, where ``T`` is a Chebyshev polynomial of the given ``degree``.

    ``|T| <= 1`` from ``cutoff`` to ``ceiling``, and below ``cutoff`` it grows faster than any other such polynomial.
    The null space is removed after every ``period`` steps.
    """
    centre, radius = (ceiling + cutoff) / 2, (ceiling - cutoff) / 2
    previous = None
    for step in range(degree):
        image = operator(block)
        image -= centre * block
        image *= (-1 if previous is None else -2) / radius
        if previous is not None:
            image -= previous
        previous, block = block, image
        if step % period == period - 1:
            previous, block = deflate(previous), deflate(block)
    return deflate(block)


def start_by_filtering(problem: Problem, request: Request, width: int, spectrum: Ritz) -> Attempt:
    """Find rough eigenvectors by Chebyshev-filtered subspace iteration in float32, on a graph with no bottleneck.

    Leading vectors that have converged are not filtered in the next round.
    """
    backend, count, ceiling = problem.backend, request.count, spectrum.ceiling
    block = problem.deflate(backend.random_block(width, problem.n, request.seed))
    done, lowest, cutoff = 0, spectrum.lowest, (spectrum.lowest + ceiling) / 2
    previous = np.inf
    for rounds in range(1, MAX_ROUNDS + 1):
        growth = math.acosh(1 + 2 * max(cutoff - lowest, 1e-9) / (ceiling - cutoff))
        degree = int(np.clip(math.log(MAX_GAIN) / growth, 1, MAX_DEGREE))
        null_growth = math.acosh(1 + 2 * cutoff / (ceiling - cutoff))
        period = int(np.clip(math.log(MAX_NULL_GAIN) / null_growth, 1, MAX_DEGREE))
        block[done:] = apply_chebyshev_filter(
            problem.apply,
            problem.deflate,
            block[done:].astype(np.float32),
            degree,
            float(cutoff),
            float(ceiling),
            period,
        )
        values, block = full_rayleigh_ritz(problem, problem.deflate(block), request.seed + rounds)
        norms = backend.to_host(
            compute_row_norms(
                problem.backend, compute_residuals(problem, values[:count], block[:count].astype(np.float32))
            )
        )
        excess = norms / np.maximum(request.tol * values[:count] / 2, SINGLE_PRECISION_RESIDUAL * problem.norm)
        lowest, cutoff = values[0], max(values[-1], values[count - 1] + LEAST_GAP * (ceiling - values[0]))
        is_stuck = excess.max() > previous and norms.max() < STUCK_RESIDUAL * problem.norm
        previous = excess.max()
        if excess.max() <= 1 or cutoff >= ceiling or is_stuck:
            break
        done = int((excess > 1).argmax())
        report(request.progress, "eigenvectors", 1 + math.log(excess.max()) / math.log(request.tol / 2))
    return Attempt(block, rounds, values[-1] > (1 + REPEATED) * values[count - 1])
