"""The steps that a backend supplies. Drivers are written once, in terms of these steps.

A *block* is a C-contiguous ``(b, n)`` array that holds one vector a row, in float32 or float64; a step answers in the
block's precision. Vertex numbers and labels are int32. No step changes its arguments unless it says so, and every step
gives the same bits each time it runs on one device.

A *fixed* vertex is one of a graph's last ``fixed_count``, such as a terminal or a ghost, and never moves. A *locked*
vertex may not move in the current superstep of refinement on MPI ranks.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from types import ModuleType
from typing import Any, Protocol

from gpuspectral.core.csr import Array, Csr
from gpuspectral.core.partition_options import CoarseningOptions, RefinementOptions
from gpuspectral.core.partition_types import IntegerGraph, PartitionState, PartLimits
from gpuspectral.core.solver_types import Diagonals, Means, Operator, Rating, Smoother


class RuntimeSteps(Protocol):
    @property
    def xp(self) -> ModuleType:
        """NumPy or CuPy, for plain array arithmetic."""

    @property
    def DENSE_SIZE(self) -> int:
        """The number of vertices at which dense algebra becomes cheaper than one more level."""

    @property
    def LONG_VECTOR(self) -> int:
        """The length above which a block's vectors are reduced faster one by one than along an axis."""

    def activate(self, index: int) -> AbstractContextManager[None]:
        """Select a device, and report its failures as ``DeviceError``."""

    def to_device(self, array: Array) -> Array:
        """``array``, from the host or another GPU, on the active device."""

    def to_host(self, array: Array) -> Array:
        """``array`` as a NumPy array. On a GPU this waits for all work so far."""

    def widen(self, values: Array) -> Array:
        """Float32 ``values`` as float64, exactly."""

    def to_sparse(self, csr: Csr) -> Any:
        """A copy as a SciPy ``csr_array`` or a CuPy ``csr_matrix``, in float64."""

    def map_tasks(self, function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        """``function`` of each item, side by side where that is faster. The tasks must be independent."""

    def make_replayable(self, function: Operator) -> Operator:
        """A version of ``function`` that is cheap to call again on blocks of the same shape, as a CUDA graph is.

        ``function`` may use only ``product`` and the multigrid steps. A result is valid until the next call.
        """


class AssemblySteps(Protocol):
    def assemble(self, n: int, sources: Array, targets: Array, weights: Array | None, symmetrize: str) -> Csr:
        """The adjacency of a list of edges, with sorted rows and no loops.

        Float64 weights, which are positive, add within one direction. The directions then combine by ``"max"``,
        ``"sum"`` or ``"mean"``. Without weights the result has none.
        """

    def is_adjacency(self, csr: Csr) -> bool:
        """Whether a square matrix of positive weights is symmetric, with strictly ascending rows and no diagonal."""

    def entry_rows(self, csr: Csr) -> Array:
        """The row of each entry."""

    def laplacian_matrix(self, adjacency: Csr, normalized: bool) -> Csr:
        """``D - A`` or ``I - D^-½ A D^-½`` from sorted rows, in sorted rows. An isolated vertex's row is empty."""

    def dense_matrix(
        self, adjacency: Csr, scale: Array, diagonal: Array, null: Array | None, labels: Array | None
    ) -> Array:
        """The dense ``diag(diagonal) - S A S``, where ``S = diag(scale)``, with its null space shifted above the rest.

        The shift is left out if ``null`` is None. Otherwise, for each component in ``labels``, this adds
        ``NULL_LIFT * max(diagonal) * z zᵀ``, where ``z`` is ``null`` on that component and 0 elsewhere. If ``labels``
        is None, the graph is one component.
        """

    def random_block(self, n_vectors: int, length: int, seed: int) -> Array:
        """``n_vectors`` rows of float64 numbers in [-1, 1): ``random_bits``, read as signed fractions."""

    def transpose(self, csr: Csr) -> Csr:
        """The transpose of a matrix that has a ``width``, with sorted rows."""

    def membership(self, labels: Array, count: int) -> Csr:
        """The ``(count, n)`` pattern whose row ``g`` lists the vertices labelled ``g``, in ascending order."""

    def contract(self, adjacency: Csr, parent: Array, n_coarse: int) -> Csr:
        """The adjacency after merging each vertex into its ``parent``. Weights add, in float64; loops are dropped."""


class ProductSteps(Protocol):
    def row_sums(self, csr: Csr) -> Array:
        """The sum of each row's weights, in float64."""

    def integer_sums(self, labels: Array, count: int, values: Array | None = None) -> Array:
        """The sum of ``values`` under each label. They are integers in float64, so sums are exact. None means ones."""

    def product(self, csr: Csr, block: Array) -> Array:
        """The matrix times each vector."""

    def laplacian_product(
        self, adjacency: Csr, block: Array, diagonals: Diagonals = ..., out: Array | None = None
    ) -> Array:
        """``L x`` for each vector, with the terms of ``diagonals``. Those and ``out`` have the block's precision."""

    def quadratic_form(self, adjacency: Csr, block: Array) -> Array:
        """The sum over edges of ``w_ij (x_i - x_j)²``, for each vector of a float64 block."""

    def gram(self, left: Array, right: Array) -> Array:
        """``left @ right.T``, for two blocks of one precision."""

    def row_dots(self, left: Array, right: Array) -> Array:
        """The inner product of ``left[i]`` and ``right[i]``, for each ``i``."""

    def subtract_scaled(self, block: Array, factors: Array, others: Array) -> None:
        """``block[i] -= factors[i] * others[i]``, in place. ``others`` may be one vector, which serves for all."""

    def combine(self, coefficients: Array, block: Array, in_place: bool = False) -> Array:
        """``coefficients @ block``. With ``in_place``, it is written over the first vectors of ``block``."""


class ConnectivitySteps(Protocol):
    def component_roots(self, adjacency: Csr, labels: Array | None = None) -> Array:
        """The first vertex of each vertex's component. With ``labels``, only edges within one label count."""

    def strongest_neighbors(self, adjacency: Csr, rating: Rating) -> Array:
        """Each vertex's neighbour over its best-rated edge, or itself if it has none. Ties go to the larger number."""

    def cut_trees(self, pointers: Array, period: int, seed: int) -> Array:
        """Turn the ``pointers`` from ``strongest_neighbors`` into a forest, and cut its deep trees into smaller ones.

        Of two vertices that point to each other, the smaller becomes a root. So does a vertex more than three steps
        from its root whose ``random_bits`` are in the lowest ``1 / period`` of their range.
        """

    def find_roots(self, pointers: Array) -> Array:
        """Where each vertex ends by following ``pointers``, a forest whose roots point to themselves."""


class MultigridSteps(Protocol):
    def cycle_panels(self, adjacency: Csr, count: int) -> list[slice]:
        """Slices that divide ``count`` vectors among tasks, each of which runs a multigrid cycle in bounded memory."""

    def smooth_and_restrict(self, smoother: Smoother, members: Csr, rhs: Array) -> Array:
        """The residual after one sweep from zero, ``rhs - L (step * rhs)``, summed over each row of ``members``."""

    def correct_and_smooth(
        self, smoother: Smoother, parent: Array, rhs: Array, corrections: Sequence[Array], scale: float
    ) -> Array:
        """One sweep from ``step * rhs + scale * sum(corrections)[:, parent]``, for one or two corrections."""

    def residual(self, smoother: Smoother, rhs: Array, block: Array) -> Array:
        """``rhs - L block``."""

    def back_substitute(self, interpolation: Csr, coarse: Array, diagonal: Array, rhs: Array) -> Array:
        """``interpolation`` times each vector of ``coarse``, plus ``diagonal * rhs``."""

    def dense_product(self, matrix: Array, block: Array) -> Array:
        """A small symmetric matrix times each vector."""


class SweepSteps(Protocol):
    def sort_order(self, values: Array) -> Array:
        """The int64 permutation that sorts float64 ``values``. Equal ones keep their order."""

    def cut_changes(self, adjacency: Csr, order: Array) -> Array:
        """The change in the cut as each vertex of the permutation ``order`` joins the prefix before it.

        That is the weight of its edges to later vertices, less the weight of those to earlier ones.
        """

    def prefix_sums(self, values: Array) -> Array:
        """The running sum of float64 values, added in a fixed order."""

    def score_prefixes(self, changes: Array, masses: Array, both_sides: bool, least_mass: float) -> tuple[Array, int]:
        """The scores of the ``n - 1`` proper prefixes of a sweep, and the index of the best one.

        The best is the first of lowest score that leaves ``least_mass`` on each side, or -1 if there is none.

        A score is the cut over the lighter side's mass, plus the cut over the other's with ``both_sides``; it is
        infinite where a side has no mass. Each side's mass is summed from its own end, and the cut from the lighter
        side's end, so that a small side is not lost to cancellation.
        """

    def external_weights(self, adjacency: Csr, labels: Array) -> Array:
        """For each vertex, the weight of its edges to other labels, in float64."""


class Factors(Protocol):
    def solve(self, block: Array) -> Array:
        """The inverse of the matrix times each vector."""

    def count_negative(self) -> int:
        """The number of the matrix's eigenvalues that are negative."""


class SolverSteps(Protocol):
    """SciPy's or CuPy's eigensolvers. They return what they have, converged or not, for the caller to check."""

    def library_lanczos(self, operator: Operator, start: Array, count: int, tolerance: float, restarts: int) -> Array:
        """Up to ``count`` eigenvectors of the largest eigenvalues of an operator whose spectrum lies in [0, 1]."""

    def library_lobpcg(
        self, operator: Operator, preconditioner: Operator, start: Array, tolerance: float, iterations: int
    ) -> Array:
        """Eigenvectors of the smallest eigenvalues, one for each vector of ``start``. ``tolerance`` is absolute."""

    @property
    def CAN_FACTOR(self) -> bool:
        """Whether this backend implements ``factor``."""

    def factor(self, adjacency: Csr, diagonal: Array) -> Factors | None:
        """The symmetric factors of ``diag(diagonal) - adjacency``, or None if there are none without pivoting."""


class PartitioningSteps(Protocol):
    """The backends meet these contracts by different means, so their answers differ. Seeds are below 2**64."""

    def choose_weight_type(self, volume: float) -> Any:
        """The type in which these steps take an ``IntegerGraph``'s edge weights, if all entries sum to ``volume``."""

    def cluster_vertices(
        self, graph: IntegerGraph, max_weight: float, groups: Array | None, options: CoarseningOptions, seed: int
    ) -> tuple[Array, int]:
        """Each vertex's cluster for coarsening, and the number of clusters.

        A cluster has a few vertices, joined by heavy edges or by two-hop matching. No cluster mixes ``groups``, and
        none of several vertices weighs more than ``max_weight``. A fixed vertex joins no cluster, although others may
        join its own. Clusters are numbered in the order of their roots, the vertices that the others joined.
        """

    def contract_clusters(self, graph: IntegerGraph, coarse_map: Array, coarse_count: int) -> IntegerGraph:
        """The graph after merging the vertices that have the same number in ``coarse_map``.

        Edge weights may be rounded to float32. The ``constraint_weights`` and ``fixed_count`` are left to the caller.
        """

    def sparsify_edges(self, graph: IntegerGraph, threshold: int, seed: int) -> Csr:
        """Sample the edges of a weighted graph. Both backends keep the same ones.

        An edge that is lighter than ``threshold`` is kept with a probability of its weight over that, and then weighs
        ``threshold``. The others stay as they are.
        """

    def find_components(self, graph: IntegerGraph, labels: Array) -> tuple[Array, int]:
        """Label the connected components within the parts, in the order of their first vertices, and count them."""

    def refine_parts(
        self, graph: IntegerGraph, labels: Array, limits: PartLimits, options: RefinementOptions, seed: int
    ) -> PartitionState:
        """Refine ``labels``, and return the best state that the search visits, which may be the initial one.

        States are compared by ``PartitionState.sort_key``, with the score in place of the cut. Fixed and locked
        vertices do not move.
        """

    def rate_moves(self, graph: IntegerGraph, labels: Array, k: int) -> tuple[Array, Array, Array]:
        """For each vertex: the part to which its connectivity is greatest, that connectivity, and its internal weight.

        Where no connectivity exceeds the internal weight, the first two are its own label and 0.
        """

    def move_to_communities(
        self, graph: IntegerGraph, labels: Array, price: float, groups: Array | None, seed: int
    ) -> Array:
        """The local moving phase of Louvain: vertices join neighbouring communities until few would gain by moving.

        Labels are below ``n``. A vertex rates a community as ``link - price * own weight * weight of other members``.
        With ``groups``, a vertex takes only a label that is the number of a vertex in its own group.
        """


class PointSteps(Protocol):
    """Points are the rows of a C-contiguous float64 array, with coordinates in [-1, 1].

    Squared distances are sums of squared differences in float64, and searches are exact in them.
    """

    def nearest_points(self, points: Array, queries: Array, count: int, exact: bool = True) -> tuple[Array, Array]:
        """Each query's ``count`` nearest points and their squared distances, as rows, nearest first.

        Which of several equally distant points is taken may differ between backends. Unless ``exact``, a search among
        the points themselves may miss up to a tenth of the neighbours, if that is faster. Distances stay exact.
        """

    def close_pairs(self, points: Array, limit: float) -> tuple[Array, Array, Array]:
        """Each pair ``i < j`` with a squared distance below ``limit``, in any order: ``i``, ``j`` and that distance."""

    def memory_size(self) -> int:
        """The bytes of memory that the device has."""

    def assign_to_centers(self, means: Means, centers: Array) -> Array:
        """Move each point to its nearest centre in each restart, and bring ``means`` up to date.

        ``centers`` is float32, of shape (restarts, k, dimensions). Returns the squared distances, (restarts, n).
        They have float32's rounding at the size of the points; exact ties go to the first centre.
        """


class StackSteps(Protocol):
    def lowest_eigenpairs(self, matrices: Array, count: int) -> tuple[Array, Array]:
        """The lowest eigenvalues, and a block of their vectors, for each symmetric matrix. Norms are about 1."""


class Backend(
    RuntimeSteps,
    AssemblySteps,
    ProductSteps,
    ConnectivitySteps,
    MultigridSteps,
    SolverSteps,
    SweepSteps,
    PartitioningSteps,
    PointSteps,
    StackSteps,
    Protocol,
):
    """All steps. The packages ``cpu`` and ``cuda`` each export them from their ``__init__.py``."""
