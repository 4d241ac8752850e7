"""Sparse and dense products. A *panel* is a group of a block's vectors that are multiplied together."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from gpuspectral.backends.cpu.matrices import (
    CACHED_ENTRIES,
    FEW_ENTRIES,
    THREADED_ENTRIES,
    as_dense,
    as_operator,
    as_scipy,
    entry_rows,
    is_nearly_dense,
    take,
)
from gpuspectral.core.csr import Array, Csr, memoize
from gpuspectral.core.solver_types import NO_DIAGONALS, Diagonals
from gpuspectral.core.threads import make_even_spans, map_in_parallel

# With at least this many vectors, SciPy's block product is faster than a loop over the vectors, even though it needs
# two transposes.
WIDE_BLOCK = 6
# Dense products go over spans of columns that hold this many entries in all, and that are at least this wide.
SPAN_ENTRIES, LEAST_SPAN = 1 << 17, 2048
THREADED_PRODUCT = 150_000  # Panels run in parallel if the entries times a panel's vectors are at least this many.
THREADED_WIDTH = 4  # The number of panels is made even, for the threads, only if half the block has this many vectors.
# If the heaviest edge is this many times the lightest, the rounding of ``D x - A x`` can swamp a low eigenvalue. The
# product then sums differences along edges.
WIDE_WEIGHTS = 1e5
# A panel holds about this many bytes for each vertex. A wider panel would fall out of cache.
PANEL_BYTES = 96


def row_sums(csr: Csr) -> Array:
    return as_scipy(csr) @ np.ones(csr.n_columns)


def integer_sums(labels: Array, count: int, values: Array | None = None) -> Array:
    return np.bincount(labels, values, count).astype(np.float64, copy=False)


def product(csr: Csr, block: Array) -> Array:
    panels = split_into_panels(csr, len(block), block.dtype)
    if len(panels) == 1:
        return _multiply_panel(csr, block)
    out = np.empty((len(block), csr.n_rows), block.dtype)
    _run_panels(csr, lambda rows: np.copyto(out[rows], _multiply_panel(csr, block[rows])), panels)
    return out


def _multiply_panel(csr: Csr, panel: Array) -> Array:
    if is_nearly_dense(csr):
        dense, spans = (
            as_dense(csr, panel.dtype.type),
            make_even_spans(csr.n_rows, csr.n_entries // THREADED_ENTRIES + 1),
        )
        return np.concatenate(map_in_parallel(lambda span: dense[slice(*span)] @ panel.T, spans)).T.copy()
    if len(panel) == 1:
        return (as_operator(csr, panel.dtype.type) @ panel[0]).reshape(1, -1)
    return _transpose(as_scipy(csr, panel.dtype.type) @ _transpose(panel))


def _transpose(array: Array) -> Array:
    """A contiguous transpose, copied in pieces that stay in cache."""
    if array.size <= CACHED_ENTRIES:
        return np.ascontiguousarray(array.T)
    out = np.empty(array.shape[::-1], array.dtype)
    source, target = (array, out.T) if len(array) > len(out) else (array.T, out)
    step = CACHED_ENTRIES // (2 * source.shape[1]) + 1
    for first in range(0, len(source), step):
        target[first : first + step] = source[first : first + step]
    return out


def split_into_panels(csr: Csr, count: int, dtype: Any) -> list[slice]:
    """Split ``count`` vectors into panels of the width that SciPy multiplies fastest, for any number of threads."""
    if count == 1 or csr.n_entries < 2 * FEW_ENTRIES or is_nearly_dense(csr):
        return [slice(count)]
    n_panels = count
    if count >= WIDE_BLOCK:
        n_panels = -(-count * np.dtype(dtype).itemsize // PANEL_BYTES)
        if count >= 2 * THREADED_WIDTH:
            n_panels += n_panels % 2
    return [slice(*span) for span in make_even_spans(count, n_panels)]


def _run_panels(csr: Csr, task: Callable[[slice], object], panels: list[slice]) -> None:
    """Run ``task`` on each panel, in parallel if the product is large enough to gain from it."""
    if csr.n_entries * panels[0].stop >= THREADED_PRODUCT:
        map_in_parallel(task, panels)
    else:
        for rows in panels:
            task(rows)


@memoize
def _cast_degrees(adjacency: Csr, dtype: Any) -> Array:
    return adjacency.degrees.astype(dtype, copy=False)


def laplacian_product(
    adjacency: Csr, block: Array, diagonals: Diagonals = NO_DIAGONALS, out: Array | None = None
) -> Array:
    images = np.empty(block.shape, block.dtype) if out is None else out
    scale, shifts, values = diagonals.scale, diagonals.shifts, diagonals.values
    edges = (
        _build_edge_operators(adjacency)
        if block.dtype == np.float64 and not _is_full_and_even(adjacency, scale)
        else None
    )

    def multiply(rows: slice) -> None:
        vectors, image = block[rows], images[rows]
        _apply_laplacian(adjacency, vectors if scale is None else vectors * scale, edges, image)
        if scale is not None:
            image *= scale
        if shifts is not None:
            image += shifts * vectors
        if values is not None:
            subtract_scaled(image, values[rows], vectors)

    _run_panels(adjacency, multiply, split_into_panels(adjacency, len(block), block.dtype))
    return images


def _is_full_and_even(adjacency: Csr, scale: Array | None) -> bool:
    """Whether the matrix is nearly dense, and the scaled Laplacian's diagonal spans less than ``WIDE_WEIGHTS``.

    No row's rounding then stands out, and ``_build_edge_operators`` would cost as much as a hundred dense products.
    """
    if not is_nearly_dense(adjacency):
        return False
    diagonal = adjacency.degrees if scale is None else adjacency.degrees * scale * scale
    return bool(diagonal.max() / WIDE_WEIGHTS < diagonal[diagonal > 0].min())


def _apply_laplacian(adjacency: Csr, block: Array, edges: tuple[Any, Any] | None, out: Array) -> None:
    """Write ``L x`` for each vector to ``out``, through the ``edges`` operators if given, or else as ``D x - A x``."""
    if edges is not None:
        for vector, image in zip(block, out):
            image[:] = edges[1] @ (edges[0] @ vector)
    else:
        np.multiply(block, _cast_degrees(adjacency, block.dtype.type), out=out)
        out -= _multiply_panel(adjacency, block)


@memoize
def _build_edge_operators(adjacency: Csr) -> tuple[Any, Any] | None:
    """The incidence matrix ``B`` and ``Bᵀ W``, whose product is the Laplacian, or None if ``D x - A x`` is accurate.

    Where the weights span a wide range, ``D x - A x`` loses the light edges to rounding. Taking the differences along
    the edges first keeps them.
    """
    weights = adjacency.weights
    if weights is None or not len(weights) or weights.max() / WIDE_WEIGHTS < weights.min():
        return None
    rows = entry_rows(adjacency)
    upper = np.flatnonzero(rows < adjacency.neighbors)
    pattern = (np.stack([rows[upper], adjacency.neighbors[upper]], axis=1).ravel(), np.arange(0, 2 * len(upper) + 1, 2))
    signs, shape = np.tile([1.0, -1.0], len(upper)), (len(upper), adjacency.n_rows)
    return sp.csr_array((signs, *pattern), shape), sp.csr_array((signs * weights[upper].repeat(2), *pattern), shape).T


def quadratic_form(adjacency: Csr, block: Array) -> Array:
    rows = entry_rows(adjacency)

    def sum_span(first: int) -> Array:
        span, totals = slice(first, first + CACHED_ENTRIES), np.empty(len(block))
        here, there = rows[span].astype(np.intp), adjacency.neighbors[span].astype(np.intp)
        for index, vector in enumerate(block):
            gaps = take(vector, here)
            gaps -= take(vector, there)
            weighted = gaps if adjacency.weights is None else gaps * adjacency.weights[span]
            totals[index] = np.einsum("i,i", gaps, weighted)
        return totals

    return sum(map_in_parallel(sum_span, range(0, adjacency.n_entries, CACHED_ENTRIES)), np.zeros(len(block))) / 2


def gram(left: Array, right: Array) -> Array:
    terms = _map_columns(lambda span: left[:, span] @ right[:, span].T, left.shape[1], len(left) + len(right))
    return functools.reduce(np.add, terms)


def row_dots(left: Array, right: Array) -> Array:
    return functools.reduce(
        np.add, _map_columns(lambda span: np.vecdot(left[:, span], right[:, span]), left.shape[1], 2)
    )


def _map_columns(function: Callable[[slice], Array], n: int, n_vectors: int) -> list[Array]:
    """Split ``n`` columns into spans that stay in cache, and return ``function`` of each, computed in parallel."""
    width = max(SPAN_ENTRIES // max(n_vectors, 1), LEAST_SPAN)
    if n <= width:
        return [function(slice(n))]
    spans = [slice(*span) for span in make_even_spans(n, -(-n // width))]
    return map_in_parallel(function, spans)


def subtract_scaled(block: Array, factors: Array, others: Array) -> None:
    height = max(CACHED_ENTRIES // block.shape[1], 1)
    for first in range(0, len(block), height):
        rows = slice(first, first + height)
        block[rows] -= factors[rows, None] * (others if len(others) == 1 else others[rows])


def combine(coefficients: Array, block: Array, in_place: bool = False) -> Array:
    if len(block) == 1 and not in_place:  # BLAS is slow at outer products.
        return coefficients * block
    out = block[: len(coefficients)] if in_place else np.empty((len(coefficients), block.shape[1]), block.dtype)
    _map_columns(
        lambda span: np.matmul(coefficients, block[:, span], out=out[:, span]), block.shape[1], len(block) + len(out)
    )
    return out
