"""The ``.ele`` files of TetGen and Triangle, with the ``.node`` file beside them."""

from pathlib import Path

import numpy as np

from gpuspectral.formats.meshes.mesh import CellList, Mesh
from gpuspectral.formats.meshes.parsing import Rows, find_companion, read_mesh_text


def read(path: Path) -> Mesh:
    node_name = ".node".join(path.name.rsplit(".ele", 1)) if ".ele" in path.name else f"{path.stem}.node"
    node_ids, points, point_data = _read_table(find_companion(node_name, path.parent), "points")
    _, nodes, cell_data = _read_table(path, "cells")
    cells = CellList()
    cells.add_block("triangle" if points.shape[1] == 2 else "tetra", nodes)
    orders = {("triangle", 6): (0, 1, 2, 5, 3, 4), ("tetra", 10): (0, 1, 2, 3)}
    return Mesh(points, cells.resolve_nodes(node_ids), orders, point_data, cell_data)


def _read_table(path: Path, what: str) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """The ids, the coordinates or nodes, and the further columns. The header has a count and a width."""
    rows = Rows.parse(read_mesh_text(path, rb"#.*"))
    count, width = rows.select(0, 1, "header lines").get_columns(0, 2)[0].astype(int).tolist()
    rows = rows.select(1, count, what)
    table = rows.get_columns(0, max(rows.widths.min() if count else 0, 1 + width))
    data = {f"tetgen:ref{index + 1 if index else ''}": values for index, values in enumerate(table.T[1 + width :])}
    return table[:, 0], table[:, 1 : 1 + width], data
