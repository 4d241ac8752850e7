"""The choice of a reader from a mesh file's suffix."""

import codecs
import importlib
import re
import tempfile
from pathlib import Path

from gpuspectral.errors import GraphError
from gpuspectral.formats.files import COMPRESSORS, check_unpacked_size, read_bytes, suffix_of
from gpuspectral.formats.meshes.mesh import Mesh
from gpuspectral.formats.meshes.parsing import decode_name, find_companion
from gpuspectral.formats.meshes.worker import read_in_worker

# The module and the function for each suffix that is parsed in this process.
_PARSERS = {
    **dict.fromkeys((".msh", ".msh2", ".msh4"), "msh.read"),
    **dict.fromkeys((".bdf", ".nas"), "nastran.read"),
    ".inp": "abaqus.read",
    ".su2": "su2.read",
    ".vol": "netgen.read",
    ".ele": "tetgen.read",
    ".obj": "surfaces.read_obj",
    ".off": "surfaces.read_off",
}
# The module and the package for each suffix that a native library reads.
_LIBRARIES = {
    **dict.fromkeys((".vtu", ".vtk", ".xdmf", ".xmf", ".ply", ".stl"), ("vtk_library", "vtk")),
    **dict.fromkeys((".med", ".cgns"), ("gmsh_library", "gmsh")),
    **dict.fromkeys((".exo", ".ex2", ".e"), ("exodus", "netCDF4")),
}


def load_mesh(path: Path) -> Mesh:
    """The mesh in a file of any format but METIS's. One with an unknown suffix is taken as Medit's."""
    check_unpacked_size(path, size := path.stat().st_size)
    if not size:
        raise GraphError("the file is empty")
    if suffix_of(path) in _LIBRARIES:
        return _read_with_library(path, *_LIBRARIES[suffix_of(path)])
    module, function = _PARSERS.get(suffix_of(path), "medit.read").split(".")
    try:
        return getattr(importlib.import_module(f"{__package__}.{module}"), function)(path)
    except GraphError:
        raise
    except (ValueError, IndexError, OverflowError) as error:  # A header's number is missing, or is no number.
        raise GraphError(f"the file is damaged: {error}") from None


def _read_with_library(path: Path, module: str, package: str) -> Mesh:
    with path.open("rb") as file:
        has_mark = file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8
    with tempfile.TemporaryDirectory() as directory:
        plain, size = path, path.stat().st_size
        if suffix_of(path) in (".xdmf", ".xmf"):
            size = _sum_xdmf_sizes(path)
        elif path.suffix.lower() in COMPRESSORS or has_mark:
            plain = Path(directory, "mesh" + suffix_of(path))
            size = plain.write_bytes(read_bytes(path).removeprefix(codecs.BOM_UTF8))
        try:
            return read_in_worker(f"{__package__}.{module}", plain, size)
        except ImportError as error:
            raise ImportError(
                f"{path}: this format needs {package}, which pip install 'gpuspectral[mesh]' installs ({error})"
            ) from None


def _sum_xdmf_sizes(path: Path) -> int:
    """The total size of an XDMF file and of the files that hold its arrays."""
    names = set(
        re.findall(rb"""Format\s*=\s*["'](?:HDF|Binary)["'][^<>]*>\s*([^<:\s][^<:]*)""", text := read_bytes(path))
    )
    return len(text) + sum(find_companion(decode_name(name), path.parent).stat().st_size for name in names)
