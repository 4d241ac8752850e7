"""Products with a shared adjacency.

The entries among a rank's own vertices form a symmetric matrix, on which the local steps run at full speed and with no
copy of the vectors. The few entries that lead to ghosts form a second, small matrix, whose product is added.
"""

from dataclasses import dataclass

import numpy as np

from gpuspectral.backends.mpi.rows import DistributedCsr
from gpuspectral.core.csr import Array, Csr, memoize
from gpuspectral.core.solver_types import Diagonals


@dataclass(frozen=True)
class SplitAdjacency:
    """A rank's rows, split into the entries among its own vertices and the entries that lead to ghosts."""

    interior: Csr  # the adjacency among the own vertices
    border_rows: Array  # the own vertices that touch ghosts
    border: Csr  # the entries to ghosts; its vertices are ``border_rows`` and then the ghosts, whose rows are empty


@memoize
def _split(adjacency: DistributedCsr) -> SplitAdjacency:
    local, xp, n = adjacency.local, adjacency.local.xp, adjacency.n_rows
    rows, columns, weights = adjacency.list_border_entries()
    n_outer = np.bincount(rows, minlength=n)
    offsets = adjacency.offsets - local.to_device(np.append(0, n_outer.cumsum()).astype(adjacency.offsets.dtype))
    is_inner = adjacency.neighbors < n
    interior = Csr(
        offsets, adjacency.neighbors[is_inner], None if adjacency.weights is None else adjacency.weights[is_inner]
    )
    border_rows = np.flatnonzero(n_outer)
    lengths = np.concatenate([[0], n_outer[border_rows], np.zeros(len(adjacency.halo.ids), np.int64)])
    border = Csr(
        local.to_device(lengths.cumsum().astype(offsets.dtype)),
        local.to_device((columns - n + len(border_rows)).astype(np.int32)),
        None if adjacency.weights is None else local.to_device(weights),
        len(lengths) - 1,
    )
    return SplitAdjacency(interior, xp.asarray(border_rows), border)


def product(adjacency: DistributedCsr, block: Array) -> Array:
    local, split, near = adjacency.local, _split(adjacency), _exchange_near_border(adjacency, block)
    images = local.product(split.interior, block)
    if len(split.border_rows):
        _add_on_border(images, split, local.product(split.border, near))
    return images


def laplacian_product(adjacency: DistributedCsr, block: Array, diagonals: Diagonals, out: Array | None) -> Array:
    local, split, near = adjacency.local, _split(adjacency), _exchange_near_border(adjacency, block)
    scale = None if diagonals.scale is None else _scale_near_border(adjacency, diagonals.scale)
    images = local.laplacian_product(split.interior, block, diagonals, out)
    if len(split.border_rows):
        _add_on_border(images, split, local.laplacian_product(split.border, near, Diagonals(scale)))
    return images


def _exchange_near_border(adjacency: DistributedCsr, block: Array) -> Array:
    """Exchange the halo, and return the values of ``block`` on the vertices of ``SplitAdjacency.border``."""
    own = block.take(_split(adjacency).border_rows, axis=1)
    return adjacency.local.xp.concatenate([own, adjacency.halo.fetch(block, 1)], axis=1)


def _add_on_border(images: Array, split: SplitAdjacency, terms: Array) -> None:
    rows = split.border_rows
    images[:, rows] = images.take(rows, axis=1) + terms[:, : len(rows)]


def _scale_near_border(adjacency: DistributedCsr, scale: Array) -> Array:
    """``scale`` on the vertices of ``SplitAdjacency.border``, cached since a solver passes it to every product.

    Only the latest scale of each precision is kept, so that repeated solves do not accumulate memory.
    """
    key = _scale_near_border, scale.dtype
    if key not in adjacency.memo or adjacency.memo[key][0] is not scale:
        adjacency.memo[key] = scale, _exchange_near_border(adjacency, scale[None])[0]
    return adjacency.memo[key][1]
