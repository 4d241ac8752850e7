"""What each picture holds."""

import dataclasses
import io

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import gpuspectral as gs
from gpuspectral import plot
from gpuspectral.backends.devices import CPU
from gpuspectral.backends.dispatch import choose_device

TRIANGLES = gs.Graph.from_edges([0, 2, 4, 1, 3, 5, 4], [2, 4, 0, 3, 5, 1, 1])  # the even and the odd vertices
SIDES = np.arange(6) % 2


@pytest.fixture
def ax():
    """An ``Axes`` that must render afterwards."""
    figure = Figure(dpi=30)
    yield figure.add_subplot()
    figure.savefig(io.BytesIO())


@pytest.fixture
def put(device):
    return lambda values: choose_device(device, CPU, 0).put(np.asarray(values))


def test_spectrum_shades_the_gap(ax, put):
    assert plot.spectrum(put([0, 0.1, 0.2, 0.9, 1.0]), ax=ax) is ax
    assert ax.lines[0].get_xydata()[3].tolist() == [4, 0.9]
    (gap,) = ax.patches
    assert (gap.get_y(), gap.get_height(), gap.get_label()) == (0.2, pytest.approx(0.7), "largest gap, after 3")


@pytest.mark.parametrize("values", [[0.0], [0.0, 2.0], [0.0, 0.0, 0.0]])
def test_spectrum_without_a_gap(ax, values):
    assert not plot.spectrum(values, ax=ax).patches


def test_dendrogram_names_each_cluster_and_its_size(ax, device):
    found = gs.cluster(gs.gallery.path(12).to(device), 4, method="recursive")
    leaves = [label.get_text() for label in plot.dendrogram(found, ax=ax).get_xticklabels()]
    assert sorted(leaves) == ["0 (3)", "1 (3)", "2 (3)", "3 (3)"]


def test_embedding_draws_the_clusters_apart(ax):
    first, second = (line.get_xydata() for line in plot.embedding(gs.cluster(TRIANGLES, 2), ax=ax).lines)
    assert len(first) == len(second) == 3 and (first[:, 0] * second[:, 0] < 0).all()


def test_sweep_of_a_local_cut(ax):
    assert plot.sweep(gs.local_cut(gs.gallery.path(99), 0, max_size=9), ax=ax).lines[-1].get_xdata() == [9]


def test_fiedler_is_sorted(ax, put):
    assert plot.fiedler(put([0.5, -1, 0.25]), ax=ax).lines[-1].get_ydata().tolist() == [-1, 0.25, 0.5]


@pytest.mark.parametrize(("sign", "size"), [(1, 3), (-1, 7)])
def test_sweep_marks_the_cut_from_either_end(ax, device, sign, size):
    graph = gs.Graph.from_edges(range(9), range(1, 10), [5, 5, 0.03, 5, 5, 5, 5, 5, 5]).to(device)
    profile, chosen = plot.sweep(gs.sweep_cut(graph, sign * np.arange(10), objective="expansion"), ax=ax).lines
    assert chosen.get_xydata()[0] == pytest.approx([size, 0.01])
    assert profile.get_xydata()[size - 1] == pytest.approx([size, 0.01])
    assert ax.get_yscale() == "log"


def test_sweep_of_a_free_cut(ax):
    cut = gs.bisect(gs.Graph.from_edges([0, 2], [1, 3], n_vertices=5))
    assert plot.sweep(cut, ax=ax).get_yscale() == "linear"


def test_adjacency_before_and_after(ax, device, put):
    matrix, order = TRIANGLES.adjacency().toarray(), [0, 2, 4, 1, 3, 5]
    assert np.array_equal(plot.adjacency(TRIANGLES.to(device), ax=ax).images[-1].get_array(), matrix)
    plot.adjacency(TRIANGLES.to(device), put(SIDES), ax=ax)
    assert np.array_equal(ax.images[-1].get_array(), matrix[order][:, order])
    assert [block.get_bbox().bounds for block in ax.patches] == [(0, 0, 3, 3), (3, 3, 3, 3)]


def test_a_large_matrix_is_counted_in_cells(ax):
    counts = plot.adjacency(gs.gallery.path(4000), -np.arange(4000.0), ax=ax).images[0].get_array()
    assert np.array_equal(counts, 18 * np.eye(400) + np.eye(400, k=1) + np.eye(400, k=-1))
    assert not ax.patches


def test_parts_at_coordinates(ax, device, put):
    xy = np.arange(18.0).reshape(6, 3)
    even, odd = plot.parts(TRIANGLES.to(device), put(7 * SIDES), put(xy), ax=ax).lines
    assert np.array_equal(even.get_xydata(), xy[::2, :2]) and np.array_equal(odd.get_xydata(), xy[1::2, :2])
    (edges,) = ax.collections
    grey = [segment.tolist() for segment, (r, g, b, _) in zip(edges.get_segments(), edges.get_colors()) if r == g == b]
    assert grey == [[[3, 4], [12, 13]]]


def test_the_layout_is_of_the_largest_component(ax, device):
    graph = gs.Graph.from_edges([0, 2, 3, 4], [1, 3, 4, 5]).to(device)
    left, right = plot.parts(graph, [2, 2, 0, 0, 1, 1], ax=ax).lines
    assert [*left.get_xdata(), *right.get_xdata()] == pytest.approx(np.array([2, 1, -1, -2]) / 12**0.5)
    assert [text.get_text() for text in ax.texts] == ["2", "3", "4", "5"]
    assert ax.get_xlabel().endswith("4 of 6 vertices")


@pytest.mark.parametrize("graph", [np.zeros((1, 1)), np.zeros((3, 3)), [[0, 1], [1, 0]]])
def test_tiny_graphs(ax, graph):
    assert len(plot.parts(graph, ax=ax).lines) == 1
    assert plot.adjacency(graph, ax=ax).images[0].get_array().sum() == np.sum(graph)


def test_a_large_graph_has_only_its_vertices_drawn(ax):
    graph = gs.gallery.grid(200, 200)
    plot.parts(graph, np.arange(40_000) // 400, np.argwhere(np.ones((200, 200))), ax=ax)
    assert not ax.collections and sum(len(line.get_xdata()) for line in ax.lines) == 40_000


def test_names_are_not_mathematics(ax):
    names = [r"$\nonsense{$", "$5 or $6"]
    plot.parts(dataclasses.replace(gs.gallery.path(2), ids=np.array(names, object)), ax=ax)
    assert [text.get_text() for text in ax.texts] == names


def test_one_eigenvalue_has_whole_ticks(ax):
    assert not (plot.spectrum([0.0], ax=ax).get_xticks() % 1).any()


def test_labels_and_coordinates_are_matched_by_name(ax):
    graph = dataclasses.replace(gs.gallery.path(3), ids=np.array(["a", "b", "c"], object))
    places = {"c": (5, 6), "a": (1, 2), "b": (3, 4)}
    plot.parts(graph, {"c": 1, "a": 0, "b": 0}, places, ax=ax)
    assert {text.get_text(): text.get_position() for text in ax.texts} == places
    assert ax.lines[1].get_xydata().tolist() == [[5, 6]]


def test_a_figure_is_made_if_none_is_given():
    pyplot.switch_backend("agg")
    ax = plot.fiedler([1, 2])
    assert pyplot.fignum_exists(ax.figure.number)
    pyplot.close(ax.figure)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot.parts(TRIANGLES, [0, 1]), "labels must have one entry per vertex"),
        (lambda: plot.parts(TRIANGLES, SIDES, np.zeros((2, 6))), "each of the 6 vertices"),
        (lambda: plot.adjacency(TRIANGLES, [0, 1]), "by must be an array of 6 numbers"),
        (lambda: plot.spectrum(gs.eigenpairs(TRIANGLES, 2)), "not Eigenpairs"),
    ],
)
def test_wrong_shapes_are_refused(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()
