"""NetworkX graphs as input to our own functions."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import gpuspectral as gs
from tests.input.oracle import COLUMNS, ROWS, VALUES, N, assert_graph, expected, host, one_way

nx = pytest.importorskip("networkx")
KINDS = [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph]


def build(kind, name=int, weighted=True):
    graph = kind()
    graph.add_nodes_from(map(name, [4, 6, 0, 2, 1, 5, 3]))
    for u, v, w in zip(ROWS.tolist(), COLUMNS.tolist(), VALUES.tolist()):
        graph.add_edge(name(u), name(v), **({"weight": w, "cost": -2 * w} if weighted else {}))
    return graph


def chain(*weights):
    return nx.Graph([(i, i + 1, {"weight": weight}) for i, weight in enumerate(weights)])


@pytest.mark.parametrize("symmetrize", ["max", "sum", "mean"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_graph(kind, symmetrize, device):
    graph = build(kind)
    matrix = expected(nx.to_numpy_array(graph, range(N)), symmetrize if graph.is_directed() else "max")
    assert_graph(gs.as_graph(graph, symmetrize=symmetrize, device=device), matrix)
    bare = gs.as_graph(build(kind, weighted=False), symmetrize=symmetrize, device=device)
    assert_graph(bare, expected(one_way(values=np.ones(len(ROWS))), weighted=False))


@pytest.mark.parametrize("name", [str, lambda v: (v, "x"), lambda v: v - 3, np.uint8, lambda v: 2**70 * v, float])
@pytest.mark.parametrize("kind", KINDS)
def test_names_and_their_order(kind, name):
    graph = build(kind, name)
    order = sorted(graph) if isinstance(name(0), int | np.integer) else list(graph)
    found = gs.as_graph(graph)
    assert found.names.tolist() == order
    assert_graph(found, expected(nx.to_numpy_array(graph, order)))


@pytest.mark.parametrize("kind", KINDS)
def test_views(kind):
    graph = build(kind)
    for view in (graph.subgraph([0, 1, 3, 4]), graph.to_directed(as_view=True), nx.restricted_view(graph, [2], [])):
        assert_graph(gs.as_graph(view), expected(nx.to_numpy_array(view, sorted(view))))


def test_attributes(device):
    graph = nx.Graph([("b", "a", {"cost": 3}), ("a", "c", {"weight": 9})])
    nx.set_node_attributes(graph, {"a": 1, "b": Fraction(5, 2), "c": 4}, "size")
    for sizes in ("size", {"c": 4, "a": 1, "b": 2.5}):
        found = gs.as_graph(graph, weights="cost", vertex_weights=sizes, device=device)
        assert host(found.degrees).tolist() == [3, 4, 1]
        assert host(found.vertex_weights).tolist() == [2.5, 1, 4]
    for options in ({"weights": "length"}, {"vertex_weights": "length"}, {"vertex_weights": {"a": 1, "length": 2}}):
        with pytest.raises(gs.GraphError, match=r"'length'|named 'b'"):
            gs.as_graph(graph, device=device, **options)


@pytest.mark.parametrize(
    "weight", [None, True, Fraction(1, 3), Decimal("0.25"), 2**63, 10**30, np.float16(2), np.longdouble(3), np.uint8(9)]
)
def test_unusual_weights(weight, device):
    matrix = one_way([0, 1], [1, 2], [2, 1 if weight is None else weight], 3)
    assert_graph(gs.as_graph(chain(2, weight), device=device), expected(matrix))


@pytest.mark.parametrize(
    ("weight", "message"),
    [
        ("heavy", "not text"),
        ("3", "not text"),
        (1j, "complex"),
        ([1, 2], r"edge \(1, 2\).*not a real number"),
        ({}, r"edge \(1, 2\).*not a real number"),
        (10**400, r"edge \(1, 2\).*range of float64"),
        (Fraction(1, 10**400), r"edge \(1, 2\).*range of float64"),
        (Fraction(-1, 2), r"edge \(1, 2\).*negative"),
        (float("nan"), r"edge \(1, 2\).*not finite"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_unusable_weights(weight, message, device):
    with pytest.raises(gs.GraphError, match=message):
        gs.as_graph(chain(2, weight), device=device)
    assert host(gs.as_graph(chain(2, weight), weights=False, device=device).degrees).tolist() == [1, 2, 1]


def test_no_nodes():
    with pytest.raises(gs.GraphError, match="empty"):
        gs.as_graph(nx.Graph())
