"""Sparsifying the coarse levels of a network, which lose vertices but keep most of their edges.

Light edges are sampled in proportion to their weight, and reweighted, so every cut keeps its expected weight. Keeping
only the heaviest edges, as Gottesbüren et al. do (arXiv:2504.17615), hides the many light edges around a dense core.
"""

import dataclasses

import numpy as np

from gpuspectral.core.partition_options import CoarseningOptions
from gpuspectral.core.partition_types import IntegerGraph

SAMPLE_SIZE = 4096  # The threshold is estimated from about this many weights.


def sparsify_graph(graph: IntegerGraph, finer_entry_count: int, options: CoarseningOptions, seed: int) -> IntegerGraph:
    """``graph``, or a sample of its edges if it has many more than the options allow. MPI levels stay whole."""
    adjacency = graph.adjacency
    target_count = max(options.max_entry_ratio * finer_entry_count, options.min_sparse_degree * graph.n)
    if adjacency.n_entries <= options.min_sparsification_factor * target_count or adjacency.ranks.size > 1:
        return graph
    assert adjacency.weights is not None  # Contraction gives every level weights.
    sample = adjacency.backend.to_host(adjacency.weights[:: adjacency.n_entries // SAMPLE_SIZE + 1].copy())
    threshold = _choose_threshold(sample, target_count / adjacency.n_entries)
    return dataclasses.replace(graph, adjacency=adjacency.backend.sparsify_edges(graph, threshold, seed))


def _choose_threshold(weights: np.ndarray, fraction: float) -> int:
    """The threshold that keeps about ``fraction`` of the ``weights``, as an integer that float32 holds exactly."""
    ascending = np.sort(weights).astype(np.float64)
    # If the threshold lies above the first i weights, they count in proportion to their sum, and the others in full.
    sampled_counts = fraction * len(weights) - np.arange(len(weights))[::-1]
    thresholds = ascending.cumsum()[sampled_counts > 0] / sampled_counts[sampled_counts > 0]
    return int(np.float32(np.ceil(thresholds.min())))
