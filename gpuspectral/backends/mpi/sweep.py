"""Sorting the values of all ranks by a sample sort, and the sweep cut that builds on it."""

import numpy as np

from gpuspectral.backends.mpi.communicator import Communicator
from gpuspectral.backends.mpi.lookup import Lookup, split_evenly
from gpuspectral.backends.mpi.rows import DistributedCsr
from gpuspectral.core.csr import Array

# Each rank contributes this many samples times the number of ranks, so that all get about equally many values to sort.
SAMPLES = 16


def sort_places(ranks: Communicator, values: np.ndarray) -> np.ndarray:
    """The index that each own value would have after a stable sort of all ranks' values."""
    ids = ranks.compute_starts(len(values))[ranks.rank] + np.arange(len(values))
    keys = values + 1j * ids  # Complex numbers sort by their real parts first, so the ids break ties.
    route = _route_to_sorters(ranks, keys)
    arrived = route.deliver(values)  # They arrive in the order of their ids.
    places = np.empty(len(arrived), np.int64)
    places[np.argsort(arrived, kind="stable")] = ranks.compute_starts(len(arrived))[ranks.rank] + np.arange(
        len(arrived)
    )
    return route.answer(places)


def number_distinct(ranks: Communicator, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct values of all ranks in ascending order.

    Returns the number of each own value, and this rank's slice of the sorted distinct values, which are split evenly.
    """
    own, places = np.unique(values, return_inverse=True)
    route = _route_to_sorters(ranks, own)
    distinct, numbers = np.unique(route.deliver(own), return_inverse=True)
    starts = ranks.compute_starts(len(distinct))
    wanted = np.arange(*split_evenly(int(starts[-1]), ranks.size)[ranks.rank : ranks.rank + 2])
    return route.answer(starts[ranks.rank] + numbers)[places], Lookup(ranks, starts, wanted).fetch(distinct)


def _route_to_sorters(ranks: Communicator, keys: np.ndarray) -> Lookup:
    """Choose splitters from a sample, and return the plan that sends each key to the rank that sorts its range.

    At least one rank must have a key.
    """
    samples = np.sort(ranks.gather(keys[:: max(len(keys) // (SAMPLES * ranks.size), 1)]))
    sorters = samples[np.arange(1, ranks.size) * len(samples) // ranks.size].searchsorted(keys)
    return Lookup(ranks, np.arange(ranks.size + 1), sorters)


def sweep_stretch(adjacency: DistributedCsr, vector: Array, masses: Array) -> tuple[np.ndarray, Array, Array]:
    """Sort the vertices by ``vector``, and give each rank one consecutive stretch of that order to score.

    Returns each own vertex's index in the order, and the ``cut_changes`` and the masses along this rank's stretch.
    Those two arrays have an extra first item, the sum over all earlier stretches, and an extra last item, the sum over
    all later ones.
    """
    ranks, local, n = adjacency.ranks, adjacency.local, adjacency.n_rows
    places = sort_places(ranks, local.to_host(vector))
    order = local.sort_order(local.to_device(adjacency.extend(places).astype(np.float64)))
    changes = np.empty(len(order))
    changes[local.to_host(order)] = local.to_host(local.cut_changes(adjacency.padded, order))
    route, stretch = Lookup(ranks, adjacency.halo.starts, places), np.empty((n + 2, 2))
    stretch[1 + route.asked] = route.deliver(np.stack([changes[:n], local.to_host(masses)], axis=1))
    totals = ranks.stack(stretch[1:-1].sum(axis=0))
    stretch[0], stretch[-1] = totals[: ranks.rank].sum(axis=0), totals[ranks.rank + 1 :].sum(axis=0)
    return places, local.to_device(stretch[:, 0].copy()), local.to_device(stretch[:, 1].copy())
