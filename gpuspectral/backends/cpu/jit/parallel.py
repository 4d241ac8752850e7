"""A parallel loop for compiled code, which takes about a microsecond to start.

The partitioner's parallel phases are often shorter than the time to wake a thread and pass it the GIL. So helper
threads poll a shared record for tasks, without the GIL, and return to their pool once they have been idle for a while.
Numba's own ``prange`` is unsafe either after a fork or under concurrent callers.

The calling thread takes tasks too, and waits only for those that a helper has begun. It never depends on a helper to
arrive. While one loop runs, any other, whether nested or on another thread, runs on its calling thread alone.
"""

import concurrent.futures
import contextlib
import functools
import os
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from gpuspectral.backends.cpu.jit.compiler import entry_point, inlined, int64, subroutine
from gpuspectral.core.threads import N_THREADS, count_idle_threads

# The indices in a team's record. Those that different threads write are on different cache lines.
_IS_BUSY = 0
_UNCLAIMED_COUNT, _TASK_COUNT, _FUNCTION, _ARGUMENTS = range(16, 20)
_FINISHED_COUNT = 32
_RECORD_SIZE = 48
MAX_IDLE_POLLS = 3_000_000  # This many polls take a millisecond or two.
ENTRIES_PER_TASK = 8000  # A shorter task would gain less than moving its data between cores costs.
# A compiled loop returns after reading about this many entries, so that Python can report progress and handle Ctrl-C.
MAX_WORK = 10_000_000
_INTEGER = ir.IntType(64)
_TASK_FUNCTION = ir.FunctionType(ir.VoidType(), [_INTEGER, _INTEGER])


def parallel_task(function: Any) -> Any:
    """Decorate a compiled ``function(index, *arguments)``.

    In compiled code, a call of the result with the other ``arguments`` then gives the task for ``run_tasks``. It is
    valid until the calling function returns.
    """

    def bind(typing_context: Any, *argument_types: Any) -> Any:
        signature = function.get_call_template((numba.int64, *argument_types), {})[0].cases[-1]
        compiled = function.overloads[signature.args]

        def generate(context: Any, builder: Any, bound_signature: Any, arguments: Any) -> Any:
            storage = cgutils.alloca_once_value(builder, arguments[0])
            trampoline = ir.Function(builder.module, _TASK_FUNCTION, builder.module.get_unique_name("task"))
            trampoline.linkage = "internal"
            body, (index, address) = ir.IRBuilder(trampoline.append_basic_block()), trampoline.args
            values = cgutils.unpack_tuple(body, body.load(body.inttoptr(address, storage.type)))
            context.add_linking_libs([compiled.library])
            context.call_internal_no_propagate(body, compiled.fndesc, signature, [index, *values])
            body.ret_void()
            return cgutils.pack_array(builder, [builder.ptrtoint(each, _INTEGER) for each in (trampoline, storage)])

        return numba.types.UniTuple(numba.int64, 2)(numba.types.StarArgTuple.from_types(argument_types)), generate

    return intrinsic(bind)


def _type_task_call(typing_context: Any, function: Any, index: Any, arguments: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.call(builder.inttoptr(values[0], _TASK_FUNCTION.as_pointer()), values[1:])

    return numba.void(numba.int64, numba.int64, numba.int64), generate


_call_task: Any = intrinsic(_type_task_call)


def _make_atomic(operation: str) -> Any:
    """An intrinsic ``(array, index, value)`` that applies LLVM's ``operation``, and returns the previous element."""

    def apply(typing_context: Any, array: Any, index: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            address = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
            if operation == "load":
                return builder.load_atomic(address, "acquire", 8)
            return builder.atomic_rmw(operation, address, values[2], "acq_rel")

        return numba.int64(array, numba.int64, numba.int64), generate

    return intrinsic(apply)


_atomic_load, _atomic_add, _atomic_exchange = map(_make_atomic, ("load", "add", "xchg"))


@inlined
def _run_next_task(team: np.ndarray) -> bool:
    """Claim a task and run it. Returns False if none is left."""
    if _atomic_load(team, _UNCLAIMED_COUNT, 0) <= 0:
        return False
    unclaimed_count = _atomic_add(team, _UNCLAIMED_COUNT, -1)
    if unclaimed_count > 0:
        _call_task(team[_FUNCTION], team[_TASK_COUNT] - unclaimed_count, team[_ARGUMENTS])
        _atomic_add(team, _FINISHED_COUNT, 1)
    return unclaimed_count > 0


@subroutine
def run_tasks(team: np.ndarray, task_count: int, task: tuple[int, int]) -> None:
    """Run a ``parallel_task`` for each index below ``task_count``, and return when all have finished."""
    if task_count == 1 or _atomic_exchange(team, _IS_BUSY, 1):
        for index in range(task_count):
            _call_task(task[0], index, task[1])
        return
    team[_FUNCTION], team[_ARGUMENTS], team[_TASK_COUNT], team[_FINISHED_COUNT] = task[0], task[1], task_count, 0
    _atomic_exchange(team, _UNCLAIMED_COUNT, task_count)
    while _atomic_load(team, _FINISHED_COUNT, 0) < task_count:
        _run_next_task(team)
    _atomic_exchange(team, _IS_BUSY, 0)


@inlined
def get_span(length: int, index: int, task_count: int) -> tuple[int, int]:
    """The range below ``length`` that belongs to one of ``task_count`` tasks."""
    return int64(length * index // task_count), int64(length * (index + 1) // task_count)


@entry_point
def _help_team(team: np.ndarray) -> None:
    idle_polls = 0
    while idle_polls < MAX_IDLE_POLLS:
        idle_polls = 0 if _run_next_task(team) else idle_polls + 1


class _Helpers:
    """The record that the threads share, and the threads that are polling it."""

    def __init__(self) -> None:
        self.team = np.zeros(_RECORD_SIZE, np.int64)
        self.pool = concurrent.futures.ThreadPoolExecutor(max(N_THREADS - 1, 1), "gpuspectral-helper")
        self.running: list[concurrent.futures.Future] = []


_get_helpers = functools.cache(_Helpers)
if hasattr(os, "register_at_fork"):  # A child inherits the record, but none of the threads.
    os.register_at_fork(after_in_child=_get_helpers.cache_clear)


def start_team(entry_count: int) -> tuple[np.ndarray, int]:
    """Start the helpers that phases of ``entry_count`` entries can use. Returns the team and its number of threads."""
    helpers, thread_count = _get_helpers(), max(min(entry_count // ENTRIES_PER_TASK, count_idle_threads() + 1), 1)
    if thread_count > 1:
        helpers.running = [future for future in helpers.running if not future.done()]
        with contextlib.suppress(RuntimeError):  # No thread can start, as when the interpreter is shutting down.
            for _ in range(thread_count - 1 - len(helpers.running)):
                helpers.running.append(helpers.pool.submit(_help_team, helpers.team))
    return helpers.team, thread_count
