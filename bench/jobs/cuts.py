"""Two-way cuts by conductance. Every answer is a mask and the conductance claimed for it."""

from dataclasses import replace

import numpy as np

import gpuspectral as gs
from bench.contest import CPU_ONLY, GPU_ONLY, Contender, Job, ours, require
from bench.inputs import Task, fresh
from bench.jobs import eigen


def array_sweep(task: Task, vector) -> tuple:
    """An edge is cut from its earlier end's place up to its later end's."""
    xp, n, (first, second) = task.xp, len(vector), task.edges
    order, place = xp.argsort(vector), xp.empty(n, np.int32)
    place[order] = xp.arange(n, dtype=np.int32)
    volumes = xp.cumsum(task.degrees[order])
    cuts = volumes - 2 * xp.cumsum(xp.bincount(xp.maximum(place[first], place[second]), minlength=n))
    scores = cuts[:-1] / xp.minimum(volumes, volumes[-1] - volumes)[:-1]
    best = int(scores.argmin())
    return place <= best, float(scores[best])


def sweep_in_arrays(task: Task):
    vector, _ = task.vector, task.edges
    return lambda: array_sweep(task, vector)


def then_sweep(solver: Contender) -> Contender:
    def prepare(task: Task):
        solve, _ = solver.prepare(task), task.edges
        return lambda: array_sweep(task, solve()[:, 0] * task.degrees**-0.5)

    return replace(solver, prepare=prepare)


def sweep_ours(task: Task, given: tuple, device: str) -> tuple:
    cut = gs.sweep_cut(fresh(given[0]), given[1], device=device)
    return cut.mask, cut.score


def bisect_ours(task: Task, graph: gs.Graph, device: str) -> tuple:
    cut = gs.bisect(fresh(graph), device=device)
    return cut.mask, cut.score


def check_cut(task: Task, answer: tuple) -> dict:
    mask, claimed = task.xp.asarray(answer[0]), answer[1]
    volume = min(float(task.degrees[mask].sum()), float(task.degrees[~mask].sum()))
    require(volume > 0, "one side is empty")
    conductance = task.cut_weight(mask) / volume
    require(abs(conductance - claimed) <= 1e-9 * conductance, f"conductance {conductance:.6g}, not {claimed:.6g}")
    return {"scores": [conductance]}


def check_sweep(task: Task, answer: tuple) -> dict:
    (conductance,), best = check_cut(task, answer)["scores"], array_sweep(task, task.vector)[1]
    require(abs(conductance - best) <= 1e-9 * best, "not the best prefix")
    return {"bytes": 8 * task.graph.n_edges + 21 * task.graph.n_vertices}  # graph and vector in, profile and mask out


SWEEP = Job(
    "Sweep cut",
    "The best prefix of a random vector, sort included. The peer is the same sweep in array calls, on an edge list.",
    (
        ours(sweep_ours, lambda task, home: (task.graph, task.vector))[0],
        Contender("NumPy", sweep_in_arrays, devices=CPU_ONLY),
        Contender("CuPy", sweep_in_arrays, devices=GPU_ONLY),
    ),
    check_sweep,
)
BISECT = Job(
    "`bisect`",
    "Peers are an eigensolver and a sweep in array calls, with no refinement. Twice the best conductance is wrong.",
    (*ours(bisect_ours, Task.graph_on), *map(then_sweep, eigen.PEERS)),
    check_cut,
    score="conductance",
    slack=(1, 0),
)
