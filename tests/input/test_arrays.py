"""Sparse and dense matrices, and lists of edges, in every form that they come in."""

import pickle
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import gpuspectral as gs
from tests.input.oracle import COLUMNS, ROWS, VALUES, N, assert_graph, expected, host, one_way

REAL = [bool, "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8", np.longdouble]
UNUSUAL = ["f2", ">i2", ">u8", ">f4", ">f8", object]
COMPLEX = ["c8", "c16", np.clongdouble]
SMALL = np.minimum(one_way(), 120)


def with_repeats(layout, values):
    """Built from its arrays, so that SciPy neither sorts nor adds them."""
    if layout == "coo":
        return sp.coo_array((values, (ROWS, COLUMNS)), shape=(N, N))
    major, minor = (ROWS, COLUMNS) if layout == "csr" else (COLUMNS, ROWS)
    order = np.argsort(major, kind="stable")
    offsets = np.searchsorted(major[order], np.arange(N + 1))
    return getattr(sp, f"{layout}_array")((values[order], minor[order], offsets), shape=(N, N))


def parts(matrix):
    return [matrix.data, *(matrix.coords if matrix.format == "coo" else (matrix.indices, matrix.indptr))]


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia", "dok", "lil"])
def test_every_sparse_format_and_type(layout, kind, device):
    for dtype in REAL:
        matrix = getattr(sp, f"{layout}_{kind}")(SMALL.astype(dtype))
        assert_graph(gs.as_graph(matrix, device=device), expected(SMALL, weighted=dtype is not bool))


@pytest.mark.parametrize("symmetrize", ["max", "sum", "mean"])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_repeats_add_without_overflow_and_input_is_untouched(layout, symmetrize, device):
    for dtype in REAL + UNUSUAL:
        matrix = with_repeats(layout, VALUES)
        matrix.data = matrix.data.astype(dtype)
        before = [part.copy() for part in parts(matrix)]
        for part in parts(matrix):
            part.flags.writeable = False
        graph = gs.as_graph(matrix, symmetrize=symmetrize, device=device)
        assert_graph(graph, expected(one_way(), symmetrize, weighted=dtype is not bool))
        pattern = gs.as_graph(matrix, weights=False, symmetrize=symmetrize, device=device)
        assert_graph(pattern, expected(one_way(), weighted=False))
        assert all(map(np.array_equal, parts(matrix), before))


@pytest.mark.parametrize("symmetrize", ["max", "sum", "mean"])
def test_a_matrix_that_is_already_an_adjacency(symmetrize, device):
    for dense in (expected(SMALL), expected(SMALL, weighted=False)):
        graph = gs.as_graph(sp.csr_array(dense), symmetrize=symmetrize, device=device)
        assert_graph(graph, expected(dense, symmetrize))


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, sp.coo_array])
def test_complex_weights_need_a_choice(form, dtype, device):
    matrix = form((SMALL * -1j).astype(dtype))
    with pytest.raises(gs.GraphError, match=r"complex.*weights='abs'"):
        gs.as_graph(matrix, device=device)
    assert_graph(gs.as_graph(matrix, weights="abs", device=device), expected(SMALL))
    assert_graph(gs.as_graph(matrix, weights=False, device=device), expected(SMALL, weighted=False))


def test_magnitude_of_the_most_negative_integer(device):
    assert_graph(gs.as_graph(np.int8([[0, -128], [0, 0]]), weights="abs", device=device), np.eye(2)[::-1] * 128)


def test_strided_and_big_endian_sparse_parts(device):
    matrix = sp.csr_array(expected(SMALL))
    matrix.data = np.repeat(matrix.data, 2)[::2]
    matrix.indices, matrix.indptr = matrix.indices.astype(">i4"), np.repeat(matrix.indptr.astype(">i8"), 3)[::3]
    assert_graph(gs.as_graph(matrix, device=device), expected(SMALL))


DENSE = {
    "fortran": np.asfortranarray,
    "strided": lambda a: np.kron(a, np.ones((2, 2)))[::2, ::2],
    "reversed": lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": lambda a: np.broadcast_to(a, a.shape),
    "matrix": lambda a: a.view(np.matrix),
    "masked": lambda a: np.ma.masked_array(np.where(a == 0, 55, a), a == 0),
    "masked NaN": lambda a: np.ma.masked_invalid(np.where(a == 0, np.nan, a)),
    "lists": lambda a: a.tolist(),
    "fractions": lambda a: [tuple(map(Fraction, row)) for row in a.tolist()],
    "decimals": lambda a: [list(map(Decimal, row)) for row in a.tolist()],
}


@pytest.mark.parametrize("form", DENSE)
def test_dense_forms(form, device):
    assert_graph(gs.as_graph(DENSE[form](one_way()), device=device), expected(one_way()))


def test_dense_types(device):
    for dtype in REAL + UNUSUAL:
        assert_graph(gs.as_graph(SMALL.astype(dtype), device=device), expected(SMALL, weighted=dtype is not bool))


@pytest.mark.parametrize("dtype", ["float64", "Int64", "Float32", object])
def test_frames_are_aligned_by_label(dtype, device):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(SMALL, index=list("gfedcba"), columns=list("gfedcba")).astype(dtype)
    sizes = pd.Series(range(1, N + 1), list("abcdefg"))
    graph = gs.as_graph(frame[list("abcdefg")], vertex_weights=sizes, device=device)
    assert_graph(graph, expected(SMALL))
    assert graph.names.tolist() == list("gfedcba")
    assert host(graph.vertex_weights).tolist() == [7, 6, 5, 4, 3, 2, 1]


def test_integer_labels_of_a_frame_ascend():
    pd = pytest.importorskip("pandas")
    graph = gs.as_graph(pd.DataFrame(SMALL, index=range(70, 0, -10), columns=range(70, 0, -10)))
    assert_graph(graph, expected(SMALL[::-1, ::-1]))
    assert graph.names.tolist() == list(range(10, 80, 10))


def test_frames_that_would_be_misread():
    pd = pytest.importorskip("pandas")
    with pytest.raises(gs.GraphError, match="columns="):
        gs.as_graph(pd.DataFrame({"x": [0, 1, 2], "y": [1, 2, 0], "z": [1, 1, 1]}))
    with pytest.raises(gs.GraphError, match=r"entry \(1, 0\)"):
        gs.as_graph(pd.DataFrame([[0, 1], [None, 0]], dtype="Int64"))
    with pytest.raises(gs.GraphError, match="square"):
        gs.as_graph(pd.Series([1.0, 2.0]))


@pytest.mark.parametrize("dtype", ["int64", "Int32", "float64", "category", object])
def test_columns_of_a_frame_as_edges(dtype):
    pd = pytest.importorskip("pandas")
    table = pd.DataFrame({"u": ROWS, "v": COLUMNS, "w": VALUES}, index=range(len(ROWS), 0, -1)).astype(dtype)
    assert_graph(gs.Graph.from_edges(table.u, table.v, table.w, n_vertices=N), expected(one_way()))


@pytest.mark.parametrize("symmetrize", ["max", "sum", "mean"])
def test_edges_of_every_type(symmetrize):
    for dtype in REAL[1:] + UNUSUAL:
        ends, options = np.array([ROWS, COLUMNS], dtype), {"n_vertices": 300, "symmetrize": symmetrize}
        graph = gs.Graph.from_edges(ends, weight=VALUES.astype(dtype), **options)
        assert_graph(graph, expected(one_way(n=300), symmetrize))
        unweighted = gs.Graph.from_edges(*ends, **options)
        assert_graph(unweighted, expected(one_way(values=np.ones(len(ROWS)), n=300), weighted=False))
        assert not unweighted.weighted


def test_vertex_weights_of_every_type(device):
    for dtype in REAL[1:] + UNUSUAL:
        graph = gs.as_graph(SMALL, vertex_weights=np.arange(N).astype(dtype), device=device)
        assert graph.vertex_weights.dtype == np.float64
        assert host(graph.vertex_weights).tolist() == list(range(N))


class Subclass(np.ndarray):
    """Like a memory map, it is viewed rather than returned by NumPy's conversions."""


@pytest.mark.parametrize("disguise", [np.asarray, lambda a: a.view(Subclass), lambda a: pickle.loads(pickle.dumps(a))])
def test_the_graph_shares_no_memory_with_its_input(disguise):
    matrix, sizes = sp.csr_array(expected(SMALL)), disguise(np.ones(N))
    matrix.data, matrix.indices, matrix.indptr = map(disguise, parts(matrix))
    graph = gs.as_graph(matrix, vertex_weights=sizes)
    kept = [graph.csr.offsets, graph.csr.neighbors, graph.csr.weights, graph.vertex_weights]
    assert not any(np.shares_memory(ours, theirs) for ours in kept for theirs in [*parts(matrix), sizes])


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "dense"])
@pytest.mark.parametrize("dtype", [bool, "f4", "f8"])
@pytest.mark.parametrize("canonical", [False, True])
def test_cupy_input_is_neither_changed_nor_shared(layout, dtype, canonical, gpu):
    import cupy
    from cupyx.scipy import sparse

    if layout == "dense":
        data = cupy.asarray(one_way().astype(dtype))
        arrays = [data]
    else:
        tidy = sp.coo_array(expected(one_way()).astype(dtype)).asformat(layout)
        values, *indices = map(cupy.asarray, parts(tidy if canonical else with_repeats(layout, VALUES.astype(dtype))))
        data = getattr(sparse, f"{layout}_matrix")((values, indices) if layout == "coo" else (values, *indices), (N, N))
        arrays = [data.data, *((data.row, data.col) if layout == "coo" else (data.indices, data.indptr))]
    before = [array.get() for array in arrays]
    graph = gs.as_graph(data)
    assert all(np.array_equal(array.get(), old) for array, old in zip(arrays, before))
    for array in arrays:
        array[...] = 0
    assert graph.device == "cuda:0"
    assert_graph(graph, expected(one_way(), weighted=dtype is not bool))


@settings(max_examples=40, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    entries=st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.integers(0, 255)), max_size=30),
    symmetrize=st.sampled_from(["max", "sum", "mean"]),
)
def test_random_entries(entries, symmetrize, device):
    rows, columns, values = np.array(entries, np.uint8).reshape(-1, 3).T
    matrix = sp.coo_array((values, (rows, columns)), shape=(6, 6))
    graph = gs.as_graph(matrix, symmetrize=symmetrize, device=device)
    assert_graph(graph, expected(one_way(rows, columns, values, 6), symmetrize))
