"""Rounding weights to integers, whose sums are exact in any order. Results then repeat under threads and atomics."""

import math

import numpy as np

from gpuspectral.core.csr import Array, Csr, backend_of
from gpuspectral.core.ranks import ALONE, Ranks, find_extremes

# Weights are scaled to a total of about 2 to this power, so that their sums and differences are exact in float64.
TOTAL_BITS = 44
# Rounding hardly matters to a cut that is over this fraction of the total weight, since the cut then has 2**24 units.
MAX_TOTAL_OVER_CUT = 2 ** (TOTAL_BITS - 24)
MIN_CAP_REDUCTION = 16  # A cap is worth another search only if it lowers the total weight by this factor.


def round_edge_weights(adjacency: Csr, max_weight: float = math.inf) -> Csr:
    """Cap the edge weights at ``max_weight``, and scale and round them to positive integers that float32 holds exactly.

    The scale is chosen from the total weight, so the unit of the given weights does not matter. If all weights are
    equal, the result is unweighted.
    """
    weights, backend, xp = adjacency.weights, adjacency.backend, adjacency.backend.xp
    ranks = adjacency.ranks
    if weights is None or not adjacency.all_entries:
        return adjacency.with_weights(None)
    lightest, heaviest = find_extremes(weights, ranks)
    if lightest >= min(heaviest, max_weight):
        return adjacency.with_weights(None)
    weights = xp.minimum(weights, max_weight) if heaviest > max_weight else weights
    rounded = xp.ldexp(weights, np.int32(_choose_shift(weights, ranks)))
    xp.maximum(xp.rint(rounded, out=rounded), 1, out=rounded)
    rounded /= _find_common_power_of_two(rounded, ranks)
    dtype = backend.choose_weight_type(ranks.sum(float(rounded.sum())))
    return adjacency.with_weights(rounded.astype(np.float32).astype(dtype, copy=False))


def choose_weight_cap(adjacency: Csr, cut: float, max_weight: float) -> float:
    """A lower ``max_weight`` that would round the edges of smaller cuts than ``cut`` much better, or 0 if none would.

    No such cut has an edge that is heavier than ``cut``.
    """
    if adjacency.weights is None or not cut:
        return 0.0
    xp, ranks = adjacency.backend.xp, adjacency.ranks
    total = ranks.sum(float(xp.minimum(adjacency.weights, max_weight).sum()))
    if total <= MAX_TOTAL_OVER_CUT * cut:
        return 0.0
    capped_total = ranks.sum(float(xp.minimum(adjacency.weights, 2 * cut).sum()))
    return 2 * cut if MIN_CAP_REDUCTION * capped_total <= total else 0.0


def _find_common_power_of_two(rounded: Array, ranks: Ranks) -> int:
    integers = rounded.astype(np.int64)
    return ranks.min(int((integers & -integers).min()) if len(rounded) else 1 << TOTAL_BITS)


def round_vertex_weights(weights: Array, ranks: Ranks = ALONE) -> tuple[Array, int]:
    """Return ``weights * 2**shift``, rounded up to integers of at least 1, and the exponent ``shift``."""
    xp, shift = backend_of(weights).xp, _choose_shift(weights, ranks)
    return xp.maximum(xp.ceil(xp.ldexp(weights, np.int32(shift))), 1), shift


def _choose_shift(values: Array, ranks: Ranks) -> int:
    """Return the exponent of the power of two that scales the total of ``values`` to just below ``2**TOTAL_BITS``."""
    return TOTAL_BITS - math.frexp(ranks.sum(float(values.sum())))[1]
