"""``gpuspectral partition --mpi``, which every rank runs."""

import contextlib
import io
import signal
import time
from typing import Any

from typer import BadParameter

import gpuspectral as gs
from gpuspectral.backends.mpi.communicator import Communicator
from gpuspectral.cli.inputs import GALLERY, Input, pick_vertex_weight, refuse_unused
from gpuspectral.cli.options import Job, Reader
from gpuspectral.cli.part_inputs import PartInputs
from gpuspectral.cli.part_options import Constraints
from gpuspectral.cli.part_report import describe_parts
from gpuspectral.cli.running import Report, check_mesh_output, check_outputs, print_report
from gpuspectral.cli.terminal import display_progress, on_interrupt
from gpuspectral.distributed import DistributedGraph
from gpuspectral.distributed.calls import check_agreement
from gpuspectral.distributed.reading import read_graph_with_notes
from gpuspectral.distributed.writing import write_table
from gpuspectral.formats.api import TABLE_FORMATS, format_of
from gpuspectral.results import Progress

REFUSAL = "does not go with --mpi"


def silence_later_ranks(restore: contextlib.ExitStack) -> None:
    """All ranks reach the same result or the same error, so rank 0 speaks for them."""
    if Communicator.of(None).rank:
        restore.enter_context(contextlib.redirect_stdout(io.StringIO()))
        restore.enter_context(contextlib.redirect_stderr(io.StringIO()))


def partition_on_ranks(name: str, k: Any, effort: str, constraints: Constraints, job: Job, reader: Reader) -> None:
    ranks = Communicator.of(None)
    with ranks.fail_together(), display_progress() as show:
        check_agreement(ranks, {"-o": job.output, "--vertex-weights": reader.vertex_weights})
        _check_options(name, k, constraints, job, reader)
        inputs = PartInputs(name, reader, job.seed, constraints)
        if not ranks.rank:  # Only this rank needs to see the output's folder.
            check_outputs(job, [name, *inputs.paths])
        show(Progress("loading", 0))
        started = time.perf_counter()
        graph, notes = read_graph_with_notes(
            name, reader.format, reader.parsed_weights, reader.symmetrize, reader.columns, reader.header, None
        )
        if reader.vertex_weights is not None:
            graph = graph.with_vertex_weights(pick_vertex_weight(graph, reader.vertex_weights))
        loaded, own = time.perf_counter(), graph.layouts.graph
        options = inputs.make_arguments(own, k)
        parts = gs.partition(graph, k, **options, effort=effort, seed=job.seed, device=job.device, progress=show)
        found = gs.evaluate(graph, parts.labels, k=k, targets=options["targets"], device=parts.device)
        fields, rows = describe_parts(own, found, options["targets"], constraints.imbalance)
        seconds = time.perf_counter() - loaded
        if job.output is not None:
            show(Progress("writing", 0))
            _write_parts(job.output, graph, parts.labels, format_of(name, reader.format))
    report = Report(fields | {"n_ranks": ranks.size}, rows | {"ranks": f"{ranks.size:,}"}, {}, [])
    print_report(name, job, Input(own, notes=notes), graph, parts.device, report, loaded - started, seconds)


def _check_options(name: str, k: Any, constraints: Constraints, job: Job, reader: Reader) -> None:
    refuse_unused(constraints, ("imbalance", "min_share", "targets"), REFUSAL)
    refuse_unused(job, ("output", "json", "device", "seed"), REFUSAL)
    refuse_unused(reader, ("format", "weights", "vertex_weights", "symmetrize", "columns", "header"), REFUSAL)
    if name.startswith(GALLERY):
        raise BadParameter(f"the gallery {REFUSAL}; give a Parquet, METIS or edge file")
    if not isinstance(k, int):
        raise BadParameter(f"a nested -k {REFUSAL}")
    check_mesh_output(job.output, name, reader)
    if job.output is not None and format_of(job.output) in ("npz", "npy"):
        raise BadParameter(f"-o {job.output} {REFUSAL}; write .parquet, .csv or .tsv")


def _write_parts(path: str, graph: DistributedGraph, labels: Any, input_format: str) -> None:
    is_bare = input_format == "metis" and format_of(path) not in TABLE_FORMATS
    with on_interrupt(signal.default_int_handler):  # so that the draft is removed
        write_table(graph.ranks, path, ({} if is_bare else {"vertex": graph.names}) | {"part": labels}, is_bare)
