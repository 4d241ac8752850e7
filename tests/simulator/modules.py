"""Assembles the stand-in's modules and puts them where `import cupy` finds them."""

import importlib.machinery
import sys
import types

import cupy as real_cupy
import numpy as np

from . import devices, errors, functions, solvers, sparse
from .arrays import ndarray
from .memory import MemoryPool, pool
from .raw import RawKernel, RawModule

CUDA_VERSION = 13000

# Real CuPy's modules, kept alive after they leave sys.modules.
_displaced = {}


def is_installed():
    """Whether `import cupy` gives the stand-in."""
    return getattr(sys.modules.get("cupy"), "ndarray", None) is ndarray


def install():
    """Replace CuPy for the rest of the process. A second call does nothing."""
    if is_installed():
        return
    for name in list(sys.modules):
        if name.partition(".")[0] in ("cupy", "cupyx"):
            _displaced[name] = sys.modules.pop(name)
    _add_cupy()
    _add_cuda()
    _add_cupyx()


def _add_module(name, *named, find=None, **members):
    """Register a module of the `named` objects and `members`. `find` supplies other members on first use."""
    module = types.ModuleType(name)
    module.__spec__ = importlib.machinery.ModuleSpec(name, None, is_package=True)
    module.__path__ = []
    vars(module).update({member.__name__: member for member in named}, **members)
    if find:
        module.__getattr__ = lambda member: vars(module).setdefault(member, find(member))
    sys.modules[name] = module
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, module)


def get_array_module(*args):
    on_device = any(isinstance(arg, (ndarray, sparse.spmatrix)) for arg in args)
    return sys.modules["cupy"] if on_device else np


def _is_available():
    return devices.get_device_count() > 0


def _add_cupy():
    _add_module(
        "cupy",
        *functions.WRITTEN_OUT,
        functions.ufunc,
        get_array_module,
        ndarray,
        RawKernel,
        RawModule,
        find=functions.find_function,
        __version__=real_cupy.__version__,
        asanyarray=functions.asarray,
        get_default_memory_pool=lambda: pool,
        is_available=_is_available,
    )
    _add_module("cupy.linalg", find=functions.find_linalg_function)


def _add_cuda():
    _add_module(
        "cupy.cuda",
        devices.Device,
        devices.Event,
        devices.Graph,
        devices.Stream,
        devices.get_current_stream,
        devices.get_elapsed_time,
        MemoryPool,
        get_device_id=devices.get_device,
        is_available=_is_available,
    )
    _add_module(
        "cupy.cuda.runtime",
        errors.CUDARuntimeError,
        deviceSynchronize=devices.synchronize,
        driverGetVersion=lambda: CUDA_VERSION,
        getDevice=devices.get_device,
        getDeviceCount=devices.get_device_count,
        getDeviceProperties=devices.get_device_properties,
        is_hip=False,
        memGetInfo=pool.memory_info,
        runtimeGetVersion=lambda: CUDA_VERSION,
        setDevice=devices.set_device,
        **{name: value for name, value in vars(real_cupy.cuda.runtime).items() if name.startswith("streamCaptureMode")},
    )
    _add_module("cupy.cuda.compiler", errors.CompileException)
    _add_module("cupy.cuda.driver", errors.CUDADriverError)
    _add_module("cupy.cuda.memory", errors.OutOfMemoryError, MemoryPool)


def _add_cupyx():
    _add_module("cupyx", functions.errstate)
    _add_module("cupyx.scipy")
    _add_module(
        "cupyx.scipy.sparse", *sparse.FORMATS.values(), sparse.spmatrix, sparse.issparse, isspmatrix=sparse.issparse
    )
    _add_module(
        "cupyx.scipy.sparse.linalg", solvers.LinearOperator, solvers.aslinearoperator, solvers.eigsh, solvers.lobpcg
    )
    _add_module("cupyx.scipy.spatial", solvers.KDTree)
