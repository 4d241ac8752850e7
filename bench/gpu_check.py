"""Check the CUDA path on a GPU: parity, the tests, compute-sanitizer, the benchmark. Needs no network or install."""

import argparse
import contextlib
import importlib.metadata
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path

import gpuspectral as gs
from bench import machine, plan, records, tables
from bench.machine import is_installed

CHECK_SECONDS, TEST_SECONDS, SANITIZER_SECONDS, PIECE_SECONDS = 240, 300, 120, 400
MAX_WORKERS = 8  # each holds a CUDA context
SMALL_CASES = ("tests/backends/test_parity.py", "tests/backends/test_parity_points.py")  # these launch every kernel
SANITIZERS = ("memcheck", "racecheck", "initcheck", "synccheck")
BENCHMARK = tuple(plan.suited_pieces("large", "cuda", None))
# "check" gives parity and a time for each main call, and warms the kernel caches for all that follows.
PIECES = ("check", "tests", *SANITIZERS, *BENCHMARK)
OPTIONAL = ("hypothesis", "matplotlib", "networkx", "pandas", "sklearn", "torch")


@dataclass(frozen=True)
class Step:
    """A piece's command, or only a ``note`` on why it is skipped."""

    command: tuple[str, ...] = ()
    seconds: float = 0
    log: str = "benchmark.log"
    note: str = ""


def declare_entry_points(site: Path) -> None:
    """NetworkX finds its backends by entry point, and a checkout that is not installed has none."""
    if importlib.metadata.entry_points(group="networkx.backends", name="gpuspectral"):
        return
    groups = tomllib.loads((machine.ROOT / "pyproject.toml").read_text("utf-8"))["project"]["entry-points"]
    lines = [f"[{group}]\n{name} = {target}\n" for group, entries in groups.items() for name, target in entries.items()]
    info = site / f"gpuspectral-{gs.__version__}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: gpuspectral\nVersion: {gs.__version__}\n")
    (info / "entry_points.txt").write_text("".join(lines))


def pytest_command(*arguments: str) -> tuple[str, ...]:
    workers = ("-n", str(min(machine.CORES, MAX_WORKERS))) if is_installed("xdist") else ()
    return (sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", *workers, *arguments)


def check_step(rehearse: bool) -> Step:
    if rehearse:
        return Step(pytest_command("tests/cli/test_check.py"), CHECK_SECONDS, "check.log")
    return Step((sys.executable, "-m", "gpuspectral", "check", "--device", "cuda"), CHECK_SECONDS, "check.log")


def test_step() -> Step:
    """Files that import a missing package at their top are left out."""
    missing, ignored = [name for name in OPTIONAL if not is_installed(name)], []
    for path in sorted(machine.ROOT.glob("tests/**/test_*.py")):
        if any(re.search(rf"^(from|import) {name}\b", path.read_text(), re.MULTILINE) for name in missing):
            ignored.append(f"--ignore={path}")
    note = f"{len(ignored)} files skipped without {', '.join(missing)}" if missing else ""
    return Step(pytest_command("--continue-on-collection-errors", *ignored), TEST_SECONDS, "tests.log", note)


def sanitizer_step(tool: str) -> Step:
    folders = [os.environ.get("PATH", ""), f"{os.environ.get('CUDA_PATH', '/usr/local/cuda')}/bin"]
    if not (program := shutil.which("compute-sanitizer", path=os.pathsep.join(folders))):
        return Step(note="compute-sanitizer was not found")
    options = ("--tool", tool, "--error-exitcode", "9", "--target-processes", "all", "--print-limit", "50")
    # CuPy's pool hands out parts of large blocks, within which memcheck could see no overrun.
    tests = pytest_command("-p", "bench.unpooled", *SMALL_CASES)
    return Step((program, *options, *tests), SANITIZER_SECONDS, f"{tool}.log")


def step_for(piece: str, options: argparse.Namespace, scratch: Path) -> Step:
    if piece == "check":
        return check_step(options.rehearse)
    if not is_installed("pytest"):
        return Step(note="pytest is not installed")
    if piece not in BENCHMARK:
        return test_step() if piece == "tests" else sanitizer_step(piece)
    if not is_installed("pytest_benchmark"):
        return Step(note="pytest-benchmark is not installed")
    if piece not in plan.suited_pieces(options.size, "cuda", None):
        return Step(note=f"not part of --size {options.size}")
    arguments = ["--device", "cuda", "--size", options.size, "--piece", piece, "--out", str(options.folder)]
    arguments += ["--inputs", str(scratch)]
    return Step((sys.executable, "-m", "bench", *arguments, *["--rehearse"] * options.rehearse), PIECE_SECONDS)


def run(step: Step, folder: Path, scratch: Path, seconds_left: float) -> tuple[str, str]:
    """The verdict, and what the log says of it."""
    if not step.command or seconds_left <= 0:
        return "skipped" if not step.command else "NOT RUN", step.note or "out of time; run it with --piece"
    with (folder / step.log).open("a+", errors="replace") as log:
        start, environment = log.tell(), machine.child_environment(scratch)
        process = subprocess.Popen(
            step.command, cwd=machine.ROOT, env=environment, stdout=log, stderr=log, start_new_session=True
        )
        try:
            verdict = "FAILED" if process.wait(min(step.seconds, seconds_left)) else "passed"
        except subprocess.TimeoutExpired:
            verdict = "TIMED OUT"
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        log.seek(start)
        text = log.read()
    patterns: tuple[str, ...] = (
        r"\d+ (?:passed|failed|error).* in [\d.]+s",
        "Device not supported",
        r"\w+ SUMMARY: .*",
        "Not inst.*",
    )
    patterns += (r"(?m)^verdict +(.*)",)
    found = [matches[-1] for pattern in patterns if (matches := re.findall(pattern, text))]
    return verdict, "; ".join(filter(None, [*found, step.note]))


def save_verdict(folder: Path, piece: str, line: list[str]) -> dict[str, list[str]]:
    """Add to the verdicts of earlier runs into this folder, and return them all."""
    path = folder / "verdicts.txt"
    with path.open("a") as file:
        print(json.dumps([piece, line]), file=file)
    return dict(map(json.loads, path.read_text().splitlines()))


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m bench.gpu_check", description=__doc__)
    parser.add_argument("folder", type=lambda name: Path(name).resolve(), help="for the logs and the record")
    parser.add_argument("--piece", nargs="+", choices=(*PIECES, "benchmark"), default=PIECES)
    parser.add_argument("--size", choices=plan.SIZES, default="large")
    parser.add_argument("--minutes", type=float, default=float("inf"), help="stop in good order after so long")
    parser.add_argument("--rehearse", action="store_true", help="on the simulator, at the smallest size")
    options = parser.parse_args(arguments)
    options.piece = [part for piece in options.piece for part in (BENCHMARK if piece == "benchmark" else [piece])]
    if set(options.piece) & set(BENCHMARK) and not options.rehearse:
        options.piece = list(dict.fromkeys(["check", *options.piece]))
    if options.folder == records.RESULTS.resolve():
        parser.error("bench/results holds only records; name another folder, then use bench.report --add")
    if not options.rehearse:
        try:
            gs.gallery.path(2, device="cuda")
        except gs.DeviceError as error:
            parser.error(f"{error}. Without one, try --rehearse")
    return options


def print_summary(options: argparse.Namespace, verdicts: dict[str, list[str]]) -> None:
    for path in options.folder.glob("*.json"):
        pieces = records.load(path)["pieces"]
        ran = [pieces[name]["rows"] for name in options.piece if name in pieces and name not in ("growth", "crossover")]
        print(f"\n{path}\n{tables.summary([item for rows in ran for item in records.contests(rows).items()])}")
    print("\n" + "A rehearsal on the simulator: nothing ran on a GPU.\n" * options.rehearse)
    print(tables.markdown(["Piece", "Verdict", "Time", "Details"], ([name, *line] for name, line in verdicts.items())))


def main(arguments: list[str] | None = None) -> int:
    options = parse(arguments)
    options.folder.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + 60 * options.minutes
    with tempfile.TemporaryDirectory() as temporary:
        declare_entry_points(scratch := Path(temporary))
        for piece in options.piece:
            start = time.monotonic()
            verdict, details = run(step_for(piece, options, scratch), options.folder, scratch, deadline - start)
            verdicts = save_verdict(options.folder, piece, [verdict, f"{time.monotonic() - start:.0f} s", details])
            print(f"{piece}: {verdict}", flush=True)
    print_summary(options, verdicts)
    return int(any(verdicts[piece][0] not in ("passed", "skipped") for piece in options.piece))


if __name__ == "__main__":
    raise SystemExit(main())
