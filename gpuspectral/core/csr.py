"""The sparse matrix that every step works on."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from gpuspectral.core.ranks import ALONE, Ranks

if TYPE_CHECKING:
    from gpuspectral.backends.protocol import Backend

Array = Any  # a NumPy or a CuPy array
Function = TypeVar("Function", bound=Callable[..., Any])
MAX_INT32 = 2**31 - 1
STAYS_PUT: dict[str, bool] = {"stays_put": True}  # metadata for a field that ``Device.put`` leaves where it is


def backend_of(array: Array) -> Backend:
    """The backend whose memory holds ``array``."""
    return _import_backend("cpu" if isinstance(array, np.ndarray | np.generic) else "cuda")


@functools.cache
def _import_backend(name: str) -> Backend:
    return cast("Backend", importlib.import_module(f"gpuspectral.backends.{name}"))


def number_roots(roots: Array) -> tuple[Array, int]:
    """Turn each item's root into a group label from 0, and count the groups. A root is its own root."""
    xp = backend_of(roots).xp
    numbers = xp.cumsum(roots == xp.arange(len(roots), dtype=np.int32), dtype=np.int32)
    return (numbers - 1).take(roots), int(numbers[-1])


def choose_offset_type(n_entries: int) -> type[np.integer]:
    return np.int32 if n_entries <= MAX_INT32 else np.int64


@dataclass(frozen=True, eq=False, repr=False)
class Csr:
    """Compressed sparse rows, never changed once built. All arrays are contiguous.

    A graph's adjacency is symmetric, with positive weights, no diagonal and no repeated entry. Only the adjacency of
    a public ``Graph`` is sure to have sorted rows, so no step may depend on the order within a row.
    """

    offsets: Array  # int32, or int64 where there are too many entries
    neighbors: Array  # int32
    weights: Array | None = None  # float64 or float32; None when every weight is 1
    width: int | None = None  # the number of columns; None marks an adjacency
    memo: dict[Hashable, Any] = field(default_factory=dict, init=False)
    # cached results that depend only on the sparsity pattern, and not on the weights
    pattern_memo: dict[Hashable, Any] = field(default_factory=dict, init=False)

    @property
    def n_rows(self) -> int:
        return len(self.offsets) - 1

    @property
    def n_columns(self) -> int:
        return self.n_rows if self.width is None else self.width

    @property
    def n_entries(self) -> int:
        return len(self.neighbors)

    @property
    def ranks(self) -> Ranks:
        """The processes that share this matrix.

        This member and those that follow, up to ``gather``, are trivial on one process.
        ``backends.mpi.rows.DistributedCsr`` overrides them.
        """
        return ALONE

    @property
    def first_row(self) -> int:
        return 0

    @property
    def all_rows(self) -> int:
        """The number of rows on all ranks together."""
        return self.n_rows

    @property
    def all_entries(self) -> int:
        return self.n_entries

    @property
    def own_rows(self) -> Csr:
        """These rows as a matrix that is not shared."""
        return self

    @property
    def is_small(self) -> bool:
        """Whether this is a shared matrix that is small enough to be copied to every rank."""
        return False

    def extend(self, values: Array, axis: int = 0) -> Array:
        """The halo exchange: append the ghosts' values to ``values``, which has one for each own row along ``axis``."""
        return values

    def gather(self) -> Csr:
        """The whole matrix, with the rows of all ranks."""
        return self

    @functools.cached_property
    def backend(self) -> Backend:
        return backend_of(self.offsets)

    @functools.cached_property
    def row_lengths(self) -> Array:
        return self.offsets[1:] - self.offsets[:-1]

    @functools.cached_property
    def degrees(self) -> Array:
        """Row sums, in float64."""
        return self.row_lengths.astype(np.float64) if self.weights is None else self.backend.row_sums(self)

    def with_weights(self, weights: Array | None) -> Csr:
        """A matrix with the same sparsity pattern and other weights. It shares ``pattern_memo``, but not ``memo``."""
        other = Csr(self.offsets, self.neighbors, weights, self.width)
        object.__setattr__(other, "pattern_memo", self.pattern_memo)
        return other

    def __reduce__(self) -> tuple[Any, ...]:
        return Csr, (self.offsets, self.neighbors, self.weights, self.width)

    def weights_at(self, entries: Array) -> Array:
        return self.backend.xp.ones(entries.shape) if self.weights is None else self.weights[entries]


def memoize(function: Function, memo: str = "memo") -> Function:
    """Cache each result of ``function(csr, *arguments)`` on ``csr``, for as long as ``csr`` lives."""

    @functools.wraps(function)
    def lookup(csr: Csr, *arguments: Hashable) -> Any:
        key, known = (function, *arguments), getattr(csr, memo)
        if key not in known:
            known[key] = function(csr, *arguments)
        return known[key]

    return cast(Function, lookup)


def memoize_by_pattern(function: Function) -> Function:
    """``memoize``, for a function that does not look at the weights."""
    return memoize(function, "pattern_memo")
