"""Runs one piece in a pytest process, and starts another whenever a time limit or a crash ends it."""

import dataclasses
import datetime
import json
import subprocess
import sys
from pathlib import Path

from bench import machine, records, tables

SETTINGS = "BENCH_SETTINGS"
RESTART = 75  # the exit status by which a process asks to be replaced
PYTEST = "-qs -rN -p pytest_benchmark.plugin -p no:cacheprovider -o addopts= --disable-warnings --tb=short"


@dataclasses.dataclass(frozen=True)
class Settings:
    """What a trial process is told, as JSON in its environment."""

    piece: str
    size: str
    device: str
    record: str
    scratch: str
    graphs: str = ""
    match: str = ""


def run_piece(settings: Settings, description: dict) -> list[dict]:
    """Replace the piece in the record, and return its rows."""
    path = Path(settings.record)
    record = records.load(path) if path.exists() else {"pieces": {}}
    record.update(device=settings.device, rehearsal=machine.is_rehearsal())
    today = datetime.date.today().isoformat()
    record["pieces"][settings.piece] = {"size": settings.size, "date": today, **description, "rows": []}
    records.save(record, path)
    while True:
        status = _run_trials(settings)
        record = records.load(path)
        rows = record["pieces"][settings.piece]["rows"]
        if rows and rows[-1].pop("unfinished", False):
            if status != 1:  # the time limit's status; the row already says what that would mean
                rows[-1].update(status="failed", note=f"the process ended with status {status}")
            records.save(record, path)
            print(tables.progress_line(rows[-1]), flush=True)
        elif status in (0, 1):
            return rows
        elif status != RESTART:
            raise SystemExit(f"pytest could not run the piece {settings.piece} (status {status})")


def _run_trials(settings: Settings) -> int:
    # An outer pytest's variables would reach this one: under xdist's, pytest-benchmark turns itself off.
    environment = {name: value for name, value in machine.child_environment().items() if not name.startswith("PYTEST_")}
    environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    environment[SETTINGS] = json.dumps(dataclasses.asdict(settings))
    quiet = ["-o", "filterwarnings=ignore", "--benchmark-quiet", f"--benchmark-storage={settings.scratch}"]
    command = [sys.executable, "-m", "pytest", "bench/trials.py", *PYTEST.split(), *quiet]
    return subprocess.run(command, cwd=machine.ROOT, env=environment).returncode
