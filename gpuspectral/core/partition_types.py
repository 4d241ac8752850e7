"""What the partitioner's steps take and return."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from gpuspectral.core.csr import Array, Csr
from gpuspectral.core.partition_options import CoarseningOptions, RefinementOptions

# The CPU stores contracted edge weights in float32, so only a cut below this is sure to be exact on a coarse level.
MAX_EXACT_CUT = 2**24
VOLUME_KEY = "volume"  # in ``Csr.memo``, where a step that has summed the weights anyway may leave their total


def compute_max_cluster_weight(
    total_weight: float, vertex_count: int, coarsest_vertex_count: int, options: CoarseningOptions
) -> float:
    """The maximum cluster weight when a level of ``vertex_count`` vertices is coarsened."""
    fraction = min(
        options.max_level_weight_ratio / vertex_count, options.max_coarsest_weight_ratio / coarsest_vertex_count
    )
    return max(fraction * total_weight, 2.0)


def compute_penalty_scales(
    vertex_count: int,
    k: int,
    constraint_count: int,
    total_weight: float,
    volume: float,
    overload_penalty: float,
    options: RefinementOptions,
) -> tuple[float, float, float, float]:
    """The numbers that scale refinement's penalty to one level.

    They are: the greatest penalty weight; the mean degree per unit of weight; the offset that is added to every
    violation; and the curvature, the reciprocal of the violation at which the penalty's slope has doubled.
    """
    mean_weight = total_weight / (vertex_count * constraint_count)
    offset = options.violation_offset * mean_weight * (overload_penalty == math.inf)
    doubling_weight = mean_weight * (options.doubling_fraction * vertex_count / k + options.doubling_vertices)
    # No move loses more than the volume, so twice that for a unit of weight outweighs any cut.
    return min(overload_penalty, 2 * (volume + 1)), (volume + 1) / total_weight, offset, 1 / doubling_weight


@dataclass(frozen=True)
class IntegerGraph:
    """A graph whose edge and vertex weights are positive integers.

    Their sums are exact in any order, so results are deterministic under threads and atomics.
    """

    adjacency: Csr
    vertex_weights: Array  # float64
    total_weight: float  # of the vertices
    # The cost, in units of cut, of each unit of weight outside the limits. On a coarse level it is about what a finer
    # level would pay to restore the balance, since heavy vertices could meet the limits only by a much larger cut. On
    # the input graph it is infinite, so balance comes first.
    overload_penalty: float = math.inf
    # For multi-constraint partitioning, an (n, c) float64 array. Its columns are integers that may be 0, and are scaled
    # to about the same total. ``vertex_weights`` then has each row's sum, or a small weight where that is 0.
    constraint_weights: Array | None = None
    fixed_count: int = 0  # This many vertices, the last ones, stay in their parts and join no cluster.
    is_locked: Array | None = None  # A mask of further vertices that refinement must not move.

    @staticmethod
    def of(
        adjacency: Csr, vertex_weights: Array, constraint_weights: Array | None = None, fixed_count: int = 0
    ) -> "IntegerGraph":
        total_weight = adjacency.ranks.sum(float(vertex_weights.sum()))
        return IntegerGraph(adjacency, vertex_weights, total_weight, math.inf, constraint_weights, fixed_count)

    @property
    def balanced_weights(self) -> Array:
        """The weights to which the limits apply, as an (n, c) array. With a single constraint, c is 1."""
        return self.vertex_weights.reshape(-1, 1) if self.constraint_weights is None else self.constraint_weights

    def sum_weights(self, labels: Array, count: int) -> Array:
        """The balanced weights under each of ``count`` labels, in the shape of the limits."""
        backend = self.adjacency.backend
        if self.constraint_weights is None:
            return backend.integer_sums(labels, count, self.vertex_weights)
        columns = [backend.integer_sums(labels, count, column.copy()) for column in self.constraint_weights.T]
        return backend.xp.stack(columns, axis=1)

    @functools.cached_property
    def constraint_totals(self) -> np.ndarray | float:
        """The total of each constraint, as a host array, or the total vertex weight for a single constraint."""
        if self.constraint_weights is None:
            return self.total_weight
        return self.adjacency.ranks.sum(np.array([float(column.sum()) for column in self.constraint_weights.T]))

    @property
    def n(self) -> int:
        return self.adjacency.n_rows

    @property
    def all_vertices(self) -> int:
        """``n`` on all ranks together. ``size``, ``volume`` and the totals count all ranks too."""
        return self.adjacency.all_rows

    def gather(self) -> "IntegerGraph":
        """The whole graph, with the vertices of all ranks."""
        gather = self.adjacency.ranks.gather
        if self.adjacency.ranks.size == 1:
            return self
        columns = None if self.constraint_weights is None else gather(self.constraint_weights)
        return IntegerGraph(
            self.adjacency.gather(), gather(self.vertex_weights), self.total_weight, self.overload_penalty, columns
        )

    @property
    def size(self) -> int:
        """The number of vertices and entries, which measures the work of one pass over the graph."""
        return self.all_vertices + self.adjacency.all_entries

    @property
    def volume(self) -> float:
        """The sum of the degrees."""
        adjacency, weights = self.adjacency, self.adjacency.weights
        if weights is None:
            return float(adjacency.all_entries)
        if VOLUME_KEY not in adjacency.memo:
            # CuPy would take seconds to compile a sum that changes its type.
            addends = weights if adjacency.backend.xp is np else weights.astype(np.float64)
            adjacency.memo[VOLUME_KEY] = adjacency.ranks.sum(float(addends.sum(dtype=np.float64)))
        return adjacency.memo[VOLUME_KEY]


@dataclass(frozen=True)
class PartLimits:
    """The minimum and maximum weight of each part. The arrays are on the host, of shape (k,) or (k, constraints)."""

    lower: np.ndarray
    upper: np.ndarray

    @property
    def k(self) -> int:
        return len(self.upper)

    @property
    def capacities(self) -> np.ndarray:
        """Each part's upper limits, summed over the constraints."""
        return self.upper.reshape(self.k, -1).sum(axis=1)

    def select_parts(self, parts: np.ndarray) -> "PartLimits":
        return PartLimits(self.lower[parts], self.upper[parts])

    def relax_to_fit(self, graph: IntegerGraph) -> "PartLimits":
        """These limits, with the lower ones scaled down in each constraint whose total in ``graph`` cannot meet them.

        The scaled limits are proportional to the given ones, so that all parts fall short alike.
        """
        totals = graph.constraint_totals
        scaled = np.floor(self.lower * totals / self.upper.sum(axis=0)).clip(int(graph.constraint_weights is None))
        return PartLimits(np.where(self.lower.sum(axis=0) > totals, scaled, self.lower), self.upper)

    def compute_remaining_capacity(self, part_weights: np.ndarray) -> np.ndarray:
        """How much more each part may take, which is negative for an overweight one."""
        return self.upper - part_weights

    def measure_overload(self, part_weights: np.ndarray) -> tuple[float, float]:
        """The total weight above the upper limits (*excess*), and that missing from the lower ones (*deficit*)."""
        excess, deficit = np.maximum(part_weights - self.upper, 0), np.maximum(self.lower - part_weights, 0)
        return float(excess.sum()), float(deficit.sum())

    def fits(self, part_weights: np.ndarray) -> bool:
        return not any(self.measure_overload(part_weights))


@dataclass(frozen=True)
class PartitionState:
    """A part for each vertex, with the cut and the balance of those parts."""

    labels: Array  # int32
    part_weights: np.ndarray  # the sums of ``IntegerGraph.vertex_weights``
    overload: tuple[float, float]  # as from ``PartLimits.measure_overload``
    cut: float
    overload_penalty: float  # that of the graph

    def sort_key(self) -> tuple[float, float, float]:
        """A key by which the better state sorts first.

        With a finite ``overload_penalty``, the key is the cut plus the cost of the overload. Otherwise the excess
        counts first, then the deficit, then the cut.
        """
        if self.overload_penalty < math.inf:
            return 0, 0, self.cut + self.overload_penalty * sum(self.overload)
        return *self.overload, self.cut
