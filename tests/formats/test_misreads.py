"""Tables and results that must be read right or rejected."""

import gzip
import tracemalloc
from xml.etree import ElementTree

import numpy as np
import pytest

import gpuspectral as gs
from gpuspectral.formats import files, write_table
from gpuspectral.formats.parts import read_parts


@pytest.mark.parametrize(
    "text",
    [
        "from1 to1\nfrom2 to2\nfrom3 to2\n",
        "sender-a,receiver-a\nsender-b,receiver-b\nsender-c,receiver-b\n",
        "user1 item1\nuser2 item2\nuser3 item2\n",
        "0,1\n5,6\n6,7\n",
        "0\t1\t2\n5\t6\t4\n6\t7\t4\n",
    ],
)
def test_an_ambiguous_first_row_needs_the_option(text, save):
    with pytest.raises(gs.GraphError, match=r"line 1.*header=True"):
        gs.read_graph(path := save("a.txt", text))
    assert [gs.read_graph(path, header=header).n_edges for header in (True, False)] == [2, 3]


@pytest.mark.parametrize("text", ["user_id,item_id\nuser_7,item_1\nuser_8,item_1\n", "0,1\n1,2\n"])
def test_a_clear_first_row_needs_no_option(text, save):
    assert gs.read_graph(save("a.csv", text)).n_edges == 2


@pytest.mark.parametrize("text", ["p sp 5 4\na 1 2 1\na 2 3 1\n", "p edge 5 4\ne 1 2\ne 2 1\n"])
def test_half_of_a_dimacs_file_is_rejected(text, save):
    with pytest.raises(gs.GraphError, match="promises 4 edges, but 2"):
        gs.read_graph(save("a.gr", text))


def test_mpas_graphs_are_metis_files(save):
    assert gs.read_graph(save("x1.3.graph.info", "3 2\n2\n1 3\n2\n")).degrees.tolist() == [1, 2, 1]


@pytest.mark.parametrize("text", ["vertex,part\n0,\n1,\n2,\n", "0,\n1,\n2,\n", "id,size,cluster\n0,1,\n1,1,\n2,0,\n"])
def test_an_empty_column_of_parts_is_rejected(text, save):
    with pytest.raises(gs.GraphError, match="column of the parts is empty"):
        read_parts(save("a.csv", text))


@pytest.mark.parametrize("names", [[" a", "b ", "c"], [" a", "a", "a "], ["a\r\nb", "\tc", ""]])
@pytest.mark.parametrize("suffix", ["csv", "tsv"])
def test_written_parts_match_names_with_blanks(names, suffix, tmp_path):
    write_table(path := tmp_path / f"a.{suffix}", names := np.array(names, object), {"part": np.array([2, 0, 1])})
    rows = read_parts(path)
    assert rows.read_labels()[rows.match(names)].tolist() == [2, 0, 1]


@pytest.mark.filterwarnings("ignore:Glyph")
def test_control_characters_leave_an_svg_valid(tmp_path):
    pytest.importorskip("matplotlib")
    graph = gs.Graph.from_edges(["a\x01", "b\x1b"], ["b\x1b", "c\uffff"])
    gs.plot.parts(graph).figure.savefig(tmp_path / "a.svg")
    assert ElementTree.parse(tmp_path / "a.svg").getroot().tag.endswith("svg")


def test_metis_weights_beyond_32_bits_are_warned_of(tmp_path):
    graph = gs.as_graph(gs.gallery.path(3), vertex_weights=[2**30] * 3)
    with pytest.warns(UserWarning, match="gpmetis would wrap"):
        gs.write_graph(graph, tmp_path / "a.graph")
    assert gs.read_graph(tmp_path / "a.graph").vertex_weights.sum() == 3 * 2**30


def test_a_compressed_file_past_the_limit_is_rejected_before_it_is_held(save, monkeypatch):
    monkeypatch.setattr(files, "FREE_EXPANSION_BYTES", 2**20)
    monkeypatch.setattr(files, "BLOCK_BYTES", 2**20)
    noise = np.random.default_rng(0).bytes(100_000)
    path = save("a.txt.gz", gzip.compress(noise + bytes(2**26)))
    tracemalloc.start()
    try:
        with pytest.raises(gs.GraphError, match="200 times"):
            gs.read_graph(path)
        assert tracemalloc.get_traced_memory()[1] < 10 * 2**20
    finally:
        tracemalloc.stop()
    assert files.read_bytes(save("b.gz", gzip.compress(data := noise + bytes(2**23)))) == data
