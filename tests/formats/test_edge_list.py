import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gpuspectral import Graph, GraphError, read_graph
from tests.formats.oracles import edges_of

NAMED = {("Kim", "Noé"): 0.5, ("NA", "Noé"): 3.0, ("007", "NA"): 2.0}
ROWS = "Kim,Noé,0.5\nNoé,NA,3\nNA,007,2\n"
CSV = "source,target,weight\n" + ROWS
PATH = {(1, 2): 1.0, (2, 5): 1.0, (5, 9): 1.0}
NUMBERED = {(1, 2): 0.5, (2, 5): 3.0, (5, 9): 2.0}
NAMED_FORMS = {
    "plain": CSV,
    "no header": ROWS,
    "tabs": CSV.replace(",", "\t"),
    "bars": CSV.replace(",", "|"),
    "runs of spaces": "Kim   Noé 0.5\n  Noé NA\t3 \n\nNA 007 2",
    "padded": CSV.replace(",", " , "),
    "spreadsheet": "\ufeffsep=;\r\n" + CSV.replace(",", ";").replace(".", ",").replace("\n", "\r\n") + ";;\r\n",
    "carriage returns": CSV.replace("\n", "\r"),
    "spaces and decimal commas": "Kim Noé 0,5\nNoé NA 3,0\nNA 007 2,0\n",
    "quoted": '"from", "to", "weight"\n"Kim", "Noé", "0,5"\n"Noé", "NA", 3\n"NA", "007", 2\n',
    "title": "Friends, 2026\n\n" + CSV,
    "padded title": "Friends,,\n,,\n" + CSV,
    "grouped header": "People,,Values\n" + CSV,
    "any order": "WEIGHT,Target,Source\n0.5,Noé,Kim\n3,NA,Noé\n2,007,NA\n",
    "gephi": "Source,Target,Type,Id,Weight\nKim,Noé,Directed,4,0.5\nNoé,NA,Directed,5,3\nNA,007,Directed,6,2\n",
    "pandas": ",source,target,weight\n0,Kim,Noé,0.5\n1,Noé,NA,3\n2,NA,007,2\n",
    "pandas without names": ",0,1,weight\n0,Kim,Noé,0.5\n1,Noé,NA,3\n2,NA,007,2\n",
    "r": '"from" "to" "weight"\n"1" "Kim" "Noé" 0.5\n"2" "Noé" "NA" 3\n"3" "NA" "007" 2\n',
    "twin titles": "protein1,protein2,combined_score\n" + ROWS,
    "other titles": "person,friend,weight\n" + ROWS,
    "notes": 'source,target,weight,note\nKim,Noé,0.5,"two\nlines"\nNoé,NA,3,\nNA,007,2,\n',
    "trailing commas": CSV.replace("\n", ",\n"),
    "joined files": CSV.replace("Noé,NA", "\ufeffsource,target,weight\nNoé,NA"),
    "comments and both ways": "# friends\nKim\tNoé\t0.5\nNoé\tKim\t0.5\n% more\nNoé\tNA\t3\nNA\t007\t2\n",
    "networkx": "Kim Noé {'weight': 0.5}\nNoé NA {'kind': 'x', 'weight': 3}\nNA 007 {'weight': 2, 'a': 1}\n",
}


@pytest.mark.parametrize("form", NAMED_FORMS)
def test_named_vertices(form, save):
    assert edges_of(read_graph(save("g.csv", NAMED_FORMS[form]))) == NAMED


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# Nodes: 4\r\n# FromNodeId\tToNodeId\r\n1\t2\r\n2\t1\r\n2\t5\r\n9\t5\r\n9\t9\r\n", PATH),
        ("Road map 2026\n1 2\n2 5\n5 9\n", PATH),
        ("9 3\n1 2 .5\n2 5 3\n5 9 2\n", NUMBERED),
        ("9\n1 2\n2 5\n5 9\n", PATH),
        ("# Nodes: 4 Edges: 3\n1 2\n2 5\n5 9\n", PATH),
        ("name,friend,count\nAl,Bo,6\nBo,Cy,7\n", {("Al", "Bo"): 6, ("Bo", "Cy"): 7}),
        ("drug,target,score\nAl,Bo,6\nBo,Cy,7.5\n", {("Al", "Bo"): 6, ("Bo", "Cy"): 7.5}),
        ("row,col,weight\n1,2,.5\n2,5,3\n5,9,2\n", NUMBERED),
        ("id,friend,weight\n1,2,.5\n2,5,3\n5,9,2\n", NUMBERED),
        ("id,boss,aide\n1,Al,Bo\n2,Bo,Cy\n", {("Al", "Bo"): 1, ("Bo", "Cy"): 1}),
        (",boss,aide\n0,Al,Bo\n1,Bo,Cy\n", {("Al", "Bo"): 1, ("Bo", "Cy"): 1}),
        ('"boss" "aide"\n"2" 1 2\n"5" 2 5\n"6" 5 9\n', PATH),
        ("source,target,genres\n1,2,x|y\n2,5,x;z|u\n5,9,y|z\n", PATH),
        ("source,target,weight\n1,2,.5,\n2,5,3,\n5,9,2,\n", NUMBERED),
        ("Report for,March\nsource,target\na,b\n", {("a", "b"): 1}),
        ("u v\nv w\n", {("u", "v"): 1, ("v", "w"): 1}),
        ("user_id,friend_id\nAl,Bo\n", {("Al", "Bo"): 1}),
        ("#node1\tnode2\tcombined_score\nTP53\tMDM2\t0.9\n", {("MDM2", "TP53"): 0.9}),
        ("1 - 2\n2 - 5\n5 - 9\n", PATH),
        ("1 -> 2 .5\n2 -> 5 3\n5 -> 9 2\n", NUMBERED),
        ("from,to,km\n1,2,.5\n2,5,3\n5,9,2\n", NUMBERED),
        ("1,2,friend\n2,5,foe\n5,9,foe\n", PATH),
        ("0,1\n1,2\n2,3\n", {(0, 1): 1, (1, 2): 1, (2, 3): 1}),
        ("1 2 1950\n2 3 2010\n", {(1, 2): 1950, (2, 3): 2010}),
        pytest.param(
            "".join(f"{2 * u} 701 {1900 + u}\n" for u in range(300)),
            {(2 * u, 701): 1900 + u for u in range(300)},
            id="sorted weights that only begin like years",
        ),
        ("ann bob\ncy dee\n", {("ann", "bob"): 1, ("cy", "dee"): 1}),
        ("node1 node2\nnode3 node4\n", {("node1", "node2"): 1, ("node3", "node4"): 1}),
        ("node1,node2\nAl,Bo\n", {("Al", "Bo"): 1}),
        ("person,friend\nAl,Bo\n", {("Al", "Bo"): 1}),
        ("u,v\na,b\n", {("a", "b"): 1}),
        (":START_ID(Person),:END_ID(Film),:TYPE\n1,1,SAW\n", {("Film:1", "Person:1"): 1}),
        (":START_ID(Person),:END_ID(Person)\n1,2\n", {(1, 2): 1}),
        ("left right\n1 2\n#7 8\n2 5\n5 9\n", PATH),
        ("1.0,2.0\n2.0,5.0\n5.0,9.000e+00\n", PATH),
        ("1 2 {}\n2 5 {}\n5 9 {}\n", PATH),
        ("src,dst,timestamp,id\n1,2,7,4\n2,5,8,5\n5,9,9,6\n", PATH),
        ("# src dst time\n1 2 7\n2 5 8\n5 9 9\n", PATH),
        ("% sym posweighted\n% 3 9 9\n1 2  .5 1100000000\n2 5  3 1100000001\n5 9  2 1100000002\n", NUMBERED),
        ("1 2\t0.5\n2 5\t1\n2 5\t2\n5 9\t2\n", NUMBERED),
        ("% bip unweighted\n1 1\n1 2\n", {("L1", "R1"): 1, ("L1", "R2"): 1}),
        ("Ann Lee\tBo Li\r\nAnn Lee\tCy, Jr\r\n", {("Ann Lee", "Bo Li"): 1, ("Ann Lee", "Cy, Jr"): 1}),
        ("#gpu,#cuda\n#cuda,#c\n", {("#cuda", "#gpu"): 1, ("#c", "#cuda"): 1}),
        ("from,to,weight\nto,be,2\nfrom,to,3\n", {("be", "to"): 2, ("from", "to"): 3}),
        ("# source target\nhub gate\n1 2\n", {("gate", "hub"): 1, ("1", "2"): 1}),
        ("0 1\n1 2\n2 3\n", {(0, 1): 1, (1, 2): 1, (2, 3): 1}),
        ("0,1\n0,2\n1,2\n", {(0, 1): 1, (0, 2): 1, (1, 2): 1}),
        ("0 1 2\n1 2 3\n", {(0, 1): 2, (1, 2): 3}),
        ("0,1,5\n1,2,3\n", {(0, 1): 5, (1, 2): 3}),
        ("from,to\na,b\nfrom,to\nb,c\n", {("a", "b"): 1, ("b", "c"): 1}),
        ("a b\nc d\n", {("a", "b"): 1, ("c", "d"): 1}),
        ("7 007\n7 0x7\n7 +7\n", {("007", "7"): 1, ("0x7", "7"): 1, ("+7", "7"): 1}),
        ("%%MatrixMarket matrix coordinate pattern general\n3 3 1\n1 2\n", {(1, 2): 1}),
    ],
)
def test_other_forms(text, expected, save):
    assert edges_of(read_graph(save("g.txt", text))) == expected


@pytest.mark.parametrize("ids", [[-(2**63), 2**53 + 1, 2**63 - 1], [3, 2**63, 2**64 - 1], [-4, 0, 2]])
def test_integer_ids_stay_exact_and_ascend(ids, save):
    graph = read_graph(save("g.txt", f"{ids[2]} {ids[0]}\n{ids[1]} {ids[2]}\n"))
    assert graph.names.tolist() == ids
    assert graph.degrees.tolist() == [1, 1, 2]


@pytest.mark.parametrize(
    ("text", "clue"),
    [
        ("", "empty"),
        ("# nothing\n", "empty"),
        ("source,target\n", "empty"),
        ("# c\n1 2 0.5\n\n# c\n2 3 heavy\n", "line 5: the weight 'heavy' is not a number"),
        ("1 2 0.5\n2 3\n", "line 2: it has 2 values, but line 1 has 3"),
        ("1 2 0.5\n2 3 nan\n", "line 2: the weight nan"),
        ("1 2\n2 3\n3 4 5\n", "line 3: it has 3 values"),
        ("1,2\n2,\n", "line 2: an edge needs two vertices"),
        ("source target\n1 2 5\n2 3 6\n", "line 2: it has 3 values, but the header has 2"),
        ("source,target\n1,2\n2,3\nTotal,2\n", "line 4: 'Total'"),
        ("Al,Bo\nBo,Cy,2\nCy,Di,3\n", "line 2: it has 3 values"),
        ("from,to\n1,2\n#N/A,3\n", "line 3.*spreadsheet's error"),
        ("a b NA\nc d 2\nd e 3\n", "line 1: the weight 'NA'"),
        ("boss aide\n1 1 2\n2 2 3\n3 3 4\n", "line 2: it has 3 values, but the header has 2"),
        ("# Nodes: 9 Edges: 7\n1 2\n2 3\n", "declares 7 edges, but holds 2"),
        ("% sym unweighted\n% 7 9 9\n1 2\n2 3\n", "declares 7 edges"),
        ("9 7\n1 2 .5\n2 3 .5\n", "declares 7 edges"),
        ("1 2 .5\n2 3 1e", "line 2: the weight '1e'"),
        (",a,b\na,0,1\nb,1,0\n", "adjacency matrix"),
        ("0 1 1\n1 0 1\n1 1 0\n", "adjacency matrix"),
        ("1.23457E+11,5\n5,6\n", "lost digits"),
        ("1\n2\n", "line 1: an edge needs two vertices"),
        ("1 2\n2 3\n3 1\nTotal 3\n", "line 4: 'Total'"),
        ('source,target,note\n1,2,"open\n2,3,x\n', "line 2: a quote is never closed"),
        ("1\t2\t1,250\n2\t3\t900\n", "line 1.*thousands"),
        ("1;2;1.250\n2;3;0,5\n", "line 2.*mixes"),
        ("Al,Bo\n#Bo,Cy\nCy,Al\n", "line 2.*comment or a row"),
        ("Al,Noé\nAl,Noe\u0301\n", "encoded both"),
        ("Al,Bo\nBo,Noé\n".encode("latin-1"), "line 2.*UTF-8"),
        ("1 2\n".encode("utf-16"), "line 1.*UTF-8"),
        ("1 " * 30_000, "limit is 20,000"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_fault_is_named_with_its_file_and_line(text, clue, save):
    with pytest.raises(GraphError, match=rf"g\.txt.*{clue}"):
        read_graph(save("g.txt", text))


def test_an_option_always_wins(save):
    assert read_graph(save("g.csv", "root,1\n\n1,2\n2,3\n3,1\n"), header=False).n_edges == 4
    assert read_graph(save("g.csv", "source,target\n1,2\n"), header=False).n_edges == 2
    assert edges_of(read_graph(save("g.csv", "from,to,w,x\n1,2,3,4\n"), columns="w,1", weights="X")) == {(1, 3): 4}
    banner = "%%MatrixMarket matrix coordinate pattern symmetric\n%3 3 2\n2 1\n3 2\n"
    assert read_graph(save("g.mtx", banner), format="edgelist").n_edges == 2


@pytest.mark.parametrize("length", [2, 3, 9, 100])
def test_konect_bipartite_files_of_any_length(length, save):
    text = f"% bip unweighted\n% {length} {length} 2\n" + "".join(f"{length - i} 2\n" for i in range(length))
    graph = read_graph(save("out.club", text))
    assert (graph.n_vertices, graph.n_edges) == (length + 1, length)


def test_directions_combine_as_asked(save):
    assert edges_of(read_graph(save("g.txt", "1 2 1\n2 1 4\n"), symmetrize="mean")) == {(1, 2): 2.5}


def test_long_file_matches_its_arrays_and_keeps_a_late_name(save):
    ends = np.random.default_rng(0).integers(0, 500, (2, 150_000))
    text = "".join(f"{u} {v}\n" for u, v in ends.T.tolist())
    assert (read_graph(save("g.txt", text)).adjacency() != Graph.from_edges(ends).adjacency()).nnz == 0
    assert read_graph(save("g.txt", text + "1 01\n")).n_vertices == 501
    assert read_graph(save("g.txt", text + f"1 {10**19 + 1}\n")).names[-1] == 10**19 + 1


def test_parquet_columns_keep_their_types(tmp_path):
    path = tmp_path / "g.parquet"
    pq.write_table(pa.table({"id": [7, 8], "dst": pa.array([2, 5], pa.int8()), "src": [1, 2], "weight": [3, 4]}), path)
    assert edges_of(read_graph(path)) == {(1, 2): 3, (2, 5): 4}
    pq.write_table(pa.table({"src": ["a", None], "dst": pa.array(["b", "a"]).dictionary_encode()}), path)
    with pytest.raises(GraphError, match="row 2: a vertex is missing"):
        read_graph(path)
