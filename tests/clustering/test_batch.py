"""``embed_batch``, against a dense solve of each graph."""

import numpy as np
import pytest
import scipy.sparse as sp

import gpuspectral as gs
from gpuspectral.backends.devices import CPU
from tests.graphs import beside, complete, dense_laplacian, hub, line, no_edges, ring, tangle

AWKWARD = [no_edges(1), line(2), no_edges(3), ring(6), hub(5), complete(9), beside(line(4), no_edges(1), ring(4))]
RANDOM = [tangle(17 + seed % 2, 2 + seed % 4, seed, weighted=seed % 3 > 0) for seed in range(40)]


def assert_solved(found, graphs, width, normalized, tolerance=1e-10):
    blocks = np.split(found.vectors, np.cumsum([graph.shape[0] for graph in graphs])[:-1])
    for graph, block, values, valid in zip(graphs, blocks, found.values, found.valid, strict=True):
        matrix, count, degrees = dense_laplacian(graph, normalized), min(width, len(block) - 1), graph.sum(axis=1)
        roots = np.sqrt(np.where(degrees > 0, degrees, 1) if normalized else np.ones(len(block)))[:, None]
        assert valid.tolist() == [True] * count + [False] * (width - count)
        assert not (block[:, count:].any() or values[count:].any())
        slack, vectors = tolerance * abs(matrix).max(), block[:, :count] * roots
        np.testing.assert_allclose(values[:count], np.linalg.eigvalsh(matrix)[1 : count + 1], rtol=0, atol=slack)
        np.testing.assert_allclose(matrix @ vectors, vectors * values[:count], rtol=0, atol=slack)
        basis = np.c_[roots / np.linalg.norm(roots), vectors]
        np.testing.assert_allclose(basis.T @ basis, np.eye(count + 1), atol=1e-9)


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize("width", [1, 4, 30])
def test_against_dense_solves(device, width, normalized):
    graphs = [*RANDOM[:20], *AWKWARD, *RANDOM[20:], ring(18), hub(18), line(18) * 1e-150, line(17) * 1e150]
    assert_solved(gs.embed_batch(graphs, width, normalized=normalized, device=device), graphs, width, normalized)


def test_large_graphs_among_small(device):
    graphs = [line(5), tangle(600, 5), ring(7)]
    assert_solved(gs.embed_batch(graphs, 3, device=device), graphs, 3, True, tolerance=1e-6)


@pytest.mark.parametrize("normalized", [False, True])
def test_same_vectors_and_signs_as_embed(device, normalized):
    graphs = [tangle(20, 6, seed, weighted=True, isolated=seed % 3) for seed in range(14)]
    found = gs.embed_batch(graphs, 4, normalized=normalized, device=device).vectors
    expected = np.concatenate([gs.embed(graph, 4, normalized=normalized) for graph in graphs])
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_one_graph_with_numbers_in_any_order(device):
    graphs = [tangle(size, 6, size, weighted=True) for size in (12, 9, 12)]
    numbers = np.random.default_rng(0).permutation(np.repeat([0, 1, 3], [12, 9, 12]))
    places = np.argsort(np.argsort(numbers, kind="stable"))
    found = gs.embed_batch(beside(*graphs)[places][:, places], 3, batch=numbers, device=device)
    expected = gs.embed_batch([*graphs[:2], sp.csr_array((0, 0)), graphs[2]], 3, device=device)
    np.testing.assert_allclose(found.vectors, expected.vectors[places], atol=1e-10)
    np.testing.assert_allclose(found.values, expected.values, atol=1e-12)
    assert found.valid.all(axis=1).tolist() == [True, True, False, True]


def test_every_kind_of_input(device):
    graph = tangle(10, 5, weighted=True)
    forms = [gs.as_graph(graph, device=device), graph, graph.toarray(), sp.triu(graph, format="csr"), graph.tocoo()]
    found = gs.embed_batch(iter(forms), 2)
    assert found.device[:3] == device[:3]
    np.testing.assert_allclose(CPU.put(found.vectors), np.tile(gs.embed(graph, 2), (5, 1)), atol=1e-10)


@pytest.mark.parametrize(
    ("graphs", "options", "message"),
    [
        ([], {}, "empty"),
        (line(4), {}, "pass batch="),
        (line(4).toarray(), {}, "pass batch="),
        ([line(3), -line(4)], {}, r"graph 1, entry \(0, 1\): the weight -1 is negative"),
        ([line(3), np.ones((2, 3))], {}, "graph 1: .*square"),
        (line(4), {"batch": [0, 0, 1, 1]}, r"edge \(1, 2\) joins graphs 0 and 1"),
        (line(4), {"batch": [0, 0]}, "one per vertex"),
        (line(4), {"batch": [-1] * 4}, "from 0"),
        ([line(4)], {"batch": [0] * 4}, "one graph"),
    ],
)
def test_bad_input(device, graphs, options, message):
    with pytest.raises(gs.GraphError, match=message):
        gs.embed_batch(graphs, 2, device=device, **options)
