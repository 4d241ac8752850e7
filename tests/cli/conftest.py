import json
import subprocess
import sys

import pytest

from gpuspectral.cli import main

# Two triangles, and a bridge from cy to di.
FRIENDS = "from,to\nann,bo\nbo,cy\ncy,ann\ncy,di\ndi,ed\ned,flo\nflo,di\n"


class Command:
    """Runs the command in this process."""

    def __init__(self, capsys):
        self.capsys = capsys

    def __call__(self, line):
        status = main(line.split() if isinstance(line, str) else line)
        return status, *self.capsys.readouterr()

    def text(self, line):
        status, out, err = self(line)
        assert (status, err) == (0, "")
        return out

    def json(self, line):
        return json.loads(self.text(f"{line} --json"), parse_constant=pytest.fail)

    def error(self, line, status=1):
        found, out, err = self(line)
        assert (found, out, err.count("\n")) == (status, "", 1)
        assert err.startswith("gpuspectral: error: ")
        return err.removeprefix("gpuspectral: error: ").rstrip()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working folder, with friends.csv in it."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "friends.csv").write_text(FRIENDS)
    return tmp_path


@pytest.fixture
def cli(capsys):
    return Command(capsys)


@pytest.fixture
def start():
    """Starts the command as a process."""
    processes = []

    def started(*words, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        processes.append(subprocess.Popen([sys.executable, "-m", "gpuspectral", *words], **options))
        return processes[-1]

    yield started
    for process in processes:
        with process:
            process.kill()
