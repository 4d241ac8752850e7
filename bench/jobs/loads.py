"""Parts that balance several loads. Every answer is a label for each vertex."""

import functools
import re
import shutil
import subprocess

import numpy as np

import gpuspectral as gs
from bench.contest import Contender, Job, UnsuitedError, ours, require
from bench.inputs import Task, fresh, on_host
from bench.jobs.partition import IMBALANCE
from bench.plan import HUB_VARIATION, LOAD_COUNTS

REGIONS = 32
METIS_ROUNDING = 0.001  # gpmetis often passes its limit by a sliver, which does not count against it.


@functools.lru_cache(1)
def loaded(task: Task, count: int) -> gs.Graph:
    """A mesh gets loads that are constant in each of some regions. A network gets those of training a GNN."""
    graph, generator = task.graph_on("cpu"), np.random.default_rng(count)
    gs.partition(gs.as_graph(gs.gallery.path(50), vertex_weights=np.ones((50, 2))), 2, device="cpu")  # This compiles.
    n, degrees = graph.n_vertices, on_host(task.degrees)
    regions = gs.partition(graph, min(REGIONS, n), effort="fast", device="cpu").labels
    if degrees.std() < HUB_VARIATION * degrees.mean():
        return gs.as_graph(graph, vertex_weights=generator.integers(0, 20, (REGIONS, count))[regions])
    training, validation = generator.random((2, n)) < [np.where(regions % 5, 0.05, 0.5), np.full(n, 0.1)]
    loads = [np.ones(n), degrees, training, validation, generator.integers(1, 10, n)]
    return gs.as_graph(graph, vertex_weights=np.stack(loads[:count], axis=1))


def _job(count: int) -> Job:
    def call(task: Task, graph: gs.Graph, device: str):
        return gs.partition(fresh(graph), task.k, imbalance=IMBALANCE, device=device).labels

    def gpmetis(task: Task):
        if shutil.which("gpmetis") is None:
            raise UnsuitedError("gpmetis is not installed")
        gs.write_graph(loaded(task, count), path := task.scratch / "loads.metis")
        command = ["gpmetis", f"-ufactor={round(1000 * IMBALANCE)}", path, str(task.k)]

        def run() -> tuple:
            printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
            return f"{path}.part.{task.k}", float(re.search(r"Partitioning:\s+([\d.]+)", printed)[1])

        return run

    def check(task: Task, answer) -> dict:
        facts, allowed = {}, IMBALANCE + 1e-12
        if isinstance(answer, tuple):
            answer, facts = np.loadtxt(answer[0], int), {"seconds": max(answer[1], 0.001)}
            allowed += METIS_ROUNDING
        labels = on_host(answer)
        for number, load in enumerate(loaded(task, count).vertex_weights.T):
            share = np.ceil(load.sum() / task.k)
            if load.max() > (1 + IMBALANCE) * share:
                raise UnsuitedError("one vertex is more than a part may hold")
            excess = np.bincount(labels, load).max() / share - 1
            require(excess <= allowed, f"load {number} has imbalance {excess:.2%}")
        return {"scores": [task.cut_weight(task.xp.asarray(labels))], **facts}

    method = (
        f"At 3% imbalance in each load. A mesh has random loads from 0 to 19 that are constant in each of {REGIONS} "
        "regions. A network has, in this order: ones, degrees, a clustered training set, a validation set and random "
        "costs. The time of gpmetis is what it reports for partitioning, without its files, and it may reach 3.1%."
    )
    own = ours(call, lambda task, home: loaded(task, count).to(home))
    peer = Contender("gpmetis", gpmetis, on_host=True)
    return Job(f"`partition`, {count} loads", method, (*own, peer), check, score="cut", race=False)


JOBS = {f"{count} loads": _job(count) for count in LOAD_COUNTS}
