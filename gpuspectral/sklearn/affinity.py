"""The estimators' affinities: how strongly two samples are related, and the graph that this gives."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.metrics.pairwise import euclidean_distances, pairwise_kernels

from gpuspectral.graphs.affinity import build_neighbor_graph, knn_graph
from gpuspectral.graphs.conversion import as_graph
from gpuspectral.graphs.dense import build_dense_adjacency
from gpuspectral.graphs.gaussian import build_kernel_graph
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.points import Neighbors, as_point_array, find_nearest_among
from gpuspectral.graphs.validation import MAX_TOTAL_WEIGHT

# If more than this share of the samples have no affinity to any other, the kernel is too narrow.
MOST_LONELY_SHARE = 0.2


@dataclass(frozen=True)
class Affinity:
    """The validated parameters of an affinity, and the data of the fitted samples that new samples are compared to."""

    kind: Any
    n_neighbors: int
    metric: str
    exact: bool
    kernel_options: Any  # None where ``kind`` is a function of all the samples
    device: str
    fitted: Any  # the samples, or for precomputed affinities the result of ``nystrom.compute_fingerprints``

    def build_graph(self, X: Any) -> Graph:
        if self.kind == "nearest_neighbors":
            return knn_graph(X, self.n_neighbors, metric=self.metric, exact=self.exact, device=self.device)
        if self.kind == "precomputed_nearest_neighbors":
            found = _list_neighbors(X, self.n_neighbors, is_square=True)
            return build_neighbor_graph(found.indices, found.squares)
        if self.kind == "rbf":
            return self._build_gaussian_graph(X)
        if self.kernel_options is None:
            return as_graph(self.kind(X), symmetrize="mean")
        matrix = X if self.kind == "precomputed" else self.evaluate_kernel(X)
        if sp.issparse(matrix) or not (matrix.min() >= 0 and matrix.max() < MAX_TOTAL_WEIGHT / matrix.size):
            return self._build_checked_graph(matrix)
        return Graph(build_dense_adjacency(matrix))

    def _build_checked_graph(self, matrix: Any) -> Graph:
        """Convert ``matrix`` to a graph by the slower path that validates every entry."""
        if matrix.min() < 0:
            raise ValueError(f"affinity={self.kind!r} gives negative values on this X; affinities must not be negative")
        return as_graph(matrix, symmetrize="mean")

    def _build_gaussian_graph(self, X: Any) -> Graph:
        gamma, advice = self.kernel_options["gamma"], "use affinity='nearest_neighbors', or a larger gamma"
        graph = build_kernel_graph(as_point_array(X), gamma**-0.5, self.device, None, advice)
        if (lonely := int((graph.degrees == 0).sum())) > max(MOST_LONELY_SHARE * graph.n_vertices, 1):
            raise ValueError(
                f"with gamma={gamma:g}, {lonely:,} of the {graph.n_vertices:,} samples have no affinity to any other; "
                "lower gamma, scale the features, or use affinity='nearest_neighbors'"
            )
        return graph

    def find_neighbors(self, X: Any, count: int) -> Neighbors:
        """The nearest fitted samples of each new one."""
        if self.kind == "precomputed_nearest_neighbors":
            return _list_neighbors(X, count, is_square=False)
        return find_nearest_among(self.fitted, X, count, self.metric, self.device)

    def evaluate_kernel(self, X: Any) -> np.ndarray:
        """The affinity of each sample of ``X`` to each fitted one."""
        # Each row is divided by its largest affinity, so that those of a distant sample do not all underflow to 0.
        if self.kind == "rbf":
            origin = 0 if sp.issparse(X) or sp.issparse(self.fitted) else self.fitted[0]
            squares = euclidean_distances(X - origin, self.fitted - origin, squared=True)
            return np.exp(self.kernel_options["gamma"] * (squares.min(axis=1, keepdims=True) - squares))
        return pairwise_kernels(X, self.fitted, metric=self.kind, filter_params=True, **self.kernel_options)


def _list_neighbors(distances: Any, count: int, is_square: bool) -> Neighbors:
    """The ``count`` nearest neighbours in each row of precomputed ``distances``, or fewer if a row is one short.

    Only the stored entries of a sparse matrix are candidates. With ``is_square``, rows and columns are the same
    samples, and the diagonal is skipped.
    """
    n = distances.shape[0]
    if sp.issparse(distances):
        lengths = np.diff(distances.indptr)
        is_stored = np.arange(max(lengths.max(), count)) < lengths[:, None]
        values, columns = np.full(is_stored.shape, np.inf), np.zeros(is_stored.shape, np.int32)
        values[is_stored], columns[is_stored] = distances.data, distances.indices
    else:
        values, columns = distances, np.broadcast_to(np.arange(distances.shape[1], dtype=np.int32), distances.shape)
    if is_square:
        values = np.where(columns == np.arange(n)[:, None], np.inf, values)
    offered = np.isfinite(values).sum(axis=1)
    if offered.min() < max(count - 1, 1):  # scikit-learn counts a sample as one of its own neighbours.
        raise ValueError(
            f"n_neighbors is {count}, but row {offered.argmin()} of X lists only {offered.min()} other samples; "
            "lower n_neighbors, or list more"
        )
    places = np.argpartition(values, np.arange(min(count, offered.min())), axis=1)[:, : min(count, offered.min())]
    return Neighbors(np.take_along_axis(columns, places, axis=1), np.take_along_axis(values, places, axis=1) ** 2)
