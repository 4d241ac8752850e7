"""The Laplacian product and the quadratic form at kernel level, and the copy that they are measured against."""

import numpy as np

from bench.contest import CPU_ONLY, GPU_ONLY, OURS, Contender, Job, require
from bench.inputs import Task

BURST = 20
ROUNDING = 1e-10


def diagonal_matrix(task: Task, values):
    places = task.xp.arange(len(values) + 1, dtype=np.int32)
    return task.sparse.csr_matrix((values, places[:-1], places), shape=(len(values),) * 2)


def step(name: str):
    def prepare(task: Task):
        csr, block = task.graph.csr, task.vector[None]
        return lambda: getattr(csr.backend, name)(csr, block)[0]

    return prepare


def sparse_product(task: Task):
    laplacian, x = diagonal_matrix(task, task.degrees) - task.matrix, task.vector
    return lambda: laplacian @ x


def sparse_form(task: Task):
    product = sparse_product(task)
    return lambda: task.vector @ product()


def least_bytes(task: Task, vectors: int) -> dict:
    csr = task.graph.csr
    return {"bytes": csr.offsets.nbytes + csr.neighbors.nbytes + vectors * task.vector.nbytes}


def check_product(task: Task, found) -> dict:
    expected = task.degrees * task.vector - task.matrix @ task.vector
    require(abs(found - expected).max() <= ROUNDING * abs(expected).max(), "not D x - A x")
    return least_bytes(task, 2)


def check_form(task: Task, found) -> dict:
    expected = sum(float(((task.vector[rows] - task.vector[columns]) ** 2).sum()) for rows, columns in task.entries())
    require(abs(2 * float(found) / expected - 1) <= ROUNDING, "not the sum over edges")
    return least_bytes(task, 1)


def copy(task: Task):
    source, target = task.xp.arange(task.n, dtype=np.float64), task.xp.ones(task.n)

    def run():
        target[...] = source
        return target

    return run


def check_copy(task: Task, found) -> dict:
    require(found[-1] == task.n - 1, "not a copy")
    return {"bytes": 2 * found.nbytes}


def _contenders(name: str, peer) -> tuple[Contender, ...]:
    scipy, cusparse = Contender("SciPy", peer, devices=CPU_ONLY), Contender("cuSPARSE", peer, devices=GPU_ONLY)
    return Contender(OURS, step(name)), scipy, cusparse


COPY = Job(
    "Copy bandwidth",
    "One array copied to another, counting bytes read and written.",
    (Contender("copy", copy),),
    check_copy,
    burst=BURST,
)
PRODUCT = Job(
    "Laplacian product",
    "The backend's step on one float64 vector. The peer multiplies by a Laplacian that was built beforehand.",
    _contenders("laplacian_product", sparse_product),
    check_product,
    burst=BURST,
)
FORM = Job(
    "Quadratic form",
    "The backend's sum over edges, for one float64 vector. The peer takes `x @ (L @ x)`, which can cancel.",
    _contenders("quadratic_form", sparse_form),
    check_form,
    burst=BURST,
)
