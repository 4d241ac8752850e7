"""Memory, failures and CUDA graphs."""

import contextlib
import functools
import gc
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

import cupy
import numpy as np

from gpuspectral.backends.costs import advise_on_cache
from gpuspectral.backends.cuda.launch import THREADS, Launch, launch, load_kernel, record_launches
from gpuspectral.core.csr import MAX_INT32, Array, Csr
from gpuspectral.core.solver_types import Operator
from gpuspectral.errors import DeviceError
from gpuspectral.results import is_from_callback
from gpuspectral.spelling import option

xp = cupy
# A level with up to this many vertices is solved densely. Launch latency would dominate the sparse kernels on it, and
# each level saved halves a W-cycle's launches.
DENSE_SIZE = 512
OLDEST_CUPY = "14.2.0"  # Older versions pass None to a kernel as garbage, or sort wrongly when memory is short.
# An operator keeps CUDA graphs for this many shapes of block: a full panel of vectors, and the last, smaller panel.
REPLAYS_KEPT = 2
# Longer vectors are reduced one by one, since CuPy's reduction along an axis uses only one thread block for each
# vector.
LONG_VECTOR = 4096
STAGED_BYTES = 1 << 20  # An upload of at most this size goes through CuPy's pinned memory, and so does not wait.
_FAILURES = (cupy.cuda.runtime.CUDARuntimeError, cupy.cuda.driver.CUDADriverError)


@contextlib.contextmanager
def activate(index: int) -> Iterator[None]:
    try:
        with cupy.cuda.Device(index):
            yield
    except Exception as error:
        if is_from_callback(error) or not (message := _explain_failure(error, index)):
            raise
        raise DeviceError(message) from error


def _explain_failure(error: Exception, index: int) -> str | None:
    """What to tell the user, if ``error`` is a failure of the GPU or its libraries."""
    # An error from CuPy's memory pool says how much was requested. One from a sort is a plain ``MemoryError``.
    if isinstance(error, MemoryError):
        return (
            f"cuda:{index} has too little memory. {str(error).rstrip('.')}. Free some, or use {option('device', 'cpu')}"
        )
    if isinstance(error, OSError):
        return advise_on_cache(error)
    return f"cuda:{index} failed: {_shorten(error)}" if _is_from_cuda(error) else None


def release_memory(index: int) -> None:
    """Give the pool's unused blocks back to the driver, if the GPU still answers."""
    gc.collect()
    with contextlib.suppress(*_FAILURES), cupy.cuda.Device(index):
        cupy.get_default_memory_pool().free_all_blocks()


def _is_from_cuda(error: Exception) -> bool:
    """Whether ``error`` comes from CUDA or CuPy.

    The driver, the compiler and each library have error types of their own, so this tests the type's module. A missing
    library raises an ``ImportError``.
    """
    return type(error).__module__.startswith(("cupy", "cuda")) or (
        isinstance(error, ImportError) and "cu" in str(error)
    )


def _shorten(error: Exception) -> str:
    return " ".join(str(error).split())[:300]


def probe(index: int | None) -> int:
    """Check that one of our kernels runs on GPU ``index``, or on the current GPU for None, and return its index."""
    if np.lib.NumpyVersion(cupy.__version__) < OLDEST_CUPY:
        raise DeviceError(f"CuPy {cupy.__version__} is too old; upgrade it to {OLDEST_CUPY} or later")
    count = count_devices()
    index = cupy.cuda.runtime.getDevice() if index is None else index
    if index >= count:
        raise DeviceError(f"there is no cuda:{index}: this machine has {count} GPU{'s' * (count != 1)}, counted from 0")
    _run_a_kernel(index)
    return index


@functools.cache
def _run_a_kernel(index: int) -> None:
    try:
        with activate(index):
            pointers, roots = cupy.arange(1, dtype=np.int32), cupy.empty(1, np.int32)
            launch(load_kernel("connectivity", "find_roots"), 1, 1, pointers, roots)
            roots.get()
    except DeviceError:
        raise
    except Exception as error:  # CuPy reports a missing or mismatched compiler in several ways
        advice = "reinstall the cuda12 or cuda13 extra"
        raise DeviceError(f"cuda:{index} cannot run a kernel ({_shorten(error)}); {advice}") from error


def describe(index: int) -> str:
    properties = cupy.cuda.runtime.getDeviceProperties(index)
    return f"{properties['name'].decode()}, {properties['totalGlobalMem'] / 2**30:.0f} GiB"


def list_versions() -> dict[str, str]:
    """The versions of CuPy and its CUDA runtime, and the newest CUDA that the driver supports."""
    numbers = {"cuda": cupy.cuda.runtime.runtimeGetVersion(), "driver's cuda": cupy.cuda.runtime.driverGetVersion()}
    return {"cupy": cupy.__version__} | {name: f"{n // 1000}.{n % 1000 // 10}" for name, n in numbers.items()}


def to_device(array: Array) -> Array:
    if not isinstance(array, np.ndarray) or array.nbytes <= STAGED_BYTES:
        return cupy.asarray(array)
    # ``asarray`` would pin up to twice the array's size, and keep it. ``set`` uses the driver's own small buffer.
    order: Literal["C", "F"] = "F" if array.flags.fnc else "C"
    host = np.asarray(array, array.dtype.newbyteorder("="), order)
    uploaded = cupy.empty(host.shape, host.dtype, order)
    uploaded.set(host)
    return uploaded


def widen(values: Array) -> Array:
    """Convert float32 to float64 exactly. CuPy's kernels read subnormals as 0, so those are rebuilt from their bits."""
    bits = cupy.ascontiguousarray(values).view(np.int32)
    subnormal = (bits & 0x7FFFFF) * cupy.where(bits < 0, -(2.0**-149), 2.0**-149)
    return cupy.where(bits & 0x7F800000 == 0, subnormal, values.astype(np.float64))


def to_host(array: Array) -> Array:
    return array.get()


def to_sparse(csr: Csr) -> Any:
    from cupyx.scipy import sparse

    if csr.n_entries > MAX_INT32:
        raise DeviceError(f"CuPy's sparse matrices hold at most {MAX_INT32:,} entries, not {csr.n_entries:,}")
    weights = cupy.ones(csr.n_entries) if csr.weights is None else csr.weights.copy()
    arrays = (weights, csr.neighbors.copy(), csr.offsets.astype(np.int32))
    return sparse.csr_matrix(arrays, shape=(csr.n_rows, csr.n_columns))


def map_tasks(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    return [function(item) for item in items]


def make_replayable(function: Operator) -> Operator:
    @functools.lru_cache(REPLAYS_KEPT)
    def replay_for(shape: tuple[int, ...], dtype: Any) -> _Replay:
        return _Replay(function, cupy.empty(shape, dtype))

    return lambda block: replay_for(block.shape, block.dtype)(block)


class CapturedLaunches:
    """A CUDA graph that replays the launches from ``record_launches``.

    Recording them first ensures that all compiling and allocating is over before the stream capture begins. The graph
    holds raw pointers, so this object also keeps the launches, which keep their arrays alive.
    """

    def __init__(self, launches: list[Launch]) -> None:
        self.launches, stream = launches, cupy.cuda.Stream(non_blocking=True)
        with stream:
            stream.begin_capture()
            try:
                for step, grid, arguments in launches:
                    step(grid, (THREADS,), arguments)
            finally:
                self.graph = stream.end_capture()

    def replay(self) -> None:
        self.graph.launch()  # This goes to the current stream, like all other work.


class _Replay:
    """An operator for blocks of one shape, as a CUDA graph."""

    def __init__(self, function: Operator, argument: Array) -> None:
        with record_launches() as launches:
            self.argument, self.result = argument, function(argument)
        self.captured = CapturedLaunches(launches)

    def __call__(self, block: Array) -> Array:
        self.argument[...] = block
        self.captured.replay()
        return self.result


def count_devices() -> int:
    """The number of GPUs. This creates no context on any."""
    try:
        return int(cupy.cuda.runtime.getDeviceCount())
    except Exception as error:
        raise DeviceError(f"CuPy cannot reach the GPU ({error}); does its CUDA version suit the driver?") from error


def set_current_device(index: int) -> None:
    """Otherwise ``activate`` would end by returning to GPU 0, which creates a context there."""
    try:
        cupy.cuda.Device(index).use()
    except _FAILURES as error:
        raise DeviceError(f"cuda:{index} cannot be used: {_shorten(error)}") from error
