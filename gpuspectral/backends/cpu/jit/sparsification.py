"""Sparsifying a graph by importance sampling. ``sample_edges`` in ``kernels/contraction.cu`` keeps the same edges."""

import numpy as np

from gpuspectral.backends.cpu.jit.compiler import entry_point, int64, subroutine, uint64
from gpuspectral.backends.cpu.jit.contraction import Bands
from gpuspectral.backends.cpu.jit.graph import HostGraph, entries_of, weight_at
from gpuspectral.backends.cpu.jit.parallel import parallel_task, run_tasks


@parallel_task
@subroutine
def _sample_band(task: int, graph: HostGraph, bands: Bands, threshold: int, seed: int) -> None:
    rows = bands.rows
    end = band_offset = uint64(bands.offsets[task])
    for vertex in range(uint64(bands.spans[task]), uint64(bands.spans[task + 1])):
        for entry in entries_of(graph.offsets, vertex):
            neighbor, weight = uint64(graph.neighbors[entry]), weight_at(graph, entry)
            bits = (min(vertex, neighbor) << uint64(32) | max(vertex, neighbor)) * uint64(0x9E3779B97F4A7C15) + uint64(
                seed
            )
            bits = (bits ^ bits >> uint64(30)) * uint64(0xBF58476D1CE4E5B9)
            bits = (bits ^ bits >> uint64(27)) * uint64(0x94D049BB133111EB)
            rows.neighbors[end], rows.edge_weights[end] = neighbor, max(weight, threshold)
            end += uint64(int64(bits >> uint64(48)) * threshold < weight << 16)
        rows.offsets[vertex + uint64(1)] = end - band_offset


@entry_point
def sample_edges(team: np.ndarray, graph: HostGraph, bands: Bands, threshold: int, seed: int) -> None:
    run_tasks(team, len(bands.spans) - 1, _sample_band(graph, bands, threshold, seed))
