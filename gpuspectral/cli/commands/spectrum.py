"""``gpuspectral spectrum``."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

import gpuspectral as gs
from gpuspectral.backends.costs import EIGENVECTORS
from gpuspectral.cli.options import GraphName, Job, Reader, Solver
from gpuspectral.cli.running import Report, collect_scalars, note_disconnection, run
from gpuspectral.cli.terminal import Display, format_count

if TYPE_CHECKING:
    from gpuspectral.cli.inputs import Input

DEFAULT_COUNT = 6


def spectrum(
    graph: GraphName,
    k: Annotated[
        int | None, Option("-k", min=1, metavar="N", help=f"How many eigenvalues.  [default: {DEFAULT_COUNT}]")
    ] = None,
    normalized: Annotated[bool, Option(help="Use the normalized Laplacian.")] = False,
    *,
    solver: Solver,
    job: Job,
    reader: Reader,
) -> None:
    """Find the smallest eigenvalues of the Laplacian.

    -o writes the eigenvectors. --plot draws the spectrum and the sorted Fiedler vector.

    \b
    Example:
      gpuspectral spectrum gallery:planted:10000 -k 12 --normalized --plot spectrum.png
    """
    options = solver.check()

    def compute(given: "Input", progress: Display) -> Report:
        graph = given.graph
        count = k or min(DEFAULT_COUNT, graph.n_vertices)
        found = gs.eigenpairs(
            graph, count, normalized=normalized, **options, seed=job.seed, device=graph.device, progress=progress
        )
        values, residuals = found.values.tolist(), found.residuals.tolist()
        panels = [lambda ax: gs.plot.spectrum(values, ax=ax), lambda ax: gs.plot.fiedler(found.vectors[:, 1], ax=ax)]
        return Report(
            fields={"values": values, "residuals": residuals, "normalized": normalized, **collect_scalars(found)},
            rows={
                **{f"value {i}": f"{value:.6g}" for i, value in enumerate(values, 1)},
                "solver": f"{found.method}, {format_count(found.iterations, 'iteration')}, "
                f"largest residual {max(residuals):.2g}",
                **note_disconnection(graph),
            },
            columns={"vector": found.vectors},
            panels=panels[:count],
        )

    run(graph, job, reader, compute, work=EIGENVECTORS.scale_to(k or DEFAULT_COUNT))
