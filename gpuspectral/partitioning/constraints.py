"""The options that change how parts are sought: nested parts, fixed vertices, contiguous parts and given labels.

``solve`` removes one option at a time, in that order, and calls itself or a driver on the simpler problem.
"""

import dataclasses
from dataclasses import dataclass

import numpy as np

from gpuspectral.core.csr import Array, backend_of
from gpuspectral.core.hashing import derive_seed
from gpuspectral.core.partition_types import PartitionState
from gpuspectral.graphs.groups import membership
from gpuspectral.partitioning.coarsening import contract_graph, restrict_labels, take_subgraph
from gpuspectral.partitioning.contiguity import connect_given_parts, find_connected_parts
from gpuspectral.partitioning.driver import find_parts, improve_parts
from gpuspectral.partitioning.fixed_vertices import connect_fixed_vertices, number_with_terminals
from gpuspectral.partitioning.initial_partitioning import merge_limits
from gpuspectral.partitioning.multilevel import Partitioner
from gpuspectral.results import ProgressCallback, report


@dataclass(frozen=True)
class Strategy:
    seed: int
    progress: ProgressCallback
    connected: bool = False
    fixed_parts: Array | None = None  # each vertex's part, or -1
    given: Array | None = None  # labels to improve, which agree with ``fixed_parts``
    # For each depth above the parts: the first part of each group, followed by the number of parts.
    nesting: tuple[np.ndarray, ...] = ()

    def solve(self, partitioner: Partitioner) -> PartitionState:
        if self.nesting:
            return self._solve_nested(partitioner)
        if self.fixed_parts is not None:
            return partitioner.measure(self._solve_with_terminals(partitioner, self.fixed_parts))
        if self.connected and self.given is None:
            return partitioner.measure(find_connected_parts(partitioner, self.seed, self.progress))
        if self.connected:
            return partitioner.measure(connect_given_parts(partitioner, self.given, self.seed, self.progress))
        if self.given is None:
            return find_parts(partitioner, self.seed, self.progress)
        return improve_parts(partitioner, self.given, self.seed, self.progress)

    def select_parts(self, parts: np.ndarray, fixed_parts: Array | None, given: Array | None = None) -> "Strategy":
        """The strategy for a subgraph that is divided among the ascending ``parts``, which are renumbered from 0.

        ``fixed_parts`` and ``given`` are for the subgraph's vertices. A given label that is not among ``parts`` becomes
        the nearest one that is.
        """

        def renumber(labels: Array) -> Array:
            backend, xp = backend_of(labels), backend_of(labels).xp
            numbers = xp.searchsorted(backend.to_device(parts[:-1].astype(np.int32)), labels).astype(np.int32)
            return xp.where(labels < 0, labels, numbers)

        offsets = (np.unique(parts.searchsorted(part_offsets)) for part_offsets in self.nesting)
        return dataclasses.replace(
            self,
            fixed_parts=None if fixed_parts is None or int(fixed_parts.max()) < 0 else renumber(fixed_parts),
            given=None if given is None else renumber(given),
            nesting=tuple(part_offsets for part_offsets in offsets if 2 < len(part_offsets) <= len(parts)),
        )

    def _solve_with_terminals(self, partitioner: Partitioner, fixed_parts: Array) -> Array:
        """Merge each part's fixed vertices, solve on the merged graph, and return labels for the original one."""
        graph, backend, given = partitioner.input, partitioner.input.adjacency.backend, self.given
        if self.connected:  # A terminal must stand for vertices that are connected themselves.
            guide = dataclasses.replace(self, connected=False).solve(partitioner).labels if given is None else given
            if given is None and backend.find_components(graph, guide)[1] == partitioner.limits.k:
                return guide
            fixed_parts = connect_fixed_vertices(graph, fixed_parts, guide)
        coarse_map, terminal_parts = number_with_terminals(fixed_parts, partitioner.limits.k)
        count = int(coarse_map.max()) + 1
        if given is not None:
            given = restrict_labels(backend.xp.where(fixed_parts < 0, given, fixed_parts), coarse_map, count)
        merged = dataclasses.replace(contract_graph(graph, coarse_map, count), fixed_count=len(terminal_parts))
        inner = dataclasses.replace(partitioner, input=merged, terminal_parts=terminal_parts)
        return dataclasses.replace(self, fixed_parts=None, given=given).solve(inner).labels.take(coarse_map)

    def _solve_nested(self, partitioner: Partitioner) -> PartitionState:
        """Partition into groups, and then split each group. Each depth gets an equal fraction of the slack."""
        graph, limits, backend = partitioner.input, partitioner.limits, partitioner.input.adjacency.backend
        part_offsets, group_count = self.nesting[0], len(self.nesting[0]) - 1
        first_parts, fixed_groups = backend.to_device(part_offsets[:-1].astype(np.int32)), None
        if self.fixed_parts is not None:
            fixed_groups = backend.xp.searchsorted(first_parts, self.fixed_parts, side="right").astype(np.int32) - 1
        group_limits = merge_limits(limits, part_offsets, graph.constraint_totals, 1 / (len(self.nesting) + 1))
        outer = dataclasses.replace(self, nesting=(), fixed_parts=fixed_groups)
        groups = outer.solve(dataclasses.replace(partitioner, limits=group_limits)).labels
        members, labels = membership(groups, group_count), first_parts.take(groups)
        offsets = backend.to_host(members.offsets).tolist()
        for group in range(group_count):
            report(self.progress, "partitioning", group / group_count)
            vertices = members.neighbors[offsets[group] : offsets[group + 1]]
            labels[vertices] = self._split_group(partitioner, vertices, *part_offsets[group : group + 2].tolist())
        state = partitioner.measure(labels)
        if not any(state.overload) and state.part_weights.all():
            return state
        # Balance matters more than nesting, so all parts are now refined together, across the groups.
        return dataclasses.replace(self, nesting=(), given=labels).solve(partitioner)

    def _split_group(self, partitioner: Partitioner, vertices: Array, first_part: int, end_part: int) -> Array | int:
        """The parts of a group's ``vertices``."""
        parts = np.arange(first_part, end_part)
        fixed_parts = None if self.fixed_parts is None else self.fixed_parts.take(vertices)
        if not 1 < len(parts) <= len(vertices):  # If there are too few vertices, the final rebalancing fills the parts.
            return first_part if fixed_parts is None else backend_of(vertices).xp.maximum(fixed_parts, first_part)
        subgraph = take_subgraph(partitioner.input, vertices)
        limits = partitioner.limits.select_parts(parts).relax_to_fit(subgraph)
        strategy = dataclasses.replace(self, seed=derive_seed(self.seed, first_part), progress=None)
        state = strategy.select_parts(parts, fixed_parts).solve(Partitioner(subgraph, limits, partitioner.preset))
        return first_part + state.labels
