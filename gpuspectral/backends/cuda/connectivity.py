"""Components, and the choice of edges to contract."""

import cupy
import numpy as np

from gpuspectral.backends.cuda.launch import launch, load_kernel
from gpuspectral.backends.cuda.rows import schedule_of
from gpuspectral.core.csr import Array, Csr
from gpuspectral.core.hashing import derive_seed
from gpuspectral.core.solver_types import LOG_SHIFT, NOISE_MULTIPLIER, Rating


def component_roots(adjacency: Csr, labels: Array | None = None) -> Array:
    """Find the components by parallel union-find. With ``labels``, only the edges between equal labels count."""
    pointers = cupy.arange(adjacency.n_rows, dtype=np.int32)
    schedule_of(adjacency).visit(load_kernel("connectivity", "join_trees"), adjacency.neighbors, labels, pointers)
    return find_roots(pointers)


def strongest_neighbors(adjacency: Csr, rating: Rating) -> Array:
    out = cupy.empty(adjacency.n_rows, np.int32)
    scores = (adjacency.weights, rating.bias, LOG_SHIFT, rating.noise_bits, rating.salt, NOISE_MULTIPLIER)
    schedule_of(adjacency).reduce(load_kernel("connectivity", "strongest_neighbors"), adjacency.neighbors, *scores, out)
    return out


def cut_trees(pointers: Array, period: int, seed: int) -> Array:
    n, out, key = len(pointers), cupy.empty_like(pointers), derive_seed(seed)
    launch(load_kernel("connectivity", "cut_trees"), n, n, pointers, period, key >> 32, key % 2**32, out)
    return out


def find_roots(pointers: Array) -> Array:
    roots = cupy.empty_like(pointers)
    launch(load_kernel("connectivity", "find_roots"), len(pointers), len(pointers), pointers.copy(), roots)
    return roots
