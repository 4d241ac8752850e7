"""What every command does around its own computation: check, load, time, write and print."""

from __future__ import annotations

import dataclasses
import importlib.util
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import BadParameter

import gpuspectral as gs
from gpuspectral.backends.costs import ONE_PASS, Work
from gpuspectral.cli.options import Job, Points, Reader
from gpuspectral.cli.terminal import Display, display_progress, format_count, on_interrupt, print_json, print_summary
from gpuspectral.results import report as report_stage
from gpuspectral.results import report_to

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from gpuspectral.cli.inputs import Input

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".pdf", ".svg")
PANEL_INCHES = (6.0, 5.0)
DOTS_PER_INCH = 150
NO_POINTS = Points()


@dataclasses.dataclass(frozen=True)
class Report:
    """A command's result, in each form that the user can ask for."""

    fields: Mapping[str, Any]  # --json
    rows: Mapping[str, str]  # the summary
    columns: Mapping[str, Any]  # -o
    panels: Sequence[Callable[[Axes], object]]  # --plot
    metis_labels: Any = None  # -o, unless its suffix asks for a table


def collect_scalars(result: Any) -> dict[str, Any]:
    """The fields of a result that are not arrays or records."""
    return {name: value for name, value in vars(result).items() if isinstance(value, str | int | float)}


def note_disconnection(graph: Any) -> dict[str, str]:
    """A row for the summary, if the lowest eigenvectors only tell components apart."""
    if not gs.components(graph, device=graph.device).max():
        return {}
    return {"note": "the graph is not connected; --largest-component keeps only its largest piece"}


def run(
    name: str,
    job: Job,
    reader: Reader,
    compute: Callable[[Input, Display], Report],
    points: Points = NO_POINTS,
    other_inputs: Sequence[str] = (),
    work: Work = ONE_PASS,
) -> None:
    """Give ``compute`` the graph on its device. It gets there once, for all the calls that follow."""
    from gpuspectral.backends.devices import CPU
    from gpuspectral.backends.dispatch import choose_device
    from gpuspectral.cli.inputs import load
    from gpuspectral.graphs.conversion import run_on_graph

    choose_device(job.device, CPU, 0)
    check_outputs(job, [name, *other_inputs])
    check_mesh_output(job.output, name, reader)
    with display_progress() as show, report_to(show):
        report_stage(show, "loading", 0)
        started = time.perf_counter()
        whole = load(name, reader, points, job.seed, job.device)
        loaded = time.perf_counter()

        def on_device(graph: Any) -> tuple[Any, Report]:
            report_stage(show, "computing", 0)
            given = dataclasses.replace(whole, graph=graph)
            given = given.largest_component() if reader.largest_component else given
            return given.graph, compute(given, show)

        graph, report = run_on_graph(whole.graph, job.device, on_device, work, show)
        seconds = time.perf_counter() - loaded
        if job.output is not None:
            report_stage(show, "writing", 0)
            _write_results(job.output, whole, graph.names, report)
        if job.plot is not None:
            report_stage(show, "drawing", 0)
            _write_picture(job.plot, report.panels)
    print_report(name, job, whole, graph, graph.device, report, loaded - started, seconds)


def print_report(
    name: str, job: Job, whole: Input, graph: Any, device: str, report: Report, load_seconds: float, seconds: float
) -> None:
    """``graph`` is what was computed on: the ``whole`` input, or its largest component."""
    if job.json:
        sizes = {"n_vertices": graph.n_vertices, "n_edges": graph.n_edges, "read": list(whole.notes)}
        print_json({**sizes, **report.fields, "device": device, "seconds": seconds})
        return
    size = f"{format_count(graph.n_vertices, 'vertex', 'vertices')}, {format_count(graph.n_edges, 'edge')}"
    if graph.n_vertices < whole.graph.n_vertices:
        size += f" (the largest component, from {whole.graph.n_vertices:,} vertices)"
    rows = {"graph": f"{name}: {size}"} | ({"read": "; ".join(whole.notes)} if whole.notes else {})
    rows |= {**report.rows, "device": device}
    rows["time"] = f"{seconds:.2f} s, after {load_seconds:.2f} s to load"
    if written := [path for path in (job.output, job.plot) if path is not None]:
        rows["wrote"] = ", ".join(written)
    print_summary(rows)


def check_outputs(job: Job, inputs: Sequence[str]) -> None:
    from gpuspectral.formats import check_output, format_of
    from gpuspectral.formats.api import check_table_name

    for path in (job.output, job.plot):
        if path is not None:
            check_output(path, inputs)
    if job.output == "-":
        raise BadParameter("-o takes a file's name, and cannot write to standard output")
    if job.output is not None:
        if job.plot is not None and Path(job.output).resolve() == Path(job.plot).resolve():
            raise BadParameter("-o and --plot name the same file")
        if format_of(job.output) != "mesh":
            check_table_name(job.output)
    if job.plot is None:
        return
    if Path(job.plot).suffix.lower() not in PICTURE_SUFFIXES:
        raise BadParameter(f"--plot takes a name that ends in one of {', '.join(PICTURE_SUFFIXES)}, not {job.plot!r}")
    gs.plot  # noqa: B018 (without Matplotlib this raises now, and not after the work)


def check_mesh_output(path: str | None, name: str, reader: Reader) -> None:
    """Results can be written onto a mesh only if the input is one, with coordinates."""
    from gpuspectral.formats import format_of

    if path is None or format_of(path) != "mesh":
        return
    from gpuspectral.formats.meshes import is_metis_mesh

    if format_of(name, reader.format) != "mesh":
        raise BadParameter(f"-o {path} would be a mesh, but {name} is not one; write a table, such as .csv")
    if is_metis_mesh(Path(name)):
        raise BadParameter(f"-o {path} needs coordinates, and a METIS mesh has none; write a table, such as .csv")
    if Path(path).suffix.lower() != ".vtu":
        raise BadParameter(f"-o writes a mesh only as .vtu, and not as {path}")
    if importlib.util.find_spec("vtkmodules") is None:
        raise ImportError(f"-o {path} needs vtk, which pip install 'gpuspectral[mesh]' installs")


def _write_results(path: str, given: Input, names: Any, report: Report) -> None:
    from gpuspectral.formats import format_of, write_parts, write_table
    from gpuspectral.formats.api import TABLE_FORMATS

    with on_interrupt(signal.default_int_handler):  # so that the draft is removed
        if given.mesh is not None and format_of(path) == "mesh":
            from gpuspectral.formats.meshes.vtu import write_vtu

            write_vtu(path, given.mesh, names, report.columns)
        elif report.metis_labels is not None and format_of(path) not in TABLE_FORMATS:
            write_parts(path, report.metis_labels)
        else:
            write_table(path, names, report.columns)


def _write_picture(path: str, panels: Sequence[Callable[[Axes], object]]) -> None:
    from matplotlib.figure import Figure

    from gpuspectral.formats import atomic_write

    width, height = PANEL_INCHES
    figure = Figure((width * len(panels), height), DOTS_PER_INCH, layout="constrained")
    for position, draw in enumerate(panels, 1):
        draw(figure.add_subplot(1, len(panels), position))
    with on_interrupt(signal.default_int_handler), atomic_write(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower())
