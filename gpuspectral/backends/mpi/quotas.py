"""Dividing each part's weight limits into a quota for each rank.

If every rank's moves stay within its quotas, the moves of all ranks together keep the true limits. A part's *room* is
the weight that it may still gain, and its *spare* weight is what it may still lose.
"""

from typing import NamedTuple

import numpy as np

from gpuspectral.backends.mpi.communicator import Communicator
from gpuspectral.core.partition_types import PartLimits

FAINT_CLAIM = 0.01  # A rank with no vertex in a part still gets this fraction of an average rank's share of its room.
# A rank that must move weight out of some parts is given this many times that weight as room in the other parts, if
# they have enough.
RESERVE = 1.5
# A price is a gain or loss of cut per unit of weight. Prices are compared in a histogram on a logarithmic scale, which
# is centred on the mean degree per unit of weight.
BUCKETS, BUCKETS_PER_DOUBLING = 48, 3
PASSES = 2  # Each further pass lets a part admit more, to replace the weight that left it in the pass before.


class Offers(NamedTuple):
    """Host arrays that describe the own vertices that may move. The last three are the results of ``rate_moves``."""

    weights: np.ndarray
    parts: np.ndarray
    targets: np.ndarray
    links: np.ndarray
    own_links: np.ndarray


def trade_room(ranks: Communicator, offers: Offers, room: np.ndarray, unit_price: float) -> np.ndarray:
    """Plan how much this rank's weight in each part should change, so that the best moves of all ranks can be made.

    A full part admits a vertex if evicting another vertex, on any rank, loses less than the newcomer gains. Without
    this, a network's dense core could not gather in one part while that part's leaves lie on other ranks.

    The ranks sum a histogram for each part, of the weight that wants to enter by its gain and of the weight that is
    present by its loss on eviction. The cheapest weight is refused or evicted until the part fits its ``room``.
    """
    k, movers = len(room), np.flatnonzero(offers.targets != offers.parts)
    weights, targets, gains = offers.weights[movers], offers.targets[movers], (offers.links - offers.own_links)[movers]

    def find_slots(parts: np.ndarray, prices: np.ndarray) -> np.ndarray:
        """The index of each part and price in the flattened ``(k, BUCKETS)`` histogram."""
        doublings = np.log2(np.maximum(prices / unit_price, 2.0**-BUCKETS))
        buckets = (BUCKETS_PER_DOUBLING * doublings + BUCKETS // 2).clip(0, BUCKETS - 1)
        return parts * np.int64(BUCKETS) + buckets.astype(np.int64)

    entering, staying = (
        find_slots(targets, gains / weights),
        find_slots(offers.parts, offers.own_links / offers.weights),
    )
    bids, admitted = np.bincount(entering, weights, k * BUCKETS), np.zeros(len(movers))
    for _ in range(PASSES):
        left = np.bincount(staying[movers], admitted, k * BUCKETS)
        asks = np.bincount(staying, offers.weights, k * BUCKETS) - left
        change = (bids - left).reshape(k, -1).sum(axis=1, keepdims=True)
        totals = ranks.sum(np.hstack([change, (bids + asks).reshape(k, -1)]))
        excess, present = totals[:, :1] - room[:, None], totals[:, 1:]
        refused = ((excess - present.cumsum(axis=1) + present) / np.maximum(present, 1e-9)).clip(0, 1).ravel()
        admitted = weights * (1 - refused[entering])
    left = np.bincount(staying[movers], admitted, k * BUCKETS)
    evicted = refused * (np.bincount(staying, offers.weights, k * BUCKETS) - left)
    return np.round((bids * (1 - refused) - left - evicted).reshape(k, -1).sum(axis=1))


def share_limits(limits: PartLimits, held: np.ndarray, changes: np.ndarray, rank: int, offset: float) -> PartLimits:
    """This rank's quotas: the least and the most by which it may change each part's weight.

    ``held`` has the weight that each rank holds in each part, and ``changes`` the changes planned by ``trade_room``.
    Both have a row for each rank. A part's excess, room and spare weight are divided in proportion to how much of the
    part each rank holds, except that room is first reserved for the ranks that must shed weight. All ranks round with
    the same ``offset``, between 0 and 1, so their whole-number portions add up to the total.
    """
    planned = np.maximum(held + changes, 0)
    totals = (held + changes).sum(axis=0)
    room, spare = limits.compute_remaining_capacity(totals), totals - limits.lower
    holdings = planned / np.maximum(totals, 1)
    claims = holdings + FAINT_CLAIM / len(held)
    burdens = np.maximum((holdings * np.maximum(-room, 0) - changes).sum(axis=1, keepdims=True), 0)
    burden = burdens.sum(axis=0)
    reserved = np.minimum(RESERVE * burden / np.maximum(np.maximum(room, 0).sum(axis=0), 1), 1)
    needs = reserved * burdens / np.maximum(burden, 1e-9) + (1 - reserved) * claims

    def apportion(amounts: np.ndarray, shares: np.ndarray) -> np.ndarray:
        bounds = np.insert(shares.cumsum(axis=0), 0, 0, axis=0)
        ends = np.floor(amounts * (bounds[rank : rank + 2] / bounds[-1]) + offset)
        return ends[1] - ends[0]

    lower = changes[rank] - apportion(spare, np.where(spare < 0, needs, claims))
    upper = changes[rank] + apportion(room, np.where(room < 0, holdings, needs))
    return PartLimits(np.minimum(lower, upper), upper)
