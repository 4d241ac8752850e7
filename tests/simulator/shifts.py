"""Makes kernels see a small matrix as the last rows of one with billions of entries.

A launch that is given the matrix's 64-bit offsets gets them shifted up, and its per-entry arrays shifted down by as
many elements. A correct kernel then touches the same memory as before, while one that keeps an entry's index in 32 bits
makes an illegal access. Host code sees the arrays as they are.
"""

import contextlib
import struct
from collections import Counter

import numpy as np

from .arrays import ndarray

_active = []


class Shift:
    """One `shifted_offsets` block. `launches` counts the launches that it has shifted, by kernel."""

    def __init__(self, offsets, amount, except_kernels):
        self.offsets = offsets
        self.amount = amount
        self.except_kernels = except_kernels
        self.shifted = offsets.astype(np.int64) + amount
        self.launches = Counter()

    def is_offsets(self, values):
        return values.dtype == np.int64 and np.array_equal(values, self.offsets)

    def apply(self, name, arguments, cells):
        """Rewrite the argument `cells` of a launch, if one of its `arguments` is the offsets."""
        arrays = {position: array for position, array in enumerate(arguments) if type(array) is ndarray}
        offsets_at = {position for position, array in arrays.items() if self.is_offsets(array._values)}
        if not offsets_at or name in self.except_kernels:
            return
        self.launches[name] += 1
        for position, array in arrays.items():
            if position in offsets_at:
                cells[position] = struct.pack("Q", self.shifted.ctypes.data)
            elif array.shape == (self.offsets[-1],):
                cells[position] = struct.pack("Q", (array._address() - self.amount * array.itemsize) % 2**64)


@contextlib.contextmanager
def shifted_offsets(offsets, amount, except_kernels=()):
    """Shift by `amount` entries every launch that is given an int64 array equal to the host array `offsets`.

    In such a launch, every one-dimensional array with one element for each entry is taken to be indexed by the offsets.
    Name in `except_kernels` any kernel of which that is not true.
    """
    n_rows, n_entries = len(offsets) - 1, offsets[-1]
    if n_entries <= n_rows + 1:
        raise ValueError("the matrix needs more entries than offsets, so that its per-entry arrays can be told apart")
    shift = Shift(offsets, amount, except_kernels)
    _active.append(shift)
    try:
        yield shift
    finally:
        _active.remove(shift)


def current_shift():
    """The innermost active `Shift`, or None."""
    return _active[-1] if _active else None
