"""Sums and numbering over groups of vertices with the same label. All results are bitwise reproducible."""

import numpy as np

from gpuspectral.core.csr import Array, Csr, backend_of


def membership(labels: Array, count: int) -> Csr:
    """The ``(count, n)`` pattern whose row ``g`` lists the vertices labelled ``g``, in ascending order."""
    return backend_of(labels).membership(labels, count)


def sum_members(members: Csr, values: Array) -> Array:
    """The sum of ``values`` over each row of a ``membership``."""
    return members.backend.product(members, values.reshape(1, -1))[0]


def sum_groups(labels: Array, count: int, values: Array) -> Array:
    """The sum of float64 ``values`` in each group."""
    return sum_members(membership(labels, count), values)


def integer_sums(labels: Array, count: int, values: Array | None = None) -> Array:
    """A faster ``sum_groups`` for integer values. Without ``values``, it counts the members of each group."""
    return backend_of(labels).integer_sums(labels, count, values)


def number_labels(labels: Array) -> tuple[Array, int]:
    """Renumber the labels from 0 without gaps, and also return their count. Each must be below ``len(labels)``."""
    xp = backend_of(labels).xp
    is_used = xp.zeros(len(labels), bool)
    is_used[labels] = True
    numbers = xp.cumsum(is_used, dtype=np.int32)
    return (numbers - 1).take(labels), int(numbers[-1])


def sort_stably(labels: Array) -> Array:
    """Return the stable argsort of int32 ``labels``. It is faster to sort keys that pack each label with its index."""
    xp = backend_of(labels).xp
    return xp.sort((labels.astype(np.int64) << 32) + xp.arange(len(labels))) & 0xFFFFFFFF
