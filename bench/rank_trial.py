"""One measurement of ``bench/ranks.py``, which every rank runs. It takes a file, a call, k and a number of seeds."""

import json
import statistics
import sys
import time

import scipy.sparse as sp
from mpi4py import MPI

import gpuspectral as gs
from bench import machine
from gpuspectral.distributed import DistributedGraph

WORLD = MPI.COMM_WORLD


def share(matrix: sp.csr_array) -> gs.Graph | DistributedGraph:
    if WORLD.size == 1:
        return gs.as_graph(matrix)
    n = matrix.shape[0]
    return DistributedGraph.from_rows(matrix[WORLD.rank * n // WORLD.size : (WORLD.rank + 1) * n // WORLD.size])


def count_traffic(graph: gs.Graph | DistributedGraph) -> tuple[int, int]:
    return (graph.ranks.n_operations, graph.ranks.bytes_sent) if WORLD.size > 1 else (0, 0)


def measure(matrix: sp.csr_array, call: str, k: int, seed: int) -> dict:
    """The figures of the slowest, fullest and busiest rank, on a new graph, so that no layout carries over."""
    graph = share(matrix)
    machine.release_memory("cpu")
    before = count_traffic(graph)
    WORLD.Barrier()
    with machine.peak_memory("cpu") as memory:
        start = time.perf_counter()
        result = getattr(gs, call)(graph, *[k] * (call == "partition"), seed=seed, device="cpu")
        seconds = time.perf_counter() - start
    collectives, bytes_sent = (now - then for now, then in zip(count_traffic(graph), before))
    own = {"seconds": seconds, "collectives": collectives, "bytes_sent": bytes_sent, **memory}
    worst = {name: WORLD.allreduce(value, MPI.MAX) for name, value in own.items()}
    return worst | {"cut": getattr(result, "cut_weight", 0)}


def main(path: str, call: str, k: str, n_seeds: str) -> None:
    measure(gs.gallery.grid(200, 200).adjacency().astype(bool), call, 4, 0)  # This loads the compiled loops.
    matrix = sp.load_npz(path).astype(bool)
    found = [measure(matrix, call, int(k), seed) for seed in range(int(n_seeds))]
    if WORLD.rank == 0:
        print(json.dumps({name: statistics.fmean(row[name] for row in found) for name in found[0]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
