"""The machine under test: its description, its clock, its memory, and the processes started on it."""

import contextlib
import ctypes
import importlib.metadata
import importlib.util
import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from gpuspectral.backends import detection

ROOT = Path(__file__).parents[1]
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
REHEARSAL = "BENCH_REHEARSAL"  # set in the environment, so that every child process sees it
PACKAGES = re.compile("numpy|scipy|pyarrow|pandas|pyamg|scikit-learn|networkx|pymetis|kaminpar|mtkahypar")
GPU_PACKAGES = re.compile("cupy.*|pylibraft.*|torch")


def is_installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def is_rehearsal() -> bool:
    return REHEARSAL in os.environ


def simulate_if_rehearsing() -> None:
    if is_rehearsal():
        from tests import simulator

        simulator.install()
        detection.absence = lambda: None


def child_environment(*folders: Path, **extra: str) -> dict[str, str]:
    """The environment in which a child imports this checkout, installed or not, and from ``folders``."""
    path = os.pathsep.join(filter(None, [str(ROOT), *map(str, folders), os.environ.get("PYTHONPATH")]))
    return {**os.environ, "PYTHONPATH": path, "PYTHONUNBUFFERED": "1", **extra}


def processor() -> str:
    return _system_field("/proc/cpuinfo", "model name") or platform.processor() or platform.machine()


def device_name(device: str) -> str:
    if device == "cpu":
        return processor()
    import cupy

    return cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()


def describe(device: str) -> dict:
    """The hardware, the versions and the commit."""
    installed = {package.name.lower(): package.version for package in importlib.metadata.distributions()}
    patterns = [PACKAGES] if device == "cpu" else [PACKAGES, GPU_PACKAGES]
    versions = {name: installed[name] for name in sorted(installed) if any(p.fullmatch(name) for p in patterns)}
    hardware = f"{processor()}, {CORES} cores"
    if device != "cpu":
        import cupy

        hardware = f"{device_name(device)}, {cupy.cuda.runtime.memGetInfo()[1] / 2**30:.0f} GiB; host {hardware}"
        versions["CUDA driver"] = str(cupy.cuda.runtime.driverGetVersion())
    return {"hardware": hardware, "versions": {"Python": platform.python_version(), **versions}, "commit": _commit()}


def _commit() -> str:
    def git(*arguments: str) -> str:
        return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, text=True, check=True).stdout.strip()

    try:
        changed = git("status", "--porcelain", "gpuspectral", "kernels")
        return git("rev-parse", "--short", "HEAD") + ("+changes" if changed else "")
    except (OSError, subprocess.CalledProcessError):
        return os.environ.get("BENCH_COMMIT", "unknown")


def synchronize(device: str) -> None:
    if device != "cpu":
        import cupy

        cupy.cuda.runtime.deviceSynchronize()


def release_memory(device: str) -> None:
    """Hand back what allocators have cached, so that one trial leaves no mark on the next."""
    with contextlib.suppress(OSError, AttributeError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
    if device != "cpu":
        import cupy

        cupy.get_default_memory_pool().free_all_blocks()
        if "torch" in sys.modules:
            sys.modules["torch"].cuda.empty_cache()


def peak_memory(device: str) -> contextlib.AbstractContextManager[dict]:
    """Yields a dict that gains ``peak_bytes``, the most added inside the block, where the system can tell."""
    return _resident_peak() if device == "cpu" else _pool_peak()


@contextlib.contextmanager
def _resident_peak() -> Iterator[dict]:
    def resident(field: str) -> int:
        return 1024 * int(_system_field("/proc/self/status", field).split()[0])

    found, before = {}, None
    with contextlib.suppress(OSError, IndexError):
        Path("/proc/self/clear_refs").write_text("5")  # restarts this process's high-water mark
        before = resident("VmHWM")
    yield found
    if before is not None:
        found["peak_bytes"] = max(resident("VmHWM") - before, 0)


@contextlib.contextmanager
def _pool_peak() -> Iterator[dict]:
    import cupy

    found = {"peak_bytes": 0}
    if is_rehearsal():  # the simulator has no memory hooks
        yield {}
        return

    class Tally(cupy.cuda.MemoryHook):
        name, live = "Tally", 0

        def malloc_postprocess(self, **event):
            self.live += event["mem_size"] if event["mem_ptr"] else 0
            found["peak_bytes"] = max(found["peak_bytes"], self.live)

        def free_postprocess(self, **event):
            self.live -= event["mem_size"]

    with Tally():
        yield found


def _system_field(path: str, name: str) -> str:
    with contextlib.suppress(OSError):
        if match := re.search(rf"^{name}\s*:\s*(.*)", Path(path).read_text(), re.MULTILINE):
            return match[1]
    return ""
