"""The host's step of initial partitioning, for both backends: bisecting many groups of vertices in parallel."""

import numpy as np

from gpuspectral.backends.cpu.jit.bisection import Bisections, run_bisections
from gpuspectral.backends.cpu.jit.contraction import list_members
from gpuspectral.backends.cpu.jit.graph import as_unsigned, conform, to_host_graph
from gpuspectral.backends.cpu.jit.parallel import MAX_WORK, start_team
from gpuspectral.core.partition_options import Preset
from gpuspectral.core.partition_types import IntegerGraph
from gpuspectral.core.threads import make_even_spans
from gpuspectral.results import report_activity

PASSES_PER_BISECTION = 20  # A bisection takes about as long as this many passes over its graph.


def bisect_groups(
    graph: IntegerGraph, groups: np.ndarray, upper: np.ndarray, attempt_count: int, preset: Preset, seed: int
) -> np.ndarray:
    host, groups, n, group_count = to_host_graph(graph), as_unsigned(groups), graph.n, len(upper)
    member_offsets, entry_offsets = np.empty((2, group_count + 1), np.int64)
    members, local_indices = np.empty((2, n), np.uint32)
    list_members(host.offsets, groups, member_offsets, members, entry_offsets)
    sizes = member_offsets[1:] - member_offsets[:-1]
    local_indices[members] = np.arange(n) - member_offsets[:-1].repeat(sizes)
    sides, scores = np.zeros((attempt_count, n), np.uint32), np.zeros((2, attempt_count, group_count))
    weights, upper = conform(graph.balanced_weights, np.float64), conform(upper, np.float64)
    options = preset.coarsening, preset.initial_partitioning, preset.bisection
    grouping = groups, member_offsets, entry_offsets, members, local_indices
    jobs = Bisections(*grouping, weights, upper, graph.overload_penalty, *options, seed >> 2, sides, scores)
    work, job_count = PASSES_PER_BISECTION * attempt_count * graph.size, attempt_count * group_count
    for span in make_even_spans(job_count, min(work // MAX_WORK + 1, job_count)):
        run_bisections(start_team(work)[0], host, jobs, *span)
        report_activity()
    return sides[np.lexsort(scores[::-1], axis=0)[0].take(groups), np.arange(n)].view(np.int32)
