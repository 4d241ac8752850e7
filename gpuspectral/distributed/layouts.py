"""Redistributing a graph's vertices over the ranks, where the caller's own layout is unsuitable for computing."""

import numpy as np

from gpuspectral.backends.mpi.rows import DistributedCsr
from gpuspectral.backends.mpi.sweep import sort_places
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.relocation import Relocation
from gpuspectral.partitioning.api import partition

SCATTERED = 0.1  # If more than this share of the entries lead to other ranks, a better layout is sought.
IMBALANCE = 0.1  # A rank may exceed its even share of the vertices and entries by this fraction.
MOST_BORDER_KEPT = 0.8  # A new layout is used only if it leaves at most this share of the entries between ranks.


class Layouts:
    """The layouts in which a distributed graph is computed on, given this rank's ``share`` of it.

    Each layout is a ``Relocation``, or None for the caller's own. ``in_order`` keeps the caller's numbering, but
    spreads the rows evenly if a rank has none, and copies a small graph to every rank.
    """

    def __init__(self, share: Graph) -> None:
        adjacency = share.csr
        assert isinstance(adjacency, DistributedCsr)
        self.share, self.ranks = share, adjacency.ranks
        # The steps need a row on every rank, and a small graph is not worth sharing.
        is_fit = self.ranks.all(adjacency.n_rows) and self.ranks.size > 1 and not adjacency.is_small
        self.in_order = None if is_fit else Relocation(share, adjacency.first_row + np.arange(adjacency.n_rows))
        self._compact: dict[bool, Relocation | None] = {}

    @property
    def graph(self) -> Graph:
        """The graph in the caller's order, with a row on every rank."""
        return self.share if self.in_order is None else self.in_order.graph

    def find_compact(self, device: str) -> Relocation | None:
        """A layout in which few edges run between ranks.

        It is cached separately for the CPU and for GPUs, so the result does not depend on earlier calls.
        """
        if (is_host := device == "cpu") not in self._compact:
            self._compact[is_host] = self._make_compact(device)
        return self._compact[is_host]

    def _make_compact(self, device: str) -> Relocation | None:
        """Partition the unweighted graph quickly into a part for each rank, and number the vertices part by part.

        Returns ``in_order`` if few edges run between ranks already, or if the partition would not help enough.
        """
        adjacency = self.graph.csr
        if not isinstance(adjacency, DistributedCsr):
            return self.in_order
        if adjacency.border_share <= SCATTERED:
            return self.in_order
        count = self.ranks.size
        size = adjacency.all_rows + adjacency.all_entries
        # Vertex weights are capped at this, so that a hub cannot prevent balance.
        most = size * IMBALANCE // (2 * count) + 1
        pattern = Graph(adjacency.with_weights(None), np.minimum(adjacency.row_lengths + 1.0, most))
        parts = partition(pattern, count, imbalance=IMBALANCE, effort="fast", device=device)
        if 2 * parts.cut_weight > MOST_BORDER_KEPT * adjacency.border_share * adjacency.all_entries:
            return self.in_order
        ids = sort_places(self.ranks, parts.labels)
        starts = np.append(0, self.ranks.sum(np.bincount(parts.labels, minlength=count)).cumsum())
        return Relocation(self.share, ids if self.in_order is None else self.in_order.bring_back(ids), starts)
