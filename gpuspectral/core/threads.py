"""Running independent tasks on all cores. The compiled loops and SciPy's products release the GIL.

Numba's own parallel loops are not used, since its threading layers are unsafe either after a fork or under concurrent
callers.
"""

import collections
import concurrent.futures
import contextlib
import functools
import itertools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from gpuspectral.results import report_activity

Item = TypeVar("Item")
Value = TypeVar("Value")

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
N_THREADS = max(int(os.environ.get("NUMBA_NUM_THREADS") or _CORES or 1), 1)
ENTRIES_PER_TASK = 30_000  # Waking a thread takes about as long as a pass over this many entries.
_ceilings: list[int] = []  # the thread limit of each ``limit_threads`` block that is open
_helper_counts: list[int] = []  # the number of pool threads that each running ``map_in_parallel`` has asked for


def count_threads() -> int:
    return min([N_THREADS, *_ceilings])


def count_idle_threads() -> int:
    """How many more threads may run, besides this one and those that ``map_in_parallel`` is using."""
    return max(count_threads() - 1 - sum(_helper_counts), 0)


@contextlib.contextmanager
def limit_threads(count: int) -> Iterator[None]:
    """Within this block, the process runs at most ``count`` tasks side by side."""
    _ceilings.append(count)
    try:
        yield
    finally:
        _ceilings.remove(count)


@functools.cache
def _start_pool() -> concurrent.futures.ThreadPoolExecutor:
    return concurrent.futures.ThreadPoolExecutor(max(N_THREADS - 1, 1), "gpuspectral")


@functools.cache
def _find_blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _BlasLimit:
    """BLAS has one setting for the whole process, so the first caller lowers it and the last one restores it."""

    def __init__(self) -> None:
        self.lock, self.callers, self.restore = threading.Lock(), 0, contextlib.ExitStack()

    def forget_callers(self) -> None:
        """Reset the state in a forked child, where the threads that held the limit do not exist."""
        self.lock, self.callers = threading.Lock(), 0
        self.restore.close()


_limit = _BlasLimit()


@contextlib.contextmanager
def serialize_blas() -> Iterator[None]:
    """Limit BLAS to one thread. Between products, its own threads would spin on the cores that our tasks need."""
    with _limit.lock:
        if not _limit.callers:
            _limit.restore.enter_context(_find_blas().limit(limits=1))
        _limit.callers += 1
    try:
        yield
    finally:
        with _limit.lock:
            _limit.callers = max(_limit.callers - 1, 0)
            if not _limit.callers:
                _limit.restore.close()


if hasattr(os, "register_at_fork"):  # A child inherits the pool and the limit, but none of their threads.
    os.register_at_fork(after_in_child=_start_pool.cache_clear)
    os.register_at_fork(after_in_child=_limit.forget_callers)


def map_in_parallel(function: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
    """The list of ``function(item)`` for all items, in order, computed on the thread pool.

    The calling thread takes items too, and never waits for a pool thread to become free, so calls may nest.
    """
    waiting = collections.deque(enumerate(items))
    count = len(waiting)
    values: dict[int, Any] = {}

    def work() -> None:
        while True:
            try:
                index, item = waiting.popleft()
            except IndexError:
                return
            values[index] = function(item)
            report_activity()  # This does nothing on pool threads, which have no progress listener.

    helpers, helper_count = [], max(min(count, count_threads()) - 1, 0)
    _helper_counts.append(helper_count)
    try:
        with contextlib.suppress(RuntimeError):  # No thread can start, as when the interpreter is shutting down.
            for _ in range(helper_count):
                helpers.append(_start_pool().submit(work))
        work()
    finally:
        waiting.clear()
        _helper_counts.remove(helper_count)
        for helper in [helper for helper in helpers if not helper.cancel()]:
            helper.result()
    return [values.pop(index) for index in range(count)]


def count_tasks(n_entries: int) -> int:
    """The number of threads that are worth using for one pass over ``n_entries`` entries."""
    return max(min(n_entries // ENTRIES_PER_TASK, count_threads()), 1)


def make_even_spans(length: int, count: int) -> list[tuple[int, int]]:
    return list(itertools.pairwise(length * index // count for index in range(count + 1)))


def make_balanced_spans(offsets: Any, count: int) -> list[tuple[int, int]]:
    """``count`` consecutive spans of rows with about as many entries each."""
    inner = offsets.searchsorted([int(offsets[-1]) * index // count for index in range(1, count)]).tolist()
    return list(itertools.pairwise([0, *inner, len(offsets) - 1]))
