"""Recursive bisection of a coarse level, on the host, for both backends.

A *group* is a range of consecutive parts that have not been separated yet: group ``g`` will become the parts from
``part_offsets[g]`` to ``part_offsets[g + 1]``. A level is split only into as many groups as its size allows, and finer
levels split those further. This is the deep multilevel scheme of Gottesbüren et al., arXiv:2105.02022.
"""

import numpy as np

from gpuspectral.backends import cpu
from gpuspectral.core.hashing import derive_seed
from gpuspectral.core.partition_options import Preset
from gpuspectral.core.partition_types import IntegerGraph, PartLimits


def bisect_recursively(
    graph: IntegerGraph,
    groups: np.ndarray,
    part_offsets: np.ndarray,
    max_group_count: int,
    limits: PartLimits,
    preset: Preset,
    attempt_count: float,
    is_tight: bool,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Bisect all ``groups`` until each is one part, or there would be more than ``max_group_count``.

    Returns the new groups and their part offsets. ``attempt_count`` is that of the very first bisection.
    """
    options = preset.initial_partitioning
    while can_bisect(part_offsets, max_group_count):
        first, middle, last = part_offsets[:-1], (part_offsets[:-1] + part_offsets[1:] + 1) // 2, part_offsets[1:]
        weights, max_slack = graph.sum_weights(groups, len(first)), options.tight_slack if is_tight else np.inf
        upper = _compute_half_limits(limits, np.stack([first, middle, last], axis=1), weights, max_slack)
        attempts = max(round(attempt_count * options.attempt_decay ** np.log2(len(first))), 1)
        sides = cpu.bisect_groups(graph, groups, upper, attempts, preset, derive_seed(seed, len(first)))
        part_offsets = np.union1d(part_offsets, middle)
        groups = part_offsets.searchsorted(first).astype(np.int32).take(groups) + sides
    return groups, part_offsets


def can_bisect(part_offsets: np.ndarray, max_group_count: int) -> bool:
    group_count, k = len(part_offsets) - 1, part_offsets[-1]
    return group_count < min(2 * group_count, k) <= max_group_count


def merge_limits(
    limits: PartLimits, part_offsets: np.ndarray, totals: np.ndarray | float, slack_fraction: float
) -> PartLimits:
    """The limits of the groups, given the ``totals`` of the constraints.

    A group of several parts gets ``slack_fraction`` of the slack in their limits, and leaves the rest to its own split.
    """
    if len(part_offsets) > limits.k:
        return limits
    lower, upper = (np.add.reduceat(rows, part_offsets[:-1]) for rows in (limits.lower, limits.upper))
    target = np.minimum(upper * totals / upper.sum(axis=0), upper)
    fraction = np.where(np.diff(part_offsets) > 1, slack_fraction, 1).reshape(-1, *(1,) * (upper.ndim - 1))
    return PartLimits(
        np.floor(np.maximum(target + fraction * (lower - target), lower)),
        np.minimum(np.ceil(target + fraction * (upper - target)), upper),
    )


def _compute_half_limits(limits: PartLimits, ranges: np.ndarray, weights: np.ndarray, max_slack: float) -> np.ndarray:
    """The upper limits of each group's halves, where ``ranges`` has the group's first, middle and last part.

    A bisection takes some of its group's slack, and leaves the rest to later ones. All but the last take at most
    ``max_slack``. A group that is already one part is not split, so its second half has a limit of 0. The result has
    the shape (groups, 2, constraints).
    """
    sums = np.zeros((2, limits.k + 1, limits.upper.size // limits.k))
    sums[0, 1:], sums[1, 1:] = limits.upper.reshape(limits.k, -1), limits.lower.reshape(limits.k, -1)
    sums = sums.cumsum(axis=1)[:, ranges]
    capacities, minima = sums[:, :, 1:] - sums[:, :, :-1]
    part_counts = (ranges[:, 2] - ranges[:, 0])[:, None, None]
    weights = np.maximum(weights, 1).reshape(len(ranges), 1, -1)
    fullness = weights / capacities.sum(axis=1, keepdims=True)
    # The slack is the ratio of capacity to weight. With d splits to go, an even division would give each its d-th root.
    # Later splits seldom use all of theirs, so each split takes the √d-th root.
    slack = fullness ** -(np.log2(np.maximum(part_counts, 2)) ** -0.5)
    slack = np.where(part_counts > 2, np.minimum(slack, max_slack), slack)
    targets = capacities * fullness
    return np.ceil(np.maximum(np.minimum(targets * slack, weights - minima[:, ::-1]), targets))
