"""`RawModule` and `RawKernel` on the emulator, checking everything that CuPy leaves unchecked."""

import math
import operator
import os
import struct
import weakref
import zlib
from dataclasses import dataclass

import numpy as np

from .arrays import ndarray
from .counters import count
from .devices import current, get_current_stream
from .errors import KernelError
from .ordering import enqueue
from .races import is_detecting, with_source_lines
from .shifts import Shift, current_shift
from .toolchain import launcher, load_kernel

SEED = int(os.environ.get("SIMULATOR_SEED", "1"))
MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)
MAX_THREADS = 1024
MAX_SHARED_BYTES = 48 << 10
PYTHON_SCALARS = {bool: np.bool_, int: np.int64, float: np.float64}

_requested = {}


def requested_kernels():
    """Every (source text, name expression) that this process has asked for, in order and without repeats."""
    return list(_requested)


@dataclass
class Launch:
    """One checked launch. It holds addresses, not arrays, just as a graph node does."""

    name: str
    kernel: "RawKernel"
    configuration: bytes
    arrays: list[bytes]  # Each is an `Array` of native/runtime.cpp.
    cells: bytes
    allocations: list[weakref.ref]
    bytes_touched: int
    shift: Shift | None  # It owns the shifted offsets that `cells` may point to.

    def run(self, stream):
        allocations = [reference() for reference in self.allocations]
        if any(allocation is None for allocation in allocations):
            raise KernelError(f"{self.name}: the graph uses an array that was freed after its capture")
        enqueue(stream, self.name, allocations)
        count(bytes_touched=self.bytes_touched)
        self.kernel._seed += 1  # Each launch has its own order, so that a result which depends on it does not repeat.
        checks = struct.pack("3Q", self.kernel._seed, is_detecting(), len(self.arrays)) + b"".join(self.arrays)
        if error := launcher()(self.configuration + checks + self.cells):
            raise KernelError(f"{self.name}: {with_source_lines(error.decode())}")


class RawKernel:
    """`cupy.RawKernel`."""

    max_threads_per_block = MAX_THREADS

    def __init__(self, code, name, options=(), backend="nvrtc"):
        if not isinstance(options, tuple):
            raise TypeError("options must be a tuple")
        self.code = code
        self.name = name
        self.options = options
        self._seed = SEED << 32 | zlib.crc32(name.encode())
        _requested[code, name] = None

    def compile(self, log_stream=None):
        return load_kernel(self.code, self.name, self.options, is_detecting())

    def __call__(self, grid, block, args, *, shared_mem=0, stream=None):
        launch = self._prepare(grid, block, args, shared_mem)
        count(kernel_launches={self.name: 1})
        stream = stream or get_current_stream()
        if stream.is_capturing():
            stream._captured.append(launch)
        else:
            launch.run(stream)

    def _prepare(self, grid, block, args, shared_mem):
        parameters, writable, thread, anchor = self.compile()
        grid = self._extent("grid", grid, MAX_GRID)
        block = self._extent("block", block, MAX_BLOCK)
        if math.prod(block) > MAX_THREADS or not 0 <= shared_mem <= MAX_SHARED_BYTES:
            raise KernelError(f"{self.name}: invalid launch: block {block} with {shared_mem} bytes of shared memory")
        if not isinstance(args, tuple):
            raise TypeError(f"{self.name}: the arguments must be a tuple")
        if len(args) != len(parameters):
            raise TypeError(f"{self.name} takes {len(parameters)} arguments, got {len(args)}")
        arrays = [argument for argument in args if type(argument) is ndarray]
        cells = list(map(self._cell, range(len(args)), args, parameters))
        if shift := current_shift():
            shift.apply(self.name, args, cells)
        return Launch(
            name=self.name,
            kernel=self,
            configuration=struct.pack("2Q6IQ", thread, anchor, *grid, *block, shared_mem),
            cells=b"".join(cells),
            arrays=[
                struct.pack("5Q", *argument._allocation.guards(), is_writable)
                for argument, is_writable in zip(args, writable)
                if type(argument) is ndarray
            ],
            allocations=[weakref.ref(array._allocation) for array in arrays if array.size],
            bytes_touched=sum(array.nbytes for array in arrays),
            shift=shift,
        )

    def _extent(self, what, extent, limits):
        if not isinstance(extent, tuple) or not 1 <= len(extent) <= 3:
            raise TypeError(f"{self.name}: the {what} must be a tuple of one to three integers")
        extent = (*map(operator.index, extent), 1, 1)[:3]
        if min(extent) < 1 or any(map(operator.gt, extent, limits)):
            raise KernelError(f"{self.name}: invalid launch: {what} {extent}")
        return extent

    def _cell(self, position, argument, parameter):
        """The 8 bytes that carry `argument`, once it matches the `parameter` code, such as "i4" or "*f8"."""
        if argument is None and parameter[0] == "*":
            return bytes(8)
        if type(argument) is ndarray:
            values = argument._values
            given = "*" + values.dtype.str[1:]
            if not values.flags.c_contiguous:
                raise TypeError(f"{self.name}: argument {position} is not C-contiguous")
            if argument._allocation.device_id != current.device:
                raise KernelError(f"{self.name}: argument {position} is not on the current device")
            cell = struct.pack("Q", argument._address())
        elif type(argument) in PYTHON_SCALARS or isinstance(argument, np.generic):
            scalar = PYTHON_SCALARS.get(type(argument), type(argument))(argument)
            given = scalar.dtype.str[1:]
            cell = scalar.tobytes().ljust(8, b"\0")
        else:
            raise TypeError(f"{self.name}: argument {position} has the unsupported type {type(argument)}")
        if given != parameter and not (parameter == "*v0" and given[0] == "*"):
            raise TypeError(f"{self.name}: argument {position} is {given}, but the kernel takes {parameter}")
        return cell


class RawModule:
    """`cupy.RawModule`. Each kernel is built when it is first asked for."""

    def __init__(self, *, code, options=(), backend="nvrtc", name_expressions=None):
        if not isinstance(options, tuple):
            raise TypeError("options must be a tuple")
        self.code = code
        self.options = options
        self.name_expressions = tuple(name_expressions or ())
        self._kernels = {name: RawKernel(code, name, options) for name in self.name_expressions}

    def compile(self, log_stream=None):
        for kernel in self._kernels.values():
            kernel.compile()

    def get_function(self, name):
        if name not in self._kernels:
            if 'extern "C"' not in self.code:
                raise KernelError(f'{name} is neither in name_expressions nor extern "C"')
            self._kernels[name] = RawKernel(self.code, name, self.options)
        kernel = self._kernels[name]
        kernel.compile()
        return kernel
