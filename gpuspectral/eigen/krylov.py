"""Lanczos in float32, which tells whether a graph has a bottleneck and, if it has none, finds the lowest vector.

Without a bottleneck the number of edges barely shrinks under coarsening, so a hierarchy would be wasted work.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.linalg

from gpuspectral.core.csr import Array, backend_of
from gpuspectral.eigen.problem import Attempt, Problem, Request
from gpuspectral.eigen.subspace import compute_row_norms, recombine
from gpuspectral.results import report

# Lanczos gives way to multigrid once its lowest Ritz value falls below this share of the operator's norm, since so
# small an eigenvalue would take it too many steps. A graph with hubs has the second, lower threshold, because its
# hierarchy shrinks slowly and so makes multigrid costly.
BOTTLENECK, BOTTLENECK_WITH_HUBS = 0.015, 0.001
UNRESOLVED = 1e-6  # Lanczos also gives up below this share of the norm, where float32 cannot tell eigenvalues apart.
# If the second Ritz value is more than this many times the first, the first converges at a pace that the second sets,
# and so the second is what is compared with the threshold. On a mesh their ratio is only 4 to 9.
ISOLATED = 12
HUB_DEGREE = 12  # A graph has hubs if some vertex has more than this many times the mean number of neighbours.
STEPS_PER_READ = 6  # The Ritz values are computed after every so many steps, since that makes the host wait for a GPU.
PROBE_STEPS = 24  # Where several vectors are wanted, this many steps decide whether the graph has a bottleneck.
MAX_STEPS = 1200
# Float32 reaches no residual below this share of the norm. LOBPCG in float64 goes on from there.
SINGLE_PRECISION_RESIDUAL = 5e-8
# If a new basis vector is shorter than this share of the norm, it is only rounding, and the Krylov space is exhausted.
BREAKDOWN = 1e-5
# The stored basis may take BASIS_BYTES_PER_ENTRY for each entry of the graph, but no less than BASIS_BYTES and no more
# than MOST_BASIS_BYTES. Vectors that do not fit are computed a second time when the Ritz vector is formed.
BASIS_BYTES_PER_ENTRY, BASIS_BYTES, MOST_BASIS_BYTES = 32, 1 << 28, 1 << 34
PANEL = 8  # The Ritz vector is summed from so many basis vectors at a time, which bounds the memory of that sum.
TINY = np.finfo(np.float32).tiny


@dataclass(frozen=True)
class Ritz:
    """What the Lanczos steps so far say about the spectrum."""

    lowest: float
    second: float
    residual: float  # of the lowest
    coordinates: np.ndarray  # The columns are the lowest one or two Ritz vectors, in the Lanczos basis.
    ceiling: float  # a likely upper bound on the eigenvalues


class _State(NamedTuple):
    """The three-term recurrence after one step."""

    vector: Array  # the newest basis vector; None before the first step
    alpha: Array  # its diagonal entry of the tridiagonal matrix
    remainder: Array  # the next basis vector, before it is normalized
    beta: Array  # the length of the remainder, which is the entry beside the diagonal


def has_local_numbering(problem: Problem) -> bool:
    """Whether the vector (0, 1, …, n - 1) has a Rayleigh quotient so small that it proves a bottleneck.

    That holds on most meshes, where neighbours have close numbers.
    """
    backend = problem.backend
    first = problem.adjacency.first_row
    numbers = backend.xp.arange(first, first + problem.n, dtype=np.float64)
    ramp = problem.deflate((numbers * problem.root_masses)[None])
    ramp = ramp.astype(np.float32)
    products = backend.to_host(backend.gram(backend.xp.concatenate([problem.apply(ramp), ramp]), ramp))
    return bool(products[0, 0] < BOTTLENECK_WITH_HUBS * problem.norm * products[1, 0])


def probe(problem: Problem, seed: int) -> Ritz | None:
    """Estimate the ends of the spectrum from a few Lanczos steps. Returns None if they show a bottleneck."""
    first = _make_first_state(problem, problem.backend.random_block(1, problem.n, seed))
    for _, ritz in itertools.islice(_iterate_with_ritz(problem, first), PROBE_STEPS):
        if ritz is not None and ritz.lowest < BOTTLENECK * problem.norm:
            return None
        if ritz is not None and not ritz.residual:
            break
    return ritz


def estimate_spectral_density(problem: Problem, steps: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Ascending Ritz values, and about how many eigenvalues outside the null space each one stands for.

    This is stochastic Lanczos quadrature with one vector, so a sum ``s`` of counts is uncertain by about ``√(2 s)``.
    """
    backend = problem.backend
    first = _make_first_state(problem, backend.random_block(1, problem.n, seed))
    states = itertools.islice(_iterate_recurrence(problem, first), steps)
    entries = backend.to_host(backend.xp.concatenate([x for state in states for x in (state.alpha, state.beta)]))
    alphas, betas = entries.astype(np.float64).reshape(-1, 2).T
    size = _count_steps_before_breakdown(betas, problem.norm)
    values, vectors = scipy.linalg.eigh_tridiagonal(alphas[:size], betas[: size - 1], check_finite=False)
    return values, (problem.n - problem.nullity) * vectors[0] ** 2


def start_by_lanczos(problem: Problem, request: Request, start: Array | None = None) -> Attempt | None:
    """Find the lowest Ritz vector, and the next as a spare. Returns None if Lanczos does not converge.

    Without a ``start`` it begins from a random vector, and also returns None as soon as it detects a bottleneck.
    """
    adjacency, bottleneck = problem.adjacency, 0.0
    if start is None:
        has_hubs = (
            problem.ranks.max(int(adjacency.row_lengths.max())) * problem.order > HUB_DEGREE * adjacency.all_entries
        )
        bottleneck = (BOTTLENECK_WITH_HUBS if has_hubs else BOTTLENECK) * problem.norm
        start = problem.backend.random_block(1, problem.n, request.seed)
    room = min(max(BASIS_BYTES, BASIS_BYTES_PER_ENTRY * adjacency.n_entries), MOST_BASIS_BYTES) // (4 * problem.n)
    room = problem.ranks.min(room)
    basis: list[Array] = []
    last_kept = _make_first_state(problem, start)
    for steps, (state, ritz) in enumerate(_iterate_with_ritz(problem, last_kept), 1):
        if steps <= max(room, 1):
            basis.append(state.vector)
            last_kept = state
        if ritz is None:
            continue
        slowest = ritz.second if ritz.second > ISOLATED * ritz.lowest else ritz.lowest
        if slowest < bottleneck or ritz.lowest < UNRESOLVED * problem.norm:
            return None
        if ritz.residual <= max(request.tol * ritz.lowest, SINGLE_PRECISION_RESIDUAL * problem.norm):
            vectors = itertools.chain(basis, (later.vector for later in _iterate_recurrence(problem, last_kept)))
            block = problem.deflate(_combine_basis(ritz.coordinates, vectors))
            return Attempt(block, steps, complete=steps > PROBE_STEPS)
        report(request.progress, "eigenvectors", math.log(ritz.residual / ritz.lowest) / math.log(request.tol / 2))
    return None


def _make_first_state(problem: Problem, start: Array) -> _State:
    remainder = problem.deflate(start.astype(np.float32))
    return _State(None, None, remainder, compute_row_norms(problem.backend, remainder))


def _iterate_recurrence(problem: Problem, state: _State) -> Iterator[_State]:
    """Yield the states that follow ``state``. Nothing is copied to the host, so the host never waits for a GPU."""
    backend = problem.backend
    while True:
        vector = state.remainder / (state.beta + TINY)
        remainder = problem.apply(vector)
        if state.vector is not None:
            backend.subtract_scaled(remainder, state.beta, state.vector)
        alpha = backend.row_dots(remainder, vector)
        backend.subtract_scaled(remainder, alpha, vector)
        state = _State(vector, alpha, remainder, compute_row_norms(problem.backend, problem.deflate(remainder)))
        yield state


def _iterate_with_ritz(problem: Problem, first: _State) -> Iterator[tuple[_State, Ritz | None]]:
    """Yield each Lanczos state, with the Ritz pairs after every ``STEPS_PER_READ`` steps and otherwise None."""
    backend, entries, pending = problem.backend, np.empty(0), list[Array]()
    for state in itertools.islice(_iterate_recurrence(problem, first), MAX_STEPS):
        pending += (state.alpha, state.beta)
        if len(pending) < 2 * STEPS_PER_READ:
            yield state, None
        else:
            entries, pending = np.append(entries, backend.to_host(backend.xp.concatenate(pending))), []
            yield state, _extract_ritz(entries[::2], entries[1::2], problem.norm)


def _count_steps_before_breakdown(betas: np.ndarray, norm: float) -> int:
    exhausted = np.flatnonzero(betas <= BREAKDOWN * norm)
    return int(exhausted[0]) + 1 if len(exhausted) else len(betas)


def _extract_ritz(alphas: np.ndarray, betas: np.ndarray, norm: float) -> Ritz:
    """Solve the tridiagonal matrix for its two lowest Ritz pairs, and estimate the ceiling from Gershgorin's discs."""
    size = _count_steps_before_breakdown(betas, norm)
    values, vectors = scipy.linalg.eigh_tridiagonal(
        alphas[:size], betas[: size - 1], select="i", select_range=(0, min(1, size - 1)), check_finite=False
    )
    residual = 0.0 if betas[size - 1] <= BREAKDOWN * norm else abs(betas[-1] * vectors[-1, 0])
    gershgorin = alphas[:size] + betas[:size] + np.append(0, betas[: size - 1])
    return Ritz(values[0], values[-1], residual, vectors, min(norm, 1.02 * gershgorin.max()))


def _combine_basis(coordinates: np.ndarray, basis: Iterable[Array]) -> Array:
    """Form the Ritz vectors, in float64, from their ``coordinates`` in the Lanczos ``basis``."""
    vectors, total = iter(basis), 0.0
    for first in range(0, len(coordinates), PANEL):
        rows = coordinates[first : first + PANEL]
        panel = list(itertools.islice(vectors, len(rows)))
        total = total + recombine(rows, backend_of(panel[0]).xp.concatenate(panel)).astype(np.float64)
    return total
