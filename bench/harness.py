"""Measures one contender on one case, the same way on every device."""

import contextlib
import faulthandler
import gc
import importlib
import os
import signal
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from threadpoolctl import threadpool_limits

from bench import machine
from bench.contest import OURS, Contender, Job, UnsuitedError, WrongAnswerError, require
from bench.inputs import Task
from gpuspectral.core.threads import N_THREADS, limit_threads

SLOW = 0.5  # seconds from which a call is too long, and too steady, to be worth repeating
MAX_ROUNDS = 300
MIN_THREADED_SECONDS = 0.005  # A shorter call gets no serial fraction, which would be mostly noise.
MAX_PAIRS = 7  # The serial fraction is the median over up to this many pairs of calls.
GRACE = 0.3  # seconds past a limit after which native code, which ignores signals, is ended with its process
UNTIMED_LIMIT = 300.0  # seconds for building an input, or for checking an answer


class OutOfTime(BaseException):
    """Not an ``Exception``, so that no contender's handler swallows it."""


@dataclass(frozen=True)
class Clock:
    limit: float  # seconds for one call
    warm_seconds: float  # to spend on repeats
    median_of: Callable[[Callable[[], Any], int], float]  # takes a call and a number of rounds
    note: Callable[[dict], None] = lambda outcome: None  # hears what to record should the process end now


@contextlib.contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    def expire(*_: Any) -> None:
        raise OutOfTime

    previous = signal.signal(signal.SIGALRM, expire)
    with open(os.devnull, "w") as nowhere:
        faulthandler.dump_traceback_later(seconds + GRACE, exit=True, file=nowhere)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            faulthandler.cancel_dump_traceback_later()
            signal.signal(signal.SIGALRM, previous)


def measure(job: Job, contender: Contender, task: Task, clock: Clock) -> dict:
    """The outcome: a ``status``, and ``seconds`` only if the answer was right."""
    packages = [module.partition(".")[0] for module in contender.needs]
    if missing := [package for package in packages if not machine.is_installed(package)]:
        return {"status": "skipped", "note": f"{missing[0]} is not installed"}
    try:
        return {"status": "right", **_measure(job, contender, task, clock), **task.facts}
    except UnsuitedError as reason:
        return {"status": "skipped", "note": str(reason)}
    except WrongAnswerError as complaint:
        return {"status": "wrong", "note": str(complaint), **task.facts}
    except OutOfTime:
        return {"status": "timeout", "limit": clock.limit, **task.facts}
    except Exception as error:
        return {"status": "failed", "note": " ".join(f"{type(error).__name__}: {error}".split())[:200]}


def _measure(job: Job, contender: Contender, task: Task, clock: Clock) -> dict:
    device = "cpu" if contender.on_host else task.device
    burst = 1 if device == "cpu" else job.burst
    with _untimed("preparing", clock):
        for module in contender.needs:
            importlib.import_module(module)
        run = contender.prepare(task)

    def call() -> Any:
        for _ in range(burst):
            answer = run()
        machine.synchronize(device)
        return answer

    gc.collect()
    machine.release_memory(task.device)
    machine.synchronize(task.device)
    with machine.peak_memory(device) as memory:
        answer, first = _timed(call, clock)
    with _untimed("checking", clock):
        facts = job.check(task, answer)
    seconds, rounds = first, 1
    if first < SLOW or device != "cpu":  # a GPU's first call may have compiled kernels
        again, seconds = _timed(call, clock)
        require(contender.name != OURS or _same_bits(answer, again), "a second call gave other bits")
        del answer, again
    if seconds < SLOW and clock.warm_seconds:
        rounds = max(1, min(int(clock.warm_seconds / seconds), MAX_ROUNDS))
        with _untimed("repeating", clock):
            seconds = clock.median_of(call, rounds)
    if contender.name == OURS and device == "cpu" and seconds > MIN_THREADED_SECONDS and job.runs_in_process:
        with _untimed("measuring the serial fraction", clock):
            facts |= measure_serial_fraction(call, pair_count=min(max(int(SLOW / seconds), 1), MAX_PAIRS))
    return {"seconds": seconds / burst, "first_seconds": first, "rounds": rounds, **memory, **facts}


def measure_serial_fraction(call: Callable[[], Any], pair_count: int) -> dict[str, float]:
    """The Karp-Flatt metric: the serial fraction with which Amdahl's law gives the measured gain from all threads."""

    def time_call(thread_count: int) -> float:
        with limit_threads(thread_count), threadpool_limits(thread_count):
            start = time.perf_counter()
            call()
            return time.perf_counter() - start

    if N_THREADS == 1:
        return {}
    ratio = statistics.median(time_call(N_THREADS) / time_call(1) for _ in range(pair_count))
    return {"serial_fraction": min(max((ratio - 1 / N_THREADS) / (1 - 1 / N_THREADS), 0), 1)}


def _same_bits(first: Any, second: Any) -> bool:
    if isinstance(first, tuple):
        return all(map(_same_bits, first, second))
    return not hasattr(first, "dtype") or bool((first == second).all())


def _timed(call: Callable[[], Any], clock: Clock) -> tuple[Any, float]:
    clock.note({"status": "timeout", "limit": clock.limit})
    with time_limit(clock.limit):
        start = time.perf_counter()
        return call(), time.perf_counter() - start


@contextlib.contextmanager
def _untimed(step: str, clock: Clock) -> Iterator[None]:
    clock.note({"status": "failed", "note": f"stopped while {step}"})
    try:
        with time_limit(UNTIMED_LIMIT):
            yield
    except OutOfTime:
        raise TimeoutError(f"{step} took over {UNTIMED_LIMIT:.0f} s") from None
