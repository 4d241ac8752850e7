"""Operations on arrays that are written once for NumPy and CuPy.

On first use, CuPy spends seconds compiling CUB's headers for ``any``, ``all``, any reduction of booleans, a sum that
widens its type, and ``argmax`` or ``argmin`` along rows. The reductions here are written so as to avoid those cases.
"""

import sys
from types import ModuleType
from typing import Any

import numpy as np

from gpuspectral.core.csr import Array
from gpuspectral.core.solver_types import Operator


def is_instance(value: object, module: str, name: str) -> bool:
    """``isinstance`` for a class of an optional library, without importing it. It is False if that is not imported."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_device_array(value: object) -> bool:
    return is_instance(value, "cupy", "ndarray")


def is_device_sparse(value: object) -> bool:
    return (sparse := sys.modules.get("cupyx.scipy.sparse")) is not None and sparse.issparse(value)


def any_of(mask: Array) -> bool:
    return bool(mask.size) and bool(mask.view(np.uint8).max())


def all_of(mask: Array) -> bool:
    return not mask.size or bool(mask.view(np.uint8).min())


def find_first(mask: Array) -> Array:
    """The position of the first true entry, or 0, as an array on the mask's device."""
    return mask.view(np.uint8).argmax()


def count_of(mask: Array) -> int:
    return int(mask.astype(np.int64).sum())


def reduce_last_axis(reduction: str, array: Array, **options: Any) -> Array:
    """The named reduction along the last of two or more axes. A trailing axis is added to keep CuPy from using CUB."""
    return getattr(array[..., None], reduction)(axis=-2, **options)[..., 0]


def make_sort_keys(values: Array) -> Array:
    """Integers of the same width that ascend as the float ``values`` do. It overwrites ``values``."""
    keys = values.view(f"i{values.itemsize}")
    # The bits of a negative float grow as it falls, so all but its sign are flipped.
    keys ^= (keys >> (8 * keys.itemsize - 1)) & keys.dtype.type(np.iinfo(keys.dtype).max)
    return keys


def as_linear_operator(linalg: ModuleType, xp: ModuleType, operator: Operator, n: int) -> Any:
    """Wrap ``operator``, which takes vectors as rows, in a ``linalg.LinearOperator``, which takes them as columns."""

    def apply(columns: Array) -> Array:
        return operator(xp.ascontiguousarray(columns.reshape(n, -1).T)).T.reshape(columns.shape)

    return linalg.LinearOperator((n, n), matvec=apply, matmat=apply, dtype=np.float64)
