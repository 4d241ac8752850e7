"""Device memory: host buffers with room for guards on both sides, and a pool that accounts for them."""

import contextlib
import ctypes
import gc
import threading

from .counters import count
from .errors import OutOfMemoryError

# NaN as a float or a double, and far out of range as an index. Matches `poison` in native/memory_checks.h.
POISON = 0x7FFAA5A5
GUARD_BEFORE = 256
GUARD_AFTER = 8192  # A forgotten bounds check overruns by at most a block: 1024 threads of 8 bytes.
ROUNDING = 512  # As in CuPy's pool.
DEVICE_BYTES = 16 << 30


class MemoryPool:
    """CuPy's default pool, except that freed blocks are not cached."""

    def __init__(self):
        self._lock = threading.RLock()
        self._used = 0
        self._capacity = DEVICE_BYTES
        self._limit = 0

    def used_bytes(self):
        return self._used

    def total_bytes(self):
        return self._used

    def free_bytes(self):
        return 0

    def free_all_blocks(self, stream=None):
        """Nothing is cached."""

    def get_limit(self):
        return self._limit

    def set_limit(self, size=None, fraction=None):
        self._limit = int(fraction * self._capacity) if size is None else size

    def memory_info(self):
        """The device's free and total bytes."""
        return self._capacity - self._used, self._capacity

    def _has_room(self, size):
        return self._used + size <= min(self._capacity, self._limit or self._capacity)

    def _reserve(self, size):
        if not self._has_room(size):
            gc.collect()  # CuPy too collects before it gives up.
        with self._lock:
            if not self._has_room(size):
                raise OutOfMemoryError(size, self._used, self._limit)
            self._used += size
        count(device_bytes=size)

    def _release(self, size):
        with self._lock:
            self._used -= size
        count(device_bytes=-size)


pool = MemoryPool()


@contextlib.contextmanager
def memory_limit(n_bytes):
    """Leave the device `n_bytes` of free memory beyond what is in use now."""
    gc.collect()
    previous = pool._capacity
    pool._capacity = pool.used_bytes() + n_bytes
    try:
        yield
    finally:
        pool._capacity = previous


class Allocation(bytearray):
    """One block of device memory. NumPy views keep it alive, and it returns to the pool with the last of them."""

    reserved = 0
    last_use = (0, 0)  # A stream's handle and a serial number, kept by ordering.py.

    def __init__(self, size, device):
        reserved = -(-size // ROUNDING) * ROUNDING
        pool._reserve(reserved)
        self.reserved = reserved
        super().__init__(GUARD_BEFORE + size + GUARD_AFTER)
        self.size = size
        self.device_id = device
        self.ptr = ctypes.addressof(ctypes.c_char.from_buffer(self)) + GUARD_BEFORE

    def __del__(self):
        if pool is not None:  # It is None late in interpreter shutdown.
            pool._release(self.reserved)

    def __repr__(self):
        return f"<{self.size} bytes on device {self.device_id}>"

    def guards(self):
        """The start and size of the guard before the block, then of the guard after it."""
        return self.ptr - GUARD_BEFORE, GUARD_BEFORE, self.ptr + self.size, GUARD_AFTER
