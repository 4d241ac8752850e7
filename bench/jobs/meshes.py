"""From a mesh's tetrahedra to its dual graph."""

import functools
import shutil
import subprocess
from pathlib import Path

import numpy as np
from scipy.spatial import Delaunay

import gpuspectral as gs
from bench.contest import Contender, Job, UnsuitedError, ours, require
from bench.inputs import Task

CELLS_PER_POINT = 6.7  # This is the ratio in a Delaunay mesh of random points in a cube.


@functools.lru_cache(maxsize=1)
def make_mesh(family: str, n: int) -> tuple[np.ndarray, np.ndarray]:
    """About ``n`` tetrahedra, and each one's neighbours as Qhull lists them, with -1 on the boundary."""
    generator = np.random.default_rng(0)
    points = generator.random((int(n / CELLS_PER_POINT), 3))
    is_shuffled = family.startswith("shuffled-")
    if not is_shuffled:  # A mesher gives nearby nodes and cells nearby numbers.
        points = points[np.lexsort(np.floor(points * len(points) ** (1 / 3)).T)]
    mesh = Delaunay(points)
    order = generator.permutation(mesh.nsimplex) if is_shuffled else mesh.simplices.min(axis=1).argsort()
    return mesh.simplices[order], np.append(order.argsort(), -1)[mesh.neighbors[order]]


def place_cells(task: Task, home: str):
    cells, neighbors = make_mesh(task.family, task.n)
    task.facts.update(vertices=len(cells), edges=int((neighbors >= 0).sum()) // 2)
    return cells if home == "cpu" else task.xp.asarray(cells)


def m2gmetis(task: Task):
    if shutil.which("m2gmetis") is None:
        raise UnsuitedError("m2gmetis is not installed")
    cells, source, target = place_cells(task, "cpu"), task.scratch / "cells.mesh", task.scratch / "dual.graph"
    np.savetxt(source, cells + 1, "%d", header=str(len(cells)), comments="")

    def run() -> Path:
        subprocess.run(["m2gmetis", "-ncommon=3", source, target], check=True, capture_output=True)
        return target

    return run


def check_neighbors(task: Task, found) -> dict:
    csr = (gs.read_graph(found) if isinstance(found, Path) else found.to("cpu")).csr
    expected = np.sort(make_mesh(task.family, task.n)[1])
    require(np.array_equal(csr.row_lengths, (expected >= 0).sum(axis=1)), "not the degrees that Qhull gives")
    require(np.array_equal(csr.neighbors, expected[expected >= 0]), "not the neighbours that Qhull gives")
    return {}


DUAL_GRAPH = Job(
    "Dual graph of a mesh",
    "Delaunay tetrahedra, joined across their faces. The time of m2gmetis includes reading and writing its files.",
    (
        *ours(lambda task, cells, device: gs.mesh_graph(cells, n_common=3, device=device), place_cells),
        Contender("m2gmetis", m2gmetis, on_host=True),
    ),
    check_neighbors,
    race=False,
)
