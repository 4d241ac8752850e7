"""Choosing a device, what crosses the bus, and what happens when a GPU fails."""

import concurrent.futures
import dataclasses
import types

import numpy as np
import pytest

import gpuspectral as gs
from gpuspectral import results
from gpuspectral.backends import detection, devices, dispatch
from gpuspectral.core import threads
from tests import simulator
from tests.conftest import SIMULATED
from tests.graphs import lattice

simulated_only = pytest.mark.skipif(not SIMULATED, reason="needs the simulator's counters or faults")
CALLS = {
    "eigenpairs": lambda graph, **options: gs.eigenpairs(graph, 3, **options),
    "fiedler": gs.fiedler,
    "bisect": gs.bisect,
    "partition": lambda graph, **options: gs.partition(graph, 3, **options),
}


def arrays_of(result):
    return [value for value in vars(result).values() if hasattr(value, "shape") and not np.isscalar(value)]


@pytest.mark.parametrize("name", CALLS)
def test_results_live_where_the_input_lived(name, gpu):
    host = gs.as_graph(lattice(9, 7))
    for graph in (host, host.to(gpu)):
        for device, ran_on in (("auto", graph.device), ("cpu", "cpu"), (gpu, "cuda:0")):
            result = CALLS[name](graph, device=device)
            assert result.device == ran_on
            assert {str(devices.device_of(array)) for array in arrays_of(result)} == {graph.device}
    assert "\n" not in repr(result)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.device = "cpu"


def test_without_a_gpu_auto_is_quiet_and_cuda_says_what_to_install(monkeypatch, recwarn, eager):
    monkeypatch.setattr(detection, "absence", lambda: "no NVIDIA driver is installed")
    assert gs.bisect(lattice(5, 5)).device == "cpu" and not recwarn
    with pytest.raises(gs.DeviceError, match=r"no NVIDIA driver.*cuda13"):
        gs.bisect(lattice(5, 5), device="cuda")


def test_a_gpu_that_is_not_there(gpu):
    with pytest.raises(gs.DeviceError, match="no cuda:99"):
        gs.bisect(lattice(5, 5), device="cuda:99")


@simulated_only
def test_second_gpu(gpu):
    with simulator.device_count(2):
        graph = gs.gallery.grid(30, 20, device="cuda:1")
        for name in CALLS:
            assert {array.device.id for array in arrays_of(CALLS[name](graph))} == {1}
        assert gs.bisect(graph, device="cuda:0").mask.device.id == 1


@simulated_only
def test_a_full_gpu_is_reported_and_auto_moves_to_the_cpu(gpu, eager):
    with simulator.memory_limit(30_000):
        with pytest.raises(gs.DeviceError, match=r"too little memory.*allocating [\d,]+ bytes"):
            gs.bisect(lattice(30, 20), device=gpu)
        with pytest.warns(UserWarning, match="running on the CPU.*too little memory"):
            assert gs.bisect(lattice(30, 20)).device == "cpu"


@simulated_only
def test_a_broken_gpu_is_reported_and_auto_moves_to_the_cpu(gpu, monkeypatch, eager):
    import cupy

    def fail():
        raise cupy.cuda.runtime.CUDARuntimeError(35)

    monkeypatch.setattr(cupy.cuda.runtime, "getDeviceCount", fail)
    with pytest.warns(UserWarning, match="running on the CPU.*driver"):
        assert gs.bisect(lattice(5, 5)).device == "cpu"


def test_subnormal_float32_weights_are_edges(device):
    target, weights = dispatch.choose_device(device, devices.CPU, 0), np.float32([1e-42, 2, 0])
    graph = gs.Graph.from_edges(target.put(np.arange(3)), [1, 2, 0], weights)
    assert float(graph.degrees[0]) == float(weights[0]) > 0 and graph.n_edges == 2


def test_two_threads_share_a_graph(device):
    graph = gs.gallery.delaunay(700, device=device)

    def work(name):
        return [devices.CPU.put(array) for array in arrays_of(CALLS[name](graph))]

    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        together = list(pool.map(work, [*CALLS] * 2))
    for name, found in zip([*CALLS] * 2, together):
        np.testing.assert_equal(found, work(name))


@pytest.mark.parametrize("name", CALLS)
def test_progress_is_reported_and_can_interrupt(name, capsys):
    graph, reports = gs.gallery.delaunay(5000), []
    CALLS[name](graph, progress=reports.append)
    assert len(reports) >= 3 and all(0 <= report.fraction <= 1 for report in reports)
    assert capsys.readouterr() == ("", "")

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        CALLS[name](graph, progress=interrupt)


def test_a_long_step_keeps_the_progress_moving(monkeypatch):
    monkeypatch.setattr(results, "SILENT_SECONDS", -1)
    reports = []
    with results.report_to(reports.append):
        results.report(reports.append, "refining", 0.9)
        for _ in range(50):
            threads.map_in_parallel(abs, [1])
    fractions = [report.fraction for report in reports]
    assert len(reports) == 51 and {report.stage for report in reports} == {"refining"}
    assert (np.diff(fractions) > 0).all() and fractions[-1] < 1


def test_a_finished_stage_does_not_flood_the_callback(monkeypatch):
    reports, now = [], [0.0]
    monkeypatch.setattr(results, "time", types.SimpleNamespace(monotonic=lambda: now[0]))
    with results.report_to(reports.append):
        results.report(reports.append, "refining", 1)
        now[0] += 2 * results.SILENT_SECONDS
        for _ in range(50):
            results.report_activity()
    assert len(reports) == 2


@simulated_only
def test_an_iteration_reads_the_host_once_and_replays_its_cycle(gpu):
    graph, runs = gs.gallery.delaunay(4000, device=gpu), []
    gs.components(graph)
    for iterations in (3, 3, 8):  # the first run also warms the graph's caches
        with simulator.counting() as counts, pytest.raises(gs.ConvergenceError):
            gs.bisect(graph, tol=1e-12, max_iter=iterations)
        runs.append(counts)
    assert runs[2].host_reads - runs[1].host_reads == 5
    assert runs[2].graph_replays - runs[1].graph_replays == 5


@simulated_only
def test_nothing_the_size_of_the_graph_crosses_the_bus(gpu, monkeypatch):
    graph, sizes = gs.gallery.delaunay(40_000, device=gpu), []

    def watched(transfer):
        return lambda array: sizes.append(array.size) or transfer(array)

    for step in ("to_host", "to_device"):
        monkeypatch.setattr(graph.csr.backend, step, watched(getattr(graph.csr.backend, step)))
    with simulator.counting() as counts, simulator.without_race_detection():
        gs.bisect(graph)
    assert counts.host_reads <= 300
    assert max(sizes) < graph.n_vertices / 50
    assert counts.bytes_read_to_host + counts.bytes_uploaded <= 8 * (
        sum(sizes) + 30 * counts.host_reads
    )  # no other route


@simulated_only
def test_the_fiedler_vector_takes_few_calls_and_one_capture(gpu):
    graph = gs.gallery.delaunay(100_000, device=gpu)
    gs.components(graph)
    with simulator.counting() as counts, simulator.without_race_detection():
        found = gs.fiedler(graph, normalized=True)
    assert counts.host_reads + counts.synchronizations <= 50
    assert counts.kernel_launches.total() + counts.array_operations + counts.graph_replays + counts.uploads <= 900
    assert counts.replayed_launches.total() <= 1200 and counts.graph_replays == found.iterations + 1
    assert found.value == pytest.approx(gs.fiedler(graph, normalized=True, device="cpu").value, rel=1e-6)


@simulated_only
def test_cluster_takes_few_calls_and_waits(gpu):
    graph = gs.gallery.delaunay(40_000).to(gpu)
    with simulator.without_race_detection(), simulator.counting() as counts:
        gs.cluster(graph, 8)
    assert counts.host_reads + counts.synchronizations <= 100
    assert counts.kernel_launches.total() + counts.array_operations + counts.graph_replays + counts.uploads <= 2000


@simulated_only
def test_partition_stays_on_the_device_and_seldom_waits(gpu):
    graph = gs.gallery.delaunay(300_000, device=gpu)
    with simulator.counting() as counts, simulator.without_race_detection():
        result = gs.partition(graph, 64)
    assert counts.host_reads + counts.synchronizations <= 120
    assert counts.kernel_launches.total() + counts.array_operations + counts.graph_replays + counts.uploads <= 1000
    assert counts.replayed_launches.total() <= 6000
    assert counts.bytes_read_to_host < 0.3 * graph.csr.neighbors.nbytes  # The host gets only a coarse level.
    assert result.cut_weight <= 1.03 * gs.partition(graph, 64, device="cpu").cut_weight


@simulated_only
def test_host_input_is_uploaded_once(gpu):
    matrix = lattice(60, 50)
    with simulator.counting() as counts:
        gs.bisect(matrix, device=gpu)
    assert counts.bytes_uploaded < 1.1 * (matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes)
