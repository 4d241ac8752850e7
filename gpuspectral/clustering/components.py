"""Choosing the components to cluster, which form the *core*.

Small components are left out, since each would use up an eigenvector and say nothing about the rest of the graph.
"""

from dataclasses import dataclass

import numpy as np

from gpuspectral.core.arrays import find_first
from gpuspectral.core.csr import Array
from gpuspectral.graphs.graph import Graph, restrict_first_copies
from gpuspectral.graphs.groups import integer_sums
from gpuspectral.graphs.packing import pack_bins
from gpuspectral.graphs.structure import induce_subgraph, label_components

# A component is small if it has under this share both of n / k and of the largest component's vertices. Real clusters
# differ in size several times over, but seldom by more than this.
SMALL_SHARE = 0.1
# A small component with at least this many vertices is a separate group, which may take a cluster. Others are strays.
REAL_SIZE = 5


@dataclass(frozen=True)
class Core:
    """The part of ``whole`` that is clustered: ``graph``, on the ascending ``vertices``, or on all if that is None."""

    whole: Graph
    graph: Graph
    vertices: Array | None = None

    @staticmethod
    def among(whole: Graph, kept: Array) -> "Core":
        vertices = whole.csr.backend.xp.flatnonzero(kept)
        return (
            Core(whole, whole) if len(vertices) == len(kept) else Core(whole, take_subgraph(whole, vertices), vertices)
        )

    @property
    def n_components(self) -> int:
        return label_components(self.graph.csr)[1]

    def spread(self, values: Array, elsewhere: Array | float = 0) -> Array:
        """Extend ``values``, whose last axis runs over the core, to the whole graph, filling in ``elsewhere``."""
        if self.vertices is None:
            return values
        spread = self.whole.csr.backend.xp.empty((*values.shape[:-1], self.whole.n_vertices), values.dtype)
        spread[...] = elsewhere
        spread[..., self.vertices] = values
        return spread

    def label_all(self, labels: Array, k: int) -> Array:
        """Extend the core's labels to the whole graph.

        The other vertices join the smallest cluster, which keeps the large clusters free of them.
        """
        return labels if self.vertices is None else self.spread(labels, integer_sums(labels, k).argmin())

    def find_separate_groups(self) -> tuple[Array, np.ndarray]:
        """Find the *separate groups*: the components outside the core that have at least ``REAL_SIZE`` vertices.

        Returns each vertex's group, numbered from the largest, or -1 if it is in none; and the groups' sizes. If the
        core is the whole graph, the first of these is None.
        """
        backend, (labels, count) = self.whole.csr.backend, label_components(self.whole.csr)
        if self.vertices is None:
            return None, np.empty(0)
        sizes = integer_sums(labels, count)
        sizes[labels.take(self.vertices)] = 0
        sizes = backend.to_host(sizes)
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes >= REAL_SIZE)]
        ranks = np.full(count, -1, np.int32)
        ranks[order] = np.arange(len(order))
        return backend.to_device(ranks).take(labels), sizes[order]


def take_subgraph(graph: Graph, vertices: Array) -> Graph:
    weights = None if graph.vertex_weights is None else graph.vertex_weights.take(vertices, axis=0)
    return Graph(
        induce_subgraph(graph.csr, vertices), weights, first_copies=restrict_first_copies(graph.first_copies, vertices)
    )


def find_core(graph: Graph, k: int) -> Core:
    """Leave out the small components, as long as ``k`` vertices remain."""
    labels, count = label_components(graph.csr)
    if count == 1:
        return Core(graph, graph)
    xp, sizes = graph.csr.backend.xp, integer_sums(labels, count)
    descending = -xp.sort(-sizes)
    needed = descending.take(find_first(xp.cumsum(descending) >= k))
    least = xp.minimum(SMALL_SHARE * xp.minimum(descending[0], graph.n_vertices / k), needed)
    return Core.among(graph, (sizes >= least).take(labels))


def pack_components(graph: Graph, k: int) -> Array:
    """Pack ``k`` or more whole components into ``k`` clusters. Largest first, each joins the smallest cluster."""
    labels, count = label_components(graph.csr)
    return pack_bins(integer_sums(labels, count), np.ones(k)).take(labels)
