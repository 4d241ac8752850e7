"""Gmsh's MSH files, in versions 2 and 4, as text or binary.

Gmsh's own library is not used here, since it needs graphics libraries that clusters seldom have.
"""

import codecs
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gpuspectral.errors import GraphError
from gpuspectral.formats.files import read_bytes
from gpuspectral.formats.meshes.mesh import CellList, IdIndex, Mesh, NodeOrders, merge_repeated_cells, store_values
from gpuspectral.formats.meshes.parsing import Rows, decode_name, make_truncation_error, parse_numbers
from gpuspectral.graphs.cell_types import SHAPES

# For each shape, Gmsh's element types of every order, with their numbers of nodes.
_TYPES_BY_SHAPE = {
    "vertex": "15:1",
    "line": "1:2 8:3 26:4 27:5 28:6 62:7 63:8 64:9 65:10 66:11",
    "triangle": "2:3 9:6 20:9 21:10 22:12 23:15 24:15 25:21 42:28 43:36 44:45 45:55 46:66 52:18 53:21 54:24 55:27 "
    "56:30",
    "quad": "3:4 10:9 16:8 36:16 37:25 38:36 39:12 40:16 41:20 47:49 48:64 49:81 50:100 51:121 57:24 58:28 59:32 60:36 "
    "61:40",
    "tetra": "4:4 11:10 29:20 30:35 31:56 32:22 33:28 71:84 72:120 73:165 74:220 75:286 79:34 80:40 81:46 82:52 83:58 "
    "137:16",
    "pyramid": "7:5 14:14 19:13 118:30 119:55 120:91 121:140 122:204 123:285 124:385 125:21 126:29 127:37 128:45 "
    "129:53 130:61 131:69",
    "wedge": "6:6 13:18 18:15 90:40 91:75 106:126 107:196 108:288 109:405 110:550 111:24 112:33 113:42 114:51 115:60 "
    "116:69 117:78",
    "hexahedron": "5:8 12:27 17:20 92:64 93:125 94:216 95:343 96:512 97:729 98:1000 99:32 100:44 101:56 102:68 103:80 "
    "104:92 105:104",
}
_TYPES = {
    int(number): (shape, int(count))
    for shape, text in _TYPES_BY_SHAPE.items()
    for number, count in re.findall(r"(\d+):(\d+)", text)
}
_WEDGE_ORDER = (*range(7), 9, 7, 12, 14, 13, 8, 10, 11, 15, 17, 16)
_HEXAHEDRON_ORDER = (*range(9), 11, 13, 9, 16, 18, 19, 17, 10, 12, 14, 15, 22, 23, 21, 24, 20, 25, 26)
NODE_ORDERS: NodeOrders = {
    ("tetra", 10): (*range(8), 9, 8),
    ("pyramid", 13): (*range(6), 8, 10, 6, 7, 9, 11, 12),
    **{("wedge", count): _WEDGE_ORDER[:count] for count in (15, 18)},
    **{("hexahedron", count): _HEXAHEDRON_ORDER[:count] for count in (20, 27)},
}
_SECTION_START = re.compile(rb"\$(\w+)[ \t]*\r?\n")
_CONVERSION = "convert it with: gmsh FILE -save -format msh41 -o new.msh"


def look_up_type(element_type: int) -> tuple[str, int]:
    """The shape and the number of nodes of one of Gmsh's element types."""
    if element_type not in _TYPES:
        raise GraphError(f"Gmsh's element type {element_type} is not supported")
    return _TYPES[element_type]


def read(path: Path) -> Mesh:
    data = read_bytes(path).removeprefix(codecs.BOM_UTF8)
    if re.match(rb"\s*\(", data):
        raise GraphError(
            "Fluent's .msh files are not read; export the mesh from Fluent as CGNS, or from ParaView as VTU"
        )
    if re.match(rb"\s*\$NOD\s", data):
        raise GraphError(f"version 1 of Gmsh's format is not read; {_CONVERSION}")
    if not (match := re.search(rb"\$MeshFormat\s+(\d(?:\.\d+)?)\s+([01])\s+([48])[ \t]*\r?\n(.{4})", data, re.DOTALL)):
        raise GraphError("the file lacks the section $MeshFormat, so it is no mesh from Gmsh")
    version, byte_order = float(match[1]), "" if match[2] == b"0" else "<" if match[4][0] else ">"
    if not (2 <= version < 3 or 4 <= version <= 4.2):
        raise GraphError(f"version {version:g} of Gmsh's format is not read; {_CONVERSION}")
    reader = _Reader(version, byte_order, f"u{int(match[3])}")
    for name, body in _split_sections(data, match.start()):
        reader.read_section(name, body)
    return merge_repeated_cells(reader.finish())  # Version 2 repeats a cell for each of its physical groups.


def _split_sections(data: bytes, position: int) -> Iterator[tuple[str, bytes]]:
    while match := _SECTION_START.search(data, position):
        if (end := data.find(b"$End" + match[1], match.end())) < 0:
            raise make_truncation_error(f"$End{match[1].decode()}")
        yield match[1].decode(), data[match.end() : end]
        position = end + 1


class _Cursor:
    """Reads a section's numbers in order. The types are those of a binary file, whose ``byte_order`` is not empty."""

    def __init__(self, body: bytes, byte_order: str, is_integer: bool = False) -> None:
        self.body, self.byte_order, self.position = body, byte_order, 0
        self.values = np.empty(0) if byte_order else parse_numbers(body, np.int64 if is_integer else np.float64)

    def take_rows(self, count: int, *columns: tuple[str, int]) -> list[np.ndarray]:
        """Read ``count`` rows. For each of ``columns``, a type and a width, returns an array of that width."""
        sizes = [width * (np.dtype(kind).itemsize if self.byte_order else 1) for kind, width in columns]
        source = np.frombuffer(self.body, np.uint8) if self.byte_order else self.values
        first, self.position = self.position, self.position + count * sum(sizes)
        if not first <= self.position <= len(source):
            raise make_truncation_error("some of the numbers that a section's header promises")
        arrays = np.split(source[first : self.position].reshape(count, sum(sizes)), np.cumsum(sizes[:-1], dtype=int), 1)
        if self.byte_order:
            arrays = [array.view(self.byte_order + kind) for array, (kind, _) in zip(arrays, columns)]
        return [
            array.astype(float if kind == "f8" else np.int64, copy=False) for array, (kind, _) in zip(arrays, columns)
        ]

    def take(self, kind: str, count: int) -> list:
        return self.take_rows(count, (kind, 1))[0][:, 0].tolist()

    def take_list(self, count_kind: str, width: int = 1) -> list[int]:
        """A count, and then ``width`` integers for each."""
        return self.take("i4", width * self.take(count_kind, 1)[0])


class _Reader:
    """What the sections so far have given. ``size_type`` is the binary type of counts."""

    def __init__(self, version: float, byte_order: str, size_type: str) -> None:
        self.version, self.byte_order, self.size_type, self.cells = version, byte_order, size_type, CellList()
        self.tag_type = size_type if version > 4 else "i4"
        self.node_blocks: list[list[np.ndarray]] = []  # tags and coordinates
        self.element_blocks: list[list[np.ndarray]] = []  # tags, first physical tags and entity tags
        self.physical_tags: dict[tuple[int, int], list[int]] = defaultdict(list)  # by an entity's dimension and tag
        self.group_members: dict[tuple[int, int], list[np.ndarray]] = defaultdict(list)  # by a group's likewise
        self.group_names: dict[tuple[int, int], str] = {}
        self.views: list[tuple[str, bytes]] = []

    def read_section(self, name: str, body: bytes) -> None:
        if name == "PhysicalNames":
            for dimension, tag, text in re.findall(rb"(\d+)\s+(-?\d+)\s+(\".*\")", body):
                self.group_names[int(dimension), int(tag)] = decode_name(text)
        elif name in ("Entities", "PartitionedEntities") and self.version >= 4:
            self._read_entities(_Cursor(body, self.byte_order), name != "Entities")
        elif name in ("Nodes", "ParametricNodes") and self.version < 4:
            self._read_nodes_2(name != "Nodes", *body.split(b"\n", 1))
        elif name == "Nodes":
            self._read_nodes_4(_Cursor(body, self.byte_order))
        elif name == "Elements" and self.version < 4:
            self._read_elements_2(*body.split(b"\n", 1))
        elif name == "Elements":
            self._read_elements_4(_Cursor(body, self.byte_order, is_integer=True))
        elif name in ("NodeData", "ElementData"):
            self.views.append((name, body))
        elif name == "Polytopes":
            raise GraphError("Gmsh's polygons and polyhedra are not supported")

    def _read_entities(self, cursor: _Cursor, is_partitioned: bool) -> None:
        if is_partitioned:
            cursor.take(self.size_type, 1), cursor.take_list(self.size_type, 2)  # the partitions and the ghost entities
        for dimension, count in enumerate(cursor.take(self.size_type, 4)):
            for _ in range(count):
                tag = cursor.take("i4", 3 if is_partitioned else 1)[0]
                if is_partitioned:
                    cursor.take_list(self.size_type)
                cursor.take("f8", 6 if dimension or self.version == 4 else 3)
                self.physical_tags[dimension, tag] = cursor.take_list(self.size_type)
                if dimension:
                    cursor.take_list(self.size_type)  # the bounding entities
                if dimension and self.version >= 4.2:
                    cursor.take_list(self.size_type, 2)  # the embedded entities

    def _read_nodes_2(self, is_parametric: bool, header: bytes, body: bytes) -> None:
        cursor, count = _Cursor(body, self.byte_order), int(header)
        for _ in range(count if is_parametric else 1):
            self.node_blocks.append(cursor.take_rows(1 if is_parametric else count, ("i4", 1), ("f8", 3)))
            if is_parametric:
                cursor.take("f8", cursor.take("i4", 2)[0] % 3)

    def _list_blocks(self, cursor: _Cursor) -> Iterator[tuple[int, int, int, int]]:
        """The header of each block in version 4: its entity's dimension and tag, one more integer, and its length."""
        for _ in range(cursor.take(self.size_type, 4 if self.version > 4 else 2)[0]):
            first, second, kind = cursor.take("i4", 3)
            dimension, tag = (first, second) if self.version > 4 else (second, first)
            yield dimension, tag, kind, cursor.take(self.size_type, 1)[0]

    def _read_nodes_4(self, cursor: _Cursor) -> None:
        for dimension, _, is_parametric, count in self._list_blocks(cursor):
            columns = (self.tag_type, 1), ("f8", 3 + dimension * bool(is_parametric))
            if self.version > 4:
                tags, coordinates = (cursor.take_rows(count, column)[0] for column in columns)
            else:
                tags, coordinates = cursor.take_rows(count, *columns)
            self.node_blocks.append([tags, coordinates[:, :3]])

    def _read_elements_4(self, cursor: _Cursor) -> None:
        for dimension, entity, element_type, count in self._list_blocks(cursor):
            (shape, width), groups = look_up_type(element_type), self.physical_tags[dimension, entity]
            tags, nodes = cursor.take_rows(count, (self.tag_type, 1), (self.tag_type, width))
            positions = self.cells.add_block(shape, nodes)
            self.element_blocks.append([tags[:, 0], np.full(count, [*groups, 0][0]), np.full(count, entity)])
            for group in groups:
                self.group_members[dimension, abs(group)].append(positions)

    def _read_elements_2(self, header: bytes, body: bytes) -> None:
        """An element has its tag, then ``tag_counts`` further tags from ``starts`` on, and then its nodes."""
        if self.byte_order:
            values = np.frombuffer(body, self.byte_order + "i4", len(body) // 4).astype(np.int32)
            types, tag_counts, starts, widths = _index_binary_elements(values, int(header))
            tags = values[starts - 1]
        else:
            rows = Rows.parse(body, np.int64).select(0, int(header), "elements")
            values, starts, (tags, types, tag_counts) = rows.values, rows.starts + 3, rows.get_columns(0, 3).T
            widths = rows.widths - 3 - tag_counts
        first_group, shapes = (
            len(self.cells.groups),
            {each: look_up_type(each)[0] for each in np.unique(types).tolist()},
        )
        if any((widths[types == each] != _TYPES[each][1]).any() for each in shapes):
            raise GraphError("the file is damaged: an element's number of nodes does not match its type")
        first_position = self.cells.count
        self.cells.add_rows(shapes, types, values, starts + tag_counts, widths)
        physical, entities = (values.take(starts + index, mode="clip") * (tag_counts > index) for index in range(2))
        self.element_blocks.append([tags, physical, entities])
        for group in self.cells.groups[first_group:]:
            group_tags = physical[group.positions - first_position]
            for dimension, tag in self.group_names:
                if dimension == SHAPES[group.shape].dimension:
                    self.group_members[dimension, tag].append(group.positions[group_tags == tag])

    def finish(self) -> Mesh:
        if not self.node_blocks or not self.element_blocks:
            raise make_truncation_error("elements" if self.node_blocks else "nodes")
        node_tags, points = map(np.concatenate, zip(*self.node_blocks))
        element_tags, physical, entities = map(np.concatenate, zip(*self.element_blocks))
        cell_data = {"gmsh:physical": physical, "gmsh:geometrical": entities}
        mesh = Mesh(points, self.cells.resolve_nodes(node_tags[:, 0]), NODE_ORDERS, cell_data=cell_data)
        for key, name in self.group_names.items():
            mesh.cell_sets[name] = np.concatenate(
                [mesh.cell_sets.get(name, np.empty(0, int)), *self.group_members[key]]
            )
        for kind, body in self.views:
            data, all_tags = (mesh.point_data, node_tags[:, 0]) if kind == "NodeData" else (cell_data, element_tags)
            name, tags, values = self._parse_view(body)
            store_values(data, name, len(all_tags), IdIndex(all_tags).look_up(tags[:, 0]), values)
        return mesh

    def _parse_view(self, body: bytes) -> tuple[str, np.ndarray, np.ndarray]:
        """The name, the tags and the values in a data section, which starts with three lists in text."""
        stream = io.BytesIO(body)
        texts, _, integers = ([stream.readline() for _ in range(min(int(stream.readline()), 99))] for _ in range(3))
        width, count, rest = int(integers[1]), int(integers[2]), stream.read()
        cursor = _Cursor(rest, self.byte_order)
        if self.version < 4.2:
            tags, values = cursor.take_rows(count, ("i4", 1), ("f8", width))
        else:  # Each block has its length, its tags and its values.
            blocks = [[np.empty((0, 1), np.int64), np.empty((0, width))]]
            for _ in range(cursor.take(self.size_type, 4)[0]):
                length = cursor.take(self.size_type, 1)[0]
                blocks.append([cursor.take_rows(length, column)[0] for column in ((self.size_type, 1), ("f8", width))])
            tags, values = map(np.concatenate, zip(*blocks))
        return decode_name(texts[0]) if texts else "data", tags, values


def _index_binary_elements(values: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    """Each element's type, number of tags, first tag's index and number of nodes, in a binary file of version 2.

    A header of a type, a count and a number of tags precedes each run of elements.
    """
    integers, position, runs = values.data, 0, []
    while count > 0:
        element_type, length, tag_count = integers[position : position + 3] if position + 3 < len(values) else (1, 0, 0)
        width = look_up_type(element_type)[1]
        runs.append((length, element_type, tag_count, position + 4, width))
        position, count = position + 3 + length * (1 + tag_count + width), count - length
        if length < 1 or tag_count < 0 or position > len(values):
            raise make_truncation_error("some of its elements")
    table = np.array(runs, np.int64).reshape(-1, 5)
    types, tag_counts, starts, widths = table[:, 1:].repeat(table[:, 0], axis=0).T
    indices = np.arange(len(types)) - (table[:, 0].cumsum() - table[:, 0]).repeat(table[:, 0])
    return types, tag_counts, starts + indices * (1 + tag_counts + widths), widths
