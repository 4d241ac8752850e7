"""``cluster``."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpuspectral.backends.costs import CLUSTERS
from gpuspectral.clustering.choice import cluster_by_modularity, cluster_without_k
from gpuspectral.clustering.kmeans import RESTARTS
from gpuspectral.clustering.outliers import absorb_outliers
from gpuspectral.clustering.result import Clustering, Split
from gpuspectral.clustering.spectral import SpectralClusterer
from gpuspectral.core.arrays import all_of
from gpuspectral.core.csr import Array, backend_of
from gpuspectral.cuts.objectives import get_objective
from gpuspectral.eigen.solve import make_request
from gpuspectral.errors import ConvergenceError
from gpuspectral.graphs.conversion import run_on_graph
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.groups import integer_sums, membership, number_labels, sum_groups
from gpuspectral.options import check_choice, check_integer, check_real
from gpuspectral.results import ProgressCallback
from gpuspectral.spelling import option

__all__ = ["Clustering", "Split", "cluster"]

METHODS = ("kmeans", "qr", "discretize", "recursive")
OBJECTIVES = ("normalized_cut", "ratio_cut", "modularity")
# This is the default ``tol``. Labels depend only on the span of the vectors, which has settled by then.
TOLERANCE = 1e-3


def cluster(
    graph: Any,
    k: int | None = None,
    *,
    method: str = "kmeans",
    objective: str = "normalized_cut",
    regularization: float | str = "auto",
    max_k: int | None = None,
    dimensions: int | None = None,
    refine: bool = True,
    restarts: int = RESTARTS,
    tol: float | None = None,
    max_iter: int | None = None,
    seed: int = 0,
    device: str = "auto",
    progress: ProgressCallback = None,
) -> Clustering:
    """Group the vertices into clusters of any size, with few edges between them.

    Parameters
    ----------
    graph : graph
        Anything that ``as_graph`` takes.
    k : int, optional
        The number of clusters. By default a clear eigengap gives it. Where there is none, the clusters are those of
        highest modularity.
    method : {"kmeans", "qr", "discretize", "recursive"}
        How eigenvectors become labels. ``"recursive"`` bisects one cluster at a time, and so gives a tree.
    objective : {"normalized_cut", "ratio_cut", "modularity"}
        What to optimize. ``"modularity"`` needs no eigenvectors, and so takes none of their options.
    regularization : float or "auto"
        A number added to every degree, which keeps dangling trees from taking clusters. ``"auto"`` adds the mean degree
        in a network with hubs.
    max_k : int, optional
        The most clusters that ``k=None`` may give.
    dimensions : int, optional
        How many eigenvectors k-means sees. By default that is ``k``, and it is at least 2.
    refine : bool
        Whether to move single vertices afterwards, where that lowers the objective.
    restarts : int
        How many runs of k-means are compared.
    tol, max_iter : optional
        As in ``eigenpairs``. By default ``tol`` is 1e-3, and up to 0.2 for small eigenvalues.
    seed, device, progress
        As in every other function.

    Returns
    -------
    Clustering

    Raises
    ------
    ConvergenceError
        If the eigensolver misses its tolerance.

    Examples
    --------
    >>> triangles = Graph.from_edges([0, 1, 2, 3, 4, 5, 2], [1, 2, 0, 4, 5, 3, 3])
    >>> found = cluster(triangles)
    >>> found.k, found.chosen_by, found.labels
    (2, 'eigengap', array([0, 0, 0, 1, 1, 1], dtype=int32))
    """
    check_choice("method", method, METHODS)
    check_choice("objective", objective, OBJECTIVES)
    if dimensions not in (None, k) and (k is None or method != "kmeans"):
        raise ValueError(f"dimensions can differ from k only with {option('method', 'kmeans')} and a given k")
    by_modularity = objective == "modularity"
    if by_modularity:
        given = {"method": method != "kmeans", "dimensions": dimensions is not None, "refine": not refine}
        given |= {"restarts": restarts != RESTARTS, "tol": tol is not None, "max_iter": max_iter is not None}
        if unused := [name for name in given if given[name]]:
            raise ValueError(f"{option('objective', 'modularity')} uses no eigenvectors, so {unused[0]} does not apply")
    most = None if max_k is None else check_integer("max_k", max_k, 2)
    request = make_request("auto", TOLERANCE if tol is None else tol, max_iter, seed, progress)
    clusterer = SpectralClusterer(
        method,
        get_objective(OBJECTIVES[0] if by_modularity else objective),
        _check_shift(regularization, objective, method),
        None if dimensions is None else check_integer("dimensions", dimensions, 1),
        bool(refine),
        check_integer("restarts", restarts, 1),
        replace(request, lenient=tol is None),
    )

    def compute(graph: Graph) -> Clustering:
        count = None if k is None else check_integer("k", k, 1, graph.n_vertices, "the number of vertices")
        if dimensions is not None:
            check_integer("dimensions", dimensions, 1, graph.n_vertices, "the number of vertices")
        if by_modularity:
            found = cluster_by_modularity(graph, count or 1, count or most, clusterer)
            return _finish(None, found if count is None else replace(found, chosen_by="given"))
        merged, parent = absorb_outliers(graph, max(count or 2, clusterer.dimensions or 1))
        try:
            found = (
                clusterer.cluster_with_given_k(merged, count) if count else cluster_without_k(merged, most, clusterer)
            )
        except ConvergenceError as error:
            error.result = error.result and _finish(parent, error.result)
            raise
        found = _finish(parent, found)
        return found if graph.first_copies is None else _join_copies(graph, found, clusterer)

    return run_on_graph(graph, device, compute, CLUSTERS.scale_to(k, per=8), progress)


def _check_shift(regularization: float | str, objective: str, method: str) -> float | None:
    """Check ``regularization``, and return the number to add to every degree, or None if the graph is to decide."""
    if isinstance(regularization, str):
        if regularization != "auto":
            raise ValueError(
                f"{option('regularization')} must be 'auto' or a number of at least 0, not {regularization!r}"
            )
        return None if objective == "normalized_cut" else 0.0
    shift = check_real("regularization", regularization, 0)
    if shift and (objective != "normalized_cut" or method == "recursive"):
        raise ValueError(
            f"{option('regularization')} applies only to {option('objective', 'normalized_cut')}, "
            f"and not to {option('method', 'recursive')}"
        )
    return shift


def _finish(parent: Array | None, found: Clustering) -> Clustering:
    """Give each vertex the results of its ``parent``, and number the clusters."""
    labels, embedding = found.labels, found.embedding
    if parent is not None:
        labels, embedding = labels.take(parent), embedding.take(parent, axis=0)
    return replace(
        found, labels=labels if found.splits else _number_by_first_vertex(labels, found.k), embedding=embedding
    )


def _join_copies(graph: Graph, found: Clustering, clusterer: SpectralClusterer) -> Clustering:
    """Give all copies of a point the same label, unless there are fewer distinct points than a given ``k``."""
    backend, first_copies = graph.csr.backend, graph.first_copies
    if all_of(integer_sums(found.labels.take(first_copies), found.k) > 0):
        return _finish(first_copies, found)
    places, count = number_labels(first_copies)
    if count < found.k and found.chosen_by == "given":
        return found
    # Some cluster held only later copies of points, and would now be empty. So the distinct points are clustered
    # afresh, each with the total mass of its copies.
    merged = Graph(
        backend.contract(graph.csr, places, count), sum_groups(places, count, clusterer.objective.get_masses(graph))
    )
    by_masses = replace(clusterer, objective=get_objective("ratio_cut"), shift=0.0)
    return _finish(
        places, replace(by_masses.cluster_with_given_k(merged, min(found.k, count)), chosen_by=found.chosen_by)
    )


def _number_by_first_vertex(labels: Array, k: int) -> Array:
    """The same clusters, numbered in order of their first vertices."""
    backend, members = backend_of(labels), membership(labels, k)
    firsts = backend.to_host(members.neighbors.take(members.offsets[:-1]))
    return backend.to_device(firsts.argsort().argsort().astype(np.int32)).take(labels)
