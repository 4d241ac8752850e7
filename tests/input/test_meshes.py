"""``mesh_graph`` against a comparison of every pair of cells."""

import itertools

import numpy as np
import pytest

import gpuspectral as gs
from gpuspectral.backends.devices import open_gpu as working_gpu
from gpuspectral.graphs import overlaps
from tests.meshes import join_cells, join_nodes, list_edges, stack_cubes, triangulate

meshio = pytest.importorskip("meshio")

POINTS, TETRAHEDRA, SKIN = triangulate(30, 3)


@pytest.mark.parametrize("widths", [(3,), (4,), (8,), (10,), (2, 5, 4, 5), (8, 3, 20)])
@pytest.mark.parametrize("n_common", [1, 2, 3])
def test_random_cells_with_repeated_nodes(widths, n_common, device, monkeypatch):
    monkeypatch.setattr(overlaps, "PAIRS_AT_A_TIME", 100)
    generator = np.random.default_rng(n_common)
    blocks = [generator.integers(0, 3 * max(widths), (12, width)) for width in widths]
    cells = list(itertools.chain(*blocks))
    graph = gs.mesh_graph(blocks, n_common=n_common, device=device)
    assert graph.n_vertices == len(cells) and not graph.weighted
    assert list_edges(graph) == join_cells(cells, n_common, is_like_metis=True)
    assert list_edges(gs.mesh_graph(blocks, kind="nodal", device=device), by_name=True) == join_nodes(cells)


def test_keys_that_span_several_digits(device):
    generator = np.random.default_rng(0)
    cells = generator.permutation(2000).reshape(-1, 10)
    altered = cells.copy()
    altered[np.arange(200), generator.integers(0, 10, 200)] = 2000 + np.arange(200)
    altered[::2, :2] = 3000 + np.arange(200).reshape(-1, 2)
    expected = join_cells([*cells, *altered], 9)
    assert list_edges(gs.mesh_graph([cells, altered], n_common=9, device=device)) == expected and len(expected) == 100


@pytest.mark.parametrize("renumber", [lambda n: n + 1, lambda n: 10**15 * n.astype(np.uint64), lambda n: 2.0 * n])
def test_numbering_may_start_anywhere_and_have_gaps(renumber, device):
    cells = renumber(TETRAHEDRA)
    assert list_edges(gs.mesh_graph(cells, n_common=3, device=device)) == join_cells(TETRAHEDRA, 3)
    nodal = gs.mesh_graph(cells, kind="nodal", device=device)
    assert nodal.names.tolist() == np.unique(cells).tolist() and list_edges(nodal) == join_nodes(TETRAHEDRA)


def test_only_the_highest_dimension_counts(device):
    blocks = [("vertex", [[30]]), ("tetra", TETRAHEDRA[:9]), ("triangle", SKIN), ("tetra", TETRAHEDRA[9:])]
    mesh = meshio.Mesh(np.vstack([POINTS, [2, 2, 2]]), [*blocks, ("line", [[0, 30]])])
    graph = gs.mesh_graph(mesh, device=device)
    assert list_edges(graph) == join_cells(TETRAHEDRA, 3)
    assert graph.names.tolist() == [*range(1, 10), *range(10 + len(SKIN), 1 + len(SKIN) + len(TETRAHEDRA))]
    assert list_edges(gs.mesh_graph(mesh, kind="nodal", device=device)) == join_nodes(TETRAHEDRA)


@pytest.mark.parametrize(("cell_type", "dimension", "face_nodes"), [("triangle6", 2, 3), ("tetra10", 3, 6)])
def test_second_order_cells_are_joined_by_faces(cell_type, dimension, face_nodes, device):
    corners = triangulate(25, dimension)[1]
    ends = np.sort(corners[:, list(itertools.combinations(range(dimension + 1), 2))])
    cells = np.hstack([corners, 25 * (ends[..., 0] + 1) + ends[..., 1]])
    expected = join_cells(corners, dimension)
    assert list_edges(gs.mesh_graph({cell_type: cells}, device=device)) == expected
    assert list_edges(gs.mesh_graph({cell_type: cells}, n_common=face_nodes, device=device)) == expected


def test_hexahedra_of_each_order(device):
    cubes, nodes = stack_cubes(3), np.arange(7**3).reshape(7, 7, 7)
    origins = itertools.product(range(0, 6, 2), repeat=3)
    unordered = np.array([nodes[x : x + 3, y : y + 3, z : z + 3].ravel() for x, y, z in origins])
    expected = join_cells(cubes, 4)
    assert len(expected) == 54
    for cells in ({"hexahedron": cubes}, {"hexahedron20": np.pad(cubes, [(0, 0), (0, 12)])}, unordered):
        assert list_edges(gs.mesh_graph(cells, device=device)) == expected


def test_mixed_solids(device):
    """Each cube stays whole, or is cut into wedges, pyramids or tetrahedra, whether or not the faces conform."""
    splits = [
        ("hexahedron", [range(8)]),
        ("wedge", [(0, 1, 2, 4, 5, 6), (0, 2, 3, 4, 6, 7)]),
        ("pyramid", [(0, 1, 2, 3, 6), (0, 1, 5, 4, 6), (0, 3, 7, 4, 6)]),
        ("tetra", [(0, 1, 2, 6), (0, 2, 3, 6), (0, 3, 7, 6), (0, 7, 4, 6), (0, 4, 5, 6), (0, 5, 1, 6)]),
    ]
    blocks = [(name, cube[np.array(pieces)]) for cube, (name, pieces) in zip(stack_cubes(3), itertools.cycle(splits))]
    cells = [cell for _, block in blocks for cell in block]
    assert list_edges(gs.mesh_graph(blocks, device=device)) == join_cells(cells, 3)


def test_collapsed_hexahedra_share_a_triangle_but_not_an_edge(device):
    cells = [[0, 1, 2, 2, 3, 4, 5, 5], [4, 5, 3, 3, 6, 7, 8, 8], [9, 10, 2, 2, 11, 12, 5, 5]]
    assert list_edges(gs.mesh_graph({"hexahedron": cells}, device=device)) == {(0, 1)}


def test_polygons_and_an_edge_of_three_cells(device):
    blocks = [("polygon", [[0, 1, 2, 3, 4]]), ("quad", [[1, 0, 5, 6], [2, 7, 4, 8]]), ("triangle", [[0, 1, 9]])]
    assert list_edges(gs.mesh_graph(blocks, device=device)) == {(0, 1), (0, 3), (1, 3)}


@pytest.mark.parametrize(("width", "n_common"), [(3, None), (4, 3), (8, 4)])
def test_hub_nodes_cost_nothing(width, n_common):
    """In this fan, comparing the cells around a hub would take twenty billion steps."""
    m, n_hubs = 200_000, width // 2
    rim = n_hubs + np.arange(m)[:, None] * (1 + (width == 8)) + np.arange(width - n_hubs)
    graph = gs.mesh_graph(np.hstack([np.tile(np.arange(n_hubs), (m, 1)), rim])[:, width == 8 :], n_common=n_common)
    assert graph.n_edges == m - 1


def test_answer_too_large_for_memory_is_refused():
    with pytest.raises(gs.GraphError, match="1,000,000 cells meet in one place"):
        gs.mesh_graph(np.column_stack([np.zeros(10**6, int), np.arange(1, 10**6 + 1)]))


@pytest.mark.parametrize(("cells", "n_common"), [([[0, 0, 0]], 2), ([range(8)], 4), ([[0] * 8] * 2, 4), ([[0]], 1)])
def test_no_edges(cells, n_common, device):
    assert gs.mesh_graph([list(cell) for cell in cells], n_common=n_common, device=device).n_edges == 0


def test_graph_is_where_the_cells_are(gpu):
    graph = gs.mesh_graph([("tetra", working_gpu().put(TETRAHEDRA))])
    assert graph.device == "cuda:0" and list_edges(graph) == join_cells(TETRAHEDRA, 3)
    with pytest.raises(gs.GraphError, match="cell 0 has the node -1"):
        gs.mesh_graph(working_gpu().put(np.array([[0, 1, -1]])))


def test_tensor():
    cells = pytest.importorskip("torch").tensor(TETRAHEDRA)
    assert list_edges(gs.mesh_graph([cells[:5], cells[5:]], n_common=3)) == join_cells(TETRAHEDRA, 3)


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ([[0, 1, 2], [1, 2, -1]], {}, "cell 1 has the node -1"),
        ([[0, 1, 2.5]], {}, "cell 0 has the node 2.5"),
        ([[0, 1, np.nan]], {}, "the node nan"),
        (np.array([[0, 1, 2**63]], np.uint64), {}, "the node 9223372036854775808"),
        (meshio.Mesh(np.eye(3), [("triangle", [[1, 2, 3]])]), {}, "the node 3.* 3 points"),
        ([[0, 1, 2], [1, 2, 3, 4]], {}, "rectangular"),
        (np.arange(3), {}, "a row of node numbers for each cell"),
        ([], {}, "no cells"),
        ("part.msh", {}, "read_graph"),
        ({"brick": [[0, 1, 2]]}, {}, "'brick' is unknown"),
        ({"tetra10": TETRAHEDRA}, {}, "has 10 nodes, but these have 4"),
        ({"polyhedron4": [[[0, 1, 2]]]}, {}, "polyhedra"),
        ({"vertex": [[0], [1]]}, {}, "only points"),
        ([("tetra", TETRAHEDRA), SKIN], {}, "others have none"),
        (TETRAHEDRA, {}, "n_common=3 for tetrahedra, or n_common=2 for quadrilaterals"),
        ([TETRAHEDRA, SKIN], {}, "3 or 4 nodes.*pass n_common"),
        (TETRAHEDRA, {"n_common": 0}, "at least 1"),
        (TETRAHEDRA, {"n_common": 3, "kind": "nodal"}, "only to the dual"),
        (TETRAHEDRA, {"kind": "primal"}, "kind must be"),
    ],
)
def test_bad_input(cells, options, message):
    with pytest.raises(ValueError, match=message):
        gs.mesh_graph(cells, **options)


@pytest.mark.parametrize("block", [("tetra", TETRAHEDRA), meshio.CellBlock("tetra", TETRAHEDRA)])
def test_one_typed_block_needs_no_list(block):
    assert list_edges(gs.mesh_graph(block)) == join_cells(TETRAHEDRA, 3)
