"""Merging outliers into their strongest neighbours.

In a similarity graph, a distant point or pair is attached by weights that are many orders of magnitude below the
others. A pair is then nearly free to cut off, and a lone point's entries in the eigenvectors are below the solver's
tolerance.
"""

import numpy as np

from gpuspectral.clustering.components import REAL_SIZE, SMALL_SHARE
from gpuspectral.core.arrays import any_of
from gpuspectral.core.csr import Array, Csr
from gpuspectral.core.solver_types import Rating
from gpuspectral.cuts.objectives import get_vertex_sizes
from gpuspectral.graphs.coarsening import contract
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.groups import integer_sums, sum_groups
from gpuspectral.graphs.structure import keep_entries, label_components

FAINT = 1e-3  # An edge is faint if it is below this share of the mean edge at either of its ends.
MAX_ROUNDS = 8  # Each round at least halves the vertices of an outlying group.


def absorb_outliers(graph: Graph, k: int) -> tuple[Graph, Array | None]:
    """The graph after merging, and the vertex that each one went into, or None if nothing was merged.

    Outliers are the groups of very few vertices whose edges to all others are faint.
    """
    adjacency, backend, xp = graph.csr, graph.csr.backend, graph.csr.backend.xp
    least_size = min(REAL_SIZE, SMALL_SHARE * graph.n_vertices / k)
    if not _may_have_outliers(adjacency):
        return graph, None
    vertices = xp.arange(graph.n_vertices, dtype=np.int32)
    parent = vertices
    for _ in range(MAX_ROUNDS):
        pieces, count = label_components(_drop_faint_edges(adjacency))
        is_outlier = (integer_sums(pieces.take(parent), count) < least_size).take(pieces) & (adjacency.row_lengths > 0)
        if not any_of(is_outlier):
            break
        strongest = backend.strongest_neighbors(adjacency, Rating(xp.zeros(len(pieces), np.int32), 1, 0))
        own = vertices[: len(pieces)]
        pointers = xp.where(is_outlier, strongest, own)
        pointers = xp.where(pointers.take(pointers) == own, xp.minimum(pointers, own), pointers)
        contraction = contract(adjacency, backend.find_roots(pointers))
        if contraction.coarse.n_rows < REAL_SIZE * k or not contraction.coarse.n_entries:
            break
        adjacency, parent = contraction.coarse, contraction.parent.take(parent)
    if parent is vertices:
        return graph, None
    return Graph(adjacency, sum_groups(parent, adjacency.n_rows, get_vertex_sizes(graph))), parent


def _may_have_outliers(adjacency: Csr) -> bool:
    """A cheap test that rules out outliers in most graphs.

    A lone outlier has only light edges, and a member of an outlying group has most of its degree in a few edges.
    """
    weights, degrees = adjacency.weights, adjacency.degrees
    if weights is None or float(weights.min()) >= FAINT * (heaviest := float(weights.max())):
        return False
    means, scaled = degrees / adjacency.backend.xp.maximum(adjacency.row_lengths, 1), weights / heaviest
    scaled *= scaled
    is_concentrated = (degrees / heaviest) ** 2 < REAL_SIZE * adjacency.backend.row_sums(adjacency.with_weights(scaled))
    return any_of(is_concentrated | (means < FAINT * means.max()))


def _drop_faint_edges(adjacency: Csr) -> Csr:
    backend, xp = adjacency.backend, adjacency.backend.xp
    bars = FAINT * adjacency.degrees / xp.maximum(adjacency.row_lengths, 1)
    is_strong = adjacency.weights >= xp.maximum(
        bars.take(backend.entry_rows(adjacency)), bars.take(adjacency.neighbors)
    )
    return keep_entries(adjacency.with_weights(None), is_strong)
