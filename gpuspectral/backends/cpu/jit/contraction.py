"""Contracting clusters: each becomes one vertex, and parallel edges add up."""

from typing import NamedTuple

import numpy as np

from gpuspectral.backends.cpu.jit.compiler import entry_point, int64, prefetch, subroutine, uint64
from gpuspectral.backends.cpu.jit.graph import PREFETCH_DISTANCE, HostGraph, entries_of, prefetch_row, weight_at
from gpuspectral.backends.cpu.jit.parallel import parallel_task, run_tasks


@entry_point
def list_members(
    offsets: np.ndarray, labels: np.ndarray, member_offsets: np.ndarray, members: np.ndarray, entry_offsets: np.ndarray
) -> None:
    """Sort the vertices by label, so that label ``c`` has ``members[member_offsets[c] : member_offsets[c + 1]]``.

    ``entry_offsets[c]`` becomes the number of entries that the members of all lower labels have.
    """
    one = uint64(1)
    member_offsets[:] = entry_offsets[:] = 0
    for vertex in range(uint64(len(labels))):
        member_offsets[labels[vertex]] += 1
        entry_offsets[labels[vertex] + one] += offsets[vertex + one] - offsets[vertex]
    for label in range(one, uint64(len(member_offsets))):
        member_offsets[label] += member_offsets[label - one]
        entry_offsets[label] += entry_offsets[label - one]
    for vertex in range(len(labels) - 1, -1, -1):
        label = labels[uint64(vertex)]
        member_offsets[label] -= 1
        members[uint64(member_offsets[label])] = vertex


class Bands(NamedTuple):
    """A graph whose row lengths are not known in advance. Each task writes a span of rows to a band of its own."""

    spans: np.ndarray  # int64: each task's first row, followed by the number of rows
    offsets: np.ndarray  # int64: where each band starts in ``rows``, with one spare entry before the next
    rows: HostGraph  # The offset that ends a row counts from the start of its band.


class Contraction(NamedTuple):
    coarse_map: np.ndarray  # uint32
    member_offsets: np.ndarray  # These two are as from ``list_members``.
    members: np.ndarray
    sums: np.ndarray  # int64 zeros, (tasks, clusters): scratch space


@subroutine
def contract_band(task: int, graph: HostGraph, state: Contraction, bands: Bands) -> None:
    rows, members, sums, last_index = bands.rows, state.members, state.sums[task], uint64(len(state.coarse_map) - 1)
    end = band_offset = uint64(bands.offsets[task])
    for cluster in range(uint64(bands.spans[task]), uint64(bands.spans[task + 1])):
        begin, weight = end, 0.0
        sums[cluster] = 1  # A nonzero sum marks the cluster as listed, so its internal edges are dropped.
        for index in entries_of(state.member_offsets, cluster):
            ahead = members[min(index + uint64(2 * PREFETCH_DISTANCE), last_index)]
            prefetch(graph.offsets, ahead)
            prefetch(graph.vertex_weights, ahead)
            prefetch_row(graph, members[min(index + uint64(PREFETCH_DISTANCE), last_index)])
            weight += graph.vertex_weights[members[index]]
            for entry in entries_of(graph.offsets, members[index]):
                other = state.coarse_map[graph.neighbors[entry]]
                rows.neighbors[end] = other
                end += uint64(sums[other] == 0)  # This lists the neighbour only once, without a branch.
                sums[other] += weight_at(graph, entry)
        sums[cluster] = 0
        for entry in range(begin, end):
            rows.edge_weights[entry] = sums[rows.neighbors[entry]]
            sums[rows.neighbors[entry]] = 0
        rows.offsets[cluster + uint64(1)], rows.vertex_weights[cluster] = end - band_offset, weight


_contract_band = parallel_task(contract_band)


@entry_point
def contract_bands(team: np.ndarray, graph: HostGraph, state: Contraction, bands: Bands) -> None:
    run_tasks(team, len(state.sums), _contract_band(graph, state, bands))


@parallel_task
@subroutine
def _copy_band(task: int, bands: Bands, target_offsets: np.ndarray, coarse: HostGraph) -> None:
    source, target = uint64(bands.offsets[task]), uint64(target_offsets[task])
    for entry in range(uint64(target_offsets[task + 1]) - target):
        coarse.neighbors[target + entry] = bands.rows.neighbors[source + entry]
        coarse.edge_weights[target + entry] = bands.rows.edge_weights[source + entry]
    for row in range(uint64(bands.spans[task] + 1), uint64(bands.spans[task + 1] + 1)):
        coarse.offsets[row] += int64(target)


@entry_point
def stack_bands(team: np.ndarray, bands: Bands, target_offsets: np.ndarray, coarse: HostGraph) -> None:
    """Copy each band to its ``target_offsets`` in ``coarse``, whose row offsets must be those of the bands."""
    run_tasks(team, len(bands.spans) - 1, _copy_band(bands, target_offsets, coarse))
