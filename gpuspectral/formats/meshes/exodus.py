"""Exodus II meshes, by netCDF4. This runs in the worker process."""

import re
from pathlib import Path

import netCDF4
import numpy as np

from gpuspectral.errors import GraphError, quote
from gpuspectral.formats.meshes.mesh import LATERAL_FIRST_ORDERS, CellList, Mesh, store_values
from gpuspectral.formats.meshes.parsing import decode_name, make_truncation_error

# The first three letters of an element type identify it.
_SHAPES = {"SPH": "vertex", "CIR": "vertex", "BAR": "line", "BEA": "line", "TRU": "line", "EDG": "line", "ROD": "line"}
_SHAPES |= {"TRI": "triangle", "QUA": "quad", "SHE": "quad", "TET": "tetra", "PYR": "pyramid", "WED": "wedge"}
_SHAPES |= {"HEX": "hexahedron", "NSI": "polygon"}
_SHELL_SHAPES = {2: "line", 3: "triangle", 6: "triangle"}  # A shell with another number of nodes is a quadrilateral.


def read(path: Path) -> Mesh:
    with path.open("rb") as file:
        if file.read(3) not in (b"CDF", b"\x89HD"):
            raise GraphError(
                "this is no Exodus mesh, which is a netCDF file; for an edge list, give the format edgelist"
            )
    with netCDF4.Dataset(path) as dataset:
        dataset.set_auto_maskandscale(False)
        dataset.set_auto_chartostring(False)
        variables = dataset.variables
        declared_size = sum(each.size * np.dtype(each.dtype).itemsize for each in variables.values())
        if dataset.disk_format == "NETCDF3" and declared_size > path.stat().st_size:
            raise make_truncation_error("some of its arrays")  # The library would return zeros for them.
        coordinates = [variables[name][:] for name in ("coord", "coordx", "coordy", "coordz") if name in variables]
        if not coordinates:
            raise GraphError("the netCDF file has no coordinates, so it is no Exodus mesh")
        points, cells = np.vstack(coordinates).T.astype(float), CellList()
        numbers = sorted(int(match[1]) for name in variables if (match := re.fullmatch(r"connect(\d+)", name)))
        blocks = {number: _add_block(cells, variables, number) for number in numbers}
        mesh = Mesh(points, cells.resolve_nodes(np.arange(1, len(points) + 1)), LATERAL_FIRST_ORDERS)
        _add_data(mesh, variables, blocks)
        return mesh


def _add_block(cells: CellList, variables: dict, number: int) -> np.ndarray:
    nodes, name = variables[f"connect{number}"][:], variables[f"connect{number}"].elem_type.strip().upper()
    if name[:3] not in _SHAPES:
        raise GraphError(f"Exodus's element type {quote(name)} is not supported")
    if nodes.ndim == 1:
        first, widths = cells.count, variables[f"ebepecnt{number}"][:]
        cells.add_polygons(nodes, widths.cumsum() - widths, widths)
        return np.arange(first, cells.count)
    return cells.add_block(_SHELL_SHAPES.get(nodes.shape[1], "quad") if name[:3] == "SHE" else _SHAPES[name[:3]], nodes)


def _add_data(mesh: Mesh, variables: dict, blocks: dict[int, np.ndarray]) -> None:
    """Add the named blocks, the node sets, and the variables of the first time step."""

    def list_names(key: str) -> list[tuple[int, str]]:
        rows = variables[key][:] if key in variables else ()
        return [(number, decode_name(row.tobytes().split(b"\0")[0])) for number, row in enumerate(rows, 1)]

    def has_values(key: str) -> bool:
        return key in variables and len(variables[key]) > 0

    for number, name in list_names("eb_names"):
        if name and number in blocks:
            mesh.cell_sets[name] = blocks[number]
    for number, name in list_names("ns_names"):
        if has_values(f"node_ns{number}"):
            mesh.point_sets[name or f"node_set_{number}"] = variables[f"node_ns{number}"][:] - 1
    for number, name in list_names("name_nod_var"):
        if has_values(f"vals_nod_var{number}"):
            mesh.point_data[name] = variables[f"vals_nod_var{number}"][0]
        elif has_values("vals_nod_var"):
            mesh.point_data[name] = variables["vals_nod_var"][0, number - 1]
    for number, name in list_names("name_elem_var"):
        for block, positions in blocks.items():
            if has_values(key := f"vals_elem_var{number}eb{block}"):
                store_values(mesh.cell_data, name, mesh.cell_count, positions, variables[key][0])
