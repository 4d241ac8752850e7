"""Balancing by the vertex weights alone, on the host, for weights that are large relative to the limits."""

import numpy as np

from gpuspectral.backends.devices import CPU
from gpuspectral.core.partition_types import IntegerGraph, PartLimits
from gpuspectral.graphs.packing import pack_bins


def _sum_fixed_weights(graph: IntegerGraph, labels: np.ndarray, k: int) -> np.ndarray:
    free_count = graph.n - graph.fixed_count
    return np.bincount(labels[free_count:], graph.vertex_weights[free_count:], k)


def pack_vertices(graph: IntegerGraph, labels: np.ndarray, limits: PartLimits) -> np.ndarray:
    """Assign the free vertices from scratch, heaviest first. The fixed ones keep their ``labels``."""
    free_count = graph.n - graph.fixed_count
    if not free_count:
        return labels
    capacities = np.maximum(limits.upper - _sum_fixed_weights(graph, labels, limits.k), 1)
    return np.append(pack_bins(graph.vertex_weights[:free_count], capacities, free_count), labels[free_count:])


def swap_vertices(graph: IntegerGraph, labels: np.ndarray, limits: PartLimits, max_swaps: int) -> np.ndarray:
    """Swap vertices between parts to lighten the overweight ones, and then to fill the underweight ones.

    The other part of a swap must stay within its limits. Each part also has a dummy vertex of weight 0, so a swap may
    be a plain move. No part is emptied. With several constraints no swap is made.
    """
    if graph.constraint_weights is not None:
        return labels
    free_count, k = graph.n - graph.fixed_count, limits.k
    weights = np.append(graph.vertex_weights[:free_count], np.zeros(k))
    parts = np.append(labels[:free_count], np.arange(k, dtype=np.int32))
    part_weights, is_stuck = np.bincount(labels, graph.vertex_weights, k), np.zeros(k, bool)
    for _ in range(max_swaps):
        capacity, surplus = limits.compute_remaining_capacity(part_weights), part_weights - limits.lower
        has_excess = (capacity[~is_stuck] < 0).any()
        margins = np.where(is_stuck, 0, capacity if has_excess else surplus)
        part = int(margins.argmin())
        if margins[part] >= 0:
            break
        # For an underweight part the weights are negated, so that it too should give more than it takes.
        signed, allowances = (weights, capacity) if has_excess else (-weights, np.minimum(surplus, capacity[part]))
        members = np.flatnonzero(parts == part)
        members = members[np.argsort(signed[members], kind="stable")]
        outgoing = np.searchsorted(signed[members], signed + allowances[parts], side="right") - 1
        reductions = np.where((outgoing >= 0) & (parts != part), signed[members[outgoing]] - signed, 0)
        if has_excess and len(members) == 2 and not graph.fixed_count:  # The part has one vertex, and its dummy.
            reductions[free_count:] = 0
        incoming = int(np.minimum(reductions, -margins[part]).argmax())
        if reductions[incoming] <= 0:
            is_stuck[part] = True
            continue
        for vertex, target in ((members[outgoing[incoming]], parts[incoming]), (incoming, part)):
            if vertex < free_count:
                part_weights[parts[vertex]] -= weights[vertex]
                part_weights[target] += weights[vertex]
                parts[vertex] = target
    return np.append(parts[:free_count], labels[free_count:])


def fill_empty_parts(graph: IntegerGraph, labels: np.ndarray, limits: PartLimits) -> np.ndarray:
    """Give each empty part a light, weakly attached vertex, without emptying the part that it comes from."""
    empty = np.flatnonzero(np.bincount(labels, minlength=limits.k) == 0)
    if not len(empty):
        return labels
    capacities = limits.capacities[empty]
    internal = graph.adjacency.degrees - CPU.backend.external_weights(graph.adjacency, labels)
    costs = np.where(graph.vertex_weights <= capacities.min(), internal, graph.vertex_weights * 2.0**60)
    # Each part keeps its costliest vertex and has at most one terminal, so an infinite cost keeps every terminal fixed.
    costs[graph.n - graph.fixed_count :] = np.inf
    order = np.lexsort((costs, labels))
    movable = order[:-1][labels[order[:-1]] == labels[order[1:]]]
    chosen, labels = movable[np.argsort(costs[movable], kind="stable")[: len(empty)]], labels.copy()
    labels[chosen] = empty[np.argsort(capacities, kind="stable")[: len(chosen)]]
    return labels
