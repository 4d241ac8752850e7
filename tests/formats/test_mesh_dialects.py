"""Mesh files with the features that their own programs use. Most hold a 2 x 2 grid of quadrilaterals."""

import concurrent.futures
import subprocess
import sys

import numpy as np
import pytest

import gpuspectral as gs
from gpuspectral.formats.meshes import worker
from gpuspectral.formats.meshes.readers import load_mesh
from tests.meshes import join_cells, list_edges

POINTS = np.array([(x, y, 0) for y in range(3) for x in range(3)])
QUADS = np.array([(0, 1, 4, 3), (1, 2, 5, 4), (3, 4, 7, 6), (4, 5, 8, 7)])
EDGES = join_cells(QUADS, 2)


def format_rows(template, rows):
    """``template`` gets each row's number from 1, and then its values."""
    return "".join(template.format(number, *row) + "\n" for number, row in enumerate(rows, 1))


XYZ, COUNTED_QUADS = format_rows("{1} {2} {3}", POINTS), format_rows("4 {1} {2} {3} {4}", QUADS)
NODES = "*Node, nset=all\n" + format_rows("{}, {}., {}.", POINTS)
ELEMENTS = format_rows("{}, {}, {}, {}, {}", QUADS + 1)
VTK_HEADER = "# vtk DataFile Version 3.0\ngrid\nASCII\nDATASET "
FILES = {
    "comment.inp": f"** Gr\xf6\xdfe\n{NODES}*ELEMENT, TYPE=cpe4r,\n ELSET=a\n"
    + ELEMENTS.replace("\n3,", "\n** second row\n3,").replace(", 5,", ",\n5,")
    + "*Element Output\nS, E\n",
    "free.bdf": format_rows("GRID,{},,{}.,{}.,1.-3", POINTS)
    + format_rows("cquad4\t{}\t1\t{}\t{}\t{}\t{}\t0.0 $ shell", QUADS + 1)
    + "ENDDATA\n",
    "seams.obj": format_rows("v {1} {2} {3}", POINTS)
    + "vt 0 0\nvn 0 0 1\ng top\n"
    + format_rows("f {1}/{0}/1 {2}/{0}/1 \\\n{3}//1 {4}", QUADS - 9),
    "colours.off": "COFF 9 4 0 # counts\n"
    + XYZ.replace("\n", " 1 1 1 1\n")
    + COUNTED_QUADS.replace("\n", " .5 .5 1\n"),
    "texture.ply": "ply\nformat ascii 1.0\nelement vertex 9\nproperty float x\nproperty float y\nproperty float z\n"
    "element face 4\nproperty list uchar int vertex_indices\nproperty list uchar float texcoord\nend_header\n"
    + XYZ
    + format_rows("4 {1} {2} {3} {4} 8 0 0 1 0 1 1 0 .{0}", QUADS),
    "surface.vtk": f"{VTK_HEADER}POLYDATA\nPOINTS 9 float\n{XYZ}POLYGONS 4 20\n{COUNTED_QUADS}",
    "pixels.vtk": f"{VTK_HEADER}STRUCTURED_POINTS\nDIMENSIONS 3 3 1\nSPACING 1 1 1\nORIGIN 0 0 0\n",
    "plain.xmf": '<Xdmf><Domain><Grid Name="grid"><Topology TopologyType="Quadrilateral" NumberOfElements="4">'
    f'<DataItem Format="XML" NumberType="Int" Dimensions="4 4">{format_rows("{1} {2} {3} {4}", QUADS)}</DataItem>'
    f'</Topology><Geometry GeometryType="XYZ"><DataItem Format="XML" Dimensions="9 3">{XYZ}</DataItem></Geometry>'
    "</Grid></Domain></Xdmf>",
    "bamg.mesh": f'MeshVersionFormatted 0\nDimension\n2\nIdentifier\n"G=a.mesh;1, Edges 7"\nVertices\n9\n{XYZ}'
    f"Quadrilaterals\n4\n{format_rows('{1} {2} {3} {4} 0', QUADS + 1)}SubDomainFromGeom\n1\n2 1 1 0\nEnd\n",
    "markers.su2": f"% grid\nNDIME= 2\nNELEM= 4\n{format_rows('9 {1} {2} {3} {4} {0}', QUADS)}NPOIN= 9 9\n{XYZ}"
    "NMARK= 1\nMARKER_TAG= wall\nMARKER_ELEMS= 1\n3 0 1\n",
    "faces.vol": f"mesh3d\ndimension\n2\n\nsurfaceelements\n4\n{format_rows('1 1 0 0 4 {1} {2} {3} {4}', QUADS + 1)}"
    f"points\n9\n{XYZ}materials\n1\n1 default\nface_transparencies\n1\n1 1\nendmesh\n",
}


@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
@pytest.mark.parametrize("name", FILES)
def test_grid(name, line_ending, save):
    graph = gs.read_graph(save(name, FILES[name].replace("\n", line_ending).encode("latin-1")))
    assert graph.n_vertices == 4 and list_edges(graph) == EDGES


@pytest.mark.parametrize("name", [name for name in FILES if not name.endswith((".inp", ".obj"))])
def test_a_file_without_its_last_lines_is_rejected(name, save):
    with pytest.raises(gs.GraphError, match=r"truncated|damaged"):
        gs.read_graph(save(name, "".join(FILES[name].splitlines(keepends=True)[: -3 if "pixels" in name else -1])))


def test_abaqus_instances_have_their_own_nodes_and_placement(save):
    save("nodes.inc", NODES)
    part = f"*Part, name=A\n*Include, input=nodes.inc\n*Element, type=S4R\n{ELEMENTS}*End Part\n"
    assembly = (
        "*Assembly, name=M\n*Instance, name=I, part=A\n*End Instance\n"
        "*Instance, name=J, part=a\n10., 0., 0.\n10., 0., 0., 10., 0., 1., 90.\n*End Instance\n"
        "*Element, type=CONN3D2\n1, I.9, J.1\n*Elset, elset=top, instance=J, generate\n3, 999999999, 1\n"
    )
    path = save("a.inp", f"{part}{assembly}*End Assembly\n")
    assert list_edges(gs.read_graph(path)) == EDGES | {(first + 4, second + 4) for first, second in EDGES}
    mesh = load_mesh(path)
    np.testing.assert_allclose(mesh.points[9:], np.c_[10 - POINTS[:, 1], POINTS[:, 0], POINTS[:, 2]], atol=1e-12)
    assert mesh.cell_sets["top"].tolist() == [6, 7] and mesh.groups[-1].nodes.tolist() == [[8, 9]]
    with pytest.raises(gs.GraphError, match=r"lacks \*END ASSEMBLY"):
        gs.read_graph(save("a.inp", part + assembly))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.msh", '(0 "grid")\n(2 2)\n(10 (0 1 9 0 2))\n', "Fluent.*export the mesh"),
        ("a.msh", "$NOD\n0\n$ENDNOD\n", "version 1 .*convert"),
        ("a.msh", "$MeshFormat\n5.0 0 8\n$EndMeshFormat\n", "version 5 .*convert"),
        ("a.inp", f"{NODES}*Element, type=U1\n{ELEMENTS}", "type 'U1' is not supported"),
        ("a.inp", f"{NODES}*Element, type=S4\n{ELEMENTS}*Elgen\n1, 2\n", r"\*ELGEN is not supported"),
        ("a.inp", "*Include, input=a.inp\n", "includes itself"),
        ("a.inp", "*Include, input=b.inp\n", "needs the file 'b.inp'"),
        ("a.ele", "1 4 0\n1 1 2 3 4\n", "needs the file 'a.node'"),
        ("a.vtk", f"{VTK_HEADER}POLYDATA\nPOINTS 9 float\n{XYZ}TRIANGLE_STRIPS 1 5\n4 0 1 3 4\n", "Triangulate"),
        ("a.vtk", f"{VTK_HEADER}STRUCTURED_POINTS\nDIMENSIONS 999 999 999\nSPACING 1 1 1\nORIGIN 0 0 0\n", "200 times"),
    ],
)
def test_unsupported_files_are_named(name, text, message, save):
    with pytest.raises(gs.GraphError, match=message):
        gs.read_graph(save(name, text))


def test_triangle_and_tetgen_number_from_0_or_1(save):
    triangles = np.vstack([QUADS[:, :3], QUADS[:, [0, 2, 3]]])
    for first in (0, 1):
        save("a.1.node", "9 2 0 1 # points\n" + format_rows("{1} {2} {3} 7", np.c_[np.arange(9) + first, POINTS]))
        path = save("a.1.ele", "8 3 0\n" + format_rows("{} {} {} {}", triangles + first))
        assert list_edges(gs.read_graph(path)) == join_cells(triangles, 2)


@pytest.mark.parametrize("element_type", ["QUAD4", "SHELL4", "quad"])
def test_exodus(element_type, tmp_path):
    netcdf = pytest.importorskip("netCDF4")
    with netcdf.Dataset(path := tmp_path / "a.e", "w", format="NETCDF3_64BIT_OFFSET") as dataset:
        for name, size in {"num_nodes": 9, "cell": 1, "corner": 4}.items():
            dataset.createDimension(name, size)
        for number, cell in zip((1, 2, 3, 10), QUADS):
            block = dataset.createVariable(f"connect{number}", "i4", ("cell", "corner"))
            block.elem_type, block[:] = element_type, cell + 1
        for name, values in zip(("coordx", "coordy"), POINTS.T):
            dataset.createVariable(name, "f8", ("num_nodes",))[:] = values
    assert list_edges(gs.read_graph(path)) == EDGES
    path.write_bytes(path.read_bytes()[:-170])
    with pytest.raises(gs.GraphError):
        gs.read_graph(path)


def test_the_pieces_of_a_vtu_file_are_joined(save):
    piece = (
        '<Piece NumberOfPoints="4" NumberOfCells="1"><Points><DataArray type="Float32" NumberOfComponents="3" '
        'format="ascii">{}</DataArray></Points><Cells><DataArray type="Int32" Name="connectivity" format="ascii">'
        '0 1 2 3</DataArray><DataArray type="Int32" Name="offsets" format="ascii">4</DataArray>'
        '<DataArray type="UInt8" Name="types" format="ascii">9</DataArray></Cells></Piece>'
    )
    pieces = "".join(piece.format(format_rows("{1} {2} {3}", POINTS[cell])) for cell in QUADS)
    text = f'<VTKFile type="UnstructuredGrid" version="0.1"><UnstructuredGrid>{pieces}</UnstructuredGrid></VTKFile>'
    assert list_edges(gs.read_graph(save("a.vtu", text))) == EDGES


def test_cells_that_share_no_nodes_are_warned_of(save):
    faces = format_rows("f {1} {2} {3}", np.arange(1, 61).reshape(-1, 3))
    with pytest.warns(UserWarning, match="only 0 pairs of the 20 cells"):
        gs.read_graph(save("a.obj", "v 0 0 0\n" * 60 + faces))


def test_threads_keep_the_standard_streams(save):
    path, streams = save("a.vtk", FILES["surface.vtk"]), (sys.stdout, sys.stderr)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert {graph.n_edges for graph in pool.map(gs.read_graph, [path] * 40)} == {4}
    assert (sys.stdout, sys.stderr) == streams


def test_a_reader_that_times_out_is_replaced(save, monkeypatch):
    path = save("a.vtk", FILES["surface.vtk"])
    worker._get_worker(worker.os.getpid()).stop()
    with monkeypatch.context() as patch, pytest.raises(gs.GraphError, match="ran for over"):
        patch.setattr(worker, "MIN_TIMEOUT_SECONDS", 0)
        gs.read_graph(path)
    assert gs.read_graph(path).n_edges == 4


def test_a_missing_library_is_named(save, tmp_path):
    (tmp_path / "netCDF4.py").write_text("raise ImportError('absent')")
    program = "import sys, gpuspectral as gs; sys.path.insert(0, sys.argv[1]); gs.read_graph(sys.argv[2])"
    finished = subprocess.run(
        [sys.executable, "-c", program, tmp_path, save("a.e", "x")], capture_output=True, text=True
    )
    assert "needs netCDF4" in finished.stderr and "gpuspectral[mesh]" in finished.stderr


def test_xdmf_grids_that_include_the_mesh_are_its_data(save):
    text = FILES["plain.xmf"].replace("<Xdmf>", '<Xdmf xmlns:xi="https://www.w3.org/2001/XInclude">')
    field = (
        """<Grid Name="u"><xi:include xpointer="xpointer(/Xdmf/Domain/Grid[1]/*[self::Topology or self::Geometry])"/>"""
        '<Attribute Name="u" Center="Cell"><DataItem Format="XML" Dimensions="4">5 6 7 8</DataItem></Attribute></Grid>'
    )
    mesh = load_mesh(save("a.xdmf", text.replace("</Domain>", f"{field}</Domain>")))
    assert (len(mesh.points), mesh.cell_count, mesh.cell_data["u"].tolist()) == (9, 4, [5, 6, 7, 8])


@pytest.mark.parametrize(("name", "end"), [("texture.ply", "4 4 5 8"), ("seams.obj", "-4/4/1 ")])
def test_a_file_that_ends_within_its_last_face_is_rejected(name, end, save):
    with pytest.raises(gs.GraphError, match="truncated"):
        gs.read_graph(save(name, FILES[name][: FILES[name].rindex(end) + len(end)]))


def test_nastran_line_elements_of_every_layout(save):
    elements = "CBAR,1,1,1,2,0.,0.,1.\nCONROD,2,2,3,7,1.5\nCBUSH,3,RUBBER,3\nENDDATA\n"
    graph = gs.read_graph(save("a.bdf", format_rows("GRID,{},,{}.,{}.,0.", POINTS) + elements))
    assert list_edges(graph) == {(0, 1), (1, 2)}


def test_nastran_coordinate_systems_are_applied(save):
    systems = "".join(
        f"CORD2{kind},{number},{parent},{x}.,0.,0.,{x}.,0.,1.\n,{x + 1}.,0.,0.\n"
        for kind, number, parent, x in (("R", 1, "", 10), ("C", 2, 1, 0), ("S", 3, 0, 0))
    )
    grids = "GRDSET,,1\nGRID,1,,1.,2.,3.\nGRID,2,2,2.,90.,5.\nGRID,3,3,2.,90.,180.\nGRID,4,0,1.,2.,3.\n"
    mesh = load_mesh(save("a.bdf", f"{systems}{grids}CQUAD4,1,1,1,2,3,4\nENDDATA\n"))
    np.testing.assert_allclose(mesh.points, [[11, 2, 3], [10, 2, 5], [-2, 0, 0], [1, 2, 3]], atol=1e-12)
