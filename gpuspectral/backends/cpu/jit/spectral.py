"""An initial bisection of a very small graph: the best sweep cut of a smoothed random vector or ordering."""

import numpy as np

from gpuspectral.backends.cpu.jit.compiler import inlined_early, int64, subroutine, uint32, uint64
from gpuspectral.backends.cpu.jit.graph import HostGraph, entries_of, hash_to_uniform, weight_at
from gpuspectral.backends.cpu.jit.heap import UNQUEUED, pop, push
from gpuspectral.backends.cpu.jit.search import Search, measure_unevenness

# Smoothing adds this fraction of the mean degree to each vertex's degree, as in regularized spectral clustering.
# Otherwise the low eigenvectors would only single out small, weakly attached sets of vertices.
REGULARIZATION = 0.1
# With more sweeps than this, smoothing uses successive over-relaxation, with a factor that grows with their number.
# Plain Gauss-Seidel would need about L² sweeps to resolve the Fiedler vector of a path-like graph of length L.
MAX_UNRELAXED_SWEEPS = 3


@subroutine
def _rank_breadth_first(graph: HostGraph, ranks: np.ndarray, queue: np.ndarray, root: int) -> int:
    """Write to ``ranks`` each vertex's index in a breadth-first search from ``root``. Returns the last vertex."""
    n, tail = len(graph.vertex_weights), 0
    for vertex in range(n):
        ranks[vertex] = -1
    for head in range(n):
        if head == tail:  # The next component starts.
            while ranks[root] >= 0:
                root = (root + 1) % n
            queue[tail], ranks[root], tail = root, tail, tail + 1
        for entry in entries_of(graph.offsets, queue[head]):
            if ranks[graph.neighbors[entry]] < 0:
                queue[tail], ranks[graph.neighbors[entry]], tail = graph.neighbors[entry], tail, tail + 1
    return int64(queue[n - 1])


@inlined_early
def _smooth_vector(graph: HostGraph, vector: np.ndarray, mean_degree: float, sweep_count: int) -> None:
    """Make ``vector`` a mix of the Laplacian's low eigenvectors, by Gauss-Seidel sweeps."""
    relaxation = 2 * sweep_count / (sweep_count + MAX_UNRELAXED_SWEEPS)
    for _ in range(sweep_count):
        for vertex in range(uint64(len(graph.vertex_weights))):
            mass = REGULARIZATION * mean_degree * graph.vertex_weights[vertex]
            total = mass * vector[vertex]
            for entry in entries_of(graph.offsets, vertex):
                weight = np.float64(graph.edge_weights[entry])
                total, mass = total + weight * vector[graph.neighbors[entry]], mass + weight
            vector[vertex] += relaxation * (total * (1 / mass) - vector[vertex])


@subroutine
def split_spectrally(
    graph: HostGraph,
    search: Search,
    vector: np.ndarray,
    mean_degree: float,
    sweep_count: int,
    is_random: bool,
    seed: int,
) -> float:
    """Write to ``search.best_labels`` a 0 for each vertex in the best prefix, and a 1 for the others.

    Returns its cost: its cut, plus ``mean_degree`` for each unit of weight above a half's limit. Unless ``is_random``,
    smoothing starts from a breadth-first order from a pseudo-peripheral vertex, which resolves a chain of any length.
    """
    n, length, labels, halves = len(graph.vertex_weights), int64(0), search.best_labels, search.constraints
    if is_random:
        for vertex in range(n):
            vector[vertex] = hash_to_uniform(seed + vertex) - 0.5
    else:
        root = _rank_breadth_first(graph, vector, search.boundary, int64(hash_to_uniform(seed) * n))
        _rank_breadth_first(graph, vector, search.boundary, root)
    _smooth_vector(graph, vector, mean_degree, sweep_count)
    for constraint in range(halves.shape[1]):
        halves[0, constraint].weight = halves[1, constraint].weight = 0
        for vertex in range(n):
            halves[1, constraint].weight += search.weights[vertex, constraint]
    for vertex in range(n):
        labels[vertex], search.vertices[vertex].slot = 1, UNQUEUED
        length = push(search.heap, length, search.vertices, uint32(vertex), vector[vertex])
    cut, best_cost, best_count = 0, np.inf, 0
    for count in range(1, n):
        vertex, _, length = pop(search.heap, length, search.vertices)
        labels[vertex], search.boundary[count - 1], excess = 0, vertex, 0.0
        for entry in entries_of(graph.offsets, vertex):
            cut += weight_at(graph, entry) * (2 * int64(labels[graph.neighbors[entry]]) - 1)
        for constraint in range(halves.shape[1]):
            prefix, suffix = halves[0, constraint], halves[1, constraint]
            prefix.weight += search.weights[vertex, constraint]
            suffix.weight -= search.weights[vertex, constraint]
            excess += max(prefix.weight - prefix.upper, 0.0) + max(suffix.weight - suffix.upper, 0.0)
        cost = cut + mean_degree * excess + measure_unevenness(search)
        if cost < best_cost:
            best_cost, best_count = cost, count
    for index in range(best_count, n - 1):
        labels[search.boundary[index]] = 1
    return best_cost
