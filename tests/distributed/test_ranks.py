"""Starts the tests that every rank runs, on real MPI ranks and under a time limit."""

import subprocess
import sys

import numpy as np
import pytest
from pyarrow import parquet

import gpuspectral as gs
from tests.distributed.ranks import ROOT, run_ranks

PYTEST = ("-m", "pytest", "-xq", "--tb=short", "-p", "no:cacheprovider", "-p", "no:benchmark", "-p", "no:xdist")
# The simulator is slow, so the CUDA backend takes each call on one kind of graph.
ON_CUDA = (
    "cuda and ((eigenpairs and shuffled and True) or (measures and network) or (bisect and pieces and options0)"
    " or (refine_balances and mesh) or several_loads or quadratic_form or strays or lumpy"
    " or (external_weights and network))"
)
ONE_PROCESS = """
import sys, gpuspectral as gs
from gpuspectral.cli import main
graph = gs.gallery.grid(40, 25)
gs.bisect(graph), gs.evaluate(graph, gs.partition(graph, 4).labels)
print("mpi4py" in sys.modules)
"""


@pytest.mark.parametrize(
    ("count", "topic", "selection"),
    [(2, "calls", ON_CUDA), (3, "calls", "not cuda"), (3, "faults", ""), (3, "files", "")],
    ids=["cuda", "cpu", "faults", "files"],
)
def test_on_ranks(count, topic, selection):
    finished = run_ranks(count, *PYTEST, f"tests/distributed/{topic}_on_ranks.py", "-k", selection)
    assert finished.returncode == 0 and finished.stdout.count(" passed") == count, finished.stdout + finished.stderr


def test_the_doctests_on_one_rank():
    finished = run_ranks(1, *PYTEST, "gpuspectral/distributed")
    assert finished.returncode == 0 and " passed" in finished.stdout, finished.stdout + finished.stderr


def test_the_command_prints_once_and_writes_one_result(tmp_path):
    graph = gs.gallery.grid(200, 150)
    gs.write_graph(graph, tmp_path / "big.parquet")
    words = ("partition", "big.parquet", "-k", "8", "-o", "parts.parquet", "--mpi")
    finished = run_ranks(2, "-m", "gpuspectral", *words, cwd=tmp_path)
    assert finished.returncode == 0 and finished.stdout.count("30,000 vertices") == 1, finished.stderr
    table = parquet.read_table(tmp_path / "parts.parquet")
    assert np.array_equal(table["vertex"], np.arange(30_000))
    found = gs.evaluate(graph, table["part"].to_numpy(), k=8)
    assert found.imbalance <= 0.03 and found.cut_weight < 800  # Straight cuts into 4 by 2 parts have 650 edges.


def test_the_example():
    finished = run_ranks(3, ROOT / "examples" / "grid_on_ranks.py")
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.count("128,000 vertices") == 1
    assert f"lambda_2 = {2 - 2 * np.cos(np.pi / 80):.6f}" in finished.stdout


def test_the_manuals_code_for_users_of_parmetis():
    section = (ROOT / "docs" / "switching.md").read_text("utf-8").partition("## ParMETIS")[2]
    program = section.partition("```python")[2].partition("```")[0]
    program += "labels = np.concatenate(MPI.COMM_WORLD.allgather(part)); print((labels != np.roll(labels, 1)).sum())"
    assert run_ranks(2, "-c", program).stdout.replace("\n", "") == "44"  # Each rank sees a ring cut in four places.


def test_one_process_never_imports_mpi4py():
    assert subprocess.check_output([sys.executable, "-c", ONE_PROCESS], cwd=ROOT, text=True).strip() == "False"
