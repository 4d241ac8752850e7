"""The steps of a multigrid cycle. They only launch our own kernels, so a cycle can be replayed as a CUDA graph."""

from collections.abc import Sequence

import cupy

from gpuspectral.backends.cuda.launch import WARP, launch
from gpuspectral.backends.cuda.products import product
from gpuspectral.backends.cuda.rows import choose_tiles, multiply
from gpuspectral.core.csr import Array, Csr
from gpuspectral.core.solver_types import Smoother

PANEL = 24  # A multigrid cycle takes at most this many vectors at a time, which bounds its memory.


def cycle_panels(adjacency: Csr, count: int) -> list[slice]:
    return [slice(first, first + PANEL) for first in range(0, count, PANEL)]


def smooth_and_restrict(smoother: Smoother, members: Csr, rhs: Array) -> Array:
    sweep = (smoother.step, smoother.damping, rhs)
    return product(members, multiply("multigrid", "first_residual", smoother.adjacency, rhs, *sweep))


def correct_and_smooth(
    smoother: Smoother, parent: Array, rhs: Array, corrections: Sequence[Array], scale: float
) -> Array:
    (function, tiles), block = choose_tiles("multigrid", "correct", rhs), cupy.empty_like(rhs)
    first, second = (*corrections, None)[:2]
    sizes = (len(parent), corrections[0].shape[1], len(rhs))
    launch(function, len(parent), *sizes, parent, smoother.step, rhs, first, second, scale, block, tiles=tiles)
    return multiply("multigrid", "smooth", smoother.adjacency, rhs, smoother.step, smoother.damping, rhs, block)


def residual(smoother: Smoother, rhs: Array, block: Array) -> Array:
    return multiply("multigrid", "residual", smoother.adjacency, rhs, smoother.degrees, rhs, block)


def back_substitute(interpolation: Csr, coarse: Array, diagonal: Array, rhs: Array) -> Array:
    return multiply("multigrid", "back_substitute", interpolation, rhs, interpolation.n_columns, coarse, diagonal, rhs)


def dense_product(matrix: Array, block: Array) -> Array:
    (function, tiles), out = choose_tiles("multigrid", "dense_product", block), cupy.empty_like(block)
    launch(function, WARP * len(matrix), len(matrix), len(block), matrix, block, out, tiles=tiles)
    return out
