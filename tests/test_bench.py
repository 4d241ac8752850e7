"""The benchmark suite runs, tells wrong answers from right ones, and writes its report."""

import contextlib
import dataclasses
import subprocess
import sys
import time
import types

import numpy as np
import pytest

from bench import families, gpu_check, harness, headline, machine, records, report, tables
from bench.contest import OURS, Contender, UnsuitedError
from bench.harness import Clock, measure
from bench.inputs import Task
from bench.jobs import JOBS, partition

CLOCK = Clock(limit=60, warm_seconds=0, median_of=None)


@pytest.fixture
def task(tmp_path):
    return Task("delaunay", 300, "cpu", tmp_path)


def spoiled(job, spoil):
    """The library's entry, with its answer passed through ``spoil``."""
    own = JOBS[job].contenders[0]
    return dataclasses.replace(own, prepare=lambda task: lambda: spoil(own.prepare(task)()))


def test_smallest_size_runs_and_is_reported(tmp_path):
    pytest.importorskip("pytest_benchmark")
    options = ["--size", "tiny", "--device", "cpu", "--piece", "kernels", "eigen", "growth", "--out", tmp_path]
    done = subprocess.run([sys.executable, "-m", "bench", *options], cwd=machine.ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    (tmp_path / "README.md").write_text("before\n<!-- headline -->\nstale\n<!-- /headline -->\nafter\n")
    report.main(["--results", str(tmp_path), "--root", str(tmp_path)])
    readme, page = ((tmp_path / name).read_text("utf-8") for name in ("README.md", "docs/performance.md"))
    assert readme.startswith("before") and readme.endswith("after\n") and "stale" not in readme
    assert all("no GPU record" in text and "Fiedler vector" in text for text in (readme, page))


@pytest.mark.parametrize(
    ("job", "k", "spoil"),
    [
        ("assembly", 0, lambda graph: graph.subgraph(range(1, graph.n_vertices))),
        ("dual graph", 0, lambda graph: graph.subgraph(range(1, graph.n_vertices))),
        ("product", 0, lambda image: image * 1.000001),
        ("form", 0, lambda form: 2 * form),
        ("fiedler", 0, lambda vectors: np.roll(vectors, 1)),
        ("eigenpairs", 3, lambda vectors: vectors[:, [0, 1, 1]]),
        ("sweep", 0, lambda cut: (np.roll(cut[0], 1), cut[1])),
        ("bisect", 0, lambda cut: (cut[0], cut[1] / 2)),
        ("partition", 4, lambda labels: np.concatenate([np.zeros(30, int), labels[30:]]) % 3),
    ],
)
def test_planted_wrong_answer_has_no_time(task, job, k, spoil):
    task.k = k
    assert measure(JOBS[job], spoiled(job, lambda answer: answer), task, CLOCK)["status"] == "right"
    found = measure(JOBS[job], spoiled(job, spoil), task, CLOCK)
    assert tables.outcome(found) == "wrong" and "seconds" not in found


def test_higher_eigenvalue_is_wrong_however_fast():
    row = {"job": "fiedler", "case": "any", "status": "right"}
    own, peer = {"contender": OURS, "seconds": 1, "scores": [0.2]}, {"contender": "peer", "seconds": 9, "scores": [0.1]}
    (contest,) = records.contests([row | own, row | peer]).values()
    assert contest[OURS]["status"] == "wrong" and tables.speedup(contest) is None
    assert "wrong or late on 1" in tables.headline_line("fiedler", [contest])


def test_peer_timeouts_give_a_lower_bound():
    row = {"job": "fiedler", "case": "any"}
    rows = [row | {"contender": OURS, "status": "right", "seconds": 0.22, "scores": [0.1]}]
    rows += [
        row | {"contender": name, "status": "timeout", "limit": limit} for name, limit in (("CuPy", 9), ("RAFT", 5))
    ]
    (comparison,) = records.contests(rows).values()
    assert tables.speedup_text(comparison) == "over 22x"
    assert "over 22x" in headline.table({"fiedler": [comparison]})
    assert "over 22x on 1" in tables.headline_line("fiedler", [comparison])[-1]


def test_late_absent_and_broken_peers(task):
    def status(run, *needs):
        clock = dataclasses.replace(CLOCK, limit=0.01)
        return measure(JOBS["fiedler"], Contender("peer", lambda task: run, needs), task, clock)["status"]

    assert status(lambda: time.sleep(5)) == "timeout"
    assert status(None, "no_such_package") == "skipped"
    assert status(None) == "failed"


def test_bands_give_the_delaunay_graph():
    whole, banded = families.graph("delaunay", 20_000, "cpu"), families.banded_delaunay(20_000, "cpu", band=5000)
    assert (whole.adjacency() != banded.adjacency()).nnz < 0.002 * whole.n_edges


def test_gpu_check_carries_on_and_says_what_it_skipped(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(gpu_check, "is_installed", lambda name: name == "pytest")
    monkeypatch.setattr(gpu_check, "pytest_command", lambda *_: (sys.executable, "-c", "raise SystemExit(1)"))
    assert gpu_check.main([str(tmp_path), "--rehearse", "--piece", "tests", "eigen"]) == 1
    output = capsys.readouterr().out
    assert all(text in output for text in ("FAILED", "without hypothesis", "pytest-benchmark is not installed"))


@pytest.mark.parametrize("serial_fraction", [0, 0.25, 1])
def test_serial_fraction_inverts_amdahls_law(monkeypatch, serial_fraction):
    clock = types.SimpleNamespace(now=0.0, perf_counter=lambda: clock.now)

    @contextlib.contextmanager
    def advance_clock(thread_count):
        clock.duration = serial_fraction + (1 - serial_fraction) / thread_count
        yield

    for name, value in (("time", clock), ("limit_threads", advance_clock), ("N_THREADS", 4)):
        monkeypatch.setattr(harness, name, value)
    measured = harness.measure_serial_fraction(lambda: setattr(clock, "now", clock.now + clock.duration), 3)
    assert measured == {"serial_fraction": pytest.approx(serial_fraction)}


def test_jet_is_called_through_its_library_and_reports_its_own_time(task, tmp_path, monkeypatch):
    """A mock library with Jet's interface assigns the vertices round-robin."""
    source = """extern "C" double run_jet(int n, int entry_count, int* offsets, int*, int k, int* labels) {
        for (int vertex = 0; vertex < n; vertex++) labels[vertex] = vertex % k;
        return offsets[n] == entry_count ? 0.125 : -1;
    }"""
    library = tmp_path / "jet.so"
    subprocess.run(["g++", "-shared", "-fPIC", "-xc++", "-", "-o", library], input=source, text=True, check=True)
    task.k = 4
    monkeypatch.delenv("BENCH_JET_LIBRARY", raising=False)
    with pytest.raises(UnsuitedError, match="BENCH_JET_LIBRARY"):
        partition.prepare_jet(task)
    monkeypatch.setenv("BENCH_JET_LIBRARY", str(library))
    monkeypatch.setattr(partition, "get_device_address", lambda array: array.ctypes.data)
    expected_cut = task.cut_weight(np.arange(task.graph.n_vertices) % 4)
    assert partition.check(task, partition.prepare_jet(task)()) == {"scores": [expected_cut], "seconds": 0.125}
