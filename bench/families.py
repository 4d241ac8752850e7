"""The generated inputs. A graph family's name may begin with ``shuffled-``."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import scipy.sparse as sp
from scipy.spatial import Delaunay

import gpuspectral as gs
from bench.machine import CORES

BAND = 1 << 20  # points that are triangulated at once; a larger mesh would take minutes in one piece
BLOB_SPACING = 6.0  # in standard deviations: the blobs touch, and about 1% of points are nearer to another centre
MADE_ON_DEVICE = ("grid2d", "grid3d", "rmat", "planted", "planted64")


def graph(family: str, n: int, device: str) -> gs.Graph:
    """A connected, unweighted graph of about ``n`` vertices."""
    if family.startswith("shuffled-"):
        return gs.gallery.shuffled(graph(family.removeprefix("shuffled-"), n, device))
    if family == "planted64":  # connected by its density, and too large to copy
        return gs.gallery.planted(n, degree=64, device=device)
    if family == "delaunay" and n > BAND:
        return banded_delaunay(n, device)
    return gs.gallery.generate(family, n, device=device).largest_component()


def banded_delaunay(n: int, device: str, band: int = BAND) -> gs.Graph:
    """``gallery.delaunay(n)`` from overlapping bands in parallel. Only slivers along the square's sides differ."""
    xy, overlap = gs.gallery.points(n), 16 * math.isqrt(n)

    def triangles(first: int) -> np.ndarray:
        start = max(first - overlap, 0)
        found = Delaunay(xy[start : first + band + overlap]).simplices + start
        owner = found.min(axis=1)
        return found[(owner >= first) & (owner < first + band)]

    with ThreadPoolExecutor(CORES) as pool:
        corners = np.concatenate(list(pool.map(triangles, range(0, n, band))))
    xp = gs.gallery.path(2, device=device).csr.backend.xp
    return gs.Graph.from_edges(xp.asarray(corners.ravel()), xp.asarray(np.roll(corners, 1, axis=1).ravel()))


def blobs(n: int, dimensions: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Points in ``k`` Gaussian blobs on a rotated lattice, and the blob of each."""
    rng, side = np.random.default_rng(0), math.ceil(k ** (1 / dimensions))
    centers = BLOB_SPACING * (np.arange(k)[:, None] // float(side) ** np.arange(dimensions) % side)
    rotation, labels = np.linalg.qr(rng.normal(size=(dimensions, dimensions)))[0], rng.integers(k, size=n)
    return (centers @ rotation)[labels] + rng.normal(size=(n, dimensions)), labels


def molecules(count: int) -> list[sp.csr_array]:
    """Graphs of 10 to 60 vertices: a chain with short branches, and a few rings."""
    rng = np.random.default_rng(0)

    def molecule(n: int) -> sp.csr_array:
        dense, later = np.zeros((n, n)), np.arange(1, n)
        dense[later, np.maximum(later - rng.integers(1, 4, n - 1), 0)] = 1
        dense[tuple(rng.integers(n, size=(2, n // 8)))] = 1
        np.fill_diagonal(dense, 0)
        return sp.csr_array(np.maximum(dense, dense.T))

    return [molecule(n) for n in rng.integers(10, 61, count)]
