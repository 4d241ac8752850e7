"""The options that each value of ``effort`` stands for."""

from gpuspectral.core.partition_options import (
    CoarseningOptions,
    InitialPartitioningOptions,
    PostprocessingOptions,
    Preset,
    RefinementOptions,
    RefinementSchedule,
    Score,
)

_BISECTION = RefinementOptions(
    max_stalled_rounds=1, fm_passes=1, fm_seed_count=1000, fm_max_stalled_moves=20, score=Score.EVEN_CUT.value
)
_LOW_CUT = RefinementOptions(initial_temperature=0.3)
_HIGH_CUT = RefinementOptions(initial_temperature=0.5, initial_penalty=0.05, min_penalty=0.02)
# With several constraints, few single moves keep every limit. Steadier penalty weights let annealing combine them.
_MULTI_CONSTRAINT = RefinementOptions(initial_temperature=0.4, initial_penalty=0.4, min_penalty=0.2, penalty_decay=0.85)
_DEVICE_INPUT = RefinementOptions(max_stalled_rounds=4, penalty_decay=0.7, initial_penalty=0.1, min_penalty=0.04)
_DEVICE_COARSE = _DEVICE_INPUT._replace(max_loss_fraction=0.7)

_DEFAULT = Preset(
    bisection=_BISECTION,
    host_refinement=RefinementSchedule(
        input=_LOW_CUT._replace(annealing_rounds=12, fm_passes=6),
        coarse=_LOW_CUT._replace(annealing_rounds=4, fm_passes=2),
        high_cut_input=_HIGH_CUT._replace(annealing_rounds=9),
        high_cut_coarse=_HIGH_CUT._replace(annealing_rounds=5),
        high_cut_fraction=0.1,
    ),
    multi_constraint_host_refinement=RefinementSchedule(
        input=_MULTI_CONSTRAINT._replace(annealing_rounds=32),
        coarse=_MULTI_CONSTRAINT._replace(annealing_rounds=12),
        high_cut_input=_HIGH_CUT._replace(annealing_rounds=9),
        high_cut_coarse=_HIGH_CUT._replace(annealing_rounds=5),
        high_cut_fraction=0.4,
    ),
    device_refinement=RefinementSchedule(
        input=_DEVICE_INPUT._replace(annealing_rounds=40),
        coarse=_DEVICE_COARSE._replace(annealing_rounds=20),
        high_cut_input=_DEVICE_INPUT._replace(annealing_rounds=10),
        high_cut_coarse=_DEVICE_COARSE._replace(annealing_rounds=10),
    ),
)
_FAST = Preset(
    bisection=_BISECTION,
    host_refinement=RefinementSchedule(
        input=_LOW_CUT._replace(annealing_rounds=8, min_improvement=0.01),
        coarse=_LOW_CUT._replace(
            annealing_rounds=3, min_improvement=0.01, fm_passes=1, fm_max_loss=1.2, fm_max_seed_loss=0.8
        ),
        high_cut_input=_HIGH_CUT._replace(annealing_rounds=2, min_improvement=0.01, max_stalled_rounds=1),
        high_cut_coarse=_HIGH_CUT._replace(min_improvement=0.01, max_stalled_rounds=1),
    ),
    multi_constraint_host_refinement=RefinementSchedule(
        input=_MULTI_CONSTRAINT._replace(annealing_rounds=8),
        coarse=_MULTI_CONSTRAINT._replace(annealing_rounds=4),
        high_cut_input=_HIGH_CUT._replace(annealing_rounds=2),
        high_cut_coarse=_HIGH_CUT,
        high_cut_fraction=0.4,
    ),
    device_refinement=RefinementSchedule(
        input=_DEVICE_INPUT._replace(annealing_rounds=10, min_improvement=0.01),
        coarse=_DEVICE_COARSE._replace(annealing_rounds=4, min_improvement=0.01),
        high_cut_input=_DEVICE_INPUT._replace(annealing_rounds=4, min_improvement=0.01),
        high_cut_coarse=_DEVICE_COARSE._replace(annealing_rounds=2, min_improvement=0.01),
    ),
    coarsening=CoarseningOptions(
        full_cluster_size=12,
        full_cluster_factor=0.8,
        max_level_weight_ratio=20.0,
        max_entry_ratio=0.3,
        min_sparse_degree=32.0,
    ),
    initial_partitioning=InitialPartitioningOptions(
        max_attempts=4, attempt_budget=0.3, attempt_decay=0.5, trial_count=2, max_trial_vertex_count=80
    ),
    postprocessing=PostprocessingOptions(fragment_attempts=1),
)
_STRONG = _DEFAULT._replace(run_count=6)
PRESETS = {"fast": _FAST, "default": _DEFAULT, "strong": _STRONG}
