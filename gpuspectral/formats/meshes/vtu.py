"""Writing per-vertex results onto the mesh that they came from, as a VTU file for ParaView."""

import html
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkPoints, vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkUnstructuredGrid
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridWriter

from gpuspectral.backends.devices import CPU
from gpuspectral.formats.files import FilePath
from gpuspectral.formats.meshes.api import MeshFile
from gpuspectral.formats.meshes.mesh import CellGroup, Mesh
from gpuspectral.formats.output import atomic_write
from gpuspectral.graphs.cell_types import SHAPES, make_shape

NO_VERTEX = -1
# VTK's cell types of each shape, by their numbers of nodes. A cell with any other number is drawn by its corners.
_VTK_TYPES = {
    "vertex": {1: 1},
    "line": {2: 3, 3: 21},
    "triangle": {3: 5, 6: 22},
    "quad": {4: 9, 8: 23, 9: 28},
    "tetra": {4: 10, 10: 24},
    "pyramid": {5: 14, 13: 27},
    "wedge": {6: 13, 15: 26, 18: 32},
    "hexahedron": {8: 12, 20: 25, 27: 29},
}
_POLYGON_TYPE = 7


def write_vtu(path: FilePath, source: MeshFile, names: np.ndarray, columns: Mapping[str, Any]) -> None:
    """Write the mesh and its own data arrays, adding ``columns``, which have a row for each of the vertices ``names``.

    In a dual graph, a boundary cell takes the values of a cell that it lies on. Any other cell or point that is not a
    vertex of the graph gets -1, or NaN in a column of floats.
    """
    mesh = source.mesh
    assert mesh is not None
    point_data = _mark_sets(mesh.point_sets, len(mesh.points)) | mesh.point_data
    cell_data = _mark_sets(mesh.cell_sets, mesh.cell_count) | mesh.cell_data
    vertices = np.full(mesh.cell_count if source.kind == "dual" else len(mesh.points), NO_VERTEX)
    vertices[names] = np.arange(len(names))
    types, offsets, nodes = _list_cells(mesh)
    if source.kind == "dual":
        _inherit_on_boundary(vertices, mesh, offsets, nodes)
    for name, column in columns.items():
        values = _as_numbers(np.asarray(CPU.put(column)))[vertices]
        values[vertices == NO_VERTEX] = np.nan if values.dtype.kind == "f" else -1
        (cell_data if source.kind == "dual" else point_data)[name] = values

    grid, points, cells = vtkUnstructuredGrid(), vtkPoints(), vtkCellArray()
    points.SetData(numpy_to_vtk(np.pad(mesh.points, [(0, 0), (0, 3 - mesh.points.shape[1])]), deep=True))
    cells.SetData(numpy_to_vtk(offsets, deep=True), numpy_to_vtk(nodes, deep=True))
    grid.SetPoints(points)
    grid.SetCells(numpy_to_vtk(types, deep=True), cells)
    _add_arrays(grid.GetPointData(), point_data)
    _add_arrays(grid.GetCellData(), cell_data)
    _add_arrays(grid.GetFieldData(), mesh.field_data)
    grid.GetPointData().SetRationalWeights(grid.GetPointData().GetArray("RationalWeights"))
    grid.GetCellData().SetHigherOrderDegrees(grid.GetCellData().GetArray("HigherOrderDegrees"))
    writer = vtkXMLUnstructuredGridWriter()
    writer.SetInputData(grid)
    writer.SetDataModeToBinary()
    writer.SetHeaderTypeToUInt64()
    writer.WriteToOutputStringOn()
    writer.Write()
    with atomic_write(path) as file:
        file.write(writer.GetOutputString().encode())


def _list_cells(mesh: Mesh) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The type of each cell, the offsets of its nodes, and all nodes, as VTK stores them."""
    groups = [group if group.vtk_type else _convert_group(group, mesh) for group in mesh.groups]
    types, offsets = np.empty(mesh.cell_count, np.uint8), np.zeros(mesh.cell_count + 1, np.int64)
    for group in groups:
        types[group.positions], offsets[group.positions + 1] = group.vtk_type, group.nodes.shape[1]
    nodes = np.empty(np.cumsum(offsets, out=offsets)[-1], np.int64)
    for group in groups:
        nodes[offsets[group.positions, None] + np.arange(group.nodes.shape[1])] = group.nodes
    return types, offsets, nodes


def _convert_group(group: CellGroup, mesh: Mesh) -> CellGroup:
    if group.shape == "polygon":
        return group._replace(vtk_type=_POLYGON_TYPE)
    width, types = group.nodes.shape[1], _VTK_TYPES[group.shape]
    order = mesh.node_orders.get(
        (group.shape, width), range(width if width in types else SHAPES[group.shape].n_corners)
    )
    return group._replace(nodes=group.nodes[:, list(order)], vtk_type=types[len(order)])


def _add_arrays(target: Any, arrays: Mapping[str, np.ndarray]) -> None:
    for name, values in arrays.items():
        if values.dtype.kind in "US":
            array = vtkStringArray()
            for value in values.tolist():
                array.InsertNextValue(value)
        else:
            array = numpy_to_vtk(values, deep=True)
        # VTK puts a name into the XML as it is, so one such as "in & out" would make the file unreadable.
        array.SetName(html.escape(re.sub(r"[\x00-\x1f]", " ", name)) or "unnamed")
        target.AddArray(array)


def _as_numbers(values: np.ndarray) -> np.ndarray:
    """Convert ``values`` to a type that can hold -1 or NaN. Distinct strings are numbered in ascending order."""
    if values.dtype.kind == "f":
        return values.astype(np.float64)
    if values.dtype.kind not in "biu":
        values = np.unique_inverse(values).inverse_indices
    narrow = values.astype(np.int32)
    return narrow if np.array_equal(narrow, values) else values.astype(np.int64)


def _mark_sets(sets: Mapping[str, np.ndarray], count: int) -> dict[str, np.ndarray]:
    """VTU has no named sets, so each becomes an array that is 1 on its members."""
    return {name: np.isin(np.arange(count), members).astype(np.uint8) for name, members in sets.items()}


def _inherit_on_boundary(vertices: np.ndarray, mesh: Mesh, offsets: np.ndarray, nodes: np.ndarray) -> None:
    """Give each cell of lower dimension the vertex of a cell that holds all its nodes, in place."""
    dimensions = np.empty(mesh.cell_count, np.int8)
    for group in mesh.groups:
        dimensions[group.positions] = make_shape(group.shape, group.nodes.shape[1]).dimension
    lower, labelled = np.flatnonzero(dimensions < dimensions.max()), np.flatnonzero(vertices != NO_VERTEX)
    if not len(lower):
        return
    incidence = sp.csr_array((np.ones(len(nodes), bool), nodes, offsets), (len(vertices), len(mesh.points)), copy=True)
    incidence.sum_duplicates()
    common = (incidence[lower].astype(np.int32) @ incidence[labelled].T).tocoo()
    holds_all = common.data == np.diff(incidence.indptr)[lower[common.row]]
    vertices[lower[common.row[holds_all]]] = vertices[labelled[common.col[holds_all]]]
