"""Which reductions make CuPy 14.3 compile CUB's headers, for seconds each. The library must use none of them."""

import sys

import numpy as np

REDUCTIONS = {"all", "any", "argmax", "argmin", "count_nonzero", "max", "mean", "min", "prod", "sum"}


def refuse_compiling_cub(name, args, kwargs):
    """Raise if the library, and not a test, asked for such a reduction of the NumPy array `args[0]`."""
    if name not in REDUCTIONS or not isinstance(array := args[0], np.ndarray):
        return
    axis = kwargs.get("axis", args[1] if len(args) > 1 else None)
    if not _takes_adjacent_values(array, axis) or _is_shipped(name, array, axis, kwargs.get("dtype")):
        return
    frame = sys._getframe()
    while frame.f_globals["__name__"].startswith(__package__):
        frame = frame.f_back
    if frame.f_globals["__name__"].startswith("gpuspectral"):
        raise AssertionError(f"{name} of {array.dtype} along axis {axis} would compile CUB")


def _takes_adjacent_values(array, axis):
    """CuPy also spares runs of under about a thousand values, but what is short in a test is long for a user."""
    if axis is None or not array.flags.forc:
        return array.flags.forc
    return isinstance(axis, int) and axis % array.ndim == (array.ndim - 1) * array.flags.c_contiguous


def _is_shipped(name, array, axis, dtype):
    """Whether CuPy's wheel holds the reduction compiled."""
    if name in ("all", "any", "count_nonzero") or array.dtype == bool:
        return False
    if name in ("argmax", "argmin"):
        return axis is None or array.ndim == 1
    if name in ("max", "min"):
        return True
    is_wide = array.dtype.kind in "fc" or (name != "mean" and array.itemsize == 8)
    return is_wide and dtype in (None, array.dtype)
