"""``gpuspectral refine``."""

import dataclasses
import warnings
from typing import TYPE_CHECKING

import gpuspectral as gs
from gpuspectral.backends.costs import PARTS
from gpuspectral.cli.options import GraphName, Job, Reader
from gpuspectral.cli.part_options import Constraints, PartsName
from gpuspectral.cli.running import Report, run
from gpuspectral.cli.terminal import Display, format_count, format_cut_size

if TYPE_CHECKING:
    from gpuspectral.cli.inputs import Input


def refine(graph: GraphName, parts: PartsName, *, constraints: Constraints, job: Job, reader: Reader) -> None:
    """Balance given parts, and lower their cut.

    Parts are numbered from 0, and the largest number sets how many there are. -o and --plot are as for partition.

    \b
    Example:
      gpuspectral refine mesh.graph mesh.graph.part.16 -o better.part
    """
    from gpuspectral.backends.devices import CPU
    from gpuspectral.cli.part_inputs import PartInputs
    from gpuspectral.cli.part_report import report_parts

    constraints.check(None)
    inputs = PartInputs(graph, reader, job.seed, constraints, parts)

    def compute(given: "Input", progress: Display) -> Report:
        graph = given.graph
        labels = inputs.read_labels(graph, k=graph.n_vertices)
        k = int(labels.max()) + 1
        if labels.min() > 0:
            warnings.warn(f"{parts} leaves part 0 empty; parts are numbered from 0, so this makes {k}", stacklevel=1)
        options = inputs.make_arguments(graph, k)
        found = gs.refine(graph, labels, **options, seed=job.seed, device=graph.device, progress=progress)
        before = gs.evaluate(graph, labels, k=k, targets=options["targets"], device=graph.device)
        moved = int((CPU.put(found.labels) != labels).sum())
        report = report_parts(given, found.labels, k, options["targets"], constraints.imbalance)
        fields = {"cut_weight_before": before.cut_weight, "imbalance_before": before.imbalance, "n_moved": moved}
        rows = {
            "before": f"cut {format_cut_size(before.cut_weight, graph.weighted)}, imbalance {before.imbalance:.2%}",
            "moved": format_count(moved, "vertex", "vertices"),
        }
        return dataclasses.replace(report, fields={**report.fields, **fields}, rows={**rows, **report.rows})

    run(graph, job, reader, compute, other_inputs=inputs.paths, work=PARTS)
