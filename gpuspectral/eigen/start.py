"""Rough eigenvectors from the coarsest level, carried up to the finest one."""

import dataclasses

import numpy as np

from gpuspectral.core.csr import Array
from gpuspectral.core.hashing import derive_seed
from gpuspectral.core.solver_types import Operator, Preconditioner
from gpuspectral.eigen.dense import compute_dense_eigenpairs
from gpuspectral.eigen.hierarchy import Aggregation, Level
from gpuspectral.eigen.lobpcg import SearchSpace, run_lobpcg
from gpuspectral.eigen.multigrid import Multigrid
from gpuspectral.eigen.problem import Problem, Request
from gpuspectral.eigen.subspace import compute_row_norms, full_rayleigh_ritz, project_out
from gpuspectral.results import report

ROOM = 4  # The start is computed on the coarsest level that has this many vertices for each vector.
# The interpolated vectors can be exactly orthogonal to a wanted eigenvector. Noise of this relative size prevents that.
RANDOM_SHARE = 0.03
# Coarse levels say little about high eigenvalues. So the noise grows with the block's highest one, and has full size
# once that is this share of the operator's norm.
ROUGH_VALUE = 0.3
# Where the block's values differ by more than this factor, smooth noise would consist of its lowest vectors alone, so
# the block is projected out of it.
WIDE_SPREAD = 1000


@dataclasses.dataclass(frozen=True)
class Start:
    """Where LOBPCG begins."""

    search: SearchSpace  # with rough eigenvectors, guards included
    precondition: Preconditioner
    next_value: float  # If one vector is wanted, this estimates the next eigenvalue from above. Otherwise it is 0.


def start_from_hierarchy(levels: list[Level], request: Request) -> Start:
    """Find rough eigenvectors on a coarse level, interpolate them to the finest, and build the preconditioner.

    If several vectors are wanted, one LOBPCG iteration improves them on each aggregated level in between.
    """
    problem, width = levels[0].problem, choose_block_width(request.count)
    bottom = max(
        [0] + [i for i, level in enumerate(levels) if level.problem.order - level.problem.nullity >= ROOM * width]
    )
    coarse = levels[bottom].problem
    is_dense = coarse.ranks.size == 1 and coarse.n <= max(problem.backend.DENSE_SIZE, ROOM**2 * width)
    values, block = compute_dense_eigenpairs(coarse if is_dense else levels[-1].problem, width)
    lowest = _estimate_lowest_value(levels, values)
    multigrid = Multigrid(levels, lowest)
    if not is_dense:
        block = _smooth_noise(coarse, multigrid.make_preconditioner(bottom, is_reused=False), width, request.seed)
    one_step = dataclasses.replace(request, count=width, max_iter=1, progress=None)
    block, next_value = coarse.unscale(block), 0.0
    for index in reversed(range(bottom)):
        report(request.progress, "coarsening", 1 - (index + 1) / bottom)
        level = levels[index].problem
        if index == 0 and request.count == 1:
            estimates = _compute_quotients(levels[1].problem, block)
            next_value = float(estimates.max())
            block = block[: 1 + int((estimates[1:] < request.spare_within * estimates[0]).sum())]
        block = multigrid.prolong(index, block)
        if index and isinstance(levels[index].transfer, Aggregation) and request.count > 1:
            search = SearchSpace(level, _scale_and_deflate(level, block), request.seed)
            block = level.unscale(
                run_lobpcg(search, multigrid.make_preconditioner(index, is_reused=False), one_step).vectors
            )
    block = _scale_and_deflate(problem, block)
    block /= compute_row_norms(problem.backend, block).reshape(-1, 1)
    precondition = multigrid.make_preconditioner()
    return Start(_add_noise(problem, block, precondition, lowest, request), precondition, next_value)


def _compute_quotients(problem: Problem, block: Array) -> np.ndarray:
    """The Rayleigh quotients of unscaled vectors of any length."""
    scaled = block * problem.root_masses
    return problem.backend.to_host(
        problem.compute_rayleigh_quotients(scaled) / problem.backend.row_dots(scaled, scaled)
    )


def _add_noise(problem: Problem, block: Array, precondition: Operator, lowest: float, request: Request) -> SearchSpace:
    """Add a little smooth noise to ``block``, and start a search from it. ``lowest`` estimates the first eigenvalue."""
    seed, known, share = derive_seed(request.seed, 1), block[:0], RANDOM_SHARE
    if request.count > 1:
        highest = float(problem.compute_rayleigh_quotients(block[-1:])[0])
        share = max(share, min(highest / (ROUGH_VALUE * problem.norm), 1))
        if highest > WIDE_SPREAD * lowest:
            block = known = full_rayleigh_ritz(problem, block, seed)[1]

    def precondition_beside(noise: Array) -> Array:
        return project_out(problem.backend, precondition(project_out(problem.backend, noise, known)), known)

    block += share * _smooth_noise(problem, precondition_beside, len(block), seed)
    return SearchSpace(problem, block, request.seed)


def _estimate_lowest_value(levels: list[Level], coarse_values: Array) -> float:
    """Estimate the lowest eigenvalue outside the null space, from above.

    Besides the coarse eigenvalues, this looks at every weighted level's diagonal. A weakly attached cluster gives a
    small diagonal entry on the level where it has become one vertex.
    """
    xp = levels[0].problem.backend.xp
    diagonals = [level.problem.diagonal for level in levels if level.problem.adjacency.weights is not None]
    diagonal = xp.concatenate([xp.full(1, np.inf), *diagonals])
    lowest = xp.concatenate([coarse_values, xp.where(diagonal > 0, diagonal, np.inf)]).min()
    return levels[0].problem.ranks.min(float(lowest))


def choose_block_width(count: int) -> int:
    """The number of vectors to carry: the wanted ones, and guards without which the last of those converge slowly."""
    return count + 1 if count == 1 else count + 2 + count // 8


def _scale_and_deflate(problem: Problem, block: Array) -> Array:
    """Convert vectors ``x`` to the scaled variables ``y = M^½ x``, and remove the null space."""
    return problem.deflate(block * problem.root_masses)


def _smooth_noise(problem: Problem, precondition: Operator, count: int, seed: int) -> Array:
    """Random unit vectors, preconditioned so that low eigenvectors dominate them and none of those is missing."""
    block = problem.deflate(precondition(problem.deflate(problem.backend.random_block(count, problem.n, seed))))
    return block / compute_row_norms(problem.backend, block).reshape(-1, 1)
