"""``gpuspectral bisect``."""

import dataclasses
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

import gpuspectral as gs
from gpuspectral.backends.costs import EIGENVECTORS
from gpuspectral.cli.options import GraphName, Job, Reader, Solver
from gpuspectral.cli.running import Report, collect_scalars, run
from gpuspectral.cli.terminal import Display, format_cut_size, format_number

if TYPE_CHECKING:
    from gpuspectral.cli.inputs import Input
    from gpuspectral.cuts.bisection import Bisector


def bisect(
    graph: GraphName,
    objective: Annotated[
        Literal["conductance", "expansion", "normalized_cut", "ratio_cut"], Option(help="The score to make small.")
    ] = "conductance",
    split: Annotated[
        Literal["sweep", "sign", "median"], Option(help="Cut the Fiedler vector at its best point, zero or its median.")
    ] = "sweep",
    refine: Annotated[bool, Option(help="Then move vertices while that lowers the score.")] = True,
    min_fraction: Annotated[
        float, Option(metavar="X", help="The least share of the size or volume that a side may have, up to 0.5.")
    ] = 0.0,
    *,
    solver: Solver,
    job: Job,
    reader: Reader,
) -> None:
    """Cut a graph in two, with Cheeger's bounds on the best cut.

    -o writes each vertex's side, where 1 is the smaller. --plot draws the sweep.

    \b
    Example:
      gpuspectral bisect gallery:delaunay:100000 --min-fraction 0.4 -o sides.csv
    """
    from gpuspectral.cuts.bisection import make_bisector

    bisector = make_bisector(
        objective, split, refine, min_fraction, solver.method, solver.tol, solver.max_iter, job.seed, None
    )
    run(graph, job, reader, lambda given, progress: _report(given, bisector, progress), work=EIGENVECTORS)


def _report(given: "Input", bisector: "Bisector", progress: Display) -> Report:
    from gpuspectral.core.arrays import count_of
    from gpuspectral.cuts.cheeger import attach_bounds

    graph, request = given.graph, dataclasses.replace(bisector.request, progress=progress)
    bounds = attach_bounds(graph, dataclasses.replace(bisector, request=request))
    cut, masses = bounds.cut, bisector.objective.get_masses(graph)
    smaller, total = count_of(cut.mask), float(masses.sum())
    fraction = float((masses * cut.mask).sum()) / total if total else smaller / graph.n_vertices
    guarantee = bounds.guarantee if bisector.split == "sweep" and not bisector.min_fraction else None
    rows = {
        "cut": format_cut_size(cut.weight, graph.weighted),
        "sides": f"{smaller:,} and {graph.n_vertices - smaller:,} vertices; "
        f"the smaller has {fraction:.1%} of the {'volume' if bisector.objective.by_volume else 'size'}",
        cut.objective: format_number(cut.score),
        "Cheeger": f"the best cut scores from {format_number(bounds.lower)} (to the solver's accuracy) "
        f"to {format_number(bounds.upper)}",
    }
    if guarantee is not None:
        rows["guarantee"] = f"a sweep scores at most {format_number(guarantee)}"
    if not cut.weight:
        rows["note"] = "the graph is not connected; --largest-component cuts within its largest piece"
    return Report(
        fields=collect_scalars(cut)
        | collect_scalars(bounds)
        | {"guarantee": guarantee, "n_smaller": smaller, "fraction": fraction},
        rows=rows,
        columns={"side": cut.mask},
        panels=[lambda ax: gs.plot.sweep(cut, ax=ax)],
    )
