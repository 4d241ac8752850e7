"""Whether a vertex can leave its part without disconnecting it."""

import numpy as np

from gpuspectral.backends.cpu.jit.compiler import subroutine
from gpuspectral.backends.cpu.jit.graph import HostGraph, count_neighbors, entries_of

# A vertex counts as not removable if a search of this many entries finds no path around it. The search does not go
# through a vertex with more than the second number of neighbours, whose row it would read again for each of them.
MAX_SEARCH_ENTRIES, MAX_SEARCH_DEGREE = 3000, 300


@subroutine
def is_removable(graph: HostGraph, vertices: np.ndarray, marks: np.ndarray, queue: np.ndarray, vertex: int) -> bool:
    """Whether the vertex has neighbours in its own part, and they stay connected within the part without it.

    A breadth-first search starts at one such neighbour, and must find all the others. It writes new stamps to
    ``marks``, whose last element holds the latest one, so that ``marks`` never needs clearing.
    """
    marks[-1] += 2
    pending, visited, label, pending_count = marks[-1] - 1, marks[-1], vertices[vertex].label, -1
    for entry in entries_of(graph.offsets, vertex):
        if vertices[graph.neighbors[entry]].label == label:
            queue[0], marks[graph.neighbors[entry]] = graph.neighbors[entry], pending
            pending_count += 1
    if pending_count < 0:
        return False
    marks[vertex] = marks[queue[0]] = visited
    head, tail, work = 0, 1, 0
    while pending_count and head < tail and work < MAX_SEARCH_ENTRIES:
        if count_neighbors(graph, queue[head]) <= MAX_SEARCH_DEGREE:
            for entry in entries_of(graph.offsets, queue[head]):
                other, work = graph.neighbors[entry], work + 1
                if vertices[other].label == label and marks[other] != visited:
                    pending_count -= marks[other] == pending
                    marks[other], queue[tail] = visited, other
                    tail += 1
        head += 1
    return pending_count == 0
