"""The steps on points and on stacks of matrices, on each backend, against brute force and so against each other."""

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from gpuspectral.backends import cpu
from gpuspectral.backends.cpu import tiles
from gpuspectral.backends.devices import CPU
from gpuspectral.backends.dispatch import choose_device
from gpuspectral.core.solver_types import Means


def far_clumps(rng, n, d):
    """Float32 cannot tell the points of a clump apart from the far side of the cloud, and float64 barely can."""
    return rng.uniform(-0.9, 0.9, (5, d))[rng.integers(5, size=n)] + 1e-9 * rng.normal(size=(n, d))


def near_ties(rng, n, d):
    return rng.integers(0, 3, (n, d)) / 4 + 1e-11 * rng.normal(size=(n, d))


CLOUDS = {
    "uniform": lambda rng, n, d: rng.uniform(-1, 1, (n, d)),
    "blobs": lambda rng, n, d: rng.uniform(-0.8, 0.8, (7, d))[rng.integers(7, size=n)] + rng.normal(0, 0.03, (n, d)),
    "far clumps": far_clumps,
    "near ties": near_ties,
    "duplicates": lambda rng, n, d: rng.uniform(-1, 1, (n // 9 + 1, d))[rng.zipf(1.3, n) % (n // 9 + 1)],
    "minute": lambda rng, n, d: 1e-25 * rng.normal(size=(n, d)),
}
SHAPES = [(2700, 2), (1025, 13), (530, 70)]


@pytest.fixture
def run(device):
    place = choose_device(device, CPU, 0)

    def step(name, *arguments):
        moved = {id(argument): place.put(argument) for argument in arguments}
        return tuple(map(CPU.put, getattr(place.backend, name)(*(moved[id(argument)] for argument in arguments))))

    return step


def assert_nearest(run, points, queries, count):
    indices, squares = run("nearest_points", points, queries, count)
    truth = cdist(queries, points, "sqeuclidean")
    assert (indices.dtype, indices.shape) == (np.int32, (len(queries), count))
    np.testing.assert_allclose(squares, np.sort(truth, axis=1)[:, :count], rtol=1e-13)
    np.testing.assert_allclose(squares, np.take_along_axis(truth, indices, axis=1), rtol=1e-13)
    assert (np.diff(np.sort(indices, axis=1), axis=1) > 0).all()


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("cloud", CLOUDS)
def test_nearest_points(run, cloud, shape):
    points = CLOUDS[cloud](np.random.default_rng(0), *shape)
    assert_nearest(run, points, points, 6)


@pytest.mark.parametrize("cloud", ["uniform", "blobs"])
def test_nearest_points_in_a_deep_tree(run, cloud):
    points = CLOUDS[cloud](np.random.default_rng(6), 21_000, 2)
    expected = KDTree(points).query(points, 4)[1]
    np.testing.assert_array_equal(run("nearest_points", points, points, 4)[0], expected)


@pytest.mark.parametrize("d", [1, 11])
@pytest.mark.parametrize(("n", "m", "count"), [(1, 1, 1), (33, 600, 33), (1500, 3, 700), (5000, 520, 1)])
def test_nearest_points_to_other_queries(run, n, m, count, d):
    rng = np.random.default_rng(1)
    assert_nearest(run, CLOUDS["blobs"](rng, n, d), rng.uniform(-1, 1, (m, d)), count)


@pytest.mark.parametrize("shape", [(1, 3), (1600, 2), (1100, 13)], ids=str)
@pytest.mark.parametrize("cloud", ["blobs", "far clumps", "near ties"])
def test_close_pairs(run, cloud, shape):
    points = CLOUDS[cloud](np.random.default_rng(2), *shape)
    truth = cdist(points, points, "sqeuclidean")
    limit = np.quantile(truth, 0.02) * (1 + 1e-13)
    first, second, squares = run("close_pairs", points, limit)
    order = np.lexsort((second, first))
    np.testing.assert_array_equal((first[order], second[order]), np.nonzero(np.triu(truth < limit, 1)))
    np.testing.assert_allclose(squares, truth[first, second], rtol=1e-13)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("n", "d", "k", "restarts"), [(1, 1, 1, 1), (700, 3, 5, 4), (300, 131, 37, 2)])
def test_assign_to_centers(device, n, d, k, restarts, weighted):
    """Numbers this small are exact in float32, so labels and costs are too, ties included."""
    rng, place = np.random.default_rng(3), choose_device(device, CPU, 0)
    points = rng.integers(-4, 5, (d, n)).astype(np.float32)
    weights = rng.integers(1, 10**6, n, np.int32) if weighted else None
    blank = np.full((restarts, n), -1, np.int32), np.zeros((restarts, k, d + 1), np.int64)
    means = place.put(Means(points, weights, *blank))
    first, second = rng.integers(-4, 5, (2, restarts, k, d)).astype(np.float32)
    for centers in (first, second, second):
        costs, found = CPU.put(place.backend.assign_to_centers(means, place.put(centers))), CPU.put(means)
        truth = ((centers[..., None] - points) ** 2).sum(axis=2)
        np.testing.assert_array_equal(found.labels, truth.argmin(axis=1))
        np.testing.assert_array_equal(costs, truth.min(axis=1))
        members = (found.labels[:, None] == np.arange(k)[:, None]) * (weights if weighted else 1.0)
        np.testing.assert_array_equal(found.totals, members @ np.c_[points.T, np.ones(n)])


def test_memory_size(device):
    assert 2**28 < choose_device(device, CPU, 0).backend.memory_size() < 2**50


@pytest.mark.parametrize(("height", "size", "count"), [(1, 2, 1), (15, 3, 1), (40, 24, 6)])
def test_lowest_eigenpairs(run, height, size, count):
    rng = np.random.default_rng(4)
    spectra = np.sort(rng.integers(0, 12, (height, size)) / 6 + 1e-9 * rng.integers(0, 2, (height, size)))
    axes = np.linalg.qr(rng.normal(size=(height, size, size)))[0]
    matrices = (axes * spectra[:, None]) @ axes.mT
    values, vectors = run("lowest_eigenpairs", (matrices + matrices.mT) / 2, count)
    np.testing.assert_allclose(values, spectra[:, :count], atol=1e-13)
    np.testing.assert_allclose(vectors @ matrices, values[:, :, None] * vectors, atol=1e-12)
    np.testing.assert_allclose(vectors @ vectors.mT - np.eye(count), 0, atol=1e-12)


@pytest.mark.parametrize("cloud", CLOUDS)
def test_cpu_search_with_many_small_cells(cloud, monkeypatch):
    for name, value in {"CELL": 30, "MOST_QUERIES": 24, "TILE_PAIRS": 500}.items():
        monkeypatch.setattr(tiles, name, value)
    points = CLOUDS[cloud](np.random.default_rng(5), 1200, 12)
    points[7] = 1  # an outlier
    for count in (5, 150):
        assert_nearest(lambda _, *arguments: cpu.nearest_points(*arguments), points, points, count)
