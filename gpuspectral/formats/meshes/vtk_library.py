"""VTU, legacy VTK, XDMF, PLY and STL meshes, by VTK. This runs in the worker process."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkOutputWindow, vtkStringOutputWindow, vtkTypeInt64Array
from vtkmodules.vtkFiltersCore import vtkAppendFilter
from vtkmodules.vtkIOGeometry import vtkSTLReader
from vtkmodules.vtkIOLegacy import vtkDataSetReader
from vtkmodules.vtkIOPLY import vtkPLYReader
from vtkmodules.vtkIOXdmf2 import vtkXdmfReader
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader

from gpuspectral.errors import GraphError
from gpuspectral.formats.files import suffix_of
from gpuspectral.formats.meshes.mesh import CellGroup, CellList, Mesh, merge_repeated_cells
from gpuspectral.formats.meshes.parsing import make_truncation_error, read_mesh_text

_TYPES_BY_SHAPE = {
    "vertex": (1, 2),
    "line": (3, 4, 21, 35, 68, 75),
    "triangle": (5, 22, 34, 69, 76),
    "quad": (8, 9, 23, 28, 30, 70, 77),
    "polygon": (7,),
    "tetra": (10, 24, 71, 78),
    "pyramid": (14, 27, 37, 74, 81),
    "wedge": (13, 26, 31, 32, 73, 80),
    "hexahedron": (11, 12, 25, 29, 33, 72, 79),
}
_SHAPES = {number: shape for shape, numbers in _TYPES_BY_SHAPE.items() for number in numbers}
# Pixels and voxels number their corners row by row. Each becomes this other type, with this order of its nodes.
_AXIS_ALIGNED_TYPES = {8: (9, [0, 1, 3, 2]), 11: (12, [0, 1, 3, 2, 4, 5, 7, 6])}
_POLYLINE, _TRIANGLE_STRIP, _POLYHEDRON = 4, 6, 42
_TRIANGULATE = "apply ParaView's Triangulate filter, and save the result"


def read(path: Path) -> Mesh:
    vtkOutputWindow.SetInstance(messages := vtkStringOutputWindow())
    reader = _make_xdmf_reader(path) if suffix_of(path) in (".xdmf", ".xmf") else _make_reader(path)
    reader.Update()
    # A reader that fails reports it only in a warning, and returns part of the mesh.
    if message := re.search(r"line \d+\n(?:\w+ ?\(\w+\): )?(.+)", messages.GetOutput()):
        raise GraphError(f"the file is damaged, or has a feature that VTK does not read: {message[1].strip()}")
    pieces = _list_pieces(reader.GetOutputDataObject(0))
    if not pieces:
        raise GraphError("the mesh has no cells")
    pieces = [pieces[0], *(piece for piece in pieces[1:] if not _absorb_grid(pieces[0], piece))]
    converter = vtkAppendFilter()
    for piece in pieces:
        converter.AddInputData(piece)
    converter.Update()
    mesh = _copy_mesh(converter.GetOutput())
    mesh.field_data.update(_copy_arrays(pieces[0].GetFieldData()))
    has_pieces = len(pieces) > 1 or (path.suffix.lower() == ".vtu" and reader.GetNumberOfPieces() > 1)
    return merge_repeated_cells(_merge_coincident_points(mesh)) if has_pieces else mesh


def _make_reader(path: Path) -> Any:
    reader: Any
    if suffix_of(path) == ".vtk":
        reader = vtkDataSetReader()
        for kind in ("Scalars", "Vectors", "Normals", "Tensors", "ColorScalars", "TCoords", "Fields"):
            getattr(reader, f"ReadAll{kind}On")()
    elif suffix_of(path) == ".ply":
        _check_ply_length(path.read_bytes())
        (reader := vtkPLYReader()).SetDuplicatePointsForFaceTexture(False)
    elif suffix_of(path) == ".stl":
        _check_stl_length(path.read_bytes())
        reader = vtkSTLReader()
    else:
        reader = vtkXMLUnstructuredGridReader()
    reader.SetFileName(str(path))
    return reader


def _make_xdmf_reader(path: Path) -> Any:
    """DOLFINx spells the namespace of XInclude with https, which VTK does not accept."""
    os.chdir(path.parent)  # The names of the data files are relative to this.
    reader = vtkXdmfReader()
    reader.SetReadFromInputString(True)
    reader.SetInputString(
        read_mesh_text(path).replace(b"https://www.w3.org", b"http://www.w3.org").decode(errors="replace")
    )
    return reader


def _check_ply_length(data: bytes) -> None:
    """VTK accepts a text file whose last face lacks some of its nodes."""
    header = data.partition(b"end_header")[0]
    if b"format ascii" in header and re.match(rb" face [1-9].*\nproperty list", header.rpartition(b"element")[2]):
        count, *values = data.rstrip().rpartition(b"\n")[2].split()
        if count.isdigit() and len(values) < int(count):
            raise make_truncation_error("some nodes of its last face")


def _check_stl_length(data: bytes) -> None:
    """A binary file has 84 bytes that end with its number of facets, and 50 for each. Text ends with "endsolid"."""
    if len(data) < 84 + 50 * int.from_bytes(data[80:84], "little") and b"endsolid" not in data[-1000:].lower():
        raise make_truncation_error("some facets, or the keyword endsolid")


def _list_pieces(data: Any) -> list[Any]:
    if data is not None and data.IsA("vtkMultiBlockDataSet"):
        return [piece for index in range(data.GetNumberOfBlocks()) for piece in _list_pieces(data.GetBlock(index))]
    return [data] if data is not None and data.IsA("vtkDataSet") and data.GetNumberOfCells() else []


def _absorb_grid(mesh: Any, grid: Any) -> bool:
    """Whether ``grid`` only holds data on the points, cells or facets of ``mesh``. If so, copy the first two kinds."""
    if not (mesh.IsA("vtkUnstructuredGrid") and grid.IsA("vtkUnstructuredGrid")):
        return False
    points, nodes = zip(
        *((each.GetPoints().GetData(), each.GetCells().GetConnectivityArray()) for each in (mesh, grid))
    )
    has_same_cells = np.array_equal(*map(vtk_to_numpy, nodes))
    if not np.array_equal(*map(vtk_to_numpy, points)) or not (
        has_same_cells or grid.GetMaxSpatialDimension() < mesh.GetMaxSpatialDimension()
    ):
        return False
    for kind in ("GetPointData", "GetCellData")[: 1 + has_same_cells]:
        for index in range((data := getattr(grid, kind)()).GetNumberOfArrays()):
            getattr(mesh, kind)().AddArray(data.GetAbstractArray(index))
    return True


def _copy_mesh(grid: Any) -> Mesh:
    types, offsets = _copy_integers(grid.GetCellTypes()), _copy_integers(grid.GetCells().GetOffsetsArray())
    if _POLYHEDRON in types:
        raise GraphError("polyhedra are not read as faces; give mesh_graph arrays of their nodes, with n_common=3")
    if _TRIANGLE_STRIP in types:
        raise GraphError(f"triangle strips are not read; {_TRIANGULATE}")
    cells, points = CellList(), vtk_to_numpy(grid.GetPoints().GetData())
    cells.add_rows(_SHAPES, types, vtk_to_numpy(grid.GetCells().GetConnectivityArray()), offsets[:-1], np.diff(offsets))
    groups = [_set_type(group, int(types[group.positions[0]])) for group in cells.resolve_nodes(np.arange(len(points)))]
    has_polylines = any(group.vtk_type == _POLYLINE and group.nodes.shape[1] > 2 for group in groups)
    if has_polylines and all(group.shape in ("vertex", "line") for group in groups):
        raise GraphError(f"polylines are not read; {_TRIANGULATE}")
    if degrees := grid.GetCellData().GetHigherOrderDegrees():
        degrees.SetName("HigherOrderDegrees")
    if weights := grid.GetPointData().GetRationalWeights():
        weights.SetName("RationalWeights")
    return Mesh(points, groups, {}, _copy_arrays(grid.GetPointData()), _copy_arrays(grid.GetCellData()))


def _copy_integers(array: Any) -> np.ndarray:
    """The values of ``array``, which may be implicit, as the types of cells that all have one are."""
    copy = vtkTypeInt64Array()
    copy.DeepCopy(array)
    return vtk_to_numpy(copy)


def _set_type(group: CellGroup, vtk_type: int) -> CellGroup:
    vtk_type, order = _AXIS_ALIGNED_TYPES.get(vtk_type, (vtk_type, slice(None)))
    return group._replace(nodes=group.nodes[:, order], vtk_type=vtk_type)


def _copy_arrays(data: Any) -> dict[str, np.ndarray]:
    arrays = {}
    for index in range(data.GetNumberOfArrays()):
        name = (array := data.GetAbstractArray(index)).GetName() or f"array_{index}"
        if array.IsA("vtkStringArray") or array.IsA("vtkBitArray"):
            arrays[name] = np.array([array.GetValue(row) for row in range(array.GetNumberOfValues())])
        elif array.IsA("vtkDataArray"):
            arrays[name] = vtk_to_numpy(array)
    return arrays


def _merge_coincident_points(mesh: Mesh) -> Mesh:
    """Pieces each have a copy of the points between them. The cells take the first copy, and the others stay unused."""
    _, first_indices, inverse_indices = np.unique(mesh.points + 0.0, return_index=True, return_inverse=True, axis=0)
    first_copies = first_indices[inverse_indices.ravel()]
    return replace(mesh, groups=[group._replace(nodes=first_copies[group.nodes]) for group in mesh.groups])
