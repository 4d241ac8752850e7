"""Spreading a network's edges over the parts, by the degree as a second constraint, where that adds little to the cut.

Hubs are adjacent to each other, so a small cut tends to gather them, and their part then has many times its fraction of
the edges to process. If gathering the hubs saves much of the cut, as around a dense core, the parts are left alone.
"""

import numpy as np

from gpuspectral.core.partition_options import RefinementOptions
from gpuspectral.core.partition_types import PartitionState, PartLimits
from gpuspectral.partitioning.limits import combine_constraints
from gpuspectral.partitioning.multilevel import Partitioner


def balance_edges(partitioner: Partitioner, state: PartitionState, seed: int) -> PartitionState:
    """``state``, or one whose overloaded parts have fewer entries and whose cut is hardly larger."""
    graph, limits, options = partitioner.input, partitioner.limits, partitioner.preset.postprocessing
    adjacency, backend = graph.adjacency, graph.adjacency.backend
    # With several constraints, the caller has already chosen what to balance. A terminal's row is not one vertex's.
    is_plain = graph.constraint_weights is None and not graph.fixed_count and adjacency.ranks.size == 1
    if not is_plain or limits.k <= options.max_edge_imbalance:
        return state
    lengths, targets = adjacency.row_lengths.astype(np.float64), adjacency.n_entries * limits.upper / limits.upper.sum()
    entry_counts = backend.to_host(backend.integer_sums(state.labels, limits.k, lengths))
    if (entry_counts <= options.max_edge_imbalance * targets).all():
        return state
    max_length = float(lengths.max())
    upper = np.ceil(np.maximum(options.target_edge_imbalance * targets, max_length + targets))
    excess = np.maximum(entry_counts - upper, 0).sum()
    has_hubs = max_length * graph.n > partitioner.preset.coarsening.hub_degree_ratio * adjacency.n_entries
    if not has_hubs or not 0 < excess <= options.max_edge_excess_fraction * adjacency.n_entries:
        return state
    constrained, both = combine_constraints(
        adjacency, [graph.vertex_weights, lengths], [limits, PartLimits(0 * upper, upper)]
    )
    labels = backend.refine_parts(constrained, state.labels, both, RefinementOptions(), seed).labels
    result = partitioner.measure(labels)
    is_valid = result.overload <= state.overload and result.part_weights.all()
    return result if is_valid and result.cut <= options.max_edge_balance_cut_ratio * state.cut else state
