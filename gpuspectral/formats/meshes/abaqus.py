"""Abaqus input files, with their parts, instances and includes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from gpuspectral.errors import GraphError, quote
from gpuspectral.formats.meshes.mesh import SOLID_SHAPES, SURFACE_SHAPES, CellList, IdIndex, Mesh
from gpuspectral.formats.meshes.parsing import (
    Rows,
    check_expansion,
    decode_name,
    expand_includes,
    find_companion,
    make_truncation_error,
    parse_numbers,
    read_mesh_text,
    split_sections,
)

_COMMENT = rb"(?m)^[ \t]*\*\*.*\n"
_INCLUDE = rb"(?im)^[ \t]*\*include[ \t]*,\s*input[ \t]*=([^,\n]*).*\n"
_KEYWORD = rb"(?m)^[ \t]*\*((?:.*,[ \t]*\n(?=[^\n*]*=))*.*)"  # A line that ends with a comma may have more parameters.
_GENERATORS = {"NGEN", "NFILL", "NCOPY", "ELGEN", "ELCOPY", "IMPORT", "SYMMETRICMODELGENERATION"}
_LINE_SHAPES = {2: "line", 3: "line"}
# The families of element types. A pattern's group is the number of nodes, unless that is given beside it.
_FAMILIES = [
    (r"(?:[A-Z]*C3D|Q3D|COH3D|GK3D|CIN3D(?=8)|SC|CSS)(\d+)", SOLID_SHAPES, 0),
    (
        r"(?:[A-Z]*C2D|CPEG?|CPS|(?:A|D|DC|EM)?CG?AX|(?:M|R|SFM|F)3D|COH2D|COHAX|WARP2D|CIN(?:PE|PS|AX)|GK(?:PE|PS|AX)|D?S)(\d+)",
        SURFACE_SHAPES,
        0,
    ),
    (r"STRI([36])", SURFACE_SHAPES, 0),
    (r"(?:T[23]D|RB?2D|RB3D|RAX|CONN[23]D|[A-Z]*C1D|F2D)(\d)", _LINE_SHAPES, 0),
    (r"(?:(?:B|PIPE|ELBOW)[23]|D?SAX|MG?AX)2", _LINE_SHAPES, 3),
    (r"MASS|ROTARYI|HEATCAP|DCOUP[23]D|SPRING1|DASHPOT1", {1: "vertex"}, 1),
    (r"(?:B|PIPE|ELBOW)[23][13]|(?:D?SAX|MG?AX)1|FRAME[23]D|SPRING|DASHPOT|D?GAP|JOINTC", _LINE_SHAPES, 2),
]
SCOPE_SHIFT = 32  # Each instance numbers its nodes and elements separately, so its index forms the high bits of a key.


class _Block(NamedTuple):
    keyword: str
    parameters: dict[str, str]
    data: bytes


def read(path: Path) -> Mesh:
    text, stored_size = expand_includes(path, _INCLUDE, _COMMENT)
    reader, size = _Reader(), 0
    for name, blocks, placement in _list_instances(list(_list_blocks(text, path))):
        size += sum(len(block.data) + 1 for block in blocks if "INPUT" not in block.parameters)
        check_expansion(size, stored_size)
        reader.read_instance(name, blocks, placement)
    return reader.finish()


def _list_blocks(text: bytes, path: Path) -> Iterator[_Block]:
    for line, data in split_sections(text, _KEYWORD):
        keyword, *items = decode_name(line + b",").split(",")
        keyword, pairs = "".join(keyword.upper().split()), (item.partition("=") for item in items)
        parameters = {name.strip().upper(): value.strip().strip('"') for name, _, value in pairs}
        if keyword in _GENERATORS:
            raise GraphError(f"*{keyword} is not supported; import the file into Abaqus/CAE, and write it again")
        if keyword in ("NODE", "ELEMENT") and "INPUT" in parameters:
            data = read_mesh_text(find_companion(parameters["INPUT"], path.parent), _COMMENT)
        yield _Block(keyword, parameters, data)


def _list_instances(blocks: list[_Block]) -> list[tuple[str, list[_Block], bytes]]:
    """Each instance's name, blocks and placement. The blocks outside all parts come last, with an empty name."""
    parts: dict[str, list[_Block]] = {}
    instances, outer, open_keywords = [], list[_Block](), []
    current = outer
    for block in blocks:
        name = block.parameters.get("NAME", "")
        if block.keyword in ("PART", "ASSEMBLY", "INSTANCE"):
            open_keywords.append(block.keyword)
        if block.keyword == "PART":
            current = parts[name.upper()] = []
        elif block.keyword == "INSTANCE":
            if (part := block.parameters.get("PART", "")).upper() not in parts:
                raise GraphError(f"the instance {quote(name)} needs the part {quote(part)}, which the file lacks")
            instances.append((name, current := list(parts[part.upper()]), block.data))
        elif open_keywords and block.keyword == "END" + open_keywords[-1]:
            current, open_keywords = outer, open_keywords[:-1]
        else:
            current.append(block)
    if open_keywords:
        raise make_truncation_error(f"*END {open_keywords[-1]}")
    return [*(instances or [(name, part, b"") for name, part in parts.items()]), ("", outer, b"")]


def _look_up_type(name: str) -> tuple[str, int]:
    for pattern, shapes, count in _FAMILIES:
        if (match := re.match(pattern, name.upper())) and (count := count or int(match[1])) in shapes:
            return shapes[count], count
    raise GraphError(f"Abaqus's element type {quote(name)} is not supported")


class _Reader:
    """The nodes, elements and sets of the instances so far."""

    def __init__(self) -> None:
        self.cells, self.scopes, self.points = CellList(), dict[str, int](), [np.empty((0, 3))]
        self.keys = {"NSET": [np.empty(0, np.int64)], "ELSET": [np.empty(0, np.int64)]}
        # For each set of nodes or elements, by its full name: the ranges of keys, as rows of first, last and step.
        self.sets: dict[str, dict[str, list[np.ndarray]]] = {kind: defaultdict(list) for kind in self.keys}

    def read_instance(self, name: str, blocks: list[_Block], placement: bytes) -> None:
        self.scope = self.scopes[name.upper()] = len(self.scopes) << SCOPE_SHIFT
        self.prefix = f"{name}." * bool(name)
        for block in blocks:
            if block.keyword == "NODE":
                self._add_members("NSET", block, self._read_nodes(block.data, parse_numbers(placement)))
            elif block.keyword == "ELEMENT":
                self._add_members("ELSET", block, self._read_elements(block))
            elif block.keyword in self.sets:
                self._read_set(block)

    def _read_nodes(self, data: bytes, placement: np.ndarray) -> np.ndarray:
        """``placement`` may have a translation, and then a rotation's two points on the axis and its degrees."""
        rows = Rows.parse(re.sub(rb",[ \t]*(?=,)", b",0", data))
        columns = np.arange(1, 4)
        points = rows.values.take(rows.starts[:, None] + columns, mode="clip") * (columns < rows.widths[:, None])
        points += np.append(placement, np.zeros(3))[:3]
        if len(placement) >= 10 and (axis := placement[6:9] - placement[3:6]).any():
            rotation = Rotation.from_rotvec(axis / np.linalg.norm(axis) * placement[9], degrees=True)
            points = (points - placement[3:6]) @ rotation.as_matrix().T + placement[3:6]
        self.points.append(points)
        return self.scope + rows.get_integers(0)

    def _read_elements(self, block: _Block) -> np.ndarray:
        (shape, count), data = _look_up_type(block.parameters.get("TYPE", "")), self._resolve_names(block.data)
        first_row = re.match(rb"\s*(?:.*,[ \t]*\n){0,3}.*", data)[0]  # type: ignore[index]
        if count < (listed := len(parse_numbers(first_row)) - 1) and SOLID_SHAPES.get(listed) == shape:
            count = listed  # Gmsh gives a complete quadratic wedge the type of a linear one.
        if shape == "line":  # A further node may orient a beam, and a connector to the ground has only one.
            rows = Rows.parse(data, np.int64)
            columns = np.minimum([0, 1, count, 2][: count + 1], rows.widths[:, None] - 1)
            table = rows.values[rows.starts[:, None] + columns] + self.scope
        elif len(values := parse_numbers(data, np.int64)) % (count + 1):
            raise make_truncation_error(f"some nodes of an element of type {block.parameters['TYPE']}")
        else:
            table = values.reshape(-1, count + 1) + self.scope
        self.cells.add_block(shape, table[:, 1:])
        return table[:, 0]

    def _resolve_names(self, data: bytes) -> bytes:
        """Replace each ``instance.number`` by a number that gives its key once this scope is added."""

        def resolve(match: re.Match) -> bytes:
            scope = self.scopes.get(decode_name(match[1]).upper())
            return match[0] if scope is None else b"%d" % (scope + int(match[2]) - self.scope)

        return re.sub(rb"(?<![^,\n])([^,\n]+)\.(\d+)", resolve, data) if b"." in data else data

    def _add_members(self, kind: str, block: _Block, keys: np.ndarray) -> None:
        self.keys[kind].append(keys)
        if kind in block.parameters:
            self.sets[kind][self.prefix + block.parameters[kind]].append(np.c_[keys, keys, np.ones_like(keys)])

    def _read_set(self, block: _Block) -> None:
        sets, data = self.sets[block.keyword], self._resolve_names(block.data)
        scope = self.scopes.get(block.parameters.get("INSTANCE", "?").upper(), self.scope)
        ranges = sets[self.prefix + block.parameters.get(block.keyword, "")]
        if "GENERATE" in block.parameters:
            rows = Rows.parse(data, np.int64)
            steps = np.where(rows.widths > 2, rows.values.take(rows.starts + 2, mode="clip"), 1)
            ranges.append(np.c_[rows.get_columns(0, 2) + scope, np.maximum(steps, 1)])
            return
        words = [word for word in map(bytes.strip, re.split(rb"[,\n]", data)) if word]
        keys = np.array([int(word) for word in words if word.lstrip(b"-").isdigit()], np.int64) + scope
        ranges.append(np.c_[keys, keys, np.ones_like(keys)])
        if names := {(self.prefix + decode_name(word)).upper() for word in words if not word.isdigit()}:
            included = [each for name in sets if name.upper() in names for each in sets[name]]
            ranges[:] = [np.unique(np.concatenate([*ranges, *included]), axis=0)]

    def finish(self) -> Mesh:
        node_keys, element_keys = map(np.concatenate, self.keys.values())
        return Mesh(
            np.concatenate(self.points),
            self.cells.resolve_nodes(node_keys),
            {("wedge", 18): range(6), ("hexahedron", 27): range(8)},
            point_sets=_resolve_sets(self.sets["NSET"], node_keys),
            cell_sets=_resolve_sets(self.sets["ELSET"], element_keys),
        )


def _resolve_sets(sets: dict[str, list[np.ndarray]], keys: np.ndarray) -> dict[str, np.ndarray]:
    """The indices in ``keys`` of each set's members."""
    index, ascending, members = IdIndex(keys), np.sort(keys), {}
    for name, ranges in sets.items():
        table = np.concatenate(ranges)
        is_single = table[:, 0] == table[:, 1]
        pieces = [table[is_single, 0]]
        for first, last, step in table[~is_single]:
            inside = ascending[ascending.searchsorted(first) : ascending.searchsorted(last, side="right")]
            pieces.append(inside[(inside - first) % step == 0])
        members[name] = (indices := index.look_up(np.concatenate(pieces)))[indices >= 0]
    return members
