"""The four objectives of a two-way cut.

A side's mass is its size or its volume, and the cut is divided by the lighter side's mass or by each side's.
"""

from dataclasses import dataclass

import numpy as np

from gpuspectral.core.csr import Array
from gpuspectral.eigen.problem import Problem, make_problem
from gpuspectral.errors import GraphError
from gpuspectral.graphs.graph import Graph
from gpuspectral.options import check_choice
from gpuspectral.spelling import choose_wording

# The eigenproblem needs positive masses, so a vertex of weight zero gets this share of the mean.
WEIGHTLESS_SHARE = 1e-3


@dataclass(frozen=True)
class Objective:
    name: str
    by_volume: bool  # If true, a side's mass is the sum of its degrees, and otherwise of its vertex weights.
    both_sides: bool  # If true, the score sums the cut over each side's mass. Otherwise only the lighter side counts.

    def get_masses(self, graph: Graph) -> Array:
        return graph.csr.degrees if self.by_volume else get_vertex_sizes(graph)

    def make_problem(self, graph: Graph) -> Problem:
        """The eigenproblem that relaxes this objective."""
        if self.by_volume or graph.vertex_weights is None:
            return make_problem(graph.csr, normalized=self.by_volume)
        sizes = get_vertex_sizes(graph)
        stand_in = WEIGHTLESS_SHARE * graph.csr.ranks.sum(float(sizes.sum())) / graph.csr.all_rows or 1.0
        return make_problem(graph.csr, masses=graph.csr.backend.xp.where(sizes > 0, sizes, stand_in))

    def score(self, cut: np.ndarray, masses: np.ndarray) -> np.ndarray:
        """The score of a cut, from its weight and the two sides' masses along the last axis. A weight of 0 scores 0."""
        ratios = compute_cut_ratios(np.asarray(cut)[..., None], masses)
        return ratios.sum(axis=-1) if self.both_sides else ratios.max(axis=-1)


OBJECTIVES = {
    objective.name: objective
    for objective in (
        Objective("expansion", by_volume=False, both_sides=False),
        Objective("ratio_cut", by_volume=False, both_sides=True),
        Objective("conductance", by_volume=True, both_sides=False),
        Objective("normalized_cut", by_volume=True, both_sides=True),
    )
}


def get_objective(name: str, choices: tuple[str, ...] = tuple(OBJECTIVES)) -> Objective:
    check_choice("objective", name, choices)
    return OBJECTIVES[name]


def compute_cut_ratios(cuts: np.ndarray, masses: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.where(cuts > 0, cuts / masses, 0.0)


def compute_modularity(cuts: np.ndarray, volumes: np.ndarray, resolution: float = 1.0) -> float:
    """Newman's modularity, from the edge weight that leaves each part and each part's volume."""
    volume = volumes.sum()
    return float(1 - cuts.sum() / volume - resolution * ((volumes / volume) ** 2).sum()) if volume else 0.0


def get_vertex_sizes(graph: Graph) -> Array:
    """Each vertex's weight, or ones if the graph has none. Several weights per vertex raise a ``GraphError``."""
    if graph.vertex_weights is None:
        return graph.csr.backend.xp.ones(graph.n_vertices)
    if graph.vertex_weights.ndim > 1:
        example = choose_wording("as_graph(graph, vertex_weights=graph.vertex_weights[:, 0])", "--vertex-weights 1")
        raise GraphError(
            f"the graph has several weights per vertex ({graph.vertex_weights.shape[1]}), which only partition, refine "
            f"and evaluate take; choose one, as in {example}"
        )
    return graph.vertex_weights
