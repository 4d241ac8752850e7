"""The partitioner's steps. They import their compiled loops, and Numba with them, only when they are called."""

import numpy as np

from gpuspectral.core.csr import Array, Csr
from gpuspectral.core.partition_options import CoarseningOptions, Preset, RefinementOptions
from gpuspectral.core.partition_types import IntegerGraph, PartitionState, PartLimits


def choose_weight_type(volume: float) -> type[np.number]:
    return np.float32


def cluster_vertices(
    graph: IntegerGraph, max_weight: float, groups: Array | None, options: CoarseningOptions, seed: int
) -> tuple[Array, int]:
    from gpuspectral.backends.cpu import coarsening

    return coarsening.cluster_vertices(graph, max_weight, groups, options, seed)


def contract_clusters(graph: IntegerGraph, coarse_map: Array, coarse_count: int) -> IntegerGraph:
    from gpuspectral.backends.cpu import coarsening

    return coarsening.contract_clusters(graph, coarse_map, coarse_count)


def sparsify_edges(graph: IntegerGraph, threshold: int, seed: int) -> Csr:
    from gpuspectral.backends.cpu import coarsening

    return coarsening.sparsify_edges(graph, threshold, seed)


def find_components(graph: IntegerGraph, labels: Array) -> tuple[Array, int]:
    from gpuspectral.backends.cpu import coarsening

    return coarsening.find_components(graph, labels)


def bisect_groups(
    graph: IntegerGraph, groups: np.ndarray, upper: np.ndarray, attempt_count: int, preset: Preset, seed: int
) -> np.ndarray:
    """Bisect each group ``attempt_count`` times, and return each vertex's half in its group's best attempt.

    ``upper`` has the halves' limits, in the shape (groups, 2, constraints). A group whose second half has a limit of 0
    is not split. This step exists only on the host, where it serves both backends.
    """
    from gpuspectral.backends.cpu import bisection

    return bisection.bisect_groups(graph, groups, upper, attempt_count, preset, seed)


def refine_parts(
    graph: IntegerGraph, labels: Array, limits: PartLimits, options: RefinementOptions, seed: int
) -> PartitionState:
    from gpuspectral.backends.cpu import refinement

    return refinement.refine_parts(graph, labels, limits, options, seed)


def rate_moves(graph: IntegerGraph, labels: Array, k: int) -> tuple[Array, Array, Array]:
    from gpuspectral.backends.cpu import refinement

    return refinement.rate_moves(graph, labels, k)


def move_to_communities(graph: IntegerGraph, labels: Array, price: float, groups: Array | None, seed: int) -> Array:
    from gpuspectral.backends.cpu import coarsening

    return coarsening.move_to_communities(graph, labels, price, groups, seed)
