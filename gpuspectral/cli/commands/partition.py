"""``gpuspectral partition``."""

import math
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

import gpuspectral as gs
from gpuspectral.backends.costs import PARTS
from gpuspectral.cli.options import GraphName, Job, Reader
from gpuspectral.cli.part_options import Constraints, parse_k
from gpuspectral.cli.running import Report, run
from gpuspectral.cli.terminal import Display

if TYPE_CHECKING:
    from gpuspectral.cli.inputs import Input


def partition(
    graph: GraphName,
    k: Annotated[
        Any,
        Option("-k", parser=parse_k, metavar="N[,M]", help="How many parts. 8,4 or 8x4 cuts 8 groups of 4 parts each."),
    ],
    effort: Annotated[
        Literal["fast", "default", "strong"], Option(help="More effort takes longer and cuts less.")
    ] = "default",
    mpi: Annotated[
        bool,
        Option("--mpi", help="Under mpiexec: share the graph among the ranks, each of which reads a part of GRAPH."),
    ] = False,
    *,
    constraints: Constraints,
    job: Job,
    reader: Reader,
) -> None:
    """Split a graph into k balanced parts, cutting few edges.

    -o writes each vertex's part; for a METIS file, one number a line, as gpmetis does. --plot draws the parts.

    \b
    Example:
      gpuspectral partition gallery:delaunay:100000 -k 16 -o parts.csv --plot parts.png
    """
    from gpuspectral.cli.part_inputs import PartInputs
    from gpuspectral.cli.part_report import report_parts
    from gpuspectral.partitioning.presets import PRESETS

    n_parts = k if isinstance(k, int) else math.prod(k)
    constraints.check(n_parts)
    if mpi:
        from gpuspectral.cli.ranks import partition_on_ranks

        partition_on_ranks(graph, k, effort, constraints, job, reader)
        return
    inputs = PartInputs(graph, reader, job.seed, constraints)

    def compute(given: "Input", progress: Display) -> Report:
        graph = given.graph
        options = inputs.make_arguments(graph, n_parts)
        found = gs.partition(graph, k, **options, effort=effort, seed=job.seed, device=graph.device, progress=progress)
        return report_parts(given, found.labels, n_parts, options["targets"], constraints.imbalance)

    run(graph, job, reader, compute, other_inputs=inputs.paths, work=PARTS.scale_to(PRESETS[effort].run_count))
