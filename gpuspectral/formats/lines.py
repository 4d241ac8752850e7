"""The lines of a file and the words on them, as arrays."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuspectral.core.csr import choose_offset_type
from gpuspectral.core.threads import map_in_parallel
from gpuspectral.errors import GraphError
from gpuspectral.tables.cells import as_flags, parse_column

LINES_AT_A_TIME = 1 << 14  # Lines are split into words in batches of this many, which stay in cache.


def split_lines(data: bytes) -> pa.Array:
    """Split the output of ``read_text`` into lines, without leading or trailing blanks."""
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    offsets = np.concatenate([[0], ends + 1], dtype=np.int64)
    lines = pa.LargeStringArray.from_buffers(len(ends), pa.py_buffer(offsets), pa.py_buffer(data))
    return pc.ascii_trim_whitespace(lines)


def join_lines(words: pa.Array, offsets: np.ndarray) -> pa.Buffer:
    """The text whose line ``i`` holds ``words[offsets[i]:offsets[i + 1]]``."""
    space, newline, nothing = (pa.scalar(text, pa.large_string()) for text in (" ", "\n", ""))
    rows = pa.LargeListArray.from_arrays(offsets.astype(np.int64), words.cast(pa.large_string()))
    lines = pc.binary_join_element_wise(pc.binary_join(rows, space), nothing, newline)
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


@dataclass(frozen=True)
class Words:
    """The words on some lines of a file. Each such line is a row."""

    words: pa.ChunkedArray
    offsets: np.ndarray  # where each row's words start, and where the last row's end
    line_indices: np.ndarray  # each row's line in the file, from 0

    @staticmethod
    def of(lines: pa.Array, line_indices: np.ndarray) -> "Words":
        def split(indices: np.ndarray) -> tuple[pa.Array, np.ndarray]:
            rows = lines.take(indices)
            filled, counts = as_flags(pc.binary_length(rows)) > 0, np.zeros(len(rows), np.int64)
            lists = pc.ascii_split_whitespace(rows if filled.all() else rows.filter(filled))
            counts[filled] = pc.list_value_length(lists).to_numpy()
            words = lists.flatten()
            with contextlib.suppress(pa.ArrowInvalid):  # Most words are integers, which take less memory as int32.
                words = words.cast(pa.int32())
            return words, counts

        words, counts = zip(
            *map_in_parallel(split, np.array_split(line_indices, len(line_indices) // LINES_AT_A_TIME + 1))
        )
        if len({chunk.type for chunk in words}) > 1:
            words = tuple(chunk.cast(pa.large_string()) for chunk in words)
        return Words(pa.chunked_array(words), np.concatenate([[0], *counts]).cumsum(), line_indices)

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.offsets)

    def locate_row(self, row: int) -> str:
        return f"line {self.line_indices[row] + 1}"

    def locate_word(self, word: int) -> str:
        return self.locate_row(int(np.searchsorted(self.offsets, word, "right")) - 1)

    def make_locator(self, positions: np.ndarray | None) -> Callable[[int], str]:
        """Return a function that maps an index into ``positions``, or into all words, to a place such as "line 7"."""
        return lambda index: self.locate_word(index if positions is None else positions[index])

    def parse_numbers(self, positions: np.ndarray | None, kind: pa.DataType, what: str) -> np.ndarray:
        """The words at ``positions``, or all of them, as numbers."""
        return parse_column(
            self.words if positions is None else self.words.take(positions), kind, what, self.make_locator(positions)
        )

    def parse_vertices(self, positions: np.ndarray | None, n: int) -> np.ndarray:
        """Parse the words at ``positions`` as vertex numbers from 1 to ``n``, and return them numbered from 0."""
        ids = self.parse_numbers(positions, pa.int32() if self.words.type == pa.int32() else pa.int64(), "vertex")
        if len(ids) and (ids.min() < 1 or ids.max() > n):
            index = int(((ids < 1) | (ids > n)).argmax())
            raise GraphError(
                f"{self.make_locator(positions)(index)}: vertex {ids[index]} is outside the range 1 to {n}"
            )
        return np.subtract(ids, 1, dtype=choose_offset_type(n), casting="unsafe")
