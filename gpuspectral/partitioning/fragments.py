"""Fragments: the components of a part other than its main one, which has its terminal or else is its heaviest."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from gpuspectral.backends.devices import CPU
from gpuspectral.core.csr import Array, backend_of
from gpuspectral.core.hashing import derive_seed
from gpuspectral.core.partition_options import MEASURE_ONLY, RefinementOptions
from gpuspectral.core.partition_types import MAX_EXACT_CUT, IntegerGraph, PartitionState
from gpuspectral.partitioning.coarsening import restrict_labels
from gpuspectral.partitioning.multilevel import Partitioner

_ADJACENT_MOVES = RefinementOptions(distant_part_tries=0, max_stalled_rounds=1)


@dataclass(frozen=True)
class Components:
    """The connected components of all parts. The quotient graph among them, and their parts, are on the host."""

    of_vertices: Array
    quotient: IntegerGraph
    parts: np.ndarray
    with_terminals: np.ndarray  # the components that have a fixed vertex

    @staticmethod
    def contract(graph: IntegerGraph, labels: Array, components: Array, count: int) -> "Components":
        components = components.astype(np.int32, copy=False)
        quotient = graph.adjacency.backend.contract_clusters(graph, components, count)
        parts = restrict_labels(labels, components, count, graph.adjacency.ranks)
        with_terminals = CPU.put(components[-graph.fixed_count :]) if graph.fixed_count else np.empty(0, int)
        return Components(components, CPU.put(quotient), CPU.put(parts), with_terminals)

    def find_fragments(self) -> np.ndarray:
        """A mask of the components that are fragments."""
        order = np.append(self.with_terminals, np.argsort(-self.quotient.vertex_weights, kind="stable"))
        is_fragment = np.ones(self.quotient.n, bool)
        is_fragment[order[np.unique(self.parts[order], return_index=True)[1]]] = False
        return is_fragment

    def reassign(self, is_unassigned: np.ndarray) -> np.ndarray:
        """Move each component in ``is_unassigned`` to the part that it is most connected to. Returns all their parts.

        A component with no path to an assigned one stays where it is.
        """
        parts, is_unassigned, k = self.parts.copy(), is_unassigned.copy(), self.parts.max() + 1
        matrix = CPU.backend.to_sparse(self.quotient.adjacency)
        while True:  # A component that touches only unassigned ones waits until one of those has been assigned.
            unassigned, assigned = np.flatnonzero(is_unassigned), np.flatnonzero(~is_unassigned)
            indicators = sp.csr_array((np.ones(len(assigned)), (assigned, parts[assigned])), (len(parts), k))
            connectivity = matrix[unassigned] @ indicators
            adjacent = np.flatnonzero(np.diff(connectivity.indptr))
            if not len(adjacent):
                return parts
            parts[unassigned[adjacent]] = connectivity[adjacent].argmax(axis=1)
            is_unassigned[unassigned[adjacent]] = False

    def label_vertices(self, parts: np.ndarray) -> Array:
        return backend_of(self.of_vertices).to_device(parts).take(self.of_vertices)


def merge_fragments(partitioner: Partitioner, state: PartitionState, seed: int) -> PartitionState:
    """Merge light fragments into adjacent parts and restore the balance, unless that raises the cut."""
    graph, k, options = partitioner.input, partitioner.limits.k, partitioner.preset.postprocessing
    max_cut, max_count = (
        options.max_fragment_cut_ratio * state.cut,
        options.max_fragments_per_vertex * graph.all_vertices,
    )
    if graph.adjacency.ranks.size > 1:
        max_count = min(max_count, options.max_distributed_fragments)
    # Several constraints need their fragments for balance.
    for attempt in range(options.fragment_attempts if graph.constraint_weights is None else 0):
        numbers, count = graph.adjacency.backend.find_components(graph, state.labels)
        if not k < count <= 2 * k + max_count:
            break
        components = Components.contract(graph, state.labels, numbers, count)
        max_weights = np.maximum(options.max_fragment_weight_fraction * state.part_weights[components.parts], 1)
        parts = components.reassign(components.find_fragments() & (components.quotient.vertex_weights <= max_weights))
        if np.array_equal(parts, components.parts):
            break
        merged = CPU.backend.refine_parts(components.quotient, parts, partitioner.limits, MEASURE_ONLY, 0)
        if merged.overload <= state.overload and state.cut < MAX_EXACT_CUT:
            return dataclasses.replace(merged, labels=components.label_vertices(parts))
        latest = partitioner.refine_input(components.label_vertices(parts), _ADJACENT_MOVES, derive_seed(seed, attempt))
        if latest.overload > state.overload or latest.cut > max_cut or not latest.part_weights.all():
            break
        state = latest
        if 2 * state.cut > options.max_retry_cut_fraction * graph.volume:
            break
    return state
