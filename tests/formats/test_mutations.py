"""Mutated text gives a valid result or a ``GraphError`` that names the file, and nothing else."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuspectral import GraphError, read_graph
from gpuspectral.formats import read_points
from tests.formats.test_edge_list import NAMED_FORMS
from tests.formats.test_graph_files import VALID

SAMPLES = {"g.txt": ["1 2\n2 3\n", "# c\n1\t2\t.5\n2\t3\t4\n", "id,x,y\n1,0.5,2\n2,3,4\n", *NAMED_FORMS.values()]}
for name, text, *_ in VALID:
    SAMPLES.setdefault(f"g.{name.split('.')[-1]}", []).append(text)
PIECES = [*"\n\r\t ,;|\"'#%-+.e019x{}*\0\f\xa0\ufeff²é", "", "\n\n", "nan", "1e999", "9" * 10, "9" * 25]
EDITS = st.lists(st.tuples(st.integers(0, 999), st.integers(0, 6), st.sampled_from(PIECES)), min_size=1, max_size=5)


@pytest.mark.parametrize("name", ["g.txt", "g.graph", "g.mtx", "g.gr", "g.net", "g.gml"])
@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(choice=st.integers(0, 999), edits=EDITS)
def test_mutated_text(name, tmp_path_factory, choice, edits):
    text = SAMPLES[name][choice % len(SAMPLES[name])]
    for position, cut, piece in edits:
        position %= len(text) + 1
        text = text[:position] + piece + text[position + cut :]
    path = tmp_path_factory.getbasetemp() / name
    path.write_bytes(text.encode())
    for check in (check_graph, check_points) if name == "g.txt" else (check_graph,):
        try:
            check(path)
        except GraphError as error:
            assert str(error).startswith(str(path))


def check_graph(path):
    graph = read_graph(path)
    matrix = graph.adjacency()
    assert (matrix != matrix.T).nnz == 0 and (matrix.data > 0).all()
    assert len(graph.names) == graph.n_vertices


def check_points(path):
    points, names = read_points(path)
    assert points.ndim == 2 and np.isfinite(points).all()
    assert names is None or len(names) == len(points)
