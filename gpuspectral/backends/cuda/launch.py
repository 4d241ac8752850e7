"""The one kernel loader: compiling ``kernels/*.cu`` on first use, launching, and recording launches for replay."""

import contextlib
import functools
import importlib.resources
import re
import threading
from collections.abc import Iterator
from typing import Any

import cupy
import numpy as np

THREADS = 256
WARP = 32
# One warp takes at most this many entries of a row. That is enough to amortise the warp's set-up, and few enough to
# spread a hub's row over the whole GPU.
CHUNK = 1024
MAX_GRID_Y = 65_535
OPTIONS = ("--std=c++17",)
_HEADERS = ("common.cuh", "rows.cuh")  # These are put before every file, followed by the headers that it includes.
_INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)
_REAL = {"float32": "float", "float64": "double", "int32": "int", "int64": "long long"}

Launch = tuple[Any, tuple[int, ...], tuple[Any, ...]]
_local = threading.local()


def read_source(file: str, dtype: Any = np.float64, tile: int = 1) -> tuple[str, list[str]]:
    """Return the complete source of ``kernels/<file>.cu``, and the names of its kernels.

    The headers are pasted into the source, since CuPy's cache would not notice a change in an included file.
    """
    folder = importlib.resources.files("gpuspectral") / "kernels"
    own_text = (folder / f"{file}.cu").read_text(encoding="utf-8")
    headers = (*_HEADERS, *_INCLUDE.findall(own_text))
    texts = {name: (folder / name).read_text(encoding="utf-8") for name in headers}
    texts[f"{file}.cu"] = _INCLUDE.sub("", own_text)
    settings = f"typedef {_REAL[np.dtype(dtype).name]} Real;\n"
    settings += f"constexpr int TILE = {tile}, THREADS = {THREADS}, CHUNK = {CHUNK};\n"
    source = settings + "".join(f'#line 1 "{name}"\n{text}' for name, text in texts.items())
    return source, re.findall(r"^__global__ void (\w+)", source, re.MULTILINE)


@functools.cache
def _load_module(file: str, dtype: Any, tile: int) -> Any:
    source, names = read_source(file, dtype, tile)
    return cupy.RawModule(code=source, options=OPTIONS, name_expressions=names)


@functools.cache
def load_kernel(file: str, name: str, dtype: Any = np.float64, tile: int = 1) -> Any:
    return _load_module(file, np.dtype(dtype), tile).get_function(name)


def count_blocks(threads: int) -> int:
    return -(-threads // THREADS)


def shape_tile_grid(tiles: int) -> tuple[int, int]:
    """The extents along y and z of a grid that has at least ``tiles`` blocks in those two dimensions."""
    layers = -(-tiles // MAX_GRID_Y)
    return -(-tiles // layers), layers


def launch(function: Any, threads: int, *arguments: Any, tiles: int = 1) -> None:
    """Run the kernel ``function`` on at least ``threads`` threads for each of ``tiles`` tiles.

    Scalar arguments must be Python's ``int`` or ``float``, not NumPy's. Inside ``record_launches``, the launch is only
    recorded.
    """
    if threads and tiles:
        grid, tape = (count_blocks(threads), *shape_tile_grid(tiles)), getattr(_local, "tape", None)
        if tape is None:
            function(grid, (THREADS,), arguments)
        else:
            tape.append((function, grid, arguments))


@contextlib.contextmanager
def record_launches() -> Iterator[list[Launch]]:
    """Collect this thread's launches, and do not run them. The list keeps their arrays alive."""
    _local.tape = []
    try:
        yield _local.tape
    finally:
        _local.tape = None
