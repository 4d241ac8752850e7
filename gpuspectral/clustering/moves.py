"""Lowering a k-way objective, the sum over clusters of cut over mass, by moving vertices in parallel."""

import numpy as np

from gpuspectral.core.csr import Array, Csr
from gpuspectral.core.hashing import derive_seed, random_uniform
from gpuspectral.core.partition_types import IntegerGraph
from gpuspectral.cuts.objectives import Objective
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.groups import integer_sums
from gpuspectral.graphs.rounding import round_edge_weights, round_vertex_weights

MAX_ROUNDS = 12  # Misplaced vertices move in the first few rounds. More than this would only let the clusters creep.
# In each round, this share of the vertices that would gain do move. If all did, neighbours could swap places for ever.
MOVING_SHARE = 0.7
PATIENCE = 2  # The moves end after this many rounds without progress.
# Progress means that the score falls by this share of itself, or of its distance from k if that is less.
PROGRESS = 1e-3


def improve_labels(graph: Graph, objective: Objective, shift: float, labels: Array, k: int, seed: int) -> Array:
    """``labels``, or ones near them that score lower and leave no cluster empty."""
    backend, xp = graph.csr.backend, graph.csr.backend.xp
    rounded, degrees = _round_regularized(graph.csr, shift) if shift else _round_plain(graph, objective)
    current, best, idle, sizes = labels.astype(np.int32), np.inf, 0, rounded.vertex_weights
    for step in range(MAX_ROUNDS + 1):
        targets, links, own_links = backend.rate_moves(rounded, current, k)
        totals = xp.stack([integer_sums(current, k, degrees - own_links), integer_sums(current, k, sizes)])
        cuts, masses = backend.to_host(totals)
        if not masses.all():
            break
        score = (cuts / masses).sum()
        idle = 0 if best - score > PROGRESS * min(score, abs(k - score)) else idle + 1
        if score < best:
            labels, best = current.copy(), score
        if idle == PATIENCE or step == MAX_ROUNDS or not score:
            break
        movers = xp.flatnonzero(links)
        facts = (current, own_links, targets, links, degrees, sizes)
        table = backend.to_host(xp.stack([fact.take(movers).astype(np.float64, copy=False) for fact in facts]))
        gains = _lowers_score(table, cuts, masses)  # The candidates are few, so the host judges them.
        if not gains.any():
            break
        luck = random_uniform(np, len(gains), derive_seed(seed, step))
        goes = gains & (luck <= max(luck[gains].min(), MOVING_SHARE))
        current[movers] = backend.to_device(np.where(goes, table[2], table[0]).astype(np.int32))
    return labels


def _round_plain(graph: Graph, objective: Objective) -> tuple[IntegerGraph, Array]:
    """The graph with integer edge weights and the objective's masses as vertex weights, and its degrees."""
    adjacency = round_edge_weights(graph.csr)
    return IntegerGraph.of(adjacency, round_vertex_weights(objective.get_masses(graph))[0]), adjacency.degrees


def _round_regularized(adjacency: Csr, shift: float) -> tuple[IntegerGraph, Array]:
    """As ``_round_plain``, but each degree and mass gains the mean degree, as weight that is always cut."""
    rounded = round_edge_weights(_damp_hubs(adjacency, shift))
    degrees = rounded.degrees + adjacency.backend.xp.ceil(rounded.degrees.mean())
    return IntegerGraph.of(rounded, degrees), degrees


def _damp_hubs(adjacency: Csr, shift: float) -> Csr:
    """Divide each edge's weight by the roots of its ends' shifted degrees, as the regularised eigenproblem does.

    At their full weights, hubs that belong nowhere, such as common words, would drag their neighbours into one cluster.
    """
    scale = (adjacency.degrees + shift) ** -0.5
    factors = scale.take(adjacency.backend.entry_rows(adjacency)) * scale.take(adjacency.neighbors)
    return adjacency.with_weights(factors if adjacency.weights is None else factors * adjacency.weights)


def _lowers_score(table: np.ndarray, cuts: np.ndarray, masses: np.ndarray) -> np.ndarray:
    """Whether each move, made alone, would score lower. The table has a column for each move."""
    source, to_source, target, to_target, degrees, sizes = table
    source, target = source.astype(np.intp), target.astype(np.intp)
    left, ratios = masses[source] - sizes, cuts / masses
    after = (cuts[source] - degrees + 2 * to_source) / np.maximum(left, 1)
    after += (cuts[target] + degrees - 2 * to_target) / (masses[target] + sizes)
    return (left > 0) & (after < ratios[source] + ratios[target])
