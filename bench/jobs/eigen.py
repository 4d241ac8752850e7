"""The lowest eigenvectors of the normalized Laplacian. Every answer is their columns, without the null vector."""

import importlib

import numpy as np
import scipy.sparse.linalg

import gpuspectral as gs
from bench.contest import CPU_ONLY, GPU_ONLY, Contender, Job, UnsuitedError, ours, require
from bench.inputs import Task, fresh, on_host
from bench.jobs.products import diagonal_matrix

TOL = 1e-4  # gpuspectral's default, relative to each eigenvalue
ALLOWED = 2 * TOL  # peers stop on estimates of the residual
MAX_ITERATIONS = 100_000  # so that only the time limit stops a peer
SHIFT = 100  # tolerances, which is 1% of λ₂
MINIMUM_DEGREE = {"permc_spec": "MMD_AT_PLUS_A", "diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}
NETWORKX_EDGES = 200_000  # beyond this, building its graph takes longer than the other peers' whole runs


def count(task: Task) -> int:
    return task.k or 1


def shifted(task: Task, sign: float):
    """``I + sign D^-½ A D^-½``: the Laplacian for -1, and ``2 I - L`` for 1."""
    matrix, scale = task.matrix, task.degrees**-0.5
    values = (sign * scale).repeat(matrix.indptr[1:] - matrix.indptr[:-1]) * scale[matrix.indices]
    scaled = task.sparse.csr_matrix((values, matrix.indices, matrix.indptr), shape=matrix.shape)
    return diagonal_matrix(task, task.xp.ones(matrix.shape[0])) + scaled


def null_vector(task: Task):
    return task.xp.sqrt(task.degrees / task.degrees.sum())[:, None]


def without_null(task: Task, values, vectors, descending: bool = False):
    return vectors[:, task.xp.argsort(-values if descending else values)[1:]]


def peer(solve):
    """``solve(task, absolute tolerance, random start)`` is timed. It builds its own matrix, as gpuspectral does."""

    def prepare(task: Task):
        start = task.xp.asarray(np.random.default_rng(0).normal(size=(task.matrix.shape[0], count(task))))
        tolerance = TOL * task.fiedler_value
        return lambda: solve(task, tolerance, start.copy())

    return prepare


def lanczos(module: str, dtype=np.float64):
    """Halving the tolerance suits both those who take it as absolute and those who scale it by an eigenvalue near 2."""

    def solve(task: Task, tolerance: float, start):
        eigsh, wanted = importlib.import_module(module).eigsh, count(task) + 1
        options = {"ncv": max(32, 2 * wanted + 1), "tol": tolerance / 2, "maxiter": MAX_ITERATIONS}
        if tolerance < 10 * np.finfo(dtype).eps:
            raise UnsuitedError("λ₂ is too small for this precision")
        matrix = shifted(task, 1)
        values, vectors = eigsh(
            matrix if dtype is np.float64 else matrix.astype(dtype), k=wanted, which="LA", **options
        )
        return without_null(task, task.xp.asarray(values), task.xp.asarray(vectors), descending=True)

    return peer(solve)


def definite(laplacian, tolerance: float):
    """On the singular Laplacian itself, factorisation fails and multigrid can break LOBPCG down."""
    return laplacian + SHIFT * tolerance * scipy.sparse.identity(laplacian.shape[0])


def shift_invert(**factoring):
    def solve(task: Task, tolerance: float, start):
        matrix = definite(shifted(task, -1), tolerance).tocsc()
        factors = scipy.sparse.linalg.splu(matrix, **factoring)
        inverse = scipy.sparse.linalg.LinearOperator(matrix.shape, factors.solve, dtype=float)
        found = scipy.sparse.linalg.eigsh(matrix, count(task) + 1, sigma=0, OPinv=inverse, tol=tolerance / 2)
        return without_null(task, *found)

    return peer(solve)


def lobpcg(module: str, precondition=None):
    def solve(task: Task, tolerance: float, start):
        laplacian, null = shifted(task, -1), null_vector(task)
        options = {"Y": null, "tol": tolerance, "maxiter": MAX_ITERATIONS, "largest": False}
        preconditioner = precondition and precondition(definite(laplacian, tolerance), null)
        return importlib.import_module(module).lobpcg(laplacian, start, M=preconditioner, **options)[1]

    return peer(solve)


def multigrid(matrix, null):
    import pyamg

    return pyamg.smoothed_aggregation_solver(matrix, null, max_coarse=200, coarse_solver="pinv").aspreconditioner()


def torch_lobpcg(task: Task):
    import torch

    if not torch.cuda.is_available():
        raise UnsuitedError("this PyTorch has no CUDA")

    def solve(task: Task, tolerance: float, start):
        matrix, start = shifted(task, 1), task.xp.concatenate([null_vector(task), start], axis=1)
        arrays = [torch.from_dlpack(array) for array in (matrix.indptr, matrix.indices, matrix.data)]
        tensor = torch.sparse_csr_tensor(*arrays, size=matrix.shape)
        # It divides each residual by about the norm plus the eigenvalue.
        found = torch.lobpcg(tensor, X=torch.from_dlpack(start), tol=tolerance / 4, niter=MAX_ITERATIONS, largest=True)
        return without_null(task, *(task.xp.from_dlpack(part.contiguous()) for part in found), descending=True)

    return peer(solve)(task)


def networkx_tracemin(task: Task):
    import networkx as nx

    if task.graph.n_edges > NETWORKX_EDGES:
        raise UnsuitedError(f"over {NETWORKX_EDGES:,} edges")
    graph, tolerance = nx.from_scipy_sparse_array(task.matrix), TOL * task.fiedler_value / 2
    return lambda: nx.fiedler_vector(graph, normalized=True, tol=tolerance, method="tracemin_lu", seed=0)[:, None]


def solve_ours(task: Task, graph: gs.Graph, device: str):
    if not task.k:
        return gs.fiedler(fresh(graph), normalized=True, device=device).vector[:, None]
    return gs.eigenpairs(fresh(graph), task.k + 1, normalized=True, device=device).vectors[:, 1:]


def check(task: Task, vectors) -> dict:
    xp, scale = task.xp, task.degrees[:, None] ** -0.5
    require(vectors.shape == (len(scale), count(task)), f"shape {vectors.shape}")
    vectors = xp.asarray(vectors, np.float64)
    vectors = vectors / xp.sqrt((vectors**2).sum(axis=0))
    basis = xp.concatenate([null_vector(task), vectors], axis=1)
    require(abs(on_host(basis.T @ basis) - np.eye(count(task) + 1)).max() < 1e-3, "not orthogonal")
    images = vectors - scale * (task.matrix @ (scale * vectors))
    values = (vectors * images).sum(axis=0)
    residual = float((xp.sqrt(((images - values * vectors) ** 2).sum(axis=0)) / abs(values)).max())
    require(residual <= ALLOWED, f"relative residual {residual:.2g}")
    return {"scores": sorted(on_host(values).tolist()), "residual": residual}


CUPY, RAFT, SCIPY = "cupyx.scipy.sparse.linalg", "pylibraft.sparse.linalg", "scipy.sparse.linalg"
PEERS = (
    Contender("PyAMG + LOBPCG", lobpcg(SCIPY, multigrid), ("pyamg",), CPU_ONLY),
    Contender("ARPACK", lanczos(SCIPY), (), CPU_ONLY),
    Contender("Shift-invert", shift_invert(), (), CPU_ONLY),
    Contender("Shift-invert, MMD", shift_invert(**MINIMUM_DEGREE), (), CPU_ONLY),
    Contender("CuPy eigsh", lanczos(CUPY), (CUPY,), GPU_ONLY),
    Contender("CuPy eigsh, float32", lanczos(CUPY, np.float32), (CUPY,), GPU_ONLY),
    Contender("CuPy lobpcg", lobpcg(CUPY), (CUPY,), GPU_ONLY),
    Contender("torch.lobpcg", torch_lobpcg, ("torch",), GPU_ONLY),
    Contender("RAFT eigsh", lanczos(RAFT), (RAFT,), GPU_ONLY),
    Contender("RAFT eigsh, float32", lanczos(RAFT, np.float32), (RAFT,), GPU_ONLY),
)
FIEDLER = Job(
    "Fiedler vector",
    "Of the normalized Laplacian, from the adjacency, to a residual of 1e-4 λ₂. Peers are told λ₂ to set a tolerance.",
    (*ours(solve_ours, Task.graph_on), *PEERS, Contender("NetworkX", networkx_tracemin, ("networkx",), CPU_ONLY)),
    check,
    score="eigenvalue",
    slack=(2 * ALLOWED, 0),
)
EIGENPAIRS = Job(
    "64 eigenvectors",
    "As for the Fiedler vector: the 64 lowest after the null vector, each to a residual of 1e-4 λ.",
    (*ours(solve_ours, Task.graph_on), *PEERS),
    check,
    score=FIEDLER.score,
    slack=FIEDLER.slack,
)
