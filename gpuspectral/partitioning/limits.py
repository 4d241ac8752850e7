"""From the caller's vertex weights and limits to the partitioner's integers."""

import math
from collections.abc import Sequence

import numpy as np

from gpuspectral.core.csr import Array, Csr, backend_of
from gpuspectral.core.partition_types import IntegerGraph, PartLimits
from gpuspectral.cuts.balance import SUM_ROUNDING, Constraint
from gpuspectral.graphs.rounding import TOTAL_BITS, round_vertex_weights

MAX_CONSTRAINTS = 64
# Each of several constraints is scaled to about this total, so that the sum of all of them is exact in float64.
CONSTRAINT_TOTAL = 2.0**52 / MAX_CONSTRAINTS
# In coarsening, a vertex that is zero in every constraint weighs this fraction of an average one.
MIN_WEIGHT_FRACTION = 0.01


def round_to_integers(
    adjacency: Csr, constraints: Sequence[Constraint], limits: Sequence[PartLimits]
) -> tuple[IntegerGraph, PartLimits]:
    """Convert the vertex weights and the limits to integers. ``adjacency`` has integer weights already.

    Parts within the new limits are non-empty and within the old, unless no parts can be within the old. An oversized
    vertex gets the weight that just fills the largest part.
    """
    keeps_zeros = len(constraints) > 1
    columns, limits = zip(*(_round_constraint(*pair, keeps_zeros) for pair in zip(constraints, limits)))
    if keeps_zeros:
        graph, combined = combine_constraints(adjacency, columns, limits)
    else:
        graph = IntegerGraph.of(adjacency, columns[0])
        combined = PartLimits(limits[0].lower.clip(1, limits[0].upper), limits[0].upper)
    return graph, combined.relax_to_fit(graph)


def combine_constraints(
    adjacency: Csr, columns: Sequence[Array], limits: Sequence[PartLimits]
) -> tuple[IntegerGraph, PartLimits]:
    """A multi-constraint graph and its limits, from each constraint's integer weights and limits."""
    xp = adjacency.backend.xp
    scales = np.floor([CONSTRAINT_TOTAL / adjacency.ranks.sum(float(column.sum())) for column in columns])
    columns = [column * float(scale) for column, scale in zip(columns, scales)]
    weights = xp.maximum(sum(columns), float(math.ceil(MIN_WEIGHT_FRACTION * CONSTRAINT_TOTAL / adjacency.all_rows)))
    lower = np.stack([limit.lower for limit in limits], axis=1) * scales
    upper = np.stack([limit.upper for limit in limits], axis=1) * scales
    return IntegerGraph.of(adjacency, weights, xp.stack(columns, axis=1)), PartLimits(np.minimum(lower, upper), upper)


def _round_constraint(constraint: Constraint, limits: PartLimits, keeps_zeros: bool) -> tuple[Array, PartLimits]:
    """One constraint's weights and limits as integers. With ``keeps_zeros``, weights of 0 stay 0."""
    weights, total, lightest, heaviest = constraint.weights, constraint.total, constraint.lightest, constraint.heaviest
    xp, ranks = backend_of(weights).xp, constraint.ranks
    lower, upper = limits.lower, np.minimum(limits.upper, total * SUM_ROUNDING)
    zero_count = 0 if lightest or keeps_zeros else ranks.sum(len(xp.flatnonzero(weights == 0)))
    if lightest == heaviest:
        upper = _round_to_hold(upper / heaviest, constraint.count)
        return xp.ones(len(weights)), PartLimits(np.ceil(lower / heaviest), upper)
    if total * (zero_count + 1) < 2**TOTAL_BITS and constraint.is_integral:
        # Each vertex of weight 0 gets weight 1. The other weights are scaled up, so that all such vertices together
        # weigh less than one original unit.
        rounded = xp.maximum(weights * (zero_count + 1), int(not keeps_zeros))
        lower, upper = np.ceil(lower) * (zero_count + 1), np.floor(upper) * (zero_count + 1) + zero_count
    else:
        rounded, shift = round_vertex_weights(weights, ranks)
        rounded = xp.where(weights > 0, rounded, 0.0) if keeps_zeros else rounded
        lower = np.ceil(np.ldexp(lower, shift)) + constraint.count * (lower > 0)  # Weights were rounded up by up to 1.
        upper = np.floor(np.ldexp(upper / math.sqrt(SUM_ROUNDING), shift))
    upper = np.maximum(upper, 1)
    rounded = xp.minimum(rounded, float(upper.max())) if heaviest > limits.upper.max() else rounded
    return rounded, PartLimits(lower, upper)


def _round_to_hold(upper: np.ndarray, vertex_count: int) -> np.ndarray:
    """Limits on numbers of vertices, rounded down. If those are too few, they are first scaled up just enough."""
    rounded = np.maximum(np.floor(upper), 1)
    while (missing_count := int(vertex_count - rounded.sum())) > 0:
        scales = (rounded + 1) / upper
        rounded += scales <= np.sort(scales)[min(missing_count, len(upper)) - 1]
    return rounded
