"""How light and how heavy each part may be, in the caller's own weights."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuspectral.backends.devices import CPU
from gpuspectral.core.arrays import all_of
from gpuspectral.core.csr import Array
from gpuspectral.core.partition_types import PartLimits
from gpuspectral.core.ranks import ALONE, Ranks, find_extremes
from gpuspectral.cuts.objectives import compute_cut_ratios, get_vertex_sizes
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.validation import check_numbers
from gpuspectral.options import check_real
from gpuspectral.spelling import option

SUM_ROUNDING = 1 + 1e-12  # Real weights that add up to a limit may pass it by this factor in float64.
# A target share is raised to at least this fraction of the largest one. A smaller share could underflow, and would mean
# a part of one vertex anyway.
LEAST_SHARE = 1e-100
# ``Balance.tighten_lower_limits`` undoes the rounding of a lower limit only if that uses less than this fraction of the
# distance from the limit to the part's exact share.
NEGLIGIBLE = 0.02
STARVATION = 5  # By default a part may fall this many times as far below its share as it may rise above it.


@dataclass(frozen=True)
class Constraint:
    """One column of vertex weights: those of this rank's vertices, with statistics over the vertices of all ranks."""

    weights: Array
    ranks: Ranks
    count: int
    total: float
    lightest: float
    heaviest: float
    is_integral: bool

    @staticmethod
    def of(weights: Array, ranks: Ranks = ALONE) -> "Constraint":
        count, total = ranks.sum(len(weights)), ranks.sum(float(weights.sum()))
        return Constraint(
            weights, ranks, count, total, *find_extremes(weights, ranks), ranks.all(all_of(weights == weights.round()))
        )

    def round_up(self, exact: np.ndarray) -> np.ndarray:
        """Round the parts' exact shares up to what they may weigh at zero imbalance.

        For integer weights, that is the next integer. For fractional weights a step of 1 may be huge, so a share also
        rises by no more than the mean weight of a vertex.
        """

        def ceil(values: np.ndarray) -> np.ndarray:
            return np.ceil(values - 1e-14 * abs(values))

        if self.is_integral:
            return ceil(exact)
        mean = self.total / self.count
        return np.minimum(ceil(exact), ceil(exact / mean) * mean if self.lightest == self.heaviest else exact + mean)


@dataclass(frozen=True)
class Balance:
    """The balance that the caller asked for, in one load."""

    shares: np.ndarray
    imbalance: float
    min_share: float

    @staticmethod
    def from_options(
        k: int, targets: Any, imbalance: Any, min_share: Any, n_loads: int | None = None
    ) -> list["Balance"]:
        """The balance of each load. Without ``n_loads``, the options themselves say how many there are."""
        imbalances, shares = check_imbalances(imbalance), _check_shares(targets, k)
        n_loads = n_loads or max(len(imbalances), len(shares))
        for name, unit, given in (("imbalance", "numbers", imbalances), ("targets", "columns", shares)):
            if len(given) not in (1, n_loads):
                loads = f"{n_loads} loads" if n_loads > 1 else "one load"
                raise ValueError(
                    f"{option(name)} must be one for all loads or one for each: it has {len(given)} {unit} for {loads}"
                )
        balances = []
        for load in range(n_loads):
            allowed = imbalances[load % len(imbalances)]
            least = max(1 - STARVATION * allowed, 0) if min_share is None else check_real("min_share", min_share, 0, 1)
            balances.append(Balance(shares[load % len(shares)], allowed, least))
        return balances

    def of_parts(self, parts: np.ndarray) -> "Balance":
        return dataclasses.replace(self, shares=self.shares[parts])

    def divide(self, total: float) -> np.ndarray:
        """Each part's exact share of ``total``."""
        return total * self.shares / self.shares.sum()

    def make_limits(self, load: Constraint) -> PartLimits:
        """The limits for this ``load``, widened by what rounding may add to or take from their sums."""
        return self.make_limits_around(self.divide(load.total), load)

    def tighten_lower_limits(self, limits: PartLimits, total: float) -> PartLimits:
        """The limits that the partitioner aims for: ``limits``, with lower ones not rounded down where that is cheap.

        The lightest part then has ``min_share`` of its exact share, as a caller who divides the two would expect.
        """
        exact = self.divide(total)
        least, rounding = self.min_share * exact, self.min_share * exact - limits.lower
        is_cheap = (rounding > 0) & (NEGLIGIBLE * (exact - least) > np.maximum(rounding, np.ceil(least) - least))
        return PartLimits(np.where(is_cheap, least / SUM_ROUNDING, limits.lower), limits.upper)

    def make_limits_around(self, exact_shares: np.ndarray, load: Constraint) -> PartLimits:
        """The limits for parts with these exact shares. Lower limits are rounded down, and upper ones up."""
        round_up = load.round_up
        lower = np.maximum(-round_up(-self.min_share * exact_shares), 0)
        return PartLimits(lower / SUM_ROUNDING, (1 + self.imbalance) * round_up(exact_shares) * SUM_ROUNDING)

    def measure_imbalance(self, part_weights: np.ndarray, load: Constraint) -> float:
        """The largest fraction by which a part exceeds its share, once that share is rounded up."""
        fair = load.round_up(self.divide(part_weights.sum()))
        return max(float(compute_cut_ratios(part_weights - fair, fair).max()), 0.0)

    def measure_min_share(self, part_weights: np.ndarray) -> float:
        """The smallest ratio of a part's weight to its exact share, or 1 if the load is zero everywhere."""
        total = part_weights.sum()
        return float((part_weights / total / self.divide(1)).min()) if total else 1.0


def list_constraints(graph: Graph) -> list[Constraint]:
    """A ``Constraint`` for each column of the vertex weights, or one of unit weights if the graph has none."""
    weights, ranks = graph.vertex_weights, graph.csr.ranks
    if weights is None:
        return [
            Constraint(get_vertex_sizes(graph), ranks, graph.csr.all_rows, float(graph.csr.all_rows), 1.0, 1.0, True)
        ]
    if weights.ndim == 1:
        return [Constraint.of(weights, ranks)]
    return [Constraint.of(weights[:, load].copy(), ranks) for load in range(weights.shape[1])]


def check_imbalances(imbalance: Any) -> list[float]:
    """Check ``imbalance``, which is one number or one for each load, and return it as a list."""
    given = imbalance.tolist() if hasattr(imbalance, "tolist") else imbalance
    values = [check_real("imbalance", x, 0) for x in (given if isinstance(given, list | tuple) and given else [given])]
    if max(values) >= 1:
        raise ValueError(
            f"{option('imbalance')} must be a fraction below 1, not {max(values):g}: "
            "3% is 0.03, which METIS spells as ufactor=30 or ubvec=1.03"
        )
    return values


def _check_shares(targets: Any, k: int) -> np.ndarray:
    """A row of ``k`` shares for each column of ``targets``."""
    if targets is None:
        return np.ones((1, k))
    shares = CPU.put(check_numbers(targets, "targets"))
    is_shaped = shares.shape[:1] == (k,) and shares.ndim <= 2 and shares.size
    if not is_shaped or shares.dtype.kind not in "iuf" or not (np.isfinite(shares) & (shares > 0)).all():
        raise ValueError(
            f"{option('targets')} must be {k} positive numbers, one share for each part, not {str(targets)[:80]}"
        )
    shares = shares.reshape(k, -1).T
    return np.maximum(shares / shares.max(axis=1, keepdims=True), LEAST_SHARE)
