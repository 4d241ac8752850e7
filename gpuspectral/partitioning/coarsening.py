"""The partitioner's hierarchy of ever coarser graphs."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from gpuspectral.backends.mpi.merging import Parents
from gpuspectral.core.arrays import count_of
from gpuspectral.core.csr import Array, backend_of
from gpuspectral.core.hashing import derive_seed
from gpuspectral.core.partition_options import CoarseningOptions
from gpuspectral.core.partition_types import IntegerGraph, compute_max_cluster_weight
from gpuspectral.core.ranks import ALONE, Ranks
from gpuspectral.graphs.structure import induce_subgraph
from gpuspectral.partitioning.sparsification import sparsify_graph


@dataclass
class Hierarchy:
    """Graphs from the finest to the coarsest. ``coarse_maps[i]`` maps the vertices of ``graphs[i]`` to the next."""

    graphs: list[IntegerGraph]
    coarse_maps: list[Array]

    @property
    def coarsest(self) -> IntegerGraph:
        return self.graphs[-1]

    def restrict(self, labels: Array) -> Array:
        """The labels of the coarsest level, from labels of the finest that are the same within each cluster."""
        for coarse_map, coarse in zip(self.coarse_maps, self.graphs[1:]):
            labels = restrict_labels(labels, coarse_map, coarse.n)
        return labels

    def pop_level(self, labels: Array) -> Array:
        """Drop the coarsest level, which frees its memory, and return its ``labels`` on the next finer one."""
        self.graphs.pop()
        coarse_map = self.coarse_maps.pop()
        return coarse_map.prolong(labels) if isinstance(coarse_map, Parents) else labels.take(coarse_map)


def coarsen_graph(
    graph: IntegerGraph,
    k: int,
    min_vertex_count: int,
    options: CoarseningOptions,
    seed: int,
    groups: Array | None = None,
    min_size: float = 0,
) -> Hierarchy:
    """Coarsen for ``k`` parts, merging only vertices that have the same label in ``groups``.

    It stops at a level of at most ``min_vertex_count`` vertices or ``min_size`` vertices and entries, or when a level
    would barely shrink.
    """
    backend, hierarchy = graph.adjacency.backend, Hierarchy([graph], [])
    if graph.fixed_count:
        # Each fixed vertex gets a group of its own, so nothing merges with it. Clusters are numbered in the order of
        # their roots, so the fixed vertices stay last on every level.
        groups = backend.xp.zeros(graph.n, np.int32) if groups is None else groups.copy()
        groups[-graph.fixed_count :] = -1 - backend.xp.arange(graph.fixed_count, dtype=np.int32)
    while (n := graph.all_vertices) > min_vertex_count and graph.size > min_size:
        target_count = max(min_vertex_count, min(options.vertices_per_part * k, n // 2))
        max_weight, level_seed = (
            compute_max_cluster_weight(graph.total_weight, n, target_count, options),
            derive_seed(seed, n),
        )
        coarse_map, coarse_count = backend.cluster_vertices(graph, max_weight, groups, options, level_seed)
        if coarse_count > options.max_vertex_ratio * n:
            break
        penalty = options.overload_penalty_ratio * (graph.volume + 1) / graph.total_weight
        coarse = contract_graph(graph, coarse_map, coarse_count)
        if groups is None:
            coarse = sparsify_graph(coarse, graph.adjacency.all_entries, options, level_seed)
        else:
            groups = restrict_labels(groups, coarse_map, coarse_count)
        graph = dataclasses.replace(coarse, overload_penalty=penalty)
        hierarchy.graphs.append(graph)
        hierarchy.coarse_maps.append(coarse_map)
    return hierarchy


def contract_graph(graph: IntegerGraph, coarse_map: Array, coarse_count: int) -> IntegerGraph:
    """The graph after merging the vertices that have the same number in ``coarse_map``, with all its constraints."""
    coarse = graph.adjacency.backend.contract_clusters(graph, coarse_map, coarse_count)
    columns = None if graph.constraint_weights is None else graph.sum_weights(coarse_map, coarse_count)
    return dataclasses.replace(coarse, constraint_weights=columns, fixed_count=graph.fixed_count)


def take_subgraph(graph: IntegerGraph, vertices: Array) -> IntegerGraph:
    """The subgraph induced by the ascending ``vertices``."""
    columns = None if graph.constraint_weights is None else graph.constraint_weights.take(vertices, axis=0)
    fixed_count = count_of(vertices >= graph.n - graph.fixed_count) if graph.fixed_count else 0
    return IntegerGraph.of(
        induce_subgraph(graph.adjacency, vertices), graph.vertex_weights.take(vertices), columns, fixed_count
    )


def restrict_labels(labels: Array, coarse_map: Array, coarse_count: int, ranks: Ranks = ALONE) -> Array:
    """The label of each cluster, which all its vertices must have. With ``ranks``, every rank gets all the labels."""
    if isinstance(coarse_map, Parents):
        return coarse_map.restrict(labels)
    xp = backend_of(coarse_map).xp
    restricted = xp.empty(coarse_count, np.int32) if ranks.size == 1 else xp.zeros(coarse_count, np.int32)
    restricted[coarse_map] = labels
    return ranks.max(restricted)
