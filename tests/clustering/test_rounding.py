"""k-means and pivoted QR, on their own."""

import numpy as np
import pytest
import scipy.linalg

from gpuspectral.backends.devices import CPU
from gpuspectral.backends.dispatch import choose_device
from gpuspectral.clustering.kmeans import run_kmeans, run_lloyd
from gpuspectral.clustering.qr import choose_pivots
from tests.clustering.cases import runs
from tests.conftest import SIMULATED
from tests.graphs import same_groups


@pytest.fixture
def put(device, monkeypatch):
    monkeypatch.setattr("gpuspectral.clustering.kmeans.HOST_WORK", 0)
    return choose_device(device, CPU, 0).put


def test_pivots_are_lapacks(put):
    vectors = np.linalg.qr(np.random.default_rng(0).normal(size=(200, 9)))[0].T.copy()
    expected = scipy.linalg.qr(vectors, pivoting=True)[2][:9]
    np.testing.assert_array_equal(CPU.put(choose_pivots(put(vectors))), expected)


def test_a_tiny_cluster_survives_sampling(put):
    truth = runs(12_000, 8000, 2)
    coordinates = 0.9 * np.eye(3)[:, truth] + np.random.default_rng(0).normal(0, 0.002, (3, len(truth)))
    labels = run_kmeans(put(coordinates), 3, put(1 / np.bincount(truth)[truth]), 10, 0)
    assert same_groups(CPU.put(labels), truth)


def test_restarts_find_all_of_many_blobs(put):
    rng, truth = np.random.default_rng(1), runs(*[20] * 25)
    coordinates = (np.array(np.divmod(truth, 5)) + rng.normal(0, 0.1, (2, 500))) / 5
    assert same_groups(CPU.put(run_kmeans(put(coordinates), 25, put(np.ones(500)), 10, 0)), truth)


def test_points_that_coincide_leave_no_cluster_empty(put):
    labels = run_kmeans(put(np.eye(2)[:, runs(9, 3)]), 5, put(np.ones(12)), 3, 0)
    assert np.unique(CPU.put(labels)).tolist() == [0, 1, 2, 3, 4]


def test_an_empty_cluster_moves_to_the_worst_served_point(put):
    points = np.float32([[0, 1, 100, 101, 500, 501]]) * 1000
    means, _ = run_lloyd(put(points), None, np.float32([[[5e4], [5e5], [-9e5]]]))
    assert same_groups(CPU.put(means.labels)[0], runs(2, 2, 2))


@pytest.mark.skipif(not SIMULATED, reason="only the simulator counts host reads")
def test_one_host_read_a_round(gpu, monkeypatch):
    from tests.simulator import counting

    monkeypatch.setattr("gpuspectral.clustering.kmeans.HOST_WORK", 0)
    coordinates = np.random.default_rng(2).uniform(-1, 1, (3, 900))
    arrays = [choose_device(gpu, CPU, 0).put(array) for array in (coordinates, np.ones(900))]
    with counting() as counts:
        run_kmeans(arrays[0], 6, arrays[1], 10, 0)
    assert counts.host_reads == counts.kernel_launches["assign_to_centers"] + 3
