"""From an edge list, or from the host, to a graph on the device."""

import numpy as np

import gpuspectral as gs
from bench.contest import CPU_ONLY, GPU_ONLY, OURS, Contender, Job, require
from bench.inputs import Task


def scrambled_edges(task: Task) -> tuple:
    first, second = task.edges
    order = task.xp.argsort(task.xp.arange(len(first), dtype=np.int64) * 2654435761 % (1 << 32))
    return first[order], second[order]


def symmetric_csr(sparse, xp, first, second, n: int):
    """Both directions go into one conversion, which is quicker than ``A + A.T``."""
    ends = xp.concatenate([first, second]), xp.concatenate([second, first])
    return sparse.coo_matrix((xp.ones(2 * len(first), np.float32), ends), shape=(n, n)).tocsr()


def from_edges(task: Task):
    edges = scrambled_edges(task)
    return lambda: gs.Graph.from_edges(*edges, n_vertices=task.graph.n_vertices)


def coo_to_csr(task: Task):
    edges = scrambled_edges(task)
    return lambda: symmetric_csr(task.sparse, task.xp, *edges, task.graph.n_vertices)


def upload(task: Task):
    graph = task.graph_on("cpu")
    return lambda: graph.to(task.device)


def check_structure(task: Task, found) -> dict:
    """The input's edges were taken from a graph, so that graph must come back."""
    arrays = (found.csr.offsets, found.csr.neighbors) if isinstance(found, gs.Graph) else (found.indptr, found.indices)
    for array, expected in zip(arrays, (task.graph.csr.offsets, task.graph.csr.neighbors)):
        require(array.shape == expected.shape and (task.xp.asarray(array) == expected).all(), "not the same graph")
    return {}


def check_assembly(task: Task, found) -> dict:
    return check_structure(task, found) | {"bytes": 16 * task.graph.n_edges + 4 * task.graph.n_vertices}


ASSEMBLY = Job(
    "Assembly from an edge list",
    "Each edge once, in scrambled order, to symmetric CSR with sorted rows. gpuspectral also validates it.",
    (
        Contender(OURS, from_edges),
        Contender("SciPy", coo_to_csr, devices=CPU_ONLY),
        Contender("cupyx", coo_to_csr, devices=GPU_ONLY),
    ),
    check_assembly,
)
UPLOAD = Job(
    "Transfer to the GPU",
    "`Graph.to` from pageable host memory.",
    (Contender(OURS, upload, devices=GPU_ONLY),),
    check_structure,
)
