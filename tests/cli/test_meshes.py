"""From a mesh file to a file for ParaView."""

import numpy as np
import pytest

from tests.meshes import join_cells, measure_volumes, read_grid, triangulate

meshio = pytest.importorskip("meshio")

POINTS, TETRAHEDRA, SKIN = triangulate(60, 3)


@pytest.fixture(autouse=True)
def part(folder, capsys):
    """A Gmsh file with a stray point, boundary triangles and tetrahedra."""
    blocks = [("vertex", [[60]]), ("triangle", SKIN), ("tetra", TETRAHEDRA)]
    tags = [np.full(len(cells), tag) for tag, (_, cells) in enumerate(blocks, 1)]
    cell_data = {"gmsh:physical": tags, "gmsh:geometrical": tags}
    mesh = meshio.Mesh(np.vstack([POINTS, [2, 2, 2]]), blocks, {"heat": np.arange(61.0)}, cell_data)
    meshio.write("part.msh", mesh, "gmsh22")
    capsys.readouterr()


def test_parts_of_cells(cli, folder, device):
    summary = cli.json(f"partition part.msh -k 4 -o parts.vtu --plot parts.png --device {device}")
    written = meshio.read("parts.vtu")
    stray, skin, parts = written.cell_data["part"]
    assert sum(parts[i] != parts[j] for i, j in join_cells(TETRAHEDRA, 3)) == summary["cut_weight"]
    owners = [np.isin(TETRAHEDRA, face).sum(axis=1).argmax() for face in SKIN]
    assert stray.tolist() == [-1] and skin.tolist() == parts[owners].tolist()
    assert written.cell_data["gmsh:physical"][1][0] == 2 and written.point_data["heat"][7] == 7
    assert sorted(path.name for path in folder.iterdir()) == ["friends.csv", "part.msh", "parts.png", "parts.vtu"]


@pytest.mark.parametrize(
    ("command", "title"),
    [("info", "degree"), ("bisect", "side"), ("cluster -k 2", "cluster"), ("embed", "x"), ("spectrum", "vector")],
)
@pytest.mark.parametrize("kind", ["dual", "nodal"])
def test_every_command_writes_what_its_table_holds(command, title, kind, cli):
    for output in ("out.vtu", "out.npz"):
        cli.text(f"{command} part.msh --kind {kind} -o {output}")
    written = meshio.read("out.vtu")
    values = written.point_data[title] if kind == "nodal" else np.concatenate(written.cell_data[title])
    with np.load("out.npz") as table:
        assert np.array_equal(values[table["vertex"]], table[title])
    stray = values[60 if kind == "nodal" else 0]
    assert np.all(np.isnan(stray) | (stray == -1))


@pytest.mark.parametrize(("labels", "numbers"), [(["west", "east"], [1, 0]), ([2**32, 2**33], [2**32, 2**33])])
def test_parts_that_are_texts_or_large_numbers(labels, numbers, cli, folder):
    sides = np.arange(len(TETRAHEDRA)) % 2
    (folder / "a.part").write_text("".join(f"{labels[side]}\n" for side in sides))
    cli.text("evaluate part.msh a.part -o a.vtu")
    stray, _, parts = meshio.read("a.vtu").cell_data["part"]
    assert stray.tolist() == [-1] and parts.tolist() == np.take(numbers, sides).tolist()


def test_largest_component_of_a_flat_mesh_with_sets(cli, folder):
    nodes = "".join(f"{number}, {number}, {number % 2}\n" for number in range(1, 8))
    cells = "*Element, type=CPS3\n1, 5, 6, 7\n2, 1, 2, 3\n3, 2, 3, 4\n"
    (folder / "a.inp").write_text(f"*Node\n{nodes}{cells}*Elset, elset=iron&steel\n2, 3\n*Nset, nset=held\n1, 2\n")
    cli.text("info a.inp --largest-component -o a.vtu")
    written = meshio.read("a.vtu")
    assert written.cell_data["degree"][0][1:].tolist() == [1, 1] and np.isnan(written.cell_data["degree"][0][0])
    assert written.cell_data["iron&steel"][0].tolist() == [0, 1, 1] and written.point_data["held"].sum() == 2


@pytest.mark.parametrize(("gmsh_type", "n_nodes", "written_nodes"), [(11, 10, 10), (18, 15, 15), (29, 20, 4)])
def test_cells_of_higher_order(gmsh_type, n_nodes, written_nodes, cli, folder):
    numbers = [str(number) for number in range(1, n_nodes + 1)]
    nodes = "".join(f"{number} {number} 0 0\n" for number in numbers)
    cell = f"1 {gmsh_type} 2 1 1 {' '.join(numbers)}"
    (folder / "a.msh").write_text(
        f"$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n{n_nodes}\n{nodes}$EndNodes\n"
        f"$Elements\n1\n{cell}\n$EndElements\n"
    )
    cli.text("info a.msh -o a.vtu")
    assert read_grid("a.vtu").GetCell(0).GetNumberOfPoints() == written_nodes


def test_metis_mesh_gets_one_part_a_line(cli, folder):
    (folder / "a.mesh").write_text("4\n1 2 3 4\n3 4 5 6\n5 6 7 8\n7 8 9 10\n")
    cli.text("partition a.mesh -k 2 --n-common 2 -o a.epart")
    assert (folder / "a.epart").read_text().split() in (list("0011"), list("1100"))
    assert "has none" in cli.error("partition a.mesh -k 2 -o a.vtu", 2)


@pytest.mark.parametrize(
    ("line", "clue"),
    [
        ("info missing.csv -o a.vtu", "is not one"),
        ("info gallery:path:9 -o a.vtu", "is not one"),
        ("info part.msh -o a.msh", "only as .vtu"),
        ("info friends.csv --kind nodal", "for meshes"),
        ("info gallery:path:9 --n-common 2", "is for files"),
    ],
)
def test_misuse(line, clue, cli):
    assert clue in cli.error(line, 2)


def test_lagrange_hexahedra_and_field_data_are_kept(cli):
    from vtkmodules.vtkCommonCore import vtkStringArray
    from vtkmodules.vtkCommonDataModel import VTK_LAGRANGE_HEXAHEDRON
    from vtkmodules.vtkFiltersSources import vtkCellTypeSource
    from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridWriter

    source = vtkCellTypeSource(cell_type=VTK_LAGRANGE_HEXAHEDRON, cell_order=3, blocks_dimensions=(2, 2, 1))
    source.Update()
    author = vtkStringArray(name="solver")
    author.InsertNextValue("a <b>")
    source.GetOutput().GetFieldData().AddArray(author)
    writer = vtkXMLUnstructuredGridWriter(file_name="a.vtu")
    writer.SetInputData(source.GetOutput())
    writer.Write()
    cli.text("partition a.vtu -k 2 -o b.vtu")
    np.testing.assert_allclose(measure_volumes(grid := read_grid("b.vtu")), np.ones(4), rtol=1e-5)
    assert grid.GetFieldData().GetAbstractArray("solver").GetValue(0) == "a <b>"
