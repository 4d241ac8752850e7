"""The shapes of a mesh's cells, and their faces, in the node order of VTK and meshio."""

import re
from dataclasses import dataclass

from gpuspectral.errors import GraphError, quote

Face = tuple[int, ...]  # These are positions among a cell's nodes.


@dataclass(frozen=True)
class Shape:
    """A cell's dimension, corners and faces.

    Higher-order cells list their corners before their other nodes, so one shape describes cells of every order.
    """

    dimension: int
    n_corners: int
    faces: tuple[Face, ...]


def make_polygon(n_corners: int) -> Shape:
    return Shape(2, n_corners, tuple((corner, (corner + 1) % n_corners) for corner in range(n_corners)))


SHAPES = {
    "vertex": Shape(0, 1, ()),
    "line": Shape(1, 2, ((0,), (1,))),
    "triangle": make_polygon(3),
    "quad": make_polygon(4),
    "tetra": Shape(3, 4, ((0, 1, 2), (0, 1, 3), (0, 2, 3), (1, 2, 3))),
    "pyramid": Shape(3, 5, ((0, 1, 2, 3), (0, 1, 4), (1, 2, 4), (2, 3, 4), (3, 0, 4))),
    "wedge": Shape(3, 6, ((0, 1, 2), (3, 4, 5), (0, 1, 4, 3), (1, 2, 5, 4), (2, 0, 3, 5))),
    "hexahedron": Shape(3, 8, ((0, 1, 2, 3), (4, 5, 6, 7), (0, 1, 5, 4), (1, 2, 6, 5), (2, 3, 7, 6), (3, 0, 4, 7))),
}
SYNONYMS = {"curve": "line", "quadrilateral": "quad", "tetrahedron": "tetra"}  # VTK's Lagrange cells use these.


def make_shape(name: str, node_count: int) -> Shape:
    """The shape ``name`` for cells of ``node_count`` nodes, which may be of any order."""
    shape = make_polygon(max(node_count, 3)) if name == "polygon" else SHAPES[name]
    if node_count < shape.n_corners:
        raise GraphError(
            f"a cell of type {quote(name)} has {shape.n_corners} corners, but these have {node_count} nodes"
        )
    return shape


def find_shape(cell_type: str, n_nodes: int) -> Shape:
    """The shape of a cell that has ``n_nodes`` nodes, and a type such as ``"tetra"`` or ``"hexahedron27"``."""
    stated_count = re.search(r"[0-9]*$", cell_type)[0]  # type: ignore[index]
    name = cell_type.removesuffix(stated_count).removeprefix("VTK_LAGRANGE_").lower()
    shape = make_polygon(max(n_nodes, 3)) if name == "polygon" else SHAPES.get(SYNONYMS.get(name, name))
    if shape is None:
        raise GraphError(
            f"the cell type {quote(cell_type)} is unknown; the types are {', '.join(SHAPES)} and polygon, "
            "and those of higher order, such as tetra10"
        )
    expected = max(int(stated_count or 0), shape.n_corners)
    if n_nodes < expected or (n_nodes > expected and not cell_type.startswith("VTK_LAGRANGE_")):
        raise GraphError(f"a cell of type {quote(cell_type)} has {expected} nodes, but these have {n_nodes}")
    return shape
