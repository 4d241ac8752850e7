"""The balancer's contract, and the order in which it tries its means."""

import dataclasses

import numpy as np

from gpuspectral.backends.devices import CPU
from gpuspectral.core.hashing import derive_seed
from gpuspectral.core.partition_options import REBALANCE_ONLY, RefinementOptions
from gpuspectral.core.partition_types import IntegerGraph, PartitionState, PartLimits
from gpuspectral.partitioning.balancing.packing import fill_empty_parts, pack_vertices, swap_vertices
from gpuspectral.partitioning.balancing.sampling import contract_around_sample
from gpuspectral.partitioning.multilevel import Partitioner


def rebalance_parts(partitioner: Partitioner, state: PartitionState, seed: int) -> tuple[Partitioner, PartitionState]:
    """Bring the parts within their limits, at a small cost in cut. A state that is within them is returned as it is.

    In order of priority: no part is empty; the greatest ratio of a part's weight to its upper limit is at most 1, or
    else as small as was found possible; the lower limits hold; the cut is small. Fixed vertices stay in their parts.

    Returns the partitioner with the limits that the result meets, which are wider where the given ones were not met,
    and the result. The work is done on the host: on the whole graph if it is small, and otherwise on samples.
    """
    if not any(state.overload) and state.part_weights.all():
        return partitioner, state
    graph, limits, options = partitioner.input, partitioner.limits, partitioner.preset.balancing
    best_key = _compute_balance_key(graph, state.labels, limits)
    for attempt in range(options.max_sample_count):
        previous_key, sample_seed = best_key, derive_seed(seed, attempt)
        for ignores_rest in (False, True):
            sample = contract_around_sample(graph, state, limits, options, ignores_rest, sample_seed)
            labels, upper = _balance_on_host(
                dataclasses.replace(partitioner, input=sample.graph, limits=sample.limits), sample.labels, sample_seed
            )
            # Refinement would move heavy vertices straight back, so they are locked while light ones make space.
            locked = dataclasses.replace(graph, is_locked=sample.is_sampled) if ignores_rest else graph
            widened = dataclasses.replace(partitioner, input=locked, limits=PartLimits(limits.lower, upper))
            candidate = widened.refine_input(sample.project(labels), REBALANCE_ONLY, sample_seed)
            if (key := _compute_balance_key(graph, candidate.labels, limits)) < best_key:
                state, best_key = candidate, key
            if sample.is_whole or _is_improved(best_key, previous_key, options.min_sample_improvement):
                break
        if (
            sample.is_whole
            or not any(best_key)
            or not _is_improved(best_key, previous_key, options.min_sample_improvement)
        ):
            break
    reached = CPU.put(graph.sum_weights(state.labels, limits.k))
    partitioner = dataclasses.replace(partitioner, limits=_widen_limits(limits, reached))
    refined = partitioner.refine(graph, state.labels, seed, state.cut)
    return partitioner, refined if refined.part_weights.all() else partitioner.measure(state.labels)


def _compute_balance_key(graph: IntegerGraph, labels: np.ndarray, limits: PartLimits) -> tuple[float, ...]:
    """The number of empty parts, the greatest relative excess, the total excess and the deficit. Lower is better."""
    weights = CPU.put(graph.sum_weights(labels, limits.k))
    empty_count = int((CPU.put(graph.adjacency.backend.integer_sums(labels, limits.k)) == 0).sum())
    return empty_count, max((weights / limits.upper).max() - 1, 0), *limits.measure_overload(weights)


def _is_improved(key: tuple[float, ...], previous_key: tuple[float, ...], min_fraction: float) -> bool:
    return any(value < (1 - min_fraction) * previous for value, previous in zip(key, previous_key))


def _widen_limits(limits: PartLimits, weights: np.ndarray) -> PartLimits:
    """The limits with each constraint's upper ones scaled up, as little as is needed to hold ``weights``."""
    scales = np.maximum((weights / limits.upper).max(axis=0), 1)
    return PartLimits(limits.lower, np.maximum(np.floor(scales * limits.upper), weights))


def _balance_on_host(partitioner: Partitioner, labels: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Meet the upper limits, or find by bisection the smallest multiple of them that can be met.

    Returns the labels, and the upper limits that they meet.
    """
    graph, limits, options = partitioner.input, partitioner.limits, partitioner.preset.balancing
    moves = REBALANCE_ONLY
    if graph.constraint_weights is not None:
        round_count = min(options.max_annealing_rounds, options.max_annealing_work // graph.size)
        moves = RefinementOptions(annealing_rounds=round_count, penalty_decay=0.9)

    def measure_ratios(labels: np.ndarray) -> np.ndarray:
        return (graph.sum_weights(labels, limits.k) / limits.upper).max(axis=0)

    def measure_scale(labels: np.ndarray) -> float:
        return max(float(measure_ratios(labels).max()), 1)

    def move_and_swap(labels: np.ndarray, scale: float) -> np.ndarray:
        """Only the constraints that are violated get wider limits. Lower limits are left to the caller."""
        upper = np.floor(limits.upper * np.where(measure_ratios(labels) > 1, scale * (1 + 1e-15), 1))
        moved = CPU.backend.refine_parts(graph, labels, PartLimits(0 * upper, upper), moves, seed).labels
        return min(
            swap_vertices(graph, moved, PartLimits(limits.lower, upper), options.max_swaps), labels, key=measure_scale
        )

    labels = move_and_swap(fill_empty_parts(graph, labels, limits), 1)
    if measure_scale(labels) > 1 and graph.constraint_weights is None:
        # A packing ignores the edges, so it is taken only if moves and swaps cannot reach the same balance.
        packing = fill_empty_parts(graph, pack_vertices(graph, labels, limits), limits)
        packing = swap_vertices(graph, packing, limits, options.max_swaps)
        if measure_scale(packing) < measure_scale(labels):
            labels = min(move_and_swap(labels, measure_scale(packing)), packing, key=measure_scale)
    infeasible_scale = 1.0
    for _ in range(options.bisection_steps):
        scale = infeasible_scale + (measure_scale(labels) - infeasible_scale) / 2
        if (
            np.array_equal(np.floor(scale * limits.upper), np.floor(infeasible_scale * limits.upper))
            or measure_scale(labels := move_and_swap(labels, scale)) > scale
        ):
            infeasible_scale = scale
    return labels, _widen_limits(limits, graph.sum_weights(labels, limits.k)).upper
