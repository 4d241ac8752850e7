"""Sparse and dense products."""

import cupy

from gpuspectral.backends.cuda.launch import THREADS, count_blocks, launch, load_kernel
from gpuspectral.backends.cuda.rows import MAX_TILE, choose_tiles, get_weight_type, multiply, schedule_of
from gpuspectral.core.csr import Array, Csr
from gpuspectral.core.solver_types import NO_DIAGONALS, Diagonals

# If both operands have more than this many vectors, cuBLAS can fill its tiles, and is used instead of our kernels.
FEW_VECTORS = 16
# A reduction uses at most this many thread blocks, which is enough to fill a large GPU. The number is fixed so that
# sums are grouped, and thus rounded, in the same way on every GPU.
REDUCTION_BLOCKS = 1024
ENTRIES_PER_THREAD = 8
# Sums over few labels go to several copies of the totals, so that atomics do not queue on one address. There are at
# most MOST_COPIES of them, with at most SPREAD_CELLS cells in all.
SPREAD_CELLS, MOST_COPIES = 1 << 16, 256


def row_sums(csr: Csr) -> Array:
    out = cupy.empty(csr.n_rows)
    schedule_of(csr).reduce(load_kernel("totals", "row_sums", get_weight_type(csr)), csr.weights, out)
    return out


def integer_sums(labels: Array, count: int, values: Array | None = None) -> Array:
    copies = max(min(SPREAD_CELLS // count, MOST_COPIES, count_blocks(len(labels)) // MOST_COPIES), 1)
    out = cupy.zeros((copies, count))
    launch(load_kernel("totals", "integer_sums"), len(labels), len(labels), labels, values, count, copies, out)
    return out[0] if copies == 1 else out.sum(axis=0)


def product(csr: Csr, block: Array) -> Array:
    return multiply("products", "product", csr, block, csr.n_columns, cupy.ascontiguousarray(block))


def laplacian_product(
    adjacency: Csr, block: Array, diagonals: Diagonals = NO_DIAGONALS, out: Array | None = None
) -> Array:
    scale = diagonals.scale
    # Scaling the vectors first saves the kernel a gather from ``scale`` for each matrix entry.
    scaled = cupy.ascontiguousarray(block if scale is None else block * scale)
    terms = (scaled, scale, diagonals.shifts, diagonals.values)
    return multiply("products", "laplacian_product", adjacency, block, *terms, out=out)


def quadratic_form(adjacency: Csr, block: Array) -> Array:
    schedule, (function, tiles) = schedule_of(adjacency), choose_tiles("products", "quadratic_form", block)
    partials = cupy.empty((len(block), count_blocks(schedule.threads)))
    matrix = (adjacency.neighbors, adjacency.weights, len(block))
    schedule.visit(function, *matrix, cupy.ascontiguousarray(block), partials, tiles=tiles)
    return partials.sum(axis=1)


def gram(left: Array, right: Array) -> Array:
    if min(len(left), len(right)) > FEW_VECTORS:
        return left @ right.T
    n, slices = left.shape[1], _count_reduction_blocks(left.shape[1])
    partials = cupy.empty((len(left), len(right), slices), left.dtype)
    others = None if right is left else cupy.ascontiguousarray(right)
    operands = (len(left), cupy.ascontiguousarray(left), len(right), others)
    tiles = -(-len(left) // MAX_TILE) * -(-len(right) // MAX_TILE)
    launch(
        load_kernel("blocks", "gram", left.dtype, MAX_TILE), tiles * slices * THREADS, n, slices, *operands, partials
    )
    return partials.sum(axis=2)


def row_dots(left: Array, right: Array) -> Array:
    n, blocks = left.shape[1], _count_reduction_blocks(left.shape[1])
    partials = cupy.empty((len(left), blocks), left.dtype)
    operands = (len(left), cupy.ascontiguousarray(left), cupy.ascontiguousarray(right))
    launch(
        load_kernel("blocks", "row_dots", left.dtype, MAX_TILE),
        blocks * THREADS,
        n,
        *operands,
        partials,
        tiles=len(left),
    )
    return partials.sum(axis=1)


def subtract_scaled(block: Array, factors: Array, others: Array) -> None:
    n, function = block.shape[1], load_kernel("blocks", "subtract_scaled", block.dtype, MAX_TILE)
    operands = (factors, cupy.ascontiguousarray(others), n * (len(others) > 1), block)
    launch(function, n, n, len(block), *operands, tiles=len(block))


def combine(coefficients: Array, block: Array, in_place: bool = False) -> Array:
    (n_out, n_in), n = coefficients.shape, block.shape[1]
    if in_place and n_out <= 2 * MAX_TILE:
        function = load_kernel("blocks", "combine_in_place", block.dtype, MAX_TILE)
        launch(function, n, n, n_out, n_in, cupy.ascontiguousarray(coefficients), block)
        return block[:n_out]
    if in_place:
        block[:n_out] = combine(coefficients, block)
        return block[:n_out]
    if min(n_out, n_in) > FEW_VECTORS:
        return coefficients @ block
    out = cupy.empty((n_out, n), block.dtype)
    operands = (cupy.ascontiguousarray(coefficients), cupy.ascontiguousarray(block))
    launch(
        load_kernel("blocks", "combine", block.dtype, MAX_TILE),
        n,
        n,
        n_out,
        n_in,
        *operands,
        out,
        tiles=-(-n_out // MAX_TILE),
    )
    return out


def _count_reduction_blocks(n: int) -> int:
    return min(count_blocks(-(-n // ENTRIES_PER_THREAD)), REDUCTION_BLOCKS)
