"""Fixed vertices. All that are fixed to one part are merged into its *terminal*, a vertex that never moves.

Merging them changes no cut, and leaves the multilevel scheme at most ``k`` vertices to keep in their parts.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra

from gpuspectral.backends.devices import CPU
from gpuspectral.core.arrays import all_of, any_of, find_first
from gpuspectral.core.csr import Array, backend_of
from gpuspectral.core.partition_options import REBALANCE_ONLY
from gpuspectral.core.partition_types import IntegerGraph, PartLimits
from gpuspectral.cuts.balance import Constraint
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.groups import integer_sums, sum_groups
from gpuspectral.graphs.naming import look_up_vertices, order_by_name
from gpuspectral.graphs.validation import check_numbers
from gpuspectral.spelling import option

# In a path between two fixed vertices, a step through another part costs this many times one through their own.
OTHER_PART_STEP_COST = 2
_GRAPH_GROWING = REBALANCE_ONLY._replace(distant_part_tries=0)


def check_fixed_parts(
    graph: Graph, fixed: Any, constraints: Sequence[Constraint], limits: Sequence[PartLimits]
) -> Array | None:
    """Each vertex's part or -1, as int32 on the graph's device; or None if no vertex is fixed."""
    if fixed is None:
        return None
    backend, k, n = graph.csr.backend, limits[0].k, graph.n_vertices
    if isinstance(fixed, Mapping):
        parts = dict(zip(look_up_vertices(fixed, "fixed", graph.ids, n), fixed.values()))
        fixed = [parts.get(vertex, -1) for vertex in range(n)]
    values = check_numbers(order_by_name(fixed, "fixed", graph.ids, n), "fixed")
    if values.shape != (n,) or values.dtype.kind not in "iuf" or not all_of(values == values.round()):
        raise ValueError(
            f"{option('fixed')} must be {n} whole numbers, a part for each fixed vertex and -1 for the others, "
            f"not {values.dtype} of shape {values.shape}"
        )
    values = graph.location.put(values).astype(np.float64)
    if any_of(is_invalid := (values < -1) | (values >= k)):
        vertex = int(find_first(is_invalid))
        raise ValueError(
            f"{option('fixed')} assigns vertex {graph.names[vertex]} to part {float(values[vertex]):g}, "
            f"but the parts are 0 to {k - 1}, and -1 marks a free vertex"
        )
    groups = values.astype(np.int32) + 1
    free_count, *counts = backend.to_host(integer_sums(groups, k + 1)).astype(int).tolist()
    if free_count == n:
        return None
    for index, (constraint, limit) in enumerate(zip(constraints, limits)):
        fixed_weights = backend.to_host(sum_groups(groups, k + 1, constraint.weights))[1:]
        if (capacity := limit.compute_remaining_capacity(fixed_weights)).min() < 0:
            part, unit = capacity.argmin(), f" in constraint {index}" * (len(constraints) > 1)
            raise ValueError(
                f"the vertices fixed to part {part} weigh {fixed_weights[part]:g}{unit}, more than its limit of "
                f"{limit.upper[part]:g}; fix fewer, or raise {option('imbalance')}"
            )
    if free_count < counts.count(0):
        raise ValueError(
            f"{option('fixed')} leaves {free_count} free vertices for the {counts.count(0)} parts that have no "
            "fixed vertex"
        )
    return groups - 1


def number_with_terminals(fixed_parts: Array, k: int) -> tuple[Array, tuple[int, ...]]:
    """Number the vertices of the merged graph, with the free ones first and the terminals last.

    Returns each vertex's new number, and the part of each terminal.
    """
    backend, xp = backend_of(fixed_parts), backend_of(fixed_parts).xp
    has_terminal = backend.to_host(integer_sums(fixed_parts + 1, k + 1))[1:] > 0
    free_numbers = xp.cumsum(fixed_parts < 0, dtype=np.int32) - 1
    terminal_numbers = backend.to_device(has_terminal.cumsum(dtype=np.int32) + np.int32(int(free_numbers[-1])))
    numbers = xp.where(fixed_parts < 0, free_numbers, terminal_numbers.take(xp.maximum(fixed_parts, 0)))
    return numbers, tuple(np.flatnonzero(has_terminal).tolist())


def assign_terminals(
    graph: IntegerGraph, labels: np.ndarray, limits: PartLimits, terminal_parts: tuple[int, ...], seed: int
) -> list[np.ndarray]:
    """Turn ``labels`` that ignore the terminals into initial partitions that respect them.

    The first only renumbers the parts, which suits fixed vertices that follow a natural cut. The second grows each
    terminal's part afresh, which suits those that force another cut. Recursive bisection cannot respect terminals well
    by itself, since it would have to know which parts lie together.
    """
    if not terminal_parts:
        return [labels]
    renumbered = _match_parts(graph, labels, limits, terminal_parts).take(labels)
    renumbered[-graph.fixed_count :] = terminal_parts
    return [renumbered, _grow_parts(graph, renumbered, limits, terminal_parts, seed)]


def _match_parts(
    graph: IntegerGraph, labels: np.ndarray, limits: PartLimits, terminal_parts: tuple[int, ...]
) -> np.ndarray:
    """Renumber the parts so that terminals lie in the parts that they are connected to. Returns the new numbers.

    Terminals and parts are matched greedily, by connectivity. A part can take only a number that has the same upper
    limits as its present one.
    """
    free_count, k = graph.n - graph.fixed_count, limits.k
    indicators = sp.csr_array((np.ones(free_count), (np.arange(free_count), labels[:free_count])), (graph.n, k))
    connectivity = (CPU.backend.to_sparse(graph.adjacency)[free_count:] @ indicators).tocoo()
    kinds = np.unique(limits.upper.reshape(k, -1), axis=0, return_inverse=True)[1].ravel()
    numbers, is_taken = np.full(k, -1, np.int32), np.zeros(k, bool)
    order = np.argsort(-connectivity.data, kind="stable")
    for number, part in zip(
        np.take(terminal_parts, connectivity.row[order]).tolist(), connectivity.col[order].tolist()
    ):
        if numbers[part] < 0 and not is_taken[number] and kinds[number] == kinds[part]:
            numbers[part], is_taken[number] = number, True
    by_kind = np.argsort(kinds, kind="stable")
    numbers[by_kind[numbers[by_kind] < 0]] = by_kind[~is_taken[by_kind]]
    return numbers


def _grow_parts(
    graph: IntegerGraph, labels: np.ndarray, limits: PartLimits, terminal_parts: tuple[int, ...], seed: int
) -> np.ndarray:
    """Grow the terminals' parts afresh, by graph growing.

    The other vertices of those parts are put into an extra part with a limit of 0, and rebalancing takes them out of it
    again. Vertices that no part reaches keep their labels.
    """
    k = limits.k
    pooled = np.where(np.isin(labels, terminal_parts), np.int32(k), labels)
    pooled[-graph.fixed_count :] = terminal_parts
    targets = np.ceil(limits.capacities * graph.total_weight / limits.capacities.sum())
    plain = IntegerGraph.of(graph.adjacency, graph.vertex_weights, fixed_count=graph.fixed_count)
    pool_limits = PartLimits(np.zeros(k + 1), np.append(targets, 0))
    grown = CPU.backend.refine_parts(plain, pooled, pool_limits, _GRAPH_GROWING, seed).labels
    return np.where(grown == k, labels, grown)


def connect_fixed_vertices(graph: IntegerGraph, fixed_parts: Array, guide: Array) -> Array:
    """Also fix the vertices on short paths between the fixed vertices of each part, so that those become connected.

    They stay apart if the other parts' fixed vertices leave no path. The paths stay within their own part of the
    partition ``guide`` where they can, and keep away from other parts' fixed vertices, which they could enclose.
    """
    backend = graph.adjacency.backend
    components = CPU.put(backend.find_components(graph, fixed_parts)[0])
    parts, guide, steps = CPU.put(fixed_parts).copy(), CPU.put(guide), CPU.backend.to_sparse(CPU.put(graph.adjacency))
    representatives = np.unique(components, return_index=True)[1]  # one for each component of the fixed vertices
    representatives = representatives[parts[representatives] >= 0]
    for part in np.flatnonzero(np.bincount(parts[representatives]) > 1).tolist():
        is_blocked = (parts >= 0) & (parts != part)
        costs = np.where(parts == part, 1 / graph.n, np.where(guide == part, 1.0, OTHER_PART_STEP_COST))
        if is_blocked.any():
            steps.data[:] = 1
            costs /= dijkstra(steps, indices=np.flatnonzero(is_blocked), min_only=True).clip(1, graph.n)
        steps.data = np.where(is_blocked, np.inf, costs)[steps.indices]
        root, *others = representatives[parts[representatives] == part].tolist()
        predecessors, connected = dijkstra(steps, indices=root, return_predecessors=True)[1], set()
        for vertex in others:
            while vertex >= 0 and vertex not in connected:
                connected.add(vertex)
                parts[vertex], vertex = part, predecessors[vertex]
    return backend.to_device(parts)
