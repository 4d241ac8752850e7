"""Each example runs, and finds what it sets out to."""

import runpy
from pathlib import Path

import meshio
import numpy as np
import pytest
from matplotlib import pyplot

EXAMPLES = Path(__file__).parent.parent / "examples"


def are_balanced(shards):
    """Whether the shards are even in vertices, training vertices and edges, of which each loses a few to the cut."""
    loads = np.array([[shard.num_nodes, shard.train_mask.sum(), shard.num_edges] for shard in shards])
    return (loads.max(axis=0) <= [1.03, 1.03, 1.08] * np.ceil(loads.mean(axis=0))).all()


def has_halo(path):
    """Whether process 0 holds exactly the nodes of the triangles that touch its part."""
    mesh = meshio.read(path)
    triangles, is_owned = mesh.cells[0].data, mesh.point_data["part"] == 0
    is_held = np.isin(np.arange(len(mesh.points)), triangles[is_owned[triangles].any(axis=1)])
    return np.array_equal(mesh.point_data["process_0"], 2 * is_held - is_owned)


# From each example's variables: whether it got the right answer.
CLAIMS = {
    "karate_club": lambda matches, **_: matches in (1, 33),
    "concentric_rings": lambda labels, ring, **_: np.array_equal(labels, ring),
    "mesh_for_solver": lambda parts, **_: parts.cut_weight < 380 and parts.imbalance <= 0.03 and has_halo("plate.vtu"),
    "gnn_minibatches": lambda shards, kept, accuracy, **_: are_balanced(shards) and kept > 0.9 and accuracy > 0.88,
    "segment_image": lambda right, image, **_: right > 0.995 * image.size,
}
ON_RANKS = EXAMPLES / "grid_on_ranks.py"  # tests/distributed runs this one.


@pytest.mark.parametrize("script", sorted(set(EXAMPLES.glob("*.py")) - {ON_RANKS}), ids=lambda script: script.stem)
def test_example(script, tmp_path, monkeypatch):
    if script.stem == "gnn_minibatches":
        pytest.importorskip("torch_geometric")
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    variables = runpy.run_path(str(script), run_name="__main__")
    pyplot.close("all")
    assert CLAIMS[script.stem](**variables)
    assert Path(f"{script.stem}.png").exists() == (script.stem != "gnn_minibatches")
