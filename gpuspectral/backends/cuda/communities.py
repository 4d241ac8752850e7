"""The local moves of clustering: the host side of ``kernels/communities.cu``."""

import cupy
import numpy as np

from gpuspectral.backends.cuda.products import integer_sums
from gpuspectral.backends.cuda.worklists import GraphKernels
from gpuspectral.core.csr import Array
from gpuspectral.core.partition_types import IntegerGraph

ROUNDS = 24  # A vertex is processed in about half of the rounds, and few still move after a dozen visits.


def move_to_communities(graph: IntegerGraph, labels: Array, price: float, groups: Array | None, seed: int) -> Array:
    kernels, totals = GraphKernels("communities", graph), integer_sums(labels, graph.n, graph.vertex_weights)
    labels = labels.copy()
    state = cupy.ones(graph.n, np.int32), labels, totals, cupy.empty(graph.n, np.int32)
    for index in range(ROUNDS):
        kernels.launch("choose_communities", kernels.team_threads, *state, groups, float(price), seed >> 32, index)
        kernels.launch("join_communities", kernels.team_threads, *state)
    return labels


def rate_moves(graph: IntegerGraph, labels: Array, k: int) -> tuple[Array, Array, Array]:
    kernels = GraphKernels("communities", graph)
    results = cupy.empty(graph.n, np.int32), cupy.empty(graph.n), cupy.empty(graph.n)
    kernels.launch("rate_moves", kernels.team_threads, labels, k, *results)
    return results
