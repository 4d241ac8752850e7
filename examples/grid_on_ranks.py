"""Cut a 3-D grid that no rank holds whole. Run it as ``mpiexec -n 4 python grid_on_ranks.py``."""

import numpy as np
from mpi4py import MPI

import gpuspectral as gs
from gpuspectral.distributed import DistributedGraph

SHAPE, N_PARTS = (80, 40, 40), 16
world = MPI.COMM_WORLD

# Each rank lists the edges from its own share of the cells to their next neighbours. Any rank may list any edge.
n = np.prod(SHAPE)
cells = np.arange(world.rank * n // world.size, (world.rank + 1) * n // world.size)
strides = (SHAPE[1] * SHAPE[2], SHAPE[2], 1)
sources = [cells[place < side - 1] for place, side in zip(np.unravel_index(cells, SHAPE), SHAPE)]
targets = [source + stride for source, stride in zip(sources, strides)]
graph = DistributedGraph.from_edges(np.concatenate(sources), np.concatenate(targets))

# All ranks make each call. Numbers in the results are the same everywhere, and arrays have a rank's own rows.
value = gs.fiedler(graph).value
parts = gs.partition(graph, N_PARTS)
halo_sizes = gs.evaluate(graph, parts.labels).halo_sizes
assert len(parts.labels) == len(graph.rows)

if world.rank == 0:
    print(f"{graph.n_vertices:,} vertices on {world.size} ranks, lambda_2 = {value:.6f}")
    print(f"{N_PARTS} parts cut {parts.cut_weight:,.0f} edges; the largest halo has {max(halo_sizes):,} cells")
