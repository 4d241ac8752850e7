"""From the GRAPH argument to a graph: a file, a mesh, a file of points, or the gallery."""

import dataclasses
import re
from typing import TYPE_CHECKING, Any

import numpy as np
from typer import BadParameter

import gpuspectral as gs
from gpuspectral import gallery
from gpuspectral.backends.devices import CPU
from gpuspectral.backends.dispatch import choose_device
from gpuspectral.cli.options import Points, Reader
from gpuspectral.formats import format_of
from gpuspectral.formats.api import read_graph_with_notes, read_groups, read_points_with_notes
from gpuspectral.formats.files import FileRequest
from gpuspectral.graphs.graph import Graph

if TYPE_CHECKING:
    from gpuspectral.formats.meshes import MeshFile

GALLERY = "gallery:"
DRAWN_COLUMNS = 3  # Among more columns, the first two say little, so a picture uses the embedding instead.


@dataclasses.dataclass(frozen=True)
class Input:
    """A graph, with each vertex's place if it has one."""

    graph: Graph
    coordinates: np.ndarray | None = None
    format: str | None = None
    notes: tuple[str, ...] = ()  # what was taken from the file, and what was skipped
    mesh: "MeshFile | None" = None

    def largest_component(self) -> "Input":
        kept = dataclasses.replace(self.graph, ids=None).largest_component()
        vertices = kept.names
        return Input(
            dataclasses.replace(kept, ids=self.graph.names[vertices]),
            None if self.coordinates is None else self.coordinates[vertices],
            self.format if len(vertices) == self.graph.n_vertices else None,
        )


def load(name: str, reader: Reader, points: Points, seed: int, device: str) -> Input:
    """The input, built on the device if one is named. Under ``auto`` it stays on the host, to fall back on."""
    home = "cpu" if device == "auto" else device
    if not points.points:
        refuse_unused(points, (), "needs --points")
    if name.startswith(GALLERY):
        for group in (reader, points):
            refuse_unused(group, ("largest_component",), "is for files, and GRAPH names the gallery")
        return _generate(name, seed, home)
    if points.points:
        refuse_unused(reader, ("largest_component", "columns", "header"), "does not go with --points")
        coordinates, names, notes = read_points_with_notes(name, reader.columns, reader.header)
        placed = choose_device(home, CPU, 0).put(coordinates)
        graph = gs.knn_graph(placed, points.n_neighbors, metric=points.metric, exact=points.exact, device=device)
        drawn = coordinates if coordinates.shape[1] <= DRAWN_COLUMNS else None
        return Input(dataclasses.replace(graph, ids=names), drawn, None, notes)
    weights = reader.parsed_weights
    if format_of(name, reader.format) == "mesh":
        return _load_mesh(FileRequest.of(name, "mesh", weights, reader.columns, reader.header), reader, home)
    if reader.kind != "dual" or reader.n_common is not None:
        raise BadParameter(f"--kind and --n-common are for meshes, and {name} is not read as one")
    graph, notes = read_graph_with_notes(
        name, reader.format, weights, reader.symmetrize, home, reader.columns, reader.header
    )
    return Input(_attach_vertex_weight(graph, reader.vertex_weights), None, format_of(name, reader.format), notes)


def read_batch(path: str, graph: Graph) -> np.ndarray:
    """Each vertex's graph number, from a file that lists them in the vertices' order or beside their names."""
    numbers, names = read_groups(path, graph.n_vertices)
    if len(numbers) != graph.n_vertices:
        raise ValueError(
            f"{path}: --batch needs one row for each of the {graph.n_vertices:,} vertices, and the file has "
            f"{len(numbers):,} rows. An edge list must give a lone vertex as a loop"
        )
    if names is not None:
        rows = {str(name): row for row, name in enumerate(names.tolist())}
        try:
            numbers = numbers[[rows[str(name)] for name in graph.names.tolist()]]
        except KeyError as missing:
            raise ValueError(f"{path}: the vertex {missing} has no row") from None
    return numbers


def _load_mesh(request: FileRequest, reader: Reader, device: str) -> Input:
    from gpuspectral.formats.meshes import read_mesh

    source = read_mesh(request, reader.kind, reader.n_common, device)
    graph, coordinates = _attach_vertex_weight(source.graph, reader.vertex_weights), source.locate_vertices()
    if coordinates is not None and coordinates.shape[1] == 3:  # A picture looks along the mesh's thinnest axis.
        coordinates = np.delete(coordinates, 2 - np.ptp(coordinates, axis=0)[::-1].argmin(), axis=1)
    # mpmetis writes one part a line, which can be matched to the mesh only if its numbering has no gaps.
    is_like_metis = source.mesh is None and graph.names[-1] == graph.n_vertices
    return Input(graph, coordinates, "metis" if is_like_metis else "mesh", source.notes, source)


def _generate(name: str, seed: int, device: str) -> Input:
    match = re.fullmatch(rf"{GALLERY}(\w+):([0-9]+)", name)
    if match is None:
        raise BadParameter(f"a generated graph is gallery:FAMILY:N, such as gallery:delaunay:100000, not {name!r}")
    family, n = match[1], int(match[2])
    graph = gallery.generate(family, n, seed=seed, device=device)
    return Input(graph, gallery.points(n, seed=seed) if family in ("delaunay", "geometric") else None)


def _attach_vertex_weight(graph: Graph, position: int | None) -> Graph:
    if position is None:
        return graph
    return gs.as_graph(graph, vertex_weights=pick_vertex_weight(graph, position))


def pick_vertex_weight(graph: Any, position: int) -> np.ndarray:
    """The column that --vertex-weights names."""
    weights = np.empty((0, 0)) if graph.vertex_weights is None else CPU.put(graph.vertex_weights)
    table = weights[:, None] if weights.ndim == 1 else weights
    if position > table.shape[1]:
        raise ValueError(f"--vertex-weights is {position}, and the file gives each vertex {table.shape[1] or 'none'}")
    return table[:, position - 1]


def refuse_unused(group: Any, used: tuple[str, ...], reason: str) -> None:
    for field in dataclasses.fields(group):
        if field.name not in used and getattr(group, field.name) != field.default:
            raise BadParameter(f"--{'no-' * (field.default is True)}{field.name.replace('_', '-')} {reason}")
