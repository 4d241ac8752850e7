"""``gpuspectral cluster``."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

import gpuspectral as gs
from gpuspectral.backends.costs import CLUSTERS
from gpuspectral.cli.options import GraphName, IterationLimit, Job, OptionalTolerance, Points, Reader
from gpuspectral.cli.running import Report, collect_scalars, run
from gpuspectral.cli.terminal import Display, format_cut_size, format_number

if TYPE_CHECKING:
    from gpuspectral.cli.inputs import Input
    from gpuspectral.clustering.result import Clustering

CHOICES = {"given": "", "eigengap": " by a clear eigengap", "modularity": " by modularity"}


def cluster(
    graph: GraphName,
    k: Annotated[
        int | None,
        Option(
            "-k", min=1, metavar="N", help="How many clusters. By default a clear eigengap decides, or else modularity."
        ),
    ] = None,
    method: Annotated[
        Literal["kmeans", "qr", "discretize", "recursive"],
        Option(help="k-means, pivoted QR, a rotation, or repeated bisection."),
    ] = "kmeans",
    objective: Annotated[
        Literal["normalized_cut", "ratio_cut", "modularity"], Option(help="The score to optimize.")
    ] = "normalized_cut",
    regularization: Annotated[
        str, Option(metavar="X", help="auto, or a number to add to each degree. It keeps thin fringes from being cut.")
    ] = "auto",
    max_k: Annotated[int | None, Option(min=2, metavar="N", help="Without -k: the most clusters.")] = None,
    refine: Annotated[bool, Option(help="Then move single vertices while that lowers the score.")] = True,
    restarts: Annotated[int, Option(min=1, metavar="N", help="How many starts k-means tries.")] = 10,
    tol: OptionalTolerance = None,
    max_iter: IterationLimit = None,
    *,
    points: Points,
    job: Job,
    reader: Reader,
) -> None:
    """Find clusters of any size in a graph or a cloud of points.

    -o writes each vertex's cluster. --plot draws the points, or their embedding if they have over three columns. For a
    graph it draws the adjacency matrix before and after grouping.

    \b
    Examples:
      gpuspectral cluster gallery:planted:10000 --plot blocks.png
      gpuspectral cluster cells.csv --points -k 5 -o clusters.csv
    """
    options: dict[str, Any] = {
        "method": method,
        "objective": objective,
        "regularization": _parse_number_or_word(regularization),
    }
    options |= {"max_k": max_k, "refine": refine, "restarts": restarts, "tol": tol, "max_iter": max_iter}
    gs.cluster(gs.gallery.path(2), 1, **options)  # a bad option is refused here, before a long read

    def compute(given: "Input", progress: Display) -> Report:
        found = gs.cluster(given.graph, k, **options, seed=job.seed, device=given.graph.device, progress=progress)
        return _report(given, found, points.points)

    run(graph, job, reader, compute, points, work=CLUSTERS.scale_to(k, per=8))


def _parse_number_or_word(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _report(given: "Input", found: "Clustering", is_points: bool) -> Report:
    graph, labels = given.graph, found.labels
    metrics = gs.evaluate(gs.Graph(graph.csr), labels, device=graph.device)  # without vertex weights, for the counts
    sizes = metrics.part_weights.tolist()
    return Report(
        fields=collect_scalars(found)
        | {name: vars(metrics)[name] for name in ("cut_weight", "normalized_cut", "modularity")},
        rows={
            "clusters": f"{found.k:,}{CHOICES[found.chosen_by]}, "
            f"of {format_number(min(sizes))} to {format_number(max(sizes))} vertices",
            "cut": format_cut_size(metrics.cut_weight, graph.weighted),
            "normalized_cut": format_number(metrics.normalized_cut),
            "modularity": f"{metrics.modularity:.4f}",
        },
        columns={"cluster": labels},
        panels=_choose_panels(given, found, is_points),
    )


def _choose_panels(given: "Input", found: "Clustering", is_points: bool) -> list[Callable[[Any], Any]]:
    graph, labels = given.graph, found.labels
    if given.coordinates is not None:
        return [lambda ax: gs.plot.parts(graph, labels, given.coordinates, ax=ax)]
    if is_points and found.embedding.shape[1] > 1:
        return [lambda ax: gs.plot.embedding(found, ax=ax)]
    if is_points:
        return [lambda ax: gs.plot.parts(graph, labels, ax=ax)]
    return [lambda ax: gs.plot.adjacency(graph, ax=ax), lambda ax: gs.plot.adjacency(graph, labels, ax=ax)]
