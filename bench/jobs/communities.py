"""Clusters without a given number, beside the Leiden algorithm."""

import random

import numpy as np

import gpuspectral as gs
from bench.contest import CPU_ONLY, Contender, Job, ours
from bench.inputs import Task, fresh, on_host


def leiden(task: Task):
    import igraph

    network = igraph.Graph(task.graph.n_vertices, np.column_stack([on_host(ends) for ends in task.edges]))
    random.seed(0)
    return lambda: np.array(network.community_leiden("modularity").membership)


def check(task: Task, answer) -> dict:
    labels, degrees = task.xp.asarray(answer), on_host(task.degrees)
    shares = np.bincount(on_host(labels), degrees) / degrees.sum()
    return {"scores": [2 * task.cut_weight(labels) / degrees.sum() + (shares**2).sum()]}


def job(title: str, method: str, objective: str) -> Job:
    def run(task: Task, graph: gs.Graph, device: str):
        return gs.cluster(fresh(graph), objective=objective, device=device).labels

    contenders = (*ours(run, Task.graph_on), Contender("igraph Leiden", leiden, ("igraph",), CPU_ONLY))
    return Job(title, method, contenders, check, score="1 - modularity", slack=(0, 0.04), race=False)


WITHOUT_K = job(
    "`cluster`, no `k`", "The search for an eigengap is included. Edge weights are left out.", "normalized_cut"
)
MODULARITY = job("`cluster`, modularity", 'With `objective="modularity"` and no `k`.', "modularity")
