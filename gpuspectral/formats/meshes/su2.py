"""SU2's meshes, with any number of zones."""

from pathlib import Path

import numpy as np

from gpuspectral.formats.meshes.mesh import CellList, Mesh
from gpuspectral.formats.meshes.parsing import Rows, decode_name, make_truncation_error, read_mesh_text, split_sections
from gpuspectral.graphs.cell_types import SHAPES

_SHAPES = {1: "vertex", 3: "line", 5: "triangle", 9: "quad", 10: "tetra", 12: "hexahedron", 13: "wedge", 14: "pyramid"}
_WIDTHS = np.array([SHAPES[_SHAPES.get(number, "vertex")].n_corners for number in range(max(_SHAPES) + 1)])


def read(path: Path) -> Mesh:
    cells, points, tags, sets = CellList(), [np.empty((0, 3))], [np.empty(0, np.int64)], dict[str, np.ndarray]()
    dimension, first_node, marker, remaining = 3, 0, "", {b"NDIME": 1, b"MARKER_ELEMS": 0}
    for keyword, body in split_sections(read_mesh_text(path, rb"%.*"), rb"(?m)^[ \t]*(\w+)[ \t]*="):
        value, _, text = body.partition(b"\n")
        if keyword in remaining:
            remaining[keyword] -= 1
        if keyword == b"NZONE":
            remaining[b"NDIME"] = int(value)
        elif keyword == b"NDIME":  # A zone starts, and numbers its points from 0.
            dimension, first_node = int(value), sum(map(len, points))
        elif keyword == b"NMARK":
            remaining[b"MARKER_ELEMS"] += int(value)
        elif keyword == b"MARKER_TAG":
            marker = decode_name(value)
        elif keyword == b"NPOIN":
            coordinates = Rows.parse(text).select(0, int(value.split()[0]), "points").get_columns(0, dimension)
            points.append(np.pad(coordinates, [(0, 0), (0, 3 - dimension)]))
        elif keyword in (b"NELEM", b"MARKER_ELEMS"):
            rows = Rows.parse(text, np.int64).select(0, int(value), "elements")
            widths = _WIDTHS.take(types := rows.get_integers(0), mode="clip")
            rows.check_widths(1 + widths)
            positions = cells.add_rows(_SHAPES, types, rows.values + first_node, rows.starts + 1, widths)
            if keyword != b"NELEM":
                sets[marker] = np.append(sets.get(marker, positions[:0]), positions)
            tags.append(np.full(len(types), 0 if keyword == b"NELEM" else list(sets).index(marker) + 1))
    if max(remaining.values()) > 0:
        raise make_truncation_error("a zone's NDIME, or a marker's MARKER_ELEMS")
    groups = cells.resolve_nodes(np.arange(sum(map(len, points))))
    return Mesh(np.concatenate(points), groups, cell_data={"su2:tag": np.concatenate(tags)}, cell_sets=sets)
