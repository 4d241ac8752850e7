"""Starting ranks under a time limit."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MPIEXEC = shutil.which("mpiexec", path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
TIME_LIMIT = 420  # in seconds, with room for the first compilation on a busy machine


def run_ranks(count, *arguments, cwd=ROOT):
    """Run Python with ``arguments`` on ``count`` ranks. If they hang, they are ended and the test fails."""
    if not (MPIEXEC and find_spec("mpi4py")):
        pytest.skip("this needs mpi4py and mpiexec")
    own = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    command = [MPIEXEC, "-n", str(count), sys.executable, *map(str, arguments)]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=cwd, env=own | {"PYTHONPATH": str(ROOT)}, text=True, **pipes) as process:
        try:
            output, errors = process.communicate(timeout=TIME_LIMIT)
        except subprocess.TimeoutExpired:
            process.terminate()  # mpiexec passes this on to the ranks, which a kill would leave behind.
            pytest.fail(f"the ranks hung: {process.communicate(timeout=60)}")
    return subprocess.CompletedProcess(command, process.returncode, output, errors)
