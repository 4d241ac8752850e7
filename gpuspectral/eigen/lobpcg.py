"""Our own LOBPCG, which ``method="multilevel"`` runs. ``method="lobpcg"`` runs SciPy's or CuPy's, in ``library.py``.

Converged vectors are locked. Further *guard* vectors follow the wanted ones, and one more joins when progress slows.

Knyazev, "Toward the optimal preconditioned eigensolver", SIAM J. Sci. Comput. 23 (2001).
"""

import math

import numpy as np

from gpuspectral.core.csr import Array
from gpuspectral.core.solver_types import Preconditioner
from gpuspectral.eigen.multigrid import make_jacobi_preconditioner
from gpuspectral.eigen.problem import ROUNDING, Attempt, Problem, Request
from gpuspectral.eigen.subspace import (
    DEPENDENT,
    compute_residuals,
    compute_row_norms,
    find_orthonormal_coordinates,
    find_ritz_coordinates,
    full_rayleigh_ritz,
    project_out,
    recombine,
)
from gpuspectral.results import report

MAX_ITERATIONS = 2000
# Once the residuals are within this factor of their goals, they are checked before each iteration. That costs a read
# from the device, and may save a multigrid cycle.
NEARLY_THERE = 8.0
WINDOW = 6  # Progress is judged over this many iterations.
# If a window leaves more than this share of the residual, an eigenvalue just outside the block is probably slowing it
# down, and a guard vector is added.
SLOW_PROGRESS = 0.2
# A search is ill-conditioned if its lowest eigenvalue is below this share of the operator's norm. The preconditioner
# then returns mostly multiples of the known vectors, which must be projected out both before and after it.
ILL_CONDITIONED = 1e-8
MAX_ADDED_GUARDS = 3
# Rayleigh-Ritz drops the directions whose eigenvalue in the Gram matrix is below a threshold. That threshold rises to
# this value as the lowest eigenvalue sinks to rounding, since dependent directions magnify rounding errors.
MOST_DEPENDENT = 0.05
# New directions are normally orthogonalised against the current vectors, at the cost of two passes over memory. That is
# left out for one or two vectors whose eigenvalues are within a factor of NARROW_SPREAD, until the Gram matrix has an
# eigenvalue below NEARLY_DEPENDENT.
NARROW_SPREAD, NEARLY_DEPENDENT = 10, 1e-5
# In an ill-conditioned search, multigrid can keep adding high-frequency error without any further gain. So such a
# search alternates between this many iterations with multigrid and as many with the Jacobi preconditioner.
SMOOTHING_PERIOD = 25
# The search ends only once the first guard vector cannot be on its way to an eigenvalue below the wanted ones. For
# that, its residual must be below this share of its distance from them, or below twice its usual target.
GUARD_SHARE = 0.25
# If the residual has stalled at rounding and is still large beside the eigenvalue, the search goes on for this many
# iterations.
RESOLVING_ITERATIONS = 300
# A vector is locked at this share of its target residual, since its error passes on to the later vectors.
LOCK_MARGIN = 0.5


class SearchSpace:
    """The basis of LOBPCG, in one buffer.

    In order, that holds the residuals R, the Ritz vectors X, the previous directions P (the *steps*), the
    preconditioned residuals W (the new *directions*), and the operator times W. So a single Gram matrix of
    consecutive rows gives all that an iteration needs to know.
    """

    def __init__(self, problem: Problem, start: Array, seed: int) -> None:
        self.problem = problem
        self.values, vectors = full_rayleigh_ritz(problem, start, seed)
        self.locked, self.locked_values = vectors[:0].copy(), self.values[:0]
        self.step_stiffness = np.empty((0, 0))
        # Until this is set, new directions are orthogonalised only implicitly, through the Gram matrix.
        self.is_projecting = False
        self.first = 0  # This is the buffer's row of the first Ritz vector.
        self._allocate(vectors)

    @property
    def span(self) -> Array:
        """The buffer from the first Ritz vector on, which begins with the basis X, P, W."""
        return self.buffer[self.first :]

    @property
    def vectors(self) -> Array:
        return self.span[: len(self.values)]

    def update_residuals(self) -> Array:
        """Compute the residuals of the Ritz vectors into the rows of the buffer just before those vectors."""
        return compute_residuals(
            self.problem, self.values, self.vectors, self.buffer[self.first - len(self.values) : self.first]
        )

    @property
    def is_ill_conditioned(self) -> bool:
        return min((*self.locked_values[:1], self.values[0])) < ILL_CONDITIONED * self.problem.norm

    def extend(self, precondition: Preconditioner, residuals: Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Add the preconditioned ``residuals`` to the basis, as new directions.

        Returns the residual norms, and the Gram matrix ``V Vᵀ`` and stiffness matrix ``V A Vᵀ`` of the basis ``V``,
        where ``A`` is the operator. All three come from one copy to the host.
        """
        backend, width = self.problem.backend, len(self.values)
        old = width + len(self.step_stiffness)
        size = old + len(residuals)
        if self.is_ill_conditioned:
            # The preconditioner would magnify rounding errors along the eigenvectors of tiny eigenvalues.
            directions = self._project(precondition(self._project(residuals.copy(), width), self.span[old:size]), old)
        else:
            directions = precondition(residuals, self.span[old:size])
        self.is_projecting |= width > 2 or self.is_ill_conditioned or self.values[-1] > NARROW_SPREAD * self.values[0]
        self._project(directions, old if self.is_projecting else 0)
        self.problem.apply(self.span[old:size], self.span[size : size + len(directions)])
        rows = self.buffer[self.first - width : self.first + size + len(directions)]
        products = backend.to_host(backend.gram(rows, rows))
        on_residuals, gram, on_directions = np.split(products[width : width + size], [width, width + size], axis=1)
        stiffness = np.empty((size, size))
        stiffness[width:old, width:old] = self.step_stiffness
        for place, known in (
            (slice(width), on_residuals + gram[:, :width] * self.values),
            (slice(old, size), on_directions),
        ):
            stiffness[:, place], stiffness[place] = known, known.T
        return np.sqrt(products.diagonal()[:width]), gram, stiffness

    def advance(self, gram: np.ndarray, stiffness: np.ndarray, moving: np.ndarray, grow: bool) -> None:
        """Take the Rayleigh-Ritz step: replace X with the lowest Ritz vectors of the basis, and update the steps P.

        With ``grow``, X gains one vector. Only the vectors in the mask ``moving`` get a step.
        """
        width = len(self.values)
        # Nearly dependent directions magnify the rounding error of the stiffness matrix, and that error must stay below
        # the lowest eigenvalue.
        rounding = ROUNDING * self.problem.norm
        least = DEPENDENT if self.is_projecting else NEARLY_DEPENDENT
        dependent = max(least, MOST_DEPENDENT * rounding / max(self.values[0], rounding))
        values, ritz = find_ritz_coordinates(gram, stiffness, dependent)
        self.is_projecting |= len(values) < len(gram)
        count = min(width + grow, len(values))
        # A step is the part of an old vector that is orthogonal to the new vectors. It is therefore a combination of
        # the Ritz vectors that were not kept.
        overlap = ritz[:, count:].T @ gram[:, :width][:, moving]
        steps = overlap @ find_orthonormal_coordinates(overlap.T @ overlap)
        self.values, self.step_stiffness = values[:count], steps.T @ (values[count:, None] * steps)
        coordinates = np.concatenate([ritz[:, :count], ritz[:, count:] @ steps], axis=1)
        recombine(coordinates, self.span[: len(gram)], in_place=True)
        if count > self.first or 4 * count > len(self.span):
            self._allocate(self.span[: coordinates.shape[1]])

    def lock(self, count: int) -> None:
        """Set the first ``count`` vectors aside. Later directions are kept orthogonal to them."""
        self.locked = self.problem.backend.xp.concatenate([self.locked, self.span[:count]])
        self.locked_values = np.concatenate([self.locked_values, self.values[:count]])
        self.first, self.values = self.first + count, self.values[count:]

    def count_wanted(self, count: int) -> int:
        """How many of the ``count`` lowest vectors are not yet locked."""
        order = np.argsort(np.concatenate([self.locked_values, self.values]), kind="stable")
        return int((order[:count] >= len(self.locked_values)).sum())

    def collect_vectors(self) -> Array:
        """A copy of the locked and the active vectors, in ascending order of Ritz value."""
        if not len(self.locked):
            return self.vectors.copy()
        backend = self.problem.backend
        order = np.argsort(np.concatenate([self.locked_values, self.values]), kind="stable")
        return backend.xp.concatenate([self.locked, self.vectors]).take(backend.to_device(order), axis=0)

    def _project(self, directions: Array, count: int) -> Array:
        """Project the locked vectors, the first ``count`` basis vectors and the null space out of ``directions``.

        This works in place. The null space is removed last. Otherwise, where little of a direction is left, rounding
        errors in the null space would be taken for a new direction.
        """
        for basis in (self.locked, self.span[:count]):
            project_out(self.problem.backend, directions, basis)
        return self.problem.deflate(directions)

    def _allocate(self, kept: Array) -> None:
        self.first = len(self.values)
        self.buffer = self.problem.backend.xp.empty((5 * self.first, self.problem.n))
        self.span[: len(kept)] = kept


def run_lobpcg(search: SearchSpace, precondition: Preconditioner, request: Request, steps: int = 0) -> Attempt:
    """Improve the vectors until the first ``request.count`` converge. The others are guards.

    ``steps`` is the number of iterations that an earlier solver spent on these vectors. It counts towards
    ``SEARCH_STEPS``.
    """
    problem, backend = search.problem, search.problem.backend
    max_width = min(len(search.values) + MAX_ADDED_GUARDS, (problem.order - problem.nullity) // 3)
    moving, history, since_growth = np.ones(len(search.values), bool), list[float](), 0
    limit = MAX_ITERATIONS if request.max_iter is None else request.max_iter
    for iteration in range(limit):
        residuals, wanted = search.update_residuals(), search.count_wanted(request.count)
        targets = problem.compute_targets(search.values, request, steps + iteration)
        goals = _compute_goals(search.values, targets, wanted, request)
        may_be_done = history[-1] < NEARLY_THERE if history else limit > 1
        if may_be_done:
            norms = backend.to_host(compute_row_norms(problem.backend, residuals))
            if (norms <= goals).all():
                return Attempt(search.collect_vectors(), iteration)
            moving = norms > targets
        chosen = residuals if moving.all() else residuals.take(backend.to_device(np.flatnonzero(moving)), axis=0)
        is_smoothing = search.is_ill_conditioned and iteration // SMOOTHING_PERIOD % 2 == 1
        norms, gram, stiffness = search.extend(
            make_jacobi_preconditioner(problem) if is_smoothing else precondition, chosen
        )
        del residuals, chosen
        history.append(_measure_excess(norms, goals, problem))
        is_stuck = _is_slow(history) and _is_acceptable(problem, search.values[:wanted], norms, request, iteration)
        if history[-1] <= 1 or is_stuck or not np.isfinite(stiffness).all():
            return Attempt(search.collect_vectors(), iteration)
        report(request.progress, "eigenvectors", 1 - math.log(history[-1]) / math.log(max(history)))

        since_growth += 1
        grow = since_growth > WINDOW and _is_slow(history) and len(search.locked) + len(norms) < max_width
        settled = norms <= LOCK_MARGIN * targets
        if done := int(settled.argmin()):  # the number of leading vectors that have converged
            search.lock(done)
        keeps_steps = not search.is_ill_conditioned or (iteration + 1) % SMOOTHING_PERIOD != 0
        search.advance(gram[done:, done:], stiffness[done:, done:], ~settled[done:] & keeps_steps, grow)
        moving = np.append(~settled[done:], True)[: len(search.values)]
        if grow:
            since_growth = 0
    return Attempt(search.collect_vectors(), limit)


def _compute_goals(values: np.ndarray, targets: np.ndarray, wanted: int, request: Request) -> np.ndarray:
    """The residuals at which the search may end: the wanted vectors' targets, and a looser one for the first guard."""
    goals = np.where(np.arange(len(targets)) < wanted, targets, np.inf)
    if 0 < wanted < len(targets) and not request.lenient:
        goals[wanted] = max(GUARD_SHARE * (values[wanted] - values[wanted - 1]), 2 * targets[wanted])
    return goals


def _is_acceptable(problem: Problem, values: np.ndarray, norms: np.ndarray, request: Request, iteration: int) -> bool:
    """Whether a stalled search may stop.

    The wanted vectors' residuals must be allowed, and their ``values`` must be resolved (``Problem.is_resolved``),
    unless ``RESOLVING_ITERATIONS`` have been spent on that.
    """
    norms = norms[: len(values)]
    if (norms > problem.compute_allowed_residuals(values, request)).any():
        return False
    return iteration >= RESOLVING_ITERATIONS or problem.is_resolved(values, norms, request)


def _measure_excess(norms: np.ndarray, targets: np.ndarray, problem: Problem) -> float:
    """The worst ratio of a residual to its target."""
    return float((norms / np.maximum(targets, 1e-6 * ROUNDING * problem.norm)).max(initial=0))


def _is_slow(history: list[float]) -> bool:
    """Whether the last ``WINDOW`` iterations have failed to reduce the residual by the factor ``SLOW_PROGRESS``."""
    return len(history) > WINDOW and min(history[-WINDOW:]) > SLOW_PROGRESS * min(history[:-WINDOW])
