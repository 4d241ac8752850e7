"""Shares of a file give what one process reads, and writing is whole. ``test_ranks.py`` starts these on every rank."""

import gzip
import json

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv, parquet

import gpuspectral as gs
from gpuspectral.backends.mpi.communicator import Communicator
from gpuspectral.cli import main
from gpuspectral.distributed import read_graph
from tests.distributed.sharing import IS_LAST, WORLD, joined
from tests.graphs import beside, cut_of, lattice, no_edges, reweighted

RNG = np.random.default_rng(0)
ENDS, WEIGHTS = RNG.integers(1, 400, (2, 1500)), RNG.integers(0, 9, 1500) / 2
MESH = beside(no_edges(2), reweighted(lattice(30, 20), lambda m: RNG.integers(1, 5, m).astype(float)), no_edges(3))


@pytest.fixture
def folder(tmp_path):
    return WORLD.bcast(tmp_path)


def made(path, content):
    """``path``, once rank 0 has written a text, a table or a graph to it."""
    if WORLD.rank == 0:
        if isinstance(content, pa.Table):
            parquet.write_table(content, path, row_group_size=700 if path.stem == "groups" else None)
        elif isinstance(content, gs.Graph):
            gs.write_graph(content, path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    WORLD.barrier()
    return path


def lines(*columns, gap=" ", end="\n"):
    return "".join(gap.join(map(str, row)) + end for row in zip(*columns))


def metis_lines(n):
    """A path, without its header."""
    return "".join(" ".join(str(j) for j in (i - 1, i + 1) if 1 <= j <= n) + "\n" for i in range(1, n + 1))


FILES = {
    "plain.txt": lines(*ENDS)[:-1],
    "sparse.txt": lines(*(ENDS * 2**50 - 2**55), WEIGHTS, gap="\t"),
    "snap.txt": "# Nodes: 399 Edges: 1500\n" + "# a remark\n" * 300 + lines(*ENDS, gap="  ") + "# the end\n\n",
    "sizes.txt": "399 399 1500\n" + lines(*ENDS),
    "excel.csv": "\ufeffweight,source,target\r\n" + lines(WEIGHTS, *ENDS, gap=",", end="\r\n"),
    "joined.csv": ("source,target\n" + lines(*ENDS, gap=",")) * 2,
    "networkx.txt": lines(*ENDS, (f"{{'weight': {weight}}}" for weight in WEIGHTS)),
    "tiny.txt": "5 7\n",
    "one.parquet": pa.table({"when": ENDS[0], "src": ENDS[0].astype(np.uint16), "dst": ENDS[1], "weight": WEIGHTS}),
    "groups.parquet": pa.table({"source": ENDS[0] * 10**10, "target": ENDS[1] * 10**10}),
    "tiny.parquet": pa.table({"source": [3, 4], "target": [4, 9]}),
    "loads.graph": gs.as_graph(MESH, vertex_weights=RNG.integers(0, 5, (605, 2))),
    "remarks.graph": "% a remark\r\n" * 900 + "\r\n500 499\r\n" + metis_lines(500).replace("\n", "\r\n") + "\n" * 4000,
    "one-way.graph": "3 2\n2 3\n\n\n",
}


@pytest.mark.parametrize(
    ("name", "options"),
    [(name, {}) for name in FILES]
    + [
        ("sparse.txt", {"symmetrize": "sum"}),
        ("sparse.txt", {"weights": False}),
        ("loads.graph", {"weights": False}),
        ("one.parquet", {"columns": "when,dst", "symmetrize": "mean", "weights": "weight"}),
    ],
)
def test_the_graph_is_that_of_one_process(folder, name, options):
    path = made(folder / name, FILES[name])
    graph, whole = read_graph(path, **options), gs.read_graph(path, **options)
    assert (graph.n_vertices, graph.n_edges, graph.weighted) == (whole.n_vertices, whole.n_edges, whole.weighted)
    np.testing.assert_array_equal(joined(graph.names), whole.names)
    x = np.random.default_rng(1).normal(size=(whole.n_vertices, 2))
    np.testing.assert_allclose(gs.quadratic_form(graph, x[graph.rows]), gs.quadratic_form(whole, x))
    if whole.vertex_weights is not None:
        np.testing.assert_array_equal(joined(graph.vertex_weights), whole.vertex_weights)


FAULTY = {
    "ragged.txt": lines(*ENDS) + "7\n8 9\n",
    "negative.txt": "# a remark\n" + lines(*ENDS, WEIGHTS) + "1 2 -3\n",
    "word.csv": "source,target,weight\n" + lines(*ENDS, WEIGHTS, gap=",") + "1,2,heavy\n",
    "binary.txt": lines(*ENDS).encode() + b"1 \xff\n",
    "short.txt": "# Nodes: 399 Edges: 2000\n" + lines(*ENDS),
    "counts.txt": "399 1500\n" + lines(*ENDS),
    "empty.txt": "",
    "gap.parquet": pa.table({"source": [*ENDS[0], None], "target": [*ENDS[1], 1]}),
    "late.csv": "source,target,weight\n" + lines(*ENDS, [""] * 1400 + [2] * 100, gap=","),
    "late.parquet": pa.table({"source": ENDS[0], "target": ENDS[1], "weight": [None] * 1400 + [2] * 100}),
    "short.graph": "501 499\n" + metis_lines(500),
    "long.graph": "500 499\n" + metis_lines(500) + "1\n",
    "range.graph": "500 499\n" + metis_lines(500)[:-4] + "501\n",
    "cut.graph": "500 499\n" + metis_lines(500)[:-2],
    "count.graph": "500 400\n" + metis_lines(500),
}


@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_gets_the_message_of_one_process(folder, name):
    path = made(folder / name, FAULTY[name])
    with pytest.raises(gs.GraphError) as alone:
        gs.read_graph(path)
    with pytest.raises(gs.GraphError) as together:
        read_graph(path)
    assert str(together.value) == str(alone.value)


@pytest.mark.parametrize(
    ("name", "content", "clue"),
    [
        (
            "names.txt",
            lines(*ENDS) + "1 007\n2 3\n",
            "line 1501: several processes need vertex ids that are plain whole",
        ),
        ("packed.txt.gz", gzip.compress(b"1 2\n"), "not compressed"),
        ("matrix.mtx", "%%MatrixMarket matrix coordinate pattern general\n2 2 1\n1 2\n", "read only Parquet, METIS"),
        ("sides.txt", "% bip unweighted\n1 1\n", "bipartite"),
        ("sizes.txt", "399 399 700\n" + lines(*ENDS), "declares 700 edges, but holds 1,500"),
        ("pandas.csv", "0,1\n" + lines(*(ENDS + 2), gap=","), "could number the columns"),
        ("old.txt", "1 2\r2 3\r", "carriage return"),
        ("metis.txt", "500 499\n" + metis_lines(500), "if this is a METIS graph, pass format='metis'"),
        ("notes.csv", "source,target,note\n" + lines(*ENDS, ['"a\nb"'] * 1500, gap=","), "a quoted value spans lines"),
        ("text.parquet", "1 2\n", "not a valid Parquet file"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 15 else "",
)
def test_what_cannot_be_shared_is_refused(folder, name, content, clue):
    with pytest.raises(gs.GraphError, match=clue):
        read_graph(made(folder / name, content))


def test_a_folder_is_refused(folder):
    with pytest.raises(gs.GraphError, match="this is a folder"):
        read_graph(folder)


def test_a_file_that_one_rank_cannot_see(folder):
    path = made(folder / "plain.txt", FILES["plain.txt"])
    with pytest.raises(FileNotFoundError):
        read_graph(folder / "missing.txt" if IS_LAST else path)


@pytest.mark.parametrize("output", ["parts.parquet", "parts.csv"])
def test_the_command_writes_one_table(folder, capsys, output):
    path = made(folder / "groups.parquet", FILES["groups.parquet"])
    assert main(["partition", str(path), "-k", "4", "-o", str(folder / output), "--mpi", "--json"]) == 0
    printed, *silent = WORLD.allgather(tuple(capsys.readouterr()))
    table, whole = (csv.read_csv if "csv" in output else parquet.read_table)(folder / output), gs.read_graph(path)
    np.testing.assert_array_equal(table["vertex"], whole.names)
    assert json.loads(printed[0])["cut_weight"] == cut_of(whole.adjacency(), table["part"].to_numpy())
    assert set(silent) == {("", "")}


def test_the_command_writes_parts_as_gpmetis_does(folder):
    path, output = made(folder / "loads.graph", FILES["loads.graph"]), folder / "loads.part"
    options = ["--vertex-weights", "2", "--targets", "1,3"]
    assert main(["partition", str(path), "-k", "2", *options, "-o", str(output), "--mpi"]) == 0
    sums = np.bincount(np.loadtxt(output, int), FILES["loads.graph"].vertex_weights[:, 1])
    assert (sums <= 1.03 * np.ceil(sums.sum() * np.array([0.25, 0.75]))).all()


@pytest.mark.parametrize(
    ("words", "status", "clue"),
    [
        ([], 2, "Missing option"),
        (["-k", "2", "--connected"], 2, "--connected does not go with --mpi"),
        (["-k", "2,2"], 2, "a nested -k does not go"),
        (["-k", "2", "-o", "parts.npy"], 2, "write .parquet"),
        (["-k", "2", "-o", "nowhere/parts.csv"], 1, "does not exist"),
        (["-k", "999"], 1, "-k must be"),
    ],
)
def test_only_rank_0_complains(folder, capsys, words, status, clue):
    assert main(["partition", str(made(folder / "plain.txt", FILES["plain.txt"])), *words, "--mpi"]) == status
    complaint, *silent = WORLD.allgather(capsys.readouterr().err)
    assert clue in complaint and not any(silent)


def test_a_failure_while_writing_leaves_the_old_file(folder, monkeypatch):
    path, output = made(folder / "plain.txt", FILES["plain.txt"]), made(folder / "parts.csv", "old")
    pass_in_turn = Communicator.stream_to_first_rank

    def fail_after_one(ranks, items):
        yield next(pass_in_turn(ranks, items))
        raise MemoryError

    if IS_LAST:
        monkeypatch.setattr(Communicator, "stream_to_first_rank", fail_after_one)
    assert main(["partition", str(path), "-k", "2", "-o", str(output), "--mpi"]) == 1
    assert output.read_text() == "old" and set(folder.iterdir()) == {path, output}
