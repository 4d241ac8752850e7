"""The passes of a sweep cut."""

import cupy
import numpy as np

from gpuspectral.backends.cuda.launch import CHUNK, WARP, launch, load_kernel
from gpuspectral.backends.cuda.rows import get_weight_type, schedule_of
from gpuspectral.core.csr import Array, Csr


def sort_order(values: Array) -> Array:
    return cupy.argsort(values + 0.0)  # Adding 0.0 turns -0.0 into 0.0, so that the two tie.


def cut_changes(adjacency: Csr, order: Array) -> Array:
    ranks, out = cupy.empty(len(order), np.int32), cupy.empty(len(order))
    ranks[order] = cupy.arange(len(order), dtype=np.int32)
    schedule_of(adjacency).reduce(
        load_kernel("sweep", "cut_changes"), adjacency.neighbors, adjacency.weights, ranks, out
    )
    return out


def prefix_sums(values: Array) -> Array:
    return _scan(values, backward=False)


def score_prefixes(changes: Array, masses: Array, both_sides: bool, least_mass: float) -> tuple[Array, int]:
    count = len(changes) - 1
    sums = [_scan(values, backward) for values in (changes, masses) for backward in (False, True)]
    warps = -(-count // WARP)
    scores, best_scores, best_prefixes = cupy.empty(count), cupy.empty(warps), cupy.empty(warps, np.int32)
    options = (int(both_sides), float(least_mass))
    launch(load_kernel("sweep", "score_prefixes"), count, count, *sums, *options, scores, best_scores, best_prefixes)
    return scores, int(best_prefixes.take(best_scores.argmin()))


def external_weights(adjacency: Csr, labels: Array) -> Array:
    out, function = cupy.empty(adjacency.n_rows), load_kernel("totals", "external_weights", get_weight_type(adjacency))
    schedule_of(adjacency).reduce(function, adjacency.neighbors, adjacency.weights, labels, out)
    return out


def _scan(values: Array, backward: bool) -> Array:
    """The inclusive prefix sums of ``values``, added in a fixed order. With ``backward``, they are suffix sums."""
    n, chunks, totals = len(values), -(-len(values) // CHUNK), None
    if chunks > 1:
        sums = cupy.empty(chunks)
        launch(load_kernel("sweep", "chunk_sums"), WARP * chunks, n, values, int(backward), sums)
        totals = prefix_sums(sums)
    out = cupy.empty(n)
    launch(load_kernel("sweep", "scan_chunks"), WARP * chunks, n, values, int(backward), totals, out)
    return out
