"""Small meshes, and their graphs found by comparing every pair of cells."""

import itertools

import numpy as np
from scipy.spatial import Delaunay

CUBE_CORNERS = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)]


def triangulate(n_points, dimension):
    """Random points, and the cells and the boundary faces of their Delaunay mesh."""
    mesh = Delaunay(np.random.default_rng(0).random((n_points, dimension)))
    return mesh.points, mesh.simplices, mesh.convex_hull


def stack_cubes(side):
    nodes = np.arange((side + 1) ** 3).reshape((side + 1,) * 3)
    return np.column_stack([nodes[x : x + side, y : y + side, z : z + side].ravel() for x, y, z in CUBE_CORNERS])


def join_cells(cells, n_common, *, is_like_metis=False):
    """With ``is_like_metis``, all but one node of either cell suffice too."""
    nodes = [set(map(int, cell)) for cell in cells]
    counts = [max(min(n_common, len(cell) - 1), 1) if is_like_metis else n_common for cell in cells]
    pairs = itertools.combinations(range(len(nodes)), 2)
    return {(i, j) for i, j in pairs if len(nodes[i] & nodes[j]) >= min(counts[i], counts[j])}


def join_nodes(cells):
    return {pair for cell in cells for pair in itertools.combinations(sorted(set(map(int, cell))), 2)}


def list_edges(graph, *, by_name=False):
    entries = graph.to("cpu").adjacency().tocoo()
    names = graph.names if by_name else np.arange(graph.n_vertices)
    return {(int(names[i]), int(names[j])) for i, j in zip(entries.row, entries.col) if i < j}


def read_grid(path):
    """A VTU file, as VTK reads it."""
    from vtkmodules.util import data_model  # noqa: F401  (It gives the grid NumPy arrays as attributes.)
    from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader

    reader = vtkXMLUnstructuredGridReader()
    reader.SetFileName(str(path))
    reader.Update()
    return reader.GetOutput()


def measure_volumes(grid):
    """Each cell's signed volume, which is 0 for one that is not solid."""
    from vtkmodules.vtkFiltersVerdict import vtkCellSizeFilter

    sizes = vtkCellSizeFilter()
    sizes.SetInputData(grid)
    sizes.Update()
    return np.array(sizes.GetOutput().cell_data["Volume"])
