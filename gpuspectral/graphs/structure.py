"""Pieces of an adjacency: its components, its edges and its subgraphs."""

import numpy as np

from gpuspectral.backends.mpi.components import number_components
from gpuspectral.backends.mpi.rows import DistributedCsr
from gpuspectral.core.csr import Array, Csr, memoize_by_pattern, number_roots

MOST_SHARED_COMPONENTS = 4096  # On MPI ranks, only this many components get labels of their own.


@memoize_by_pattern
def label_components(adjacency: Csr) -> tuple[Array, int]:
    """Return each vertex's component, and their count. The labels are cached, so callers must not change them.

    On MPI ranks, all components after the first ``MOST_SHARED_COMPONENTS`` get one further label together, because
    every rank keeps a list of all components.
    """
    if isinstance(adjacency, DistributedCsr):
        labels, count = number_components(adjacency)
        labels = adjacency.local.to_device(np.minimum(labels, MOST_SHARED_COMPONENTS).astype(np.int32))
        return labels, min(count, MOST_SHARED_COMPONENTS + 1)
    return number_roots(adjacency.backend.component_roots(adjacency))


def count_pieces(adjacency: Csr, labels: Array) -> int:
    """The number of connected pieces, if the edges between different ``labels`` are left out."""
    if isinstance(adjacency, DistributedCsr):
        return number_components(adjacency, labels)[1]
    return number_roots(adjacency.backend.component_roots(adjacency, labels))[1]


def list_upper_edges(adjacency: Csr) -> tuple[Array, Array, Array | None]:
    """Each edge once, as (smaller end, larger end, weight)."""
    rows = adjacency.backend.entry_rows(adjacency)
    entries = adjacency.backend.xp.flatnonzero(rows < adjacency.neighbors)
    weights = None if adjacency.weights is None else adjacency.weights.take(entries)
    return rows.take(entries), adjacency.neighbors.take(entries), weights


def keep_entries(csr: Csr, keep: Array) -> Csr:
    """The matrix with only the entries where ``keep`` is true."""
    xp = csr.backend.xp
    entries = xp.flatnonzero(keep)
    offsets = xp.searchsorted(entries, csr.offsets.astype(np.int64)).astype(csr.offsets.dtype)
    weights = None if csr.weights is None or not len(entries) else csr.weights.take(entries)
    return Csr(offsets, csr.neighbors.take(entries), weights, csr.width)


def take_rows(csr: Csr, rows: Array) -> Csr:
    """The submatrix of the given ``rows``, in time proportional to their size and not the whole matrix's."""
    backend, xp = csr.backend, csr.backend.xp
    starts = csr.offsets.take(rows)
    offsets = xp.zeros(len(rows) + 1, csr.offsets.dtype)
    offsets[1:] = xp.cumsum(csr.offsets.take(rows + 1) - starts, dtype=offsets.dtype)
    count = int(offsets[-1])
    owners = backend.entry_rows(Csr(offsets, xp.empty(count, np.int32), width=csr.n_columns))
    entries = xp.arange(count) + (starts - offsets[:-1]).take(owners)
    weights = None if csr.weights is None else csr.weights.take(entries)
    return Csr(offsets, csr.neighbors.take(entries), weights, csr.n_columns)


def induce_subgraph(adjacency: Csr, vertices: Array) -> Csr:
    """The adjacency of the subgraph induced by ``vertices``, which must be in ascending order."""
    backend, xp = adjacency.backend, adjacency.backend.xp
    numbers = xp.full(adjacency.n_rows, -1, np.int32)
    numbers[vertices] = xp.arange(len(vertices), dtype=np.int32)
    inside = numbers >= 0
    kept = keep_entries(adjacency, inside.take(backend.entry_rows(adjacency)) & inside.take(adjacency.neighbors))
    offsets = xp.concatenate([kept.offsets.take(vertices), kept.offsets[-1:]])
    return Csr(offsets, numbers.take(kept.neighbors), kept.weights)
