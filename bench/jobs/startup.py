"""What a new process costs."""

import json
import subprocess
import sys
import tempfile

from bench import machine
from bench.contest import GPU_ONLY, OURS, Contender, Job, require
from bench.inputs import Task

SIDES = (300, 100)  # of a grid whose best cut is its short side, and which takes the multilevel solver
FIRST_BISECT = f"""
import json, sys, time
import numpy, scipy.sparse
from bench import machine
machine.simulate_if_rehearsing()
import gpuspectral as gs
graph = gs.gallery.grid(*{SIDES})
start = time.perf_counter()
cut = gs.bisect(graph, device=sys.argv[1])
print(json.dumps(dict(call_seconds=time.perf_counter() - start, weight=cut.weight)))
"""


def python(*arguments: str, **variables: str) -> str:
    environment = machine.child_environment(**variables)
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr[-180:])
    return done.stdout


def with_empty_cache(task: Task):
    def run() -> str:
        with tempfile.TemporaryDirectory() as cache:
            return python("-c", FIRST_BISECT, task.device, CUPY_CACHE_DIR=cache, CUDA_CACHE_DISABLE="1")

    return run


def with_filled_cache(task: Task):
    def run() -> str:
        return python("-c", FIRST_BISECT, task.device)

    if task.device != "cpu":
        run()
    return run


def check_first_call(task: Task, output: str) -> dict:
    found = json.loads(output)
    require(found["weight"] == min(SIDES), f"a cut of {found['weight']}")
    return {"call_seconds": found["call_seconds"]}


def check_help(task: Task, output: str) -> dict:
    require("bisect" in output, "the help lists no commands")
    return {}


HELP = Job(
    "`gpuspectral --help`",
    "The whole process.",
    (Contender(OURS, lambda task: lambda: python("-m", "gpuspectral", "--help"), on_host=True),),
    check_help,
    runs_in_process=False,
)
FIRST_CALL = Job(
    "First call",
    "A new process that bisects a 300 by 100 grid from the host. The call includes its imports and the GPU's start.",
    (
        Contender(f"{OURS}, empty kernel cache", with_empty_cache, devices=GPU_ONLY, on_host=True),
        Contender(OURS, with_filled_cache, on_host=True),
    ),
    check_first_call,
    runs_in_process=False,
)
