"""Redistributing a graph's vertices among MPI ranks, and moving per-vertex values between the two distributions."""

import numpy as np

from gpuspectral.backends.devices import CPU, device_of
from gpuspectral.backends.mpi.lookup import Lookup, concatenate_ranges, number_locally, split_evenly
from gpuspectral.backends.mpi.rows import DistributedCsr
from gpuspectral.core.csr import Array, Csr, backend_of, choose_offset_type
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.structure import keep_entries, take_rows


class Relocation:
    """A shared graph with its vertices renumbered, and moved to the ranks that own their new numbers.

    ``ids`` has the new global number of each of this rank's vertices, or -1 to leave the vertex out. Over all ranks,
    the numbers must run from 0 without gaps. ``starts`` has each rank's first new number, and by default the vertices
    are spread evenly.

    The attribute ``graph`` is the result. If it is small, every rank holds all of it as an ordinary graph instead.
    """

    def __init__(self, original: Graph, ids: np.ndarray, starts: np.ndarray | None = None) -> None:
        adjacency = original.csr
        assert isinstance(adjacency, DistributedCsr)
        ranks, self.kept = adjacency.ranks, np.flatnonzero(ids >= 0)
        total = ranks.sum(len(self.kept))
        self.homes = Lookup(ranks, split_evenly(total, ranks.size) if starts is None else starts, ids[self.kept])
        self.order = np.argsort(self.homes.asked)
        shared = self._move_rows(adjacency, adjacency.extend(ids))
        self.is_gathered = shared.is_small or total < ranks.size or ranks.size == 1
        vertex_weights = None if original.vertex_weights is None else self.send(original.vertex_weights)
        names = self.send(adjacency.first_row + np.arange(len(ids)) if original.ids is None else original.names)
        self.graph = Graph(shared.gather() if self.is_gathered else shared, vertex_weights, names)

    def _move_rows(self, adjacency: DistributedCsr, ids: np.ndarray) -> DistributedCsr:
        """Send each kept row to its new rank. ``ids`` has the new numbers of the own vertices and then the ghosts."""
        host = CPU.put(adjacency.own_rows)
        if ids.min(initial=0) < 0:
            host = take_rows(keep_entries(host, ids[host.neighbors] >= 0), self.kept)
        columns = [ids[host.neighbors]]
        if adjacency.weights is not None:  # A rank that keeps no entries has lost its array of weights.
            columns.append(np.empty(0, adjacency.weights.dtype) if host.weights is None else host.weights)
        lengths, ends, *weights = self.homes.deliver_lists(host.offsets, *columns)
        entries = concatenate_ranges((lengths.cumsum() - lengths)[self.order], lengths[self.order])
        neighbors, ghosts = number_locally(ends[entries], self.homes.first, len(lengths))
        offsets = np.append(0, lengths[self.order].cumsum()).astype(choose_offset_type(len(ends)))
        rows = device_of(adjacency.offsets).put(Csr(offsets, neighbors, weights[0][entries] if weights else None))
        return DistributedCsr.of(adjacency.ranks, self.homes.starts, rows, ghosts, adjacency.make_steps)

    def send(self, values: Array) -> Array:
        """Move ``values``, a row for each of this rank's original vertices, to the vertices of ``graph``."""
        backend = backend_of(values)
        arrived = self.homes.deliver(backend.to_host(values)[self.kept])[self.order]
        return backend.to_device(self.homes.ranks.gather(arrived) if self.is_gathered else arrived)

    def bring_back(self, values: Array) -> Array:
        """Move ``values``, a row for each vertex of ``graph``, back to this rank's original vertices that were kept."""
        if self.is_gathered:
            return values.take(backend_of(values).to_device(self.homes.ids), axis=0)
        return self.homes.fetch(values)


class Subgraph:
    """The subgraph induced by a vertex mask, with one interface for ordinary graphs and those shared among ranks."""

    def __init__(self, original: Graph, mask: Array) -> None:
        self.original, self.mask, self.relocation = original.csr, mask, None
        if isinstance(original.csr, DistributedCsr):
            kept, ranks = original.csr.local.to_host(mask), original.csr.ranks
            self.relocation = Relocation(
                original, np.where(kept, ranks.compute_starts(int(kept.sum()))[ranks.rank] + kept.cumsum() - 1, -1)
            )
        self.graph = original.subgraph(mask) if self.relocation is None else self.relocation.graph

    def send(self, values: Array) -> Array:
        """Restrict ``values``, a row for each vertex of the original, to the vertices of ``graph``."""
        if self.relocation is None:
            return values.take(backend_of(values).xp.flatnonzero(self.mask), axis=0)
        return self.relocation.send(values)

    def bring_back(self, values: Array) -> Array:
        """Move ``values``, a row for each vertex of ``graph``, back to this rank's original vertices in the mask."""
        return values if self.relocation is None else self.relocation.bring_back(values)

    def pad_profile(self, profile: Array) -> Array:
        """Extend the scores of a sweep over ``graph`` to the length of a sweep over the original.

        The vertices outside the mask count as coming last, and the added scores are infinite.
        """
        backend, first = backend_of(profile), self.original.first_row
        longer = backend.xp.full(min(self.original.n_rows, self.original.all_rows - 1 - first), np.inf)
        count = max(min(len(longer), self.graph.csr.all_rows - 1 - first), 0)
        if isinstance(self.graph.csr, DistributedCsr):
            halo = self.graph.csr.halo
            longer[:count] = Lookup(halo.ranks, halo.starts, first + np.arange(count)).fetch(profile)
        else:
            longer[:count] = profile[first : first + count]
        return longer
