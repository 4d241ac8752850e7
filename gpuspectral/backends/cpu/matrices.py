"""Conversions between a ``Csr`` and the SciPy or dense forms in which it is multiplied."""

import itertools
from typing import Any

import numpy as np
import scipy.sparse as sp

from gpuspectral.core.csr import Array, Csr, choose_offset_type, memoize, memoize_by_pattern
from gpuspectral.core.threads import count_threads, make_balanced_spans, map_in_parallel

# On short rows of mixed length, CSR's inner loop mispredicts a branch per row; a loop over entries is twice as fast.
SHORT_ROW = 16
# Below this many entries a product costs less than preparing a second form of the matrix.
FEW_ENTRIES = 4000
# An unweighted matrix with more entries than this is multiplied in bands that share one array of ones, to save memory.
MANY_ENTRIES = 1 << 22
THREADED_ENTRIES = 500_000  # A product is shared among threads if each gets this many entries.
FULL_SHARE = 0.2  # A large matrix with more than this share of nonzero entries is multiplied as a dense one.
LEAST_SINGLE = 1e-30  # Products with smaller float32 weights would be subnormal, which is very slow.
CACHED_ENTRIES = 1 << 16  # Loops take this many entries at a time, so that their temporary arrays stay in cache.


def take(values: Array, indices: Array) -> Array:
    """``values[indices]``, by NumPy's fastest loop. An index out of range wraps around silently."""
    return values.take(indices, mode="wrap")


@memoize_by_pattern
def entry_rows(csr: Csr) -> Array:
    return np.repeat(np.arange(csr.n_rows, dtype=np.int32), csr.row_lengths)


@memoize
def as_scipy(csr: Csr, dtype: Any = np.float64) -> Any:
    """A CSR array that shares the index arrays, and so must not be changed."""
    weights = np.ones(csr.n_entries, dtype) if csr.weights is None else csr.weights.astype(dtype, copy=False)
    return sp.csr_array((weights, csr.neighbors, csr.offsets), shape=(csr.n_rows, csr.n_columns))


@memoize
def as_operator(csr: Csr, dtype: Any) -> Any:
    """The form of the matrix that multiplies one vector fastest."""
    by_entry = FEW_ENTRIES < csr.n_entries < SHORT_ROW * csr.n_rows
    n_bands = min(csr.n_entries // THREADED_ENTRIES, count_threads())
    if csr.weights is None and csr.n_entries > MANY_ENTRIES and (dtype == np.float64 or not by_entry):
        rows = find_band_bounds(csr, 4 * CACHED_ENTRIES)
        # The bands share one array of ones, which saves most of the memory.
        ones = np.ones(np.diff(csr.offsets[rows]).max(), dtype)
        return _Bands([_cut_row_band(csr, *span, ones) for span in itertools.pairwise(rows)])
    matrix = as_scipy(csr, dtype)
    if not by_entry and n_bands > 1:
        spans = make_balanced_spans(csr.offsets, n_bands)
        return _Bands([_cut_row_band(csr, first, last, matrix.data[csr.offsets[first] :]) for first, last in spans])
    if not by_entry:
        return matrix
    if csr.width is not None:
        return sp.coo_array((matrix.data, (entry_rows(csr), csr.neighbors)), shape=matrix.shape)
    # An adjacency equals its transpose, so use that. Consecutive entries then add to different outputs, and no addition
    # has to wait for the one before it.
    if n_bands > 1:
        return _Bands(
            map_in_parallel(
                lambda span: _cut_transposed_band(csr, *span, matrix.data), make_balanced_spans(csr.offsets, n_bands)
            )
        )
    return sp.coo_array((matrix.data, (csr.neighbors, entry_rows(csr))), shape=matrix.shape)


def is_nearly_dense(csr: Csr) -> bool:
    """Whether the matrix is large and dense enough to be multiplied as a dense array."""
    return csr.n_entries > max(FULL_SHARE * csr.n_rows * csr.n_columns, CACHED_ENTRIES)


@memoize
def as_dense(csr: Csr, dtype: Any) -> Array:
    if dtype == np.float64:
        return as_scipy(csr).toarray()
    dense = as_dense(csr, np.float64).astype(dtype)
    dense[dense < LEAST_SINGLE] = 0
    return dense


def find_band_bounds(csr: Csr, entries: int) -> Array:
    """Split the rows into bands of about ``entries`` entries. Returns each band's first row, then the row count."""
    if csr.n_entries <= entries:
        return np.array([0, csr.n_rows])
    return np.unique(np.append(np.searchsorted(csr.offsets, np.arange(0, csr.n_entries, entries)), csr.n_rows))


def _cut_row_band(csr: Csr, first: int, last: int, values: Array) -> Any:
    """The rows from ``first`` to ``last`` as a SciPy CSR array, whose data is a view of the start of ``values``."""
    offsets = csr.offsets[first : last + 1]
    # The arrays are assigned afterwards, since SciPy's constructor would copy them.
    band = sp.csr_array((last - first, csr.n_columns), dtype=values.dtype)
    band.indptr, band.indices = (offsets - offsets[0]).astype(np.int32), csr.neighbors[offsets[0] : offsets[-1]]
    band.data = values[: len(band.indices)]
    return band


def _cut_transposed_band(adjacency: Csr, first: int, last: int, values: Array) -> Any:
    """The rows from ``first`` to ``last`` of a symmetric matrix, as a COO array whose entries are sorted by column."""
    entries = np.flatnonzero((adjacency.neighbors >= first) & (adjacency.neighbors < last))
    coordinates = take(adjacency.neighbors, entries) - np.int32(first), take(entry_rows(adjacency), entries)
    return sp.coo_array((take(values, entries), coordinates), shape=(last - first, adjacency.n_rows))


class _Bands:
    """A matrix as bands of rows, which threads multiply in parallel. The result does not depend on the split."""

    def __init__(self, bands: list[Any]) -> None:
        self.bands = bands

    def __matmul__(self, vector: Array) -> Array:
        return np.concatenate(map_in_parallel(lambda band: band @ vector, self.bands))


def from_scipy(matrix: Any, *, weighted: bool = True, width: int | None = None) -> Csr:
    return Csr(
        matrix.indptr.astype(choose_offset_type(matrix.nnz), copy=False),
        matrix.indices.astype(np.int32, copy=False),
        matrix.data if weighted else None,
        width,
    )
