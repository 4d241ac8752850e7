"""Sorting the entries within each row and merging repeats: the host side of ``kernels/sorting.cu``."""

from dataclasses import dataclass

import cupy
import numpy as np

from gpuspectral.backends.cuda.launch import WARP, launch, load_kernel
from gpuspectral.backends.cuda.rows import make_schedule
from gpuspectral.core.csr import Array, Csr, choose_offset_type

# At most four lanes share a row, which limits the first sorted runs to 64 entries, or to ``MILD_OUTLIER`` times that.
# They must be short, since ranking within a run takes quadratic time.
SORT_LANE_BITS = 2
LONGEST_SERIAL_RUN = 256  # One thread sums up to this many repeats of an entry. More are summed by warps.


@dataclass
class Buckets:
    """Matrix entries, grouped by row. The methods replace the arrays, so that each old one is freed early."""

    offsets: Array  # int64
    keys: Array  # uint32
    values: Array | None
    longest: int  # No row has more entries than this.

    @staticmethod
    def allocate(counts: Array, weighted: bool) -> tuple["Buckets", Array]:
        """Allocate a bucket of ``counts[i + 1]`` entries for each row ``i``, and a cursor at the start of each."""
        cursors = cupy.cumsum(counts)
        total, longest = cupy.stack([cursors[-1], counts.max()]).get().tolist()
        values = cupy.empty(total) if weighted else None
        return Buckets(cursors.astype(np.int64), cupy.empty(total, np.uint32), values, longest), cursors

    def sort(self) -> None:
        """Sort each row by key and then by value, with a merge sort."""
        schedule = make_schedule(self.offsets, len(self.keys), SORT_LANE_BITS, self.longest)
        spare = (self.keys, self.values)
        self.keys, self.values = (None if array is None else cupy.empty_like(array) for array in spare)
        home = (self.keys, self.values)
        schedule.visit(load_kernel("sorting", "sort_runs"), *spare, *home)
        width = schedule.longest_short_row
        while width < self.longest:  # Merges come in pairs, so that every row ends up in the ``home`` buffers.
            schedule.visit_long(load_kernel("sorting", "merge_runs"), width, width, *home, *spare)
            schedule.visit_long(load_kernel("sorting", "merge_runs"), 2 * width, width, *spare, *home)
            width *= 4

    def merge(self, *, greatest: bool = False, ignored_bits: int = 0, count_repeats: bool = False) -> None:
        """Merge the entries of a sorted row whose keys are equal once the low ``ignored_bits`` are dropped.

        Their values are summed or, with ``greatest``, the largest is kept. With ``count_repeats``, entries that have no
        values get the number of merged entries as their value.
        """
        n_rows, n_entries = len(self.offsets) - 1, len(self.keys)
        n_words = n_entries // WARP + 1
        heads, counts = cupy.zeros(n_words, np.uint32), cupy.empty(n_words, np.int64)
        launch(load_kernel("sorting", "mark_rows"), n_rows, n_rows, self.offsets, heads)
        launch(
            load_kernel("sorting", "mark_keys"),
            n_words * WARP,
            n_entries,
            n_words,
            self.keys,
            ignored_bits,
            heads,
            counts,
        )
        totals = cupy.cumsum(counts)
        n_heads = int(totals[-1])
        starts = cupy.empty(n_heads + 1, np.int64) if self.values is not None or count_repeats else None
        old = (n_entries, n_rows, self.offsets, self.keys, ignored_bits, heads, totals)
        self.offsets, self.keys = cupy.empty_like(self.offsets), cupy.empty(n_heads, np.uint32)
        launch(load_kernel("sorting", "keep_heads"), max(n_entries, n_rows) + 1, *old, self.offsets, self.keys, starts)
        del old
        if starts is not None:
            self.values = _fold_runs(starts, self.values, greatest, self.longest)

    def as_adjacency(self) -> Csr:
        return Csr(
            self.offsets.astype(choose_offset_type(len(self.keys)), copy=False), self.keys.view(np.int32), self.values
        )


def _fold_runs(starts: Array, values: Array | None, greatest: bool, longest: int) -> Array:
    """Sum each run of ``values``, or take its maximum. Run ``i`` starts at ``starts[i]``, and None stands for ones."""
    n_runs = len(starts) - 1
    out, has_long = cupy.empty(n_runs), cupy.zeros(1, np.int32)
    launch(
        load_kernel("sorting", "fold_runs"),
        n_runs,
        n_runs,
        starts,
        values,
        int(greatest),
        LONGEST_SERIAL_RUN,
        out,
        has_long,
    )
    # A maximum combines at most two entries, one for each direction of an edge.
    may_have_long = not greatest and longest > LONGEST_SERIAL_RUN
    if values is not None and may_have_long and int(has_long[0]):
        runs = cupy.flatnonzero(starts[1:] - starts[:-1] > LONGEST_SERIAL_RUN)
        lengths = starts.take(runs + 1) - starts.take(runs)
        offsets = cupy.concatenate([cupy.zeros(1, np.int64), cupy.cumsum(lengths)])
        places = cupy.arange(int(offsets[-1]))
        entries = places + (starts.take(runs) - offsets[:-1]).take(cupy.searchsorted(offsets[1:], places, side="right"))
        sums = cupy.empty(len(runs))
        make_schedule(offsets, len(entries)).reduce(load_kernel("totals", "row_sums"), values.take(entries), sums)
        out[runs] = sums
    return out
