"""Connected components across ranks."""

import numpy as np

from gpuspectral.backends.mpi.lookup import Lookup
from gpuspectral.backends.mpi.rows import DistributedCsr, append_ghost_rows
from gpuspectral.core.csr import Array, number_roots


def number_components(adjacency: DistributedCsr, labels: Array | None = None) -> tuple[np.ndarray, int]:
    """The global component number of each own vertex, and the number of components.

    Components are numbered in the order of their first vertices. With ``labels``, only edges within one label count.
    """
    square = append_ghost_rows(adjacency, adjacency.list_border_entries())
    roots = adjacency.local.component_roots(square, None if labels is None else adjacency.extend(labels))
    return join_pieces(adjacency, number_roots(roots)[0])


def join_pieces(adjacency: DistributedCsr, local_pieces: Array) -> tuple[np.ndarray, int]:
    """Join the ranks' local components into global ones, and return what ``number_components`` does.

    ``local_pieces`` labels the components that this rank sees among its own vertices and its ghosts. Each ghost links
    the piece that holds it here to the piece that holds it on its owner. Trees of pieces hook to their smallest
    neighbours, as in the algorithm of Shiloach and Vishkin, until no link joins two trees.
    """
    ranks, n, pieces = adjacency.ranks, adjacency.n_rows, adjacency.local.to_host(local_pieces)
    n_pieces = int(pieces[:n].max()) + 1  # Pieces with higher numbers contain only ghosts.
    starts = ranks.compute_starts(n_pieces)
    first = starts[ranks.rank]
    theirs = adjacency.halo.answer(first + pieces[adjacency.halo.asked].astype(np.int64))
    links = np.stack([first + pieces[n:].astype(np.int64), theirs])[:, pieces[n:] < n_pieces]
    own_ids = first + np.arange(n_pieces)
    roots = own_ids.copy()
    while ranks.max(links.shape[1]):
        links = np.sort(links, axis=0)
        links = links[:, np.lexsort(links)]
        links = links[:, np.diff(links, prepend=-1).any(axis=0)]
        larger = Lookup(ranks, starts, links[1])
        np.minimum.at(roots, larger.asked, larger.deliver(links[0]))
        hooked = np.flatnonzero(roots != own_ids)
        while ranks.max(len(hooked)):
            further = Lookup(ranks, starts, roots[hooked]).fetch(roots)
            roots[hooked], hooked = further, hooked[further != roots[hooked]]
        links = Lookup(ranks, starts, links.ravel()).fetch(roots).reshape(2, -1)
        links = links[:, links[0] != links[1]]
    is_root = roots == own_ids
    counts = ranks.compute_starts(int(is_root.sum()))
    return Lookup(ranks, starts, roots).fetch(counts[ranks.rank] + is_root.cumsum() - 1)[pieces[:n]], int(counts[-1])
