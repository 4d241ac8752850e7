"""Runs the CUDA backend without a GPU. It is evidence about logic, never about speed.

`install()` puts a strict stand-in for CuPy in `sys.modules`. Its arrays live in host memory, and its `RawModule`
builds the real `.cu` text with g++ and runs it in shuffled block and thread order::

    install()
    import cupy

    with counting() as counts, memory_limit(2**20):
        float(cupy.asarray([1.0, 2.0]).sum())
    assert counts.host_reads == 1

    for source, name in requested_kernels():
        resources = compile_with_nvrtc(source, [name], "sm_90")[name]
        assert resources.spill_stores == 0

A launch raises `TypeError` for a wrong argument count, type or layout. It raises `KernelError` for a bad launch
shape, a divergent barrier, a write just outside an array, a bad index into a shared or local array, a misaligned or
wild access, a data race, and a replayed graph whose arrays were freed. Memory that nothing has written, and a read just
outside an array, give NaN or a huge integer.

Three checks cover what a small run in one fixed order would hide:

- Races. Two accesses to one byte of global or shared memory race if one writes, one is neither atomic nor volatile,
  and no `__syncthreads` or `__syncwarp` orders them. Shuffles, votes, fences and atomics order nothing. Threads of a
  block are also preempted before atomics and volatile stores, so that a check followed by a store gives wrong results.
  A large test that only counts can save time under `with without_race_detection():`.
- Stream order. Using an array on one stream raises `KernelError` unless its last use on another, even a read, is
  ordered before it: by a synchronization, a host read, an event, or the rules of the legacy default stream.
- 64-bit offsets. Under `with shifted_offsets(csr.offsets, 2**32):`, kernels see the matrix's entries at indices past
  2**32. The `csr` fixture in `tests/backends/conftest.py` does this for every test that takes it.

The stand-in is stricter than CuPy where CuPy is silently wrong: out-of-range indices, a grid of 0, `add.reduceat`,
NumPy functions on device arrays, and allocation during a capture all raise. It does not model `cupy.random`, CUB,
elementwise kernels, flushing denormals or fused multiply-adds. Blocks run one at a time, so a wrong use of atomics or
volatile accesses shows only if it also goes wrong within a block. The race detector does not watch `__device__`
variables, calls of `memcpy` and `memset`, or arrays that a kernel gets only as `const`. Kernels must take only scalars
and pointers, bring every thread to every barrier and every lane of a mask to its warp operation, and never wait on
another block.

Environment variables:

- `SIMULATOR_SEED`: another order of blocks and threads.
- `SIMULATOR_UCONTEXT=1`: the portable fibers that machines other than x86-64 use.
- `SIMULATOR_SANITIZE=1`: AddressSanitizer and UBSan in place of the race detector. They also catch reads outside an
  array, and abort::

      SIMULATOR_SANITIZE=1 LD_PRELOAD=$(g++ -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0 pytest -s
"""

from .counters import Counts, counting
from .devices import device_count
from .errors import KernelError
from .memory import memory_limit
from .modules import install, is_installed
from .nvrtc import KernelResources, compile_with_nvrtc
from .races import without_race_detection
from .raw import RawModule, requested_kernels
from .shifts import shifted_offsets

__all__ = [
    "Counts",
    "KernelError",
    "KernelResources",
    "RawModule",
    "compile_with_nvrtc",
    "counting",
    "device_count",
    "install",
    "is_installed",
    "memory_limit",
    "requested_kernels",
    "shifted_offsets",
    "without_race_detection",
]
