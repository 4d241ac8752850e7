"""The cost model by which ``device="auto"`` decides whether a call repays starting a GPU and compiling for it."""

import contextlib
import dataclasses
import functools
import numbers
import os
from pathlib import Path

from gpuspectral import __version__

# Below this many stored entries, launches and transfers should outweigh a GPU's gain. An estimate, not a measurement.
GPU_WORTHWHILE_SIZE = 400_000
START_SECONDS = 1.0  # This estimates the time to import CuPy and create a context.
SECONDS_PER_MODULE = 0.085  # NVRTC takes this long to compile one module, such as one array operation.

_has_run: set[str] = set()  # the kinds of work that this process has given to a GPU


@dataclasses.dataclass(frozen=True)
class Work:
    """A kind of call, with its rough CPU time for each stored entry and the number of modules that a GPU compiles."""

    kind: str
    seconds_per_entry: float
    modules: int

    def scale_to(self, count: object, per: int = 1) -> "Work":
        """This work scaled to ``count`` results, such as eigenvectors, given that its time is for ``per`` results.

        It is never scaled down. An invalid ``count`` is ignored here, since the call itself reports it.
        """
        if not isinstance(count, numbers.Integral) or not per < int(count) < 2**31:
            return self
        return dataclasses.replace(self, seconds_per_entry=self.seconds_per_entry * int(count) / per)

    def is_worth_a_gpu(self, size: int) -> bool:
        """Whether the CPU would take longer on ``size`` entries than a GPU needs to start and compile its kernels."""
        spare_seconds = self.seconds_per_entry * size - (0 if _has_run else START_SECONDS)
        if size < GPU_WORTHWHILE_SIZE or spare_seconds < 0:
            return False
        return spare_seconds >= SECONDS_PER_MODULE * self.modules or self.is_compiled()

    def is_compiled(self) -> bool:
        """Whether a large call of this kind has run on a GPU. A small one compiles only some of the kernels."""
        return os.path.exists(self._locate_marker())

    def is_new(self) -> bool:
        """Whether a call of this kind is sure to load its kernels, and likely to compile them."""
        return self.kind not in _has_run and not self.is_compiled()

    def note_run(self, size: int) -> None:
        """Record that a call of this kind ran on a GPU. A large call also leaves a marker file for later processes."""
        _has_run.add(self.kind)
        if size >= GPU_WORTHWHILE_SIZE:
            with contextlib.suppress(OSError):
                self._locate_marker().touch()

    def _locate_marker(self) -> Path:
        """The path of the empty marker file. It lies among CuPy's kernels, so it is deleted or copied with them."""
        return find_cache_folder() / f"gpuspectral-{__version__}-cupy-{_read_cupy_version()}-{self.kind}"


# The times are rounded from the CPU's record in docs/performance.md.
ONE_PASS: Work = Work("one-pass", 2e-8, 20)  # such as a Laplacian, the components or a sweep
EIGENVECTORS: Work = Work("eigenvectors", 3e-7, 70)  # for one vector
PARTS: Work = Work("parts", 3e-8, 25)  # for one multilevel run
CLUSTERS: Work = Work("clusters", 9e-7, 95)  # for eight clusters
NEIGHBORS: Work = Work("neighbors", 3e-7, 50)
BATCHES: Work = Work("batches", 1e-6, 80)


@functools.cache
def _read_cupy_version() -> str:
    """CuPy's version, from package metadata. Importing CuPy is one of the costs that this module tries to avoid."""
    from importlib.metadata import distributions

    names = ("cupy-cuda13x", "cupy-cuda12x", "cupy")
    return next((found.version for name in names for found in distributions(name=name)), "none")


def find_cache_folder() -> Path:
    """Where CuPy keeps compiled kernels."""
    return Path(os.environ.get("CUPY_CACHE_DIR", os.path.expanduser("~/.cupy/kernel_cache")))


def advise_on_cache(error: OSError) -> str | None:
    """What to do about ``error``, if it comes from CuPy's cache folder or from one above it."""
    folder, path = find_cache_folder(), Path(str(error.filename))
    if not (path.is_relative_to(folder) or folder.is_relative_to(path)):
        return None
    return f"CuPy cannot keep its kernels in {folder} ({error.strerror}); set CUPY_CACHE_DIR to a writable folder"
