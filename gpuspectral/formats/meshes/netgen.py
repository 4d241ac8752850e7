"""Netgen's ``.vol`` files."""

from pathlib import Path

import numpy as np

from gpuspectral.formats.meshes.mesh import SOLID_SHAPES, SURFACE_SHAPES, CellList, Mesh, NodeOrders
from gpuspectral.formats.meshes.parsing import Rows, make_truncation_error, read_mesh_text, split_sections

# Netgen's solids are the mirror images of VTK's.
_NODE_ORDERS: NodeOrders = {
    ("triangle", 6): (0, 1, 2, 5, 3, 4),
    ("quad", 8): (0, 1, 2, 3, 4, 7, 5, 6),
    ("tetra", 4): (0, 2, 1, 3),
    ("tetra", 10): (0, 2, 1, 3, 5, 7, 4, 6, 9, 8),
    **{("pyramid", count): (0, 3, 2, 1, 4) for count in (5, 13)},
    **{("wedge", count): (0, 2, 1, 3, 5, 4) for count in (6, 15)},
    **{("hexahedron", count): (0, 3, 2, 1, 4, 7, 6, 5) for count in (8, 20)},
}
# For each section of cells: their shapes, the column of their index, and that of their number of nodes.
_SECTIONS = {
    b"volumeelements": (SOLID_SHAPES, 0, 1),
    **dict.fromkeys((b"surfaceelements", b"surfaceelementsgi", b"surfaceelementsuv"), (SURFACE_SHAPES, 1, 4)),
}


def read(path: Path) -> Mesh:
    text, end, _ = read_mesh_text(path, rb"#.*").partition(b"endmesh")
    if not end:
        raise make_truncation_error("the keyword endmesh")
    cells, points, indices = CellList(), np.empty((0, 3)), [np.empty(0, np.int64)]
    for keyword, body in split_sections(text, rb"(?m)^[ \t]*([A-Za-z]\w*)[ \t]*$"):
        if keyword not in (*_SECTIONS, b"points", b"edgesegmentsgi2"):
            continue
        rows = Rows.parse(body)
        rows = rows.select(1, int(rows.values[0]), keyword.decode())
        if keyword == b"points":
            points = rows.get_columns(0, min(rows.widths.min(initial=3), 3))
        elif keyword in _SECTIONS:
            shapes, index_column, width_column = _SECTIONS[keyword]
            rows.check_widths(width_column + 1 + (widths := rows.get_integers(width_column)))
            cells.add_rows(shapes, widths, rows.values, rows.starts + width_column + 1, widths)
            indices.append(rows.get_integers(index_column))
        else:
            cells.add_block("line", rows.get_columns(2, 2))
            indices.append(rows.get_integers(0))
    groups = cells.resolve_nodes(np.arange(1, len(points) + 1))
    return Mesh(points, groups, _NODE_ORDERS, cell_data={"netgen:index": np.concatenate(indices)})
