"""What every reader returns, and the steps that several readers share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from gpuspectral.errors import GraphError

# For a shape and a number of nodes: the indices, in a format's order, of the nodes that VTK lists. If only the corners
# are given, the cell is drawn without its other nodes.
NodeOrders = Mapping[tuple[str, int], Sequence[int]]
SURFACE_SHAPES = {3: "triangle", 4: "quad", 6: "triangle", 8: "quad", 9: "quad"}  # by the number of nodes
SOLID_SHAPES = {4: "tetra", 10: "tetra", 5: "pyramid", 13: "pyramid", 14: "pyramid", 6: "wedge", 15: "wedge"}
SOLID_SHAPES |= {18: "wedge", 8: "hexahedron", 20: "hexahedron", 27: "hexahedron"}
# Nastran and Exodus list the nodes of the lateral edges before those of the top face.
LATERAL_FIRST_ORDERS: NodeOrders = {
    ("wedge", 15): (*range(9), 12, 13, 14, 9, 10, 11),
    ("wedge", 18): (*range(9), 12, 13, 14, 9, 10, 11, 15, 16, 17),
    ("hexahedron", 20): (*range(12), 16, 17, 18, 19, 12, 13, 14, 15),
    ("hexahedron", 27): (*range(12), 16, 17, 18, 19, 12, 13, 14, 15, 23, 24, 25, 26, 21, 22, 20),
}
MAX_DENSE_ID_RATIO = 8  # Ids of up to this many times their count are looked up in a table, and others by bisection.


class CellGroup(NamedTuple):
    """Cells that have one shape and equally many nodes."""

    shape: str  # a key of ``SHAPES``, or "polygon"
    nodes: np.ndarray  # a row for each cell, which starts with its corners
    positions: np.ndarray  # each cell's index among all cells of the file
    vtk_type: int = 0  # If it is not 0, the nodes are in the order of this cell type of VTK.


@dataclass(frozen=True)
class Mesh:
    points: np.ndarray
    groups: list[CellGroup]
    node_orders: NodeOrders = field(default_factory=dict)
    point_data: dict[str, np.ndarray] = field(default_factory=dict)
    cell_data: dict[str, np.ndarray] = field(default_factory=dict)
    field_data: dict[str, np.ndarray] = field(default_factory=dict)
    point_sets: dict[str, np.ndarray] = field(default_factory=dict)  # the indices of each named set's members
    cell_sets: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def cell_count(self) -> int:
        return count_cells(self.groups)


def count_cells(groups: Sequence[CellGroup]) -> int:
    return sum(len(group.nodes) for group in groups)


class CellList:
    """Collects cells in the order of the file."""

    def __init__(self) -> None:
        self.groups: list[CellGroup] = []
        self.count = 0

    def add_block(self, shape: str, nodes: np.ndarray) -> np.ndarray:
        """Append a cell for each row of ``nodes``, and return their positions."""
        positions = np.arange(self.count, self.count + len(nodes))
        self.groups += [CellGroup(shape, nodes, positions)] * (len(nodes) > 0)
        self.count += len(nodes)
        return positions

    def add_rows(
        self, shapes: Mapping[int, str], types: np.ndarray, values: np.ndarray, starts: np.ndarray, widths: np.ndarray
    ) -> np.ndarray:
        """Like ``add_block``, where cell ``i`` has ``shapes[types[i]]`` and ``widths[i]`` values from ``starts[i]``."""
        if len(widths) and (widths.min() < 1 or (starts + widths).max() > len(values)):
            raise GraphError("the file is damaged: a cell lacks some of its nodes")
        keys = types.astype(np.int64) << 32 | widths.astype(np.int64)
        for key in np.unique(keys).tolist():
            cell_type, width, rows = key >> 32, key & 0xFFFFFFFF, np.flatnonzero(keys == key)
            if cell_type not in shapes:
                raise GraphError(f"the cell type {cell_type} is not supported")
            nodes = values[starts[rows, None] + np.arange(width)]
            self.groups.append(CellGroup(shapes[cell_type], nodes, self.count + rows))
        self.count += len(types)
        return np.arange(self.count - len(types), self.count)

    def add_polygons(self, values: np.ndarray, starts: np.ndarray, widths: np.ndarray) -> None:
        shapes = {1: "vertex", 2: "line", 3: "triangle", 4: "quad", 5: "polygon"}
        self.add_rows(shapes, np.minimum(widths, 5), values, starts, widths)

    def resolve_nodes(self, node_ids: np.ndarray) -> list[CellGroup]:
        """The groups, with each node's id replaced by its index in ``node_ids``."""
        index, groups = IdIndex(node_ids), []
        for group in self.groups:
            if (nodes := index.look_up(group.nodes)).min() < 0:
                node = int(group.nodes.ravel()[nodes.argmin()]) & 0xFFFFFFFF  # Higher bits may hold a scope.
                raise GraphError(f"a cell has the node {node}, which is not among the file's {len(node_ids):,} points")
            groups.append(group._replace(nodes=nodes))
        return groups


class IdIndex:
    """A map from a file's ids, which may have any gaps, to their indices. Of equal ids, the last one counts."""

    def __init__(self, ids: np.ndarray) -> None:
        ids, self.table = ids.astype(np.int64), None
        if not len(ids) or (ids.min() >= 0 and ids.max() <= MAX_DENSE_ID_RATIO * len(ids)):
            self.table = np.full(ids.max(initial=0) + 3, -1, np.int32)  # Its first and last elements stay -1.
            self.table[ids + 1] = np.arange(len(ids))
        else:
            self.order = np.argsort(ids, kind="stable").astype(np.int32)
            self.sorted_ids = ids[self.order]

    def look_up(self, ids: np.ndarray) -> np.ndarray:
        """The index of each of ``ids``, or -1."""
        ids = ids.astype(np.int64, copy=False)
        if self.table is not None:
            return self.table.take(ids + 1, mode="clip")
        slots = self.sorted_ids.searchsorted(ids, side="right") - 1
        return np.where(self.sorted_ids[slots] == ids, self.order[slots], -1)


def store_values(data: dict[str, np.ndarray], name: str, count: int, indices: np.ndarray, values: np.ndarray) -> None:
    """Write ``values`` to the rows ``indices`` of ``data[name]``, but for index -1. Its other rows start as NaN."""
    values = values.reshape(len(values)) if values.shape[1:] == (1,) else values
    if name not in data or data[name].shape[1:] != values.shape[1:]:
        data[name] = np.full((count, *values.shape[1:]), np.nan)
    data[name][indices[indices >= 0]] = values[indices >= 0]


def merge_repeated_cells(mesh: Mesh) -> Mesh:
    """Keep only the first of the cells that have the same nodes. It joins the named sets of all of them."""
    # A sum of random 64-bit numbers identifies a set of nodes.
    node_keys = np.random.default_rng(0).integers(2**63, size=len(mesh.points), dtype=np.uint64)
    keys = np.zeros(mesh.cell_count, np.uint64)
    for group in mesh.groups:
        keys[group.positions] = sum(node_keys.take(nodes) for nodes in group.nodes.T)
    if np.diff(np.sort(keys)).all():
        return mesh
    _, first_positions, inverse_indices = np.unique(keys, return_index=True, return_inverse=True)
    is_kept = np.isin(np.arange(len(keys)), first_positions)
    new_positions, groups = (is_kept.cumsum() - 1)[first_positions[inverse_indices]], []
    for group in mesh.groups:
        if (rows := is_kept[group.positions]).any():
            groups.append(group._replace(nodes=group.nodes[rows], positions=new_positions[group.positions[rows]]))
    cell_data = {name: values[is_kept] for name, values in mesh.cell_data.items()}
    cell_sets = {name: new_positions[members] for name, members in mesh.cell_sets.items()}
    return replace(mesh, groups=groups, cell_data=cell_data, cell_sets=cell_sets)
