"""Filling dense arrays."""

import cupy

from gpuspectral.backends.cuda.launch import launch, load_kernel
from gpuspectral.backends.cuda.rows import schedule_of
from gpuspectral.core.csr import Array, Csr
from gpuspectral.core.hashing import derive_seed
from gpuspectral.core.solver_types import NULL_LIFT


def dense_matrix(adjacency: Csr, scale: Array, diagonal: Array, null: Array | None, labels: Array | None) -> Array:
    n = adjacency.n_rows
    matrix = cupy.empty((n, n))
    launch(
        load_kernel("dense", "dense_background"), n * n, n, diagonal, diagonal.max(), NULL_LIFT, null, labels, matrix
    )
    schedule_of(adjacency).visit(
        load_kernel("dense", "subtract_edges"), adjacency.neighbors, adjacency.weights, scale, matrix
    )
    return matrix


def random_block(n_vectors: int, length: int, seed: int) -> Array:
    # The offset is wrapped into the signed range, since kernels take integers as i64.
    block, offset = cupy.empty((n_vectors, length)), (derive_seed(seed) + 2**63) % 2**64 - 2**63
    launch(load_kernel("dense", "random_block"), block.size, block.size, offset, block)
    return block
