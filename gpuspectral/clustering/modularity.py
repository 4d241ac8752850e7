"""Communities of high modularity, by smart local moving: the Leiden algorithm with local moves as its refinement.

Waltman and van Eck, "A smart local moving algorithm for large-scale modularity-based community detection",
Eur. Phys. J. B 86 (2013). Traag, Waltman and van Eck, "From Louvain to Leiden", Sci. Rep. 9 (2019).
"""

import numpy as np

from gpuspectral.backends.devices import CPU
from gpuspectral.clustering.components import SMALL_SHARE
from gpuspectral.clustering.merging import merge_communities
from gpuspectral.core.csr import Array, Csr, backend_of
from gpuspectral.core.hashing import derive_seed
from gpuspectral.core.partition_options import CoarseningOptions
from gpuspectral.core.partition_types import IntegerGraph
from gpuspectral.cuts.objectives import compute_modularity
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.groups import integer_sums, membership, number_labels
from gpuspectral.graphs.rounding import round_edge_weights
from gpuspectral.results import ProgressCallback, report

MAX_PASSES = 6
PROGRESS = 0.002  # Another pass is made only if the last one raised the modularity by this share.
RESOLUTION_STEP = 1.5  # The resolution rises by this factor, and then ever faster, until there are enough communities.
ABOVE_CHANCE = 1.5  # Communities are real if their modularity is this many times a random graph's.
# The host takes over at a level with at most this many vertices and entries, or with at most this many vertices. There
# a GPU would idle, and its simultaneous moves would get in each other's way.
HOST_SIZE, HOST_VERTICES = 300_000, 3000


def find_communities(
    graph: Graph, least: int, most: int | None, seed: int, progress: ProgressCallback
) -> tuple[Array, int]:
    """Labels of high modularity and their count, which is from ``least`` to ``most``. Equal points stay together."""
    adjacency = round_edge_weights(graph.csr)
    rounded = IntegerGraph.of(adjacency, adjacency.degrees)
    if graph.first_copies is not None:
        places, n_places = number_labels(graph.first_copies)
        if n_places >= least:
            merged = adjacency.backend.contract_clusters(rounded, places, n_places)
            labels, count = _find_within_counts(merged, least, most, seed, progress)
            return labels.take(places), count
    return _find_within_counts(rounded, least, most, seed, progress)


def _find_within_counts(
    graph: IntegerGraph, least: int, most: int | None, seed: int, progress: ProgressCallback
) -> tuple[Array, int]:
    """Find communities, raising the resolution until there are ``least``, and then merging them down to ``most``."""
    resolution, step = 1.0, RESOLUTION_STEP
    labels, count = _optimize(graph, resolution, seed, progress)
    while count < least:  # At a high enough resolution, every vertex is alone.
        resolution, step = resolution * step, step * RESOLUTION_STEP
        labels, count = _optimize(graph, resolution, seed, progress)
    if most is None or count <= most:
        return labels, count
    backend = graph.adjacency.backend
    quotient = CPU.put(backend.contract_clusters(graph, labels, count))
    merged = backend.to_device(merge_communities(quotient, most)).take(labels)
    # Local moves create no community, but may empty one. Their result is kept only if all ``most`` remain.
    moved, count = number_labels(_improve(graph, merged, _compute_price(graph, 1.0), seed))
    return moved if count == most else merged, most


def count_major(labels: Array, count: int) -> int:
    """Count the *major* communities, which have at least ``SMALL_SHARE`` of an average vertex's community size."""
    sizes = backend_of(labels).to_host(integer_sums(labels, count))
    return int((sizes >= SMALL_SHARE * (sizes @ sizes) / sizes.sum()).sum())


def count_real_communities(graph: Graph, seed: int) -> int:
    """The number of major communities, or 1 if a random graph with these degrees would show as much modularity.

    Reichardt and Bornholdt, "When are networks truly modular?", Physica D 224 (2006).
    """
    adjacency, (labels, count) = graph.csr, find_communities(graph, 1, None, seed, None)
    by_chance = float(adjacency.backend.xp.sqrt(adjacency.row_lengths.astype(np.float64)).sum()) / adjacency.n_entries
    return count_major(labels, count) if measure_modularity(adjacency, labels, count) > ABOVE_CHANCE * by_chance else 1


def measure_modularity(adjacency: Csr, labels: Array, count: int, resolution: float = 1.0) -> float:
    backend = adjacency.backend
    per_vertex = backend.xp.stack([backend.external_weights(adjacency, labels), adjacency.degrees])
    cuts, volumes = backend.to_host(backend.product(membership(labels, count), per_vertex))
    return compute_modularity(cuts, volumes, resolution)


def _optimize(graph: IntegerGraph, resolution: float, seed: int, progress: ProgressCallback) -> tuple[Array, int]:
    """Repeat smart local moving until the modularity settles. Returns connected communities, and their count."""
    backend, price = graph.adjacency.backend, _compute_price(graph, resolution)
    labels, previous = backend.xp.arange(graph.n, dtype=np.int32), -np.inf
    for index in range(MAX_PASSES):
        report(progress, "clustering", index / MAX_PASSES)
        labels, count = backend.find_components(graph, _improve(graph, labels, price, derive_seed(seed, index)))
        quality = measure_modularity(graph.adjacency, labels, count, resolution)
        if quality - previous <= PROGRESS * abs(quality):
            break
        previous = quality
    return labels, count


def _compute_price(graph: IntegerGraph, resolution: float) -> float:
    """The edge weight that chance would put between two communities, per unit of the product of their volumes."""
    return resolution / max(graph.total_weight, 1)


def _improve(graph: IntegerGraph, labels: Array, price: float, seed: int) -> Array:
    """Make one pass of smart local moving.

    Vertices move between communities. Each community is then divided into subcommunities, and the pass recurses on the
    graph that has those as its vertices.
    """
    home = graph.adjacency.backend
    if graph.size <= HOST_SIZE or graph.n <= HOST_VERTICES:
        graph, labels = CPU.put(graph), CPU.put(labels)
    backend, xp = graph.adjacency.backend, graph.adjacency.backend.xp
    labels, n_communities = number_labels(backend.move_to_communities(graph, labels, price, None, seed))
    singletons = xp.arange(graph.n, dtype=np.int32)
    parent, count = number_labels(backend.move_to_communities(graph, singletons, price, labels, derive_seed(seed, 0)))
    if count > CoarseningOptions().max_vertex_ratio * graph.n:
        parent, count = labels, n_communities
    if count < graph.n:
        coarse_labels = xp.empty(count, np.int32)
        coarse_labels[parent] = labels
        coarse = backend.contract_clusters(graph, parent, count)
        labels = _improve(coarse, coarse_labels, price, derive_seed(seed, 1)).take(parent)
    return home.to_device(labels)
