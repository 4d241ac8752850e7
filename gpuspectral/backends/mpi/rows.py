"""One rank's rows of a shared adjacency, and the views of them that the local steps take."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gpuspectral.backends.mpi.communicator import Communicator
from gpuspectral.backends.mpi.lookup import Lookup
from gpuspectral.backends.protocol import Backend
from gpuspectral.core.csr import STAYS_PUT, Array, Csr, backend_of, choose_offset_type

# A graph or a level whose vertices and entries add up to at most this is copied to every rank, since communication
# would take longer than computing on all of it.
GATHER_SIZE = 100_000
MakeSteps = Callable[[Backend, Communicator], Any]  # ``steps.DistributedBackend``, which wraps a rank's own backend


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DistributedCsr(Csr):
    """One rank's rows of a shared adjacency. The columns are the rank's own vertices, followed by its ghosts.

    Either all ranks have an array of weights, or none has.
    """

    halo: Lookup = field(metadata=STAYS_PUT)  # the plan that fetches the ghosts' values
    entry_total: int  # over all ranks
    make_steps: MakeSteps = field(metadata=STAYS_PUT)

    @staticmethod
    def of(
        ranks: Communicator, starts: np.ndarray, rows: Csr, ghosts: np.ndarray, make_steps: MakeSteps
    ) -> DistributedCsr:
        """Build one collectively from each rank's ``rows`` and the global ids of its ``ghosts``."""
        weights, width = rows.weights, rows.n_rows + len(ghosts)
        if not ranks.all(weights is None) and weights is None:
            weights = rows.backend.xp.ones(rows.n_entries)
        halo, total = Lookup(ranks, starts, ghosts), ranks.sum(rows.n_entries)
        return DistributedCsr(
            rows.offsets, rows.neighbors, weights, width, halo=halo, entry_total=total, make_steps=make_steps
        )

    @property
    def ranks(self) -> Communicator:
        return self.halo.ranks

    @property
    def first_row(self) -> int:
        return self.halo.first

    @property
    def all_rows(self) -> int:
        return int(self.halo.starts[-1])

    @property
    def all_entries(self) -> int:
        return self.entry_total

    @functools.cached_property
    def border_share(self) -> float:
        """The share of all entries that lead from one rank to another. The first use is collective."""
        n_between = len(self.local.xp.flatnonzero(self.neighbors >= self.n_rows))
        return self.ranks.sum(n_between) / max(self.all_entries, 1)

    @property
    def is_small(self) -> bool:
        return self.all_rows + self.all_entries <= GATHER_SIZE

    @functools.cached_property
    def backend(self) -> Any:
        return self.make_steps(self.local, self.ranks)

    @property
    def local(self) -> Backend:
        """This rank's own backend."""
        return backend_of(self.offsets)

    def with_weights(self, weights: Array | None) -> DistributedCsr:
        other = replace(self, weights=weights)
        object.__setattr__(other, "pattern_memo", self.pattern_memo)
        return other

    def extend(self, values: Array, axis: int = 0) -> Array:
        return self.halo.extend(values, axis)

    @functools.cached_property
    def own_rows(self) -> Csr:
        return Csr(self.offsets, self.neighbors, self.weights, self.width)

    @functools.cached_property
    def padded(self) -> Csr:
        """The square matrix in which the ghosts have empty rows."""
        xp = self.local.xp
        ends = xp.full(len(self.halo.ids), self.n_entries, self.offsets.dtype)
        return Csr(xp.concatenate([self.offsets, ends]), self.neighbors, self.weights, self.width)

    def list_border_entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The entries that lead to ghosts, on the host: their rows, their columns and their weights."""
        local, entries = self.local, self.local.xp.flatnonzero(self.neighbors >= self.n_rows)
        rows = local.xp.searchsorted(self.offsets, entries.astype(self.offsets.dtype), side="right") - 1
        return local.to_host(rows), local.to_host(self.neighbors.take(entries)), local.to_host(self.weights_at(entries))

    def gather(self) -> Csr:
        """The whole adjacency, on every rank."""
        xp, ranks = self.local.xp, self.ranks
        ids = self.local.to_device(np.append(self.first_row + np.arange(self.n_rows), self.halo.ids).astype(np.int32))
        offsets = xp.zeros(self.all_rows + 1, choose_offset_type(self.all_entries))
        offsets[1:] = xp.cumsum(ranks.gather(self.row_lengths.astype(np.int64)), dtype=np.int64)
        weights = None if self.weights is None else ranks.gather(self.weights)
        return Csr(offsets, ranks.gather(ids.take(self.neighbors)), weights)


def append_rows(csr: Csr, lengths: np.ndarray, neighbors: np.ndarray, weights: np.ndarray | None) -> Csr:
    """A square matrix with the rows of ``csr``, followed by further rows that are given as host arrays."""
    backend, kind = backend_of(csr.offsets), choose_offset_type(csr.n_entries + len(neighbors))

    def join(own: Array, further: np.ndarray, dtype: Any) -> Array:
        return backend.xp.concatenate([own.astype(dtype, copy=False), backend.to_device(further.astype(dtype))])

    offsets = join(csr.offsets, csr.n_entries + lengths.cumsum(), kind)
    joined = None if csr.weights is None or weights is None else join(csr.weights, weights, csr.weights.dtype)
    return Csr(offsets, join(csr.neighbors, neighbors, np.int32), joined)


def append_ghost_rows(adjacency: DistributedCsr, border: tuple[np.ndarray, np.ndarray, np.ndarray]) -> Csr:
    """The symmetric adjacency in which each ghost's row has its edges to the own vertices."""
    rows, columns, weights = border
    order = np.argsort(columns, kind="stable")
    lengths = np.bincount(columns - adjacency.n_rows, minlength=len(adjacency.halo.ids))
    return append_rows(adjacency, lengths, rows[order], weights[order])
