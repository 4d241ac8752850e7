"""Clustering for coarsening: the host side of ``kernels/coarsening.cu``."""

import cupy
import numpy as np

from gpuspectral.backends.cuda.connectivity import component_roots
from gpuspectral.backends.cuda.worklists import GraphKernels
from gpuspectral.core.csr import Array, number_roots
from gpuspectral.core.partition_options import CoarseningOptions
from gpuspectral.core.partition_types import IntegerGraph

NEIGHBOR_ROUNDS = 6  # Each round leaves about half of the singletons.
SIBLING_ROUNDS = 2  # The rounds of two-hop matching. The second is for vertices whose bin had a hash collision.


def cluster_vertices(
    graph: IntegerGraph, max_weight: float, groups: Array | None, options: CoarseningOptions, seed: int
) -> tuple[Array, int]:
    n, kernels, roots = graph.n, GraphKernels("coarsening", graph), cupy.empty(graph.n, np.int32)
    arrays = cupy.empty((3, n), np.uint64), cupy.empty((3, n), np.int32), cupy.empty(n, bool)
    state, free_count = (roots, *arrays, groups, int(max_weight), seed >> 32), max(n - graph.fixed_count, 1)
    max_degree = options.hub_degree_ratio * graph.adjacency.n_entries // free_count
    rating = options.weak_edge_ratio, options.rating_noise, options.full_cluster_size, options.full_cluster_factor
    kernels.launch("make_singletons", n, *state, 0, max_degree, free_count)
    for index in range(NEIGHBOR_ROUNDS):
        kernels.launch("choose_clusters", max(kernels.team_threads, n), *state, index, *rating)
        kernels.launch("accept_join_requests", n, *state, index)
    for index, (counts, leaders) in enumerate(cupy.zeros((SIBLING_ROUNDS, 2, n), np.int32), NEIGHBOR_ROUNDS):
        kernels.launch("count_siblings", n, *state, index, counts)
        kernels.launch("elect_leaders", n, *state, index, counts, options.full_cluster_size, leaders)
        kernels.launch("follow_leaders", n, *state, index, leaders)
        kernels.launch("accept_join_requests", n, *state, index)
    return number_roots(roots)


def find_components(graph: IntegerGraph, labels: Array) -> tuple[Array, int]:
    return number_roots(component_roots(graph.adjacency, labels))
