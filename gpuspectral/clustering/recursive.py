"""Greedy recursive bipartition. A split is planned once for each cluster, and each step makes the best planned one."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpuspectral.clustering.components import Core, find_core, take_subgraph
from gpuspectral.clustering.result import Split
from gpuspectral.core.csr import Array
from gpuspectral.cuts.objectives import Objective, compute_cut_ratios
from gpuspectral.errors import ConvergenceError
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.groups import sum_groups
from gpuspectral.graphs.structure import label_components
from gpuspectral.results import ProgressCallback, report

Bisect = Callable[[Graph], Array]  # Such a function returns the mask of one side.


@dataclass(frozen=True)
class _Cluster:
    graph: Graph
    vertices: Array
    masses: Array  # These are the masses in the whole graph, so that scores are terms of the k-way objective.
    leaving: Array  # each vertex's weight to other clusters
    score: float = 0.0


@dataclass(frozen=True)
class _PlannedSplit:
    """A bisection of a cluster that has not been applied yet.

    ``mask`` marks the vertices of the new cluster, ``leaving`` has each vertex's weight to other clusters after the
    split, and ``weight`` is that of the cut. The lists have the side that stays first.
    """

    mask: Array
    leaving: Array
    weight: float
    masses: list[float]
    scores: list[float]


def cluster_recursively(
    graph: Graph, objective: Objective, k: int, bisect: Bisect, by_modularity: bool, progress: ProgressCallback
) -> tuple[Array, tuple[Split, ...]]:
    """``k`` clusters, and the splits that made them, in order. Split ``i`` makes cluster ``i + 1``.

    The best split is the one that leaves the lowest objective. In a network that would cut off a dangling tree, so
    ``by_modularity`` takes the split that raises the modularity most instead.
    """
    xp, n = graph.csr.backend.xp, graph.n_vertices
    clusters = [_Cluster(graph, xp.arange(n), objective.get_masses(graph), xp.zeros(n))]
    labels, plans, splits = xp.zeros(n, np.int32), dict[int, _PlannedSplit](), list[Split]()
    volume = float(graph.csr.degrees.sum())

    def cost(index: int) -> tuple[float, int]:
        plan = plans[index]
        if by_modularity:
            return plan.weight / volume - (plan.masses[0] / volume) * (plan.masses[1] / volume), index
        return sum(plan.scores) - clusters[index].score, index

    for child in range(1, k):
        report(progress, "splitting", (child - 1) / (k - 1))
        for index in (splits[-1].parent, splits[-1].child) if splits else (0,):
            if len(clusters[index].vertices) > 1:
                plans[index] = _plan_split(clusters[index], bisect, n / k)
        parent = min(plans, key=cost)
        plan = plans.pop(parent)
        clusters[parent], new = _split_in_halves(clusters[parent], plan)
        clusters.append(new)
        labels[new.vertices] = child
        splits.append(Split(parent, child, plan.weight, sum(cluster.score for cluster in clusters)))
    return labels, tuple(splits)


def _plan_split(cluster: _Cluster, bisect: Bisect, fair_size: float) -> _PlannedSplit:
    """Bisect a cluster, and score the two sides.

    Small pieces that earlier cuts disconnected are left out of the bisection, since they would hide the cluster's real
    split. They stay with the side outside the mask, which for a sweep cut is the larger one.
    """
    backend = cluster.graph.csr.backend
    size = len(cluster.vertices)
    core = find_core(cluster.graph, min(max(math.ceil(size / fair_size), 2), size))
    if core.vertices is not None:  # A whole component of the input was not disconnected by a cut, so it takes part.
        components, count = label_components(cluster.graph.csr)
        is_uncut = (sum_groups(components, count, cluster.leaving) == 0).take(components)
        core = Core.among(cluster.graph, is_uncut | core.spread(backend.xp.ones(len(core.vertices), bool), False))
    try:
        mask = core.spread(bisect(core.graph), False)
    except ConvergenceError as error:
        raise ConvergenceError(f"while bisecting a cluster of {size:,} vertices, {error}") from None
    crossing = backend.external_weights(cluster.graph.csr, mask.astype(np.int32))
    leaving = cluster.leaving + crossing
    sums = [(values * side).sum() for values in (leaving, cluster.masses) for side in (~mask, mask)]
    totals = backend.to_host(backend.xp.stack([*sums, crossing.sum() / 2]))
    return _PlannedSplit(
        mask, leaving, float(totals[4]), totals[2:4].tolist(), compute_cut_ratios(totals[:2], totals[2:4]).tolist()
    )


def _split_in_halves(cluster: _Cluster, plan: _PlannedSplit) -> list[_Cluster]:
    halves = []
    for side, score in zip((~plan.mask, plan.mask), plan.scores):
        members = cluster.graph.csr.backend.xp.flatnonzero(side)
        vertices, masses, leaving = (array.take(members) for array in (cluster.vertices, cluster.masses, plan.leaving))
        halves.append(_Cluster(take_subgraph(cluster.graph, members), vertices, masses, leaving, score))
    return halves
