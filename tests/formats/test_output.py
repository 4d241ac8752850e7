import csv
import dataclasses
import errno
import os
import signal
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest

from gpuspectral import Graph, GraphError, read_graph, write_graph
from gpuspectral.formats import atomic_write, check_output, write_parts, write_table
from gpuspectral.formats.api import WRITABLE
from tests.formats.oracles import edges_of

TABLES = ["g.txt", "g.sif", "g.csv", "g.tsv.bz2", "g.parquet"]
AWKWARD = ["=1+1", "'=x", "#tag", "a b", 'say "hi"', "x,y;z", "007", "NA", "source", "target", "-5", "Noé"]


def ring(weights=None, n=12, **options):
    """A ring, and two isolated vertices after it."""
    ends = np.arange(n - 2)
    return Graph.from_edges(ends, np.roll(ends, 1), weights, n_vertices=n, **options)


@pytest.mark.parametrize("name", [*TABLES, "g.graph", "g.graph.xz", "g.mtx", "g.mtx.gz", "g.npz", "g.npz.gz"])
@pytest.mark.parametrize("kind", ["plain", "weighted", "edgeless"])
def test_round_trip(name, kind, tmp_path):
    weights = np.arange(1, 11) / (1 if "graph" in name else 7)
    graph = ring({"plain": None, "weighted": weights, "edgeless": 0 * weights}[kind])
    write_graph(graph, tmp_path / name)
    assert np.array_equal(read_graph(tmp_path / name).adjacency().toarray(), graph.adjacency().toarray())


@pytest.mark.parametrize("name", [*TABLES, "g.npz"])
@pytest.mark.parametrize("names", [np.array(AWKWARD, object), np.arange(12) * 2**58])
def test_names_come_back(name, names, tmp_path):
    graph = dataclasses.replace(ring(), ids=names)
    write_graph(graph, tmp_path / name)
    back = read_graph(tmp_path / name)
    assert (edges_of(back), set(back.names)) == (edges_of(graph), set(names))


@pytest.mark.parametrize("format", WRITABLE)
def test_random_graphs_with_awkward_names_come_back(format, tmp_path):
    words = [
        *AWKWARD,
        *[
            "from",
            "to",
            "hub",
            "gate",
            "weight",
            "id",
            "node1",
            "node2",
            "u",
            "v",
            "Total",
            "nan",
            "1.5",
            "1,5",
            "%",
            "{}",
            "x}",
        ],
        "1 2",
        "2 x",
    ]
    rng, path = np.random.default_rng(0), tmp_path / "g"
    for _ in range(300):
        pool = [*rng.choice(words, rng.integers(1, 5), replace=False).tolist(), *"01234"[: rng.integers(6)]]
        names, m = rng.permutation(np.array(pool, object)), rng.integers(7)
        weights = rng.integers(1, 4, m) if rng.integers(2) else None
        graph = Graph.from_edges(rng.integers(len(names), size=(2, m)), weight=weights, n_vertices=len(names))
        write_graph(dataclasses.replace(graph, ids=names), path, format=format)
        back = read_graph(path, format=format)
        found = names.tolist() if format in ("metis", "mtx") else list(map(str, back.names))
        assert sorted(found) == sorted(names), path.read_bytes()
        order = [found.index(name) for name in names]
        assert np.array_equal(back.adjacency().toarray()[np.ix_(order, order)], graph.adjacency().toarray())


def test_swapped_arguments_are_named():
    with pytest.raises(TypeError, match="the graph and then the path"):
        write_graph("g.csv", ring())


def test_an_open_stream_is_not_replaced(save, tmp_path):
    log = save("log", "old")
    with log.open("a") as stream:
        (tmp_path / "link").symlink_to(f"/dev/fd/{stream.fileno()}")
        for path in (tmp_path / "link", f"/dev/fd/{stream.fileno()}"):
            with pytest.raises(OSError, match="open stream"):
                write_graph(ring(), path)
    assert log.read_text() == "old"


@pytest.mark.parametrize("name", ["g.graph", "g.npz"])
@pytest.mark.parametrize("shape", [(12,), (12, 3)])
def test_vertex_weights_come_back(name, shape, tmp_path):
    graph = ring(np.arange(1, 11), vertex_weights=np.random.default_rng(0).integers(1, 9, shape))
    write_graph(graph, tmp_path / name)
    assert np.array_equal(read_graph(tmp_path / name).vertex_weights, graph.vertex_weights)


@pytest.mark.parametrize(
    ("name", "graph", "clue"),
    [
        ("g.graph", ring(np.full(10, 0.5)), "whole weights"),
        ("g.mtx", ring(vertex_weights=np.ones(12)), "vertex weights"),
        ("g.csv", ring(vertex_weights=np.ones(12)), "vertex weights"),
        ("g.csv", dataclasses.replace(ring(), ids=np.array([" a", *AWKWARD[1:]], object)), "the name ' a'"),
        ("g.xlsx", ring(), "not written as .xlsx"),
        ("g.png", ring(), "pictures"),
        ("g.csv", dataclasses.replace(ring(), ids=np.array([*map(str, range(11)), "7.0"], object)), "tell apart"),
        ("g.gml", ring(), "only be read"),
    ],
)
def test_refusal_leaves_the_old_file(name, graph, clue, save, tmp_path):
    path = save(name, "old")
    with pytest.raises(GraphError, match=clue):
        write_graph(graph, path)
    assert (path.read_text(), os.listdir(tmp_path)) == ("old", [name])


def test_interrupt_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), atomic_write(tmp_path / "out") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert not os.listdir(tmp_path)


def test_termination_leaves_no_draft(tmp_path):
    script = (
        "import signal, sys; from gpuspectral.formats import atomic_write\n"
        "with atomic_write(sys.argv[1]) as file: signal.raise_signal(signal.SIGTERM)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "out"]).returncode == -signal.SIGTERM
    assert not os.listdir(tmp_path)


def test_a_failed_write_names_its_file(tmp_path):
    with pytest.raises(OSError, match=r"No space.*out\.csv") as caught, atomic_write(tmp_path / "out.csv"):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert caught.value.errno == errno.ENOSPC and not os.listdir(tmp_path)
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


def test_bad_outputs(save, tmp_path, monkeypatch):
    source = save("in.csv", "1,2\n")
    (tmp_path / "soft").symlink_to(source)
    (tmp_path / "hard").hardlink_to(source)
    os.mkfifo(tmp_path / "pipe")
    clues = {
        "in.csv": "input",
        "soft": "input",
        "hard": "input",
        "no/out": "not exist",
        ".": "folder",
        "pipe": "regular",
    }
    for name, clue in clues.items():
        with pytest.raises(OSError, match=f": .*{clue}"):
            check_output(tmp_path / name, [source])
    check_output(tmp_path / "out", [source, "gallery:grid:9"])
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may write anywhere
    with pytest.raises(PermissionError):
        check_output(tmp_path / "out", [])


def test_csv_keeps_names_as_text(tmp_path):
    names = np.array(["=1+1", "@x", "-5", 'a,"b"'], object)
    write_table(tmp_path / "out.csv", names, {"side": np.arange(4) > 1, "v": np.arange(8).reshape(4, 2) / 2})
    assert list(csv.reader((tmp_path / "out.csv").read_text().splitlines())) == [
        ["vertex", "side", "v_1", "v_2"],
        ["'=1+1", "0", "0", "0.5"],
        ["'@x", "0", "1", "1.5"],
        ["-5", "1", "2", "2.5"],
        ['a,"b"', "1", "3", "3.5"],
    ]


def test_other_tables(tmp_path):
    for suffix in ("tsv", "npy", "npz", "parquet"):
        write_table(tmp_path / f"out.{suffix}", np.array(["a", "=b"], object), {"part": np.array([1, 0])})
    write_parts(tmp_path / "out.part", np.array([1, 0]))
    assert (tmp_path / "out.tsv").read_text() == "vertex\tpart\na\t1\n'=b\t0\n"
    assert np.load(tmp_path / "out.npy").tolist() == [1, 0]
    with np.load(tmp_path / "out.npz") as members:
        assert members["vertex"].tolist() == ["a", "=b"]
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == {"vertex": ["a", "=b"], "part": [1, 0]}
    assert (tmp_path / "out.part").read_text() == "1\n0\n"
