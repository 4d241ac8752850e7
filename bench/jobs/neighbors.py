"""Nearest-neighbour graphs."""

import math

import numpy as np
import scipy.sparse as sp

import gpuspectral as gs
from bench.contest import CPU_ONLY, Contender, Job, ours, require
from bench.inputs import Task

SAMPLE = 24
RECALL, RECALL_SAMPLE = 0.9, 100


def scikit_learn(task: Task):
    from sklearn.neighbors import kneighbors_graph

    points = task.points_on("cpu")

    def run():
        directed = kneighbors_graph(points, task.k, n_jobs=-1)
        return directed + directed.T

    return run


def check(task: Task, found) -> dict:
    matrix, points = found.to("cpu").adjacency() if isinstance(found, gs.Graph) else found, task.points_on("cpu")
    require(task.k * task.n <= matrix.nnz <= 2 * task.k * task.n, f"{matrix.nnz} entries")
    norms = np.einsum("ij,ij->i", points, points)
    for point in np.random.default_rng(0).integers(task.n, size=SAMPLE):
        nearest = np.argpartition(norms - 2 * (points @ points[point]), task.k)[: task.k + 1]
        joined = matrix.indices[matrix.indptr[point] : matrix.indptr[point + 1]]
        require(set(nearest) - set(joined) == {point}, f"point {point} lacks one of its nearest")
    return {"vertices": task.n, "edges": matrix.nnz // 2}


NEIGHBORS = Job(
    "`knn_graph`",
    f"Exact neighbours, made symmetric. {SAMPLE} points are checked by brute force.",
    (
        *ours(lambda task, points, device: gs.knn_graph(points, task.k, device=device), Task.points_on),
        Contender("scikit-learn", scikit_learn, ("sklearn",), CPU_ONLY),
    ),
    check,
)


def sampled_truth(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Some points, and the ``count`` others nearest to each."""
    sample = np.random.default_rng(0).integers(len(points), size=RECALL_SAMPLE)
    scores = np.einsum("ij,ij->i", points, points) - 2 * points[sample] @ points.T
    scores[np.arange(len(sample)), sample] = np.inf
    return sample, np.argpartition(scores, count, axis=1)[:, :count]


def faiss_lists(task: Task):
    """An inverted file, which is told the least number of lists to probe that reaches the recall."""
    import faiss

    points = task.points_on("cpu").astype(np.float32)
    (n, dimensions), (sample, truth) = points.shape, sampled_truth(points, task.k)

    def build(n_probes: int):
        index = faiss.IndexIVFFlat(faiss.IndexFlatL2(dimensions), dimensions, math.isqrt(n))
        index.cp.niter, index.cp.min_points_per_centroid, index.cp.max_points_per_centroid = 5, 1, 40
        index.train(points)
        index.add(points)
        index.nprobe = n_probes
        return index

    trial = build(1)
    while (trial.search(points[sample], task.k + 1)[1][:, :, None] == truth[:, None]).sum() < RECALL * truth.size:
        trial.nprobe += 1

    def run():
        found = build(trial.nprobe).search(points, task.k + 1)[1].clip(0)
        directed = sp.csr_array((np.ones(found.size), found.ravel(), np.arange(n + 1) * (task.k + 1)), (n, n))
        return directed + directed.T

    return run


def check_recall(task: Task, found) -> dict:
    matrix = found.to("cpu").adjacency() if isinstance(found, gs.Graph) else found
    sample, truth = sampled_truth(task.points_on("cpu"), task.k)
    recall = (matrix[sample.repeat(task.k), truth.ravel()] > 0).mean()
    require(recall >= RECALL, f"recall {recall:.2f}")
    return {"scores": [1 - recall], "vertices": task.n, "edges": matrix.nnz // 2}


APPROXIMATE = Job(
    "`knn_graph`, approximate",
    f"With `exact=False`. A recall below {RECALL} on {RECALL_SAMPLE} points is wrong.",
    (
        *ours(lambda task, points, device: gs.knn_graph(points, task.k, exact=False, device=device), Task.points_on),
        Contender("Faiss IVF", faiss_lists, ("faiss",), CPU_ONLY),
    ),
    check_recall,
    score="1 - recall",
)
