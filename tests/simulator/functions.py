"""The stand-in's array functions: NumPy's, held to CuPy's names, signatures and restrictions."""

import contextlib
import inspect
import threading

import cupy as real_cupy
import numpy as np

from . import arrays
from .arrays import apply, ndarray, record_read, refuse_device_sizes, refuse_sequences, wrap
from .devices import current, refuse_during_capture

HIDDEN_READS = {"nonzero": 1, "flatnonzero": 1, "argwhere": 1, "compress": 1, "extract": 1, "histogram": 1}
INSPECTORS = {"can_cast", "iscomplexobj", "isrealobj", "isscalar", "may_share_memory", "ndim", "result_type"}
INSPECTORS |= {"shape", "shares_memory", "size"}
SIZED = {"arange", "eye", "identity", "linspace", "ones", "tri", "tril_indices", "triu_indices", "zeros"}
TAKE_SEQUENCES = {"column_stack", "concatenate", "dstack", "einsum", "hstack", "stack", "vstack"}
VIEWS = {"ascontiguousarray", "asfortranarray", "atleast_1d", "atleast_2d", "broadcast_arrays", "broadcast_to"}
VIEWS |= {"diagonal", "expand_dims", "flip", "moveaxis", "ravel", "reshape", "split", "squeeze", "swapaxes"}
VIEWS |= {"real", "transpose"}
AT_DTYPES = {
    "add": {"i4", "i8", "u4", "u8", "f2", "f4", "f8"},
    "subtract": {"i4", "u4"},
    "maximum": {"i4", "i8", "u4", "u8", "f4", "f8"},
    "minimum": {"i4", "i8", "u4", "u8", "f4", "f8"},
}

_arrival_order = np.random.default_rng(0)


def array(obj, dtype=None, copy=True, order="K", ndmin=0, *, blocking=False):
    if type(obj) is not ndarray and hasattr(obj, "__cuda_array_interface__"):
        obj = _from_interface(obj.__cuda_array_interface__)
    if type(obj) is ndarray and obj._allocation.device_id != current.device:
        arrays.record_operation("peer copy")
        return wrap(np.array(obj._values, dtype, order=order, ndmin=ndmin))
    if type(obj) is ndarray or (type(obj) in (list, tuple) and obj and type(obj[0]) is ndarray):
        options = {"copy": copy or None, "order": order, "ndmin": ndmin}
        return apply("array", np.array, (obj, dtype), options, may_view=True)
    result = wrap(np.array(obj, dtype, order=order, ndmin=ndmin))
    arrays.record_upload(result.nbytes)
    return result


def asarray(a, dtype=None, order=None, *, blocking=False):
    return array(a, dtype, copy=False, order=order or "K")


def _from_interface(interface):
    address = interface["data"][0]
    allocation = arrays.exported[address]
    offset = address - allocation.guards()[0] if address else 0
    values = np.ndarray(interface["shape"], interface["typestr"], allocation, offset, interface.get("strides"))
    return arrays.view_of(values, allocation)


def from_dlpack(array, /, *, device=None, copy=None):
    if array.__dlpack_device__()[0] != arrays.DLPACK_CUDA:
        raise TypeError("CPU arrays cannot be directly imported to CuPy. Use `cupy.array(numpy.from_dlpack(input))`.")
    result = array.__dlpack__().array
    return result.copy() if copy else result


def asnumpy(a, stream=None, order="C", out=None, *, blocking=True):
    if hasattr(a, "__cuda_array_interface__"):
        return (a if type(a) is ndarray else asarray(a)).get(order=order, out=out)
    return np.asarray(a, order=order)


def empty(shape, dtype=float, order="C"):
    refuse_during_capture("allocation")
    refuse_device_sizes("empty", shape)
    result = arrays.allocate(tuple(map(int, shape)) if np.iterable(shape) else (int(shape),), np.dtype(dtype), order)
    arrays.poison(result._values)
    return result


def empty_like(prototype, dtype=None, order="K", shape=None):
    if order in "KA":
        order = "F" if prototype._values.flags.fnc else "C"
    return empty(prototype.shape if shape is None else shape, prototype.dtype if dtype is None else dtype, order)


def full(shape, fill_value, dtype=None, order="C"):
    refuse_device_sizes("full", shape)
    return apply("full", np.full, (shape, fill_value, dtype, order))


def sort(a, axis=-1, kind=None):
    return apply("sort", np.sort, (_device_array(a), axis, arrays.stable_kind(kind)))


def argsort(a, axis=-1, kind=None):
    return _device_array(a).argsort(axis, kind)


def lexsort(keys):
    return apply("lexsort", np.lexsort, (_device_array(keys),))


def repeat(a, repeats, axis=None):
    return _device_array(a).repeat(repeats, axis)


def where(condition, x=None, y=None):
    if x is None and y is None:
        return _device_array(condition).nonzero()
    refuse_sequences("where", (x, y))
    return apply("where", np.where, (_device_array(condition), x, y))


def unique(ar, return_index=False, return_inverse=False, return_counts=False):
    """`axis` is left out: in CuPy it is a Python loop."""
    record_read("unique", times=1 + bool(return_index) + bool(return_counts))
    return apply("unique", np.unique, (_device_array(ar), return_index, return_inverse, return_counts))


def bincount(x, weights=None, minlength=None):
    if _device_array(x).size == 0:
        return full(minlength or 0, 0, np.intp)
    record_read("bincount", times=2)

    def in_any_order(x, weights):
        order = slice(None) if weights is None else _arrival_order.permutation(len(x))
        return np.bincount(x[order], None if weights is None else weights[order], minlength or 0)

    return apply("bincount", in_any_order, (x, weights))


def searchsorted(a, v, side="left", sorter=None):
    return _device_array(a).searchsorted(v, side, sorter)


def _device_array(value):
    if type(value) is not ndarray:
        raise TypeError(f"a device array is needed, not {type(value)}")
    return value


WRITTEN_OUT = (argsort, array, asarray, asnumpy, bincount, empty, empty_like, from_dlpack, full, lexsort, repeat)
WRITTEN_OUT += (searchsorted, sort, unique, where)


class ufunc:
    """`cupy.ufunc`, with `at` and `outer`. `add.reduceat` is left out: CuPy's is badly wrong in float32."""

    def __init__(self, function):
        self._function = function
        self.__name__ = function.__name__

    def __call__(self, *args, **kwargs):
        refuse_sequences(self.__name__, args)
        return apply(self.__name__, self._function, args, kwargs)

    def outer(self, a, b):
        return apply(f"{self.__name__}.outer", self._function.outer, (_device_array(a), _device_array(b)))

    def at(self, a, indices, b):
        name = f"{self.__name__}.at"
        if self.__name__ not in AT_DTYPES:
            raise NotImplementedError(f"`cupy.{name}` is not supported")
        if _device_array(a).dtype.str[1:] not in AT_DTYPES[self.__name__]:
            raise TypeError(f"cupy.{name} does not support {a.dtype}")
        refuse_sequences(name, (b,))
        apply(name, self._at_in_any_order, (a, arrays.check_index(indices)[0], b))

    def _at_in_any_order(self, target, key, values):
        """Float atomics arrive in any order, so their sums do not repeat."""
        values = np.asarray(values).astype(target.dtype)
        index = key[0]
        by_rows = len(key) == np.ndim(index) == 1 and index.dtype.kind != "b" and values.ndim == target.ndim
        if target.dtype.kind == "f" and by_rows and len(values) == len(index):
            order = _arrival_order.permutation(len(index))
            key = (index[order],)
            values = values[order]
        self._function.at(target, key, values)

    def reduceat(self, *args, **kwargs):
        raise NotImplementedError(f"`cupy.{self.__name__}.reduceat` is missing or inaccurate")

    def accumulate(self, array, axis=0, dtype=None, out=None):
        if self.__name__ not in ("add", "multiply"):
            raise NotImplementedError(f"`cupy.{self.__name__}.accumulate` is not supported")
        return apply("accumulate", self._function.accumulate, (_device_array(array), axis, dtype), {"out": out})


def _held_to_signature(name, model, function):
    """Run `function` on the device, taking only the arguments that CuPy's `model` takes."""
    try:
        signature = inspect.signature(model)
    except (TypeError, ValueError):
        signature = None
    checked_calls = set()

    def device_function(*args, **kwargs):
        call = (len(args), *kwargs)
        if signature and call not in checked_calls:
            signature.bind(*args, **kwargs)
            checked_calls.add(call)
        if name in SIZED:
            refuse_device_sizes(name, args)
        elif name not in TAKE_SEQUENCES:
            refuse_sequences(name, args[:1])
        elif name != "einsum":
            for item in args[0]:
                _device_array(item)
        if name in HIDDEN_READS:
            record_read(name, times=HIDDEN_READS[name])
        return apply(name, function, args, kwargs, may_view=name in VIEWS)

    device_function.__name__ = name
    return device_function


def _missing(module, name):
    return AttributeError(f"the stand-in has no {module}.{name}: CuPy lacks it, or it is not modelled")


def find_function(name):
    """The stand-in for `cupy.<name>`."""
    if name.startswith("_") or not hasattr(real_cupy, name) or not hasattr(np, name):
        raise _missing("cupy", name)
    model = getattr(real_cupy, name)
    function = getattr(np, name)
    if model is function:
        return function
    if name in INSPECTORS:
        return lambda *args: function(*(arg._values if type(arg) is ndarray else arg for arg in args))
    if isinstance(function, np.ufunc):
        return ufunc(function)
    if isinstance(function, type) or not callable(function):
        raise _missing("cupy", name)
    return _held_to_signature(name, model, function)


class _ErrorState(threading.local):
    linalg = "ignore"


_error_state = _ErrorState()


@contextlib.contextmanager
def errstate(*, linalg=None):
    """`cupyx.errstate`."""
    if linalg not in (None, "ignore", "raise"):
        raise NotImplementedError(f"linalg={linalg!r}")
    previous = _error_state.linalg
    _error_state.linalg = linalg or previous
    try:
        yield
    finally:
        _error_state.linalg = previous


def _as_cusolver(name, function):
    """Failures give NaN unless `errstate` asks for a check, which reads the host. Factors come in Fortran order."""

    def solver(matrix, *args, **kwargs):
        if _error_state.linalg == "raise":
            record_read(f"linalg.{name}", 4)
        try:
            result = function(matrix, *args, **kwargs)
        except np.linalg.LinAlgError:
            if _error_state.linalg == "raise" or matrix.ndim < 2:
                raise
            identity = np.broadcast_to(np.eye(*matrix.shape[-2:], dtype=matrix.dtype), matrix.shape)
            result = function(identity, *args, **kwargs)
            for part in result if isinstance(result, tuple) else (result,):
                arrays.poison(part)
        if name in ("eigh", "qr") and isinstance(result, tuple):
            return tuple(np.asarray(part, order="F") for part in result)
        return result

    return solver


def find_linalg_function(name):
    """The stand-in for `cupy.linalg.<name>`."""
    if name.startswith("_") or not hasattr(real_cupy.linalg, name) or not hasattr(np.linalg, name):
        raise _missing("cupy.linalg", name)
    function = getattr(np.linalg, name)
    if isinstance(function, type):
        return function
    if name in ("cholesky", "eigh", "eigvalsh", "inv", "qr", "solve", "svd"):
        function = _as_cusolver(name, function)
    return _held_to_signature(name, getattr(real_cupy.linalg, name), function)
