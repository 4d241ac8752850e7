"""Each command's numbers and files."""

import csv
import inspect
import math
import shlex
import typing
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

import gpuspectral as gs
from gpuspectral.backends import detection
from gpuspectral.cli import options
from gpuspectral.cli.commands.bisect import bisect
from gpuspectral.cli.commands.cluster import cluster
from gpuspectral.cli.commands.partition import partition
from gpuspectral.cli.part_options import Constraints
from gpuspectral.clustering import api as clustering
from gpuspectral.cuts.bisection import SPLITS
from gpuspectral.cuts.objectives import OBJECTIVES
from gpuspectral.eigen.solve import SOLVERS
from gpuspectral.formats import FORMATS
from gpuspectral.graphs.validation import SYMMETRIZE
from gpuspectral.partitioning.api import PRESETS
from tests import simulator

COMMANDS = ("info", "spectrum", "bisect", "partition", "cluster", "embed")
TRIANGLES = [["ann", "bo", "cy"], ["di", "ed", "flo"]]
METIS_PATH = "4 3\n2\n1 3\n2 4\n3\n"


def table(path):
    return list(csv.reader(Path(path).read_text(encoding="utf-8").splitlines()))


def groups(path):
    rows = table(path)[1:]
    return sorted([name for name, own in rows if own == label] for label in {label for _, label in rows})


def test_info_describes_a_graph(cli, device):
    Path("g.txt").write_text("10 20 2\n20 30 0.5\n40 50 1\n60 60 1\n")
    found = cli.json(f"info g.txt --device {device} -o info.csv")
    expected = {"n_vertices": 6, "n_edges": 3, "n_components": 3, "largest_component": 3, "n_isolated": 1}
    assert found.items() >= (expected | {"weighted": True, "min_degree": 0, "max_degree": 2.5}).items()
    assert table("info.csv")[:3] == [["vertex", "degree", "component"], ["10", "2", "0"], ["20", "2.5", "0"]]


def test_info_says_why_there_is_no_gpu(cli, monkeypatch):
    monkeypatch.setattr(detection, "absence", lambda: "no NVIDIA driver is installed")
    found = cli.json("info")
    assert (found["device"], found["gpu"]) == ("cpu", None)
    assert "no NVIDIA driver" in found["reason"] and found["reason"] in cli.text("info")
    assert "cuda13" in cli.error("info --device cuda")


def test_info_names_the_gpu(cli, gpu):
    found = cli.json("info")
    assert (found["device"], found["reason"]) == ("cuda:0", None)
    assert "GiB" in found["gpu"] and found["gpu"] in cli.text("info")


def test_spectrum_of_a_path(cli, device):
    found = cli.json(f"spectrum gallery:path:12 -k 3 --device {device} -o vectors.npy")
    assert found["values"] == pytest.approx(4 * np.sin(np.pi * np.arange(3) / 24) ** 2)
    assert found["method"] == "dense" and found["device"].startswith(device)
    assert abs(np.load("vectors.npy")[:, 1]) == pytest.approx(abs(np.cos(np.pi * np.arange(0.5, 12) / 12)) / 6**0.5)


def test_spectrum_of_a_graph_smaller_than_the_default_count(cli):
    assert cli.json("spectrum gallery:path:3 --normalized")["values"] == pytest.approx([0, 1, 2])


def test_bisect_gives_the_cut_and_its_bounds(cli, device):
    found = cli.json(f"bisect friends.csv --device {device} -o sides.csv")
    value = (11 - math.sqrt(73)) / 12
    assert (found["weight"], found["objective"], found["n_smaller"], found["fraction"]) == (1, "conductance", 3, 0.5)
    bounds = [found[name] for name in ("lower", "score", "upper", "guarantee")]
    assert bounds == pytest.approx([value / 2, 1 / 7, 1 / 7, math.sqrt(2 * value)])
    assert groups("sides.csv") == TRIANGLES


def test_summary_is_plain_rows(cli):
    rows = dict(line.split(maxsplit=1) for line in cli.text("bisect friends.csv -o sides.csv").splitlines())
    assert list(rows) == [
        "graph",
        "read",
        "cut",
        "sides",
        "conductance",
        "Cheeger",
        "guarantee",
        "device",
        "time",
        "wrote",
    ]
    assert (rows["graph"], rows["cut"]) == ("friends.csv: 6 vertices, 7 edges", "1 edge")


@pytest.mark.parametrize("option", ["--min-fraction 0.3", "--split median", "--split sign"])
def test_only_an_unconstrained_sweep_has_a_guarantee(cli, option):
    assert cli.json(f"bisect friends.csv {option}")["guarantee"] is None
    assert "guarantee" not in cli.text(f"bisect friends.csv {option}")


def test_partition_matches_the_library(cli, device):
    found = cli.json(f"partition gallery:delaunay:200 -k 3 --targets 2,1,1 --seed 5 --device {device} -o parts.npy")
    expected = gs.partition(gs.gallery.delaunay(200, seed=5), 3, targets=[2, 1, 1], seed=5, device=device)
    assert np.array_equal(np.load("parts.npy"), expected.labels)
    assert (found["k"], found["cut_weight"], found["imbalance"]) == (3, expected.cut_weight, expected.imbalance)


def test_metis_input_gives_gpmetis_output_unless_a_table_is_asked_for(cli):
    Path("path.graph").write_text(METIS_PATH)
    cli.text("partition path.graph -k 2 -o path.graph.part.2")
    assert Path("path.graph.part.2").read_text() in ("0\n0\n1\n1\n", "1\n1\n0\n0\n")
    cli.text("partition path.graph -k 2 -o parts.csv")
    assert groups("parts.csv") == [["1", "2"], ["3", "4"]]


def test_largest_component_keeps_the_ids(cli, device):
    Path("g.graph").write_text("5 3\n\n3\n2 4\n3 5\n4\n")
    found = cli.json(f"partition g.graph -k 2 --largest-component --device {device} -o g.part")
    assert (found["n_vertices"], found["cut_weight"]) == (4, 1)
    assert groups("g.part") == [["2", "3"], ["4", "5"]]


def test_one_of_several_vertex_weights(cli):
    Path("g.graph").write_text("4 3 010 2\n1 3 2\n1 1 1 3\n1 1 2 4\n1 1 3\n")
    assert cli.error("bisect g.graph --objective expansion").endswith("as in --vertex-weights 1")
    cli.text("partition g.graph -k 2 --vertex-weights 2 -o parts.csv")
    assert groups("parts.csv") == [["1"], ["2", "3", "4"]]
    assert cli.error("partition g.graph -k 2 --vertex-weights 3").endswith("gives each vertex 2")


@pytest.mark.parametrize(
    ("option", "degree"),
    [("--weights abs", 3), ("--weights abs --symmetrize sum", 5), ("--weights false", 1)],
)
def test_reader_options(cli, option, degree):
    Path("g.mtx").write_text("a b -2\nb a 3\n")
    found = cli.json(f"info g.mtx --format edgelist --no-header --columns 1,2 {option}")
    assert (found["n_edges"], found["max_degree"]) == (1, degree)


def test_columns_by_title(cli):
    Path("trips.csv").write_text("km,boss,aide,seats\n7,a,b,2\n8,b,c,3\n")
    assert cli.json("info trips.csv --header --columns boss,aide --weights seats")["max_degree"] == 5


def test_the_summary_says_what_was_read(cli):
    Path("t.csv").write_text("Trips\n\nnote,from,to,km\nx,a,b,2\n,,,\ny,b,c,3\n")
    assert cli.json("info t.csv")["read"] == [
        "ends from columns 'from', 'to'",
        "weights from column 'km'",
        "skipped column 'note'",
        "skipped line 1 as a title",
        "header on line 3",
    ]
    Path("p.txt").write_text("a 0.5 1\nb 2 3.5\nc 4 1\n")
    assert "coordinates from columns '2', '3'; names from column '1'" in cli.text(
        "embed p.txt --points --n-neighbors 1"
    )


def test_cluster_chooses_k(cli, device):
    found = cli.json(f"cluster friends.csv --device {device} -o clusters.csv")
    assert (found["k"], found["cut_weight"], found["normalized_cut"]) == (2, 1, pytest.approx(2 / 7))
    assert groups("clusters.csv") == TRIANGLES
    assert found["chosen_by"] == "eigengap"
    assert "2 by modularity" in cli.text("cluster friends.csv --objective modularity")


def test_wide_points_are_drawn_by_their_embedding(cli, monkeypatch):
    drawn = []
    monkeypatch.setattr(gs.plot, "embedding", lambda found, ax: drawn.append(found.embedding.shape))
    for columns in (3, 4):
        np.save("p.npy", np.random.default_rng(0).random((40, columns)))
        cli.text("cluster p.npy --points --no-exact -k 3 --plot picture.png")
    assert drawn == [(40, 3)]


def test_points_keep_their_names(cli, device):
    Path("p.csv").write_text("name,x,y\nz,0,0\nb,9,9.5\ny,0,1.5\na,9,8\nx,1,0\nc,8,9\n")
    cli.text(f"cluster p.csv --points --n-neighbors 2 -k 2 --device {device} -o clusters.csv")
    assert groups("clusters.csv") == [["b", "a", "c"], ["z", "y", "x"]]


def test_embed_points_on_a_line(cli):
    np.save("p.npy", np.arange(30.0) ** 1.1)
    assert cli.json("embed p.npy --points --n-neighbors 2 -k 1 -o line.npy")["dimensions"] == 1
    assert (np.diff(np.load("line.npy")[:, 0]) < 0).all()


@pytest.mark.parametrize("batch", ["components", "in_order.txt", "by_name.csv"])
def test_embed_a_batch(cli, batch, device):
    Path("g.txt").write_text("1 2\n2 3\n4 5\n")
    Path("in_order.txt").write_text("1\n1\n1\n2\n2\n")
    Path("by_name.csv").write_text("vertex,graph\n5,9\n1,7\n4,9\n2,7\n3,7\n")
    found = cli.json(f"embed g.txt --batch {batch} --no-normalized --device {device} -o x.npy")
    assert (found["n_graphs"], found["n_padded"]) == (2, 1)
    expected = np.column_stack([np.array([1, 0, 1, 1, 1]) / 2**0.5, np.array([1, 2, 1, 0, 0]) / 6**0.5])
    assert abs(np.load("x.npy")) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_draws(cli, command, device):
    cli.text(f"{command} friends.csv {'-k 2' * (command == 'partition')} --device {device} --plot picture.png")
    picture = imread("picture.png")[..., :3]
    assert picture.shape[:2] == (750, 1800 if command in ("spectrum", "cluster") else 900)
    assert (np.ptp(picture, axis=2) > 0.2).sum() > 500  # coloured pixels


@pytest.mark.skipif(not simulator.is_installed(), reason="counts the simulator's uploads")
def test_a_host_graph_reaches_the_gpu_once(cli, gpu, eager):
    csr = gs.gallery.planted(100, degree=200, mixing=0.5).csr
    gs.write_graph(gs.Graph(csr), "dense.npz")
    with simulator.counting() as counts:
        assert cli.json("info dense.npz --largest-component --plot matrix.png")["device"] == "cuda:0"
    assert csr.neighbors.nbytes <= counts.bytes_uploaded < 1.5 * csr.neighbors.nbytes


@pytest.mark.parametrize("command", COMMANDS)
def test_the_first_example_in_each_help_runs(cli, command):
    example = cli.text(f"{command} --help").split("Example")[1].splitlines()[1]
    cli.text(shlex.split(example.replace("0000", "00"))[1:])


def test_help_lists_the_librarys_choices(cli):
    def choices(owner, name):
        return set(typing.get_args(typing.get_args(owner.__annotations__[name])[0]))

    assert choices(options.Solver, "method") == {"auto", *SOLVERS}
    assert choices(options.Reader, "symmetrize") == set(SYMMETRIZE)
    assert (choices(bisect, "objective"), choices(bisect, "split")) == (set(OBJECTIVES), set(SPLITS))
    assert choices(partition, "effort") == set(PRESETS)
    assert choices(cluster, "method") == set(clustering.METHODS)
    assert choices(cluster, "objective") == set(clustering.OBJECTIVES)
    assert {*FORMATS, *gs.gallery.FAMILIES} <= {word.strip(".,") for word in cli.text("info --help").split()}


@pytest.mark.parametrize(
    ("line", "function"),
    [
        (bisect, gs.bisect),
        (partition, gs.partition),
        (Constraints, gs.partition),
        (Constraints, gs.refine),
        (cluster, gs.cluster),
        (options.Solver, gs.eigenpairs),
    ],
)
def test_defaults_are_the_librarys(line, function):
    ours, theirs = (inspect.signature(f).parameters for f in (line, function))
    shared = ours.keys() & theirs.keys()
    assert {name: ours[name].default for name in shared} == {name: theirs[name].default for name in shared}
