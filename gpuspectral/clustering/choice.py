"""Clustering without a given number of clusters: at a clear eigengap if there is one, and otherwise by modularity."""

import dataclasses

import numpy as np

from gpuspectral.clustering.components import Core, find_core
from gpuspectral.clustering.eigengap import FOLLOWING, STRONG, bound_k_by_communities, bound_k_by_density
from gpuspectral.clustering.embedding import Embedding, is_network, make_clustering_problem
from gpuspectral.clustering.modularity import count_major, find_communities, measure_modularity
from gpuspectral.clustering.result import Clustering
from gpuspectral.clustering.spectral import SpectralClusterer
from gpuspectral.core.csr import Array
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.groups import integer_sums, number_labels

# With up to this many vertices, computing all eigenvalues costs no more than estimating where a gap may lie.
SMALL_GRAPH = 250
# The search for a gap computes at most MOST_VECTORS eigenvectors, with at most MOST_ENTRIES entries in all.
MOST_ENTRIES, MOST_VECTORS = 1 << 28, 1000
# In a network, a few hubs or one tight group can open a gap after a few eigenvalues, although there are many more
# communities. So a gap counts there only if its k is at least LEAST_COMMUNITY_SHARE of the number of communities, and
# its clusters reach LEAST_MODULARITY_SHARE of the communities' modularity. A weak gap must pass the second test in any
# graph, since symmetry alone can open one.
LEAST_COMMUNITY_SHARE, LEAST_MODULARITY_SHARE = 0.5, 0.96
# In a network, gaps are sought only up to this many times the number of communities. Modularity merges small
# communities, but seldom more than this many into one.
MOST_COMMUNITY_FACTOR = 4
# If a graph that is no network has no clear gap, its components become the clusters, provided that the core has several
# or that the separate groups hold this share of all vertices.
NOTABLE_SHARE = 0.002


def cluster_by_modularity(graph: Graph, least: int, most: int | None, clusterer: SpectralClusterer) -> Clustering:
    labels, k = find_communities(graph, least, most, clusterer.request.seed, clusterer.request.progress)
    xp = graph.csr.backend.xp
    return Clustering(labels, k, xp.empty(0), xp.empty((graph.n_vertices, 0)), (), 0.0, graph.device, "modularity")


def cluster_without_k(graph: Graph, max_k: int | None, clusterer: SpectralClusterer) -> Clustering:
    """Cluster at the best clear eigengap, or else by components, or else return the communities of highest modularity.

    The communities are found first in any case. They bound the search for a gap, and are the standard for judging the
    clusters at a doubtful one.
    """
    communities, core = cluster_by_modularity(graph, 1, max_k, clusterer), find_core(graph, min(2, graph.n_vertices))
    clusterer = clusterer.fit_to(core.graph)
    labels, count = number_labels(communities.labels if core.vertices is None else _restrict_to_core(core, communities))
    n_major, is_guarded = count_major(labels, count), is_network(core.graph)
    n, least = core.graph.n_vertices, max(int(LEAST_COMMUNITY_SHARE * n_major), 2) if is_guarded else 2
    most = min(n // 2, MOST_VECTORS, MOST_ENTRIES // n, max_k or n)  # Later gaps are between clusters of one vertex.
    if is_guarded:
        most = min(most, MOST_COMMUNITY_FACTOR * n_major)
    if core.n_components > most:
        most = 0
    elif n > SMALL_GRAPH:
        problem = make_clustering_problem(core.graph, clusterer.objective, clusterer.shift or 0.0)
        hints = [core.n_components, 0 if is_guarded else bound_k_by_communities(problem, labels, count)]
        most = max(*hints, bound_k_by_density(problem, least, most, n_major, clusterer.request.seed))
    found = _cluster_at_eigengap(core, clusterer, least, min(most, n // 2, max_k or n), max_k)
    if found is not None and (
        is_guarded or not bool(found.eigenvalues[found.k] > STRONG * found.eigenvalues[found.k - 1])
    ):
        best = measure_modularity(graph.csr, communities.labels, communities.k)
        found = found if measure_modularity(graph.csr, found.labels, found.k) >= LEAST_MODULARITY_SHARE * best else None
    if found is None and not is_guarded:
        found = _cluster_by_components(core, clusterer, max_k)
    if found is not None:
        return dataclasses.replace(found, chosen_by="eigengap")
    if clusterer.method == "recursive":
        return dataclasses.replace(clusterer.cluster_with_given_k(graph, n_major), chosen_by="modularity")
    return communities


def _restrict_to_core(core: Core, communities: Clustering) -> Array:
    """The community labels of the core's vertices, renumbered to leave out the communities that lie outside it."""
    xp, labels = core.graph.csr.backend.xp, communities.labels.take(core.vertices)
    return (xp.cumsum(integer_sums(labels, communities.k) > 0, dtype=np.int32) - 1).take(labels)


def _cluster_at_eigengap(
    core: Core, clusterer: SpectralClusterer, least: int, most: int, max_k: int | None
) -> Clustering | None:
    """The clusters at the largest clear gap from ``least`` to ``most``, or None if there is none."""
    if most < least:
        return None

    def finish(embedding: Embedding) -> Clustering | None:
        counts = [k for k in embedding.find_clear_gaps(most) if k >= max(least, core.n_components)]
        if not counts:
            return None
        n_separate = min(
            len(core.find_separate_groups()[1]), (max_k or core.whole.n_vertices) - counts[0], MOST_VECTORS
        )
        found = clusterer.from_embedding(core, counts[0], n_separate, embedding.take_lowest(counts[0]))
        compared = core.graph.csr.backend.to_device(np.append(np.zeros(n_separate), embedding.values))
        return dataclasses.replace(found, eigenvalues=compared)

    return finish(clusterer.embed(core.graph, min(most + 1 + FOLLOWING, core.graph.n_vertices), finish))


def _cluster_by_components(core: Core, clusterer: SpectralClusterer, max_k: int | None) -> Clustering | None:
    """Make a cluster of each component of the core and each separate group, or return None (see ``NOTABLE_SHARE``).

    This counts as an eigengap, since without regularisation each component has an eigenvalue of zero.
    """
    sizes = core.find_separate_groups()[1]
    k = min(core.n_components + len(sizes), max_k or core.whole.n_vertices)
    is_notable = core.n_components > 1 or sizes.sum() >= NOTABLE_SHARE * core.whole.n_vertices
    if not (is_notable and core.n_components <= k <= MOST_VECTORS):
        return None
    embedding = clusterer.embed(core.graph, core.n_components, lambda _: None)
    return clusterer.from_embedding(core, core.n_components, k - core.n_components, embedding)
