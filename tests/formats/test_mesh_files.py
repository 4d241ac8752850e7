"""Mesh files as graphs."""

import gzip
import shutil
import subprocess
import sys

import numpy as np
import pytest

import gpuspectral as gs
from tests.meshes import join_cells, list_edges, stack_cubes, triangulate

meshio = pytest.importorskip("meshio")

POINTS, TETRAHEDRA, SKIN = triangulate(30, 3)
SOLID_FORMATS = {"a.msh": "gmsh22", "a.vtu": None, "a.vtk": None, "a.inp": None, "a.mesh": None, "a.meshb": None}


@pytest.mark.parametrize("name", SOLID_FORMATS)
def test_solid_with_its_boundary(name, tmp_path, capsys):
    meshio.write(tmp_path / name, meshio.Mesh(POINTS, {"triangle": SKIN, "tetra": TETRAHEDRA}), SOLID_FORMATS[name])
    (packed := tmp_path / f"{name}.gz").write_bytes(gzip.compress((tmp_path / name).read_bytes()))
    capsys.readouterr()
    assert list_edges(gs.read_graph(tmp_path / name)) == list_edges(gs.read_graph(packed)) == join_cells(TETRAHEDRA, 3)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("name", ["a.obj", "a.off", "a.ply", "a.stl"])
def test_surface(name, tmp_path):
    meshio.write(tmp_path / name, meshio.Mesh(POINTS, {"triangle": SKIN}))
    assert list_edges(gs.read_graph(tmp_path / name)) == join_cells(SKIN, 2)


@pytest.mark.parametrize("name", ["a.obj", "a.off", "a.mesh", "a.msh"])
def test_byte_order_mark(name, tmp_path):
    meshio.write(path := tmp_path / name, meshio.Mesh(POINTS, {"triangle": SKIN}), SOLID_FORMATS.get(name))
    text = path.read_bytes()
    path.write_bytes(b"\xef\xbb\xbf" + (text[text.index(b"\nv ") + 1 :] if name == "a.obj" else text))
    assert list_edges(gs.read_graph(path)) == join_cells(SKIN, 2)


@pytest.mark.parametrize(("cell_type", "cells"), [(1, triangulate(30, 2)[1]), (2, TETRAHEDRA), (3, stack_cubes(2))])
def test_cell_type_of_metis_4_is_warned_of(cell_type, cells, tmp_path):
    np.savetxt(path := tmp_path / "a.mesh", cells + 1, "%d", header=f"{len(cells)} {cell_type}", comments="")
    with pytest.warns(UserWarning, match="a.mesh: the cells' weights look like nodes.*METIS 4") as caught:
        gs.read_graph(path, n_common=2)
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("weight", [1, 3, 9, 0.5])
def test_weighted_lines_are_not_taken_for_metis_4(weight, save):
    graph = gs.read_graph(save("a.mesh", f"2 1\n{weight} 1 2\n{weight} 2 3\n"))
    assert graph.vertex_weights.ravel().tolist() == [weight, weight] and graph.n_edges == 1


def test_metis_mesh_needs_no_meshio(save, monkeypatch, device):
    monkeypatch.setitem(sys.modules, "meshio", None)
    path = save("a.mesh", "% weights first\r\n3 2\r\n5 1  1 2 3\r\n% a quad\r\n7 0  2 3 4 9\r\n\r\n1 1  4 9 6 % last")
    graph = gs.read_graph(path, n_common=2, device=device)
    assert graph.device.startswith(device) and list_edges(graph, by_name=True) == {(1, 2), (2, 3)}
    assert graph.vertex_weights.tolist() == [[5, 1], [7, 0], [1, 1]]
    assert gs.read_graph(path, kind="nodal").names.tolist() == [1, 2, 3, 4, 6, 9]


@pytest.mark.skipif(shutil.which("m2gmetis") is None, reason="METIS's programs are not installed")
@pytest.mark.parametrize(
    ("cells", "n_common"),
    [
        *((TETRAHEDRA, n_common) for n_common in (None, 1, 2, 3, 4)),
        *((stack_cubes(4), n_common) for n_common in (2, 4)),
        ([*TETRAHEDRA, *SKIN, *SKIN[:3, :2]], 3),
    ],
)
def test_same_graph_as_m2gmetis(cells, n_common, tmp_path):
    (path := tmp_path / "a.mesh").write_text(f"{len(cells)}\n" + "".join(f"{str(cell + 1)[1:-1]}\n" for cell in cells))
    option = f"-ncommon={n_common}" if n_common else "-gtype=nodal"
    subprocess.run(["m2gmetis", option, path, tmp_path / "a.graph"], check=True, capture_output=True)
    graph = gs.read_graph(path, kind="dual" if n_common else "nodal", n_common=n_common)
    assert list_edges(graph, by_name=True) == list_edges(gs.read_graph(tmp_path / "a.graph"), by_name=True)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.mesh", "3\n1 2 3\n", "line 1: the header promises 3 cells, but 1"),
        ("a.mesh", "1 2 3\n", "line 1: expected the header"),
        ("a.mesh", "2\n1 2 3\n0 1 2\n", "line 3: the node 0 is below 1"),
        ("a.mesh", "1\n1 2 3.5\n", "line 2.*3.5"),
        ("a.mesh", "1 3\n1 2 3\n", "line 2: the line is short"),
        ("a.mesh", "1\n1 2 3 4\n", "n_common=3 for tetrahedra"),
        ("a.msh", "", "empty"),
        ("a.msh", "no mesh\n$EndElements\n", "no mesh from Gmsh"),
        ("a.msh", "$MeshFormat\n2.2 0 8\n$End", "truncated"),
        ("a.ply", "ply\nformat ascii 1.0\n", "damaged"),
        ("a.off", "OFF\n", "truncated"),
        ("a.vtu", "<VTKFile", "damaged"),
        ("a.obj", "v 0 0 0\nv 0 1 0\nv 1 0 0\nf 1 2 4\n", "3 points"),
    ],
)
def test_broken_file(name, text, message, save, capsys):
    with pytest.raises(gs.GraphError, match=f"{name}.*{message}"):
        gs.read_graph(save(name, text))
    assert capsys.readouterr() == ("", "")


def test_mesh_options_are_refused_for_a_graph(save):
    with pytest.raises(gs.GraphError, match="are for meshes"):
        gs.read_graph(save("a.csv", "1,2\n2,3\n"), kind="nodal")
