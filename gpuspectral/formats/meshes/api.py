"""Reading a mesh file as a graph."""

import dataclasses
import re
from pathlib import Path

import numpy as np

from gpuspectral.backends.devices import CPU
from gpuspectral.backends.dispatch import choose_device
from gpuspectral.errors import GraphError, warn
from gpuspectral.formats.files import MESH_SUFFIXES, FileRequest, name_file_in_errors, read_bytes, read_text, suffix_of
from gpuspectral.formats.meshes import metis
from gpuspectral.formats.meshes.mesh import Mesh
from gpuspectral.formats.meshes.readers import load_mesh
from gpuspectral.graphs.cell_types import make_shape
from gpuspectral.graphs.cells import Block, select_highest_dimension
from gpuspectral.graphs.conversion import as_graph
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.meshes import MESH_GRAPHS, build_mesh_graph, check_mesh_options

# METIS and Medit both use the suffix .mesh. After any comments, METIS's files start with a number, and Medit's a word.
METIS_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|%[^\r\n]*+)*+[0-9]")
MAX_CELLS_PER_EDGE = 10  # A dual graph that has more cells than this for each edge, and for one more, gets a warning.


@dataclasses.dataclass(frozen=True)
class MeshFile:
    """A mesh's graph, and what is needed to show results on the mesh."""

    graph: Graph
    kind: str
    mesh: Mesh | None  # It is None for a METIS mesh, which has no coordinates.
    notes: tuple[str, ...]

    def locate_vertices(self) -> np.ndarray | None:
        """The coordinates of each vertex: a node's own, or the mean of a cell's nodes."""
        if self.mesh is None:
            return None
        points = self.mesh.points
        if self.kind == "dual":
            points = np.empty((self.mesh.cell_count, points.shape[1]))
            for group in self.mesh.groups:
                points[group.positions] = sum(self.mesh.points[nodes] for nodes in group.nodes.T) / group.nodes.shape[1]
        return points[self.graph.names]


def read_mesh(request: FileRequest, kind: str, n_common: int | None, device: str) -> MeshFile:
    check_mesh_options(kind, n_common)
    choose_device(device, CPU, 0)  # A missing GPU is reported before a long read.
    with name_file_in_errors(request.path):
        request.refuse_table_options()
        mesh = weights = names = None
        if is_metis_mesh(request.path):
            blocks, weights = metis.parse(read_text(request.path))
            if metis.is_from_metis_4(blocks, weights):
                warn(
                    f"{request.path}: the cells' weights look like nodes. If the header's second number is the cell "
                    "type, as in METIS 4, delete it; it is read as the number of weights"
                )
            names = np.arange(1, sum(len(block.nodes) for block in blocks) + 1)
        else:
            blocks, names = _select_blocks(mesh := load_mesh(request.path))
        target = choose_device(device, CPU, sum(block.nodes.size for block in blocks), MESH_GRAPHS)
        graph = build_mesh_graph(blocks, names, kind, n_common, target)
        if kind == "dual":
            graph = as_graph(graph, vertex_weights=weights)

    n_cells = sum(len(block.nodes) for block in blocks)
    if mesh is not None and kind == "dual" and n_cells > MAX_CELLS_PER_EDGE * (graph.n_edges + 1):
        warn(
            f"{request.path}: only {graph.n_edges:,} pairs of the {n_cells:,} cells are adjacent. If each cell has its "
            "own copies of its nodes, merge them, as ParaView's filter Clean to Grid does"
        )
    joint = "a face" if n_common is None else f"{n_common} of their nodes"
    notes = [f"the {kind} graph of {n_cells:,} cells" + f", joined where they share {joint}" * (kind == "dual")]
    if mesh is not None and (n_skipped := mesh.cell_count - n_cells):
        notes.append(f"skipped cells of lower dimension: {n_skipped:,}")
    if mesh is not None and kind == "nodal" and (n_skipped := len(mesh.points) - graph.n_vertices):
        notes.append(f"skipped points outside the cells: {n_skipped:,}")
    if weights is not None and kind == "nodal":
        notes.append("skipped the cells' weights")
    return MeshFile(graph, kind, mesh, tuple(notes))


def is_metis_mesh(path: Path) -> bool:
    return suffix_of(path) not in MESH_SUFFIXES and METIS_START.match(read_bytes(path)) is not None


def _select_blocks(mesh: Mesh) -> tuple[list[Block], np.ndarray | None]:
    if mesh.groups and mesh.points.shape[1] > 3:
        raise GraphError(f"the file is damaged: its points have {mesh.points.shape[1]} coordinates")
    return select_highest_dimension(
        [Block(group.nodes, group.positions, make_shape(group.shape, group.nodes.shape[1])) for group in mesh.groups]
    )
