"""Embeddings of many small graphs. Every answer is the eigenvalues by graph, and the stacked vectors."""

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.sparse.csgraph import laplacian

import gpuspectral as gs
from bench.contest import OURS, Contender, Job, require
from bench.inputs import Task

SAMPLE = 200
TOLERANCE = 1e-6


def embed_batch(task: Task):
    graphs = task.molecules

    def run() -> tuple:
        found = gs.embed_batch(graphs, task.k, device=task.device)
        return found.values, found.vectors

    return run


def loop(make_laplacian):
    def prepare(task: Task):
        graphs = task.molecules

        def solve(graph) -> tuple:
            matrix, roots = make_laplacian(graph)
            values, vectors = scipy.linalg.eigh(matrix, subset_by_index=(1, task.k), check_finite=False)
            return values, vectors / roots[:, None]

        def run() -> tuple:
            values, vectors = zip(*map(solve, graphs))
            return np.stack(values), np.concatenate(vectors)

        return run

    return prepare


def sparse_laplacian(graph) -> tuple:
    matrix, roots = laplacian(graph, normed=True, return_diag=True)
    return matrix.toarray(), roots


def dense_laplacian(graph) -> tuple:
    dense = graph.toarray()
    roots = np.sqrt(dense.sum(axis=1))
    return np.eye(len(dense)) - dense / roots / roots[:, None], roots


def check(task: Task, answer: tuple) -> dict:
    (values, vectors), graphs = answer, task.molecules
    whole, sizes = sp.block_diag(graphs, "csr"), [graph.shape[0] for graph in graphs]
    lengths = np.sqrt(np.add.reduceat(vectors**2, np.cumsum([0, *sizes[:-1]]))).repeat(sizes, axis=0)
    residuals = (1 - values.repeat(sizes, axis=0)) * vectors - (whole @ vectors) / whole.sum(axis=1)[:, None]
    require((abs(residuals) < TOLERANCE * lengths).all(), "a vector does not solve L x = λ D x")
    for index in range(0, len(graphs), max(1, len(graphs) // SAMPLE)):
        expected = np.linalg.eigvalsh(dense_laplacian(graphs[index])[0])[1 : task.k + 1]
        require(abs(values[index] - expected).max() < TOLERANCE, f"graph {index} has lower eigenvalues")
    return {"vertices": whole.shape[0], "edges": whole.nnz // 2}


BATCH = Job(
    "`embed_batch`",
    "A list of SciPy matrices of 10 to 60 vertices, on the host. Peers loop over LAPACK, and differ in the Laplacian.",
    (
        Contender(OURS, embed_batch),
        Contender("dense loop", loop(dense_laplacian), on_host=True),
        Contender("SciPy loop", loop(sparse_laplacian), on_host=True),
    ),
    check,
    race=False,
)
