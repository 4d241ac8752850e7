"""The order of work between streams.

All work really runs at once. Each piece gets a serial number, and each allocation remembers the stream and number of
its last use. A use from another stream fails unless CUDA would have made it wait for that one. Reads count like writes.
"""

import itertools
import threading

from .errors import KernelError

_lock = threading.RLock()
_serial_numbers = itertools.count(1)


class Clock(dict):
    """A vector clock: for each stream's handle, the serial number up to which its work has been waited for."""

    def __missing__(self, handle):
        return 0

    def wait_for(self, other):
        with _lock:
            for handle, number in other.items():
                self[handle] = max(self[handle], number)


LEGACY_HANDLE = 0
legacy_clock = Clock()
host_clock = Clock()
_all_work = Clock()
_blocking_work = Clock()  # What blocking streams have queued since the legacy default stream last queued anything.


def enqueue(stream, name, allocations=()):
    """Queue work on `stream` that uses `allocations`."""
    handle, clock = stream.ptr, stream._clock
    with _lock:
        number = clock[handle] = _all_work[handle] = next(_serial_numbers)
        # The legacy default stream waits for every blocking stream, and each of those waits for it.
        if handle == LEGACY_HANDLE:
            if _blocking_work:
                clock.wait_for(_blocking_work)
                _blocking_work.clear()
        elif not stream.is_non_blocking:
            clock.wait_for(legacy_clock)
            _blocking_work.wait_for(clock)
        for allocation in allocations:
            last_handle, last_number = allocation.last_use
            if last_number > clock[last_handle] and last_number > host_clock[last_handle]:
                raise KernelError(
                    f"{name}: stream order: {_describe(handle)} uses an array without waiting for its last use, on "
                    f"{_describe(last_handle)}. Use one stream, or wait for an event, or synchronize."
                )
            allocation.last_use = handle, number


def finish(stream):
    """The host waits for `stream`."""
    enqueue(stream, "synchronize")
    host_clock.wait_for(stream._clock)


def finish_all():
    """The host waits for every stream."""
    host_clock.wait_for(_all_work)


def _describe(handle):
    return "the default stream" if handle == LEGACY_HANDLE else f"stream {handle}"
