"""Balanced parts. Every answer is a label for each vertex."""

import ctypes
import functools
import math
import os
import statistics

import numpy as np

import gpuspectral as gs
from bench.contest import GPU_ONLY, Contender, Job, UnsuitedError, ours, require
from bench.inputs import Task, fresh
from bench.machine import CORES

IMBALANCE = 0.03
JET_LIBRARY_VARIABLE = "BENCH_JET_LIBRARY"
JET_RUN_COUNT = 3
METHOD = "At 3% imbalance, one seed. METIS has one thread and the other peers all cores; loading is not timed."


def metis(task: Task):
    import pymetis

    csr, index = task.graph_on("cpu").csr, pymetis.zero_copy_dtype()
    adjacency = pymetis.CSRAdjacency(csr.offsets.astype(index), csr.neighbors.astype(index))
    options = pymetis.Options(ufactor=round(1000 * IMBALANCE))
    return lambda: pymetis.part_graph(task.k, adjacency, recursive=False, options=options).vertex_part


def kaminpar(preset: str) -> Contender:
    def prepare(task: Task):
        import kaminpar

        graph = kaminpar.load_graph(str(task.file(".metis")), kaminpar.GraphFileFormat.METIS)
        solver = kaminpar.KaMinPar(CORES, kaminpar.context_by_name(preset))
        return lambda: solver.compute_partition(graph, task.k, IMBALANCE)

    return Contender(f"KaMinPar {preset}", prepare, ("kaminpar",), on_host=True)


@functools.cache
def _mtkahypar_session():
    import mtkahypar

    return mtkahypar.initialize(CORES, False)


def mtkahypar(preset: str) -> Contender:
    def prepare(task: Task):
        import mtkahypar

        session = _mtkahypar_session()
        context = session.context_from_preset(getattr(mtkahypar.PresetType, preset.upper()))
        context.set_partitioning_parameters(task.k, IMBALANCE, mtkahypar.Objective.CUT)
        context.logging = False
        graph = session.graph_from_file(str(task.file(".metis")), context, mtkahypar.FileFormat.METIS)
        return lambda: graph.partition(context).get_partition()

    return Contender(f"Mt-KaHyPar {preset}", prepare, ("mtkahypar",), on_host=True)


def get_device_address(array) -> int:
    return array.data.ptr


def prepare_jet(task: Task):
    """Jet through the C function that docs/benchmarks.md describes. The call returns the labels and Jet's own time."""
    if not (path := os.environ.get(JET_LIBRARY_VARIABLE)):
        raise UnsuitedError(f"Jet is not installed; {JET_LIBRARY_VARIABLE} names its library")
    csr, run_jet = task.graph.csr, ctypes.CDLL(path).run_jet
    if csr.offsets.dtype != np.int32:
        raise UnsuitedError("Jet takes at most 2³¹ entries")
    run_jet.restype, labels = ctypes.c_double, task.xp.empty(csr.n_rows, np.int32)
    offsets, neighbors, output = map(ctypes.c_void_p, map(get_device_address, (csr.offsets, csr.neighbors, labels)))

    def run() -> tuple:
        times = [run_jet(csr.n_rows, csr.n_entries, offsets, neighbors, task.k, output) for _ in range(JET_RUN_COUNT)]
        return labels, statistics.median(times)

    return run


def check(task: Task, answer) -> dict:
    if isinstance(answer, tuple):
        return check(task, answer[0]) | {"seconds": answer[1]}
    n, labels = task.graph.n_vertices, task.xp.asarray(answer if hasattr(answer, "dtype") else np.asarray(answer))
    require(labels.shape == (n,) and labels.min() >= 0, "not a label for each vertex")
    sizes, limit = task.xp.bincount(labels), (1 + IMBALANCE) * math.ceil(n / task.k)
    require(len(sizes) == task.k and sizes.min() > 0, f"not {task.k} non-empty parts")
    require(sizes.max() <= limit, f"a part of {int(sizes.max())} vertices, where {int(limit)} are allowed")
    return {"scores": [task.cut_weight(labels)]}


def _job(title: str, effort: str, *peers: Contender, method: str = METHOD) -> Job:
    def call(task: Task, graph: gs.Graph, device: str):
        return gs.partition(fresh(graph), task.k, imbalance=IMBALANCE, effort=effort, device=device).labels

    return Job(title, method, (*ours(call, Task.graph_on), *peers), check, score="cut", race=False)


METIS = Contender("METIS", metis, ("pymetis",), on_host=True)
DEFAULT = _job("`partition`", "default", METIS, kaminpar("default"), mtkahypar("default"))
FAST = _job("`partition`, fast", "fast", METIS, kaminpar("default"))
STRONG = _job("`partition`, strong", "strong", kaminpar("strong"), mtkahypar("quality"))
BESIDE_JET = _job(
    "`partition`, beside Jet",
    "default",
    Contender("Jet", prepare_jet, devices=GPU_ONLY),
    method="At 3% imbalance. Jet has its default settings. Its time excludes copying the graph to its views.",
)
