"""``partition``, ``refine`` and ``evaluate``, and the files that pass between them."""

import inspect
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import gpuspectral as gs

GRID = gs.gallery.grid(20, 20)
LOADS = np.column_stack([np.ones(400), np.where(np.arange(400) < 100, 3, 1)])
ISLAND = "from,to\nal,zed\nann,bo\nbo,cy\ncy,di\n"  # The first edge is apart from the path.


@pytest.fixture(autouse=True)
def graphs(folder):
    gs.write_graph(GRID, "grid.graph")
    gs.write_graph(gs.as_graph(GRID, vertex_weights=LOADS), "loads.graph")
    gs.write_graph(gs.gallery.path(6), "path.graph")
    Path("island.csv").write_text(ISLAND)
    Path("halves.txt").write_text("0\n0\n0\n1\n1\n1\n")


def rows_of(summary):
    return dict(re.split(r"  +", line, maxsplit=1) for line in summary.splitlines())


def test_evaluate_by_hand(cli, device):
    Path("p.txt").write_text("0\n0\n1\n1\n0\n3\n")
    found = cli.json(f"evaluate path.graph p.txt -k 4 --device {device}")
    expected = {"k": 4, "cut_weight": 3, "pieces": 4, "max_neighbors": 2, "min_share": 0, "imbalances": [0.5]}
    assert found.items() >= (expected | {"part_weights": [3, 2, 0, 1], "halo_sizes": [3, 2, 0, 1]}).items()
    rows = rows_of(cli.text("evaluate path.graph p.txt"))
    assert (rows["parts"], rows["imbalance"], rows["lightest"]) == (
        "3, of 1 to 3 vertices",
        "50.00%",
        "50.00% of its share",
    )
    assert (rows["neighbours"], rows["halos"]) == ("at most 2 other parts", "1 to 3 vertices, 6 in all")
    assert cli.json("evaluate path.graph halves.txt --targets 2,1")["imbalance"] == 0.5


def test_evaluate_takes_texts_and_the_other_commands_results(cli):
    Path("teams.csv").write_text("who,team\nflo,blue\nann,red\nbo,red\ncy,red\ndi,blue\ned,blue\n")
    cli.text("bisect friends.csv -o sides.parquet")
    cli.text("cluster friends.csv -o clusters.csv")
    for name in ("teams.csv", "sides.parquet", "clusters.csv"):
        assert cli.json(f"evaluate friends.csv {name} -o again.csv --plot parts.png")["cut_weight"] == 1


@pytest.mark.skipif(not shutil.which("gpmetis"), reason="needs gpmetis")
def test_gpmetis_s_parts_measure_as_it_says_and_are_refined(cli):
    said = subprocess.run(["gpmetis", "grid.graph", "7"], check=True, capture_output=True, text=True).stdout
    cut, volume = map(int, re.search(r"Edgecut: (\d+), communication volume: (\d+)", said).groups())
    found = cli.json("evaluate grid.graph grid.graph.part.7")
    assert (found["cut_weight"], found["communication_volume"]) == (cut, volume)
    assert found["max_neighbors"] == int(re.search(r"connectivity: max: (\d+)", said)[1])
    assert cli.json("refine grid.graph grid.graph.part.7")["cut_weight"] <= cut


@pytest.mark.parametrize("suffix", ["part", "csv", "tsv", "parquet", "npy", "npz"])
@pytest.mark.parametrize("graph", ["grid.graph", "friends.csv", "island.csv --largest-component"])
def test_each_output_is_an_input(cli, graph, suffix):
    made = cli.json(f"partition {graph} -k 2 -o p.{suffix}")
    for command in ("evaluate", "refine"):
        found = cli.json(f"{command} {graph} p.{suffix}")
        assert (found["cut_weight"], found["pieces"]) == (made["cut_weight"], 2)


@pytest.mark.parametrize("text", ["0\n0\n0\n1\n1\n1\n", "zed,1\nann,0\nbo,0\ncy,1\ndi,1\nal,0\n"])
def test_a_file_for_the_whole_graph_serves_its_largest_component(cli, text):
    Path("p.txt").write_text(text)
    found = cli.json("evaluate island.csv p.txt --largest-component")
    assert (found["cut_weight"], found["part_weights"]) == (1, [2, 2])


def test_a_file_for_the_largest_component_says_so(cli):
    cli.text("partition island.csv -k 2 --largest-component -o p.csv")
    assert cli.error("evaluate island.csv p.csv").endswith("pass --largest-component")


def test_refine_says_what_changed(cli, device):
    Path("p.txt").write_text("0\n0\n1\n0\n1\n1\n")
    found = cli.json(f"refine path.graph p.txt --connected --device {device} -o better.part")
    assert (found["cut_weight_before"], found["cut_weight"], found["n_moved"]) == (3, 1, 2)
    assert Path("better.part").read_text() == Path("halves.txt").read_text()


@pytest.mark.filterwarnings("default")
def test_refine_warns_of_parts_numbered_from_one(cli):
    Path("p.txt").write_text("1\n1\n1\n2\n2\n2\n")
    assert "p.txt leaves part 0 empty" in cli("refine path.graph p.txt")[2]


@pytest.mark.parametrize("k", ["2,3", "2x3"])
def test_nested_parts(cli, k):
    assert cli.json(f"partition grid.graph -k {k} -o p.npy")["k"] == 6
    assert np.array_equal(np.load("p.npy"), gs.partition(GRID, (2, 3)).labels)


def test_every_load_is_balanced_and_shown(cli, device):
    found = cli.json(f"partition loads.graph -k 4 --imbalance 0.02,0.1 --device {device} -o p.npy")
    weights = np.column_stack([np.bincount(np.load("p.npy"), load) for load in LOADS.T])
    imbalances = weights.max(axis=0) / [100, 150] - 1
    assert found["part_weights"] == weights.tolist() and found["imbalances"] == pytest.approx(imbalances)
    assert (imbalances < [0.0201, 0.1001]).all()
    assert rows_of(cli.text("refine loads.graph p.npy --imbalance 0.02,0.1"))["load 1"].endswith("of 10.00% allowed")


@pytest.mark.parametrize(("options", "expected"), [("", [[200, 240], [200, 360]]), ("--vertex-weights 2", [240, 360])])
def test_a_file_of_shares(cli, options, expected):
    Path("shares.txt").write_text("0:1 = 0.4\n")
    found = cli.json(f"partition loads.graph -k 2 --targets shares.txt {options} -o p.part")
    assert np.array(found["part_weights"]) == pytest.approx(np.array(expected), rel=0.05)
    assert cli.json(f"evaluate loads.graph p.part --targets shares.txt {options}")["imbalance"] <= 0.03


@pytest.mark.parametrize("line", ["partition path.graph -k 2", "refine path.graph halves.txt"])
@pytest.mark.parametrize("text", ["1\n-1\n-1\n-1\n-1\n0\n", "vertex,part\n6,0\n1,1\n", "1 1\n"])
def test_fixed_vertices(cli, line, text):
    Path("pins.txt").write_text(text)
    cli.text(f"{line} --fixed pins.txt -o p.npy")
    assert np.load("p.npy")[0] == 1 and np.bincount(np.load("p.npy")).tolist() == [3, 3]


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("partition path.graph -k 2,0", 2, "nested parts, such as 8,4"),
        ("partition path.graph -k 1,024", 2, "not '1,024'"),
        ("partition path.graph -k 2,4", 1, "-k "),
        ("partition path.graph -k 2 --imbalance 3%", 2, "expected a fraction"),
        ("partition path.graph -k 2 --imbalance 0.1,0.1", 1, "--imbalance "),
        ("partition missing.graph -k 2 --imbalance 1.03,1.1", 1, "--imbalance must be a fraction below 1"),
        ("partition missing.graph -k 2,2 --targets 1,2", 1, "--targets must be 4"),
        ("partition missing.graph -k 2 --fixed pins.txt", 1, "pins.txt: No such file"),
        ("partition path.graph -k 3 --fixed halves.txt", 1, "fix fewer, or raise --imbalance"),
        ("partition path.graph -k 3 --fixed halves.txt --imbalance 0.9", 1, "--fixed leaves 0 free vertices"),
        ("partition path.graph -k 1 --fixed halves.txt", 1, "halves.txt, line 4: there is no part 1"),
        ("partition path.graph -k 2 --fixed halves.txt -o halves.txt", 1, "it is the input"),
        ("partition path.graph -k 2 --targets shares.txt -o shares.txt", 1, "it is the input"),
        ("refine path.graph halves.txt -o ./halves.txt", 1, "it is the input"),
        ("evaluate path.graph halves.txt -o halves.txt", 1, "it is the input"),
        ("refine path.graph halves.txt --targets 1,2,3", 1, "--targets must be 2"),
        ("evaluate grid.graph halves.txt", 1, "lists 6 parts for the graph's 400 vertices"),
        ("evaluate path.graph halves.txt -k 1", 1, "there is no part 1"),
        ("evaluate halves.txt path.graph", 1, "path.graph: parts are read from"),
    ],
)
def test_refusals(cli, line, status, message):
    Path("shares.txt").write_text("0 = 0.5\n")
    assert message in cli.error(line, status)


@pytest.mark.parametrize("command", ["partition", "refine", "evaluate"])
def test_each_of_the_librarys_options_has_its_name(cli, command):
    names = inspect.signature(getattr(gs, command)).parameters.keys() - {"graph", "labels", "progress"}
    options = {"-k" if name == "k" else f"--{name.replace('_', '-')}" for name in names}
    assert options <= set(cli.text(f"{command} --help").split())
