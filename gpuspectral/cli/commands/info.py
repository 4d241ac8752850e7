"""``gpuspectral info``."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter

import gpuspectral as gs
from gpuspectral.backends.costs import GPU_WORTHWHILE_SIZE
from gpuspectral.cli.options import GRAPH_HELP, Job, Reader
from gpuspectral.cli.running import Report, run
from gpuspectral.cli.terminal import Display, format_count, format_number, print_json, print_summary
from gpuspectral.errors import DeviceError

if TYPE_CHECKING:
    from gpuspectral.cli.inputs import Input


def info(
    graph: Annotated[str | None, Argument(metavar="[GRAPH]", help=GRAPH_HELP)] = None, *, job: Job, reader: Reader
) -> None:
    """Describe a graph, or say which device would run.

    -o writes each vertex's degree and component. --plot draws the adjacency matrix.

    \b
    Examples:
      gpuspectral info
      gpuspectral info friends.csv
    """
    if graph is not None:
        run(graph, job, reader, _describe_graph)
    elif job.output is not None or job.plot is not None:
        raise BadParameter("-o and --plot need a GRAPH")
    else:
        _describe_machine(job)


def _describe_graph(given: "Input", _: Display) -> Report:
    import numpy as np

    from gpuspectral.backends.devices import CPU

    graph = given.graph
    degrees, labels = CPU.put(graph.degrees), CPU.put(gs.components(graph, device=graph.device))
    sizes, isolated = np.bincount(labels), int((degrees == 0).sum())
    low, mean, high = float(degrees.min()), float(degrees.mean()), float(degrees.max())
    per_vertex = 0 if graph.vertex_weights is None else graph.vertex_weights.size // graph.n_vertices
    kinds = ["on edges"] * graph.weighted + [f"{per_vertex} on each vertex"] * bool(per_vertex)
    return Report(
        fields={"weighted": graph.weighted, "weights_per_vertex": per_vertex, "n_components": len(sizes)}
        | {"largest_component": int(sizes.max()), "n_isolated": isolated}
        | {"min_degree": low, "mean_degree": mean, "max_degree": high},
        rows={
            "weights": " and ".join(kinds) or "none",
            "components": "1"
            if len(sizes) == 1
            else f"{len(sizes):,}; the largest has {format_count(sizes.max(), 'vertex', 'vertices')}; "
            f"{isolated:,} isolated",
            "degrees": f"{format_number(low)} to {format_number(high)}, mean {format_number(mean)}"
            + ", weighted" * graph.weighted,
        },
        columns={"degree": degrees, "component": labels},
        panels=[lambda ax: gs.plot.adjacency(graph, ax=ax)],
    )


def _describe_machine(job: Job) -> None:
    from gpuspectral.backends.devices import CPU
    from gpuspectral.backends.dispatch import choose_device

    name, reason = None, "--device is cpu" if job.device == "cpu" else None
    try:
        device = choose_device("cuda" if job.device == "auto" else job.device, CPU, 0)
    except DeviceError as error:
        if job.device != "auto":
            raise
        device, reason = CPU, str(error)
    rows = {"version": gs.__version__, "device": str(device)}
    if device.index is not None:
        from gpuspectral.backends.cuda.runtime import describe

        name = describe(device.index)
        rows["gpu"] = name
        if job.device == "auto":
            rows["used for"] = f"long calls on {GPU_WORTHWHILE_SIZE // 2:,} edges or more; --device cuda takes any"
    if job.json:
        print_json({"version": gs.__version__, "device": str(device), "gpu": name, "reason": reason})
    else:
        print_summary(rows | ({"reason": reason} if reason else {}))
