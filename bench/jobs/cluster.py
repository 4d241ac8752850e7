"""Clusters of a graph or of points. Every answer is a label for each vertex."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

import gpuspectral as gs
from bench.contest import CPU_ONLY, Contender, Job, ours, require
from bench.inputs import Task, fresh, on_host

LEAST_AGREEMENT = 0.8  # with planted labels, which are there to be found
SLACK = (0, 0.05)


def adjusted_rand(first: np.ndarray, second: np.ndarray) -> float:
    def pairs(*labelings: np.ndarray) -> float:
        codes = np.ravel_multi_index(labelings, [labels.max() + 1 for labels in labelings])
        sizes = np.unique(codes, return_counts=True)[1].astype(float)
        return float((sizes * (sizes - 1)).sum())

    chance = pairs(first) * pairs(second) / (len(first) * (len(first) - 1))
    return (pairs(first, second) - chance) / ((pairs(first) + pairs(second)) / 2 - chance)


def true_labels(task: Task) -> np.ndarray | None:
    if task.family.startswith("blobs"):
        return task.blobs[1]
    if task.family.endswith(".npz"):
        published = np.load((task.folder / task.family).with_suffix(".labels.npy"))
        return np.unique(published[task.graph.names], return_inverse=True)[1]
    return np.arange(task.n) * task.k // task.n if task.family == "planted" else None


def check(task: Task, answer) -> dict:
    labels, truth = on_host(answer), true_labels(task)
    require(labels.min() >= 0 and labels.max() < task.k, "labels out of range")
    if truth is None:
        require(len(labels) == task.graph.n_vertices and len(np.unique(labels)) == task.k, f"not {task.k} clusters")
        return {}
    agreement = adjusted_rand(truth, labels)
    require(task.family.endswith(".npz") or agreement >= LEAST_AGREEMENT, f"adjusted Rand index {agreement:.2f}")
    return {"scores": [1 - agreement]}


def scikit_learn(affinity: str, data) -> tuple[Contender, ...]:
    def contender(solver: str, *needs: str) -> Contender:
        def prepare(task: Task):
            from sklearn.cluster import SpectralClustering

            options = {"affinity": affinity, "eigen_solver": solver, "assign_labels": "cluster_qr", "n_jobs": -1}
            given, model = data(task), SpectralClustering(task.k, random_state=0, **options)
            return lambda: model.fit_predict(given)

        return Contender(f"scikit-learn {solver}", prepare, ("sklearn", *needs), CPU_ONLY)

    return contender("lobpcg"), contender("amg", "pyamg"), contender("arpack")


def cluster_graph(task: Task, graph: gs.Graph, device: str):
    return gs.cluster(fresh(graph), task.k, device=device).labels


def cluster_points(task: Task, points, device: str):
    return gs.cluster(gs.knn_graph(points, device=device), task.k, device=device).labels


GRAPHS = Job(
    "`cluster`, graphs",
    "Scored by 1 - ARI, the adjusted Rand index against the true labels. A score 0.05 above the best is wrong.",
    (*ours(cluster_graph, Task.graph_on), *scikit_learn("precomputed", lambda task: sp.csr_matrix(task.matrix))),
    check,
    score="1 - ARI",
    slack=SLACK,
)
POINTS = Job(
    "`cluster`, points",
    "Twenty touching Gaussian blobs, the search for ten neighbours included. Scored as for graphs.",
    (*ours(cluster_points, Task.points_on), *scikit_learn("nearest_neighbors", lambda task: task.blobs[0])),
    check,
    score=GRAPHS.score,
    slack=SLACK,
)


def gaussian_estimator(estimator, task: Task, **options):
    """The kernel is wide enough that most pairs have an affinity."""
    points = task.blobs[0]
    return estimator(task.k, affinity="rbf", gamma=1 / points.shape[1], random_state=0, **options).fit_predict(points)


def dense_ours(task: Task, points, device: str):
    from gpuspectral.sklearn import SpectralClustering

    return gaussian_estimator(SpectralClustering, task, device=device)


def dense_scikit_learn(task: Task):
    from sklearn.cluster import SpectralClustering

    return lambda: gaussian_estimator(SpectralClustering, task, assign_labels="cluster_qr")


DENSE = Job(
    "`SpectralClustering`, rbf",
    "The same blobs under a Gaussian kernel, which gives a nearly full matrix. Scored as for graphs.",
    (
        replace(ours(dense_ours, lambda task, home: task.blobs[0])[0], needs=("sklearn",)),
        Contender("scikit-learn", dense_scikit_learn, ("sklearn",), CPU_ONLY),
    ),
    check,
    score=GRAPHS.score,
    slack=SLACK,
)
