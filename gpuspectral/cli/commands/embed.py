"""``gpuspectral embed``."""

import dataclasses
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Option

import gpuspectral as gs
from gpuspectral.backends.costs import BATCHES, EIGENVECTORS
from gpuspectral.cli.options import GraphName, Job, Points, Reader, Solver
from gpuspectral.cli.running import Report, note_disconnection, run
from gpuspectral.cli.terminal import Display, format_count

if TYPE_CHECKING:
    from gpuspectral.cli.inputs import Input
    from gpuspectral.core.csr import Array

COMPONENTS = "components"


def embed(
    graph: GraphName,
    dimensions: Annotated[int, Option("-k", "--dimensions", min=1, metavar="N", help="Coordinates per vertex.")] = 2,
    normalized: Annotated[bool, Option(help="Solve L x = lambda D x, and not L x = lambda x.")] = True,
    batch: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="GRAPH holds many graphs, to embed each by itself. FILE gives each vertex's graph id; "
            f"the word '{COMPONENTS}' takes each connected component as one.",
        ),
    ] = None,
    *,
    points: Points,
    solver: Solver,
    job: Job,
    reader: Reader,
) -> None:
    """Give each vertex coordinates from the lowest eigenvectors.

    -o writes the coordinates. --plot draws the first two.

    \b
    Examples:
      gpuspectral embed gallery:grid2d:400 --plot layout.png
      gpuspectral embed molecules.txt --batch graph_numbers.txt -k 8 -o encodings.npy
    """
    options = solver.check()
    if batch is not None and (solver != Solver() or reader.largest_component):
        raise BadParameter("--batch does not go with --method, --tol, --max-iter or --largest-component")

    def compute(given: "Input", progress: Display) -> Report:
        graph = given.graph
        if batch is not None:
            return _report_batch(given, batch, dimensions, normalized=normalized, seed=job.seed, progress=progress)
        vectors = gs.embed(
            graph, dimensions, normalized=normalized, **options, seed=job.seed, device=graph.device, progress=progress
        )
        report = _report(given, vectors, normalized)
        return dataclasses.replace(report, rows={**report.rows, **note_disconnection(graph)})

    run(
        graph,
        job,
        reader,
        compute,
        points,
        [] if batch in (None, COMPONENTS) else [str(batch)],
        work=EIGENVECTORS.scale_to(dimensions) if batch is None else BATCHES,
    )


def _report_batch(given: "Input", batch: str, dimensions: int, **options: Any) -> Report:
    from gpuspectral.cli.inputs import read_batch
    from gpuspectral.core.arrays import count_of

    graph = given.graph
    numbers = gs.components(graph, device=graph.device) if batch == COMPONENTS else read_batch(batch, graph)
    found = gs.embed_batch(graph, dimensions, batch=numbers, **options, device=graph.device)
    count, padded = len(found.valid), count_of(~found.valid[:, -1])
    report = _report(given, found.vectors, options["normalized"])
    return Report(
        fields={**report.fields, "n_graphs": count, "n_padded": padded},
        rows={**report.rows, "batch": f"{format_count(count, 'graph')}, {padded:,} of them padded with zeros"},
        columns=report.columns,
        panels=report.panels,
    )


def _report(given: "Input", vectors: "Array", normalized: bool) -> Report:
    dimensions = vectors.shape[1]
    return Report(
        fields={"dimensions": dimensions, "normalized": normalized},
        rows={"embedding": format_count(dimensions, "dimension") + ", normalized" * normalized},
        columns={"x": vectors},
        panels=[
            lambda ax: (
                gs.plot.parts(given.graph, None, vectors, ax=ax)
                if dimensions > 1
                else gs.plot.fiedler(vectors[:, 0], ax=ax)
            )
        ],
    )
