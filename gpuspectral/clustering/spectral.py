"""Spectral clustering into a known number of clusters."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpuspectral.clustering.components import Core, find_core, pack_components
from gpuspectral.clustering.discretize import discretize
from gpuspectral.clustering.eigengap import FOLLOWING
from gpuspectral.clustering.embedding import (
    Embedding,
    choose_shift,
    compute_embedding,
    find_represented,
    is_network,
)
from gpuspectral.clustering.kmeans import run_kmeans
from gpuspectral.clustering.modularity import count_real_communities, find_communities
from gpuspectral.clustering.moves import improve_labels
from gpuspectral.clustering.qr import label_by_qr
from gpuspectral.clustering.recursive import cluster_recursively
from gpuspectral.clustering.result import Clustering, Split
from gpuspectral.core.csr import Array
from gpuspectral.cuts.bisection import Bisector
from gpuspectral.cuts.objectives import Objective
from gpuspectral.eigen.problem import Request
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.structure import label_components
from gpuspectral.results import report

LEAST_DIMENSIONS = 2  # The first eigenvector alone tells no vertices apart.


@dataclass(frozen=True)
class SpectralClusterer:
    """The checked options of ``cluster``."""

    method: str
    objective: Objective
    shift: float | None  # the regularization; None until it is chosen from the degrees
    dimensions: int | None
    refine: bool
    restarts: int
    request: Request

    def fit_to(self, graph: Graph) -> "SpectralClusterer":
        """These options, with the regularization chosen from the degrees of ``graph`` if it is still open."""
        return self if self.shift is not None else dataclasses.replace(self, shift=choose_shift(graph))

    def cluster_with_given_k(self, graph: Graph, k: int) -> Clustering:
        """Find ``k`` clusters. Separate groups get the ones that the core has no clear use for, largest group first."""
        core = find_core(graph, k)
        if self.shift is None and core.n_components >= k:  # If every cluster is whole components, nothing is cut.
            return dataclasses.replace(self, shift=0.0).cluster_with_given_k(graph, k)
        if self.shift is None:
            return self.fit_to(core.graph).cluster_with_given_k(graph, k)
        n, n_groups = core.graph.n_vertices, len(core.find_separate_groups()[1]) if core.n_components < k else 0
        deserved = core.n_components  # This many of the core's clusters are known to follow bottlenecks.
        if n_groups and is_network(core.graph):
            deserved = max(deserved, count_real_communities(core.graph, self.request.seed))
        n_groups *= deserved < k
        if self.method == "recursive" and not n_groups:
            return self.from_embedding(core, k, 0, None)
        # In a network the k-th eigenvector and the next are close, and either may hold the last cluster. So k-means
        # sees both, as in Jin, Ke and Luo, "Improvements on SCORE, especially for weak signals", Sankhya A 84 (2022).
        count = self.dimensions or k + (bool(self.shift) and self.method == "kmeans" and k > 1)
        count = min(max(count, LEAST_DIMENSIONS if k > 1 else 1), n)

        def finish(embedding: Embedding) -> Clustering:
            n_separate = n_groups and min(k - max([deserved, *embedding.find_clear_gaps(k)[:1]]), n_groups)
            lowest = (
                None
                if self.method == "recursive"
                else embedding.take_lowest(max(count - n_separate, min(k - n_separate, LEAST_DIMENSIONS)))
            )
            return self.from_embedding(core, k - n_separate, n_separate, lowest)

        return finish(self.embed(core.graph, min(max(count, k + 1 + FOLLOWING), n) if n_groups else count, finish))

    def embed(self, graph: Graph, count: int, finish: Callable[[Embedding], Clustering | None]) -> Embedding:
        """Find the ``count`` lowest eigenpairs.

        If they miss the tolerance, the result in the ``ConvergenceError`` is ``finish`` applied to the best pairs.
        """

        def best_effort(embedding: Embedding) -> Clustering | None:
            is_complete = len(embedding.values) == count and np.isfinite(embedding.values).all()
            return finish(embedding) if is_complete else None

        return compute_embedding(graph, self.objective, self.shift or 0.0, count, self.request, best_effort)

    def from_embedding(self, core: Core, k: int, n_separate: int, embedding: Embedding | None) -> Clustering:
        """``k`` clusters of the core, and one for each of the ``n_separate`` largest separate groups."""
        backend, xp, splits = core.graph.csr.backend, core.graph.csr.backend.xp, tuple[Split, ...]()
        values, coordinates = np.empty(0), xp.empty((0, core.graph.n_vertices))
        if embedding is not None:
            shown = embedding if self.dimensions else embedding.take_lowest(k)
            values, coordinates = shown.values, shown.compute_coordinates()
        if embedding is None or self.method == "recursive" or (k > core.n_components and embedding.is_unresolved):
            rule = (self._make_bisector(), bool(self.shift), self.request.progress)
            labels, splits = cluster_recursively(core.graph, self.objective, k, *rule)
        else:
            seen = coordinates if len(values) == len(embedding.values) else embedding.compute_coordinates()
            labels = self._assign_labels(core.graph, shown, seen, k)
        coordinates = core.spread(coordinates)
        if n_separate:
            ranks = core.find_separate_groups()[0]
            labels, splits = _add_separate_groups(core, labels, splits, k, ranks, n_separate)
            if embedding is not None:
                indicators = ranks == xp.arange(n_separate, dtype=np.int32).reshape(-1, 1)
                values, coordinates = np.append(np.zeros(n_separate), values), xp.concatenate([indicators, coordinates])
        else:
            labels = core.label_all(labels, k)
        splits = splits if self.method == "recursive" else ()
        solved, shift = (backend.to_device(values), coordinates.T), 0.0 if embedding is None else self.shift or 0.0
        return Clustering(labels, k + n_separate, *solved, splits, shift, core.whole.device)

    def _make_bisector(self) -> Callable[[Graph], Array]:
        """The function that splits a cluster in the recursive method: ``bisect``, or modularity if regularised."""
        request = dataclasses.replace(self.request, progress=None)
        if not self.shift:
            bisector = Bisector(self.objective, request)
            return lambda graph: bisector(graph)[0].mask
        return lambda graph: find_communities(graph, 2, 2, request.seed, None)[0] > 0

    def _assign_labels(self, graph: Graph, embedding: Embedding, coordinates: Array, k: int) -> Array:
        """Round the embedding to ``k`` clusters by the chosen method, and refine them if that was asked for.

        A graph with at least ``k`` components is not cut: its components are packed into the clusters.
        """
        seed = self.request.seed
        if label_components(graph.csr)[1] >= k:
            return pack_components(graph, k)
        report(self.request.progress, "clustering", 0)
        vectors = embedding.vectors
        leverages = (vectors * vectors).sum(axis=0)
        mask = find_represented(embedding.problem, leverages, k)
        core = Core(graph, graph) if mask is None else Core.among(graph, mask)
        if core.vertices is not None:
            vectors, coordinates, leverages = (
                x.take(core.vertices, axis=-1) for x in (vectors, coordinates, leverages)
            )
        if self.method == "kmeans":
            labels = run_kmeans(coordinates, k, leverages, self.restarts, seed)
        else:
            labels = label_by_qr(vectors) if self.method == "qr" else discretize(vectors, coordinates)
        if self.refine:
            report(self.request.progress, "refining", 0)
            labels = improve_labels(core.graph, self.objective, self.shift or 0.0, labels, k, seed)
        return core.label_all(labels, k)


def _add_separate_groups(
    core: Core, labels: Array, splits: tuple[Split, ...], k: int, ranks: Array, count: int
) -> tuple[Array, tuple[Split, ...]]:
    """Labels and splits for the whole graph, in which the ``count`` largest groups are split off first."""
    xp = core.whole.csr.backend.xp
    is_separate = (ranks >= 0) & (ranks < count)
    labels = xp.where(is_separate, ranks + 1, core.spread(xp.where(labels > 0, labels + count, labels), -1))
    placed = Core(core.whole, core.graph, xp.flatnonzero(labels >= 0))
    first = (Split(0, child, 0.0, 0.0) for child in range(1, count + 1))
    later = (dataclasses.replace(s, parent=s.parent and s.parent + count, child=s.child + count) for s in splits)
    return placed.label_all(labels.take(placed.vertices), k + count), (*first, *later)
