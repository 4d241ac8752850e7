"""The multilevel scheme: coarsen the graph, partition the coarsest level, and refine on the way back up."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from gpuspectral.backends.devices import CPU, device_of
from gpuspectral.core.csr import MAX_INT32, Array
from gpuspectral.core.hashing import derive_seed
from gpuspectral.core.partition_options import MEASURE_ONLY, Preset, RefinementOptions
from gpuspectral.core.partition_types import IntegerGraph, PartitionState, PartLimits
from gpuspectral.partitioning.coarsening import Hierarchy, coarsen_graph
from gpuspectral.partitioning.fixed_vertices import assign_terminals
from gpuspectral.partitioning.initial_partitioning import bisect_recursively, can_bisect, merge_limits
from gpuspectral.results import ProgressCallback, report


@dataclass(frozen=True)
class Partitioner:
    """The scheme for one input graph. Its methods that take a graph take any level of that input."""

    input: IntegerGraph
    limits: PartLimits
    preset: Preset
    terminal_parts: tuple[int, ...] = ()  # The part of each fixed vertex. See ``fixed_vertices.py``.

    @property
    def is_on_host(self) -> bool:
        return device_of(self.input.vertex_weights) == CPU

    def partition(self, seed: int, progress: ProgressCallback = None) -> PartitionState:
        report(progress, "coarsening", 0)
        options = self.preset.initial_partitioning
        max_size = options.max_host_size if self.is_on_host else options.max_device_host_size
        hierarchy = self._coarsen(self.input, seed, min(options.max_host_fraction * self.input.size, max_size))
        report(progress, "partitioning", 0)
        state, part_offsets = self._compute_initial_partition(hierarchy.coarsest, derive_seed(seed, 1))
        return self._uncoarsen(hierarchy, state, part_offsets, False, seed, progress)[0]

    def run_v_cycle(
        self, graph: IntegerGraph, state: PartitionState, seed: int, other: PartitionState | None = None
    ) -> PartitionState:
        """Coarsen without crossing the cut of ``state``, and refine on every level. The result is never worse.

        If ``other`` is given, no edge that either partition cuts is contracted, so refinement can combine the best
        regions of both. It is left out where ``k`` is too large to number the pairs of labels in int32.
        """
        groups, k, options = state.labels, self.limits.k, self.preset.coarsening
        if other is not None and k * k <= MAX_INT32:
            groups = groups * k + other.labels  # Each pair of labels is a group.
        hierarchy = coarsen_graph(graph, k, options.vertices_per_part * k, options, seed, groups)
        coarse = self.refine(hierarchy.coarsest, hierarchy.restrict(state.labels), seed, state.cut)
        result, _ = self._uncoarsen(hierarchy, coarse, np.arange(k + 1), False, seed)
        return min(state, result, key=PartitionState.sort_key)

    def refine(self, graph: IntegerGraph, labels: Array, seed: int, cut: float) -> PartitionState:
        """Refine ``labels`` on one level. ``cut`` is about their cut weight."""
        is_on_host, n = device_of(graph.vertex_weights) == CPU, self.input.all_vertices
        schedule = self.preset.choose_schedule(is_on_host, graph.constraint_weights is not None)
        cut_fraction = 2 * cut / max(graph.volume, 1)
        options = schedule.choose_options(graph.all_vertices == n, cut_fraction, self.input.adjacency.all_entries / n)
        seed, refine_parts = derive_seed(seed, graph.all_vertices), graph.adjacency.backend.refine_parts
        slack = (self.limits.upper.sum(axis=0) / self.input.constraint_totals - 1).min()
        min_slack = min(schedule.min_slack, schedule.slack_scale * (self.limits.k / graph.all_vertices) ** 0.5)
        margin = max(min_slack - max(slack, 0), 0)
        wider = PartLimits(np.ceil((1 - margin) * self.limits.lower), np.floor((1 + margin) * self.limits.upper))
        if not margin or np.array_equal(wider.upper, self.limits.upper):
            return refine_parts(graph, labels, self.limits, options, seed)
        state = refine_parts(graph, labels, wider, options, seed)
        if graph.all_vertices < n:
            return state
        state = refine_parts(graph, state.labels, self.limits, options._replace(annealing_rounds=0), seed)
        return min(state, refine_parts(graph, labels, self.limits, MEASURE_ONLY, 0), key=PartitionState.sort_key)

    def refine_input(self, labels: Array, options: RefinementOptions, seed: int) -> PartitionState:
        return self.input.adjacency.backend.refine_parts(self.input, labels, self.limits, options, seed)

    def measure(self, labels: Array) -> PartitionState:
        return self.refine_input(labels, MEASURE_ONLY, 0)

    def _coarsen(self, graph: IntegerGraph, seed: int, min_size: float = 0) -> Hierarchy:
        k, min_vertex_count = self.limits.k, self.preset.initial_partitioning.min_vertex_count
        if self.terminal_parts:  # Terminals are assigned once all parts exist, which must be on the coarsest level.
            min_vertex_count = max(min_vertex_count, self.preset.coarsening.vertices_per_part * k)
        return coarsen_graph(graph, k, min_vertex_count, self.preset.coarsening, seed, min_size=min_size)

    def _for_groups(self, part_offsets: np.ndarray) -> "Partitioner":
        """The partitioner whose parts are the groups of ``part_offsets``."""
        fraction = self.preset.initial_partitioning.group_slack_fraction
        limits = merge_limits(self.limits, part_offsets, self.input.constraint_totals, fraction)
        return dataclasses.replace(self, limits=limits)

    def _compute_initial_partition(self, level: IntegerGraph, seed: int) -> tuple[PartitionState, np.ndarray]:
        """Partition a level on the host. Each MPI rank makes a partition of its own, and all take the best."""
        graph, ranks = CPU.put(level.gather()), level.adjacency.ranks
        seed, is_tight = derive_seed(seed, ranks.rank), ranks.rank % 2 == 0
        hierarchy = self._coarsen(graph, seed)
        labels, part_offsets = np.zeros(hierarchy.coarsest.n, np.int32), np.array([0, self.limits.k])
        state, part_offsets = self._split_and_refine(hierarchy.coarsest, labels, part_offsets, 0, is_tight, seed)
        results = ranks.gather_objects(self._uncoarsen(hierarchy, state, part_offsets, is_tight, seed))
        best, part_offsets = min(results, key=lambda result: result[0].sort_key())
        return dataclasses.replace(best, labels=_scatter_labels(level, best.labels)), part_offsets

    def _uncoarsen(
        self,
        hierarchy: Hierarchy,
        state: PartitionState,
        part_offsets: np.ndarray,
        is_tight: bool,
        seed: int,
        progress: ProgressCallback = None,
    ) -> tuple[PartitionState, np.ndarray]:
        while hierarchy.coarse_maps:
            report(progress, "refining", hierarchy.coarsest.all_vertices / self.input.all_vertices)
            labels = hierarchy.pop_level(state.labels)
            state, part_offsets = self._split_and_refine(
                hierarchy.coarsest, labels, part_offsets, state.cut, is_tight, seed
            )
        return state, part_offsets

    def _split_and_refine(
        self, level: IntegerGraph, labels: Array, part_offsets: np.ndarray, cut: float, is_tight: bool, seed: int
    ) -> tuple[PartitionState, np.ndarray]:
        """Split the groups as far as the level's size allows, and refine them."""
        options, n = self.preset.initial_partitioning, level.all_vertices
        is_final = n == self.input.all_vertices or self.terminal_parts
        max_group_count = self.limits.k if is_final else max(n // options.min_vertices_per_group, 2)
        trials = [labels]
        if can_bisect(part_offsets, max_group_count):
            graph, groups = CPU.put(level.gather()), CPU.put(level.adjacency.ranks.gather(labels))
            budget = options.attempt_budget * self.input.size + options.min_attempt_budget
            if not self.is_on_host:
                budget = min(budget, options.max_device_attempts * graph.size + options.min_attempt_budget)
            attempt_count = min(budget / graph.size, options.max_attempts)
            labels, part_offsets = bisect_recursively(
                graph, groups, part_offsets, max_group_count, self.limits, self.preset, attempt_count, is_tight, seed
            )
            cut = CPU.backend.external_weights(graph.adjacency, labels).sum() / 2
            trials = assign_terminals(graph, labels, self.limits, self.terminal_parts, seed)
            trials = [_scatter_labels(level, labels) for labels in trials]
        states = (self._for_groups(part_offsets).refine(level, labels, seed, cut) for labels in trials)
        return min(states, key=PartitionState.sort_key), part_offsets


def _scatter_labels(level: IntegerGraph, labels: np.ndarray) -> Array:
    """This rank's rows of the host's ``labels`` for the whole level, on the level's device."""
    first = level.adjacency.first_row
    return level.adjacency.backend.to_device(labels[first : first + level.n])
