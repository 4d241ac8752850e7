"""What all readers share: the caller's options, the size limits, and reading a file's bytes."""

import bz2
import gzip
import lzma
import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gpuspectral.errors import GraphError, find_line_number
from gpuspectral.graphs.validation import check_vertex_count
from gpuspectral.options import parse_column_labels
from gpuspectral.spelling import choose_wording

FilePath = str | os.PathLike[str]
COMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
UNREAD_SUFFIXES = (".zip", ".tar", ".tgz", ".7z", ".zst", ".xls", ".xlsx", ".ods", ".json", ".gexf", ".pkl", ".pickle")
MESH_SUFFIXES = (
    *(".msh", ".msh2", ".msh4", ".vtu", ".vtk", ".xdmf", ".xmf", ".exo", ".ex2", ".e", ".inp", ".med", ".cgns", ".su2"),
    *(".bdf", ".nas", ".vol", ".ele", ".meshb", ".obj", ".off", ".stl", ".ply"),
)

MAX_BYTES = 32 * 2**30  # This is about two billion edges. Reading takes several times a file's size in memory.
MAX_EXPANSION = 200  # A file may unpack to this many times its size. Real graphs compress by 3 to 30 times.
USUAL_EXPANSION = 50  # A file is checked ahead once a block of it unpacks to this many times its size.
FREE_EXPANSION_BYTES = 128 * 2**20  # Any file may unpack to this many bytes, which takes about a second.
# A header may declare at most this many vertices beyond those that its edges could touch. Such vertices take memory but
# no space in the file, so a tiny file could otherwise exhaust memory.
MAX_UNLISTED_VERTICES = 10_000_000
BLOCK_BYTES = 2**24  # Files are unpacked in blocks of this size, so a size limit is exceeded by at most one block.


@dataclass(frozen=True)
class FileRequest:
    """A file's path and format, with the options that the caller gave for reading it."""

    path: Path
    format: str
    weights: bool | str
    columns: tuple[str, ...] | None
    header: bool | None
    is_format_given: bool = False

    @staticmethod
    def of(
        path: FilePath, format: str, weights: bool | str, columns: str | Sequence[str | int] | None, header: bool | None
    ) -> "FileRequest":
        if not isinstance(weights, bool | np.bool_ | str):
            raise ValueError(f"weights must be True, False, 'abs' or a column's name, not {weights!r}")
        if header not in (None, True, False):
            raise ValueError(f"header must be True, False or None, not {header!r}")
        return FileRequest(Path(path), format, weights, parse_column_labels(columns), header)

    @property
    def weight_name(self) -> str | None:
        """The column or attribute that the caller named for the weights, if any."""
        return self.weights if isinstance(self.weights, str) and self.weights != "abs" else None

    @property
    def named_columns(self) -> set[str]:
        return {*(self.columns or ()), self.weight_name or ""} - {""}

    def refuse_table_options(self, *, attributes: bool = False) -> None:
        """Raise if an option was given that only tables have. With ``attributes``, a named weight is allowed."""
        if self.columns is not None or self.header is not None:
            options = choose_wording("the options columns and header", "--columns and --header")
            raise GraphError(f"{options} are for tables, and this is read as {self.format}")
        if self.weight_name and not attributes:
            choices = choose_wording("weights is True, False or 'abs'", "--weights is true, false or abs")
            raise GraphError(f"{self.format} files have no column {self.weights!r}; {choices}")


@contextmanager
def name_file_in_errors(path: Path) -> Iterator[None]:
    """Prefix the message of any ``GraphError`` with the file's path."""
    try:
        yield
    except GraphError as error:
        joint = "," if str(error).startswith(("line ", "row ")) else ":"
        raise GraphError(f"{path}{joint} {error}") from None


def suffix_of(path: Path) -> str:
    """The suffix that names the format, ignoring a compression suffix: ``.mtx`` for ``roads.mtx.gz``."""
    return (Path(path.stem) if path.suffix.lower() in COMPRESSORS else path).suffix.lower()


def check_unpacked_size(path: Path, size: int, n_readers: int = 1) -> None:
    """Refuse an unpacked ``size`` in bytes that is too much for ``n_readers`` processes, or far above the file's."""
    if size > n_readers * MAX_BYTES:
        raise GraphError(f"the file holds more than the limit of {n_readers * MAX_BYTES / 2**30:g} GiB")
    if size > FREE_EXPANSION_BYTES and path.is_file() and size > MAX_EXPANSION * path.stat().st_size:
        raise GraphError(
            f"the file unpacks to more than {MAX_EXPANSION} times its size, which is the limit; "
            "if you trust it, save it without compression"
        )


def check_declared_size(n: int, n_entries: int) -> None:
    """Refuse a declared vertex count ``n`` that is far larger than ``n_entries`` entries could account for."""
    check_vertex_count(n)
    if n > 2 * n_entries + MAX_UNLISTED_VERTICES:
        raise GraphError(
            f"the header gives {n:,} vertices for only {n_entries:,} entries; "
            f"the limit is {MAX_UNLISTED_VERTICES:,} vertices beyond two for each entry"
        )


def read_bytes(path: Path) -> bytes:
    """The contents of ``path``, unpacked if its suffix names a compressor."""
    check_unpacked_size(path, path.stat().st_size)
    if suffix_of(path) in UNREAD_SUFFIXES:
        raise GraphError(f"{suffix_of(path)} files are not read; unpack the file, or save its table as CSV")
    if path.suffix.lower() not in COMPRESSORS:
        return path.read_bytes()
    return b"".join(_unpack_blocks(path, checks_ahead=path.is_file()))


def _unpack_blocks(path: Path, checks_ahead: bool) -> Iterator[bytes]:
    """Yield a compressed file's contents.

    With ``checks_ahead``, a file that seems about to pass a limit is first unpacked to its end without being kept.
    """
    size = position = 0
    with path.open("rb") as raw, COMPRESSORS[path.suffix.lower()](raw, "rb") as file:
        try:
            while block := file.read(BLOCK_BYTES):
                check_unpacked_size(path, size := size + len(block))
                if checks_ahead:
                    consumed, position = raw.tell() - position, raw.tell()
                    is_unusual = len(block) > USUAL_EXPANSION * consumed
                    if size > FREE_EXPANSION_BYTES and (
                        is_unusual or size * path.stat().st_size > MAX_BYTES * position
                    ):
                        checks_ahead = not all(_unpack_blocks(path, checks_ahead=False))
                yield block
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise GraphError(f"the file is not a whole {path.suffix} file: {error}") from None


def read_text(path: Path) -> bytes:
    """The contents of ``path`` as valid UTF-8, in which every line ends with ``\\n``."""
    data = clean_text(read_bytes(path))
    if not data or data.isspace():
        raise GraphError("the file is empty")
    return data


def clean_text(data: bytes) -> bytes:
    """Check that ``data`` is UTF-8 text, remove byte-order marks, and end every line with a line feed."""
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        data = data if data.isascii() else data.decode().replace("\ufeff", "").encode()
        fault = data.find(b"\0")
    except UnicodeDecodeError as error:
        fault = error.start
    if fault >= 0:
        raise GraphError(f"line {find_line_number(data, fault)}: this is not UTF-8 text; save the file as UTF-8")
    return data if not data or data.endswith(b"\n") else data + b"\n"
