"""Coarsening across ranks.

A local step has put each own vertex into a cluster, which may be the cluster of a ghost. A rank's own vertices in one
local cluster are a *fragment*. A fragment that formed around a ghost asks to join the fragment that holds that vertex
on its owner. A fragment that joins no other is a *head*: it and those that joined it become one coarse vertex, which
the head's rank owns.
"""

import functools
from collections.abc import Callable

import numpy as np

from gpuspectral.backends.mpi.communicator import Communicator
from gpuspectral.backends.mpi.lookup import Lookup, concatenate_ranges, number_locally
from gpuspectral.backends.mpi.rows import DistributedCsr, MakeSteps, append_rows
from gpuspectral.core.csr import Array, Csr, backend_of
from gpuspectral.core.hashing import derive_seed, random_uniform

JOINING_ROUNDS = 3  # Each round settles over half of the fragments that are still waiting to join another.


class Parents:
    """The map from a rank's own vertices to those of the next coarser level, which any rank may own.

    ``numbers`` has each fine vertex's parent in a local numbering: first the ``n_own`` coarse vertices of this rank,
    and then those of other ranks, which ``foreign`` looks up. If ``is_gathered`` is set, the coarse level has been
    copied to every rank, so arrays of coarse values cover all its vertices.
    """

    def __init__(self, fine: DistributedCsr, starts: np.ndarray, numbers: np.ndarray, foreign: np.ndarray) -> None:
        self.ranks, self.backend, self.foreign = fine.ranks, fine.local, Lookup(fine.ranks, starts, foreign)
        self.numbers, self.is_gathered = self.backend.to_device(numbers), False
        self.n_own = int(starts[self.ranks.rank + 1]) - self.foreign.first
        self.count = self.n_own + len(foreign)

    def extend(self, values: Array, axis: int = 0) -> Array:
        """From the coarse level's ``values``, an array that ``numbers`` can index, foreign parents included."""
        if not self.is_gathered:
            return self.foreign.extend(values, axis)
        return values.take(self._ids, axis=axis)

    def prolong(self, values: Array) -> Array:
        """Give each own fine vertex the value of its parent."""
        return self.extend(values).take(self.numbers)

    def restrict(self, labels: Array) -> Array:
        """Each coarse vertex's label, given fine ``labels`` that agree within every cluster.

        The owner of a cluster always holds one of its fine vertices, so it needs no labels from other ranks.
        """
        restricted = self.backend.xp.empty(self.count, labels.dtype)
        restricted[self.numbers] = labels
        return self._gather_if_needed(restricted[: self.n_own], 0)

    def sum(self, block: Array) -> Array:
        """The sum of each vector over each cluster."""
        return self.collect(self.backend.product(self._members, block))

    def collect(self, partial: Array) -> Array:
        """Send partial sums to the owners of their clusters, and return the totals for the own clusters.

        ``partial`` is a block with a column for each local parent number.
        """
        backend, sums = self.backend, partial[:, : self.n_own]
        arrived = self.foreign.deliver(backend.to_host(partial[:, self.n_own :]).T)
        if len(arrived):
            targets, members = self._arrivals
            sums = backend.xp.ascontiguousarray(sums)
            totals = backend.product(members, backend.to_device(np.ascontiguousarray(arrived.T)))
            sums[:, targets] = sums.take(targets, axis=1) + totals
        return self._gather_if_needed(backend.xp.ascontiguousarray(sums), 1)

    def _gather_if_needed(self, own: Array, axis: int) -> Array:
        return self.ranks.gather(own, axis) if self.is_gathered else own

    @functools.cached_property
    def _ids(self) -> Array:
        return self.backend.to_device(np.append(self.foreign.first + np.arange(self.n_own), self.foreign.ids))

    @functools.cached_property
    def _members(self) -> Csr:
        return self.backend.membership(self.numbers, self.count)

    @functools.cached_property
    def _arrivals(self) -> tuple[Array, Csr]:
        """The own clusters that get partial sums from other ranks, and the matrix that adds those up by cluster."""
        targets, places = np.unique(self.foreign.asked, return_inverse=True)
        upload = self.backend.to_device
        return upload(targets), self.backend.membership(upload(places.astype(np.int32)), len(targets))


def merge_fragments(
    adjacency: DistributedCsr,
    clusters: Array,
    count: int,
    seed: int,
    weights: Array | None = None,
    max_weight: float = np.inf,
) -> Parents:
    """Join the ranks' local clusters into global ones, and return the map to the coarse level.

    ``clusters`` labels the vertices with ``count`` local clusters, of which the last ones belong to the ghosts, one
    each and in order. No join makes a cluster heavier than ``max_weight``.
    """
    ranks, local, n, n_inner = adjacency.ranks, adjacency.local, adjacency.n_rows, count - len(adjacency.halo.ids)
    fragments = local.to_host(clusters[:n]).copy()
    outer = np.flatnonzero(fragments >= n_inner)
    ghosts, places = np.unique(fragments[outer] - n_inner, return_inverse=True)
    fragments[outer], n_fragments = n_inner + places, n_inner + len(ghosts)
    starts = ranks.compute_starts(n_fragments)
    first = starts[ranks.rank]
    targets = adjacency.halo.answer(first + fragments[adjacency.halo.asked].astype(np.int64))[ghosts]
    sums = np.bincount(fragments, None if weights is None else local.to_host(weights), n_fragments).astype(np.float64)
    # If every fragment is around a ghost, the first stays, so that the rank keeps at least one coarse vertex.
    stays = int(n_inner == 0)
    movers, heads = _join(
        ranks, starts, n_inner + np.arange(stays, len(ghosts)), targets[stays:], sums, max_weight, seed
    )

    is_head = np.ones(n_fragments, bool)
    is_head[movers] = False
    numbers = is_head.cumsum(dtype=np.int32) - 1
    n_own = n_fragments - len(movers)
    coarse_starts, of_heads = ranks.compute_starts(n_own), Lookup(ranks, starts, heads)
    ids = of_heads.answer(coarse_starts[ranks.rank] + numbers[of_heads.asked].astype(np.int64))
    numbers[movers], foreign = number_locally(ids, coarse_starts[ranks.rank], n_own)
    return Parents(adjacency, coarse_starts, numbers.take(fragments), foreign)


def _join(
    ranks: Communicator,
    starts: np.ndarray,
    waiting: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    max_weight: float,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Let each ``waiting`` fragment try to join its target. Returns those that did, and their heads' global ids.

    A fragment asks its target, or the target's head if the target has already joined one. If the target is waiting too,
    a coin decides whether the fragment asks in this round. A fragment that asks cannot be joined in the same round, and
    one that has been joined stops waiting, so no chains form. The heads' ``weights`` grow in place.
    """
    first = starts[ranks.rank]
    heads, is_waiting = first + np.arange(len(weights)), np.zeros(len(weights), bool)
    is_waiting[waiting] = True
    for turn in range(JOINING_ROUNDS):
        lookup = Lookup(ranks, starts, targets)
        targets, is_unsettled = lookup.answer(np.stack([heads[lookup.asked], is_waiting[lookup.asked]], axis=1)).T
        coins = random_uniform(np, len(waiting), derive_seed(seed, turn, ranks.rank)) < 0.5
        asks = (coins | (is_unsettled == 0)) & (targets != first + waiting)
        is_asking = np.zeros(len(weights), bool)
        is_asking[waiting[asks]] = True
        lookup = Lookup(ranks, starts, targets[asks])
        offers = lookup.deliver(weights[waiting[asks]])
        is_admitted = ~is_asking[lookup.asked] & (
            weights[lookup.asked] + _accumulate_by_group(lookup.asked, offers) <= max_weight
        )
        np.add.at(weights, lookup.asked[is_admitted], offers[is_admitted])
        has_joined = lookup.answer(is_admitted)
        heads[waiting[asks][has_joined]] = targets[asks][has_joined]
        is_waiting[lookup.asked[is_admitted]] = is_waiting[waiting[asks][has_joined]] = False
        waiting, targets = waiting[is_waiting[waiting]], targets[is_waiting[waiting]]
    movers = np.flatnonzero(heads != first + np.arange(len(heads)))
    return movers, heads[movers]


def _accumulate_by_group(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The running sum of ``values`` within each group, up to and including each value."""
    order = np.argsort(groups, kind="stable")
    totals, sums = np.append(0, values[order].cumsum()), np.empty(len(values))
    sums[order] = totals[1:] - totals[groups[order].searchsorted(groups[order])]
    return sums


def contract_shared(
    adjacency: DistributedCsr, parents: Parents, step: Callable[[Csr, Array, int], Csr]
) -> DistributedCsr:
    """The next coarser level, as a shared graph.

    Each fine row is first sent to the rank that owns its cluster. One local contraction, ``step``, then sums the rows.
    """
    ranks, local, starts = adjacency.ranks, adjacency.local, parents.foreign.starts
    first, n_own, numbers = parents.foreign.first, parents.n_own, local.to_host(parents.numbers)
    ids = np.append(first + np.arange(n_own), parents.foreign.ids)
    ghost_ids = adjacency.halo.answer(ids[numbers[adjacency.halo.asked]])

    leavers, offsets = np.flatnonzero(numbers >= n_own), local.to_host(adjacency.offsets)
    lengths = offsets[leavers + 1] - offsets[leavers]
    entries = local.to_device(concatenate_ranges(offsets[leavers], lengths))
    ends = local.to_host(adjacency.neighbors.take(entries))
    columns = [
        np.append(ids, ghost_ids)[np.append(numbers, len(ids) + np.arange(len(ghost_ids), dtype=np.int32))[ends]]
    ]
    columns += [] if adjacency.weights is None else [local.to_host(adjacency.weights.take(entries))]
    homes = Lookup(ranks, starts, ids[numbers[leavers]])
    lengths, arrived_ends, *weights = homes.deliver_lists(np.append(0, lengths.cumsum()), *columns)

    # The graph to contract has the own vertices, the ghosts, the rows that arrived, and a placeholder vertex for each
    # coarse vertex that those rows lead to.
    stand_ins, places = np.unique(arrived_ends, return_inverse=True)
    outer, ghosts = number_locally(np.concatenate([parents.foreign.ids, ghost_ids, stand_ins]), first, n_own)
    of_foreign, of_ghosts, of_stand_ins = np.split(outer, np.cumsum([len(parents.foreign.ids), len(ghost_ids)]))
    parent = np.concatenate([numbers, of_ghosts, homes.asked, of_stand_ins], dtype=np.int32, casting="same_kind")
    parent[leavers] = of_foreign[numbers[leavers] - n_own]
    lengths = np.concatenate([np.zeros(len(ghost_ids), int), lengths, np.zeros(len(stand_ins), int)])
    graph = append_rows(adjacency, lengths, len(parent) - len(stand_ins) + places, weights[0] if weights else None)
    coarse = step(graph, local.to_device(parent), n_own + len(ghosts))
    return extract_own_share(ranks, starts, coarse, ghosts, adjacency.make_steps)


def contract_gathered(
    adjacency: DistributedCsr, parent: Array, count: int, step: Callable[[Csr, Array, int], Csr]
) -> Csr:
    """Contract to a small coarse graph that every rank gets whole. ``parent`` has global coarse numbers.

    Each rank contracts its own rows, and the partial edge weights of all ranks are then gathered and added.
    """
    ranks, local = adjacency.ranks, adjacency.local
    own = step(adjacency.padded, adjacency.extend(parent), count)
    weights = local.xp.ones(own.n_entries) if own.weights is None else own.weights.astype(np.float64)
    rows, columns, weights = map(ranks.gather, (local.entry_rows(own), own.neighbors, weights))
    return local.assemble(count, rows, columns, weights, "max")


def extract_own_share(
    ranks: Communicator, starts: np.ndarray, square: Csr, ghosts: np.ndarray, make_steps: MakeSteps
) -> DistributedCsr:
    """The local rows of ``square``, which is the adjacency of the local vertices followed by the ``ghosts``.

    Ghosts that no own row touches are dropped. The arrays of ``square`` may be reused and overwritten.
    """
    backend, n_own = backend_of(square.offsets), square.n_rows - len(ghosts)
    end = int(square.offsets[n_own])
    is_mostly_own = end > 0.9 * square.n_entries  # Otherwise a view would keep much memory alive.
    neighbors, weights = (
        None if array is None else array[:end] if is_mostly_own else array[:end].copy()
        for array in (square.neighbors, square.weights)
    )
    assert neighbors is not None
    far = backend.xp.flatnonzero(neighbors >= n_own)
    places = backend.to_host(neighbors.take(far)) - n_own
    is_touched = np.bincount(places, minlength=len(ghosts)) > 0
    neighbors[far] = backend.to_device((n_own - 1 + is_touched.cumsum(dtype=np.int32))[places])
    return DistributedCsr.of(
        ranks, starts, Csr(square.offsets[: n_own + 1], neighbors, weights), ghosts[is_touched], make_steps
    )
