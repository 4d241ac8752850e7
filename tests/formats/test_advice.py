"""Each refusal of a file that can be read in two ways offers options, of which the first gives the likely graph."""

import ast
import re

import pytest

from gpuspectral import GraphError, read_graph
from tests.formats.oracles import edges_of

PATH, WEIGHTED = {(1, 2): 1, (2, 5): 1, (5, 9): 1}, {(1, 2): 4, (2, 5): 6}
COUNTED = {(20 + 3 * i, 50): 1 for i in range(9)}
RING = {(1, 2): 1, (2, 3): 1, (3, 4): 1, (1, 4): 1}
# A file, a clue in its message, and the graph that each option in the message must give. None stands for any graph.
CASES = [
    (
        "g.txt",
        "1 2 1700000000\n2 3 1700000500\n",
        "a time",
        [{(1, 2): 17e8, (2, 3): 17e8 + 500}, {(1, 2): 1, (2, 3): 1}],
    ),
    ("g.txt", "1 2 4 0.5\n2 5 6 0.25\n", "could each be the weight", [WEIGHTED, {(1, 2): 1, (2, 5): 1}]),
    ("g.csv", "from,to,calls_this_month\n1,2,4\n2,5,6\n", "a time", [WEIGHTED, None]),
    ("g.csv", 'from,to,"km, by road",h\n1,2,4,1\n2,5,6,1\n', "could each be", [WEIGHTED, None]),
    ("g.csv", "boss,aide,city,weight\nAl,Bo,Rome,1\n", "more than two", [{("Al", "Bo"): 1}, {("Bo", "Rome"): 1}]),
    ("g.txt", "".join(f"{i} {u} 50\n" for i, (u, _) in enumerate(COUNTED)), "row number", [COUNTED, None]),
    *(
        ("g.txt", "".join(f"{u} {v} {w}\n" for (u, v), w in edges.items()), "a time", [edges, dict.fromkeys(edges, 1)])
        for edges in (
            {(u, v): 1990 + u for u, v in COUNTED},
            {(2 * u, 501): 2000 + u // 60 for u in range(90)},
            {(1, 2): 20260101, (2, 5): 20261231},
        )
    ),
    ("g.txt", "1 pp 2\n2 pp 5\n5 pp 9\n", "relation", [PATH, None]),
    ("g.sif", "1\tpp\t2\n2\tpd\t5\n5\tpp\t9\n", "SIF", [PATH]),
    ("g.txt", "9 3\n1 2\n2 5\n5 9\n", "could count", [PATH, PATH | {(3, 9): 1}]),
    ("g.smat", "6 6 2\n1 2 4\n2 5 6\n", "could count", [WEIGHTED, WEIGHTED]),
    ("g.txt", "Roads 2026\n\n1 2\n2 5\n5 9\n", "unlike the later rows", [PATH, None]),
    (
        "g.csv",
        "0,1,2\n4,5,0.5\n5,6,1.5\n",
        "unlike",
        [{(4, 5): 0.5, (5, 6): 1.5}, {(0, 1): 2, (4, 5): 0.5, (5, 6): 1.5}],
    ),
    ("g.txt", "0 1\nAl Bo\n", "unlike", [{("Al", "Bo"): 1}, {("0", "1"): 1, ("Al", "Bo"): 1}]),
    ("g.csv", "BRCA1,BRCA2\nTP53,MDM2\n", "unlike", [None, {("BRCA1", "BRCA2"): 1, ("MDM2", "TP53"): 1}]),
    ("g.csv", "from,to,when\n1,2,1700000000\n", "a time", [{(1, 2): 17e8}, {(1, 2): 1}]),
    ("g.csv", "boss,aide\n" + "Al,Bo\nBo,Cy\n" * 2, "no other row", [{("Al", "Bo"): 1, ("Bo", "Cy"): 1}, None]),
    ("g.csv", "from,to\nto,be\n", "also a vertex", [{("be", "to"): 1}, {("be", "to"): 1, ("from", "to"): 1}]),
    ("g.txt", "4 4\n2 4\n1 3\n2 4\n1 3\n", "METIS", [RING]),
    ("g.txt", "% c\n3 2 001\n2 4\n1 4 3 6\n2 6\n", "METIS", [{(1, 2): 4, (2, 3): 6}]),
    ("g.dat", "4 2\n2\n1 3\n2\n\n", "METIS", [{(1, 2): 1, (2, 3): 1}]),
    ("g.graph", "1 2\n2 5\n5 9\n", "edge list", [PATH]),
    ("g.mtx", "1 2\n2 5\n5 9\n", "edge list", [PATH]),
    ("g.adjlist", "1 2\n2 5\n5 9\n", "read_adjlist", [PATH]),
    ("g.txt", "1 2 -4\n2 5 6\n", "negative", [WEIGHTED, {(1, 2): 1, (2, 5): 1}]),
    ("g.txt", "1 2 3\n2 5 nan\n5 9 1\n", "not finite", [PATH]),
    ("g.txt", "1 2 3\n2 5 heavy\n5 9 1\n", "not a number", [PATH]),
    ("g.txt", "1.5 2.5\n2.5 3.5\n", "fractions", [{("1.5", "2.5"): 1, ("2.5", "3.5"): 1}]),
    ("g.txt", "0 1 1\n1 0 1\n1 2 0\n", "adjacency matrix", [{(0, 1): 1}]),
    ("g.txt", "1 2\n2 3\nTotal 3\n", "'Total'", [{("1", "2"): 1, ("2", "3"): 1, ("3", "Total"): 1}]),
]


@pytest.mark.parametrize(("name", "text", "clue", "graphs"), CASES, ids=[case[2] for case in CASES])
def test_following_the_advice_gives_the_graph(name, text, clue, graphs, save):
    path = save(name, text)
    with pytest.raises(GraphError, match=clue) as caught:
        read_graph(path)
    options = re.findall(r"\b(columns|weights|header|format)=('[^']*'|True|False)", str(caught.value))
    assert len(options) == len(graphs)
    for (option, value), expected in zip(options, graphs):
        found = edges_of(read_graph(path, **{option: ast.literal_eval(value)}))
        assert found == expected or (expected is None and found)
