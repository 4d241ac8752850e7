"""The text and the numbers of a mesh file."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpuspectral.errors import GraphError, quote
from gpuspectral.formats.files import FREE_EXPANSION_BYTES, MAX_EXPANSION, read_bytes

MAX_INCLUDE_DEPTH = 20
MAX_INCLUDE_COUNT = 100_000
_TO_NUMBERS = bytes.maketrans(b"dD,", b"ee ")  # Fortran writes exponents with a D.


def read_mesh_text(path: Path, comment: bytes = b"") -> bytes:
    """The file's lines, each ending in a line feed, without matches of the pattern ``comment``.

    The text is not decoded, since the keywords and numbers are ASCII whatever the encoding of the rest.
    """
    text = read_bytes(path).removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n") + b"\n"
    return re.sub(comment, b"", text) if comment else text


def decode_name(name: bytes) -> str:
    return name.decode(errors="replace").strip().strip("\"'")


def make_truncation_error(missing: str) -> GraphError:
    return GraphError(f"the file is truncated or damaged: it lacks {missing}")


def check_expansion(size: int, stored_size: int) -> None:
    """Reject a mesh of ``size`` bytes that comes from files of far fewer bytes."""
    if size > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * stored_size):
        raise GraphError(f"the file unpacks to more than {MAX_EXPANSION} times its size, which is the limit")


def expand_includes(path: Path, include: bytes, comment: bytes) -> tuple[bytes, int]:
    """``read_mesh_text``, with each match of ``include`` replaced by the file that its only group names.

    Also returns the total size of the distinct files.
    """
    sizes: dict[Path, int] = {}
    pieces: list[bytes] = []

    def append_file(file: Path, depth: int, size: int) -> int:
        if depth > MAX_INCLUDE_DEPTH or len(pieces) > MAX_INCLUDE_COUNT:
            raise GraphError(f"{file.name} includes itself, or includes are nested over {MAX_INCLUDE_DEPTH} deep")
        sizes[file.resolve()] = file.stat().st_size
        for index, piece in enumerate(re.split(include, read_mesh_text(file, comment))):
            if index % 2:
                size = append_file(find_companion(decode_name(piece), file.parent, path.parent), depth + 1, size)
            else:
                pieces.append(piece)
                check_expansion(size := size + len(piece), sum(sizes.values()))
        return size

    append_file(path, 0, 0)
    return b"".join(pieces), sum(sizes.values())


def find_companion(name: str, *directories: Path) -> Path:
    """The file ``name``, which a mesh file refers to, in the first of ``directories`` that has it."""
    for directory in directories:
        if (path := directory / name.replace("\\", "/")).is_file():
            return path
    raise GraphError(f"it needs the file {quote(name)}, which does not exist in {directories[0]}")


def split_sections(text: bytes, keyword: bytes) -> Iterator[tuple[bytes, bytes]]:
    """For each match of the pattern ``keyword``: its only group, and the text from there to the next match."""
    pieces = re.split(keyword, text)
    return zip(pieces[1::2], pieces[2::2])


def parse_numbers(text: bytes, dtype: Any = np.float64) -> np.ndarray:
    """All numbers in ``text``, which blanks or commas separate."""
    text = text.translate(_TO_NUMBERS)
    try:
        return np.empty(0, dtype) if text.isspace() else np.fromstring(text, dtype, sep=" ")
    except (ValueError, DeprecationWarning):
        kind, number = ("a number", rb"[\d.eE+-]") if dtype == np.float64 else ("an integer", rb"[\d+-]")
        word = re.search(rb"(?<!\S)(?!%b++(?!\S))\S+" % number, text) or re.search(rb"\S+", text)
        raise GraphError(
            f"the file is damaged: {quote(decode_name(word[0] if word else text))} is not {kind}"
        ) from None


class Rows(NamedTuple):
    """The numbers on the lines of a text that are not empty."""

    values: np.ndarray
    starts: np.ndarray
    widths: np.ndarray

    @staticmethod
    def parse(text: bytes, dtype: Any = np.float64) -> "Rows":
        characters = np.frombuffer(b"\n" + text.translate(_TO_NUMBERS) + b"\n", np.uint8)
        is_blank = characters <= ord(" ")
        offsets = np.flatnonzero(is_blank[:-1] > is_blank[1:]).searchsorted(np.flatnonzero(characters == ord("\n")))
        values, widths = parse_numbers(text, dtype), np.diff(offsets)
        if len(values) != offsets[-1]:
            raise GraphError("the file is damaged: a line has text among its numbers")
        return Rows(values, offsets[:-1][widths > 0], widths[widths > 0])

    def select(self, first: int, count: int, what: str) -> "Rows":
        """``count`` rows from ``first`` on, which hold ``what``."""
        if not 0 <= count <= len(self.starts) - first:
            raise make_truncation_error(f"some of its {count:,} {what}")
        return Rows(self.values, self.starts[first : first + count], self.widths[first : first + count])

    def check_widths(self, min_widths: Any) -> None:
        if (self.widths < min_widths).any():
            raise make_truncation_error("some numbers at the end of a line")

    def get_columns(self, first: int, count: int) -> np.ndarray:
        self.check_widths(first + count)
        return self.values[self.starts[:, None] + np.arange(first, first + count * (len(self.starts) > 0))].reshape(
            -1, count
        )

    def get_integers(self, column: int) -> np.ndarray:
        return self.get_columns(column, 1)[:, 0].astype(np.int64)
