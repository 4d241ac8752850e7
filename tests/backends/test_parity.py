"""Every CUDA step, run from its real kernel text, against its NumPy twin."""

import dataclasses

import numpy as np
import pytest

import gpuspectral as gs
from gpuspectral.backends import cpu
from gpuspectral.backends.devices import CPU
from gpuspectral.backends.devices import open_gpu as working_gpu
from gpuspectral.core.csr import Csr
from gpuspectral.core.solver_types import Diagonals, Smoother
from gpuspectral.graphs.coarsening import make_edge_rating
from gpuspectral.graphs.groups import membership
from tests import simulator
from tests.backends.conftest import SHAPES
from tests.graphs import beside, from_pairs


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def both(gpu):
    """Run a step on each backend, and return both answers on the host."""
    device = working_gpu()

    def uploaded(value):
        return [device.put(item) for item in value] if isinstance(value, list) else device.put(value)

    def run(step, *arguments):
        found = getattr(device.backend, step)(*map(uploaded, arguments))
        found = tuple(map(CPU.put, found)) if isinstance(found, tuple) else CPU.put(found)
        return found, getattr(cpu, step)(*arguments)

    return run


def assert_close(found, expected):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    slack = 200 * np.finfo(found.dtype).eps * largest if found.dtype.kind == "f" else 0
    np.testing.assert_allclose(found, expected, rtol=0, atol=slack, equal_nan=False)


def assert_same_matrix(found, expected):
    reference = cpu.to_sparse(expected)
    reference.sort_indices()
    assert (found.weights is None, found.width) == (expected.weights is None, expected.width)
    np.testing.assert_array_equal(found.offsets, reference.indptr)
    np.testing.assert_array_equal(found.neighbors, reference.indices)
    assert_close(cpu.to_sparse(found).data, reference.data)


def labels_for(csr, count, rng):
    return rng.permutation(np.arange(csr.n_rows, dtype=np.int32) % count)


@pytest.mark.parametrize("symmetrize", ["max", "sum", "mean", None])
@pytest.mark.parametrize("m", [0, 1, 7001])
def test_assemble(both, rng, symmetrize, m):
    sources, targets = rng.integers(0, 1500, (2, m), np.int32)
    sources[: m // 2] = 7  # a hub, with repeats and loops
    targets[: m // 5] = 9  # one edge, more than a thousand times
    sources[m // 2 : m // 2 + m // 20], targets[m // 2 : m // 2 + m // 20] = 9, 7
    weights = rng.uniform(0.1, 2, m) if symmetrize else None
    found, expected = both("assemble", 1600, sources, targets, weights, symmetrize or "max")
    assert_same_matrix(found, expected)
    assert cpu.is_adjacency(found)  # symmetric to the bit
    if weights is not None:  # atomics fill a row in any order, which must not show in the sums
        order = rng.permutation(m)
        again, _ = both("assemble", 1600, sources[order], targets[order], weights[order], symmetrize)
        np.testing.assert_array_equal(again.weights, found.weights)


def test_is_adjacency(both, csr, rng):
    assert both("is_adjacency", csr) == (True, True)
    for entry in rng.integers(csr.n_entries, size=4) if csr.n_entries else []:
        row = cpu.entry_rows(csr)[entry]
        for column in (row, (csr.neighbors[entry] + 1) % csr.n_rows):
            neighbors = csr.neighbors.copy()
            neighbors[entry] = column
            assert both("is_adjacency", dataclasses.replace(csr, neighbors=neighbors)) == (False, False)
        weights = cpu.to_sparse(csr).data
        weights[entry] = np.nextafter(weights[entry], 9)
        assert both("is_adjacency", csr.with_weights(weights)) == (False, False)


def test_repeated_entries_are_no_adjacency(both):
    assert both("is_adjacency", Csr(np.int32([0, 2, 4]), np.int32([1, 1, 0, 0]))) == (False, False)


def test_entry_rows_and_components(both, csr):
    assert_close(*both("entry_rows", csr))
    assert_close(*both("component_roots", csr))


def test_components_when_threads_contend_for_a_root(both):
    """The lanes of a warp all try to link the hub, since it is the largest root. Any lost link cuts a leaf off."""
    star = from_pairs(200, [(leaf, 199) for leaf in range(199)])
    assert_close(*both("component_roots", gs.as_graph(beside(*[star] * 5)).csr))


@pytest.mark.parametrize("normalized", [False, True])
def test_laplacian_matrix(both, csr, normalized):
    assert_same_matrix(*both("laplacian_matrix", csr, normalized))


@pytest.mark.parametrize("components", [0, 1, 3])
def test_dense_matrix(both, rng, components):
    csr = gs.gallery.delaunay(37).csr
    csr = csr.with_weights(rng.uniform(0.1, 2, csr.n_entries)) if components else csr
    scale, diagonal, null = rng.uniform(0.1, 2, (3, csr.n_rows))
    labels = labels_for(csr, components, rng) if components > 1 else None
    assert_close(*both("dense_matrix", csr, scale, diagonal, null if components else None, labels))


@pytest.mark.parametrize("seed", range(4))
def test_random_block(both, seed):
    np.testing.assert_array_equal(*both("random_block", 3, 301, seed))


def test_transpose(both, csr):
    wide = dataclasses.replace(csr, neighbors=csr.neighbors + np.int32(2), width=csr.n_rows + 5)
    assert_same_matrix(*both("transpose", wide))


@pytest.mark.parametrize("share", [0.0, 0.001, 0.4])
def test_contract(both, csr, rng, share):
    count = int(share * csr.n_rows) + 1
    assert_same_matrix(*both("contract", csr, labels_for(csr, count, rng), count))


def test_sorting_rows(gpu, csr, rng):
    """Assembly sorts under offsets of its own making, so only a direct call meets the shifted ones."""
    from gpuspectral.backends.cuda.sorting import Buckets

    keys, values = rng.integers(0, 50, csr.n_entries, np.uint32), rng.random(csr.n_entries)
    buckets = Buckets(*map(working_gpu().put, (csr.offsets.astype(np.int64), keys, values)), int(csr.row_lengths.max()))
    buckets.sort()
    order = np.lexsort((values, keys, cpu.entry_rows(csr)))
    np.testing.assert_array_equal(CPU.put(buckets.keys), keys[order])
    np.testing.assert_array_equal(CPU.put(buckets.values), values[order])


@pytest.mark.parametrize(("width", "dtype"), [(1, "float32"), (1, "float64"), (2, "float64"), (5, "float32")])
def test_sparse_products(both, csr, rng, width, dtype):
    block, scale = rng.normal(size=(width, csr.n_rows)).astype(dtype), rng.uniform(1, 2, csr.n_rows).astype(dtype)
    assert_close(*both("product", csr, block))
    assert_close(*both("product", membership(labels_for(csr, 2, rng), 3), block))
    assert_close(*both("laplacian_product", csr, block))
    values = rng.normal(size=width).astype(dtype)
    for diagonals in (Diagonals(scale), Diagonals(None, scale), Diagonals(scale, scale - 1, values)):
        assert_close(*both("laplacian_product", csr, block, diagonals))
    assert_close(*both("quadratic_form", csr, block.astype(float)))


def test_row_sums(both, csr, rng):
    assert_close(*both("row_sums", csr.with_weights(rng.random(csr.n_entries))))


@pytest.mark.parametrize("n", [1, 77, 140_001])
def test_whole_sums(both, rng, n):
    labels = rng.integers(0, 5, n, np.int32)
    labels[: n // 2].sort()
    for values in (None, rng.integers(0, 9, n).astype(float)):
        np.testing.assert_array_equal(*both("integer_sums", labels, 6, values))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("rows", "others", "n"), [(1, 1, 1), (3, 1, 4500), (5, 9, 301), (14, 15, 40)])
def test_dense_products(both, rng, dtype, rows, others, n):
    left, right = rng.random((rows, n)).astype(dtype), rng.random((others, n)).astype(dtype)
    assert_close(*both("gram", left, right))
    assert_close(*both("row_dots", left, left[::-1].copy()))
    coefficients = rng.random((rows, others)).astype(dtype)[:others]
    assert_close(*both("combine", coefficients, right))
    expected = coefficients @ right
    for found in both("combine", coefficients, right, True):
        assert_close(found, expected)


@pytest.mark.parametrize("count", [1, 3])
def test_subtract_scaled(gpu, rng, count):
    block, factors, others = rng.random((3, 300)), rng.random(3), rng.random((count, 300))
    expected = block - factors[:, None] * others
    for device in (working_gpu(), CPU):
        changed = device.put(block)
        device.backend.subtract_scaled(changed, device.put(factors), device.put(others))
        assert_close(CPU.put(changed), expected)


@pytest.mark.parametrize(("width", "dtype"), [(1, "float32"), (3, "float64")])
def test_multigrid(both, csr, rng, width, dtype):
    count = csr.n_rows // 3
    parent, degrees = labels_for(csr, count, rng), (csr.degrees + 1).astype(dtype)
    smoother, members = Smoother(csr, degrees, 0.8 / degrees, 0.8), membership(parent, count)
    rhs, block = rng.normal(size=(2, width, csr.n_rows)).astype(dtype)
    corrections = list(rng.normal(size=(2, width, count)).astype(dtype))
    assert_close(*both("smooth_and_restrict", smoother, members, rhs))
    assert_close(*both("residual", smoother, rhs, block))
    assert_close(*both("correct_and_smooth", smoother, parent, rhs, corrections, 1.5))
    assert_close(*both("correct_and_smooth", smoother, parent, rhs, corrections[:1], 1.2))
    assert_close(*both("back_substitute", cpu.transpose(members), corrections[0], degrees, rhs))
    square = rng.normal(size=(count, count)).astype(dtype)
    assert_close(*both("dense_product", square + square.T, corrections[0]))


def test_replay_follows_its_argument(gpu, rng):
    device, adjacency = working_gpu(), gs.as_graph(SHAPES["weighted hubs"]()).csr
    backend, uploaded = device.backend, device.put(adjacency)
    twice = backend.make_replayable(lambda block: backend.product(uploaded, backend.product(uploaded, block)))
    for width in (1, 1, 3, 2, 1):
        block = rng.normal(size=(width, adjacency.n_rows))
        assert_close(CPU.put(twice(device.put(block))), cpu.product(adjacency, cpu.product(adjacency, block)))


def test_external_weights(both, csr, rng):
    labels, rows = rng.integers(5, size=csr.n_rows, dtype=np.int32), np.arange(csr.n_rows).repeat(csr.row_lengths)
    is_cut = labels[rows] != labels[csr.neighbors]
    expected = np.bincount(rows, is_cut * csr.weights_at(np.arange(csr.n_entries)), csr.n_rows)
    for found in both("external_weights", csr, labels):
        np.testing.assert_allclose(found, expected, rtol=1e-12)


def test_strongest_neighbors(both, csr, rng):
    sizes = rng.integers(1, 9, csr.n_rows).astype(float)
    for noise_bits in (1, 13):  # with one bit, most ratings tie
        rating = make_edge_rating(sizes, 2, noise_bits, seed=3)
        assert_close(*both("strongest_neighbors", csr, rating))


@pytest.mark.parametrize("reach", [2, 2000])
def test_cut_trees(both, rng, reach):
    """Each vertex points to an earlier one, but for a few pairs that point to each other."""
    pointers = np.maximum(np.arange(3001) - rng.integers(1, reach + 1, 3001), 0).astype(np.int32)
    pointers[::100][:-1], pointers[1::100] = np.arange(1, 3000, 100), np.arange(0, 3000, 100)
    assert_close(*both("cut_trees", pointers, 3, 2**64 - 5))


def test_membership(both, rng):
    assert_same_matrix(*both("membership", rng.integers(0, 90, 700).astype(np.int32) * 2, 200))


@pytest.mark.parametrize("rows", [1, 4, 10, 15, 30])
def test_gram_of_a_block_with_itself(gpu, rng, rows):
    device, block = working_gpu(), rng.normal(size=(rows, 5000))
    uploaded = device.put(block)
    assert_close(CPU.put(device.backend.gram(uploaded, uploaded)), block @ block.T)


def test_more_vectors_than_a_grid_has_rows(both, rng, monkeypatch):
    from gpuspectral.backends.cuda import launch

    monkeypatch.setattr(launch, "MAX_GRID_Y", 3)
    adjacency = gs.as_graph(SHAPES["weighted hubs"]()).csr
    block = rng.normal(size=(26, adjacency.n_rows))
    for step, first in (("quadratic_form", adjacency), ("laplacian_product", adjacency), ("row_dots", block)):
        assert_close(*both(step, first, block))
    assert_close(*both("combine", rng.normal(size=(26, 2)), block[:2]))


def test_a_quadratic_form_of_very_many_vectors(gpu, rng):
    block = rng.normal(size=(3, 262_141))
    with simulator.without_race_detection():
        found = gs.quadratic_form(gs.gallery.path(3), block, device=gpu)
    np.testing.assert_allclose(found, (np.diff(block, axis=0) ** 2).sum(axis=0))


def test_find_roots(both, rng):
    order = rng.permutation(3001).astype(np.int32)
    pointers = np.empty_like(order)
    pointers[order] = order[np.maximum(np.arange(3001) - rng.integers(0, 50, 3001).clip(0, 2), 0)]
    assert_close(*both("find_roots", pointers))


def test_sweep(both, csr, rng):
    values = rng.integers(-9, 9, csr.n_rows) * rng.choice([-1.0, 1.0], csr.n_rows)  # ties, and zeros of both signs
    order, expected = both("sort_order", values)
    assert_close(order, expected)
    changes, expected = both("cut_changes", csr, order)
    assert_close(changes, expected)
    masses = csr.row_lengths[order].astype(float)
    for both_sides, least in ((False, 0.0), (True, 0.3 * masses.sum()), (False, masses.sum())):
        (scores, best), (expected, expected_best) = both("score_prefixes", changes, masses, both_sides, least)
        np.testing.assert_allclose(scores, expected, rtol=1e-9)
        assert best == expected_best


@pytest.mark.parametrize("n", [1, 31, 1024, 1025, 1_050_000])
def test_prefix_sums(both, rng, n):
    np.testing.assert_array_equal(*both("prefix_sums", rng.integers(-99, 99, n).astype(float)))
