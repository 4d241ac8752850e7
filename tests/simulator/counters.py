"""Counts the work that costs time on a GPU."""

import contextlib
import threading
from collections import Counter
from dataclasses import dataclass, field


@dataclass(eq=False)
class Counts:
    """What all threads did inside one `counting()` block."""

    host_reads: int = 0
    host_reads_by_cause: Counter = field(default_factory=Counter)
    bytes_read_to_host: int = 0
    uploads: int = 0
    bytes_uploaded: int = 0
    synchronizations: int = 0
    kernel_launches: Counter = field(default_factory=Counter)  # Issued from Python, whether run or captured.
    replayed_launches: Counter = field(default_factory=Counter)  # Run by a graph.
    graph_replays: int = 0
    array_operations: int = 0
    array_operations_by_name: Counter = field(default_factory=Counter)
    bytes_touched: int = 0  # The sizes of the array arguments of every kernel and array operation that ran.
    device_bytes: int = 0  # Allocated minus freed since the block began.
    peak_device_bytes: int = 0


# Reentrant, because the garbage collector can free an array at any point.
_lock = threading.RLock()
_active: list[Counts] = []


@contextlib.contextmanager
def counting():
    """Yield a `Counts` that fills until the block ends. Blocks may nest."""
    counts = Counts()
    with _lock:
        _active.append(counts)
    try:
        yield counts
    finally:
        with _lock:
            _active.remove(counts)


def count(**amounts):
    """Add to the named fields: a number to a total, or a mapping to a Counter."""
    if not _active:
        return
    with _lock:
        for counts in _active:
            fields = vars(counts)
            for name, amount in amounts.items():
                if type(amount) is dict:
                    fields[name].update(amount)
                else:
                    fields[name] += amount
            counts.peak_device_bytes = max(counts.peak_device_bytes, counts.device_bytes)
