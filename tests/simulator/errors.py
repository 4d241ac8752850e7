"""The simulator's own exception, and CuPy's."""

import cupy as real_cupy

CompileException = real_cupy.cuda.compiler.CompileException
CUDARuntimeError = real_cupy.cuda.runtime.CUDARuntimeError
OutOfMemoryError = real_cupy.cuda.memory.OutOfMemoryError

INVALID_DEVICE = 101
ILLEGAL_STATE = 401
CAPTURE_UNSUPPORTED = 900


class KernelError(Exception):
    """A bug in a kernel or its launch. Not a RuntimeError, so that no fallback in the product can swallow it."""


class CUDADriverError(RuntimeError):
    """CuPy's class cannot be instantiated without a driver."""

    def __init__(self, status):
        super().__init__(f"CUDA driver error {status}")
        self.status = status
