"""A small graph on the host that stands for a large one while it is balanced.

It has a sample of the vertices. The other vertices of each part merge into a terminal, as fixed vertices do.
"""

import dataclasses
from dataclasses import dataclass

import numpy as np

from gpuspectral.backends.devices import CPU
from gpuspectral.core.csr import Array, backend_of
from gpuspectral.core.hashing import derive_seed, random_uniform
from gpuspectral.core.partition_options import BalancingOptions
from gpuspectral.core.partition_types import IntegerGraph, PartitionState, PartLimits
from gpuspectral.partitioning.coarsening import contract_graph, restrict_labels


@dataclass(frozen=True)
class Sample:
    """The small graph with its labels and limits, which every rank has, and the map from this rank's vertices to it."""

    graph: IntegerGraph
    labels: np.ndarray
    limits: PartLimits
    coarse_map: Array
    is_whole: bool  # Whether every free vertex is sampled.

    @property
    def is_sampled(self) -> Array:
        return self.coarse_map < self.graph.n - self.graph.fixed_count

    def project(self, labels: np.ndarray) -> Array:
        return backend_of(self.coarse_map).to_device(labels).take(self.coarse_map)


def contract_around_sample(
    graph: IntegerGraph,
    state: PartitionState,
    limits: PartLimits,
    options: BalancingOptions,
    ignores_rest: bool,
    seed: int,
) -> Sample:
    """Draw a sample, and contract the rest of each part.

    A heavy vertex may fit into another part only once many light ones have left that part, and those are not all
    sampled. So with ``ignores_rest``, the terminals have no weight, and the caller must move the light vertices.
    """
    ranks, labels = graph.adjacency.ranks, CPU.put(state.labels)
    size = max(options.sample_size, options.samples_per_part * limits.k)
    is_whole = graph.all_vertices <= size
    vertices = np.arange(graph.n) if is_whole else _draw_vertices(graph, state, limits, size, seed)
    vertices = vertices[vertices < graph.n - graph.fixed_count]
    counts = ranks.gather_objects(len(vertices))
    has_terminal = ranks.sum(np.bincount(np.delete(labels, vertices), minlength=limits.k)) > 0
    coarse_map = (sum(counts) - 1 + has_terminal.cumsum(dtype=np.int32))[labels]
    coarse_map[vertices] = sum(counts[: ranks.rank]) + np.arange(len(vertices))
    terminal_count = int(has_terminal.sum())
    count = sum(counts) + terminal_count
    labels = restrict_labels(labels, coarse_map, count, ranks)
    coarse_map = graph.adjacency.backend.to_device(coarse_map)
    small = dataclasses.replace(CPU.put(contract_graph(graph, coarse_map, count)), fixed_count=terminal_count)
    if ignores_rest:
        is_sampled = np.arange(count) < sum(counts)
        columns = None if small.constraint_weights is None else small.constraint_weights * is_sampled[:, None]
        small = IntegerGraph.of(small.adjacency, np.where(is_sampled, small.vertex_weights, 1), columns, terminal_count)
        limits = PartLimits(np.zeros_like(limits.lower), limits.upper)
    return Sample(small, labels, limits, coarse_map, is_whole)


def _draw_vertices(graph: IntegerGraph, state: PartitionState, limits: PartLimits, size: int, seed: int) -> np.ndarray:
    """Sample this rank's vertices: half uniformly, and half by weight, since heavy vertices are the hardest to assign.

    Half of ``size`` is divided evenly among all parts, and the other half among the overweight parts.
    """
    ranks, labels, weights = graph.adjacency.ranks, CPU.put(state.labels), CPU.put(graph.vertex_weights)
    is_overweight = CPU.put(graph.sum_weights(state.labels, limits.k)) > limits.upper
    is_overweight = is_overweight.reshape(limits.k, -1).any(axis=1)
    quotas = size / 2 * (1 / limits.k + is_overweight / max(is_overweight.sum(), 1))
    counts = ranks.sum(np.bincount(labels, minlength=limits.k))
    probabilities = quotas[labels] / 2 * (1 / counts[labels] + weights / state.part_weights[labels])
    return np.flatnonzero(random_uniform(np, graph.n, derive_seed(seed, ranks.rank)) < probabilities)
