"""The measures of a decomposition, against plain loops."""

import numpy as np
import pytest

import gpuspectral as gs
from tests.graphs import line, no_edges, tangle
from tests.partitioning.checks import count_pieces


@pytest.mark.parametrize("adjacency", [tangle(80, 3), line(80), no_edges(80)])
def test_pieces_neighbors_and_halos(device, adjacency):
    labels, (rows, columns) = np.random.default_rng(0).integers(0, 9, 80), adjacency.nonzero()
    halos = [set(columns[(labels[rows] == part) & (labels[columns] != part)].tolist()) for part in range(10)]
    found = gs.evaluate(adjacency, labels, k=10, device=device)
    assert found.pieces == count_pieces(adjacency, labels)
    assert found.max_neighbors == max(len(set(labels[list(halo)])) for halo in halos)
    assert found.halo_sizes.tolist() == list(map(len, halos)) and found.communication_volume == sum(map(len, halos))
    assert found.min_share == 0 and found.part_weights.tolist() == np.bincount(labels, minlength=10).tolist()


def test_the_halo_of_a_part(device):
    adjacency = tangle(80, 3)
    graph = gs.as_graph(adjacency, device=device)
    parts = gs.partition(graph, 3)
    is_inside = np.array(parts.labels.tolist()) == 1
    assert parts.halo(graph, 1).tolist() == np.flatnonzero((adjacency @ is_inside > 0) & ~is_inside).tolist()
    with pytest.raises(ValueError, match="from 0 to 2"):
        parts.halo(graph, 3)
    with pytest.raises(ValueError, match="5 vertices"):
        parts.halo(line(5), 0)


def test_targets_and_several_loads(device):
    graph = gs.as_graph(line(4), vertex_weights=[[1, 6], [1, 2], [1, 2], [1, 2]])
    found = gs.evaluate(graph, [0, 1, 1, 1], targets=[1, 3], device=device)
    assert found.part_weights.tolist() == [[1, 6], [3, 6]]
    assert (found.imbalance, found.min_share) == pytest.approx((1, 6 / 9))


def test_labels_beyond_k():
    with pytest.raises(ValueError, match="from 0 to 1, and one is 2"):
        gs.evaluate(line(3), [0, 1, 2], k=2)
