"""The dual graph and the nodal graph of a finite-element mesh."""

from typing import Any

import numpy as np

from gpuspectral.backends.costs import Work
from gpuspectral.backends.devices import CPU, Device, device_of
from gpuspectral.backends.dispatch import dispatch
from gpuspectral.core.csr import backend_of
from gpuspectral.errors import GraphError
from gpuspectral.graphs.cells import Block, gather_blocks, renumber_nodes
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.overlaps import Pairs, pair_by_common_nodes, pair_by_faces
from gpuspectral.options import check_choice, check_integer
from gpuspectral.spelling import option

KINDS = ("dual", "nodal")
# This is the cost model for choosing a device. An entry is one node of one cell, and the number of GPU modules to
# compile is an estimate.
MESH_GRAPHS = Work("mesh-graphs", 8e-8, 40)
# This maps a cell's number of nodes to the number on one face, where the former identifies the cell type: lines,
# triangles and hexahedron27.
FACE_NODES = {2: 1, 3: 2, 27: 9}
# Other common numbers of nodes fit several cell types. The error message lists each with its number of nodes on a face.
POSSIBLE_FACES = {
    4: {3: "tetrahedra", 2: "quadrilaterals"},
    6: {3: "wedges or second-order triangles", 2: "hexagons"},
    8: {4: "hexahedra", 3: "second-order quadrilaterals"},
    10: {6: "second-order tetrahedra", 4: "third-order triangles"},
}


def mesh_graph(cells: Any, *, kind: str = "dual", n_common: int | None = None, device: str = "auto") -> Graph:
    """The graph of a mesh's cells, or of its nodes.

    Where cell types are given, only the cells of the highest dimension count. The others are taken as their boundary.

    Parameters
    ----------
    cells : array of shape (m, p), list or meshio.Mesh
        The node numbers of each cell, which may start anywhere and have gaps. A list holds several such arrays, or
        pairs of one of meshio's cell types and an array, such as ``("tetra10", array)``.
    kind : {"dual", "nodal"}
        The dual graph has a vertex for each cell, in the order given. The nodal graph has one for each node that is in
        a cell, in ascending order, and joins all the nodes of a cell to each other.
    n_common : int, optional
        In the dual graph, two cells are joined if they share this many nodes or, as in METIS, all but one node of
        either. By default they must share a face.
    device : {"auto", "cpu", "cuda", "cuda:N"}
        Where to compute. The result lives where the input lives.

    Returns
    -------
    Graph
        It has no weights. Its ``names`` are the cells' positions among all the cells given, or the nodes' numbers.

    Raises
    ------
    GraphError
        If a node number or a cell type is invalid, or if ``n_common`` is missing where the cells could be of two types.

    Examples
    --------
    >>> tetrahedra = [[0, 1, 2, 3], [1, 2, 3, 4], [3, 4, 5, 6]]
    >>> mesh_graph([("tetra", tetrahedra)]).degrees
    array([1., 1., 0.])
    >>> mesh_graph(tetrahedra, n_common=2).degrees
    array([1., 2., 1.])
    >>> mesh_graph(tetrahedra, kind="nodal")
    Graph(n_vertices=7, n_edges=14, weighted=False, device='cpu')
    """
    check_mesh_options(kind, n_common)
    blocks, positions = gather_blocks(cells)
    home, size = device_of(blocks[0].nodes), sum(block.nodes.size for block in blocks)
    return dispatch(
        lambda target: build_mesh_graph(blocks, positions, kind, n_common, target), device, home, size, MESH_GRAPHS
    )


def check_mesh_options(kind: str, n_common: int | None) -> None:
    check_choice("kind", kind, KINDS)
    if n_common is not None:
        check_integer("n_common", n_common, 1)
        if kind != "dual":
            raise ValueError(
                f"{option('n_common')} applies only to the dual graph; the nodal graph joins all the nodes of a cell"
            )


def build_mesh_graph(
    blocks: list[Block], cell_names: np.ndarray | None, kind: str, n_common: int | None, device: Device
) -> Graph:
    """Upload checked blocks, and build their graph on ``device``."""
    with device.activate():
        blocks, node_names = renumber_nodes([device.put(block) for block in blocks])
        if kind == "nodal":
            n, pairs = len(node_names), _pair_nodes(blocks)
            names = None if int(node_names[-1]) == n - 1 else CPU.put(node_names)
        else:
            n, names = sum(len(block.nodes) for block in blocks), cell_names
            pairs = _pair_cells(blocks, n_common, len(node_names))
        return Graph(device.backend.assemble(n, *pairs, None, "max"), ids=names)


def _pair_nodes(blocks: list[Block]) -> Pairs:
    """List the edges of the nodal graph: all pairs of nodes within each cell."""
    xp = backend_of(blocks[0].nodes).xp
    firsts, seconds = [], []
    for block in blocks:
        earlier, later = map(xp.asarray, np.triu_indices(block.nodes.shape[1], 1))
        firsts.append(block.nodes.take(earlier, axis=1).ravel())
        seconds.append(block.nodes.take(later, axis=1).ravel())
    return xp.concatenate(firsts), xp.concatenate(seconds)


def _pair_cells(blocks: list[Block], n_common: int | None, n_nodes: int) -> Pairs:
    """List the edges of the dual graph: the pairs of cells that share a face, or ``n_common`` nodes."""
    if n_common is None and blocks[0].shape is not None:
        return pair_by_faces(blocks, n_nodes)
    widths = sorted({block.nodes.shape[1] for block in blocks})
    n_common = _infer_n_common(widths) if n_common is None else int(n_common)
    # As in METIS, a cell also joins any other that has all but one of its nodes.
    xp, pairs = backend_of(blocks[0].nodes).xp, []
    counts = [max(min(n_common, block.nodes.shape[1] - 1), 1) for block in blocks]
    if len(set(counts)) == 1:
        return pair_by_common_nodes(blocks, counts[0], n_nodes)
    cell_counts = xp.empty(sum(len(block.nodes) for block in blocks), np.int32)
    for block, count in zip(blocks, counts):
        cell_counts[block.vertices] = count
    for count in sorted(set(counts)):
        candidates = [block for block, required in zip(blocks, counts) if required >= count]
        first, second = pair_by_common_nodes(candidates, count, n_nodes)
        is_joined = xp.minimum(cell_counts.take(first), cell_counts.take(second)) == count
        pairs.append((first[is_joined], second[is_joined]))
    return xp.concatenate([first for first, _ in pairs]), xp.concatenate([second for _, second in pairs])


def _infer_n_common(widths: list[int]) -> int:
    """Return the number of nodes on a face, if the cells' node counts ``widths`` identify their type. Else raise."""
    if len(widths) == 1 and widths[0] in FACE_NODES:
        return FACE_NODES[widths[0]]
    if len(widths) == 1 and widths[0] in POSSIBLE_FACES:
        remedy = ", or ".join(f"{option('n_common', n)} for {cells}" for n, cells in POSSIBLE_FACES[widths[0]].items())
    else:
        remedy = f"{option('n_common')}, the number of nodes on the smallest face: "
        remedy += "for cells of first order, 2 in 2D and 3 in 3D"
    counts = " or ".join(map(str, widths))
    raise GraphError(f"cells of {counts} nodes could be of several types, which have different faces; pass {remedy}")
