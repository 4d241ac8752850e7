"""Polygonal surfaces in Wavefront's OBJ format and in Geomview's OFF format."""

import re
from pathlib import Path

import numpy as np

from gpuspectral.errors import GraphError
from gpuspectral.formats.meshes.mesh import CellList, Mesh
from gpuspectral.formats.meshes.parsing import Rows, make_truncation_error, read_mesh_text


def read_obj(path: Path) -> Mesh:
    """A corner's texture and normal are skipped, so a seam in either does not split the surface."""
    vertices, faces, point_counts, group_ids, group_count = list[bytes](), [], [], [], 0
    for keyword, rest in re.findall(rb"(?m)^[ \t]*([vfg])[ \t](.*)", read_mesh_text(path, rb"#.*|\\\n")):
        if keyword == b"v":
            vertices.append(rest)
        elif keyword == b"g":
            group_count += 1
        elif rest.strip():
            faces.append(rest)
            point_counts.append(len(vertices))
            group_ids.append(group_count - 1)
    points = Rows.parse(b"\n".join(vertices)).select(0, len(vertices), "points").get_columns(0, 3)
    cells, (nodes, starts, widths) = CellList(), Rows.parse(re.sub(rb"/\S*", b"", b"\n".join(faces)), np.int64)
    if widths.min(initial=3) < 3:
        raise make_truncation_error("some corners of a face")
    # A negative index counts back from the latest point.
    cells.add_polygons(np.where(nodes < 0, nodes + 1 + np.repeat(point_counts, widths), nodes), starts, widths)
    groups = cells.resolve_nodes(np.arange(1, len(points) + 1))
    return Mesh(points, groups, cell_data={"obj:group_ids": np.array(group_ids, np.int64)})


def read_off(path: Path) -> Mesh:
    text = read_mesh_text(path, rb"#.*")
    if not (header := re.match(rb"\s*(?:ST)?C?N?OFF(?!\s+BINARY)", text)):
        raise GraphError("the file does not start with OFF, or is binary; only three-dimensional OFF text is read")
    rows = Rows.parse(text[header.end() :])
    point_count, face_count = rows.select(0, 1, "header lines").get_columns(0, 2)[0].astype(int).tolist()
    points = rows.select(1, point_count, "points").get_columns(0, 3)
    cells, faces = CellList(), rows.select(1 + point_count, face_count, "faces")
    faces.check_widths(1 + (widths := faces.get_integers(0)))
    cells.add_polygons(faces.values, faces.starts + 1, widths)
    return Mesh(points, cells.resolve_nodes(np.arange(point_count)))
