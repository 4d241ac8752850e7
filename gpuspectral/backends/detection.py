"""Whether a GPU can be used and, if not, why."""

import ctypes
import functools
import sys
from types import ModuleType

from gpuspectral.backends.costs import advise_on_cache
from gpuspectral.errors import DeviceError

INSTALL_ADVICE = "install the 'cuda13' extra (or 'cuda12' for a driver older than 580), as in: pip install '.[cuda13]'"
_NO_DEVICE = 100  # CUDA_ERROR_NO_DEVICE


@functools.cache
def absence() -> str | None:
    """Why this machine has no NVIDIA GPU, or None if it has one, working or not. Fast, and loads no CuPy."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "no NVIDIA driver is installed"
    return "the NVIDIA driver sees no GPU (is CUDA_VISIBLE_DEVICES empty?)" if driver.cuInit(0) == _NO_DEVICE else None


def find_working_gpu(index: int | None) -> int:
    """Check that GPU ``index``, or else the current one, runs a kernel. Return its index or raise ``DeviceError``."""
    return _import_runtime().probe(index)


def bind_to_gpu(local_rank: int) -> int:
    """Make the GPU for ``local_rank`` the current one, without touching any other, and return its index."""
    runtime = _import_runtime()
    runtime.set_current_device(index := local_rank % runtime.count_devices())
    return index


def _import_runtime() -> ModuleType:
    if reason := absence():
        raise DeviceError(f"no GPU can be used: {reason}. With an NVIDIA GPU and its driver, {INSTALL_ADVICE}")
    try:
        from gpuspectral.backends.cuda import runtime
    except Exception as error:  # A CuPy that does not suit NumPy, for one, raises other errors than ImportError.
        if isinstance(error, OSError) and (advice := advise_on_cache(error)):
            raise DeviceError(advice) from error
        cause = " ".join(str(error.__cause__ or error).split())  # CuPy wraps the cause in a long banner.
        raise DeviceError(f"there is an NVIDIA GPU, but CuPy does not load ({cause}); {INSTALL_ADVICE}") from error
    return runtime
