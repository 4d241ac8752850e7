"""The command as a process: imports, pipes, terminals and signals."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import gpuspectral as gs

HEAVY = {"cupy", "pandas", "pyarrow", "matplotlib"}
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal or signals")
TERMINAL = {"PATH": os.environ["PATH"], "TERM": "xterm"}


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import gpuspectral", HEAVY | {"typer", "numpy"}),
        ("import gpuspectral as gs; gs.partition; gs.fiedler(gs.gallery.delaunay(3000))", HEAVY | {"numba"}),
        ("from gpuspectral.cli import main; main(['partition', '--help'])", HEAVY | {"numpy", "numba"}),
        ("import gpuspectral as gs; gs.bisect(gs.gallery.path(9))", HEAVY | {"typer", "rich"}),
        ("from gpuspectral.cli import main; main(['bisect', '--help'])", HEAVY | {"numpy", "scipy"}),
    ],
)
def test_imports_are_late(code, absent):
    shown = subprocess.check_output([sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True)
    assert absent.isdisjoint(shown.splitlines()[-1].split())


def test_version(start):
    assert start("--version", text=True).communicate() == (f"gpuspectral {gs.__version__}\n", "")


def test_no_arguments_show_the_help(cli):
    assert cli.text([]) == cli.text("--help")


def test_names_that_the_terminal_cannot_encode(start):
    Path("友達.csv").write_text("from,to\nÅsa,李\n李,Zoë\n", encoding="utf-8")
    process = start("bisect", "友達.csv", "-o", "sides.csv", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    out, err = process.communicate()
    assert (process.returncode, err) == (0, b"")
    assert rb"\u53cb\u9054.csv: 3 vertices" in out
    assert "李,0" in Path("sides.csv").read_text(encoding="utf-8")


@posix_only
def test_a_closed_pipe_is_quiet(start):
    reading, writing = os.pipe()
    os.close(reading)
    process = start("info", "gallery:path:9", stdout=writing)
    os.close(writing)
    assert process.communicate()[1] == b""


@posix_only
def test_progress_goes_to_the_terminal_and_json_to_the_pipe(start):
    ours, theirs = os.openpty()
    process = start("bisect", "gallery:path:900", "--json", stderr=theirs, env=TERMINAL)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):  # Linux's end of file here is EIO
        while more := terminal.read(4096):
            shown += more
    assert b"refining" in shown and shown.endswith(b"\x1b[2K")  # the last thing is to erase the line
    assert process.communicate()[0].startswith(b'{"n_vertices": 900,')


@posix_only
def test_ctrl_c_ends_the_run_and_leaves_the_cursor(start):
    ours, theirs = os.openpty()
    endless = ["gallery:path:50000", "--method", "power", "--max-iter", "1000000000", "-o", "sides.csv"]
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731 (a background job ignores it)
    process = start("bisect", *endless, stderr=theirs, env=TERMINAL, preexec_fn=restore)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal:
        while b"eigenvectors" not in shown and b"computing" not in shown:
            shown += terminal.read(4096)
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    assert shown.rfind(b"\x1b[?25h") > shown.rfind(b"\x1b[?25l")
    assert os.listdir() == ["friends.csv"]
