"""The local moves of modularity clustering: each vertex in a queue joins the community that suits it best."""

from typing import NamedTuple

import numpy as np

from gpuspectral.backends.cpu.jit.compiler import entry_point, uint32, uint64
from gpuspectral.backends.cpu.jit.graph import HostGraph, entries_of, hash_to_uniform, weight_at

COMMUNITY = np.dtype([("weight", "f8"), ("link", "f8")])  # The ``link`` is scratch space.
# The queue stops after this many visits per vertex, on average. On a long chain, the borders between communities could
# otherwise keep shifting for a very long time.
MOST_VISITS = 30


class Communities(NamedTuple):
    labels: np.ndarray  # uint32
    records: np.ndarray  # COMMUNITY
    queue: np.ndarray  # uint32, used as a ring buffer
    is_queued: np.ndarray  # bool
    touched: np.ndarray  # uint32 scratch space

    @staticmethod
    def of(labels: np.ndarray) -> "Communities":
        n = len(labels)
        queue, touched = np.arange(n, dtype=np.uint32), np.empty(n + 1, np.uint32)
        return Communities(labels.astype(np.uint32), np.zeros(n, COMMUNITY), queue, np.ones(n, bool), touched)


@entry_point
def move_vertices(graph: HostGraph, state: Communities, price: float, groups: np.ndarray, seed: int) -> None:
    """Visit all vertices in random order, and revisit a vertex when one of its neighbours has moved.

    ``move_to_communities`` in ``backends/protocol.py`` explains ``price`` and ``groups``. Here an empty array stands
    for no groups.
    """
    n, labels, records, queue = len(state.labels), state.labels, state.records, state.queue
    for index in range(n):
        records[labels[index]].weight += graph.vertex_weights[index]
        other = index + int(hash_to_uniform(seed + index) * (n - index))
        queue[index], queue[other] = queue[other], queue[index]
    head, tail = 0, n
    while head < min(tail, MOST_VISITS * n):
        vertex = queue[head % n]
        head += 1
        state.is_queued[vertex] = False
        own, weight, end = labels[vertex], graph.vertex_weights[vertex], uint64(0)
        for entry in entries_of(graph.offsets, vertex):
            label = labels[graph.neighbors[entry]]
            state.touched[end] = label
            end += uint64(records[label].link == 0)  # This lists the community only once, without a branch.
            records[label].link += weight_at(graph, entry)
        records[own].weight -= weight
        best, best_score = own, records[own].link - price * weight * records[own].weight
        for index in range(end):
            label = state.touched[index]
            score, records[label].link = records[label].link - price * weight * records[label].weight, 0
            if score > best_score and (len(groups) == 0 or groups[label] == groups[vertex]):
                best, best_score = label, score
        records[best].weight += weight
        if best == own:
            continue
        labels[vertex] = best
        for entry in entries_of(graph.offsets, vertex):
            neighbor = uint32(graph.neighbors[entry])
            if labels[neighbor] != best and not state.is_queued[neighbor]:
                queue[tail % n], state.is_queued[neighbor] = neighbor, True
                tail += 1
