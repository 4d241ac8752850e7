"""The connected components of each part, by union-find."""

import numpy as np

from gpuspectral.backends.cpu.jit.compiler import entry_point, inlined, subroutine, uint32, uint64
from gpuspectral.backends.cpu.jit.graph import HostGraph, entries_of
from gpuspectral.backends.cpu.jit.parallel import parallel_task, run_tasks


@inlined
def _find_root(roots: np.ndarray, vertex: int) -> int:
    while roots[vertex] != vertex:
        roots[vertex] = roots[roots[vertex]]
        vertex = roots[vertex]
    return vertex


@parallel_task
@subroutine
def _join_components(task: int, graph: HostGraph, labels: np.ndarray, roots: np.ndarray, mask: int) -> None:
    """A task owns the labels whose bits in ``mask`` are its index, so tasks touch disjoint elements of ``roots``."""
    for vertex in range(uint64(len(labels))):
        if labels[vertex] & mask != task:
            continue
        root = roots[vertex] = uint32(vertex)
        for entry in entries_of(graph.offsets, vertex):
            other = graph.neighbors[entry]
            other = other if (other < vertex) & (labels[other] == labels[vertex]) else root
            if roots[other] != root:
                other = _find_root(roots, other)
                root, larger = min(root, other), max(root, other)
                roots[larger] = root


@entry_point
def find_component_roots(
    team: np.ndarray, task_count: int, graph: HostGraph, labels: np.ndarray, roots: np.ndarray
) -> None:
    """Write to ``roots`` the lowest-numbered vertex of each vertex's component. ``task_count`` is a power of two."""
    run_tasks(team, task_count, _join_components(graph, labels, roots, task_count - 1))
    for vertex in range(uint64(len(labels))):
        roots[vertex] = roots[roots[vertex]]
