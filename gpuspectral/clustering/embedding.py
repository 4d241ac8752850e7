"""The eigenvectors that clusters are read from, and their regularisation.

Qin and Rohe, "Regularized spectral clustering under the degree-corrected stochastic blockmodel", NeurIPS 2013.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpuspectral.clustering.eigengap import find_clear_gaps
from gpuspectral.core.arrays import count_of
from gpuspectral.core.csr import Array
from gpuspectral.cuts.objectives import Objective
from gpuspectral.eigen.problem import Problem, Request, make_problem
from gpuspectral.eigen.solve import Spectrum, solve
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.groups import number_labels, sum_groups

# Regularisation is used if the standard deviation of the neighbour counts is above this share of their mean. That holds
# in networks with hubs, whose dangling trees capture eigenvectors. It does not in meshes and neighbour graphs, whose
# long thin clusters regularisation would break.
UNEVEN_DEGREES = 0.8
# ``is_network`` uses this lower threshold, so that power grids and other graphs with mild hubs count as networks.
NETWORK_VARIATION = 0.55
FRINGE_DEGREE = 4  # A network has some vertex with at most this many neighbours.
# If the neighbour counts at the two ends of an edge correlate more than this, they only follow the density of points,
# and show no hubs.
SMOOTH_DEGREES = 0.8
UNRESOLVED = 1e-12  # An eigenvalue below this share of the operator's norm is zero to rounding.
# A regularised eigenvector is weighted by 1 - λ, plus this share of the first vector's weight. With k near n, even the
# vectors with λ above 1 must count.
LEAST_STRENGTH = 0.01
# The squared entries of the eigenvectors on a component add up to the number of eigenvectors that are supported on it.
# A sum below this means that none is.
LEAST_LEVERAGE = 0.5


@dataclass(frozen=True)
class Embedding:
    """The lowest eigenvalues, on the host, and a block of their orthonormal vectors."""

    problem: Problem
    values: np.ndarray
    vectors: Array

    @property
    def is_unresolved(self) -> bool:
        """Whether all the values are zero to rounding.

        There may then be more such eigenvalues, and the vectors are arbitrary combinations of all their eigenvectors.
        """
        return bool(self.values[-1] < UNRESOLVED * self.problem.norm * self.problem.unit)

    def find_clear_gaps(self, most: int) -> list[int]:
        return find_clear_gaps(self.values, most, self.problem.norm * self.problem.unit / 2)

    def take_lowest(self, count: int) -> "Embedding":
        return Embedding(self.problem, self.values[:count], self.vectors[:count])

    def compute_coordinates(self) -> Array:
        """The vectors, with each vertex's entries scaled to length 1 to remove the effect of degree.

        In a network that needs regularising, the last vectors are mostly noise, so each counts by its ``1 - λ``.
        """
        block = self.vectors
        if self.problem.shifts is not None:
            strengths = np.maximum(1 - self.values[:, None], 0)
            strengths += LEAST_STRENGTH * (strengths[0] or 1.0)
            block = block * self.problem.backend.to_device(strengths)
        lengths = (block * block).sum(axis=0) ** 0.5
        return block / (lengths + (lengths == 0))


def choose_shift(graph: Graph) -> float:
    """The regularisation for ``"auto"``: the mean degree if the graph has hubs and very uneven degrees, or else 0."""
    return float(graph.csr.degrees.mean()) if has_hubs(graph, UNEVEN_DEGREES) else 0.0


def is_network(graph: Graph) -> bool:
    """Whether the graph has hubs, and also a vertex with few neighbours.

    A nearest-neighbour graph in many dimensions has hubs too, but no such vertex.
    """
    return int(graph.csr.row_lengths.min()) <= FRINGE_DEGREE and has_hubs(graph, NETWORK_VARIATION)


def has_hubs(graph: Graph, variation: float) -> bool:
    """Whether the neighbour counts have more than this coefficient of ``variation``, and differ across edges."""
    adjacency, backend = graph.csr, graph.csr.backend
    if graph.first_copies is not None:  # A point beside a much repeated one is no hub.
        adjacency = backend.contract(adjacency, *number_labels(graph.first_copies))
    counts = adjacency.row_lengths.astype(np.float64)[None]
    powers = backend.xp.concatenate([counts, counts * counts])
    (second, third), first = backend.to_host(backend.gram(counts, powers))[0] / counts.size, adjacency.n_entries
    first /= counts.size
    if second - first**2 <= (variation * first) ** 2:
        return False
    steps = float(backend.quadratic_form(adjacency.with_weights(None), counts)[0]) / adjacency.n_entries
    return bool(steps > (1 - SMOOTH_DEGREES) * (third / first - (second / first) ** 2))


def make_clustering_problem(graph: Graph, objective: Objective, shift: float) -> Problem:
    return make_problem(graph.csr, normalized=True, shift=shift) if shift else objective.make_problem(graph)


def compute_embedding(
    graph: Graph, objective: Objective, shift: float, count: int, request: Request, wrap: Callable[[Embedding], object]
) -> Embedding:
    """The ``count`` lowest eigenpairs. If they miss the tolerance, the error carries ``wrap`` of the best ones."""
    problem = make_clustering_problem(graph, objective, shift)

    def record(found: Spectrum) -> Embedding:
        return Embedding(problem, found.values, found.vectors)

    return record(solve(problem, count, "auto", request, lambda best: wrap(record(best))))


def find_represented(problem: Problem, leverages: Array, k: int) -> Array | None:
    """A mask of the vertices whose components support an eigenvector. On other components the vectors are only noise.

    Returns None, for all vertices, if every component is sure to have one or if fewer than ``k`` vertices would remain.
    """
    if problem.n_components in (1, problem.nullity):
        return None
    mask = (sum_groups(problem.labels, problem.n_components, leverages) >= LEAST_LEVERAGE).take(problem.labels)
    return mask if count_of(mask) >= k else None
