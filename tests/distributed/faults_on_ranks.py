"""A fault on one rank is raised on all, and leaves them in step. ``test_ranks.py`` starts these on every rank."""

import numpy as np
import pytest
import scipy.sparse as sp

import gpuspectral as gs
from gpuspectral.backends import detection
from gpuspectral.backends.costs import Work
from gpuspectral.backends.mpi import steps
from gpuspectral.backends.mpi.communicator import Communicator
from gpuspectral.backends.mpi.lookup import Lookup, number_locally
from gpuspectral.core import threads
from gpuspectral.distributed import DistributedGraph
from tests import simulator
from tests.conftest import SIMULATED
from tests.distributed.sharing import IS_LAST, WORLD, joined, own, spread
from tests.graphs import lattice

MESH = lattice(40, 25)


@pytest.fixture
def graph():
    graph = spread(MESH)
    yield graph
    assert gs.evaluate(graph, np.array(graph.rows) // 500).cut_weight == 25


FAULTS = {
    r"entry \(\d+, \d+\): the weight -1 is negative": lambda _: spread(MESH * (-1 if IS_LAST else 1)),
    "1000 rows in all": lambda _: DistributedGraph.from_rows(MESH[own(1000)][:, int(IS_LAST) :]),
    "the column 1000, outside the range 0 to 999": lambda _: DistributedGraph.from_rows(
        sp.csr_array(([1], [999 + IS_LAST], [0, 1]), shape=(1, 1000))
    ),
    "weight is given on some ranks only": lambda _: DistributedGraph.from_edges([0], [1], [5] if IS_LAST else None),
    "source has the vertex -1": lambda _: DistributedGraph.from_edges([-int(IS_LAST)], [1]),
    "vertex 9 is outside": lambda _: DistributedGraph.from_edges([0], [9 if IS_LAST else 1], n_vertices=5),
    "it has no vertices": lambda _: DistributedGraph.from_edges([], []),
    "a rank would have": lambda _: DistributedGraph.from_edges([0], [2**40 if IS_LAST else 1]),
    "must be finite": lambda graph: graph.with_vertex_weights(np.full(len(graph.rows), np.nan if IS_LAST else 1)),
    "has weight -1": lambda graph: graph.with_vertex_weights(np.full(len(graph.rows), -1)),
    "number of weights per vertex": lambda graph: graph.with_vertex_weights(np.ones((len(graph.rows), 1 + IS_LAST))),
    "labels must be numbers": lambda graph: gs.evaluate(graph, np.zeros(len(graph.rows) + IS_LAST, int)),
    "labels must be part numbers": lambda graph: gs.refine(graph, np.full(len(graph.rows), -int(IS_LAST))),
    "k must be the same on all ranks": lambda graph: gs.partition(graph, 2 + IS_LAST),
    "seed must be the same": lambda graph: gs.fiedler(graph, seed=WORLD.rank),
    "the function must be the same": lambda graph: (gs.fiedler if IS_LAST else gs.bisect)(graph),
    "cluster does not take a DistributedGraph": lambda graph: gs.cluster(graph, 2),
    "partition does not take connected": lambda graph: gs.partition(graph, 2, connected=True),
    "partition does not take fixed": lambda graph: gs.partition(graph, 2, fixed={0: 1} if IS_LAST else None),
    "does not take method='dense'": lambda graph: gs.fiedler(graph, method="dense"),
}


@pytest.mark.parametrize("clue", FAULTS)
def test_bad_input(graph, clue):
    with pytest.raises(ValueError, match=clue) as caught:
        FAULTS[clue](graph)
    assert len(set(WORLD.allgather((caught.type, str(caught.value))))) == 1


def test_a_callback_that_fails(graph):
    with pytest.raises(ZeroDivisionError):
        gs.partition(graph, 2, progress=lambda now: 1 / (not (IS_LAST and now.stage == "refining")))


def test_running_out_of_host_memory(graph, monkeypatch):
    if IS_LAST:
        monkeypatch.setattr(steps.DistributedBackend, "contract", lambda *_: np.empty(1 << 60, np.uint8))
    with pytest.raises(MemoryError, match="Unable to allocate"):
        gs.fiedler(graph)


@pytest.mark.skipif(not SIMULATED, reason="this limits the simulator's memory")
def test_running_out_of_cuda_memory(graph, gpu):
    with simulator.memory_limit(30_000 if IS_LAST else 1 << 40), pytest.raises(gs.DeviceError, match="memory"):
        gs.fiedler(graph, device=gpu)


@pytest.mark.skipif(not SIMULATED, reason="this sets the simulator's number of devices")
def test_each_rank_of_a_node_takes_another_cuda_device(graph, gpu, monkeypatch):
    """A rank makes no other device current, also where it is alone in its communicator."""
    used, set_device = set(), simulator.devices.set_device
    monkeypatch.setattr(simulator.devices, "set_device", lambda index: (used.add(index), set_device(index)))
    split = DistributedGraph.from_edges([0, 1], [1, 2], comm=WORLD.Split(WORLD.rank))
    with simulator.device_count(2):
        for each in (graph, split):
            assert gs.evaluate(each, np.zeros(len(each.rows), int), device=gpu).device == f"cuda:{WORLD.rank % 2}"
        assert used == {simulator.devices.get_device()} == {WORLD.rank % 2}
        with pytest.raises(ValueError, match="a GPU on all ranks or on none"):
            gs.fiedler(graph, device=gpu if IS_LAST else "cpu")


def test_auto_says_why_it_leaves_the_gpus(graph, monkeypatch):
    def fail(local_rank):
        raise gs.DeviceError("the device is busy")

    monkeypatch.setattr(Work, "is_worth_a_gpu", lambda *_: True)
    monkeypatch.setattr(detection, "absence", lambda: None)
    monkeypatch.setattr(detection, "bind_to_gpu", fail)
    with pytest.warns(UserWarning, match="rank 0 cannot use its GPU: the device is busy"):
        assert gs.evaluate(graph, np.zeros(len(graph.rows), int)).device == "cpu"


def test_a_shortfall_carries_each_ranks_rows(graph):
    with pytest.raises(gs.ConvergenceError) as caught:
        gs.fiedler(graph, max_iter=1, tol=1e-12)
    assert len(joined(caught.value.result.vector)) == 1000


def test_ranks_divide_the_cores_that_they_share(graph):
    counts = set()
    gs.partition(graph, 2, progress=lambda _: counts.add(threads.count_threads()))
    assert WORLD.allreduce(max(counts)) <= max(threads._CORES, WORLD.size)


def test_ids_past_32_bits():
    ranks, spacing = Communicator.of(None), 2**40
    wanted = spacing * np.arange(WORLD.size)[::-1] + 7
    lookup = Lookup(ranks, spacing * np.arange(WORLD.size + 1), wanted)
    np.testing.assert_array_equal(lookup.fetch(lookup.first + np.arange(8)), wanted)
    numbers, ghosts = number_locally(wanted, lookup.first, 8)
    np.testing.assert_array_equal(np.append(lookup.first + np.arange(8), ghosts)[numbers], wanted)


def test_long_messages_go_in_pieces():
    """The tests' pieces have 4,096 bytes, which these lengths do not divide."""
    rows = [np.random.default_rng(rank).random((1001 * rank, 3)) for rank in range(WORLD.size)]
    np.testing.assert_array_equal(Communicator.of(None).gather(rows[WORLD.rank]), np.concatenate(rows))
