"""Converting the accepted forms of a mesh into validated blocks of cells."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuspectral.backends.devices import device_of
from gpuspectral.core.arrays import any_of, find_first, is_instance
from gpuspectral.core.csr import Array, backend_of
from gpuspectral.errors import GraphError
from gpuspectral.graphs.cell_types import Shape, find_shape
from gpuspectral.graphs.validation import check_numbers, check_vertex_count
from gpuspectral.spelling import option

NODE_LIMIT = 2**63  # Node numbers are below this, so that they fit in int64.


@dataclass(frozen=True)
class Block:
    """Cells of one shape, which have equally many nodes. They need not be consecutive in the mesh."""

    nodes: Array  # This has a row for each cell.
    vertices: Array  # This has each cell's vertex in the dual graph, as int32.
    shape: Shape | None = None  # It is None if the cell type was not given.


def gather_blocks(cells: Any) -> tuple[list[Block], np.ndarray | None]:
    """Validate ``cells``, and group those of the highest dimension into blocks by shape and number of nodes.

    Also return the positions of those cells among all the cells, or None if none was left out.
    """
    n_points = len(cells.points) if is_instance(cells, "meshio", "Mesh") else None
    blocks, cell_count = [], 0
    for cell_type, data in _list_blocks(cells):
        if len(nodes := _check_nodes(data, cell_count, n_points)):
            shape = None if cell_type is None else find_shape(cell_type, nodes.shape[1])
            blocks.append(Block(nodes, np.arange(cell_count, cell_count := cell_count + len(nodes)), shape))
    return select_highest_dimension(blocks)


def select_highest_dimension(blocks: list[Block]) -> tuple[list[Block], np.ndarray | None]:
    """The result of ``gather_blocks``, for valid blocks whose ``vertices`` are positions among all the cells."""
    if not (cell_count := sum(len(block.nodes) for block in blocks)):
        raise GraphError("the mesh has no cells")
    check_vertex_count(cell_count)
    dimensions = {block.shape.dimension if block.shape else -1 for block in blocks}
    if -1 in dimensions and len(dimensions) > 1:
        raise GraphError("some arrays of cells have a type and others have none; give the type of each, or of none")
    if dimensions == {0}:
        raise GraphError("the mesh has only points, and no cells that join them; knn_graph joins points")
    similar_blocks, is_kept = defaultdict(list), np.zeros(cell_count, bool)
    for block in blocks:
        if block.shape is None or block.shape.dimension == max(dimensions):
            similar_blocks[block.shape, block.nodes.shape[1]].append(block)
            is_kept[block.vertices] = True
    vertices, joined = np.cumsum(is_kept, dtype=np.int32) - 1, []
    for (shape, _), similar in similar_blocks.items():
        positions = np.concatenate([block.vertices for block in similar])
        joined.append(Block(_join_arrays([block.nodes for block in similar]), vertices[positions], shape))
    return joined, None if is_kept.all() else np.flatnonzero(is_kept)


def renumber_nodes(blocks: list[Block]) -> tuple[list[Block], Array]:
    """Renumber the nodes from 0 without gaps, as int32. Return the new blocks and each node's original number.

    The nodes keep their ascending order.
    """
    xp = backend_of(blocks[0].nodes).xp
    highest = max(int(block.nodes.max()) for block in blocks)
    if highest >= sum(block.nodes.size for block in blocks):  # A lookup table would be larger than the mesh.
        used = xp.unique(xp.concatenate([block.nodes.ravel().astype(np.int64) for block in blocks]))
        renumbered = [xp.searchsorted(used, block.nodes.astype(np.int64)).astype(np.int32) for block in blocks]
    else:
        is_used = xp.zeros(highest + 1, bool)
        for block in blocks:
            is_used[block.nodes] = True
        used, new_numbers = xp.flatnonzero(is_used), xp.cumsum(is_used, dtype=np.int32) - 1
        renumbered = [new_numbers.take(block.nodes) for block in blocks]
    check_vertex_count(len(used))
    return [replace(block, nodes=nodes) for block, nodes in zip(blocks, renumbered)], used


def _list_blocks(cells: Any) -> list[tuple[str | None, Any]]:
    """List the arrays in ``cells`` as pairs of cell type and array. The type is None if it was not given."""
    if isinstance(cells, str) or hasattr(cells, "__fspath__"):
        raise GraphError("cells must be arrays of node numbers or a meshio.Mesh; read_graph takes a file's name")
    if is_instance(cells, "meshio", "Mesh"):
        cells = cells.cells
    elif isinstance(cells, Mapping):
        cells = list(cells.items())
    elif _has_type(cells) or is_instance(cells, "meshio", "CellBlock"):
        cells = [cells]
    if not isinstance(cells, list | tuple) or not cells or _is_row(cells[0]):
        return [(None, cells)]
    blocks = [(item.type, item.data) if is_instance(item, "meshio", "CellBlock") else item for item in cells]
    typed = [block if _has_type(block) else (None, block) for block in blocks]
    if any(str(cell_type).startswith("polyhedron") for cell_type, _ in typed):
        raise GraphError(
            f"polyhedra are not read as faces; give mesh_graph arrays of their nodes, and pass {option('n_common', 3)}"
        )
    return typed


def _has_type(item: Any) -> bool:
    return isinstance(item, list | tuple) and len(item) == 2 and isinstance(item[0], str)


def _is_row(item: Any) -> bool:
    """Whether an item of a list is one cell, and not a block of them."""
    if isinstance(item, list | tuple):
        return bool(item) and not hasattr(item[0], "__len__")
    return getattr(item, "ndim", None) == 1 and len(item) > 0


def _check_nodes(data: Any, first_cell: int, n_points: int | None) -> Array:
    """``data`` as int32 or int64 node numbers. Messages count its cells from ``first_cell``."""
    nodes = check_numbers(data, "cells")
    if nodes.shape[:1] == (0,):
        return nodes
    if nodes.ndim != 2 or not nodes.size or nodes.dtype.kind not in "iuf":
        raise GraphError(
            f"cells must have a row of node numbers for each cell, not {nodes.dtype} of shape {nodes.shape}"
        )
    with device_of(nodes).activate():
        limit = NODE_LIMIT if n_points is None else n_points
        if nodes.dtype.kind == "f" or int(nodes.min()) < 0 or int(nodes.max()) >= limit:
            is_bad = ~((nodes >= 0) & (nodes < float(limit)) & (nodes == nodes.round())).ravel()
            if any_of(is_bad):
                cell, position = divmod(int(find_first(is_bad)), nodes.shape[1])
                bounds = "are not negative" if n_points is None else f"are below its {n_points:,} points, from 0"
                raise GraphError(
                    f"cell {first_cell + cell} has the node {nodes[cell, position].item()}; "
                    f"a mesh's node numbers are whole, and {bounds}"
                )
        return nodes if nodes.dtype == np.int32 else nodes.astype(np.int64, copy=False)


def _join_arrays(arrays: list[Array]) -> Array:
    home = device_of(arrays[0])
    with home.activate():
        return arrays[0] if len(arrays) == 1 else home.backend.xp.concatenate([home.put(array) for array in arrays])
