"""The pytest-benchmark module that ``python -m bench`` runs: one test for each contender on each case of a piece.

Every step is written to the record first. If a limit or a crash ends this process, the next one carries on from there.
"""

import functools
import json
import os
from pathlib import Path

import pytest

from bench import machine, plan, records
from bench.contest import OURS, Case, Contender
from bench.harness import Clock, measure
from bench.inputs import Task
from bench.jobs import JOBS
from bench.runner import RESTART, SETTINGS, Settings
from bench.tables import outcome, progress_line

RACE_FACTOR, RACE_FLOOR = 1.5, 0.5  # a peer may take this many times the best peer's time, and at least so many seconds
COMPILE_SECONDS = 20  # added to the limit of a contender's first trial on a GPU

machine.simulate_if_rehearsing()
settings = Settings(**json.loads(os.environ[SETTINGS]))
record = records.load(Path(settings.record))
rows = record["pieces"][settings.piece]["rows"]
folder = Path(settings.graphs) if settings.graphs else None


def remaining_trials() -> list:
    done = {(row["job"], row["case"], row["contender"]) for row in rows}
    return [
        pytest.param(case, contender, id=f"{case.job}-{case.label}-{contender.name}")
        for case in plan.cases(settings.piece, settings.size, folder)
        for contender in JOBS[case.job].contenders
        if case.admits(contender, settings.device)
        and settings.match in f"{case.job} {case.label}"
        and (case.job, case.label, contender.name) not in done
    ]


@functools.lru_cache(1)
def task_for(family: str, n: int) -> Task:
    return Task(family, n, settings.device, Path(settings.scratch), folder)


def limit_for(case: Case, contender: Contender) -> float:
    limit, contest = case.limit, records.contests(rows).get((case.job, case.label), {})
    if JOBS[case.job].race and (best := records.fastest_peer(contest)):
        limit = min(limit, max(RACE_FLOOR, RACE_FACTOR * best["first_seconds"]))
    is_new = all((row["job"], row["contender"]) != (case.job, contender.name) for row in rows)
    if machine.is_rehearsal() or (is_new and settings.device != "cpu" and not contender.on_host):
        limit += COMPILE_SECONDS
    return limit


@pytest.mark.parametrize(("case", "contender"), remaining_trials())
def test_trial(benchmark, case: Case, contender: Contender) -> None:
    def note(found: dict, unfinished: bool = True) -> None:
        row = {"job": case.job, "case": case.label, "contender": contender.name, **found}
        record["pieces"][settings.piece]["rows"] = [*rows, row | {"unfinished": True} if unfinished else row]
        records.save(record, Path(settings.record))
        if not unfinished:
            rows.append(row)

    def median_of(call, rounds: int) -> float:
        benchmark.pedantic(call, rounds=rounds)
        return benchmark.stats.stats.median

    task = task_for(case.family, case.n)
    task.k, benchmark.group = case.k, f"{case.job} {case.label}"
    clock = Clock(limit_for(case, contender), plan.SIZES[settings.size].warm_seconds, median_of, note)
    found = measure(JOBS[case.job], contender, task, clock)
    note(found, unfinished=False)
    print(progress_line(rows[-1]), end="")
    # A GPU's errors outlast the call that caused them.
    if settings.device != "cpu" and found["status"] == "failed":
        pytest.exit(f"{contender.name} failed, so the next trial gets a new process", RESTART)
    if contender.name == OURS and found["status"] not in ("right", "skipped"):
        pytest.fail(outcome(found), pytrace=False)
