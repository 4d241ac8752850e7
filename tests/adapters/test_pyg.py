"""PyTorch Geometric's ``ClusterData`` and ``ClusterLoader`` on our parts."""

import numpy as np
import pytest

import gpuspectral as gs

torch = pytest.importorskip("torch")
geometric = pytest.importorskip("torch_geometric")
GRID = gs.gallery.grid(12, 4)


@pytest.fixture
def data():
    """The grid, whose features are the vertices' numbers and the edges' ends."""
    ends = torch.from_numpy(np.stack(GRID.adjacency().nonzero())).long()
    return geometric.data.Data(x=torch.arange(48), edge_index=ends, edge_attr=ends.T)


@pytest.mark.parametrize("sparse_format", ["csr", "csc"])
def test_parts_and_batches_are_induced_subgraphs(data, sparse_format):
    clusters = gs.pyg.ClusterData(data, num_parts=3, sparse_format=sparse_format)
    assert [part.num_nodes for part in clusters] == [16, 16, 16]
    assert sum(part.num_edges for part in clusters) == data.num_edges - 2 * 8
    for batch in [*clusters, *gs.pyg.ClusterLoader(clusters, batch_size=2, shuffle=True)]:
        assert batch.num_edges == data.subgraph(batch.x).num_edges
        assert torch.equal(batch.x[batch.edge_index], batch.edge_attr.T)


def test_one_way_edges_and_isolated_vertices():
    data = geometric.data.Data(edge_index=torch.tensor([[0, 1, 2], [1, 2, 2]]), num_nodes=6)
    assert sorted((part.num_nodes, part.num_edges) for part in gs.pyg.ClusterData(data, 2)) == [(3, 0), (3, 3)]


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy, list])
def test_given_labels(data, convert):
    clusters = gs.pyg.ClusterData(data, 4, labels=convert(np.arange(48, dtype=np.int32) % 4))
    assert [sorted(part.x.tolist()) for part in clusters] == [list(range(part, 48, 4)) for part in range(4)]


def test_saved_parts_are_used_again(data, tmp_path, monkeypatch):
    first = gs.pyg.ClusterData(data, 3, save_dir=tmp_path)
    monkeypatch.delattr(gs.pyg, "partition")
    assert torch.equal(gs.pyg.ClusterData(data, 3, save_dir=tmp_path)[0].x, first[0].x)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": [0, 1]}, "one entry per vertex"),
        ({"labels": np.arange(48)}, "from 0 to 2"),
        ({"labels": np.arange(48) % 3, "save_dir": "parts"}, "save_dir"),
    ],
)
def test_bad_labels(data, options, message):
    with pytest.raises(ValueError, match=message):
        gs.pyg.ClusterData(data, 3, **options)
