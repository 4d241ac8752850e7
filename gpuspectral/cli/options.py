"""The groups of options that several commands take."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from typer import Argument, Option

GRAPH_HELP = (
    "A file, or gallery:FAMILY:N for a generated graph of about N vertices. "
    "FAMILY is path, grid2d, grid3d, delaunay, geometric, road, rmat or planted."
)
GraphName = Annotated[str, Argument(metavar="GRAPH", help=GRAPH_HELP)]
_TOLERANCE = Option(metavar="X", help="The residual allowed, relative to the eigenvalue.")
Tolerance = Annotated[float, _TOLERANCE]
OptionalTolerance = Annotated[float | None, _TOLERANCE]
IterationLimit = Annotated[int | None, Option(metavar="N", help="Give up after this many iterations.")]
Method = Literal["auto", "multilevel", "lanczos", "lobpcg", "power", "dense"]


@dataclass(frozen=True)
class Job:
    """Where to run, and where the results go."""

    output: Annotated[
        str | None,
        Option(
            "-o",
            "--output",
            metavar="FILE",
            help="Write a row per vertex: CSV, or .tsv, .parquet, .npz or .npy. For a mesh, .vtu is for ParaView.",
        ),
    ] = None
    plot: Annotated[str | None, Option(metavar="FILE", help="Draw the result as .png, .jpg, .pdf or .svg.")] = None
    json: Annotated[bool, Option("--json", help="Print one JSON object in place of the summary.")] = False
    device: Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda or cuda:N.")] = "auto"
    seed: Annotated[int, Option(min=0, metavar="N", help="Seeds the method, and a generated graph.")] = 0


@dataclass(frozen=True)
class Reader:
    """How to take the input."""

    largest_component: Annotated[
        bool, Option("--largest-component", help="Keep only the largest connected component.")
    ] = False
    format: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="edgelist, csv, tsv, parquet, metis, mtx, dimacs, npz, npy, gml, graphml, pajek or mesh. "
            "By default the suffix decides.",
        ),
    ] = None
    weights: Annotated[
        str, Option(metavar="WHICH", help="true, false (only the pattern), abs, or the column that holds them.")
    ] = "true"
    vertex_weights: Annotated[
        int | None, Option(min=1, metavar="N", help="Which of a file's several weights per vertex to use, from 1.")
    ] = None
    symmetrize: Annotated[Literal["max", "sum", "mean"], Option(help="How an edge's two directions combine.")] = "max"
    columns: Annotated[
        str | None,
        Option(
            metavar="A,B", help="A table's columns for the two ends, or the coordinates: titles, or numbers from 1."
        ),
    ] = None
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether a table's first row holds titles, if unclear.")
    ] = None
    kind: Annotated[
        Literal["dual", "nodal"], Option(help="For a mesh: whether the vertices are its cells or its nodes.")
    ] = "dual"
    n_common: Annotated[
        int | None,
        Option(min=1, metavar="N", help="For a mesh: join cells that share this many nodes.", show_default="a face"),
    ] = None

    @property
    def parsed_weights(self) -> bool | str:
        return {"true": True, "false": False}.get(self.weights.lower(), self.weights)


@dataclass(frozen=True)
class Points:
    """How to make a graph of points."""

    points: Annotated[
        bool, Option("--points", help="GRAPH is a table or .npy file of coordinates. Join the nearest neighbours.")
    ] = False
    n_neighbors: Annotated[int, Option(min=1, metavar="N", help="With --points: neighbours of each point.")] = 10
    metric: Annotated[Literal["euclidean", "cosine"], Option(help="With --points: the distance.")] = "euclidean"
    exact: Annotated[
        bool, Option(help="With --points: --no-exact may miss a tenth of the neighbours, where that is faster.")
    ] = True


@dataclass(frozen=True)
class Solver:
    """The eigensolver's options."""

    method: Annotated[Method, Option(help="The eigensolver.")] = "auto"
    tol: Tolerance = 1e-4
    max_iter: IterationLimit = None

    def check(self) -> dict[str, Any]:
        """These as keyword arguments."""
        from gpuspectral.eigen.solve import make_request

        make_request(self.method, self.tol, self.max_iter, 0, None)
        return vars(self)
