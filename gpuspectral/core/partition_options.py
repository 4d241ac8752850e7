"""The tuning parameters of the partitioner: one record for each phase. The defaults are those of both backends."""

import enum
import math
from typing import NamedTuple


class CoarseningOptions(NamedTuple):
    """How vertices are clustered and dense levels are sparsified."""

    # A vertex joins no cluster whose connectivity is below this fraction of its heaviest edge. Otherwise the remaining
    # singletons of an anisotropic mesh would pair up across its weak direction, which no later step could undo.
    weak_edge_ratio: float = 0.2
    # The rating of a cluster with this many vertices is multiplied by the factor. Larger clusters coarsen faster, but
    # leave refinement fewer levels.
    full_cluster_size: int = 6
    full_cluster_factor: float = 0.5
    rating_noise: float = 0.25  # Ratings rise by up to this fraction, so that different seeds give different clusters.
    # A hub has more than this many times the mean number of neighbours. It joins no cluster, although others may join
    # its own. Merging two hubs would tie together all that is attached to them, such as the branches of a tree.
    hub_degree_ratio: int = 7
    # A cluster may weigh this many times an average vertex of its own level, and of the coarsest level. Heavier ones
    # could not be balanced.
    max_level_weight_ratio: float = 10.0
    max_coarsest_weight_ratio: float = 6.0
    # The coarsest level that is refined with all k parts has about this many vertices for each.
    vertices_per_part: int = 20
    max_vertex_ratio: float = 0.95  # Coarsening stops at a level that would keep a larger fraction of the vertices.
    # A coarse level keeps at most this fraction of the finer level's entries, unless its mean degree would then fall
    # below the second number. Contraction alone removes few of a network's edges.
    max_entry_ratio: float = 0.4
    min_sparse_degree: float = 64.0
    min_sparsification_factor: float = 1.3  # A smaller reduction would not repay the pass over the edges.
    # A coarse level's ``overload_penalty`` is this many times the finer level's degree per unit of weight.
    overload_penalty_ratio: float = 0.6


class InitialPartitioningOptions(NamedTuple):
    """How the parts of the coarse levels are split by recursive bisection."""

    # The host gets the first level whose vertices and entries add up to at most ``max_host_size``, and to at most
    # ``max_host_fraction`` of the input's.
    max_host_size: int = 200_000
    max_device_host_size: int = 8000
    max_host_fraction: float = 0.25
    min_vertices_per_group: int = 24  # A coarse level is split into at most one group for this many vertices.
    # While a group of several parts is refined, it may use this fraction of the slack in their limits.
    group_slack_fraction: float = 0.5
    min_vertex_count: int = 1000  # Coarsening stops here, so that the first bisections have a choice.
    # The first bisection takes the best of up to this many attempts, whose graphs add up to at most ``attempt_budget``
    # times the size of the input plus ``min_attempt_budget``. Each later depth makes ``attempt_decay`` times as many
    # attempts as the one before.
    max_attempts: int = 5
    max_device_attempts: int = 2  # An input on a GPU gets this many, plus those of ``min_attempt_budget``.
    attempt_budget: float = 0.5
    min_attempt_budget: int = 5000
    attempt_decay: float = 0.7
    # A bisection coarsens to ``coarsest_vertex_count`` vertices. On that level, and on each level of at most
    # ``max_trial_vertex_count``, ``trial_count`` new bisections compete with the projected one.
    coarsest_vertex_count: int = 8
    max_trial_vertex_count: int = 150
    trial_count: int = 3
    max_smoothing_sweeps: int = 14  # The last trial on a level makes this many, and earlier ones make fewer.
    # On even ranks, a half of the initial partition may exceed its target weight by only this factor, except in the
    # last bisection. With more slack an early cut can be cheap but uneven, and leave later bisections no good cut.
    tight_slack: float = 1.03


class Score(enum.IntEnum):
    """What refinement minimises. The ratios are those of the cut to the weights of exactly two parts."""

    CUT = 0
    WORSE_RATIO = 1
    RATIO_SUM = 2
    EVEN_CUT = 3  # The cut of two parts. Among equal cuts, the one that fills both parts most evenly. CPU only.


class RefinementOptions(NamedTuple):
    """Which moves refinement makes, what it minimises and when it stops.

    Refinement is label propagation on the edge cut plus a penalty. Each limit of each part has a *penalty weight*, the
    cost of a unit of vertex weight beyond that limit, which rises while the limit is violated. A call has three stages:
    annealing, descent until the cut stalls, and rebalancing, in which no penalty weight falls.
    """

    # Simulated annealing cools linearly over this many rounds. A temperature is a multiple of the vertex's degree over
    # the root of its number of neighbours, so that one value suits sparse and dense graphs alike.
    annealing_rounds: int = 0
    initial_temperature: float = 0.25
    final_temperature: float = 0.08
    # Descent ends after this many consecutive rounds that do not lower the cut by the fraction ``min_improvement``.
    max_stalled_rounds: int = 2
    min_improvement: float = 0.002
    # Rebalancing ends after this many consecutive rounds that do not lower the overload by the fraction below. With
    # 0 in both this and ``max_stalled_rounds``, no vertex moves.
    max_stalled_rebalancing_rounds: int = 24
    min_overload_reduction: float = 0.1
    # Penalty weights are multiples of the cut per unit of boundary weight. After each round they are multiplied by
    # ``penalty_growth`` if their limit is violated, and otherwise by ``penalty_decay``.
    initial_penalty: float = 0.2
    min_penalty: float = 0.06
    penalty_growth: float = 1.5
    penalty_decay: float = 0.5
    rebalancing_growth: float = 1.1
    # The penalty is quadratic: its slope doubles at a violation of this fraction of an average part plus this many
    # average vertices. Otherwise a dense core would collapse into one part before its penalty weight could rise.
    doubling_fraction: float = 0.03
    doubling_vertices: float = 1.0
    # The penalty weight of a lower limit is at most this many times the mean degree per unit of weight. That of an
    # upper limit has no such bound, so the upper limit wins where the two conflict.
    max_deficit_penalty: float = 64.0
    # On the input graph, this fraction of an average vertex's weight is added to every violation. Otherwise removing a
    # tiny remaining excess would not be worth the cut that a move costs.
    violation_offset: float = 0.5
    # An interior vertex is considered from the start if its degree per unit of weight is below this fraction of the
    # mean, as for a leaf of a network. The others are considered once a penalty weight exceeds ``full_scan_penalty``
    # times that mean.
    low_degree_ratio: float = 0.5
    full_scan_penalty: float = 4.0
    # A vertex that must leave its part tries this many parts that it does not touch. With 0, no move creates a new
    # component.
    distant_part_tries: int = 12
    # On a GPU, a vertex may propose a move that loses this fraction of its internal weight, on the input graph and on a
    # coarse level. The move is made only if its neighbours' moves make up for that.
    max_loss_fraction: float = 0.3
    # On the CPU, up to this many passes of localized Fiduccia-Mattheyses search follow. A search starts from
    # ``fm_seed_count`` vertices. It ends after ``fm_max_stalled_moves`` moves without improvement, and makes no move
    # that leaves the cut above the best by more than ``fm_max_loss``, which has the unit of a temperature.
    fm_passes: int = 0
    fm_seed_count: int = 3
    fm_max_stalled_moves: int = 40
    fm_max_loss: float = 1.8
    fm_max_seed_loss: float = 1.2
    fm_penalty: float = 10.0
    # A pass that gains nothing may still shift a step in a straight cut towards its end, so a boundary of up to this
    # many vertices gets all its passes.
    fm_small_boundary: int = 1500
    # With ``keeps_parts_connected``, which only the CPU supports, no move disconnects its source, and there is only
    # rebalancing. After every ``penalty_reset_rounds``, the penalty weights of the upper limits fall to at most
    # ``max_reset_penalty`` times the mean degree per unit of weight, so that the cut keeps its influence.
    keeps_parts_connected: bool = False
    penalty_reset_rounds: int = 24
    max_reset_penalty: float = 4.0
    score: int = Score.CUT.value


MEASURE_ONLY = RefinementOptions(max_stalled_rounds=0, max_stalled_rebalancing_rounds=0)
REBALANCE_ONLY = RefinementOptions(max_stalled_rounds=0)


class RefinementSchedule(NamedTuple):
    """The refinement options for each kind of level."""

    input: RefinementOptions
    coarse: RefinementOptions
    # A *high* cut, as in a network, has over ``high_cut_fraction`` of its level's edge weight. Most vertices are then
    # on the boundary, so every round costs a pass over the graph.
    high_cut_input: RefinementOptions
    high_cut_coarse: RefinementOptions
    high_cut_fraction: float = 0.2
    # A graph with a lower mean degree is not annealed. In a road network, annealing only scatters the boundary along
    # the paths between junctions.
    min_annealing_degree: float = 2.8
    # Limits with almost no slack would block nearly every move. So each level is refined with a slack of at least
    # ``slack_scale`` over the root of its vertices per part, or ``min_slack`` if that is less. The input graph is then
    # refined once more with the true limits.
    slack_scale: float = 0.25
    min_slack: float = 0.01

    def choose_options(self, is_input: bool, cut_fraction: float, mean_degree: float) -> RefinementOptions:
        if cut_fraction > self.high_cut_fraction:
            options = self.high_cut_input if is_input else self.high_cut_coarse
        else:
            options = self.input if is_input else self.coarse
        return options if mean_degree >= self.min_annealing_degree else options._replace(annealing_rounds=0)


class BalancingOptions(NamedTuple):
    """How the balancer works where refinement has left a limit violated."""

    # It works on a sample of about the larger of ``sample_size`` and ``samples_per_part * k`` vertices. Another sample
    # is drawn if the last one improved the balance by the fraction ``min_sample_improvement``.
    sample_size: int = 40_000
    samples_per_part: int = 8
    max_sample_count: int = 20
    min_sample_improvement: float = 0.1
    max_swaps: int = 2000  # Each swap costs a pass over the sample.
    # Several constraints get no swaps. They get up to this many rounds of annealing, which read at most
    # ``max_annealing_work`` entries in all.
    max_annealing_rounds: int = 300
    max_annealing_work: int = 1_000_000
    bisection_steps: int = 5  # of the search for the tightest limits that can be met


class PostprocessingOptions(NamedTuple):
    """How the shape of finished parts is improved."""

    # Fragments are merged up to this many times, since the rebalancing that follows may leave new ones. If more than
    # ``max_retry_cut_fraction`` of the edge weight is cut, as in a network, it always does, and they are merged once.
    fragment_attempts: int = 3
    max_retry_cut_fraction: float = 0.1
    # Only a fragment with at most this fraction of its part's weight is merged. A heavier one is seldom an accident.
    max_fragment_weight_fraction: float = 0.1
    # With more fragments than this, none is merged. Such a graph is a network, whose parts need them for balance.
    max_fragments_per_vertex: float = 0.005
    max_distributed_fragments: int = 50_000  # Every MPI rank holds the quotient graph, so it must stay small.
    max_fragment_cut_ratio: float = 1.002  # Rebalancing changes the cut by about this factor by chance alone.
    # If a part has over ``max_edge_imbalance`` times its fraction of the entries, all are limited to the second number
    # times theirs. That is skipped if more than ``max_edge_excess_fraction`` of all entries would have to move, as in a
    # dense core, and undone if it raises the cut by more than ``max_edge_balance_cut_ratio``.
    max_edge_imbalance: float = 4.0
    target_edge_imbalance: float = 3.0
    max_edge_excess_fraction: float = 0.1
    max_edge_balance_cut_ratio: float = 1.01
    # For contiguous parts, up to this many partitions are tried, and each is made connected up to ``contiguity_rounds``
    # times. The search gives up if ``max_excess_fraction`` of the total weight is above the upper limits, as on a star.
    contiguity_attempts: int = 4
    contiguity_rounds: int = 3
    # With several constraints, a part may have to extend to a distant region. It gets this many times as many rounds.
    multi_constraint_round_factor: int = 8
    max_excess_fraction: float = 0.25


class Preset(NamedTuple):
    """The options of all phases."""

    bisection: RefinementOptions  # within a bisection of initial partitioning
    host_refinement: RefinementSchedule
    multi_constraint_host_refinement: RefinementSchedule
    device_refinement: RefinementSchedule
    contiguous_refinement: RefinementOptions = RefinementOptions(
        max_stalled_rebalancing_rounds=8,
        min_overload_reduction=0.01,
        penalty_growth=2.0,
        rebalancing_growth=1.0,
        doubling_fraction=math.inf,
        keeps_parts_connected=True,
    )
    coarsening: CoarseningOptions = CoarseningOptions()
    initial_partitioning: InitialPartitioningOptions = InitialPartitioningOptions()
    balancing: BalancingOptions = BalancingOptions()
    postprocessing: PostprocessingOptions = PostprocessingOptions()
    run_count: int = 1  # This many complete multilevel runs are made, and then combined.

    def choose_schedule(self, is_on_host: bool, has_several_constraints: bool) -> RefinementSchedule:
        if not is_on_host:
            return self.device_refinement
        return self.multi_constraint_host_refinement if has_several_constraints else self.host_refinement
