"""The calls that ``gpuspectral check`` runs, and how a GPU's answer is judged against the CPU's."""

import dataclasses
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

import gpuspectral as gs

EXACT = 1e-9  # Only the order of sums may differ.
SOLVED = 1e-3  # The eigensolver's tolerance allows this much.
HEURISTIC = 0.15  # The devices break ties differently, so they reach different local optima.
PARTS, IMBALANCE = 8, 0.03
KINDS = 4  # The batch repeats this many different graphs.


@dataclasses.dataclass(frozen=True)
class Trial:
    """A call, given a device's name, and a figure that the CPU measures on its result."""

    call: Callable[[str], Any]
    figure: str
    measure: Callable[[Any], float]
    tolerance: float  # relative to the CPU's figure


@dataclasses.dataclass(frozen=True)
class Comparison:
    """The times are those of a second call, with the transfers to and from the GPU."""

    cpu_figure: float
    cpu_seconds: float
    gpu_seconds: float | None = None
    first_gpu_seconds: float | None = None
    fault: str | None = None


def make_trials(n: int) -> dict[str, Trial]:
    """The main calls, on inputs of about ``n`` vertices."""
    mesh, points = gs.gallery.delaunay(n), gs.gallery.points(n)
    network, laplacian = gs.gallery.planted(n, PARTS, mixing=0.1), gs.laplacian(mesh, device="cpu")
    small = [gs.gallery.delaunay(20 + seed, seed=seed) for seed in range(KINDS)] * (n // (20 * KINDS))
    probe = np.cos(np.arange(mesh.n_vertices))

    def eigenvalue(values: Any, vectors: np.ndarray) -> float:
        """The mean of the values and of their vectors' Rayleigh quotient, so that a fault in either shows."""
        centered = vectors - vectors.mean(axis=0)
        return float(np.mean(values) + (centered * (laplacian @ centered)).sum() / (centered * centered).sum()) / 2

    def batch_sum(found: gs.BatchEmbedding) -> float:
        """Likewise: each coordinate's quadratic form is its eigenvalue."""
        period = sp.block_diag([gs.laplacian(graph, device="cpu") for graph in small[:KINDS]])
        whole = sp.kron(sp.eye_array(len(small) // KINDS), period, "csr")
        return float(found.values.sum() + (found.vectors * (whole @ found.vectors)).sum()) / 2

    def balanced_cut(found: gs.Partition) -> float:
        metrics = gs.evaluate(mesh, found.labels, device="cpu")
        is_balanced = metrics.part_weights.max() <= (1 + IMBALANCE) * np.ceil(mesh.n_vertices / PARTS)
        return metrics.cut_weight if is_balanced else np.inf

    def modularity(found: gs.Clustering) -> float:
        return gs.evaluate(network, found.labels, device="cpu").modularity

    return {
        "laplacian": Trial(
            lambda device: gs.laplacian(mesh.adjacency(), device=device),
            "quadratic form",
            lambda found: float(probe @ (found @ probe)),
            EXACT,
        ),
        "fiedler": Trial(
            lambda device: gs.fiedler(mesh, device=device),
            "eigenvalue",
            lambda found: eigenvalue(found.value, found.vector),
            SOLVED,
        ),
        "eigenpairs": Trial(
            lambda device: gs.eigenpairs(mesh, 5, device=device),
            "eigenvalue",
            lambda found: eigenvalue(found.values[1:], found.vectors[:, 1:]),
            SOLVED,
        ),
        "bisect": Trial(
            lambda device: gs.bisect(mesh, device=device),
            "conductance",
            lambda found: gs.evaluate(mesh, found.mask, device="cpu").conductance,
            HEURISTIC,
        ),
        "partition": Trial(
            lambda device: gs.partition(mesh, PARTS, imbalance=IMBALANCE, device=device), "cut", balanced_cut, HEURISTIC
        ),
        "cluster": Trial(lambda device: gs.cluster(network, PARTS, device=device), "modularity", modularity, 0.02),
        "communities": Trial(
            lambda device: gs.cluster(network, objective="modularity", device=device), "modularity", modularity, 0.02
        ),
        "knn_graph": Trial(
            lambda device: gs.knn_graph(points, 10, device=device),
            "quadratic form",
            lambda found: float(gs.quadratic_form(found, points[:, 0], device="cpu")),
            1e-6,
        ),
        "embed_batch": Trial(
            lambda device: gs.embed_batch(small, 3, device=device),
            "sum of eigenvalues",
            batch_sum,
            EXACT,
        ),
    }


def compare(trial: Trial, gpu: str | None) -> Comparison:
    """Run ``trial`` on the CPU, and on ``gpu`` if there is one. Whatever goes wrong there is the ``fault``."""
    expected, _, cpu_seconds = _time_twice(trial, "cpu")
    if gpu is None:
        return Comparison(expected, cpu_seconds)
    try:
        figure, first_seconds, gpu_seconds = _time_twice(trial, gpu)
    except Exception as error:
        return Comparison(expected, cpu_seconds, fault=f"{type(error).__name__}: {error}")
    agrees = abs(figure - expected) <= trial.tolerance * abs(expected) < np.inf
    fault = None if agrees else f"MISMATCH: {trial.figure} {figure:.10g}, where the CPU has {expected:.10g}"
    return Comparison(expected, cpu_seconds, gpu_seconds, first_seconds, fault)


def _time_twice(trial: Trial, device: str) -> tuple[float, float, float]:
    """The figure, and the seconds of a first and a second call."""
    start = time.perf_counter()
    trial.call(device)
    middle = time.perf_counter()
    found = trial.call(device)
    end = time.perf_counter()
    return trial.measure(found), middle - start, end - middle
