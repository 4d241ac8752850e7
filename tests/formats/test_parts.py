"""Files of parts and of shares."""

import shutil
import subprocess

import numpy as np
import pytest

import gpuspectral as gs
from gpuspectral.formats import write_table
from gpuspectral.formats.parts import read_parts
from gpuspectral.formats.targets import read_targets

NAMES = np.array(["ann", "bo", "cy"], object)
LABELS = np.array([1, 0, 2], np.int32)


@pytest.fixture
def saved(tmp_path):
    def save(text, name="file.txt"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


def labels_in(path, names=NAMES):
    rows = read_parts(path)
    return rows.parse_numbers(3)[rows.match(names)].tolist()


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "npz", "part", "csv.gz"])
@pytest.mark.parametrize(
    "names",
    [
        [7, -2, 10**12],
        NAMES,
        ["007", "7", "7.0"],
        ["=a", "'=a", "#b"],
        ["a, b", 'c"d', "e;f g"],
        ["vertex", "part", "é"],
    ],
)
def test_what_is_written_is_read_by_name(tmp_path, suffix, names):
    names = np.array(names, object if isinstance(names[0], str) else int)
    write_table(tmp_path / f"p.{suffix}", names[::-1], {"part": LABELS[::-1]})
    assert labels_in(tmp_path / f"p.{suffix}", names) == [1, 0, 2]


@pytest.mark.parametrize("array", [LABELS, LABELS[:, None], LABELS.astype(float), LABELS.astype(np.uint8)])
def test_arrays(tmp_path, array):
    np.save(tmp_path / "p.npy", array)
    np.savez(tmp_path / "p.npz", array)
    np.savetxt(tmp_path / "p.txt", array)
    assert [labels_in(tmp_path / f"p.{suffix}") for suffix in ("npy", "npz", "txt")] == [[1, 0, 2]] * 3


@pytest.mark.parametrize(
    "save", [str, str.rstrip, "{}\n".format, lambda text: "\ufeff" + f"{text}\n".replace("\n", "\r\n")]
)
@pytest.mark.parametrize(
    "text",
    [
        "1\n0\n2\n",
        "  1 \n  0 \n  2 \n",
        "% from a solver\npart\n1\n0\n2\n",
        "cy 2\nann 1\nbo 0\n",
        "cy,2,\nann,1,\nbo,0,\n",
        "who;where\ncy;2\nann;1\nbo;0\n",
        "part,vertex\n2,cy\n1,ann\n0,bo\n",
        ",0\ncy,2\nann,1\nbo,0\n",
        ",who,cluster\n0,cy,2.0\n1,ann,1.0\n2,bo,0.0\n",
        "name,part,age\ncy,2,30\nann,1,41\nbo,0,52\n",
    ],
)
def test_text_as_people_save_it(saved, save, text):
    assert labels_in(saved(save(text))) == [1, 0, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("part\n", "lists 0 parts for the graph's 3"),
        ("1\n0\n", "lists 2 parts for the graph's 3"),
        ("1\n\n0.5\n2\n", "line 3: the part '0.5' is not a whole number"),
        ("part\n1\n3\n2\n", "line 3: there is no part 3"),
        ("1\n-1\n2\n", "line 2: there is no part -1"),
        ("ann,1\nbo,\ncy,2\n", "line 2: the part is missing"),
        ("ann,1\nbob,0\ncy,2\n", "line 2: 'bob' is not a vertex"),
        ("ann,1\nbo,0\nann,2\n", "line 1: 'ann' is listed again, on line 3"),
        ("ann,1\ncy,2\n", "'bo' has no row"),
        ("ann,O\nbo,0\ncy,2\n", "looks like a header, but 'ann' is a vertex"),
        ("1 2 3\n4 5 6\n", "not the columns"),
    ],
)
def test_bad_parts(saved, text, message):
    with pytest.raises(gs.GraphError, match=rf"file\.txt.*{message}"):
        labels_in(saved(text))


# Each file's shares of two loads among four parts.
SHARES = {
    "0 = .4\n": [[0.4, 0.2, 0.2, 0.2]] * 2,
    "0-1=0.1\n": [[0.1, 0.1, 0.4, 0.4]] * 2,
    "0-3 = .1\n3 = .2\n": [[0.2, 0.2, 0.2, 0.4]] * 2,
    "0:1 = .4\n": [[0.25] * 4, [0.4, 0.2, 0.2, 0.2]],
    "0-1:0-1 = .15\n2 : 0 = 3e-1\n": [[0.15, 0.15, 0.3, 0.4], [0.15, 0.15, 0.35, 0.35]],
}


@pytest.mark.parametrize("text", SHARES)
def test_shares(saved, text):
    shares = read_targets(saved("\ufeff" + f"% shares\n{text}\n".replace("\n", "\r\n"))).compute_shares(4, 2)
    assert np.allclose((shares / shares.sum(axis=0)).T, SHARES[text])


@pytest.mark.skipif(not shutil.which("gpmetis"), reason="needs gpmetis")
@pytest.mark.parametrize("text", SHARES)
def test_gpmetis_reads_the_same_shares(saved, tmp_path, text):
    loads = np.column_stack([np.ones(900), np.where(np.arange(900) < 300, 3, 1)])
    gs.write_graph(gs.as_graph(gs.gallery.grid(30, 30), vertex_weights=loads), tmp_path / "g.graph")
    subprocess.run(["gpmetis", f"-tpwgts={saved(text)}", "g.graph", "4"], cwd=tmp_path, check=True)
    labels = read_parts(tmp_path / "g.graph.part.4").parse_numbers(4)
    for load, expected in zip(loads.T, SHARES[text]):
        assert np.bincount(labels, load) / load.sum() == pytest.approx(expected, abs=0.025)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.5\n0.5\n", "line 1: expected an entry"),
        ("0 = .1\n2-4 = .1\n", "line 2: there is no part 4"),
        ("0:2 = .1\n", "there is no load 2"),
        ("2-1 = .1\n", "runs backwards"),
        ("0 = 40\n", "at most 1, not 40"),
        ("0 = 0\n", "above 0"),
        ("0-1:1 = .5\n", "load 1 add up to 1, which leaves nothing for part 2"),
    ],
)
def test_bad_shares(saved, text, message):
    with pytest.raises(gs.GraphError, match=rf"file\.txt.*{message}"):
        read_targets(saved(text)).compute_shares(4, 2)
