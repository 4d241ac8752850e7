"""``gpuspectral evaluate``."""

import dataclasses
from typing import TYPE_CHECKING, Annotated

from typer import Option

from gpuspectral.cli.options import GraphName, Job, Reader
from gpuspectral.cli.part_options import Constraints, PartsName, Targets
from gpuspectral.cli.running import Report, run
from gpuspectral.cli.terminal import Display, format_number

if TYPE_CHECKING:
    from gpuspectral.cli.inputs import Input

SCORES = ("normalized_cut", "conductance", "modularity")


def evaluate(
    graph: GraphName,
    parts: PartsName,
    k: Annotated[
        int | None, Option("-k", min=1, metavar="N", help="How many parts there should be, so that empty ones count.")
    ] = None,
    targets: Targets = None,
    *,
    job: Job,
    reader: Reader,
) -> None:
    """Measure given parts: their cut, balance, pieces and halos.

    -o writes the same parts in another format. --plot draws them.

    \b
    Example:
      gpuspectral evaluate mesh.graph mesh.graph.part.16
    """
    from gpuspectral.cli.part_inputs import PartInputs
    from gpuspectral.cli.part_report import report_parts

    constraints = Constraints(targets=targets)
    constraints.check(k)
    inputs = PartInputs(graph, reader, job.seed, constraints, parts)

    def compute(given: "Input", _: Display) -> Report:
        # Shares and -k refer to parts by number. Without them, any labels will do, and only those in use count.
        is_numbered = k is not None or targets is not None
        n_parts = k or (len(targets) if isinstance(targets, list) else None)
        labels = inputs.read_labels(given.graph, k=n_parts or given.graph.n_vertices, as_is=not is_numbered)
        if is_numbered:
            n_parts = n_parts or int(labels.max()) + 1
        report = report_parts(given, labels, n_parts, n_parts and inputs.compute_shares(given.graph, n_parts))
        scores = ", ".join(f"{name.replace('_', ' ')} {format_number(report.fields[name])}" for name in SCORES)
        return dataclasses.replace(report, rows={**report.rows, "scores": scores})

    run(graph, job, reader, compute, other_inputs=inputs.paths)
