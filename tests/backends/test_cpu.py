"""The forms that the CPU backend takes only for large or delicate matrices."""

import numpy as np
import pytest
import scipy.spatial

import gpuspectral as gs
from gpuspectral.backends import cpu
from gpuspectral.backends.cpu import matrices, products
from gpuspectral.core import threads
from tests.graphs import from_pairs, tangle


def test_banded_products(monkeypatch):
    monkeypatch.setattr(matrices, "MANY_ENTRIES", 100)
    monkeypatch.setattr(matrices, "CACHED_ENTRIES", 16)
    adjacency = tangle(400, 3, hubs=(300,), isolated=90)
    block = np.random.default_rng(0).normal(size=(1, 400))
    np.testing.assert_allclose(cpu.product(gs.as_graph(adjacency).csr, block), block @ adjacency)


@pytest.mark.parametrize("degree", [5, 40])
def test_threads_change_no_bit_of_a_product(degree, monkeypatch):
    adjacency, block = tangle(2000, degree, hubs=(900,), weighted=True), np.random.default_rng(0).normal(size=(1, 2000))
    alone = cpu.product(gs.as_graph(adjacency).csr, block)
    monkeypatch.setattr(matrices, "THREADED_ENTRIES", 1000)
    monkeypatch.setattr(matrices, "count_threads", lambda: 5)
    np.testing.assert_array_equal(cpu.product(gs.as_graph(adjacency).csr, block), alone)
    np.testing.assert_allclose(alone, block @ adjacency)


def test_the_tree_search_keeps_to_the_limit_on_threads(monkeypatch):
    points, workers = np.random.default_rng(0).random((3000, 2)), []

    class Tree(scipy.spatial.KDTree):
        def query(self, *arguments, **options):
            workers.append(options["workers"])
            return super().query(*arguments, **options)

    monkeypatch.setattr(scipy.spatial, "KDTree", Tree)
    with threads.limit_threads(1):
        cpu.nearest_points(points, points, 3)
    assert workers == [1]


def test_light_edges_survive_beside_heavy_ones():
    adjacency = gs.as_graph(from_pairs(3, [(0, 1), (1, 2)], [1e10, 1e-10])).csr
    np.testing.assert_array_equal(cpu.laplacian_product(adjacency, np.array([[1.0, 1.0, 0.0]])), [[0, 1e-10, -1e-10]])


def test_wide_blocks_in_panels(monkeypatch):
    monkeypatch.setattr(products, "CACHED_ENTRIES", 1000)
    adjacency, block = tangle(900, 12, weighted=True), np.random.default_rng(0).normal(size=(31, 900))
    np.testing.assert_allclose(cpu.product(gs.as_graph(adjacency).csr, block), block @ adjacency)


@pytest.mark.parametrize("n", [0, 1, 2, 1024, 5000])
def test_sorting_tells_apart_values_that_differ_in_their_last_bits(n):
    rng = np.random.default_rng(n)
    bases = rng.choice([-np.inf, -3.0, -5e-324, -0.0, 0.0, 5e-324, 1.0, 1e300, np.inf], n)
    values = bases * (1 + rng.integers(4000, size=n) * np.finfo(float).eps)
    np.testing.assert_array_equal(cpu.sort_order(values), values.argsort(kind="stable"))


def test_dense_products_over_spans_of_columns(monkeypatch):
    monkeypatch.setattr(products, "SPAN_ENTRIES", 1)
    rng = np.random.default_rng(0)
    block, coefficients = rng.normal(size=(9, 10_001)), rng.normal(size=(4, 9))
    for left in (block[:2], block):
        np.testing.assert_allclose(cpu.gram(left, block), left @ block.T, atol=1e-9)
    np.testing.assert_allclose(cpu.row_dots(block, block), (block**2).sum(axis=1))
    np.testing.assert_allclose(cpu.combine(coefficients, block.copy(), in_place=True), coefficients @ block, atol=1e-12)
