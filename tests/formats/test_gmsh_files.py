"""Files that Gmsh writes, with its own model as the oracle for the graph and VTK as the oracle for the geometry."""

import contextlib

import numpy as np
import pytest

import gpuspectral as gs
from gpuspectral.formats.files import FileRequest
from gpuspectral.formats.meshes import read_mesh
from tests.meshes import join_cells, list_edges, measure_volumes, read_grid

gmsh = pytest.importorskip("gmsh")


@contextlib.contextmanager
def make_model(order=1, shape="tetra", **options):
    """A unit cube in two physical groups, with one named side and an embedded point."""
    gmsh.initialize(readConfigFiles=False, interruptible=False)
    try:
        for name, value in {"General.Terminal": 0, "Mesh.MeshSizeMin": 0.7, "Mesh.MeshSizeMax": 0.7}.items():
            gmsh.option.setNumber(name, value)
        gmsh.model.add("cube")
        occ, layers = gmsh.model.occ, {} if shape == "tetra" else {"numElements": [2], "recombine": True}
        occ.extrude([(2, occ.addRectangle(0, 0, 0, 1, 1))], 0, 0, 1, **layers)
        point = occ.addPoint(0.5, 0.5, 0)
        occ.synchronize()
        gmsh.model.mesh.embed(0, [point], 2, 1)
        gmsh.option.setNumber("Mesh.SubdivisionAlgorithm", 2 * (shape == "hexahedron"))
        for dimension, name in ((3, "steel"), (3, "all & more"), (2, "inlet")):
            gmsh.model.addPhysicalGroup(dimension, [1], name=name)
        gmsh.model.mesh.generate(3)
        cells = gmsh.model.mesh.getElements(3)
        corners = cells[2][0].reshape(len(cells[1][0]), -1)
        gmsh.option.setNumber("Mesh.SecondOrderIncomplete", options.pop("is_incomplete", 0))
        gmsh.model.mesh.setOrder(order)
        if part_count := options.pop("part_count", 0):
            gmsh.option.setNumber("Mesh.PartitionCreateGhostCells", 1)
            gmsh.model.mesh.partition(part_count)
        for name, value in options.items():
            gmsh.option.setNumber(f"Mesh.{name}", value)
        yield corners
    finally:
        gmsh.finalize()


def convert_to_grid(path):
    from gpuspectral.formats.meshes.vtu import write_vtu

    source = read_mesh(FileRequest.of(path, "mesh", True, None, None), "dual", None, "cpu")
    write_vtu(path.with_name("out.vtu"), source, source.graph.names, {"degree": source.graph.degrees})
    return source.graph, read_grid(path.with_name("out.vtu"))


def assert_same_counts(graph, corners):
    assert (graph.n_vertices, graph.n_edges) == (len(corners), len(join_cells(corners, 3)))


@pytest.mark.parametrize(
    "options", [{}, {"SaveAll": 1}, {"SaveParametric": 1}, {"part_count": 3}, {"FirstNodeTag": 2**30}], ids=str
)
@pytest.mark.parametrize(("version", "binary"), [(2.2, 0), (2.2, 1), (4, 0), (4.1, 0), (4.1, 1), (4.2, 0), (4.2, 1)])
def test_every_msh_version(version, binary, options, tmp_path):
    with make_model(MshFileVersion=version, Binary=binary, **options) as corners:
        if "FirstNodeTag" in options:
            gmsh.model.mesh.renumberNodes()
        gmsh.write(str(path := tmp_path / "a.msh"))
    graph, grid = convert_to_grid(path)
    assert_same_counts(graph, corners)
    assert measure_volumes(grid).sum() == pytest.approx(1)
    if "part_count" not in options:
        assert list_edges(graph) == join_cells(corners, 3)
    if version > 4 or not options:
        assert grid.cell_data["all & more"].sum() == grid.cell_data["steel"].sum() == len(corners)


@pytest.mark.parametrize(("shape", "order"), [("tetra", 1), ("tetra", 2), ("wedge", 2), ("hexahedron", 2)])
@pytest.mark.parametrize("name", ["a.msh", "a.msh2", "a.msh4", "a.med", "a.cgns", "a.inp", "a.bdf", "a.vtk"])
def test_every_format_keeps_the_graph_and_the_volume(name, shape, order, tmp_path):
    with make_model(order, shape, is_incomplete=1) as corners:
        if not name.startswith("a.msh"):  # Gmsh would repeat the cells for each of their groups.
            gmsh.model.removePhysicalGroups([(3, 2)])
        gmsh.write(str(path := tmp_path / name))
    graph, grid = convert_to_grid(path)
    assert_same_counts(graph, corners)
    volumes = measure_volumes(grid)[graph.names]
    assert volumes.min() > 0 and volumes.sum() == pytest.approx(1, 1e-4)


@pytest.mark.parametrize(
    ("name", "order", "shape", "options"),
    [
        *(("a.msh", order, shape, {}) for order in (1, 2, 3) for shape in ("wedge", "hexahedron")),
        *(("a.bdf", 2, "tetra", {"BdfFieldFormat": field_format}) for field_format in (0, 2)),
        *((name, 2, shape, {}) for name in ("a.bdf", "a.inp") for shape in ("wedge", "hexahedron")),
        ("a.mesh", 2, "tetra", {}),
        ("a.mesh", 1, "wedge", {}),
        ("a.su2", 1, "hexahedron", {}),
    ],
)
def test_further_variants(name, order, shape, options, tmp_path):
    with make_model(order, shape, **options) as corners:
        gmsh.model.removePhysicalGroups([(3, 2)])
        gmsh.write(str(path := tmp_path / name))
    graph, grid = convert_to_grid(path)
    assert_same_counts(graph, corners)
    assert measure_volumes(grid).sum() == pytest.approx(1, 1e-4)


@pytest.mark.parametrize("binary", [0, 1])
@pytest.mark.parametrize(("name", "version"), [("a.msh", 2.2), ("a.msh", 4.1), ("a.msh", 4.2), ("a.med", 4.2)])
def test_a_field_on_the_nodes_is_kept(name, version, binary, tmp_path):
    with make_model(MshFileVersion=version, Binary=binary):
        tags, coordinates, _ = gmsh.model.mesh.getNodes()
        gmsh.view.addHomogeneousModelData(
            view := gmsh.view.add("height"), 0, "cube", "NodeData", tags, coordinates[2::3]
        )
        gmsh.option.setNumber("PostProcessing.Binary", binary)
        path = tmp_path / name
        if name == "a.med":
            gmsh.write(str(path))
        gmsh.view.write(view, str(path), append=name == "a.med")
    grid = convert_to_grid(path)[1]
    np.testing.assert_allclose(
        grid.point_data["height"],
        np.array([grid.GetPoint(index) for index in range(grid.GetNumberOfPoints())])[:, 2],
        atol=1e-12,
    )


@pytest.mark.parametrize("binary", [0, 1])
@pytest.mark.parametrize("suffix", ["msh", "msh2", "med", "cgns", "bdf", "mesh", "su2", "vtk", "stl", "off"])
def test_a_truncated_file_is_rejected_or_whole(suffix, binary, tmp_path, capfd):
    with make_model(Binary=binary, SaveAll=1):
        gmsh.write(str(path := tmp_path / f"a.{suffix}"))
    data, expected = path.read_bytes(), list_edges(gs.read_graph(path))
    for fraction in (0.55, 0.9) if suffix in ("med", "cgns", "vtk", "stl") else np.linspace(0.02, 0.98, 25):
        path.write_bytes(data[: int(fraction * len(data))])
        with contextlib.suppress(gs.GraphError):
            assert list_edges(gs.read_graph(path)) == expected and fraction > 0.8
    assert capfd.readouterr() == ("", "")


def test_no_script_is_run(tmp_path):
    script = f'Printf("ran") > "{tmp_path / "ran.txt"}";\n'
    with make_model() as corners:
        gmsh.write(str(tmp_path / "a.med"))
    for name in ("a.med.opt", "b.med", "b.cgns", "b.msh"):
        (tmp_path / name).write_text(script)
    assert_same_counts(gs.read_graph(tmp_path / "a.med"), corners)
    for name in ("b.med", "b.cgns", "b.msh"):
        with pytest.raises(gs.GraphError):
            gs.read_graph(tmp_path / name)
    assert not (tmp_path / "ran.txt").exists()


@pytest.mark.parametrize("binary", [0, 1])
@pytest.mark.parametrize("version", [2.2, 4.1, 4.2])
def test_a_field_on_the_cells_is_kept(version, binary, tmp_path):
    with make_model(MshFileVersion=version, Binary=binary) as corners:
        gmsh.model.removePhysicalGroups([(3, 2)])
        tags, expected = gmsh.model.mesh.getElements(3)[1][0], np.arange(3.0 * len(corners))
        gmsh.view.addHomogeneousModelData(view := gmsh.view.add("flux"), 0, "cube", "ElementData", tags, expected)
        gmsh.option.setNumber("PostProcessing.Binary", binary)
        gmsh.view.write(view, str(path := tmp_path / "a.msh"))
    graph, grid = convert_to_grid(path)
    np.testing.assert_array_equal(np.array(grid.cell_data["flux"])[graph.names].ravel(), expected)
