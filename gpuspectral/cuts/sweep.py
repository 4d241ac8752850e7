"""The best cut among the prefixes of a vector's order."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuspectral.backends.mpi.rows import DistributedCsr
from gpuspectral.backends.mpi.sweep import sweep_stretch
from gpuspectral.core.csr import Array
from gpuspectral.cuts.objectives import Objective, get_objective
from gpuspectral.errors import BalanceError
from gpuspectral.graphs.conversion import run_on_graph
from gpuspectral.graphs.graph import Graph, check_splittable
from gpuspectral.graphs.matrices import check_vertex_values
from gpuspectral.options import check_real
from gpuspectral.results import Result
from gpuspectral.spelling import option

# A side's least mass is lowered by this factor, so that 3 of 10 vertices meet ``min_fraction=0.3``.
ROUNDING_ALLOWANCE = 1 - 1e-12


@dataclass(frozen=True, repr=False)
class Cut(Result):
    """A cut of a graph into two sides.

    Attributes
    ----------
    mask : bool array of shape (n,)
        It is true on the side of less size or volume or, from `local_cut`, on the seeds' side.
    weight : float
        The weight of the edges between the sides.
    score : float
        The value of ``objective``. Lower is better.
    objective : str
    profile : array
        ``profile[i]`` scores the first ``i + 1`` vertices of the order that was swept, before any refinement.
    device : str

    Examples
    --------
    >>> import gpuspectral as gs
    >>> cut = gs.bisect(gs.gallery.path(6))
    >>> cut.weight, int(cut.mask.sum())
    (1.0, 3)
    """

    mask: Array
    weight: float
    score: float
    objective: str
    profile: Array
    device: str


def sweep_cut(
    graph: Any, vector: Any, *, objective: str = "conductance", min_fraction: float = 0.0, device: str = "auto"
) -> Cut:
    """Find the best cut that puts all vertices below some point of a vector's order on one side.

    Parameters
    ----------
    graph : Graph, or anything that `as_graph` takes
    vector : array of shape (n,)
    objective : {"conductance", "expansion", "normalized_cut", "ratio_cut"}
        Conductance is the cut over the smaller volume, and expansion the cut over the smaller size. The other two add
        those ratios for both sides.
    min_fraction : float, default 0
        The least share of the size or the volume that each side must have, up to 0.5.
    device : {"auto", "cpu", "cuda", "cuda:N"}
        Where to compute. The result lives where the input lives.

    Returns
    -------
    Cut

    Raises
    ------
    BalanceError
        If no cut along the order meets ``min_fraction``.

    Examples
    --------
    >>> cut = sweep_cut(Graph.from_edges([0, 1, 2, 3], [1, 2, 3, 4]), [0, 1, 2, 3, 4], objective="expansion")
    >>> cut.mask, cut.profile
    (array([ True,  True, False, False, False]), array([1. , 0.5, 0.5, 1. ]))
    """
    chosen, fraction = get_objective(objective), check_real("min_fraction", min_fraction, 0, 0.5)

    def compute(graph: Graph) -> Cut:
        sweeper = Sweeper(graph, chosen, fraction)
        return sweeper.check(sweeper.cut_along(check_vertex_values(graph, vector, "vector")))

    return run_on_graph(graph, device, compute)


class Sweeper:
    """Makes and scores cuts of one graph under one objective."""

    def __init__(self, graph: Graph, objective: Objective, min_fraction: float) -> None:
        check_splittable(graph)
        self.graph, self.objective, self.min_fraction = graph, objective, min_fraction
        self.backend, self.masses = graph.csr.backend, objective.get_masses(graph)
        self.ranks = graph.csr.ranks
        self.least_mass = min_fraction and min_fraction * self._sum_over_ranks(self.masses) * ROUNDING_ALLOWANCE

    def cut_along(self, vector: Array, count: int | None = None) -> Cut:
        """Sort the vertices by ``vector``, and cut after the prefix with the best score.

        With ``count``, the prefix nearest to that many vertices is taken instead. Only prefixes that meet
        ``min_fraction`` count. If there is none, the most even cut is returned.
        """
        backend, xp = self.backend, self.backend.xp
        if isinstance(self.graph.csr, DistributedCsr):
            return self.cut_of(*self._sweep_shared(self.graph.csr, vector, count))
        order = backend.sort_order(vector)
        masses, changes = self.masses.take(order), backend.cut_changes(self.graph.csr, order)
        profile, last = backend.score_prefixes(changes, masses, self.objective.both_sides, self.least_mass)
        if count is not None or last < 0:
            last = int(self._grade_prefixes(masses, 1, count).argmin())
        mask = xp.zeros(len(order), bool)
        mask[order[: last + 1]] = True
        if self.graph.weighted:
            return self.cut_of(mask, profile)
        return self._record(
            mask, profile, changes[: last + 1].sum(), masses[: last + 1].sum(), masses[last + 1 :].sum()
        )

    def _grade_prefixes(self, masses: Array, first_count: int, count: int | None) -> Array:
        """A grade for each prefix, where lower is better. The first prefix has ``first_count`` vertices.

        Prefixes that meet ``min_fraction`` come first, by their distance from ``count`` vertices, and the others follow
        by how even they are. Without ``count``, the grade is minus the lighter side's mass.
        """
        xp, before = self.backend.xp, self.backend.prefix_sums(masses)
        lighter = xp.minimum(before, before[-1] - before)[:-1]
        if count is None:
            return -lighter
        distances = abs(xp.arange(first_count, first_count + len(lighter), dtype=np.float64) - count)
        return xp.where(
            lighter >= self.least_mass,
            -(2 + self.graph.csr.all_rows - distances),
            -lighter / xp.maximum(before[-1], 1e-300),
        )

    def _sweep_shared(self, adjacency: DistributedCsr, vector: Array, count: int | None) -> tuple[Array, Array]:
        """Sweep a graph that is shared among MPI ranks, and return this rank's part of the mask and of the profile.

        A rank that owns rows ``i`` to ``j`` scores the prefixes that end at positions ``i`` to ``j`` of the order.
        """
        backend, xp, ranks = adjacency.local, adjacency.local.xp, adjacency.ranks
        places, changes, masses = sweep_stretch(adjacency, vector, self.masses)
        scores, last = backend.score_prefixes(changes, masses, self.objective.both_sides, self.least_mass)
        n_prefixes = adjacency.n_rows - (ranks.rank == ranks.size - 1)
        profile, grades = scores[1 : 1 + n_prefixes].copy(), scores
        if count is not None or ranks.all(last < 0):
            grades = self._grade_prefixes(masses, adjacency.first_row, count)
        elif self.least_mass:
            grades = xp.where(self._grade_prefixes(masses, 0, None) <= -self.least_mass, scores, np.inf)
        own = backend.to_host(grades[1 : 1 + n_prefixes])
        offers = ranks.gather_objects((own.min(), adjacency.first_row + own.argmin()) if n_prefixes else None)
        return backend.to_device(places <= min(filter(None, offers))[1]), profile

    def cut_of(self, mask: Array, profile: Array) -> Cut:
        """The ``Cut`` that has ``mask`` as one side. Its weight is summed from the edges, which avoids cancellation."""
        to_mask = self.backend.product(self.graph.csr, mask.astype(np.float64)[None])[0]
        return self._record(
            mask, profile, (to_mask * ~mask).sum(), (self.masses * mask).sum(), (self.masses * ~mask).sum()
        )

    def _record(self, mask: Array, profile: Array, *sums: Array) -> Cut:
        """Build the ``Cut``. ``sums`` are this rank's cut weight, mass in ``mask``, and mass outside it."""
        weight, *sides = self.ranks.sum(self.backend.to_host(self.backend.xp.stack(sums)))
        score = float(self.objective.score(weight, np.array(sides)))
        smaller = mask if sides[0] <= sides[1] else ~mask
        return Cut(smaller, float(weight), score, self.objective.name, profile, self.graph.device)

    def _sum_over_ranks(self, values: Array) -> float:
        return self.ranks.sum(float(values.sum()))

    def allows(self, cut: Cut) -> bool:
        return not self.least_mass or self._sum_over_ranks(self.masses * cut.mask) >= self.least_mass

    def sort_key(self, cut: Cut) -> tuple[bool, float]:
        """A key under which the best allowed cut is least."""
        return not self.allows(cut), cut.score

    def check(self, cut: Cut) -> Cut:
        """Return ``cut``, or raise a ``BalanceError`` if it misses ``min_fraction``."""
        if not self.allows(cut):
            share = self._sum_over_ranks(self.masses * cut.mask) / self._sum_over_ranks(self.masses)
            mass = "volume" if self.objective.by_volume else "size"
            raise BalanceError(
                f"no cut was found that gives each side {self.min_fraction:g} of the {mass}; "
                f"the most even gives {share:.6g}. Lower {option('min_fraction')}",
                cut,
            )
        return cut
