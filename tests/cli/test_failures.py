"""Errors and warnings are one line in the command line's words, and leave no partial output."""

import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import gpuspectral as gs
from gpuspectral.cli import inputs
from gpuspectral.cli.terminal import print_json
from gpuspectral.spelling import option, spell_for_the_command
from tests import simulator


@pytest.fixture
def no_loading(monkeypatch):
    monkeypatch.setattr(inputs, "load", lambda *_: pytest.fail("the work has started"))


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("split friends.csv", 2, "No such command 'split'"),
        ("bisect", 2, "see 'gpuspectral bisect --help'"),
        ("partition friends.csv", 2, "-k"),
        ("partition friends.csv -k 0", 2, "-k"),
        ("bisect friends.csv --objective size", 2, "'conductance'"),
        ("bisect friends.csv --min-fraction 0.6", 1, "--min-fraction must be a number"),
        ("spectrum friends.csv --tol nan", 1, "--tol must be a number"),
        ("embed friends.csv --max-iter 0", 1, "--max-iter must be an integer"),
        ("embed friends.csv --batch components --tol 0.1", 2, "--batch does not go with"),
        ("partition friends.csv -k 2 --min-share 85", 1, "--min-share must be a number"),
        ("partition friends.csv -k 2 --imbalance -1", 1, "--imbalance must be a number"),
        ("partition friends.csv -k 2 --targets 1,2,3", 1, "--targets must be 2 positive numbers"),
        ("partition friends.csv -k 2 --targets half", 2, "--targets takes numbers"),
        ("cluster friends.csv --regularization some", 1, "--regularization must be"),
        ("cluster friends.csv --regularization 1 --method recursive", 1, "--regularization applies only"),
        ("info friends.csv --device tpu", 1, "--device must be"),
        ("info -o out.csv", 2, "need a GRAPH"),
        ("bisect friends.csv -o nowhere/sides.csv", 1, "does not exist"),
        ("bisect friends.csv -o ./friends.csv", 1, "it is the input"),
        ("embed gallery:path:5 --batch friends.csv -o friends.csv", 1, "it is the input"),
        ("bisect friends.csv -o .", 1, "it is a folder"),
        ("bisect friends.csv -o -", 2, "standard output"),
        ("bisect friends.csv --plot nowhere/sweep.png", 1, "does not exist"),
        ("bisect friends.csv --plot sweep.txt", 2, ".png"),
        ("bisect friends.csv --plot a.png -o ./a.png", 2, "the same file"),
    ],
)
def test_refused_before_the_work(cli, no_loading, line, status, message):
    assert message in cli.error(line, status)


def test_missing_matplotlib_is_refused_before_the_work(cli, no_loading, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "gpuspectral.plot", raising=False)
    monkeypatch.delitem(vars(gs), "plot", raising=False)
    assert "gpuspectral[plot]" in cli.error("bisect friends.csv --plot sweep.png")


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("info absent.csv", 1, "absent.csv: No such file or directory"),
        ("info friends.csv --format xls", 1, "--format must be one of"),
        ("info friends.csv --format metis --header", 1, "--columns and --header are for tables"),
        ("info gallery:grid2d", 2, "gallery:FAMILY:N"),
        ("info gallery:torus:9", 1, "'grid2d'"),
        ("info gallery:path:9 --weights abs", 2, "--weights is for files"),
        ("cluster friends.csv --metric cosine", 2, "--metric needs --points"),
        ("cluster friends.csv --points --symmetrize sum", 2, "--symmetrize does not go with --points"),
        ("partition friends.csv -k 7", 1, "-k must be an integer from 1 to 6"),
        ("embed friends.csv -k 6", 1, "--dimensions must be an integer from 1 to 5"),
        ("bisect gallery:path:1", 1, "single vertex"),
        ("bisect gallery:path:900 --method power --max-iter 2", 1, "raise --max-iter or --tol, or use --method auto"),
        ("partition gallery:rmat:64 -k 1 --connected", 1, "raise -k, or drop --connected"),
    ],
)
def test_refused_without_output(cli, line, status, message):
    assert message in cli.error(f"{line} -o out.csv", status)
    assert not Path("out.csv").exists()


def test_a_readers_advice_names_options(cli):
    Path("tol=1.txt").write_text("1 2 1\n2 3 -1\n")
    message = cli.error("info tol=1.txt")
    assert message.startswith("tol=1.txt, line 2")
    assert message.endswith("pass --weights abs to use magnitudes, or --weights false to use only the pattern")


@pytest.mark.parametrize(("text", "fault"), [("0\n1\n", "each of the 6 vertices"), ("id,graph\n", "'ann' has no row")])
def test_a_batch_must_cover_the_vertices(cli, text, fault):
    Path("batch.csv").write_text(text + "".join(f"v{i},0\n" for i in range(6)) * text.startswith("id"))
    assert fault in cli.error("embed friends.csv --batch batch.csv")


@pytest.mark.parametrize(
    ("arguments", "in_python", "in_a_shell"),
    [
        (("columns", "1,2"), "columns='1,2'", "--columns 1,2"),
        (("weights", "km by road"), "weights='km by road'", "--weights 'km by road'"),
        (("weights", False), "weights=False", "--weights false"),
        (("header", True), "header=True", "--header"),
        (("header", False), "header=False", "--no-header"),
        (("min_share",), "min_share", "--min-share"),
        (("imbalance", np.float64(0.03)), "imbalance=0.03", "--imbalance 0.03"),
        (("k", 0), "k=0", "-k 0"),
    ],
)
def test_spelling_of_options(arguments, in_python, in_a_shell):
    with spell_for_the_command():
        assert option(*arguments) == in_a_shell
    assert option(*arguments) == in_python


def test_a_title_that_looks_like_an_option_stays_as_it_is(cli):
    Path("a.csv").write_text("source,target,max_iter,k=3\n1,2,5,6\n2,3,7,9\n")
    assert "'max_iter', 'k=3'" in cli.error("info a.csv")


@pytest.mark.filterwarnings("default")
def test_a_warning_is_one_line(cli):
    Path("g.graph").write_text("3 2 010\n9 2\n1 1 3\n1 2\n")
    status, out, err = cli("partition g.graph -k 2")
    assert (status, err.count("\n")) == (0, 1)
    assert err.startswith("gpuspectral: warning: the parts have imbalance") and "1 edge" in out


@pytest.mark.skipif(not simulator.is_installed(), reason="limits the simulator's memory")
@pytest.mark.filterwarnings("default")
def test_a_full_gpu_is_left_for_the_cpu_only_under_auto(cli, gpu, eager):
    cli.text("info")
    with simulator.memory_limit(2000):
        assert cli.error("bisect gallery:grid2d:400 --device cuda").endswith("use --device cpu")
        status, out, err = cli("bisect gallery:grid2d:400 --json")
    assert status == 0 and '"device": "cpu"' in out
    assert err.startswith("gpuspectral: warning: running on the CPU")


@pytest.mark.parametrize(("fault", "status"), [(OSError("No space left on device"), 1), (KeyboardInterrupt(), 130)])
def test_an_unfinished_picture_leaves_the_old_one(cli, folder, monkeypatch, fault, status):
    def savefig(self, file, **_):
        file.write(b"half")
        raise fault

    monkeypatch.setattr(Figure, "savefig", savefig)
    Path("old.png").write_bytes(b"old")
    assert cli("bisect friends.csv --plot old.png")[:2] == (status, "")
    assert sorted(path.name for path in folder.iterdir()) == ["friends.csv", "old.png"]
    assert Path("old.png").read_bytes() == b"old"


@pytest.mark.parametrize(("fault", "message"), [(MemoryError(), "out of memory"), (KeyError(3), "unexpected KeyError")])
def test_any_other_failure_is_one_line(cli, monkeypatch, fault, message):
    def load(*_):
        raise fault

    monkeypatch.setattr(inputs, "load", load)
    assert cli.error("info friends.csv").startswith(message)


def test_users_text_stays_text(cli):
    name = "[bold]a\x1b[2J\nb.csv"
    assert cli.error(["info", name]).startswith(r"[bold]a\x1b[2J\nb.csv: ")
    Path("friends.csv").rename(name)
    assert r"[bold]a\x1b[2J\nb.csv: 6 vertices" in cli.text(["info", name])


def test_json_has_no_infinity(capsys):
    print_json({"guarantee": float("inf"), "score": 0.5})
    assert capsys.readouterr().out == '{"guarantee": null, "score": 0.5}\n'
