import numpy as np
import pytest

from gpuspectral import GraphError
from gpuspectral.formats import read_points

POINTS = [[0.5, 1], [-2, 3.25], [4, 6]]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("0.5 1\n-2   3.25\n4 6", None),
        ("# x y\n0.5 1\n-2 3.25\n4 6\n", None),
        ("0,5 1\n-2 3,25\n4,0 6,0\n", None),
        ("\ufeffSurvey\r\n\r\nX;Y\r\n0,5;1\r\n-2;3,25\r\n4;6\r\n;\r\n", None),
        ("x,y,Point ID\n0.5,1,30\n-2,3.25,10\n4,6,20\n", [30, 10, 20]),
        ("Details,Values,\nid,x,y\na,0.5,1\nb,-2,3.25\nc,4,6\n", ["a", "b", "c"]),
        (",0,1\n0,0.5,1\n1,-2,3.25\n2,4,6\n", [0, 1, 2]),
        (",name,x,y\n0,NA,0.5,1\n1,007,-2,3.25\n2,c,4,6\n", ["NA", "007", "c"]),
        ("a\t0.5\t1\nb\t-2\t3.25\nc\t4\t6\n", ["a", "b", "c"]),
        ("x,y,species\n0.5,1,oak\n-2,3.25,oak\n4,6,elm\n", None),
    ],
)
def test_forms(text, names, save):
    points, found = read_points(save("p.csv", text))
    assert points.tolist() == POINTS
    assert names == (None if found is None else found.tolist())


@pytest.mark.parametrize(
    ("text", "clue", "options"),
    [
        ("1,0.5,1\n2,-2,3.25\n3,4,6\n", "an id.*columns='2,3'", {"columns": "2,3"}),
        ("0.0 0.5 1\n1.0 -2 3.25\n2.0 4 6\n", "an id", {"columns": [2, 3]}),
        ("x,y,label\n0.5,1,0\n-2,3.25,0\n4,6,1\n", "a label.*columns='x,y'", {"columns": ["x", "y"]}),
        ("0,1\n0.5,1\n-2,3.25\n4,6\n", "header=True", {"header": True}),
    ],
)
def test_doubt_names_the_option_that_settles_it(text, clue, options, save):
    with pytest.raises(GraphError, match=clue):
        read_points(save("p.csv", text))
    assert read_points(save("p.csv", text), **options)[0].tolist() == POINTS


@pytest.mark.parametrize(
    ("text", "clue"),
    [
        ("x,y\n1.5,2\n3,\n", "line 3: the coordinate is missing"),
        ("x,y\n1.5,2\n3,inf\n", "line 3.*not finite"),
        ("size,price\n1.5,$2\n3,$4\n", "line 2.*not a number"),
        ("id,x\na,1\nb,2\nTotal,3\n", "line 4.*summary"),
        ("a,b\nc,d\n", "no column"),
    ],
)
def test_faults(text, clue, save):
    with pytest.raises(GraphError, match=clue):
        read_points(save("p.csv", text))


def test_npy(tmp_path):
    np.save(tmp_path / "p.npy", POINTS)
    points, names = read_points(tmp_path / "p.npy")
    assert (points.tolist(), names) == (POINTS, None)
