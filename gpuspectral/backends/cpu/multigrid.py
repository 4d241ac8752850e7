"""The steps of a multigrid cycle. A shared graph uses the smoothing steps too, with products of its own."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuspectral.backends.cpu.products import product, split_into_panels
from gpuspectral.core.csr import Array, Csr
from gpuspectral.core.solver_types import Smoother

# On the small levels of a cycle, threads mostly wait for the GIL. So the vectors are divided among threads only if the
# first level's entries times the number of vectors is at least this.
THREADED_CYCLE = 300_000


def cycle_panels(adjacency: Csr, count: int) -> list[slice]:
    return (
        split_into_panels(adjacency, count, np.float32)
        if adjacency.n_entries * count >= THREADED_CYCLE
        else [slice(count)]
    )


def smooth_and_restrict(smoother: Smoother, members: Any, rhs: Array) -> Array:
    backend = smoother.adjacency.backend
    remainder = backend.product(smoother.adjacency, smoother.step * rhs)
    remainder += (1 - smoother.damping) * rhs
    return backend.product(members, remainder)


def correct_and_smooth(
    smoother: Smoother, parent: Array, rhs: Array, corrections: Sequence[Array], scale: float
) -> Array:
    block = (scale * (corrections[0] if len(corrections) == 1 else corrections[0] + corrections[1])).take(
        parent, axis=1
    )
    block += smoother.step * rhs
    pull = smoother.adjacency.backend.product(smoother.adjacency, block)
    pull += rhs
    pull *= smoother.step
    block *= 1 - smoother.damping
    block += pull
    return block


def residual(smoother: Smoother, rhs: Array, block: Array) -> Array:
    out = smoother.adjacency.backend.product(smoother.adjacency, block)
    out -= smoother.degrees * block
    out += rhs
    return out


def back_substitute(interpolation: Csr, coarse: Array, diagonal: Array, rhs: Array) -> Array:
    out = product(interpolation, coarse)
    out += diagonal * rhs
    return out


def dense_product(matrix: Array, block: Array) -> Array:
    return block @ matrix
