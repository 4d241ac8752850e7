"""Reading partition files: one part number per line, as ``gpmetis`` writes, or a table of vertex names and parts."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuspectral.errors import GraphError, quote
from gpuspectral.formats.api import TABLE_FORMATS, format_of
from gpuspectral.formats.arrays import read_array, read_members
from gpuspectral.formats.edge_list import read_parquet
from gpuspectral.formats.files import FilePath, FileRequest, name_file_in_errors, read_text
from gpuspectral.formats.results import unescape
from gpuspectral.tables.cells import Column, Locate, is_number, is_text, parse_column, parse_integers
from gpuspectral.tables.table import Table
from gpuspectral.tables.text import parse_text_table
from gpuspectral.tables.titles import CLASSES, IDS, has_word_from, is_index

FREE = -1  # This stands for a vertex that is given no part.
PART_TITLES = {"part", "partition"}
OTHER_PART_TITLES = CLASSES | {"side", "component", "community"}


class MismatchError(GraphError):
    """The file is valid, but it does not list the vertices of this graph."""


@dataclass(frozen=True)
class PartRows:
    """The rows of a file of parts. Without ``names``, they are in the order of the vertices."""

    path: Path
    parts: Column
    names: Column | None
    locate: Locate
    doubtful_title: str | None = None  # The title of ``names``, if it could as well be a vertex's name.

    def read_labels(self) -> np.ndarray:
        """Each row's part, as strings if the first row's part is not a number, and otherwise as integers."""
        if not is_text(self.parts) or not len(self.parts) or is_number(str(self.parts[0])):
            return self._parse_integers()
        if (blank := pc.index(self.parts.fill_null(""), "").as_py()) >= 0:
            raise GraphError(f"{self.path}, {self.locate(blank)}: the part is missing")
        return self.parts.to_numpy(zero_copy_only=False)

    def parse_numbers(self, k: int, lowest: int = 0) -> np.ndarray:
        """Each row's part, which must be an integer from ``lowest`` to ``k - 1``."""
        numbers = self._parse_integers()
        if (is_outside := (numbers < lowest) | (numbers >= k)).any():
            row = int(is_outside.argmax())
            raise GraphError(
                f"{self.path}, {self.locate(row)}: there is no part {numbers[row]}; parts are numbered from 0"
                + f" to at most {k - 1}" * (int(numbers[row]) >= k)
                + ", and -1 leaves a vertex free" * (lowest == FREE)
            )
        return numbers

    def match(self, vertex_names: np.ndarray, *, partial: bool = False) -> np.ndarray:
        """Find each vertex's row. With ``partial``, a table of names may leave vertices out, and those get -1."""
        n = len(vertex_names)
        if self.names is None:
            if len(self.parts) != n:
                raise MismatchError(f"{self.path}: it lists {len(self.parts):,} parts for the graph's {n:,} vertices")
            return np.arange(n)
        vertices = _look_up(self.names, vertex_names)
        if (vertices < 0).any():
            raise MismatchError(f"{self._describe(int(vertices.argmin()))} is not a vertex of the graph")
        rows = np.full(n, -1)
        rows[vertices] = np.arange(len(vertices))
        if (is_repeated := rows[vertices] != np.arange(len(vertices))).any():
            row = int(is_repeated.argmax())
            raise GraphError(f"{self._describe(row)} is listed again, on {self.locate(int(rows[vertices[row]]))}")
        if self.doubtful_title and self.doubtful_title in map(str, vertex_names[rows < 0].tolist()):
            raise GraphError(
                f"{self.path}: the first row looks like a header, but {quote(self.doubtful_title)} is a vertex; "
                "correct its part, or put the header 'vertex,part' above it"
            )
        if not partial and len(vertices) < n:
            raise MismatchError(f"{self.path}: the vertex {quote(vertex_names[rows.argmin()])} has no row")
        return rows

    def _parse_integers(self) -> np.ndarray:
        if (numbers := parse_integers(self.parts)) is not None:
            return numbers
        with name_file_in_errors(self.path):
            return parse_column(self.parts, pa.int64(), "part", self.locate)

    def _describe(self, row: int) -> str:
        assert self.names is not None
        return f"{self.path}, {self.locate(row)}: {quote(self.names[row])}"


def read_parts(path: FilePath) -> PartRows:
    """Read a text file, or any table that ``write_table`` writes."""
    path, format = Path(path), format_of(path)
    with name_file_in_errors(path):
        if format not in ("edgelist", *TABLE_FORMATS):
            raise GraphError(f"parts are read from text, CSV, TSV, Parquet, .npy and .npz files, not from {format}")
        if format == "npy":
            table = _read_array_table({"part": read_array(path)})
        elif format == "npz":
            table = _read_array_table(read_members(path))
        elif format == "parquet":
            table = read_parquet(FileRequest.of(path, format, True, None, None))
        else:
            table = _split_header(parse_text_table(read_text(path), False, set()))
        part_column, name_column = _choose_columns(table)
    parts, names = table.columns[part_column], None if name_column is None else table.columns[name_column]
    if name_column is None or table.delimiter is None or not is_text(names):
        return PartRows(path, parts, names, table.locate)
    names = pa.array(unescape(table.columns[name_column].to_numpy()), pa.large_string())
    is_header_certain = has_word_from(table.title(part_column) or "", PART_TITLES | OTHER_PART_TITLES)
    return PartRows(path, parts, names, table.locate, None if is_header_certain else table.title(name_column))


def _read_array_table(arrays: dict[str, np.ndarray]) -> Table:
    for array in arrays.values():
        if array.ndim == 0 or array.size != len(array) or array.dtype.kind not in "biufU":
            raise GraphError(f"expected one part for each vertex, not {array.dtype} of shape {array.shape}")
    return Table.of({title: array.ravel() for title, array in arrays.items()})


def _split_header(table: Table) -> Table:
    """Make the first row the header if it looks like one.

    It does if its first cell is empty, as pandas writes it, or its last cell is a word that is not repeated below.
    """
    top, last = [str(column[0]) for column in table.columns], table.columns[table.find_nonempty()[-1]]
    ends_in_title = str(last[0]) and not is_number(str(last[0])) and pc.index(last[1:], last[0]).as_py() < 0
    if top[0] and not ends_in_title:
        return table
    columns = [column[1:] for column in table.columns]
    return dataclasses.replace(table, columns=columns, titles=top, locate=lambda row: table.locate(row + 1))


def _choose_columns(table: Table) -> tuple[int, int | None]:
    """Return the positions of the parts and of the names, if any. Unless the titles say otherwise, names come first."""
    used = table.find_nonempty() or list(range(len(table.columns)))

    def find_titled(vocabulary: set[str]) -> list[int]:
        return [position for position in used if has_word_from(table.title(position) or "", vocabulary)]

    if _lacks_parts(table, used):
        raise GraphError(f"the column of the parts is empty, among the columns {table.list_labels()}")
    if len(used) > 2 and table.titles and is_index(table.titles[used[0]]):
        del used[0]
    parts = find_titled(PART_TITLES) or find_titled(OTHER_PART_TITLES) or (used[-1:] if len(used) <= 2 else [])
    others = [position for position in used if position not in parts]
    names = others if len(others) <= 1 else [position for position in find_titled(IDS) if position in others]
    if len(parts) != 1 or (others and len(names) != 1):
        raise GraphError(
            f"expected each vertex's part, alone or after its name, not the columns {table.list_labels()}; "
            "title the two that matter 'vertex' and 'part'"
        )
    return parts[0], names[0] if names else None


def _lacks_parts(table: Table, used: list[int]) -> bool:
    """Whether an empty column is the one for the parts: by its title, or since the only other one has ids."""
    for vocabulary in (PART_TITLES, OTHER_PART_TITLES):
        if titled := [index for index, title in enumerate(table.titles or ()) if has_word_from(title, vocabulary)]:
            return not set(titled) & set(used)
    return len(used) == 1 < len(table.columns) and len(table.columns[used[0]].unique()) == len(table) > 2


def _look_up(names: Column, vertex_names: np.ndarray) -> np.ndarray:
    """Give the vertex that has each name, or -1. Names that are not all integers are compared as text."""
    numbers = parse_integers(names) if vertex_names.dtype.kind == "i" else None
    if numbers is not None and numbers.dtype.kind == "i":
        return pc.index_in(pa.array(numbers), pa.array(vertex_names, pa.int64())).fill_null(-1).to_numpy()
    given, known = names.cast(pa.large_string()), pa.array(map(str, vertex_names.tolist()), pa.large_string())
    vertices = pc.index_in(given, known).fill_null(-1).to_numpy()
    if len(vertices) and vertices.min() >= 0 and np.bincount(vertices).max() == 1:
        return vertices
    # A text file does not keep the blanks around a name, or the kind of a line ending in it. Names that differ only in
    # those can still be told apart in the order in which they were written.
    given, known = (pc.utf8_trim_whitespace(pc.replace_substring_regex(each, "\r\n?", "\n")) for each in (given, known))
    if len(given) == len(known) and pc.all(pc.equal(given, known)).as_py():
        return np.arange(len(known))
    return np.where(vertices < 0, pc.index_in(given, known).fill_null(-1).to_numpy(), vertices)
