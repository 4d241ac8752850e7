"""A record: one JSON file for a device, holding the latest run of each piece as a list of rows."""

import json
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from bench.jobs import JOBS
from bench.machine import ROOT

RESULTS = ROOT / "bench" / "results"


def path_for(folder: Path, device: str, name: str) -> Path:
    return folder / ("cpu.json" if device == "cpu" else re.sub(r"\W+", "-", name.lower()).strip("-") + ".json")


def load(path: Path) -> dict:
    return json.loads(path.read_text())


def save(record: dict, path: Path) -> None:
    """Whole or not at all, since the process may be ended at any time."""
    draft = path.with_suffix(".tmp")
    draft.write_text(json.dumps(record, indent=1) + "\n")
    draft.replace(path)


def merge(source: Path, folder: Path) -> None:
    """Put the pieces of a record that was taken elsewhere into the record of the same name in ``folder``."""
    record, target = load(source), folder / source.name
    if record["rehearsal"]:
        raise SystemExit(f"{source} is a rehearsal, not a measurement")
    folder.mkdir(parents=True, exist_ok=True)
    save(record | {"pieces": (load(target)["pieces"] if target.exists() else {}) | record["pieces"]}, target)


def contests(rows: list[dict]) -> dict[tuple[str, str], dict[str, dict]]:
    """The rows of each job and case, by contender, with the verdicts that need other contenders' scores."""
    grouped = defaultdict(dict)
    for row in rows:
        grouped[row["job"], row["case"]][row["contender"]] = row
    return {key: _compared(key[0], contest) for key, contest in grouped.items()}


def _compared(job: str, contest: dict[str, dict]) -> dict[str, dict]:
    """An answer that passes its own check is still wrong if another shows that a far better one exists."""
    scores = {name: np.array(row["scores"]) for name, row in contest.items() if "scores" in row}
    if JOBS[job].slack is None or not scores:
        return contest
    (relative, absolute), best = JOBS[job].slack, np.min(list(scores.values()), axis=0)
    for name, own in scores.items():
        if len(beaten := np.flatnonzero(own > best * (1 + relative) + absolute)):
            note = f"{JOBS[job].score} {own[beaten[0]]:.5g}, where another found {best[beaten[0]]:.5g}"
            kept = {key: value for key, value in contest[name].items() if key != "seconds"}
            contest[name] = {**kept, "status": "wrong", "note": note}
    return contest


def peers(contest: dict[str, dict]) -> list[dict]:
    return [row for name, row in contest.items() if not name.startswith("gpuspectral")]


def fastest_peer(contest: dict[str, dict]) -> dict | None:
    """The fastest peer that was right."""
    right = [row for row in peers(contest) if row["status"] == "right"]
    return min(right, key=lambda row: row["seconds"], default=None)
