"""Refinement across ranks. In each *superstep*, every rank refines its own vertices, and then all exchange labels.

The remaining capacity of each part is divided among the ranks beforehand, so their moves together keep the limits. Two
neighbours on different ranks should not move in the same superstep, since each would count on the other to stay.
"""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np

from gpuspectral.backends.mpi.quotas import Offers, share_limits, trade_room
from gpuspectral.backends.mpi.rows import DistributedCsr, append_ghost_rows
from gpuspectral.core.csr import Array
from gpuspectral.core.hashing import derive_seed, random_uniform
from gpuspectral.core.partition_options import RefinementOptions, Score
from gpuspectral.core.partition_types import IntegerGraph, PartitionState, PartLimits

# If more than this fraction of all entries run between ranks, most vertices are next to ghosts, and could seldom move
# if they were locked for all of them. Random bits then decide which vertices are locked, and there are more supersteps.
SCATTERED_FRACTION = 0.2
MAX_SUPERSTEPS = 12
MAX_BALANCING_SUPERSTEPS = 12  # The input graph gets up to this many further ones while its parts are unbalanced.
# Refinement stops after a superstep that lowers the cut by less than this fraction. If the graph is scattered or has a
# high cut fraction, as networks do, it stops after two such supersteps in a row.
MIN_IMPROVEMENT = 0.004
# With less than this fraction of the entries between ranks, a second superstep would gain next to nothing.
MIN_INTERFACE_FRACTION = 0.005
# If more than this fraction of the edge weight is cut, the ranks run ``trade_room`` before each superstep.
HIGH_CUT_FRACTION = 0.1


def refine_distributed(
    graph: IntegerGraph, labels: Array, limits: PartLimits, options: RefinementOptions, seed: int
) -> PartitionState:
    """The step ``refine_parts`` for a distributed graph."""
    assert isinstance(graph.adjacency, DistributedCsr)
    shard = _Shard(graph, graph.adjacency, limits)
    best = shard.start(labels)
    if not (options.max_stalled_rounds or options.max_stalled_rebalancing_rounds):
        return best
    is_input, has_high_cut = graph.overload_penalty == math.inf, 2 * best.cut > HIGH_CUT_FRACTION * graph.volume
    max_steps = 1 if shard.adjacency.border_share < MIN_INTERFACE_FRACTION and not has_high_cut else MAX_SUPERSTEPS
    options = options._replace(score=Score.CUT.value)  # A ratio would need the parts' weights on all ranks.
    if not (is_input or has_high_cut):
        # On a coarse level of a mesh, a rank that has too little capacity in the adjacent parts leaves the excess to
        # the next level, since moving it to distant parts would make fragments.
        options = options._replace(distant_part_tries=0)
    stalled_steps = 0
    for step, locked in enumerate(shard.choose_locked_vertices(seed), 1):
        state = shard.run_superstep(locked, options, derive_seed(seed, step))
        stalled_steps = 0 if state.cut < (1 - MIN_IMPROVEMENT) * best.cut or step == 1 else stalled_steps + 1
        best = min(best, state, key=PartitionState.sort_key)
        is_done = step >= max_steps or stalled_steps > (shard.is_scattered or has_high_cut)
        if is_done and not (is_input and any(best.overload)):
            break
        if not shard.is_scattered:  # After the first superstep, only the interfaces between ranks have much to gain.
            options = options._replace(annealing_rounds=0, fm_passes=min(options.fm_passes, 1))
    return best


class _Shard:
    """A rank's own vertices and ghosts as one local graph, and the current labels."""

    def __init__(self, graph: IntegerGraph, adjacency: DistributedCsr, limits: PartLimits) -> None:
        self.graph, self.adjacency, self.limits = graph, adjacency, limits
        self.ranks, self.backend, self.interface = adjacency.ranks, adjacency.local, adjacency.list_border_entries()
        self.is_scattered = adjacency.border_share > SCATTERED_FRACTION
        columns = graph.constraint_weights
        self.owned = IntegerGraph(adjacency.own_rows, graph.vertex_weights, 0.0, constraint_weights=columns)
        columns = None if columns is None else adjacency.extend(columns)
        square, weights = append_ghost_rows(adjacency, self.interface), adjacency.extend(graph.vertex_weights)
        local = IntegerGraph.of(square, weights, columns, len(adjacency.halo.ids))
        self.local = dataclasses.replace(local, overload_penalty=graph.overload_penalty)
        self.ghost_weights = self.backend.to_host((weights if columns is None else columns)[graph.n :])

    def start(self, labels: Array) -> PartitionState:
        """Make ``labels`` current, and return their state."""
        self.labels = self.adjacency.extend(labels)
        cut = self.ranks.sum(float(self.backend.external_weights(self.adjacency.padded, self.labels).sum())) / 2
        return self._publish(labels, cut, self._sum_owned_weights(labels))

    def run_superstep(self, locked: np.ndarray, options: RefinementOptions, seed: int) -> PartitionState:
        """Refine the own vertices other than ``locked``, exchange the labels, and return the global state."""
        is_locked = np.zeros(self.local.n, bool)
        if self.graph.is_locked is not None:
            is_locked[: self.graph.n] = self.backend.to_host(self.graph.is_locked)
        is_locked[locked] = True
        local = dataclasses.replace(self.local, is_locked=self.backend.to_device(is_locked))
        limits = self._make_local_limits(is_locked, seed)
        result = self.backend.refine_parts(local, self.labels, limits, options, derive_seed(seed, self.ranks.rank))
        labels, interior_cut = result.labels[: self.graph.n], result.cut - self._measure_interface_cut(result.labels)
        if self.graph.constraint_weights is None:
            weights = result.part_weights - self._sum_ghost_weights()
        else:
            weights = self._sum_owned_weights(labels)
        self.labels = self.adjacency.extend(labels)
        cut = self.ranks.sum(interior_cut + self._measure_interface_cut(self.labels) / 2)
        return self._publish(labels, cut, weights)

    def _publish(self, labels: Array, cut: float, owned_weights: np.ndarray) -> PartitionState:
        """Tell the other ranks how much of each part this one holds, and return the global state."""
        backend, k = self.backend, self.limits.k
        self.cut, self.weights_by_rank = cut, self.ranks.stack(owned_weights)
        part_weights = totals = self.weights_by_rank.sum(axis=0)
        if self.graph.constraint_weights is not None:
            part_weights = self.ranks.sum(backend.to_host(backend.integer_sums(labels, k, self.graph.vertex_weights)))
        overload = self.limits.measure_overload(totals)
        return PartitionState(labels, part_weights, overload, cut, self.graph.overload_penalty)

    def _sum_owned_weights(self, labels: Array) -> np.ndarray:
        return self.backend.to_host(self.owned.sum_weights(labels, self.limits.k))

    def _sum_ghost_weights(self) -> np.ndarray:
        sums = np.zeros(self.limits.upper.shape)
        np.add.at(sums, self.backend.to_host(self.labels[self.graph.n :]), self.ghost_weights)
        return sums

    def choose_locked_vertices(self, seed: int) -> Iterator[np.ndarray]:
        """Yield, for each superstep, the own vertices that must not move in it.

        Supersteps come in pairs. In the first, the ranks draw random priorities, and a vertex is locked if it has a
        neighbour on a rank of higher priority. In the second, the priorities are reversed. On a scattered graph, a
        random bit instead assigns each interface vertex to one superstep of the pair.
        """
        rows, columns, _ = self.interface
        halo, rank = self.adjacency.halo, self.ranks.rank
        owners = halo.find_owners(halo.ids)[columns - self.graph.n]
        for pair in range((MAX_SUPERSTEPS + MAX_BALANCING_SUPERSTEPS) // 2):
            if self.is_scattered:
                is_locked = random_uniform(np, self.graph.n, derive_seed(seed, pair, rank))[rows] < 0.5
            else:
                priorities = random_uniform(np, self.ranks.size, derive_seed(seed, pair))
                is_locked = priorities[owners] > priorities[rank]
            yield from (rows[is_locked], rows[~is_locked])

    def _measure_interface_cut(self, labels: Array) -> float:
        """The weight of the cut edges between this rank's own vertices and its ghosts."""
        (rows, columns, weights), labels = self.interface, self.backend.to_host(labels)
        return float(weights[labels[rows] != labels[columns]].sum(dtype=np.float64))

    def _make_local_limits(self, is_locked: np.ndarray, seed: int) -> PartLimits:
        """The limits for one superstep on the local graph: its part weights, ghosts included, plus its quotas."""
        graph, backend, limits, changes = self.graph, self.backend, self.limits, np.zeros_like(self.weights_by_rank)
        if graph.constraint_weights is None and 2 * self.cut > HIGH_CUT_FRACTION * graph.volume:
            free = np.flatnonzero(~is_locked[: graph.n])
            columns = self.local.vertex_weights, self.labels, *backend.rate_moves(self.local, self.labels, limits.k)
            offers = Offers(*(backend.to_host(column)[free] for column in columns))
            capacity = limits.compute_remaining_capacity(self.weights_by_rank.sum(axis=0))
            changes = self.ranks.stack(trade_room(self.ranks, offers, capacity, graph.volume / graph.total_weight))
        quotas = share_limits(limits, self.weights_by_rank, changes, self.ranks.rank, seed % 1024 / 1024)
        present = self.weights_by_rank[self.ranks.rank] + self._sum_ghost_weights()
        return PartLimits(present + quotas.lower, present + quotas.upper)
