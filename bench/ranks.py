"""Measure the calls on MPI ranks, beside one process and PT-Scotch: ``python -m bench.ranks``. Prints Markdown.

Each measurement starts ``bench/rank_trial.py`` under ``mpiexec``, with one thread for each rank.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from bench import machine
from bench.inputs import Task
from bench.tables import duration, figure, markdown

N_PARTS, IMBALANCE = 64, 0.03
RANK_COUNTS = (2, 4, 8)
N_SEEDS = {"fiedler": 3, "partition": 5}
TIME_LIMIT = 900
ONE_THREAD = dict.fromkeys(("NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS", "SCOTCH_PTHREAD_NUMBER"), "1")
# Debian builds PT-Scotch on Open MPI, which otherwise refuses a container's user, and more ranks than cores.
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
}


def run(command: list, **variables: str) -> str:
    environment = machine.child_environment(**ONE_THREAD, **variables)
    options = {"check": True, "stdout": subprocess.PIPE, "text": True, "timeout": TIME_LIMIT}
    return subprocess.run(list(map(str, command)), cwd=machine.ROOT, env=environment, **options).stdout


def measure(task: Task, call: str, n_ranks: int) -> dict:
    """Our figures, as means over the seeds. With one rank, the call gets a plain ``Graph``."""
    mpiexec = shutil.which("mpiexec", path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
    trial = ["-m", "mpi4py", "-m", "bench.rank_trial", task.file(".scipy.npz"), call, N_PARTS]
    return json.loads(run([mpiexec, "-n", n_ranks, sys.executable, *trial, N_SEEDS[call]]))


def measure_pt_scotch(task: Task, n_ranks: int) -> dict:
    """The time is that of ``dgpart``'s own clock, which leaves out the reading and the writing."""
    source, result = task.file(".graph").with_suffix(".grf"), task.scratch / "parts.map"
    if not source.exists():
        run(["gcv", "-ic", task.file(".graph"), source])
    launcher = [shutil.which("mpiexec.openmpi") or "mpiexec", "-n", n_ranks]
    printed = run([*launcher, "dgpart", N_PARTS, source, result, f"-b{IMBALANCE}", "-vt"], **OPEN_MPI)
    vertices, parts = np.loadtxt(result, np.int64, skiprows=1).T
    seconds = float(re.search(r"Mapping\s.*max=(\S+)", printed)[1])
    return {"seconds": seconds, "cut": task.cut_weight(parts[np.argsort(vertices)])}


def scaling_table(mesh: Task) -> str:
    lines = []
    for call in ("fiedler", "partition"):
        found = {count: measure(mesh, call, count) for count in (1, *RANK_COUNTS)}
        for count, row in found.items():
            speedup = figure(found[1]["seconds"] / row["seconds"])
            time = f"{duration(row['seconds'])} ({speedup}x)" if count <= machine.CORES else ""
            memory = f"{row['peak_bytes'] / 1e6:,.0f} MB ({row['peak_bytes'] / found[1]['peak_bytes']:.2f})"
            traffic = [f"{row['collectives']:,.0f}", f"{row['bytes_sent'] / 1e6:.1f} MB"] if count > 1 else ["", ""]
            lines.append([f"`{call}`", str(count), time, memory, *traffic])
    return markdown(["Call", "Ranks", "Time (speed-up)", "Added memory (share)", "Collectives", "Sent"], lines)


def peer_table(tasks: list[Task]) -> str:
    lines = []
    for task in tasks:
        for count in (count for count in RANK_COUNTS if count <= machine.CORES):  # PT-Scotch's ranks need a core each.
            both = measure(task, "partition", count), measure_pt_scotch(task, count)
            cuts = [*(f"{row['cut']:,.0f}" for row in both), f"{both[0]['cut'] / both[1]['cut']:.2f}"]
            times = [duration(row["seconds"]) for row in both]
            lines.append([f"{task.family}:{task.n}", str(count), *cuts, *times])
    return markdown(["Input", "Ranks", "Cut", "PT-Scotch's", "Ratio", "Time", "PT-Scotch's"], lines)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m bench.ranks", description=__doc__)
    parser.add_argument("--vertices", type=int, default=2_000_000, help="of the Delaunay mesh; the others are smaller")
    parser.add_argument("--inputs", type=Path, help="a folder that keeps generated inputs from one run to the next")
    options = parser.parse_args(arguments)
    print(machine.describe("cpu")["hardware"], end="\n\n")
    with tempfile.TemporaryDirectory() as temporary:
        folder, n = options.inputs or Path(temporary), options.vertices
        sizes = {"delaunay": n, "shuffled-delaunay": n // 4, "grid3d": n // 4, "road": n // 2, "rmat": n // 20}
        tasks = [Task(family, size, "cpu", folder) for family, size in sizes.items()]
        print(scaling_table(tasks[0]), end="\n\n", flush=True)
        print(peer_table(tasks) if shutil.which("dgpart") else "PT-Scotch is not installed.")


if __name__ == "__main__":
    main()
