"""Cheeger's inequalities: how far a spectral cut can be from the best one."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuspectral.backends.costs import EIGENVECTORS
from gpuspectral.cuts.bisection import Bisector, make_bisector
from gpuspectral.cuts.objectives import get_objective
from gpuspectral.cuts.sweep import Cut
from gpuspectral.eigen.problem import ROUNDING
from gpuspectral.graphs.conversion import run_on_graph
from gpuspectral.graphs.graph import Graph
from gpuspectral.results import ProgressCallback, Result

BOUNDED_OBJECTIVES = ("conductance", "expansion")
# An eigenvalue's error is at most its residual, and at most the residual's square over the gap to the next eigenvalue.
# That gap is taken to be this share of the value. Where the bound is tight, as on a complete graph, it is far more.
LEAST_GAP = 0.1


@dataclass(frozen=True, repr=False)
class CheegerBounds(Result):
    """Bounds on the best score of any cut: ``lower <= optimum <= upper <= guarantee``.

    Attributes
    ----------
    lower : float
        ``λ₂ / 2``, less the solver's error. It holds to the eigensolver's accuracy, and is no certificate.
    upper : float
        The score of ``cut``.
    guarantee : float
        What a sweep is sure to reach: ``√(2 λ₂)``, or ``√(2 d_max λ₂)`` for expansion, where ``d_max`` is the greatest
        degree per unit of vertex weight.
    cut : Cut
        The cut that `bisect` finds.
    device : str

    Examples
    --------
    >>> import gpuspectral as gs
    >>> bounds = gs.cheeger_bounds(gs.gallery.path(6))
    >>> bounds.lower <= bounds.upper == bounds.cut.score <= bounds.guarantee
    True
    """

    lower: float
    upper: float
    guarantee: float
    cut: Cut
    device: str


def cheeger_bounds(
    graph: Any,
    *,
    objective: str = "conductance",
    method: str = "auto",
    tol: float = 1e-4,
    max_iter: int | None = None,
    seed: int = 0,
    device: str = "auto",
    progress: ProgressCallback = None,
) -> CheegerBounds:
    """Bound the best score of any two-way cut by Cheeger's inequalities.

    Parameters
    ----------
    graph : Graph, or anything that `as_graph` takes
    objective : {"conductance", "expansion"}
        The score to bound.
    method, tol, max_iter, seed, device, progress
        As in `eigenpairs`.

    Returns
    -------
    CheegerBounds

    Examples
    --------
    >>> bounds = cheeger_bounds(Graph.from_edges([0, 1, 2], [1, 2, 3]))
    >>> round(bounds.lower, 3), round(bounds.upper, 3), round(bounds.guarantee, 3)
    (0.25, 0.333, 1.0)
    """
    get_objective(objective, BOUNDED_OBJECTIVES)
    bisector = make_bisector(objective, "sweep", True, 0.0, method, tol, max_iter, seed, progress)
    return run_on_graph(graph, device, lambda graph: attach_bounds(graph, bisector), EIGENVECTORS, progress)


def attach_bounds(graph: Graph, bisector: Bisector) -> CheegerBounds:
    """Bisect the graph, and return the cut with Cheeger's bounds.

    For the objectives that sum over both sides, the lower bound is the relaxation's ``λ₂``, and the guarantee is twice
    Cheeger's. The guarantee holds only for a sweep with no constraint on the sides.
    """
    cut, (value, residual) = bisector(graph)
    objective, steepest = bisector.objective, 1.0
    if not objective.by_volume and value:
        with np.errstate(divide="ignore"):
            steepest = float((graph.csr.degrees / objective.get_masses(graph)).max())
    sides = 2 if objective.both_sides else 1
    guarantee = sides * math.sqrt(2 * steepest) * math.sqrt(value)
    error = min(residual, residual * (residual / (LEAST_GAP * value))) + ROUNDING * value if value else 0.0
    return CheegerBounds(sides * max(value - error, 0.0) / 2, cut.score, guarantee, cut, graph.device)
