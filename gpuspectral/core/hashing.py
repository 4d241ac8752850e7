"""Random numbers as a hash of (seed, index): the same bits on every backend, and no global state."""

from types import ModuleType

import numpy as np

from gpuspectral.core.csr import Array

_GOLDEN = 0x9E3779B97F4A7C15
_MIXERS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))  # SplitMix64's finaliser


def derive_seed(seed: int, *path: int) -> int:
    """An unrelated 64-bit seed for each ``path``, so that stages and trials draw independent numbers."""
    for step in (*path, 0):
        seed = (seed + _GOLDEN * (step + 1)) % 2**64
        for shift, multiplier in _MIXERS:
            seed = (seed ^ seed >> shift) * multiplier % 2**64
        seed ^= seed >> 31
    return seed


def random_bits(xp: ModuleType, count: int, seed: int, first: int = 0) -> Array:
    """The uint64 hashes of indices ``first`` to ``first + count``. The high bits are the best mixed."""
    bits = xp.arange(first, first + count, dtype=np.uint64)
    bits *= np.uint64(_GOLDEN)
    bits += np.uint64(derive_seed(seed))
    for shift, multiplier in _MIXERS:
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(multiplier)
    return bits


def random_uniform(xp: ModuleType, count: int, seed: int, first: int = 0) -> Array:
    """Float64 numbers, uniform in [0, 1)."""
    return (random_bits(xp, count, seed, first) >> np.uint64(11)).view(np.int64) * 2.0**-53
