"""Lowering a cut's score by moving vertices."""

import math

import numpy as np

from gpuspectral.core.arrays import all_of, any_of
from gpuspectral.core.partition_options import RefinementOptions, Score
from gpuspectral.core.partition_types import IntegerGraph, PartLimits
from gpuspectral.cuts.sweep import Cut, Sweeper
from gpuspectral.graphs.rounding import round_edge_weights, round_vertex_weights

DRIFT = 0.04  # In one pass, at most this share of the smaller side's mass may change sides.
# Heavier edges are capped at this multiple of the cut. No better cut has one, and they would leave the others no
# precision.
MAX_WEIGHT_OVER_CUT = 2
MAX_PASSES = 4  # Each pass starts from the sides that the last one left, and so can drift further.
REFINEMENT = RefinementOptions(annealing_rounds=10, max_stalled_rounds=4, min_improvement=0.001, fm_passes=2)


def polish_cut(sweeper: Sweeper, cut: Cut) -> Cut:
    """``cut``, or a better one that refinement finds near it."""
    ranks = sweeper.graph.csr.ranks
    vertex_weights, shift = round_vertex_weights(sweeper.masses, ranks)
    graph = IntegerGraph.of(
        round_edge_weights(sweeper.graph.csr, MAX_WEIGHT_OVER_CUT * cut.weight or math.inf), vertex_weights
    )
    total, largest, least = (
        graph.total_weight,
        ranks.max(float(vertex_weights.max())),
        math.ldexp(sweeper.least_mass, shift),
    )
    score = Score.RATIO_SUM if sweeper.objective.both_sides else Score.WORSE_RATIO
    options = REFINEMENT._replace(score=score.value)
    for _ in range(MAX_PASSES):
        labels = cut.mask.astype(np.int32)
        sides = sweeper.backend.to_host(sweeper.backend.integer_sums(labels, 2, vertex_weights))
        upper = np.floor(np.minimum(sides + max(DRIFT * sides.min(), largest), total - least))
        mask = sweeper.backend.refine_parts(graph, labels, PartLimits(np.ones(2), upper), options, 0).labels.astype(
            bool
        )
        if ranks.all(all_of(mask == cut.mask)) or ranks.all(all_of(mask)) or ranks.all(not any_of(mask)):
            break
        # Refinement saw rounded weights, so the two cuts are compared by their true weights.
        previous, cut = cut, min(cut, sweeper.cut_of(mask, cut.profile), key=sweeper.sort_key)
        if cut is previous:
            break
    return cut
