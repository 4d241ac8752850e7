"""The passes of a sweep cut."""

import itertools
from collections.abc import Callable

import numpy as np

from gpuspectral.backends.cpu.matrices import CACHED_ENTRIES, find_band_bounds, take
from gpuspectral.core.arrays import make_sort_keys
from gpuspectral.core.csr import Array, Csr
from gpuspectral.core.threads import map_in_parallel


def sort_order(values: Array) -> Array:
    """Sort integer keys whose low bits are replaced by their positions, which is several times faster than ``argsort``.

    Values that differ only in the replaced bits are then put in order by a second, small sort.
    """
    bits, keys = len(values).bit_length(), make_sort_keys(values + 0.0)  # The sum turns -0.0 into 0.0.
    keys &= -1 << bits
    keys |= np.arange(len(keys))
    keys.sort()
    order = keys & ((1 << bits) - 1)
    keys >>= bits
    is_tied = np.zeros(len(keys) + 1, bool)
    np.equal(keys[1:], keys[:-1], out=is_tied[1:-1])
    tied = np.flatnonzero(is_tied[1:] | is_tied[:-1])  # These agree in the bits that were kept.
    order[tied] = order[tied][values[order[tied]].argsort(kind="stable")]
    return order


def cut_changes(adjacency: Csr, order: Array) -> Array:
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order), dtype=np.int32)
    return take(_sum_weighted_terms(adjacency, ranks, lambda here, there: np.sign(there - here)), order)


def prefix_sums(values: Array) -> Array:
    return values.cumsum()


def score_prefixes(changes: Array, masses: Array, both_sides: bool, least_mass: float) -> tuple[Array, int]:
    before = masses[:-1].cumsum()
    total = before[-1] + masses[-1]
    middle = int(before.searchsorted(total / 2, "right"))  # From here on, the suffix is the lighter side.
    lighter = np.concatenate([before[:middle], masses[:middle:-1].cumsum()[::-1]])
    cuts = np.concatenate([changes[:middle].cumsum(), -changes[:middle:-1].cumsum()[::-1]])
    np.maximum(cuts, 0, out=cuts)
    with np.errstate(all="ignore"):
        scores = cuts / lighter + cuts / (total - lighter) if both_sides else np.divide(cuts, lighter, out=cuts)
    scores[lighter == 0] = np.inf
    allowed = np.where(lighter >= least_mass, scores, np.inf) if least_mass else scores
    best = int(allowed.argmin())
    return scores, best if allowed[best] < np.inf else -1


def external_weights(adjacency: Csr, labels: Array) -> Array:
    return _sum_weighted_terms(adjacency, labels, np.not_equal)


def _sum_weighted_terms(adjacency: Csr, values: Array, term: Callable[[Array, Array], Array]) -> Array:
    """For each row, the sum over its entries of ``weight * term(values[row], values[neighbor])``."""
    sums = np.zeros(adjacency.n_rows)

    def sum_band(rows: tuple[int, int]) -> None:
        first, last = rows
        offsets = adjacency.offsets[first : last + 1]
        span, lengths = slice(offsets[0], offsets[-1]), offsets[1:] - offsets[:-1]
        terms = term(values[first:last].repeat(lengths), take(values, adjacency.neighbors[span]))
        if adjacency.weights is None:  # Integers lose nothing in a running sum, which is faster.
            running = np.zeros(len(terms) + 1, np.int32)
            np.cumsum(terms, dtype=np.int32, out=running[1:])
            sums[first:last] = np.diff(take(running, offsets - offsets[0]))
        else:
            filled = lengths.nonzero()[0]
            sums[first + filled] = np.add.reduceat(terms * adjacency.weights[span], offsets.take(filled) - offsets[0])

    map_in_parallel(sum_band, itertools.pairwise(find_band_bounds(adjacency, 2 * CACHED_ENTRIES)))
    return sums
