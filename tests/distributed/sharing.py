"""Spreading a test's graph over the ranks, and joining their answers. Importing this starts MPI."""

import numpy as np
import pytest
from mpi4py import MPI

from gpuspectral.distributed import DistributedGraph
from tests.graphs import cut_of

WORLD = MPI.COMM_WORLD
IS_LAST = WORLD.rank == WORLD.size - 1


def shuffled(adjacency):
    order = np.random.default_rng(0).permutation(adjacency.shape[0])
    return adjacency[order][:, order]


def own(n):
    return slice(WORLD.rank * n // WORLD.size, (WORLD.rank + 1) * n // WORLD.size)


def spread(adjacency, vertex_weights=None):
    mine = own(adjacency.shape[0])
    weights = None if vertex_weights is None else vertex_weights[mine]
    return DistributedGraph.from_rows(adjacency[mine], vertex_weights=weights)


def joined(array):
    return np.concatenate(WORLD.allgather(array))


def assert_balanced(result, adjacency, k, loads=None, imbalance=0.03):
    labels = joined(result.labels)
    loads = np.ones((len(labels), 1)) if loads is None else loads.reshape(len(labels), -1)
    sums = np.stack([np.bincount(labels, load, k) for load in loads.T], axis=1)
    assert sums.all() and (sums <= (1 + imbalance) * np.ceil(loads.sum(axis=0) / k)).all()
    np.testing.assert_allclose(result.part_weights.reshape(k, -1), sums)
    assert result.cut_weight == pytest.approx(cut_of(adjacency, labels))
