"""What every partition must satisfy, computed without the library."""

import math

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from tests.graphs import cut_of, from_pairs


def assert_sound(result, adjacency, k, imbalance=0.03, weights=None):
    totals = np.bincount(result.labels, weights, k)
    assert len(np.unique(result.labels)) == len(totals) == k
    assert totals.max() <= (1 + imbalance) * math.ceil(totals.sum() / k) * (1 + 1e-12)
    if weights is None:
        assert totals.min() >= math.floor((1 - 5 * imbalance) * totals.sum() / k)
    assert result.imbalance <= imbalance + 1e-12
    np.testing.assert_allclose(result.part_weights, totals)
    assert result.cut_weight == pytest.approx(cut_of(adjacency, result.labels))


def count_pieces(adjacency, labels):
    ends = np.c_[adjacency.nonzero()]
    return connected_components(from_pairs(len(labels), ends[labels[ends[:, 0]] == labels[ends[:, 1]]]))[0]


def assert_connected(result, adjacency):
    assert count_pieces(adjacency, result.labels) == len(result.part_weights)
