"""The compiled loops under threads, after a fork, and where nothing can be cached."""

import concurrent.futures
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gpuspectral as gs
from tests.graphs import lattice, reweighted

DIGESTS = """
import hashlib, gpuspectral as gs
for graph, k, effort in [
    (gs.gallery.grid(300, 250), 12, "default"),
    (gs.gallery.rmat(40_000), 40, "fast"),
    (gs.gallery.road(5000), 5, "strong"),
]:
    print(hashlib.sha256(gs.partition(graph, k, effort=effort, device="cpu").labels).hexdigest())
"""
FORK = """
import multiprocessing, gpuspectral as gs
def cut(seed):
    return gs.partition(gs.gallery.grid(200, 200), 8, seed=seed, device="cpu").cut_weight
before = [cut(0), cut(1)]
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(cut, [0, 1]) == before)
"""
STAGES = """
import gpuspectral as gs
for _ in range(2):
    stages = []
    result = gs.partition(gs.gallery.grid(60, 40), 2, device="cpu", progress=lambda report: stages.append(report.stage))
    print(stages.count("compiling"), result.cut_weight)
"""


def run(program, folder=None, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR" or folder is None}
    command = [sys.executable, "-c", program]
    return subprocess.check_output(command, text=True, timeout=300, cwd=folder, env=environment | variables).split()


def test_labels_do_not_depend_on_the_number_of_threads():
    first, *others = (run(DIGESTS, NUMBA_NUM_THREADS=count) for count in ("1", "2", "7"))
    assert len(first) == 3 and others == [first, first]


def test_concurrent_callers_get_their_own_results():
    graph = gs.gallery.delaunay(20_000)

    def labels(seed):
        return gs.partition(graph, 9, seed=seed, device="cpu").labels

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        together = list(pool.map(labels, range(4)))
    np.testing.assert_array_equal(together, [labels(seed) for seed in range(4)])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_partition():
    assert run(FORK, NUMBA_NUM_THREADS="3") == ["True"]


def test_with_nowhere_to_write_it_compiles_and_says_so_once(tmp_path):
    """A file stands where each cache folder would go, which stops the superuser too."""
    package = tmp_path / "gpuspectral"
    shutil.copytree(Path(gs.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    blocked = package / "backends" / "cpu" / "jit" / "__pycache__"
    blocked.touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"], str(blocked))
    assert run(STAGES, tmp_path, **homes) == ["1", "40.0", "0", "40.0"]


def test_a_later_process_does_not_compile():
    run(STAGES)
    assert run(STAGES) == ["0", "40.0", "0", "40.0"]


def test_no_kind_of_input_compiles_a_loop_again():
    from numba.core.dispatcher import Dispatcher

    weighted = reweighted(lattice(50, 50), lambda count: np.arange(1.0, count + 1))
    for adjacency in (lattice(50, 50), weighted, weighted.astype(np.float32)):
        loads = np.arange(5000.0)[::2]
        loads.flags.writeable = False
        graph = gs.as_graph(adjacency, vertex_weights=loads)
        labels = gs.partition(graph, 300, effort="fast", device="cpu").labels
        gs.refine(graph, labels % 3, device="cpu")
        gs.partition(adjacency, 250, connected=True, device="cpu")
        gs.bisect(graph, device="cpu")
        gs.cluster(graph, 3, device="cpu")
        gs.cluster(graph, 3, objective="modularity", device="cpu")
    modules = [module for name, module in sys.modules.items() if name.startswith("gpuspectral.backends.cpu.jit.")]
    loops = {loop for module in modules for loop in vars(module).values() if isinstance(loop, Dispatcher)}
    entry_points = [loop for loop in loops if loop.targetoptions.get("nogil")]
    assert len(entry_points) > 10
    assert [loop for loop in entry_points if len(loop.signatures) > 1] == []
