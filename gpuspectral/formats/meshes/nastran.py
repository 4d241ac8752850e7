"""Nastran bulk data, in small, large or free fields, with its includes."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gpuspectral.errors import GraphError
from gpuspectral.formats.meshes.mesh import LATERAL_FIRST_ORDERS, CellList, Mesh
from gpuspectral.formats.meshes.parsing import expand_includes, make_truncation_error, parse_numbers

# Each element's shape, and its possible numbers of nodes, which follow its id and its property.
_ELEMENTS = {
    **dict.fromkeys((b"CBAR", b"CBEAM", b"CBEND", b"CROD", b"CONROD", b"CTUBE"), ("line", (2,))),
    **dict.fromkeys((b"CBUSH", b"CBUSH1D", b"CGAP", b"CVISC"), ("line", (2,))),
    **dict.fromkeys((b"CTRIA3", b"CTRIAR", b"CPLSTN3", b"CPLSTS3", b"CTRAX3"), ("triangle", (3,))),
    **dict.fromkeys((b"CTRIA6", b"CTRIAX", b"CTRIAX6", b"CPLSTN6", b"CPLSTS6", b"CTRAX6"), ("triangle", (3, 6))),
    **dict.fromkeys((b"CQUAD4", b"CQUADR", b"CSHEAR", b"CPLSTN4", b"CPLSTS4", b"CQUADX4"), ("quad", (4,))),
    **dict.fromkeys((b"CQUAD8", b"CPLSTN8", b"CPLSTS8", b"CQUADX8"), ("quad", (4, 8))),
    **dict.fromkeys((b"CQUAD", b"CQUAD9", b"CQUADX"), ("quad", (4, 8, 9))),
    **dict.fromkeys((b"CPYRAM", b"CPYRA"), ("pyramid", (5, 13))),
    b"CTETRA": ("tetra", (4, 10)),
    b"CPENTA": ("wedge", (6, 15, 18)),
    b"CHEXA": ("hexahedron", (8, 20, 27)),
}
_SHAPES = dict(enumerate(shape for shape, _ in _ELEMENTS.values()))
# Wedges of 18 nodes and hexahedra of 27 are not Nastran's own, and have no agreed order.
_NODE_ORDERS = {**LATERAL_FIRST_ORDERS, ("wedge", 18): range(6), ("hexahedron", 27): range(8)}
_TYPES = {name: number for number, name in enumerate(_ELEMENTS)}


def read(path: Path) -> Mesh:
    text = expand_includes(path, rb"(?im)^[ \t]*include[ \t]+('[^']*'|\S+).*\n", rb"\$.*")[0].upper()
    text, end, _ = re.split(rb"BEGIN[ \t]+BULK", text, maxsplit=1)[-1].partition(b"\nENDDATA")
    if not end:
        raise make_truncation_error("ENDDATA")
    if re.search(rb"\n(BEGIN[ \t]+(SUPER|BULK)|=)", text):
        raise GraphError("superelements, modules and replicated entries are not supported; export a single flat mesh")
    grids, nodes, elements, systems, default_system = [], [], [], {}, b"0"
    for name, fields in _list_entries(text):
        if name == b"GRID":
            grids += [fields[0], fields[1] or b"-1", *_pad(fields[2:], 3)]
        elif name == b"GRDSET":
            default_system = fields[1] or b"0"
        elif name in (b"CORD2R", b"CORD2C", b"CORD2S"):
            systems[int(fields[0])] = name[-1:], _parse_reals(_pad(fields[1:], 10))
        elif name in _ELEMENTS:
            counts, fields = _ELEMENTS[name][1], _normalize_fields(name, [*fields, *[b""] * 8])
            given = len(list(itertools.takewhile(lambda field: field.strip(b"0"), fields[2 : 2 + counts[-1]])))
            if given < counts[0]:
                raise GraphError(f"the file is damaged: {name.decode()} {fields[0].decode()} has only {given} nodes")
            width = max(count for count in counts if count <= given)
            nodes += fields[2 : 2 + width]
            elements.append((_TYPES[name], width, int(fields[1]) if fields[1].isdigit() else 0))
    table = _parse_reals(grids).reshape(-1, 5)
    system_ids = np.where(table[:, 1] < 0, int(default_system), table[:, 1])
    for system in np.unique(system_ids).tolist():
        table[system_ids == system, 2:] = _convert_to_basic(table[system_ids == system, 2:], system, systems)
    cells, (types, widths, properties) = CellList(), np.array(elements, np.int64).reshape(-1, 3).T
    cells.add_rows(_SHAPES, types, parse_numbers(b" ".join(nodes), np.int64), widths.cumsum() - widths, widths)
    groups = cells.resolve_nodes(table[:, 0])
    return Mesh(table[:, 2:], groups, _NODE_ORDERS, cell_data={"nastran:ref": properties})


def _pad(fields: list[bytes], count: int) -> list[bytes]:
    """The first ``count`` fields, with 0 for each that is blank or missing."""
    return [field or b"0" for field in [*fields, *[b""] * count][:count]]


def _parse_reals(fields: list[bytes]) -> np.ndarray:
    """Nastran may omit the E before an exponent's sign."""
    return parse_numbers(re.sub(rb"(?<=[\d.])([+-])", rb"E\1", b" ".join(fields)))


def _convert_to_basic(points: np.ndarray, system: float, systems: dict) -> np.ndarray:
    """Convert from a ``CORD2`` system, which has a parent system, an origin, a point on z and one in the xz plane."""
    if system not in systems:
        return points
    (kind, values), (first, second, third) = systems[system], points.T
    if kind == b"S":  # The radius, the polar angle and the azimuth become cylindrical coordinates.
        first, second, third = first * np.sin(np.radians(second)), third, first * np.cos(np.radians(second))
    if kind != b"R":
        first, second = first * np.cos(np.radians(second)), first * np.sin(np.radians(second))
    others = {key: value for key, value in systems.items() if key != system}
    origin, on_axis, in_plane = _convert_to_basic(values[1:].reshape(3, 3), values[0], others)
    y_axis = np.cross(z_axis := on_axis - origin, in_plane - origin)
    axes = np.array([np.cross(y_axis, z_axis), y_axis, z_axis])
    if not (lengths := np.linalg.norm(axes, axis=1, keepdims=True)).all():
        raise GraphError(f"the three points of coordinate system {system:g} are collinear")
    return origin + np.c_[first, second, third] @ (axes / lengths)


def _normalize_fields(name: bytes, fields: list[bytes]) -> list[bytes]:
    """An element's id, its property, its corners and its other nodes, which is the layout of most elements."""
    if name == b"CONROD":
        return [fields[0], b"", *fields[1:3]]
    if name == b"CTRIAX6":
        return [*fields[:2], *fields[2:8:2], *fields[3:8:2]]
    if name.startswith(b"CBUSH") and not fields[3].strip(b"0"):  # It joins one node to the ground.
        return [*fields[:3], fields[2]]
    return fields


def _list_entries(text: bytes) -> Iterator[tuple[bytes, list[bytes]]]:
    """Each entry's name and its fields, including those on continuation lines."""
    name, fields = b"", list[bytes]()
    for line in filter(bytes.strip, text.expandtabs(8).split(b"\n")):
        first = (line.split(b",", 1)[0] if b"," in line else line[:8]).strip()
        count = 4 if b"*" in first else 8
        if b"," not in line:
            values = [line[start : start + 64 // count].strip() for start in range(8, 72, 64 // count)]
        else:
            values = [value.strip() for value in line.split(b",")[1:]]
            if len(values) == count + 1 and not values[-1][:1].isdigit():  # This is the continuation's marker.
                values.pop()
            values += [b""] * (count - len(values))
        if first and first[:1] not in b"+*":
            yield name, fields
            name, fields = first.rstrip(b"* "), []
        fields += values
    yield name, fields
