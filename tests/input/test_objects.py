"""Tables, named edges, and the graphs of igraph and PyTorch Geometric."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import gpuspectral as gs
from tests.formats.oracles import edges_of

COLUMNS = {
    "note": ["x", "y", "z"],
    "target": ["Lin", "7", "Lin"],
    "source": ["Ada", "Lin", "Kim"],
    "weight": [1.5, 2, 4],
}
EDGES = {("Ada", "Lin"): 1.5, ("7", "Lin"): 2, ("Kim", "Lin"): 4}
TABLES = {
    "pandas": pd.DataFrame,
    "categories": lambda columns: pd.DataFrame(columns, index=[9, 9, 3]).astype({"source": "category"}),
    "grouped": lambda columns: pd.DataFrame(columns).groupby(["source", "target"]).sum(),
    "arrow": pa.table,
    "batch": pa.record_batch,
    "polars": lambda columns: pytest.importorskip("polars").DataFrame(columns),
    "polars categories": lambda columns: (
        (pl := pytest.importorskip("polars")).DataFrame(columns).cast({"source": pl.Categorical})
    ),
}


@pytest.mark.parametrize("kind", TABLES)
def test_a_table_gives_the_graph_of_its_file(kind, tmp_path):
    table = TABLES[kind](COLUMNS)
    pd.DataFrame(COLUMNS).to_csv(tmp_path / "g.csv")
    assert edges_of(gs.as_graph(table)) == EDGES
    for options in (
        {"weights": False},
        {"columns": "note,source"},
        {"columns": ["source", "note"], "weights": "weight"},
    ):
        assert edges_of(gs.as_graph(table, **options)) == edges_of(gs.read_graph(tmp_path / "g.csv", **options))
    assert gs.fiedler(table).value > 0 and gs.as_graph(
        table, vertex_weights=dict.fromkeys(COLUMNS["source"] + ["7"], 2)
    )


def test_ids_in_memory_keep_their_types():
    assert gs.as_graph(pd.DataFrame({"from": ["1", "2", "1"], "to": ["2", "10", "10"]})).names.tolist() == [
        "1",
        "10",
        "2",
    ]
    assert gs.as_graph(pd.DataFrame([[1, 2], [2, 10], [1, 10]])).names.tolist() == [1, 2, 10]
    assert gs.as_graph(pd.DataFrame({"from": [1, 2], "to": [2.0, 10.0]})).names.tolist() == [1, 2, 10]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"from": [1, 2, 3], "to": [2, np.nan, 4]}, "row 2: a vertex is missing"),
        ({"from": [1, "a", 3], "to": [2, 3, 4]}, "only numbers or only text"),
        ({"from": [1], "to": [2], "km": [3], "cost": [4]}, "weights='km'"),
        ({"from": [1], "to": [2], "weight": [-3]}, "row 1.*negative"),
        ({"from": [], "to": []}, "empty"),
    ],
)
def test_bad_tables(columns, message):
    with pytest.raises(gs.GraphError, match=message):
        gs.as_graph(pd.DataFrame(columns))


def test_a_cross_table_is_refused_with_advice_that_helps():
    crossed = pd.crosstab(pd.Series(list("aab"), name="from"), pd.Series(list("xyz"), name="to"))
    with pytest.raises(gs.GraphError, match=r"frame\.stack\(\)\.reset_index\(\)"):
        gs.as_graph(crossed)
    assert edges_of(gs.as_graph(crossed.stack().reset_index())) == {("a", "x"): 1, ("a", "y"): 1, ("b", "z"): 1}


def test_named_edges(device):
    graph = gs.Graph.from_edges(COLUMNS["source"], pd.Series(COLUMNS["target"]), COLUMNS["weight"]).to(device)
    assert edges_of(graph.to("cpu")) == EDGES
    assert edges_of(graph.subgraph({"Lin", "Kim"}, by_name=True).to("cpu")) == {("Kim", "Lin"): 4}
    assert graph.names[np.array(gs.local_cut(graph, "Ada", max_size=1, by_name=True).mask.tolist())].tolist() == ["Ada"]
    with pytest.raises(gs.GraphError, match="by_name=True"):
        graph.subgraph(["Ada"])
    with pytest.raises(gs.GraphError, match="'Bo', which is the name of no vertex"):
        graph.subgraph(["Bo"], by_name=True)


def test_labels_as_text_and_as_sets(device):
    graph = gs.Graph.from_edges(list("abc"), list("bcd"))
    for labels in (
        ["y", "y", "x", "x"],
        [{"c", "d"}, frozenset("ab")],
        pd.Series(list("xxyy"), list("dcba"), "category"),
    ):
        assert gs.evaluate(graph, labels, device=device).cut_weight == 1
        assert gs.refine(graph, labels, device=device).labels.tolist() == [1, 1, 0, 0]
    with pytest.raises(gs.GraphError, match="'b' is in 2"):
        gs.evaluate(graph, [{"a", "b"}, {"b", "c", "d"}])


@pytest.mark.parametrize("build", [lambda points: gs.knn_graph(points, 1), gs.gaussian_graph])
def test_a_frame_of_points_keeps_its_index(build):
    points = pd.DataFrame({"x": [0, 1, 5], "y": [0.0, 1, 5]}, index=["c", "a", "b"])
    assert build(points).names.tolist() == ["c", "a", "b"]
    assert build(points.reset_index(drop=True)).ids is None


def test_igraph():
    igraph = pytest.importorskip("igraph")
    network = igraph.Graph(4, [(1, 0), (0, 1), (1, 2)], edge_attrs={"weight": [2, 3, None], "km": [1, 1, 7]})
    network.vs["name"], network.vs["size"] = list("dcba"), [1, 2, 3, 4]
    assert edges_of(gs.as_graph(network, symmetrize="sum")) == {("c", "d"): 5, ("b", "c"): 1}
    graph = gs.as_graph(network, weights="km", vertex_weights="size")
    assert (graph.degrees.tolist(), graph.vertex_weights.tolist()) == ([2, 9, 7, 0], [1, 2, 3, 4])
    assert edges_of(gs.as_graph(igraph.Graph([(0, 1), (1, 0)], directed=True))) == {(0, 1): 1}


def test_pytorch_geometric():
    torch, geometric = pytest.importorskip("torch"), pytest.importorskip("torch_geometric.data")
    data = geometric.Data(
        edge_index=torch.tensor([[0, 1, 1], [1, 0, 2]]), num_nodes=4, edge_attr=torch.tensor([[2.0], [2], [5]])
    )
    assert gs.as_graph(data).degrees.tolist() == [1, 2, 1, 0]
    assert gs.as_graph(data, weights="edge_attr").degrees.tolist() == [2, 7, 5, 0]
    data.edge_weight = torch.tensor([3.0, 3, 1], requires_grad=True)
    assert gs.as_graph(data).degrees.tolist() == [3, 4, 1, 0]


@pytest.mark.parametrize("data", [{"a": ["b"]}, object(), None, iter([(0, 1)])], ids=lambda data: type(data).__name__)
def test_an_unknown_object_is_named(data):
    with pytest.raises(gs.GraphError, match=f"{type(data).__name__}; pass a square matrix.*table of edges.*igraph"):
        gs.as_graph(data)
