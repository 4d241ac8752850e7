"""A child process for the native libraries, which may print, abort, hang or allocate without bound on a damaged file.

It stays alive after a small file, so that only the first one waits for it to start.
"""

import atexit
import contextlib
import functools
import importlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

from gpuspectral.errors import GraphError
from gpuspectral.formats.files import FREE_EXPANSION_BYTES, MAX_EXPANSION
from gpuspectral.formats.meshes.mesh import Mesh
from gpuspectral.formats.meshes.parsing import check_expansion

LIBRARY_BYTES = 512 * 2**20  # A library may allocate this much beyond the limit on the mesh's size.
MIN_TIMEOUT_SECONDS = 60.0
TIMEOUT_SECONDS_PER_BYTE = 5e-6
MAX_REUSE_BYTES = 2**20  # After a larger file the process ends, which returns its memory.


class _Worker:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.process: subprocess.Popen | None = None
        atexit.register(self.stop)

    def start(self) -> subprocess.Popen:
        if self.process is None or self.process.poll() is not None:
            self.stop()
            command = [sys.executable, "-P", "-c", f"import {__name__} as worker; worker.serve()"]
            environment = {
                **os.environ,
                "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
                "OPENBLAS_NUM_THREADS": "1",
            }
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            self.process = subprocess.Popen(command, env=environment, **pipes)  # type: ignore[call-overload]
        return self.process

    def stop(self) -> None:
        process, self.process = self.process, None
        if process is not None:
            with contextlib.suppress(BrokenPipeError), process:
                process.kill()


@functools.cache
def _get_worker(process_id: int) -> _Worker:
    """A forked child gets a worker of its own."""
    return _Worker()


def read_in_worker(module: str, path: Path, stored_size: int) -> Mesh:
    """Call ``read(path)`` of ``module`` in the worker, within limits that follow from the files' ``stored_size``."""
    worker, timeout = _get_worker(os.getpid()), MIN_TIMEOUT_SECONDS + TIMEOUT_SECONDS_PER_BYTE * stored_size
    with worker.lock:
        process, response = worker.start(), None
        assert process.stdin and process.stdout
        timer = threading.Timer(timeout, process.kill)
        try:
            timer.start()
            pickle.dump((module, path.absolute(), stored_size), process.stdin)
            process.stdin.flush()
            response = pickle.load(process.stdout)
        except (EOFError, pickle.UnpicklingError, BrokenPipeError):
            raise GraphError(
                f"its reader crashed or ran for over {timeout:.0f} s: the file is damaged, or unpacks to more than "
                f"{MAX_EXPANSION} times its size, which is the limit"
            ) from None
        finally:
            timer.cancel()
            if not isinstance(response, Mesh) or stored_size > MAX_REUSE_BYTES:
                worker.stop()
    if isinstance(response, Exception):
        raise response
    return response


def serve() -> None:
    """The worker's loop. It answers each request with a mesh or an exception, and ends when its parent does."""
    responses = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        pickle.dump(_respond(*pickle.load(sys.stdin.buffer)), responses, protocol=5)
        responses.flush()


def _respond(module: str, path: Path, stored_size: int) -> Mesh | Exception:
    try:
        read = importlib.import_module(module).read
    except (ImportError, OSError, AttributeError) as error:  # The last two come from a shared library that is missing.
        return ImportError(str(error))
    try:
        with _limit_memory(max(FREE_EXPANSION_BYTES, MAX_EXPANSION * stored_size) + LIBRARY_BYTES):
            mesh = read(path)
        arrays = [mesh.points, *(group.nodes for group in mesh.groups), *mesh.point_data.values()]
        check_expansion(sum(array.nbytes for array in [*arrays, *mesh.cell_data.values()]), stored_size)
        return mesh
    except MemoryError:
        return GraphError(f"the file unpacks to more than {MAX_EXPANSION} times its size, which is the limit")
    except Exception as error:
        return error if isinstance(error, GraphError) else GraphError(f"the file is damaged: {error}")


@contextlib.contextmanager
def _limit_memory(extra_bytes: int) -> Iterator[None]:
    """Let the process map at most ``extra_bytes`` more, and write no core file. Only Linux enforces this."""
    if sys.platform != "linux":
        yield
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    limit = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + extra_bytes
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_AS, (limit if soft == resource.RLIM_INFINITY else min(limit, soft), hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, (soft, hard))
