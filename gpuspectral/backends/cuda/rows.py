"""Sharing a matrix's rows among threads: the host side of ``kernels/rows.cuh``."""

import math
from dataclasses import dataclass
from typing import Any

import cupy
import numpy as np

from gpuspectral.backends.cuda.launch import CHUNK, WARP, launch, load_kernel, shape_tile_grid
from gpuspectral.core.csr import Array, Csr, memoize, memoize_by_pattern

# Short rows get as many lanes as possible, provided that each lane keeps at least this many entries of an average row.
# Each thread then has several loads in flight, and the loads of neighbouring lanes still coalesce.
ENTRIES_PER_LANE = 3
# If no row is more than this many times as long as the limit for short rows, and the average row is well below that
# limit, all rows are treated as short. That saves listing the long ones.
MILD_OUTLIER = 4
PARTIAL_DOUBLES = 4  # The size of a partial result in ``kernels/rows.cuh``, in doubles.
# A thread carries up to this many vectors, which share one reading of the matrix. More would need too many registers.
MAX_TILE = 4


@dataclass(frozen=True)
class Schedule:
    """How a matrix's rows are divided among threads: the lanes for each short row, and the chunks of the long rows."""

    offsets: Array
    lane_bits: int
    longest_short_row: int
    chunk_rows: Array | None = None
    chunk_numbers: Array | None = None
    has_split_rows: bool = False

    @property
    def n_chunks(self) -> int:
        return 0 if self.chunk_rows is None else len(self.chunk_rows)

    @property
    def threads(self) -> int:
        return WARP * self.n_chunks + ((len(self.offsets) - 1) << self.lane_bits)

    def visit(self, function: Any, *arguments: Any, tiles: int = 1) -> None:
        """Launch a kernel that uses ``for_rows``."""
        launch(function, self.threads, *self._list_parameters(), None, 0, *arguments, tiles=tiles)

    def visit_long(self, function: Any, *arguments: Any) -> None:
        """Launch a kernel that uses ``for_rows``, on the long rows alone."""
        launch(function, WARP * self.n_chunks, 0, *self._list_parameters()[1:], None, 0, *arguments)

    def reduce(self, function: Any, *arguments: Any, tiles: int = 1) -> None:
        """Launch a kernel that uses ``reduce_rows``."""
        partials = None
        if self.has_split_rows and tiles:
            partials = cupy.empty(PARTIAL_DOUBLES * self.n_chunks * math.prod(shape_tile_grid(tiles)))
        launch(function, self.threads, *self._list_parameters(), partials, 0, *arguments, tiles=tiles)
        if self.has_split_rows:
            launch(function, WARP * self.n_chunks, *self._list_parameters(), partials, 1, *arguments, tiles=tiles)

    def _list_parameters(self) -> tuple[Any, ...]:
        """The kernels' ``ROWS_PARAMETERS``, without the last two, ``partials`` and ``second_pass``."""
        sizes = (self.lane_bits, self.longest_short_row, self.n_chunks)
        return (
            len(self.offsets) - 1,
            *make_offset_arguments(self.offsets),
            *sizes,
            self.chunk_rows,
            self.chunk_numbers,
        )


def make_offset_arguments(offsets: Array) -> tuple[Array | None, Array | None]:
    """The kernels' ``narrow_offsets`` and ``wide_offsets``."""
    return (offsets, None) if offsets.dtype == np.int32 else (None, offsets)


def make_schedule(offsets: Array, n_entries: int, most_lane_bits: int = 5, longest: int | None = None) -> Schedule:
    """Choose the number of lanes for a short row, and cut the long rows into chunks.

    ``longest`` is the length of the longest row, if the caller knows it.
    """
    n_rows = max(len(offsets) - 1, 1)
    lane_bits = min(max((n_entries // (ENTRIES_PER_LANE * n_rows)).bit_length() - 1, 0), most_lane_bits)
    longest_short_row = max(WARP, WARP << lane_bits >> 1)
    if longest is None:
        longest = int((offsets[1:] - offsets[:-1]).max()) if n_entries else 0
    if longest <= longest_short_row:
        return Schedule(offsets, lane_bits, longest_short_row)
    if longest <= MILD_OUTLIER * longest_short_row <= CHUNK and 2 * n_entries <= longest_short_row * n_rows:
        return Schedule(offsets, lane_bits, MILD_OUTLIER * longest_short_row)
    lengths = offsets[1:] - offsets[:-1]
    long_rows = cupy.flatnonzero(lengths > longest_short_row)
    counts = (lengths.take(long_rows) - 1) // CHUNK + 1
    ends = cupy.cumsum(counts, dtype=np.int64)
    chunks = cupy.arange(int(ends[-1]))
    owners = cupy.searchsorted(ends, chunks, side="right")
    rows, numbers = long_rows.take(owners).astype(np.int32), (chunks - (ends - counts).take(owners)).astype(np.int32)
    return Schedule(offsets, lane_bits, longest_short_row, rows, numbers, len(chunks) > len(long_rows))


@memoize_by_pattern
def schedule_of(csr: Csr, most_lane_bits: int = 5) -> Schedule:
    return make_schedule(csr.offsets, csr.n_entries, most_lane_bits)


def get_weight_type(csr: Csr) -> Any:
    return np.float64 if csr.weights is None else csr.weights.dtype


@memoize
def cast_weights(csr: Csr, dtype: Any) -> Array | None:
    return None if csr.weights is None else csr.weights.astype(dtype, copy=False)


def choose_tiles(file: str, name: str, block: Array) -> tuple[Any, int]:
    """Load the kernel for ``block``'s precision and number of vectors, and return it with the number of tiles."""
    tile = len(block) if 1 <= len(block) <= 2 else MAX_TILE
    return load_kernel(file, name, block.dtype, tile), -(-len(block) // tile)


def multiply(file: str, name: str, csr: Csr, block: Array, *arguments: Any, out: Array | None = None) -> Array:
    """Run a kernel built on ``weighted_row_sums``, with one output vector for each vector of ``block``."""
    function, tiles = choose_tiles(file, name, block)
    out = cupy.empty((len(block), csr.n_rows), block.dtype) if out is None else out
    matrix = (csr.neighbors, cast_weights(csr, block.dtype), len(block))
    schedule_of(csr).reduce(function, *matrix, *arguments, out, tiles=tiles)
    return out
