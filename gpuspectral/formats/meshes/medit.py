"""Medit's meshes, as text (``.mesh``) or binary (``.meshb``)."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gpuspectral.errors import GraphError
from gpuspectral.formats.files import read_bytes, suffix_of
from gpuspectral.formats.meshes.mesh import CellList, Mesh
from gpuspectral.formats.meshes.parsing import make_truncation_error, parse_numbers, read_mesh_text, split_sections

# Each keyword's shape, and its codes in a binary file for the orders 1 to 4.
_KEYWORDS = {
    b"vertices": ("points", (4,)),
    b"edges": ("line", (5, 25, 92, 93)),
    b"triangles": ("triangle", (6, 24, 90, 91)),
    b"quadrilaterals": ("quad", (7, 27, 88, 89)),
    b"tetrahedra": ("tetra", (8, 30, 96, 97)),
    b"pyramids": ("pyramid", (49, 87, 100, 101)),
    b"prisms": ("wedge", (9, 86, 102, 103)),
    b"pentahedra": ("wedge", ()),
    b"hexahedra": ("hexahedron", (10, 33, 98, 99)),
    b"hexaedra": ("hexahedron", ()),
}
_SHAPES_BY_CODE = {code: shape for shape, codes in _KEYWORDS.values() for code in codes}
_END_CODE = 54
_Section = tuple[str, np.ndarray, np.ndarray]  # a shape or "points", the rows without their references, and those


def read(path: Path) -> Mesh:
    cells, references, points, point_data = CellList(), [np.empty(0, np.int64)], np.empty((0, 3)), {}
    for shape, rows, tags in (_list_binary_sections if suffix_of(path) == ".meshb" else _list_text_sections)(path):
        if shape == "points":
            points, point_data = rows, {"medit:ref": tags.astype(np.int64)}
        else:
            cells.add_block(shape, rows)
            references.append(tags)
    groups, orders = cells.resolve_nodes(np.arange(1, len(points) + 1)), {("hexahedron", 27): range(8)}
    return Mesh(points, groups, orders, point_data, {"medit:ref": np.concatenate(references)})


def _list_text_sections(path: Path) -> Iterator[_Section]:
    text = read_mesh_text(path, rb'#.*|"[^"]*"')
    sections = [(name.lower(), body) for name, body in split_sections(text, rb"([A-Za-z]{3}\w*)")]
    if not sections or sections[0][0] != b"meshversionformatted":
        raise GraphError("the file starts with neither the number of a METIS mesh nor Medit's MeshVersionFormatted")
    if not any(name == b"end" for name, _ in sections):
        raise make_truncation_error("the keyword End")
    for name, body in sections:
        shape = _KEYWORDS.get(re.sub(rb"[pq]\d$", b"", name), ("",))[0]
        if shape and (values := parse_numbers(body, np.float64 if shape == "points" else np.int64))[0]:
            if (len(values) - 1) % values[0]:
                raise make_truncation_error(f"some of its {values[0]:,.0f} {name.decode()}")
            rows = values[1:].reshape(int(values[0]), -1)
            yield shape, rows[:, :-1], rows[:, -1]


def _list_binary_sections(path: Path) -> Iterator[_Section]:
    """A section has a code, the position of the next section, a count, and its rows."""
    data = read_bytes(path)
    order = "<" if data[0] else ">"
    marker, version = np.frombuffer(data, order + "i4", 2)
    if marker != 1 or not 1 <= version <= 4:
        raise GraphError("the file does not start like a binary Medit mesh")
    real, offset, integer = (
        np.dtype(f"{order}{kind}{8 if version >= least else 4}") for kind, least in zip("fii", (2, 3, 4))
    )
    position = 8
    while position + 4 > len(data) or (code := int(np.frombuffer(data, order + "i4", 1, position)[0])) != _END_CODE:
        start = position + 4 + offset.itemsize
        end = int(np.frombuffer(data, offset, 1, position + 4)[0]) if start <= len(data) else 0
        if not start <= end <= len(data):
            raise make_truncation_error("the keyword End")
        if code in _SHAPES_BY_CODE and (count := int(np.frombuffer(data, integer, 1, start)[0])):
            shape, rows = _SHAPES_BY_CODE[code], np.frombuffer(data, np.uint8)[start + integer.itemsize : end]
            values, tags = np.split(rows.reshape(count, -1), [-integer.itemsize], axis=1)
            values = values.view(real).astype(float) if shape == "points" else values.view(integer)
            yield shape, values, tags.view(integer)[:, 0]
        position = end
