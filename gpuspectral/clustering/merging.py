"""Merging communities until few enough are left, at the least loss of modularity. This runs on the host.

Schuetz and Caflisch, "Efficient modularity optimization by multistep greedy algorithm", Phys. Rev. E 77 (2008).
"""

import numpy as np

from gpuspectral.backends.devices import CPU
from gpuspectral.core.partition_types import IntegerGraph
from gpuspectral.graphs.groups import number_labels
from gpuspectral.graphs.packing import pack_bins
from gpuspectral.graphs.structure import list_upper_edges

ROUND_SHARE = 0.1  # A round makes at most this share of the merges that remain, so the last few are made one by one.


def merge_communities(quotient: IntegerGraph, k: int) -> np.ndarray:
    """A label below ``k`` for each vertex of ``quotient``, whose vertex weights are the communities' volumes."""
    labels = np.arange(quotient.n, dtype=np.int32)
    while quotient.n > k:
        if not quotient.adjacency.n_entries:  # With no edges left, the most even volumes lose the least modularity.
            return pack_bins(quotient.vertex_weights + 1, np.ones(k))[labels]
        roots, is_taken = np.arange(quotient.n, dtype=np.int32), np.zeros(quotient.n, bool)
        for first, second in _find_best_pairs(quotient, 1 + int(ROUND_SHARE * (quotient.n - k))).tolist():
            if not (is_taken[first] or is_taken[second]):
                roots[second], is_taken[first], is_taken[second] = first, True, True
        parent, count = number_labels(roots)
        labels, quotient = parent[labels], CPU.backend.contract_clusters(quotient, parent, count)
    return labels


def _find_best_pairs(quotient: IntegerGraph, count: int) -> np.ndarray:
    """The ``count`` pairs of communities whose merging loses the least modularity.

    The candidates are all linked pairs, and the pairs of consecutive communities in order of volume.
    """
    volumes, (first, second, links) = quotient.vertex_weights, list_upper_edges(quotient.adjacency)
    unlinked = np.argsort(volumes, kind="stable")[: quotient.n // 2 * 2].reshape(-1, 2)
    pairs = np.concatenate([np.column_stack([first, second]), unlinked])
    losses = volumes[pairs].prod(axis=1) / max(quotient.total_weight, 1)
    losses[: len(first)] -= 1 if links is None else links
    return pairs[np.argsort(losses, kind="stable")[:count]]
