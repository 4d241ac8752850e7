"""A ``Graph``'s methods and matrices, against dense answers."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse import csgraph

import gpuspectral as gs
from tests import graphs
from tests.input.oracle import assert_graph, host

CASES = {
    "weighted": graphs.tangle(40, 2, weighted=True, isolated=4),
    "hub": graphs.tangle(300, 2, hubs=[280]),
    "pieces": graphs.beside(graphs.line(3), graphs.no_edges(1), graphs.ring(6), graphs.complete(4)),
    "no edges": graphs.no_edges(3),
    "one vertex": graphs.no_edges(1),
}
each_case = pytest.mark.parametrize("matrix", CASES.values(), ids=CASES)


@each_case
def test_matrices(matrix, device):
    for normalized in (False, True):
        found = gs.laplacian(matrix, normalized=normalized, device=device)
        assert found.format == "csr"
        np.testing.assert_allclose(found.toarray(), graphs.dense_laplacian(matrix, normalized), atol=1e-13)
    incidence = gs.incidence(matrix, device=device).toarray()
    assert incidence.shape == (matrix.shape[0], matrix.nnz // 2)
    np.testing.assert_allclose(incidence @ incidence.T, graphs.dense_laplacian(matrix), atol=1e-13)


@each_case
def test_quadratic_form(matrix, device):
    x = np.random.default_rng(0).integers(0, 256, (matrix.shape[0], 3))
    forms = np.einsum("ib,ij,jb->b", x, graphs.dense_laplacian(matrix), x)
    for dtype in ("u1", "f2", ">f8", np.longdouble, object):
        np.testing.assert_allclose(gs.quadratic_form(matrix, x.astype(dtype), device=device), forms, rtol=1e-12)
    assert gs.quadratic_form(matrix, x[:, 1] + 1e12, device=device) == pytest.approx(forms[1], rel=1e-12)


@each_case
def test_components(matrix, device):
    labels = csgraph.connected_components(matrix)[1]
    np.testing.assert_array_equal(gs.components(matrix, device=device), labels)
    largest = np.flatnonzero(labels == np.bincount(labels).argmax())
    found = gs.as_graph(matrix, device=device).largest_component()
    assert_graph(found, matrix.toarray()[np.ix_(largest, largest)])
    np.testing.assert_array_equal(found.names, largest)


def test_subgraphs_keep_order_names_and_vertex_weights(device):
    matrix, kept = CASES["weighted"].toarray(), np.arange(1, 40, 2)
    graph = gs.as_graph(matrix, vertex_weights=np.arange(40.0), device=device)
    for vertices in (kept, [*kept[::-1], 1], set(kept.tolist()), kept.astype(">u2"), np.arange(40) % 2 == 1):
        found = graph.subgraph(vertices)
        assert_graph(found, matrix[np.ix_(kept, kept)])
        assert found.names.tolist() == host(found.vertex_weights).tolist() == kept.tolist()
    for other in ("cpu", device):
        assert found.to(other).subgraph([2, 5]).names.tolist() == [5, 11]
    lone = found.subgraph([0])
    assert_graph(gs.as_graph(lone), np.zeros((1, 1)))
    assert not lone.weighted


@pytest.mark.parametrize("vertices", [[], [-1], [3], [0.5], ["a"], [[0, 1]], [True], 1, None, [2**70]], ids=str)
def test_bad_subgraphs(vertices, device):
    with pytest.raises(gs.GraphError, match=r"vert"):
        gs.gallery.path(3, device=device).subgraph(vertices)


def test_moving_and_pickling(device):
    matrix = CASES["weighted"].toarray()
    graph = gs.as_graph(matrix, vertex_weights=np.arange(40.0), device=device).subgraph(range(5, 40))
    assert graph.to(device) is graph
    data = pickle.dumps(graph.to("cpu"))
    assert b"cupy" not in data and b"simulator" not in data
    back = pickle.loads(data).to(device)
    assert back.device == graph.device
    assert_graph(back, matrix[5:, 5:])
    assert back.names.tolist() == host(back.vertex_weights).tolist() == list(range(5, 40))


def test_results_cannot_change_the_graph(device):
    graph = gs.as_graph(CASES["weighted"], device=device)
    labels = host(gs.components(graph)).copy()
    for matrix in (graph.adjacency(), gs.laplacian(graph), gs.incidence(graph)):
        matrix.data[...], matrix.indices[...], matrix.indptr[...] = 0, 0, 0
    gs.components(graph)[...] = 0
    assert device != "cpu" or not graph.degrees.flags.writeable
    assert_graph(graph, CASES["weighted"].toarray())
    np.testing.assert_array_equal(host(gs.components(graph)), labels)


@pytest.mark.parametrize("run_on", ["auto", "cpu", "cuda"])
@pytest.mark.parametrize("form", ["dense", "sparse", "graph"])
def test_results_live_where_the_input_lived(form, run_on, gpu):
    import cupy
    from cupyx.scipy import sparse

    line = graphs.line(5)
    for xp, library in ((np, sp), (cupy, sparse)):
        dense = xp.asarray(line.toarray())
        data = {"dense": dense, "sparse": library.csr_matrix(line), "graph": gs.as_graph(dense)}[form]
        assert isinstance(gs.components(data, device=run_on), xp.ndarray)
        assert isinstance(gs.quadratic_form(data, np.eye(5), device=run_on), xp.ndarray)
        assert isinstance(gs.fiedler(data, device=run_on).vector, xp.ndarray)
        assert library.issparse(gs.laplacian(data, device=run_on))
        assert library.issparse(gs.incidence(data, device=run_on))
