"""The multigrid cycle that preconditions the eigensolvers."""

import functools
import operator

import numpy as np

from gpuspectral.backends.protocol import Factors
from gpuspectral.core.csr import Array
from gpuspectral.core.solver_types import Preconditioner, Smoother
from gpuspectral.eigen.dense import compute_pseudo_inverse
from gpuspectral.eigen.elimination import Elimination
from gpuspectral.eigen.hierarchy import Aggregation, Level
from gpuspectral.eigen.problem import Problem
from gpuspectral.eigen.shift_invert import has_cheap_factors

DAMPING = 0.8  # This is the damping factor of the Jacobi smoother.
# Vectors that are constant on aggregates overstate the energy, so coarse corrections come out too small. They are
# multiplied by this.
OVERCORRECTION = 1.5
# The overcorrection factors of successive levels multiply. Their product is kept below this, since above 2 a second
# visit to a level would make the cycle indefinite.
MAX_OVERSHOOT = 1.8
# A level is visited twice, as in a W-cycle, only if it has less than this share of the finer level's edges.
REVISIT_SHARE = 0.45
SINGLE_PRECISION_CONDITION = 1e9  # Float32 is used unless the ratio of the extreme eigenvalues is beyond this.
# The cycle from the first level of at most TABULATED_SIZE * DENSE_SIZE vertices down is computed once as a dense
# matrix, if that level gets at least TABULATED_VISITS visits.
TABULATED_SIZE, TABULATED_VISITS = 4, 8
# The Schur complement that elimination leaves is factored if it has at most THINNED_SHARE of the vertices, and at most
# MOST_FACTORED of them.
THINNED_SHARE, MOST_FACTORED = 0.4, 1_000_000


class Multigrid:
    """Approximate inverses of the Laplacian, one for each level of a hierarchy."""

    def __init__(self, levels: list[Level], lowest_value: float) -> None:
        """``lowest_value`` is an estimate of the lowest eigenvalue outside the null space, from above."""
        finest = levels[0].problem
        needs_float64 = not finest.fits_single_precision or lowest_value * SINGLE_PRECISION_CONDITION < finest.norm
        dtype = np.float64 if needs_float64 else np.float32
        self.levels, self.dtype = levels, dtype
        # A level that is shared among MPI ranks has a different backend from one that is gathered on each rank.
        self.backends = [level.problem.backend for level in levels]
        self.xp = finest.backend.xp
        self.inverse = compute_pseudo_inverse(levels[-1].problem, levels[-1].pivots).astype(dtype)
        self.smoothers = [self._make_smoother(level) for level in levels]
        self.visits, self.scales = _plan_cycle(levels)
        self.diagonals = {
            index: level.transfer.diagonal.astype(dtype)
            for index, level in enumerate(levels)
            if isinstance(level.transfer, Elimination)
        }
        self.tables: dict[int, Array] = {}
        self.factored = _factor_thinned_level(levels)
        if not needs_float64 and not self.factored:
            self._tabulate_small_levels()

    def make_preconditioner(self, index: int = 0, is_reused: bool = True) -> Preconditioner:
        """The cycle from level ``index`` down, in that level's scaled variables. Callers remove the null space.

        With ``is_reused``, the backend records the cycle so that later calls are cheap.
        """
        problem, backend, xp = self.levels[index].problem, self.backends[index], self.xp
        roots = problem.root_masses

        def cycle(rhs: Array) -> Array:
            return self._run_cycle(index, rhs)

        run = backend.make_replayable(cycle) if is_reused else cycle

        def precondition(block: Array, out: Array | None = None) -> Array:
            images = xp.empty_like(block) if out is None else out

            def run_panel(rows: slice) -> None:
                rhs = xp.multiply(block[rows], roots, out=xp.empty(images[rows].shape, self.dtype))
                xp.multiply(run(rhs), roots, out=images[rows])

            backend.map_tasks(run_panel, backend.cycle_panels(problem.adjacency, len(block)))
            # With a very heavy edge, the component in the null space can dwarf the rest of the result. One projection
            # is then not enough, so a weighted graph gets one here as well as the caller's.
            return images if problem.adjacency.weights is None else problem.deflate(images)

        return precondition

    def prolong(self, index: int, block: Array) -> Array:
        """Interpolate unscaled vectors up to level ``index``, with one Jacobi sweep if that level aggregates."""
        transfer, block = self.levels[index].transfer, block.astype(self.dtype, copy=False)
        assert transfer is not None
        if isinstance(transfer, Elimination):
            return self.backends[index].product(transfer.interpolation, block)
        no_rhs = self.xp.zeros((len(block), self.levels[index].problem.n), self.dtype)
        return self.backends[index].correct_and_smooth(self.smoothers[index], transfer.parent, no_rhs, [block], 1.0)

    def _tabulate_small_levels(self) -> None:
        """Precompute the cycle on the smallest levels as one dense matrix, which is possible because it is linear.

        A W-cycle visits those levels many times, and the cost of each visit is nearly all overhead.
        """
        visits = 1
        for index in sorted(self.visits):
            visits, n = visits * self.visits[index], self.levels[index + 1].problem.n
            if n <= TABULATED_SIZE * self.backends[index + 1].DENSE_SIZE:
                if visits >= TABULATED_VISITS and index + 2 < len(self.levels):
                    identity = self.xp.eye(n, dtype=self.dtype)
                    table = functools.reduce(operator.add, self._compute_corrections(index, identity))
                    self.tables[index] = self.xp.ascontiguousarray((table + table.T) / 2)
                return

    def _make_smoother(self, level: Level) -> Smoother:
        adjacency = level.problem.adjacency
        step = self.xp.where(level.problem.degrees > 0, DAMPING / level.pivots, 0.0)
        return Smoother(adjacency, level.pivots.astype(self.dtype), step.astype(self.dtype), DAMPING)

    def _run_cycle(self, index: int, rhs: Array) -> Array:
        backend, transfer = self.backends[index], self.levels[index].transfer
        if index in self.factored:
            return self.factored[index].solve(rhs).astype(self.dtype, copy=False)
        if transfer is None:
            return backend.dense_product(self.inverse, rhs)
        if isinstance(transfer, Aggregation):
            return self._smooth_and_correct(index, transfer, rhs)
        coarse = self._run_cycle(index + 1, backend.product(transfer.restriction, rhs))
        return backend.back_substitute(transfer.interpolation, coarse, self.diagonals[index], rhs)

    def _smooth_and_correct(self, index: int, transfer: Aggregation, rhs: Array) -> Array:
        backend, smoother = self.backends[index], self.smoothers[index]
        corrections = self._compute_corrections(index, backend.smooth_and_restrict(smoother, transfer.members, rhs))
        return backend.correct_and_smooth(smoother, transfer.parent, rhs, corrections, self.scales[index])

    def _compute_corrections(self, index: int, coarse_rhs: Array) -> list[Array]:
        """The coarse-grid corrections for level ``index``, from its one or two visits to the next level."""
        backend = self.backends[index + 1]
        if index in self.tables:
            return [backend.dense_product(self.tables[index], coarse_rhs)]
        first = self._run_cycle(index + 1, coarse_rhs)
        if self.visits[index] == 1:
            return [first]
        return [first, self._run_cycle(index + 1, backend.residual(self.smoothers[index + 1], coarse_rhs, first))]


def _factor_thinned_level(levels: list[Level]) -> dict[int, Factors]:
    """Factor the level that the initial eliminations leave, if that is cheap, as it is for road networks.

    Elimination is exact, so the whole cycle then is too. Returns the factors under that level's index, or an empty
    dict.
    """
    index = next(index for index, level in enumerate(levels) if not isinstance(level.transfer, Elimination))
    problem, pivots = levels[index].problem, levels[index].pivots
    is_small = problem.n <= min(THINNED_SHARE * levels[0].problem.n, MOST_FACTORED)
    if not (is_small and levels[index].transfer and problem.nullity <= 1 and has_cheap_factors(levels[index:])):
        return {}
    # If the matrix is singular, one diagonal entry is doubled. That changes each solution only by a constant.
    diagonal = pivots.copy()
    diagonal[pivots.argmax()] *= 1 + problem.nullity
    factors = problem.backend.factor(problem.adjacency, diagonal)
    return {} if factors is None else {index: factors}


def _plan_cycle(levels: list[Level]) -> tuple[dict[int, int], dict[int, float]]:
    """For each aggregated level, how often it visits the next, and by how much it scales the correction."""
    # The overshoot is the largest factor by which the cycle from the next level down can exceed an exact solve.
    visits, scales, overshoot = {}, {}, 1.0
    for index in reversed(range(len(levels) - 1)):
        if isinstance(levels[index].transfer, Aggregation):
            here, below = (level.problem.adjacency.all_entries for level in levels[index : index + 2])
            shrinks = below < REVISIT_SHARE * here
            visits[index] = 2 if shrinks and overshoot > 1 else 1
            overshoot = 1.0 if visits[index] == 2 else overshoot
            scales[index] = min(OVERCORRECTION, MAX_OVERSHOOT / overshoot)
            overshoot *= scales[index]
    return visits, scales


def make_jacobi_preconditioner(problem: Problem) -> Preconditioner:
    """The inverse of the diagonal, which is all that a graph with no bottleneck needs."""
    inverse = problem.inverse_diagonal
    return lambda block, out=None: problem.backend.xp.multiply(block, inverse, out=out)
