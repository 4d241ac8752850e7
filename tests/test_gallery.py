import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist, squareform

import gpuspectral as gs
from tests.graphs import lattice, line, times


@pytest.mark.parametrize("family", gs.gallery.FAMILIES)
def test_every_device_gives_the_same_graph(family, gpu):
    on_gpu = gs.gallery.generate(family, 500, seed=2, device=gpu)
    assert on_gpu.device == "cuda:0"
    assert (on_gpu.to("cpu").adjacency() != gs.gallery.generate(family, 500, seed=2).adjacency()).nnz == 0


def test_grids():
    assert (gs.gallery.path(5).adjacency() != line(5)).nnz == 0
    assert (gs.gallery.grid(3, 4, 5).adjacency() != times(lattice(3, 4), line(5))).nnz == 0


def test_geometric_joins_near_points():
    near = squareform(pdist(gs.gallery.points(300)) <= np.sqrt(12 / (np.pi * 300)))
    np.testing.assert_array_equal(gs.gallery.geometric(300).adjacency().toarray(), near)


def test_families_have_their_character():
    road, rmat, planted = (gs.gallery.generate(family, 4096) for family in ("road", "rmat", "planted"))
    assert connected_components(road.adjacency())[0] == 1 and (road.degrees == 2).mean() > 0.8
    assert rmat.degrees.max() > 30 * rmat.degrees.mean()
    assert 0.07 < gs.evaluate(planted, np.arange(4096) // 512).cut_weight / planted.n_edges < 0.1
    assert 3 * 4096 - 60 < gs.gallery.delaunay(4096).n_edges <= 3 * 4096 - 6


def test_shuffling_keeps_the_spectrum():
    graph = gs.gallery.delaunay(60)
    other = gs.gallery.shuffled(graph)
    assert (other.adjacency() != graph.adjacency()).nnz > 0
    np.testing.assert_allclose(gs.eigenpairs(other, 60).values, gs.eigenpairs(graph, 60).values)


@pytest.mark.parametrize(("family", "n"), [("torus", 9), ("path", 0), ("rmat", 2**31)])
def test_bad_requests(family, n):
    with pytest.raises(ValueError, match="must be"):
        gs.gallery.generate(family, n)
