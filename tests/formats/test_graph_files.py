"""The formats that have a specification, and the limits that all share."""

import gzip
import io
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import scipy.sparse as sp

from gpuspectral import GraphError, read_graph
from gpuspectral.formats import files
from tests.formats.oracles import edges_of

BANNER = "%%MatrixMarket matrix "
PLAIN, WEIGHTED = {(1, 2): 1, (2, 4): 1}, {(1, 2): 5, (2, 4): 7}  # vertex 3 is isolated
GML_EDGES = "edge [ source 1 target 2 value 2 ] edge [ source 1 target 2 value 3 ] edge [ source 4 target 2 value 7 ]"
VALID = [
    ("g.graph", "% c\r\n4 2\r\n 2\r\n1\t4 \r\n\r\n% c\r\n2\r\n\r\n% end", PLAIN, None),
    ("one-way.graph", "4 2 0\n2\n4\n\n\n", PLAIN, None),
    ("g.graph", "4 2 1\n2 5\n1 5 4 7\n\n2 7\n", WEIGHTED, None),
    ("g.metis", "4 2 10\n9 2\n8 1 4\n7\n6 2\n", PLAIN, [9, 8, 7, 6]),
    ("g.graph", "4 2 100\n9 2\n8 1 4\n7\n6 2\n", PLAIN, None),
    ("g.graph", "4 2 111\n1 9 2 5\n1 8 1 5 4 7\n1 7\n1 6 2 7\n", WEIGHTED, [9, 8, 7, 6]),
    ("g.mgraph", "4 2 010 2\n9 1 2\n8 2 1 4\n7 3\n6 4 2\n", PLAIN, [[9, 1], [8, 2], [7, 3], [6, 4]]),
    ("g.mtx", BANNER + "coordinate pattern symmetric\n% c\n4 4 3\n2 1\n4 2\n3 3\n", PLAIN, None),
    ("g.mtx", BANNER + "coordinate integer general\n4 4 3\n1 2 5\n2 1 4\n4 2 7", WEIGHTED, None),
    ("both-halves.mtx", BANNER + "coordinate real symmetric\n4 4 3\n1 2 5\n2 1 5\n4 2 .7e1\n", WEIGHTED, None),
    ("g.mtx", BANNER + "array real symmetric\n4 4\n" + "\n".join("0500007000"), WEIGHTED, None),
    ("g.gr", "c roads\np sp 4 3\na 1 2 5\na 2 1 5\nc more\na 2 4 7\n", WEIGHTED, None),
    ("g.col", "p edge 4 2\ne 1 2\ne 2 4\n", PLAIN, None),
    ("pace.gr", "p tw 4 2\n1 2\n2 4\n", PLAIN, None),
    ("noted.graph", "4 2 0011 % sizes\n9 2 5 % first\n8 1 5 4 7\n7\n6 2 7\n", WEIGHTED, [9, 8, 7, 6]),
    ("g.clq", "p edge 4 2\nn 1 9\nn 4 6\ne 1 2\ne 2 4\n", PLAIN, [9, 1, 1, 6]),
    ("flow.dimacs", "p max 4 2\nn 1 s\nn 4 t\na 1 2 5\na 2 4 7\n", WEIGHTED, None),
    ("lists.net", "*Vertices 4\n*Edgeslist\n2 1 4\n", PLAIN, None),
    ("matrix.net", "*Vertices 4\n*Matrix\n0 5 0 0\n5 0 0 7\n0 0 0 0\n0 7 0 0\n", WEIGHTED, None),
    ("mixed.net", "*Vertices 4\n*Arcs\n2 4 7\n*Edges\n1 2 2\n2 1 3\n", WEIGHTED, None),
    (
        "powers.gml",
        "graph [ # c\n node [ id 4 ] node [ id 3 ] node [ id 2 ] node [ id 1 graphics [ x 1 ] ] "
        "edge [ source 1 target 2 weight 500000e-05 ] edge [ source 2 target 4 weight 7 ] ]",
        WEIGHTED,
        None,
    ),
    (
        "nested.graphml",
        '<graphml><key id="w" for="all" attr.name="weight"><default>7</default></key><graph><node id="3"><graph>'
        '<node id="2"/><node id="4"/><edge source="2" target="4"/></graph></node><node id="1"/>'
        '<edge source="1" target="2"><data key="w">5</data></edge></graph></graphml>',
        WEIGHTED,
        None,
    ),
    ("g.gml", f'Creator "x"\ngraph [ {"node [ id %d ] " * 4 % (1, 2, 3, 4)} {GML_EDGES} ]', WEIGHTED, None),
    ("g.net", '% c\r\n*Vertices 4\r\n1 "a"\r\n2 "a"\r\n*Arcs\r\n*Edges\r\n1 2 5\r\n2 4 7 c Red\r\n', WEIGHTED, None),
    (
        "g.graphml",
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns"><key id="w" for="edge" attr.name="weight" '
        'attr.type="double"><default>5</default></key><graph edgedefault="undirected"><node id="3"/>'
        '<edge source="1" target="2"/><edge source="2" target="4"><data key="w">7</data></edge></graph></graphml>',
        WEIGHTED,
        None,
    ),
]


@pytest.mark.parametrize(("name", "text", "edges", "vertex_weights"), VALID, ids=[case[0] for case in VALID])
def test_valid_file(name, text, edges, vertex_weights, save):
    for path in (save(name, text), save(name + ".gz", gzip.compress(text.encode()))):
        graph = read_graph(path)
        assert graph.names.tolist() == [1, 2, 3, 4]
        assert edges_of(graph) == edges
        assert np.array_equal(graph.vertex_weights, vertex_weights)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.net", '*Vertices 2\n1 "New York" 0.1 0.2\n2 Oslo\n*Edges\n1 2\n'),
        ("g.gml", 'graph [ node [ id 0 label "New York" ] node [ id 1 label "Oslo" ] edge [ source 0 target 1 ] ]'),
    ],
)
def test_labels_become_names(name, text, save):
    assert edges_of(read_graph(save(name, text))) == {("New York", "Oslo"): 1}


def test_a_two_mode_matrix_in_pajek(save):
    assert edges_of(read_graph(save("g.net", "*Vertices 3 1\n*Matrix\n4 2\n"))) == {(1, 2): 4, (1, 3): 2}


def test_negative_entries_offer_magnitudes(save):
    path = save("g.mtx", BANNER + "coordinate real symmetric\n2 2 2\n1 1 4\n\n2 1 -3\n")
    with pytest.raises(GraphError, match=r"line 5.*abs"):
        read_graph(path)
    assert edges_of(read_graph(path, weights="abs")) == {(1, 2): 3}


@pytest.mark.parametrize(
    ("name", "text", "clue"),
    [
        ("g.graph", "2000000000 4\n2\n1 3\n", "line 1: the header promises 2,000,000,000 vertices"),
        ("g.graph", "3 2\n2\n% c\n1 9\n2\n", "line 4: vertex 9 is outside the range 1 to 3"),
        ("g.graph", "2 1\n1\n0\n", "line 3: vertex 0"),
        ("g.graph", "2 1\n2\nx\n", "line 3: the vertex 'x'"),
        ("g.graph", "2 1\n2\n1\n1\n", "line 4: more lines"),
        ("g.graph", "2 1 1\n2 5\n1\n", "line 3.*no weight"),
        ("g.graph", "2 1 1\n2 -5\n1 -5\n", "line 2.*negative"),
        ("g.graph", "3 5\n2\n1\n\n", "promises 5 edges"),
        ("g.graph", "a b\n", "line 1.*format='edgelist'"),
        ("g.mtx", "1 2\n", "line 1.*banner"),
        ("g.mtx", BANNER + "coordinate real general\n3 3 9000000000\n1 2 1\n", "line 2: the header promises"),
        ("g.mtx", BANNER + "array real general\n900000 900000\n1\n", "line 2: the header promises"),
        ("g.mtx", BANNER + "coordinate real general\n2000000000 2000000000 1\n1 2 1\n", "limit"),
        ("g.mtx", BANNER + "coordinate real general\n2 3 1\n1 2 1\n", "square"),
        ("g.mtx", BANNER + "coordinate real general\n2 2 1\n1 2 1,5\n", "line 3"),
        ("g.mtx", BANNER + "coordinate real general\n2 2 1\n1 3 1\n", "line 3"),
        ("g.mtx", BANNER + "coordinate pattern general\n2 2 1\n1 2 4\n", "line 3"),
        ("g.gr", "p sp 3 5\na 1 2 1\n", "promises 5 edges"),
        ("g.gr", "p sp 2000000000 1\na 1 2 1\n", "limit"),
        ("g.gr", "p sp 3 2\na 1 2 1\na 2 3\n", "line 3"),
        ("g.net", "*Vertices 2000000000\n", "limit"),
        ("g.net", "*Vertices 2\n*Edges\n1 2 heavy\n", "line 3"),
        ("g.net", "*Vertices 3\n*Partition x\n1\n", "line 2"),
        ("g.net", "*Vertices 2\n*Edges\n1 3\n", "line 3: an end is not among the 2"),
        ("g.net", "*Vertices 2\n*Matrix\n0 1\n", "has 1 rows, not 2"),
        ("g.graph", "12 2\n2\n1 12" + "\n" * 10 + "1", "line 13.*cut short"),
        ("g.graph", "2 1 1\n2 25\n1 2", "line 3.*cut short"),
        ("g.mtx", BANNER + "coordinate real general\n2 2 1\n1 2 1.5e", "line 3"),
        ("g.gml", "graph [ node [ id 1 ] edge [ source 1 target 2 ] ]", "not among the 1 vertices"),
        ("g.gml", "graph [ node [", "not a valid gml"),
        ("g.graphml", "<graphml>", "not a valid graphml.*line 1"),
        ("g.npz", "text", "not a valid .npz"),
        ("g.parquet", "text", "not a valid Parquet"),
        ("g.txt.gz", gzip.compress(b"1 2\n", mtime=0)[:-4], "not a whole .gz"),
        ("g.xlsx", "PK", "save its table as CSV"),
    ],
    ids=lambda value: repr(value[-20:]),
)
def test_fault_is_named_with_its_file_and_line(name, text, clue, save):
    with pytest.raises(GraphError, match=f"{name}.*{clue}"):
        read_graph(save(name, text))


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "dia", "bsr"])
def test_scipy_npz(layout, tmp_path):
    sp.save_npz(tmp_path / "g.npz", sp.coo_array([[0, 2, 0], [0, 0, 3], [0, 0, 0]]).asformat(layout))
    assert edges_of(read_graph(tmp_path / "g.npz")) == {(0, 1): 2, (1, 2): 3}


def test_pickles_are_refused(tmp_path):
    np.savez(tmp_path / "g.npz", data=np.array([{}]))
    np.save(tmp_path / "g.npy", np.array([{}]))
    for name in ("g.npz", "g.npy"):
        with pytest.raises(GraphError, match="pickled"):
            read_graph(tmp_path / name)


def test_npz_member_that_promises_too_much(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    with zipfile.ZipFile(tmp_path / "g.npz", "w") as archive:
        archive.writestr("data.npy", header.getvalue())
    with pytest.raises(GraphError, match="promises the shape"):
        read_graph(tmp_path / "g.npz")


def test_size_limits(save, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "FREE_EXPANSION_BYTES", 1000)
    np.savez_compressed(tmp_path / "g.npz", data=np.zeros(10**6))
    for path in (save("g.txt.gz", gzip.compress(b"1 2\n" * 10**6)), tmp_path / "g.npz"):
        with pytest.raises(GraphError, match="200 times"):
            read_graph(path)
    monkeypatch.setattr(files, "MAX_BYTES", 3)
    with pytest.raises(GraphError, match="limit"):
        read_graph(save("g.txt", "1 2\n"))


def test_options_that_do_not_apply_are_refused(save):
    path = save("g.txt", "2 1\n2\n1\n")
    assert read_graph(path, format="metis").n_edges == 1
    for options in ({"weights": "cost"}, {"header": True}):
        with pytest.raises(GraphError, match="metis"):
            read_graph(path, format="metis", **options)


def test_import_loads_no_table_parser():
    code = "import sys, gpuspectral.formats; sys.exit('pyarrow' in sys.modules or 'pandas' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
