"""Spectral bisection."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpuspectral.backends.costs import EIGENVECTORS
from gpuspectral.core.arrays import all_of, count_of
from gpuspectral.core.csr import Array
from gpuspectral.cuts.objectives import Objective, get_objective
from gpuspectral.cuts.polish import polish_cut
from gpuspectral.cuts.sweep import Cut, Sweeper
from gpuspectral.eigen.problem import Request
from gpuspectral.eigen.solve import make_request, solve
from gpuspectral.errors import ShortfallError
from gpuspectral.graphs.collective import collective
from gpuspectral.graphs.conversion import run_on_graph
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.groups import sum_groups
from gpuspectral.graphs.packing import pack_bins
from gpuspectral.graphs.relocation import Subgraph
from gpuspectral.graphs.structure import label_components
from gpuspectral.options import check_choice, check_real
from gpuspectral.results import ProgressCallback, report

SPLITS = ("sweep", "sign", "median")
# If λ₃ is within this factor of λ₂, any linear combination (mix) of their vectors solves the relaxation about equally
# well, so such mixes are swept too.
CLOSE = 1.3
# MIXES mixes at evenly spaced angles are swept first. Then the angle step is halved NARROWINGS times, and each time the
# two mixes beside the best are tried.
MIXES, NARROWINGS = 6, 3


class Eigenvalue(NamedTuple):
    """A Rayleigh quotient, which is never below the true value, and its vector's residual."""

    value: float
    residual: float


@dataclasses.dataclass(frozen=True)
class Bisector:
    """The checked options of ``bisect``. Calling this object bisects a graph with them."""

    objective: Objective
    request: Request
    method: str = "auto"
    split: str = "sweep"
    refine: bool = True
    min_fraction: float = 0.0

    def __call__(self, graph: Graph) -> tuple[Cut, Eigenvalue]:
        """The cut, and the second eigenvalue."""
        sweeper, is_connected = Sweeper(graph, self.objective, self.min_fraction), label_components(graph.csr)[1] == 1
        has_scores = not is_connected and self.objective.by_volume and graph.csr.all_entries
        if has_scores and not sweeper.ranks.all(all_of(graph.csr.row_lengths > 0)):
            return self._bisect_without_isolated(graph)
        if not is_connected:
            cut, value = self._cut_between_components(sweeper), Eigenvalue(0.0, 0.0)
        else:
            value, vectors = self._find_low_vectors(graph, lambda vector: self._split(sweeper, vector))
            report(self.request.progress, "sweeping", 0)
            cut = self._find_best_mix(sweeper, *vectors) if len(vectors) > 1 else self._split(sweeper, vectors[0])
        if self.refine and cut.weight and self.split != "median":  # Moves would undo the halves that were asked for.
            report(self.request.progress, "refining", 0)
            cut = polish_cut(sweeper, cut)
        return sweeper.check(cut), value

    def _bisect_without_isolated(self, graph: Graph) -> tuple[Cut, Eigenvalue]:
        """Bisect the vertices that have edges, and then add the isolated ones to the larger side.

        A side of isolated vertices alone would have no volume, and so no score. They come last in the profile.
        """
        xp, has_edge = graph.csr.backend.xp, graph.csr.row_lengths > 0
        subgraph = Subgraph(graph, has_edge)

        def spread(cut: Cut) -> Cut:
            mask = xp.zeros(graph.n_vertices, bool)
            mask[has_edge] = subgraph.bring_back(cut.mask)
            return dataclasses.replace(cut, mask=mask, profile=subgraph.pad_profile(cut.profile))

        try:
            cut, value = self(subgraph.graph)
        except ShortfallError as error:
            error.result = spread(error.result)
            raise
        return spread(cut), value

    def _find_low_vectors(self, graph: Graph, wrap: Callable[[Array], object]) -> tuple[Eigenvalue, list[Array]]:
        """Find λ₂ and its vector. With ``refine``, a rough vector for λ₃ follows if that eigenvalue is close to λ₂."""
        problem = self.objective.make_problem(graph)
        # This is set without ``refine`` too, so that ``refine`` does not change the Fiedler vector.
        request = dataclasses.replace(self.request, spare_within=CLOSE)
        found = solve(problem, 2, self.method, request, lambda best: wrap(problem.unscale(best.vectors[1])))
        vectors, spare = [found.vectors[1]], found.spares[:1]
        if (
            self.refine
            and len(spare)
            and float(problem.compute_rayleigh_quotients(spare)[0]) * problem.unit < CLOSE * found.values[1]
        ):
            vectors.append(spare[0])
        value = Eigenvalue(float(found.values[1]), float(found.residuals[1]))
        return value, [problem.unscale(vector) for vector in vectors]

    def _find_best_mix(self, sweeper: Sweeper, first: Array, second: Array) -> Cut:
        """Search the vectors ``cos(angle) * first + sin(angle) * second`` for the one that gives the best cut."""

        def at(angle: float) -> tuple[tuple[bool, float], float, Cut]:
            cut = self._split(sweeper, math.cos(angle) * first + math.sin(angle) * second)
            return sweeper.sort_key(cut), angle, cut

        step = math.pi / MIXES
        best = min(at(turn * step) for turn in range(MIXES))
        for _ in range(NARROWINGS):
            step /= 2
            best = min(best, at(best[1] - step), at(best[1] + step))
        return best[2]

    def _split(self, sweeper: Sweeper, vector: Array) -> Cut:
        if self.split == "sweep":
            return sweeper.cut_along(vector)
        if self.split == "median":
            return sweeper.cut_along(vector, sweeper.graph.csr.all_rows // 2)
        return sweeper.cut_along(vector, sweeper.ranks.sum(count_of(vector < 0)))

    def _cut_between_components(self, sweeper: Sweeper) -> Cut:
        """Divide whole components between the two sides, which cuts no edge.

        If the sides are then too uneven for ``min_fraction``, the largest component of the heavier side is cut along
        its own Fiedler vector.
        """
        graph, xp, ranks = sweeper.graph, sweeper.backend.xp, sweeper.ranks
        labels, count = label_components(graph.csr)
        has_mass = ranks.max(float(sweeper.masses.max())) > 0
        masses = ranks.sum(sum_groups(labels, count, sweeper.masses if has_mass else sweeper.masses + 1))
        heavy = pack_bins(masses, np.ones(2)) == 0
        heavy = heavy if (masses * heavy).sum() >= (masses * ~heavy).sum() else ~heavy
        sides = heavy.take(labels) * 2.0 - 1
        cut = sweeper.cut_along(sides, ranks.sum(count_of(sides < 0)))
        if not cut.weight and sweeper.allows(cut):
            return cut
        inside = labels == (masses * heavy).argmax()
        if ranks.sum(count_of(inside)) < 2:
            return cut
        subgraph = Subgraph(graph, inside)
        vector = self._find_low_vectors(subgraph.graph, lambda _: cut)[1][0]
        largest = subgraph.graph.csr.ranks.max(float(xp.abs(vector).max()))
        vector, cuts = subgraph.bring_back(vector), []
        for sign in (0.5, -0.5):
            sides[inside] = vector * (sign / largest)
            cuts.append(sweeper.cut_along(sides))
        return min(cuts, key=sweeper.sort_key)


@collective(EIGENVECTORS)
def bisect(
    graph: Any,
    *,
    objective: str = "conductance",
    split: str = "sweep",
    refine: bool = True,
    min_fraction: float = 0.0,
    method: str = "auto",
    tol: float = 1e-4,
    max_iter: int | None = None,
    seed: int = 0,
    device: str = "auto",
    progress: ProgressCallback = None,
) -> Cut:
    """Cut the graph in two along its Fiedler vector.

    A disconnected graph is cut between components. Under an objective by volume, an isolated vertex is no side.

    Parameters
    ----------
    graph : Graph, or anything that `as_graph` takes
    objective : {"conductance", "expansion", "normalized_cut", "ratio_cut"}
        Conductance is the cut over the smaller volume, and expansion the cut over the smaller size. The other two add
        those ratios for both sides.
    split : {"sweep", "sign", "median"}
        Whether to take the best prefix of the vector's order, to cut at zero, or to take half of the vertices.
    refine : bool, default True
        Whether to try mixes with the next eigenvector, where its value is close, and then to move single vertices.
        This never worsens the score. Under ``"median"`` no vertices are moved, so the halves stay exact.
    min_fraction : float, default 0
        The least share of the size or the volume that each side must have, up to 0.5.
    method, tol, max_iter, seed, device, progress
        As in `eigenpairs`.

    Returns
    -------
    Cut

    Raises
    ------
    BalanceError
        If no cut along the order meets ``min_fraction``.
    ConvergenceError
        If the tolerance is missed. Its ``result`` has the best that was reached.

    Examples
    --------
    >>> triangles = Graph.from_edges([0, 1, 2, 3, 4, 5, 2], [1, 2, 0, 4, 5, 3, 3])
    >>> bisect(triangles)
    Cut(mask=<6 bool>, weight=1, score=0.142857, objective='conductance', profile=<5 float64>, device='cpu')
    """
    bisector = make_bisector(objective, split, refine, min_fraction, method, tol, max_iter, seed, progress)
    return run_on_graph(graph, device, lambda graph: bisector(graph)[0], EIGENVECTORS, progress)


def make_bisector(objective: str, split: str, refine: bool, min_fraction: float, method: str, *solver: Any) -> Bisector:
    """``solver`` is the tolerance, the iteration limit, the seed and the progress callback."""
    check_choice("split", split, SPLITS)
    fraction = check_real("min_fraction", min_fraction, 0, 0.5)
    return Bisector(get_objective(objective), make_request(method, *solver), method, split, bool(refine), fraction)
