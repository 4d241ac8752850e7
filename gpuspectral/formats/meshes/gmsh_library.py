"""MED and CGNS meshes, by Gmsh's library. This runs in the worker process."""

import tempfile
from pathlib import Path

import gmsh
import numpy as np

from gpuspectral.errors import GraphError
from gpuspectral.formats.meshes.mesh import CellGroup, CellList, IdIndex, Mesh, store_values
from gpuspectral.formats.meshes.msh import NODE_ORDERS, look_up_type


def read(path: Path) -> Mesh:
    """The points and the cells are in ascending order of their numbers in the file."""
    gmsh.initialize(readConfigFiles=False, interruptible=False)
    try:
        # Gmsh would run a script that lies beside the file, and one whose suffix it does not know. So it gets a link.
        with tempfile.TemporaryDirectory() as directory:
            (link := Path(directory, "mesh" + path.suffix.lower())).symlink_to(path)
            try:
                gmsh.merge(str(link))
            except Exception as error:
                cause = str(error).replace(str(link), path.name)
                raise GraphError(f"the file is damaged, or has a feature that Gmsh does not read: {cause}") from None
        return _copy_mesh()
    finally:
        gmsh.finalize()


def _copy_mesh() -> Mesh:
    node_tags, coordinates, _ = gmsh.model.mesh.getNodes(returnParametricCoord=False)
    node_tags, first_indices = np.unique(node_tags, return_index=True)
    types, tags, nodes = gmsh.model.mesh.getElements()
    element_tags, cells = np.sort(np.concatenate([np.empty(0, np.uint64), *tags])), CellList()
    indices = {"NodeData": IdIndex(node_tags), "ElementData": IdIndex(element_tags)}
    for element_type, group_tags, group_nodes in zip(types, tags, nodes):
        shape, width = look_up_type(int(element_type))
        cells.groups.append(
            CellGroup(shape, group_nodes.reshape(-1, width), indices["ElementData"].look_up(group_tags))
        )
    if not np.diff(element_tags).all():  # The numbers of different types overlap, so the cells are ordered by type.
        groups, cells = cells.groups, CellList()
        for group in groups:
            cells.add_block(group.shape, group.nodes)
        del indices["ElementData"]
    mesh = Mesh(coordinates.reshape(-1, 3)[first_indices], cells.resolve_nodes(node_tags), NODE_ORDERS)
    for dimension, tag in gmsh.model.getPhysicalGroups() if "ElementData" in indices else ():
        entities = gmsh.model.getEntitiesForPhysicalGroup(dimension, tag)
        if members := [each for entity in entities for each in gmsh.model.mesh.getElements(dimension, entity)[1]]:
            name = gmsh.model.getPhysicalName(dimension, tag) or f"group_{tag}"
            mesh.cell_sets[name] = indices["ElementData"].look_up(np.concatenate(members))
    for view in gmsh.view.getTags():
        kind, view_tags, values, _, width = gmsh.view.getHomogeneousModelData(view, 0)
        if kind in indices:
            data, count = (mesh.point_data, len(node_tags)) if kind == "NodeData" else (mesh.cell_data, mesh.cell_count)
            name = gmsh.view.option.getString(view, "Name")
            store_values(data, name, count, indices[kind].look_up(view_tags), values.reshape(-1, width))
    return mesh
