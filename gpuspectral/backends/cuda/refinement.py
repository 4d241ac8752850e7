"""The host side of ``kernels/refinement.cu``. It queues rounds, and only reads whether they are done."""

import math

import cupy
import numpy as np

from gpuspectral.backends.cuda.launch import THREADS, record_launches
from gpuspectral.backends.cuda.runtime import CapturedLaunches
from gpuspectral.backends.cuda.worklists import GraphKernels, count_list_slots
from gpuspectral.core.csr import Array
from gpuspectral.core.partition_options import RefinementOptions
from gpuspectral.core.partition_types import IntegerGraph, PartitionState, PartLimits, compute_penalty_scales
from gpuspectral.results import report_activity

ROUND_KERNELS = ("propose_moves", "admit_moves", "confirm_moves", "apply_moves")
ROUNDS_PER_GRAPH = 3  # A longer CUDA graph would take longer to capture, which is done for each level.
# After the rounds that are sure to run, the host reads the status after this many. More frequent reads would leave the
# GPU idle, and rarer ones would waste more rounds after the search has ended.
ROUNDS_PER_READ = 9
MAX_BLOCK_WORK = 4 * THREADS  # One block runs all rounds on a boundary that needs at most this many threads.
FLOW_BITS = 30  # The total vertex weight is scaled to at most this many bits in the flows.
# The rest matches ``kernels/refinement.cuh``: the size of ``Status`` in doubles, the buckets of both directions, and
# the fields of ``RefinementOptions`` with which ``Settings`` starts.
STATUS_SIZE, FLOW_COUNT = 33, 2 * 17
SETTINGS = (
    *("annealing_rounds", "initial_temperature", "final_temperature", "max_stalled_rounds", "min_improvement"),
    *("max_stalled_rebalancing_rounds", "min_overload_reduction", "initial_penalty", "min_penalty", "penalty_growth"),
    *("penalty_decay", "rebalancing_growth", "max_deficit_penalty", "low_degree_ratio", "full_scan_penalty"),
    *("distant_part_tries", "max_loss_fraction", "score"),
)


def refine_parts(
    graph: IntegerGraph, labels: Array, limits: PartLimits, options: RefinementOptions, seed: int
) -> PartitionState:
    kernels, k = GraphKernels("refinement", graph), limits.k
    column_count = 1 if graph.constraint_weights is None else graph.constraint_weights.shape[1] + 1
    records, best_labels = cupy.zeros(STATUS_SIZE + k + k * column_count), cupy.empty(graph.n, np.int32)
    search = (
        *(k, column_count, graph.constraint_weights, cupy.asarray(_pack_constants(graph, limits, options))),
        *(records, cupy.empty((k, column_count, 4), np.float32), cupy.zeros((k, column_count, FLOW_COUNT), np.int32)),
        *(best_labels, *_allocate_vertex_state(graph, kernels.weight_type), seed >> 32),
    )
    kernels.launch("initialize_vertices", kernels.team_threads, *search, labels, graph.fixed_count, graph.is_locked)
    kernels.launch("initialize_parts", k * column_count, *search)
    kernels.launch("run_rounds", THREADS, *search, MAX_BLOCK_WORK)
    report = records[: STATUS_SIZE + k]
    is_done, boundary_work, *_ = status = report.get()
    if not is_done:
        with record_launches() as launches:
            for name in ROUND_KERNELS:
                kernels.launch(name, min(max(2 * int(boundary_work), k), kernels.team_threads), *search)
        rounds = CapturedLaunches(launches * ROUNDS_PER_GRAPH)
        round_count = options.annealing_rounds + options.max_stalled_rounds + ROUNDS_PER_READ
        while not is_done:
            for _ in range(math.ceil(round_count / ROUNDS_PER_GRAPH)):
                rounds.replay()
            status, round_count = report.get(), ROUNDS_PER_READ
            is_done = status[0]
            report_activity()
    cut, excess, deficit = status[2:5].tolist()
    return PartitionState(best_labels, status[STATUS_SIZE:], (excess, deficit), cut, graph.overload_penalty)


def _allocate_vertex_state(graph: IntegerGraph, weight_type: np.dtype) -> tuple[Array | int, ...]:
    """The ``SEARCH_PARAMETERS`` from ``integers`` to ``tables``."""
    n, list_size = graph.n, count_list_slots(graph.adjacency, graph.n)
    arrays = cupy.empty((6, n), np.int32), cupy.empty((3, n), weight_type), cupy.empty(n, np.uint64)
    return *arrays, cupy.empty((4, list_size), np.int32), list_size, cupy.empty(graph.adjacency.n_entries, weight_type)


def _pack_constants(graph: IntegerGraph, limits: PartLimits, options: RefinementOptions) -> np.ndarray:
    """``Settings``, followed by the limits. With several constraints, those of the last column only ban empty parts."""
    pairs = np.stack([limits.lower, limits.upper], axis=-1)
    constraint_count = limits.upper.size // limits.k
    if graph.constraint_weights is not None:
        pairs = np.concatenate([pairs, np.broadcast_to([1.0, 2.0**60], (limits.k, 1, 2))], axis=1)
    scales = compute_penalty_scales(
        graph.n, limits.k, constraint_count, graph.total_weight, graph.volume, graph.overload_penalty, options
    )
    flow_scale = math.ldexp(1, min(FLOW_BITS - math.frexp(graph.total_weight)[1], 0))
    settings = [*(getattr(options, name) for name in SETTINGS), graph.overload_penalty, *scales, flow_scale]
    return np.concatenate([settings, pairs.ravel()])
