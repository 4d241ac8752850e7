"""Distributing indivisible items over bins so as to balance their weights, ignoring edges."""

import heapq

import numpy as np

from gpuspectral.core.csr import Array, backend_of

# This many of the heaviest items are placed one by one, on the host. The rest are light enough to be placed in one
# step.
ONE_BY_ONE = 1024


def pack_bins(masses: Array, shares: np.ndarray, one_by_one: int = ONE_BY_ONE) -> Array:
    """Return a bin for each item, so that the bins' total ``masses`` are about proportional to ``shares``.

    This is the greedy longest-processing-time rule: heaviest first, each item goes to the bin that is furthest below
    its target. After ``one_by_one`` items, and at least one per bin, the rest are placed together by prefix sums.
    """
    backend, xp = backend_of(masses), backend_of(masses).xp
    order, count = backend.sort_order(-masses), max(one_by_one, len(shares))
    head, tail = order[:count], order[count:]
    surpluses = sorted(
        (-room, index) for index, room in enumerate((shares / shares.sum() * float(masses.sum())).tolist())
    )
    choices = []
    for mass in backend.to_host(masses.take(head)).tolist():
        surplus, index = surpluses[0]
        heapq.heapreplace(surpluses, (surplus + mass, index))
        choices.append(index)
    bins = xp.empty(len(masses), np.int32)
    bins[head] = backend.to_device(np.array(choices, np.int32))
    if len(tail):  # Lay the bins' free capacities end to end. Each item goes where its midpoint falls.
        surplus, indices = np.array(sorted(surpluses)).T
        ends, middles = np.maximum(-surplus, 0).cumsum(), backend.prefix_sums(masses.take(tail)) - masses.take(tail) / 2
        places = xp.searchsorted(backend.to_device(ends[:-1]), middles)
        bins[tail] = backend.to_device(indices.astype(np.int32)).take(places)
    return bins
