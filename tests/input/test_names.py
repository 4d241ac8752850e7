"""Per-vertex arguments that carry names, and advice that the caller can follow."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import gpuspectral as gs

PATH = nx.path_graph(4)
SIDES = {0: 0, 2: 1, 1: 0, 3: 1}


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_values_are_matched_by_name(kind):
    assert gs.evaluate(PATH, kind(SIDES)).cut_weight == 1
    assert gs.refine(PATH, kind(SIDES)).labels.tolist() == [0, 0, 1, 1]
    assert gs.quadratic_form(PATH, kind(SIDES)) == 1
    assert gs.sweep_cut(PATH, kind(SIDES)).weight == 1
    assert gs.embed_batch(nx.Graph([(0, 1), (2, 3)]), 1, batch=kind(SIDES)).valid.all()
    with pytest.raises(gs.GraphError, match="labels has no entry for the vertex named 4"):
        gs.evaluate(nx.path_graph(5), kind(SIDES))


def test_a_frame_is_matched_by_name():
    assert gs.quadratic_form(PATH, pd.Series(SIDES).to_frame()).tolist() == [1]


def test_without_names_a_shuffled_index_is_refused():
    assert gs.evaluate(gs.gallery.path(4), SIDES).cut_weight == 1
    with pytest.raises(gs.GraphError, match=r"to_numpy.*sort_index"):
        gs.evaluate(gs.gallery.path(4), pd.Series(SIDES))


def test_a_whole_result_is_told_its_field():
    for call, result, field in [
        (gs.evaluate, gs.partition(PATH, 2), "labels"),
        (gs.evaluate, gs.bisect(PATH), "mask"),
        (gs.sweep_cut, gs.fiedler(PATH), "vector"),
        (gs.sweep_cut, gs.eigenpairs(PATH, 2), "vectors"),
    ]:
        with pytest.raises(gs.GraphError, match=rf"its \.{field}$"):
            call(PATH, result)


def test_advice_on_weights_fits_the_call():
    with pytest.raises(gs.GraphError, match=r"pass abs\(weight\).*weight=None"):
        gs.Graph.from_edges([0], [1], [-1])
    with pytest.raises(gs.GraphError, match=r"pass as_graph\(graph, weights='abs'\)"):
        gs.fiedler([[0, -1], [-1, 0]])
    with pytest.raises(gs.GraphError, match="not finite; pass weights=False"):
        gs.as_graph([[0, np.nan], [1, 0]], weights="abs")
