"""Our eigensolver: sparse factors where they are cheap, and otherwise LOBPCG from a start that suits the graph."""

import dataclasses

from gpuspectral.core.arrays import count_of
from gpuspectral.core.solver_types import Preconditioner
from gpuspectral.eigen.chebyshev import start_by_filtering
from gpuspectral.eigen.hierarchy import build_hierarchy
from gpuspectral.eigen.krylov import has_local_numbering, probe, start_by_lanczos
from gpuspectral.eigen.lobpcg import SearchSpace, run_lobpcg
from gpuspectral.eigen.multigrid import make_jacobi_preconditioner
from gpuspectral.eigen.problem import SEARCH_STEPS, Attempt, Problem, Request
from gpuspectral.eigen.shift_invert import is_tiny_and_sparse, pays_to_factor, solve_by_factoring
from gpuspectral.eigen.start import Start, choose_block_width, start_from_hierarchy
from gpuspectral.results import report

# If the eigenvalue after the wanted one is above this share of the norm, Lanczos is faster than multigrid.
WIDE_GAP = 0.006
# If at most FEW_HEAVY_EDGES edges weigh more than HEAVY_EDGE times the median degree, Lanczos runs with their weights
# capped at that. Uncapped, they would stretch the spectrum, and Lanczos would need more steps.
FEW_HEAVY_EDGES, HEAVY_EDGE = 16, 3
CAP_ERROR = 0.05  # The cap may lower the eigenvalue by this share of the tolerance.


def solve_multilevel(problem: Problem, request: Request) -> Attempt:
    if is_tiny_and_sparse(problem) and (factored := solve_by_factoring(problem, request)):
        return factored
    if problem.fits_single_precision and (rough := _start_by_polynomial(problem, request)):
        return _finish_in_float64(problem, rough, make_jacobi_preconditioner(problem), request)
    report(request.progress, "coarsening", 0)
    levels = build_hierarchy(problem, request.seed)
    if pays_to_factor(levels, request.count) and (factored := solve_by_factoring(problem, request)):
        return factored
    start = start_from_hierarchy(levels, request)
    return _solve_across_wide_gap(problem, start, request) or run_lobpcg(start.search, start.precondition, request)


def _start_by_polynomial(problem: Problem, request: Request) -> Attempt | None:
    """Find rough vectors by Lanczos or Chebyshev filtering, with no hierarchy. Returns None at a bottleneck."""
    if has_local_numbering(problem):
        return None
    if request.count == 1:
        return start_by_lanczos(problem, request)
    spectrum = probe(problem, request.seed)
    return (
        None if spectrum is None else start_by_filtering(problem, request, choose_block_width(request.count), spectrum)
    )


def _finish_in_float64(problem: Problem, rough: Attempt, precondition: Preconditioner, request: Request) -> Attempt:
    """Bring rough float32 vectors to the requested tolerance by LOBPCG in float64."""
    width = len(rough.vectors) if request.count > 1 else 1
    search = SearchSpace(problem, rough.vectors[:width], request.seed)
    polished = run_lobpcg(search, precondition, request, SEARCH_STEPS if rough.complete else 0)
    vectors = problem.backend.xp.concatenate([polished.vectors, rough.vectors[width:]])
    return Attempt(vectors, rough.iterations + polished.iterations)


def _solve_across_wide_gap(problem: Problem, start: Start, request: Request) -> Attempt | None:
    """Find the lowest vector by Lanczos, if the coarse levels show a wide gap to the next eigenvalue.

    Such a graph has at most one bottleneck. Returns None if this method does not apply, or fails.
    """
    if not (start.next_value and problem.fits_single_precision):
        return None
    capped = _cap_heavy_edges(problem)
    if start.next_value < WIDE_GAP * capped.norm:
        return None
    rough = start_by_lanczos(capped, request, start.search.vectors.sum(axis=0, keepdims=True))
    if rough is None:
        return None
    if capped is problem:
        return _finish_in_float64(problem, rough, start.precondition, request)
    # Half a Jacobi sweep at the two ends of a heavy edge brings them together, as its full weight demands.
    vectors, steps = rough.vectors.copy(), (problem.degrees > capped.degrees) * problem.inverse_diagonal / 2
    vectors[:1] = problem.deflate(vectors[:1] - steps * problem.apply(vectors[:1]))
    found = _finish_in_float64(problem, dataclasses.replace(rough, vectors=vectors), start.precondition, request)
    # Capping weights can only lower the eigenvalue. So if the value found is close to the capped graph's, no lower
    # eigenvalue has been skipped.
    bound = float(
        capped.compute_rayleigh_quotients(rough.vectors[:1])[0] / problem.ranks.sum((rough.vectors[0] ** 2).sum())
    )
    value = float(problem.compute_rayleigh_quotients(found.vectors[:1])[0])
    return found if value <= (1 + CAP_ERROR * request.tol) * bound else None


def _cap_heavy_edges(problem: Problem) -> Problem:
    """The problem with the weights of its few very heavy edges capped, or ``problem`` itself if that does not apply."""
    weights = problem.adjacency.weights
    # When the masses are the degrees, a heavy edge does not stretch the spectrum.
    if weights is None or problem.masses is not None:
        return problem
    cap = HEAVY_EDGE * problem.median_degree
    if not 0 < problem.ranks.sum(count_of(weights > cap)) <= 2 * FEW_HEAVY_EDGES:
        return problem
    return dataclasses.replace(problem, adjacency=problem.adjacency.with_weights(weights.clip(None, cap)))
