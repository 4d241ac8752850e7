"""Files of another kind that would parse as an edge list."""

import pytest

import gpuspectral as gs


@pytest.mark.parametrize(
    ("name", "text", "clue"),
    [
        ("points.csv", "x,y\n0.5,1.25\n2.5,0.75\n1.5,3.5\n", "read_points"),
        ("points.txt", "0.5 1.25\n2.5 0.75\n1.5 3.5\n", "read_points"),
        ("points.csv", "id,x,y\n1,0.5,1.25\n2,2.5,0.75\n", "--points"),
        ("ring.adjlist", "0 1 3\n1 0 2\n2 1 3\n3 0 2\n", "read_adjlist"),
        ("ring.txt", "4 4\n2 4\n1 3\n2 4\n1 3\n", "format='metis'"),
        ("g.jsonl", '{"source":1,"target":2}\n{"source":2,"target":3}\n', "JSON"),
        ("g.txt", "0\n3 4\n0 000\n1 1\n2 0 2\n1 1\n", "Scotch"),
        ("g.grf", "0\n3 4\n0 000\n1 1\n2 0 2\n1 1\n", "Scotch"),
    ],
)
def test_refused_with_the_way_out(name, text, clue, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(gs.GraphError, match=clue):
        gs.read_graph(tmp_path / name)
