"""The eigenproblem, which is all that solvers see of a graph."""

from __future__ import annotations

import functools
import math
import statistics
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuspectral.backends.protocol import Backend
from gpuspectral.core.csr import Array, Csr, backend_of
from gpuspectral.core.ranks import Ranks
from gpuspectral.core.solver_types import Diagonals
from gpuspectral.graphs.groups import membership, sum_members
from gpuspectral.graphs.structure import label_components
from gpuspectral.results import ProgressCallback

EPSILON = float(np.finfo(np.float64).eps)
ROUNDING = 100 * EPSILON  # Float64 can promise no residual below this share of the operator's norm.
# Clustering makes lenient requests, whose target residual is tol * max(λ, min(SMALL * norm, LENIENCY * λ)). For a small
# λ, the larger residual that this allows is high-frequency error, which changes no label.
SMALL, LENIENCY = 0.05, 200
# If a few degrees are over OUTLYING_DEGREE times the median, their rounding errors could swamp an eigenvalue that is
# far from zero on the scale of the other degrees. A residual at the level of rounding is then accepted only if it is
# below RESOLVED times the eigenvalue.
OUTLYING_DEGREE, RESOLVED = 100, 0.01
# A random unit vector has a component of about 1 / √n along any eigenvector. If most eigenvalues are equal, its
# residual is therefore small even though a lower eigenvalue exists. So until a solver has taken SEARCH_STEPS
# iterations, its residuals must be smaller by a factor of SEARCH_MARGIN * √n.
SEARCH_STEPS, SEARCH_MARGIN = 6, 10
# A request for one vector gets this larger margin, since that vector's component along the lowest eigenvector may by
# chance be far below 1 / √n.
LONE_SEARCH_MARGIN = 10_000
# Float32 is used only if all degrees and masses are above this, once they are scaled to at most about 1.
LEAST_SINGLE_SIZE = 1e-15
# To keep the least degree a normal number, weights are scaled up by at most this power of two, at which their squares
# are still finite.
MAX_SCALING_BITS = 400
LEAST_WEIGHT_BITS = -900  # After that, a weight below this power of two is raised to it.


@dataclass(frozen=True)
class Request:
    """What a solver is asked for: the ``count`` lowest eigenvectors outside the null space."""

    count: int
    tol: float = 1e-4
    max_iter: int | None = None
    seed: int = 0
    progress: ProgressCallback = None
    lenient: bool = False  # see ``Problem.targets``
    # With a count of 1, the next vector is carried too if its eigenvalue seems to be within this factor of the first.
    spare_within: float = 1.15


@dataclass(frozen=True)
class Attempt:
    """A solver's unchecked answer: orthonormal vectors, lowest first. Any past the count are rough spares."""

    vectors: Array
    iterations: int
    complete: bool = True  # False if it stopped before it could rule out a skipped eigenvalue


@dataclass(frozen=True, eq=False)
class Problem:
    """``(L + S) x = λ M x``, solved as ``M^-½ (L + S) M^-½ y = λ y`` with ``y = M^½ x``.

    Without ``S`` each component gives a null vector, which is known exactly and which solvers stay orthogonal to.
    Eigenvalues here, times ``unit``, are those of the caller's weights.
    """

    adjacency: Csr
    masses: Array | None  # positive; None for M = I
    labels: Array  # each vertex's component
    n_components: int
    shifts: Array | None = None  # the positive diagonal ``S``, which regularises clustering
    unit: float = 1.0

    @property
    def n(self) -> int:
        return self.adjacency.n_rows

    @property
    def order(self) -> int:
        """The order of the whole matrix, which is the sum of ``n`` over all MPI ranks."""
        return self.adjacency.all_rows

    @property
    def ranks(self) -> Ranks:
        return self.adjacency.ranks

    @property
    def backend(self) -> Backend:
        return self.adjacency.backend

    @property
    def nullity(self) -> int:
        return self.n_components if self.shifts is None else 0

    @functools.cached_property
    def root_masses(self) -> Array:
        xp = self.backend.xp
        return xp.ones(self.n) if self.masses is None else xp.sqrt(self.masses)

    @functools.cached_property
    def scale(self) -> Array | None:
        """``M^-½``, or None for the identity."""
        return None if self.masses is None else 1 / self.root_masses

    @functools.cached_property
    def degrees(self) -> Array:
        return self.adjacency.degrees if self.shifts is None else self.adjacency.degrees + self.shifts

    @property
    def diagonal(self) -> Array:
        return self.degrees if self.masses is None else self.degrees / self.masses

    @property
    def inverse_diagonal(self) -> Array:
        diagonal = self.diagonal
        return (diagonal > 0) / (diagonal + EPSILON * self.norm)

    @functools.cached_property
    def norm(self) -> float:
        """An upper bound on the eigenvalues."""
        return 2 * self.ranks.max(float(self.diagonal.max()))

    @functools.cached_property
    def fits_single_precision(self) -> bool:
        """Whether the degrees and the masses, their roots and their reciprocals, are well within float32's range."""
        xp = self.backend.xp
        if self.adjacency.weights is None and self.masses is self.adjacency.degrees:
            return True
        sizes = [self.degrees] if self.masses is None else [self.degrees, self.masses]
        is_scaled_up = float(self.degrees.max()) > 1 / LEAST_SINGLE_SIZE
        least = (float(xp.where(size > 0, size, 1.0).min()) for size in sizes)
        return self.ranks.all(not is_scaled_up and all(size > LEAST_SINGLE_SIZE for size in least))

    @functools.cached_property
    def null_entries(self) -> Array:
        """The sum of the unit null vectors, whose supports are disjoint."""
        if self.n_components == 1:
            return self.root_masses / self.backend.xp.sqrt(self.ranks.sum((self.root_masses**2).sum()))
        totals = self.ranks.sum(sum_members(self._members, self.root_masses**2))
        return self.root_masses / self.backend.xp.sqrt(totals).take(self.labels)

    @functools.cached_property
    def _members(self) -> Csr:
        return membership(self.labels, self.n_components)

    @functools.cached_property
    def _scaled_shifts(self) -> Array | None:
        return self.shifts if self.shifts is None or self.masses is None else self.shifts / self.masses

    @functools.cached_property
    def _single_factors(self) -> tuple[Array | None, ...]:
        return tuple(
            None if factor is None else factor.astype(np.float32) for factor in self._compute_factors(np.float64)
        )

    def _compute_factors(self, dtype: Any) -> tuple[Array | None, ...]:
        """``M^-½``, the diagonal of ``M⁻¹ S`` and ``null_entries``, in ``dtype``. Each is None if it does not apply."""
        if dtype == np.float32:
            return self._single_factors
        return self.scale, self._scaled_shifts, self.null_entries if self.nullity else None

    def apply(self, block: Array, out: Array | None = None, values: Array | None = None) -> Array:
        """Multiply each vector by the operator ``A``. With ``values``, return the residuals ``A y - λ y`` instead."""
        scale, shifts, _ = self._compute_factors(block.dtype)
        return self.backend.laplacian_product(self.adjacency, block, Diagonals(scale, shifts, values), out)

    def deflate(self, block: Array) -> Array:
        """Remove the null space from ``block``, in place."""
        null = self._compute_factors(block.dtype)[2]
        if null is None:
            return block
        if self.n_components == 1:
            self.backend.subtract_scaled(
                block, self.backend.gram(block, null.reshape(1, -1))[:, 0], null.reshape(1, -1)
            )
        else:
            block -= self.backend.product(self._members, block * null).take(self.labels, axis=1) * null
        return block

    def build_null_vectors(self, count: int) -> Array:
        """The first ``count`` vectors of an orthonormal basis of the null space.

        The first is constant in ``x``. Each of the others contrasts one component with all later components.
        """
        xp, roots = self.backend.xp, self.root_masses
        vectors = xp.empty((count, self.n))
        vectors[:1] = roots / xp.sqrt(self.ranks.sum((roots**2).sum()))
        if count > 1:
            masses = self.ranks.sum(sum_members(self._members, roots**2))
            own = masses[: count - 1, None]
            later = self.backend.prefix_sums(masses[::-1].copy())[::-1][1:count, None]
            vectors[1:] = contrast_components(roots, self.labels, own, later)
        return vectors

    def unscale(self, block: Array) -> Array:
        """Convert scaled vectors ``y`` to the original variables, ``x = M^-½ y``."""
        return block if self.scale is None else block * self.scale

    def compute_rayleigh_quotients(self, block: Array) -> Array:
        """The Rayleigh quotients of unit vectors. They are summed over edges, so even tiny ones are accurate."""
        block = self.unscale(block)
        forms = self.backend.quadratic_form(self.adjacency, block)
        return forms if self.shifts is None else forms + self.backend.row_dots(block, self.shifts * block)

    def compute_targets(self, values: np.ndarray, request: Request, steps: int = SEARCH_STEPS) -> np.ndarray:
        """The residuals to aim for: ``tol * λ``, or for a ``lenient`` request more than that where λ is small.

        They are tighter while a solver has taken few ``steps``: see ``SEARCH_STEPS``.
        """
        values = np.maximum(values, 0)
        if request.lenient:
            return request.tol * np.clip(SMALL * self.norm, values, LENIENCY * values)
        targets = request.tol * values
        if steps >= SEARCH_STEPS:
            return targets
        margin = SEARCH_MARGIN if request.count > 1 else LONE_SEARCH_MARGIN
        return np.clip(ROUNDING * self.norm, targets / (margin * math.sqrt(self.order)), targets)

    def compute_allowed_residuals(self, values: np.ndarray, request: Request, steps: int = SEARCH_STEPS) -> np.ndarray:
        """The largest residuals that are accepted: the targets, but no less than float64 can reach."""
        return np.maximum(self.compute_targets(values, request, steps), ROUNDING * self.norm)

    def is_resolved(self, values: np.ndarray, residuals: np.ndarray, request: Request) -> bool:
        """Whether each value is known to a few digits, or is zero to rounding at the scale of the median degree."""
        doubtful = residuals[residuals > np.maximum(self.compute_targets(values, request), RESOLVED * values)]
        return not len(doubtful) or bool(doubtful.max() <= ROUNDING * OUTLYING_DEGREE * self.median_degree)

    @functools.cached_property
    def median_degree(self) -> float:
        """The median of the diagonal, isolated vertices aside. If shared, it is the median of the ranks' medians."""
        diagonal = self.backend.xp.sort(self.diagonal[self.diagonal > 0])
        medians = self.ranks.gather_objects(float(diagonal[len(diagonal) // 2]) if len(diagonal) else None)
        return statistics.median_high(filter(None, medians))


def contrast_components(roots: Array, labels: Array, own: Array, later: Array) -> Array:
    """Unit null vectors, of which the ``i``-th is positive on component ``i`` and negative on all later ones.

    ``roots`` has the square roots of the vertices' masses. The columns ``own`` and ``later`` have the positive total
    masses of those two sides, for each vector. Leading axes may run over a stack of graphs.
    """
    xp = backend_of(roots).xp
    component = xp.arange(own.shape[-2]).reshape(-1, 1)
    inside, outside = (xp.sqrt(b / (a + b)) / xp.sqrt(a) for a, b in ((own, later), (later, own)))
    return roots * ((labels == component) * inside - (labels > component) * outside)


def make_problem(
    adjacency: Csr, *, normalized: bool = False, masses: Array | None = None, shift: float = 0.0
) -> Problem:
    """The problem with ``S = shift I``, and ``M = D + S`` if ``normalized``, or else the positive ``masses``.

    Weights and masses are scaled by powers of two, so that their units change nothing.
    """
    xp, ranks = adjacency.backend.xp, adjacency.ranks
    labels, n_components = label_components(adjacency)
    bits = 0
    if adjacency.weights is not None:
        least_degree = ranks.min(float(xp.where(adjacency.degrees > 0, adjacency.degrees, np.inf).min()))
        greatest_weight = ranks.max(float(adjacency.weights.max()) if adjacency.n_entries else 0.0)
        least, greatest = math.frexp(least_degree)[1], math.frexp(greatest_weight)[1]
        bits = min(max(LEAST_WEIGHT_BITS - (least - greatest), 0), MAX_SCALING_BITS) - greatest
        scaled = xp.ldexp(adjacency.weights, np.int32(bits))
        xp.maximum(scaled, 2.0**LEAST_WEIGHT_BITS, out=scaled)
        adjacency, shift = adjacency.with_weights(scaled), math.ldexp(shift, bits)
    unit = math.ldexp(1.0, -bits)
    if normalized:
        masses, unit = adjacency.degrees + shift if shift else adjacency.degrees, 1.0
        if n_components > 1:  # an isolated vertex counts as having degree 1
            masses = xp.where(masses > 0, masses, 2.0 ** min(max(bits, LEAST_WEIGHT_BITS), MAX_SCALING_BITS))
        elif adjacency.all_rows == 1:
            masses = None
    elif masses is not None:
        mass_unit = math.ldexp(1.0, math.frexp(ranks.max(float(masses.max())))[1])
        masses, unit = masses / mass_unit, unit / mass_unit
    return Problem(adjacency, masses, labels, n_components, xp.full(len(labels), shift) if shift else None, unit)
