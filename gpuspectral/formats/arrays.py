"""NumPy's files: ``.npz`` as ``scipy.sparse.save_npz`` writes it, and ``.npy``. Nothing is ever unpickled."""

import dataclasses
import io
import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np
import scipy.sparse as sp

from gpuspectral.errors import GraphError
from gpuspectral.formats.files import FileRequest, check_declared_size, check_unpacked_size, read_bytes
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.sources import make_source
from gpuspectral.graphs.validation import Source

DAMAGE = (ValueError, TypeError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, tokenize.TokenError)


def read(request: FileRequest) -> Source:
    request.refuse_table_options()
    if request.format == "npy":
        return make_source(read_array(request.path))
    data = read_bytes(request.path)
    with _report_damage(".npz"):
        _check_members(request.path, data)
        members = np.load(io.BytesIO(data), allow_pickle=False)
        if not {"format", "shape", "data"} <= set(members):
            held = ", ".join(members) or "nothing"
            raise GraphError(f"expected a matrix saved by scipy.sparse.save_npz, but the file holds {held}")
        matrix = sp.load_npz(io.BytesIO(data))
        if matrix.format not in ("csr", "csc"):  # CSR and CSC store an offset per vertex, which bounds their size.
            check_declared_size(max(matrix.shape), matrix.data.size)
        source, names = make_source(matrix, True, members.get("vertex_weights")), members.get("names")
    if names is not None and names.shape != (source.entries.n,):
        raise GraphError(f"the file has {source.entries.n} vertices, but names of shape {names.shape}")
    return dataclasses.replace(
        source, names=names.astype(object) if names is not None and names.dtype.kind == "U" else names
    )


def write(graph: Graph, file: BinaryIO, format: str) -> None:
    matrix = graph.adjacency()
    members: dict[str, Any] = {"format": b"csr", "shape": matrix.shape, "_is_array": True}
    members |= {"indptr": matrix.indptr, "indices": matrix.indices}
    members["data"] = matrix.data if graph.weighted else matrix.data.astype(np.int8)
    if graph.ids is not None:
        members["names"] = graph.names
    if graph.vertex_weights is not None:
        members["vertex_weights"] = graph.vertex_weights
    write_members(members, file)


def write_members(members: dict[str, Any], file: BinaryIO) -> None:
    """Write a ``.npz`` file. Python objects are stored as their text."""
    for title, array in members.items():
        if isinstance(array, np.ndarray) and array.dtype == object:
            members = members | {title: np.array([str(item) for item in array])}
    packed = io.BytesIO()  # Writing a zip archive needs to seek, which a compressed output file cannot do.
    np.savez(packed, **members)
    file.write(packed.getbuffer())


def read_array(path: Path) -> np.ndarray:
    data = read_bytes(path)
    with _report_damage(".npy"):
        _check_header(io.BytesIO(data), len(data), "the array")
        return np.load(io.BytesIO(data), allow_pickle=False)


def read_members(path: Path) -> dict[str, np.ndarray]:
    data = read_bytes(path)
    with _report_damage(".npz"):
        _check_members(path, data)
        return dict(np.load(io.BytesIO(data), allow_pickle=False))


def _check_members(path: Path, data: bytes) -> None:
    """Check an ``.npz`` archive's unpacked size and the header of each array, before anything is loaded."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_unpacked_size(path, sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            with archive.open(member) as file:
                _check_header(file, member.file_size, member.filename)


def _check_header(file: IO[bytes], size: int, name: str) -> None:
    """Refuse an ``.npy`` header that declares pickled objects, or more data than the file's ``size`` bytes."""
    npy = np.lib.format
    shape, _, dtype = (npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0)(file)
    if dtype.hasobject:
        raise GraphError(f"{name} holds pickled objects, which are never loaded; save it as numbers or text")
    if math.prod(shape) * max(dtype.itemsize, 1) > size:
        raise GraphError(f"the header of {name} promises the shape {shape}, but it holds only {size:,} bytes")


@contextmanager
def _report_damage(suffix: str) -> Iterator[None]:
    try:
        yield
    except GraphError:
        raise
    except DAMAGE as error:
        raise GraphError(f"this is not a valid {suffix} file: {error}") from None
