"""The records that steps take and return, and the numbers on which both backends must agree."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from gpuspectral.core.csr import Array, Csr

# A dense solve shifts the null space up to this many times the greatest diagonal entry. A Laplacian's eigenvalues are
# at most twice that entry, so the null space then lies above them all.
NULL_LIFT = 3.0

Operator = Callable[[Array], Array]  # a linear map from a block to a block

LOG_SHIFT = 36  # a float64's bits, shifted down this far, are about its base-2 logarithm with 16 bits after the point
NOISE_MULTIPLIER = 2654435761  # Knuth's multiplicative hash, for breaking ties between edges


class Preconditioner(Protocol):
    """An approximate inverse. It writes to ``out`` if that is given, and returns what it wrote."""

    def __call__(self, block: Array, out: Array | None = None) -> Array: ...


@dataclass(frozen=True)
class Diagonals:
    """The terms that turn ``L x`` into ``scale * L (scale * x) + (shifts - values) * x``. None omits a term."""

    scale: Array | None = None  # for each vertex; positive
    shifts: Array | None = None  # for each vertex
    values: Array | None = None  # for each vector


NO_DIAGONALS = Diagonals()


@dataclass(frozen=True)
class Smoother:
    """Damped Jacobi on one level: ``x += step * (b - L x)``, where ``L = diag(degrees) - adjacency``.

    ``degrees`` and ``step`` have the precision of the multigrid cycle. Backends may assume that ``step * degrees``
    equals ``damping`` everywhere. That is false at an isolated vertex, but there the corrections are zero and the
    restricted residual is never used.
    """

    adjacency: Csr
    degrees: Array
    step: Array  # damping / degree; 0 at an isolated vertex
    damping: float


@dataclass(frozen=True)
class Rating:
    """How edges are rated for coarsening: ``log2(weight) + bias[i] + bias[j] + noise(i, j)``, in fixed point.

    The logarithm is the float64's bit pattern, shifted down. The noise is the top ``noise_bits`` bits of the uint32
    ``(i ^ salt) * (j ^ salt) * NOISE_MULTIPLIER``. All of it is integer arithmetic, so every backend ranks alike.
    """

    bias: Array  # int32
    noise_bits: int
    salt: int  # below 2**32


@dataclass(frozen=True)
class Means:
    """Several k-means runs on the same points. ``assign_to_centers`` changes ``labels`` and ``totals``.

    Coordinates and weights are integers, so the totals are exact in any order, and only points that change
    cluster need to touch them.
    """

    points: Array  # a float32 block, (dimensions, n)
    weights: Array | None  # int32; None when every weight is 1
    labels: Array  # (restarts, n); -1 before the first assignment
    totals: Array  # int64, (restarts, k, dimensions + 1): each cluster's weighted coordinate sums, then its weight


def bound_product_rounding(dimensions: int, epsilon: float) -> float:
    """A bound on the rounding error of ``|p|² + |q|² - 2 p·q``, inputs included, as a share of ``|p|² + |q|²``."""
    return 2 * (dimensions + 8) * epsilon


def choose_lanczos_basis_size(n: int, count: int) -> int:
    """The ``ncv`` for SciPy's or CuPy's Lanczos. Low eigenvalues lie close, and converge slowly in a smaller basis."""
    return min(n - 1, max(32, 2 * count + 2))
