"""Measures of a grouping of the vertices."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuspectral.backends.costs import ONE_PASS
from gpuspectral.core.csr import Array
from gpuspectral.cuts.balance import Balance, list_constraints
from gpuspectral.cuts.halos import find_distinct_pairs, list_halos
from gpuspectral.cuts.objectives import compute_cut_ratios, compute_modularity
from gpuspectral.graphs.collective import collective
from gpuspectral.graphs.conversion import run_on_graph
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.groups import integer_sums, membership
from gpuspectral.graphs.labels import number_parts
from gpuspectral.graphs.structure import count_pieces
from gpuspectral.results import Result


@dataclass(frozen=True, repr=False)
class Metrics(Result):
    """The measures of a grouping of the vertices. With several loads, a part's size is its first load.

    Attributes
    ----------
    cut_weight : float
        The weight of the edges between parts.
    ratio_cut, normalized_cut : float
        The sum over parts of the weight that leaves the part, over its size or over its volume.
    conductance, expansion : float
        The worst part's two-way score against the rest.
    modularity : float
        Newman's modularity, with weights.
    imbalance : float
        How far the heaviest part is above its share, rounded up, in the worst load.
    min_share : float
        The least that any part has of its share, in any load.
    communication_volume : int
        The sum of ``halo_sizes``.
    pieces : int
        The connected pieces of all parts together.
    max_neighbors : int
        The most other parts that one part touches.
    part_weights : array of shape (k,), or (k, c) with c loads
    halo_sizes : array of shape (k,)
        For each part, the number of vertices outside it that touch it.
    device : str

    Examples
    --------
    >>> import gpuspectral as gs
    >>> metrics = gs.evaluate(gs.gallery.path(4), [0, 1, 1, 0])
    >>> metrics.cut_weight, metrics.pieces
    (2.0, 3)
    """

    cut_weight: float
    ratio_cut: float
    normalized_cut: float
    conductance: float
    expansion: float
    modularity: float
    imbalance: float
    min_share: float
    communication_volume: int
    pieces: int
    max_neighbors: int
    part_weights: Array
    halo_sizes: Array
    device: str


@collective(ONE_PASS)
def evaluate(graph: Any, labels: Any, *, k: int | None = None, targets: Any = None, device: str = "auto") -> Metrics:
    """Measure the parts given by ``labels``.

    Parameters
    ----------
    graph : Graph, or anything that `as_graph` takes
    labels : array of integers or texts, mask, or list of sets of vertex names
        Each vertex's part. The parts are in ascending order of label.
    k : int, optional
        The number of parts, so that empty ones count. Labels that are numbers must then be below it.
    targets : array of shape (k,) or (k, c), optional
        Each part's share, as in `partition`.
    device : {"auto", "cpu", "cuda", "cuda:N"}
        Where to compute. The result lives where the input lives.

    Returns
    -------
    Metrics

    Examples
    --------
    >>> found = evaluate(Graph.from_edges([0, 1, 2], [1, 2, 3]), [0, 0, 1, 0])
    >>> found.cut_weight, found.pieces, found.halo_sizes
    (2.0, 3, array([1, 2]))
    """
    return run_on_graph(graph, device, lambda graph: _compute_metrics(graph, *number_parts(graph, labels, k), targets))


def _compute_metrics(graph: Graph, labels: Array, k: int, targets: Any) -> Metrics:
    backend, xp, loads = graph.csr.backend, graph.csr.backend.xp, list_constraints(graph)
    balances = Balance.from_options(k, targets, 0, 0, len(loads))
    external = backend.external_weights(graph.csr, labels)
    totals = backend.product(
        membership(labels, k), xp.stack([external, graph.csr.degrees, *(load.weights for load in loads)])
    )
    cuts, volumes, *weights = backend.to_host(totals)
    halo_vertices, halo_parts = list_halos(graph.csr.own_rows, graph.csr.extend(labels), xp.flatnonzero(external))
    ranks, halo_sizes = graph.csr.ranks, backend.integer_sums(halo_parts, k).astype(np.int64)
    touching = find_distinct_pairs(*map(ranks.gather, find_distinct_pairs(halo_parts, labels.take(halo_vertices))))[0]
    return Metrics(
        cut_weight=float(cuts.sum() / 2),
        ratio_cut=float(compute_cut_ratios(cuts, weights[0]).sum()),
        normalized_cut=float(compute_cut_ratios(cuts, volumes).sum()),
        conductance=float(compute_cut_ratios(cuts, _weigh_lighter_sides(volumes)).max()),
        expansion=float(compute_cut_ratios(cuts, _weigh_lighter_sides(weights[0])).max()),
        modularity=compute_modularity(cuts, volumes),
        imbalance=max(map(Balance.measure_imbalance, balances, weights, loads)),
        min_share=min(map(Balance.measure_min_share, balances, weights)),
        communication_volume=ranks.sum(len(halo_parts)),
        pieces=count_pieces(graph.csr, labels),
        max_neighbors=int(integer_sums(touching, k).max()),
        part_weights=(totals[2] if len(loads) == 1 else totals[2:].T).copy(),
        halo_sizes=halo_sizes,
        device=graph.device,
    )


def _weigh_lighter_sides(masses: np.ndarray) -> np.ndarray:
    """Each part's mass, or that of all the others if less. Only the heaviest part can outweigh the rest."""
    lighter, heaviest = masses.copy(), masses.argmax()
    lighter[heaviest] = min(masses[heaviest], np.delete(masses, heaviest).sum())
    return lighter
