"""``connected=True``: contiguous parts, each of which is one connected component."""

import dataclasses

import numpy as np
from scipy.sparse.csgraph import shortest_path

from gpuspectral.backends.devices import CPU
from gpuspectral.core.csr import Array
from gpuspectral.core.hashing import derive_seed
from gpuspectral.core.partition_types import PartitionState
from gpuspectral.graphs.groups import integer_sums, membership
from gpuspectral.partitioning.coarsening import take_subgraph
from gpuspectral.partitioning.driver import find_parts, improve_parts
from gpuspectral.partitioning.fragments import Components
from gpuspectral.partitioning.multilevel import Partitioner
from gpuspectral.results import ProgressCallback, report


def find_connected_parts(partitioner: Partitioner, seed: int, progress: ProgressCallback) -> Array:
    """Find connected parts that are as close to their limits as possible.

    In a disconnected graph, the parts are first assigned to the components. If some component can get no part, an
    ordinary partition is returned, and the caller reports the failure.
    """
    graph, limits, backend = partitioner.input, partitioner.limits, partitioner.input.adjacency.backend
    components, count = backend.find_components(graph, backend.xp.zeros(graph.n, np.int32))
    if count == 1:
        return _partition_connected_graph(partitioner, seed, progress)
    owners = np.full(limits.k, -1)
    owners[list(partitioner.terminal_parts)] = backend.to_host(components[graph.n - graph.fixed_count :])
    if count > len(np.unique(owners[owners >= 0])) + (owners < 0).sum():
        return find_parts(partitioner, seed, progress).labels
    members = membership(components, count)
    offsets = backend.to_host(members.offsets).tolist()
    weights = backend.to_host(integer_sums(components, count, graph.vertex_weights))
    owners = _assign_parts(weights, np.diff(offsets), limits.capacities, owners)
    labels = backend.to_device(np.unique(owners, return_index=True)[1].astype(np.int32)).take(components)
    for component in np.flatnonzero(np.bincount(owners) > 1).tolist():
        vertices = members.neighbors[offsets[component] : offsets[component + 1]]
        parts, subgraph = np.flatnonzero(owners == component), take_subgraph(graph, vertices)
        terminal_parts = tuple(np.flatnonzero(np.isin(parts, partitioner.terminal_parts)).tolist())
        inner_limits = limits.select_parts(parts).relax_to_fit(subgraph)
        inner = Partitioner(subgraph, inner_limits, partitioner.preset, terminal_parts)
        inner_labels = _partition_connected_graph(inner, seed, progress)
        labels[vertices] = backend.to_device(parts.astype(np.int32)).take(inner_labels)
    return labels


def connect_given_parts(partitioner: Partitioner, labels: Array, seed: int, progress: ProgressCallback) -> Array:
    """Connected parts near ``labels``, or new ones if those cannot be balanced."""
    graph, backend = partitioner.input, partitioner.input.adjacency.backend
    state = _enforce_connectivity(partitioner, improve_parts(partitioner, labels, seed, progress), seed)
    if not state.overload[0] and backend.find_components(graph, state.labels)[1] == partitioner.limits.k:
        return state.labels
    return find_connected_parts(partitioner, seed, progress)


def _assign_parts(weights: np.ndarray, counts: np.ndarray, upper: np.ndarray, fixed_owners: np.ndarray) -> np.ndarray:
    """Choose the component that each part lies in.

    The largest part goes first, each to the component with the most weight that its parts cannot yet hold. Every
    component gets at least one part, and no more parts than it has vertices. ``weights`` and ``counts`` have the
    components' weights and numbers of vertices. ``fixed_owners`` has the component of each part that has a terminal,
    and -1 for the others.
    """
    owners, is_free = fixed_owners.copy(), fixed_owners < 0
    capacities = np.bincount(owners[~is_free], upper[~is_free], len(weights)).astype(float)
    part_counts, free = np.bincount(owners[~is_free], minlength=len(weights)), np.flatnonzero(is_free)
    for index, part in enumerate(free[np.argsort(-upper[free], kind="stable")]):
        must_be_first = (part_counts == 0).sum() == len(free) - index
        demand = weights - capacities if (weights > capacities).any() else weights / capacities
        owners[part] = np.where(part_counts == 0 if must_be_first else part_counts < counts, demand, -np.inf).argmax()
        capacities[owners[part]] += upper[part]
        part_counts[owners[part]] += 1
    owners[free] = _exchange_parts(owners[free], capacities - weights, upper[free])
    return owners


def _exchange_parts(owners: np.ndarray, slack: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """While some component's parts cannot hold it, exchange one of them for a larger one from another component."""
    for _ in range(len(owners)):
        component = slack.argmin()
        parts = np.flatnonzero(owners == component)
        if slack[component] >= 0 or not len(parts):
            break
        parts = parts[np.unique(upper[parts], return_index=True)[1]]
        gains = upper - upper[parts, None]
        reductions = np.where(gains <= slack[owners], np.minimum(gains, -slack[component]), 0)
        row, other = np.unravel_index(reductions.argmax(), reductions.shape)
        if reductions[row, other] <= 0:
            break
        slack[[component, owners[other]]] += gains[row, other], -gains[row, other]
        owners[parts[row]], owners[other] = owners[other], component
    return owners


def _partition_connected_graph(partitioner: Partitioner, seed: int, progress: ProgressCallback) -> Array:
    """Partition as usual and make the parts connected, several times if they then exceed their upper limits."""
    graph, options, states = partitioner.input, partitioner.preset.postprocessing, []
    is_feasible = (partitioner.limits.upper.sum(axis=0) >= graph.constraint_totals).all()
    for attempt in range(options.contiguity_attempts if is_feasible else 1):
        attempt_seed = derive_seed(seed, attempt) if attempt else seed
        state = find_parts(partitioner, attempt_seed, progress)
        report(progress, "connecting", attempt / options.contiguity_attempts)
        states.append(_enforce_connectivity(partitioner, state, attempt_seed))
        if not 0 < states[-1].overload[0] < options.max_excess_fraction * graph.total_weight:
            break
    return min(states, key=PartitionState.sort_key).labels


def _enforce_connectivity(partitioner: Partitioner, state: PartitionState, seed: int) -> PartitionState:
    """Connected parts near ``state``, which are found on the host.

    Restoring the balance without disconnecting a part raises the cut. Ordinary refinement lowers it again but may leave
    new fragments, so the two alternate, and the best connected result is kept.
    """
    graph, backend, options = partitioner.input, partitioner.input.adjacency.backend, partitioner.preset.postprocessing
    if backend.find_components(graph, state.labels)[1] <= partitioner.limits.k:
        return partitioner.measure(state.labels)
    host, labels = dataclasses.replace(partitioner, input=CPU.put(graph)), CPU.put(state.labels)
    states: list[PartitionState] = []
    for index in range(options.contiguity_rounds):
        if states:
            labels = host.refine(host.input, states[-1].labels, derive_seed(seed, index), states[-1].cut).labels
        components = Components.contract(host.input, labels, *CPU.backend.find_components(host.input, labels))
        states.append(_merge_all_fragments(host, components, derive_seed(seed, index)))
        is_infeasible = states[-1].overload[0] >= options.max_excess_fraction * graph.total_weight
        if is_infeasible or components.quotient.n == host.limits.k:
            break
    state = min(states, key=PartitionState.sort_key)
    return dataclasses.replace(state, labels=backend.to_device(state.labels))


def _merge_all_fragments(partitioner: Partitioner, components: Components, seed: int) -> PartitionState:
    """Merge all fragments into adjacent parts, and then refine by moves that disconnect no part."""
    labels = components.label_vertices(components.reassign(components.find_fragments()))
    # Excess weight crosses one part in a few rounds, and may have to cross the whole graph.
    distances = shortest_path(CPU.backend.to_sparse(components.quotient.adjacency), unweighted=True, indices=0)
    factor, options = 2 + int(distances[distances < np.inf].max()), partitioner.preset.contiguous_refinement
    if partitioner.input.constraint_weights is not None:
        factor *= partitioner.preset.postprocessing.multi_constraint_round_factor
    options = options._replace(max_stalled_rebalancing_rounds=factor * options.max_stalled_rebalancing_rounds)
    return partitioner.refine_input(labels, options, seed)
