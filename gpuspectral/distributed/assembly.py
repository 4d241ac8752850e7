"""Building each rank's rows of a shared adjacency from unchecked edges that may lie on any rank."""

from typing import Any

import numpy as np

from gpuspectral.backends.devices import CPU
from gpuspectral.backends.mpi.communicator import Communicator
from gpuspectral.backends.mpi.lookup import Lookup, number_locally
from gpuspectral.backends.mpi.merging import extract_own_share
from gpuspectral.backends.mpi.rows import DistributedCsr
from gpuspectral.backends.mpi.steps import DistributedBackend
from gpuspectral.errors import GraphError
from gpuspectral.graphs.validation import MAX_VERTICES, Entries, build_adjacency, check_numbers, check_vertex_weights


def assemble(
    ranks: Communicator,
    starts: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
    values: np.ndarray | None,
    weights: bool | str = True,
    symmetrize: str = "max",
) -> DistributedCsr:
    """Send each edge to the ranks that own its ends, and build this rank's rows from the edges that arrive.

    Rank ``r`` owns the vertices from ``starts[r]`` up to ``starts[r + 1]``. The entries are checked and combined by the
    same code as on a single process.
    """
    first, end = starts[ranks.rank : ranks.rank + 2].tolist()
    if not starts[-1]:
        raise GraphError("the graph is empty: it has no vertices")
    if np.diff(starts).max() > MAX_VERTICES // 2:
        raise GraphError(f"a rank would have {np.diff(starts).max():,} vertices; the limit is {MAX_VERTICES // 2:,}")
    if values is not None and values.dtype.kind not in "biuf":
        raise GraphError(f"weights must be real numbers, not {values.dtype}")
    columns: list[np.ndarray] = [sources.astype(np.int64, copy=False), targets.astype(np.int64, copy=False)]
    if not ranks.all(values is None or not len(values)):
        columns.append(np.ones(len(sources)) if values is None else values.astype(np.float64, copy=False))
    sources, targets, *arrived = _send_to_both_ends(ranks, starts, columns)
    numbers, ghosts = number_locally(np.append(sources, targets), first, end - first)
    if first == end:  # A rank with no rows assembles one vertex, which is then dropped as a ghost.
        ghosts = np.zeros(1, np.int64)
    entries = Entries(
        end - first + len(ghosts),
        numbers[: len(sources)],
        numbers[len(sources) :],
        arrived[0] if arrived else None,
        locate=lambda index: f"entry ({sources[index]}, {targets[index]})",
        remedies=("the absolute values", "ones"),
    )
    return extract_own_share(ranks, starts, build_adjacency(entries, weights, symmetrize), ghosts, DistributedBackend)


def _send_to_both_ends(ranks: Communicator, starts: np.ndarray, columns: list[np.ndarray]) -> list[np.ndarray]:
    """Exchange edges so that each rank has all that touch its vertices. The first two ``columns`` are their ends."""
    first, end = starts[ranks.rank : ranks.rank + 2]
    sources, targets = columns[:2]
    has_source, has_target = ((ids >= first) & (ids < end) for ids in (sources, targets))
    to_source, to_target = np.flatnonzero(~has_source), np.flatnonzero(~has_target)
    to_target = to_target[
        starts.searchsorted(sources[to_target], "right") != starts.searchsorted(targets[to_target], "right")
    ]
    homes = Lookup(ranks, starts, np.append(sources[to_source], targets[to_target]))
    kept, sent = has_source | has_target, np.append(to_source, to_target)
    return [np.append(column[kept], homes.deliver(column[sent])) for column in columns]


def check_own_weights(adjacency: DistributedCsr, data: Any) -> np.ndarray | None:
    """Check the vertex weights of this rank's rows, and that all ranks have the same number of them per vertex."""
    ranks, first, n = adjacency.ranks, adjacency.first_row, adjacency.n_rows
    weights = None if data is None else CPU.put(check_numbers(data, "vertex_weights"))
    if weights is not None and (weights.dtype.kind not in "biuf" or weights.ndim not in (1, 2) or len(weights) != n):
        raise GraphError(
            f"vertex_weights must be {n} numbers on rank {ranks.rank}, one per row, "
            f"not {weights.dtype} of shape {weights.shape}"
        )
    counts = set(ranks.gather_objects(None if not n else 0 if weights is None else weights.size // n)) - {None}
    if len(counts) > 1:
        raise GraphError(f"the ranks differ in the number of weights per vertex: {sorted(counts)}")
    if not (count := counts.pop()):
        return None
    table = np.zeros((0, count)) if weights is None else weights.reshape(n, count)
    if not ranks.max(float(table.any())):
        raise GraphError("vertex weights must not all be zero")
    try:  # One rank's weights may all be zero, which the check would refuse, so a row of ones is added for it.
        checked = check_vertex_weights(np.vstack([table, np.ones(count)]), n + 1, CPU)
    except GraphError as error:
        raise GraphError(f"among the rows from {first} on, {error}") from None
    assert checked is not None
    return checked[:n]
