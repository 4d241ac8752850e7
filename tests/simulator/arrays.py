"""The stand-in's `ndarray`, and the rules by which NumPy operates on it."""

import math
import operator
import types
import weakref

import numpy as np

from .counters import count
from .cub import refuse_compiling_cub
from .devices import Device, current, get_current_stream, refuse_during_capture
from .memory import GUARD_BEFORE, POISON, Allocation
from .ordering import enqueue, finish

DLPACK_CUDA = 2
REFUSED_KEYWORDS = frozenset({"where", "initial", "mode", "stable", "descending"})

# The allocations that `__cuda_array_interface__` has described, by the address that it gave.
exported = weakref.WeakValueDictionary()


def allocate(shape, dtype, order="C"):
    """A device array whose contents the caller must set."""
    if dtype.kind not in "biufc" or dtype.char in "gG":
        raise ValueError(f"Unsupported dtype {dtype}")
    allocation = Allocation(math.prod(shape) * dtype.itemsize, current.device)
    # CuPy's pool hands out blocks that earlier work on the current stream may still be using.
    enqueue(get_current_stream(), "allocation", [allocation])
    return view_of(np.ndarray(shape, dtype, allocation, GUARD_BEFORE, order=order), allocation)


def view_of(values, allocation):
    array = object.__new__(ndarray)
    array._values = values
    array._allocation = allocation
    array._pointer = None
    return array


def poison(values):
    """Fill with what uninitialised memory holds."""
    values[...] = np.nan if values.dtype.kind in "fc" else np.array(POISON << 32 | POISON).astype(values.dtype)


def wrap(result):
    """Turn a NumPy result into device arrays: views stay views, and scalars become 0-d arrays."""
    if isinstance(result, np.ndarray):
        owner = result.base
        while isinstance(owner, np.ndarray):
            owner = owner.base
        if type(owner) is Allocation:
            return view_of(result, owner)
    elif isinstance(result, (tuple, list)):
        return tuple(map(wrap, result))
    elif result is None:
        return None
    else:
        result = np.asarray(result)
    array = allocate(result.shape, result.dtype, "F" if result.flags.fnc else "C")
    array._values[...] = result
    return array


def unwrap(value, operands):
    """Replace device arrays by their NumPy arrays, collecting them in `operands`."""
    kind = type(value)
    if kind is ndarray:
        operands.append(value)
        return value._values
    if kind is tuple or kind is list:
        return kind([unwrap(item, operands) for item in value])
    if isinstance(value, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>: a host array in a device operation")
    return value


def record_use(name, arrays, stream=None):
    """Queue work on `arrays`, which must be ordered after their last use."""
    enqueue(stream or get_current_stream(), name, [array._allocation for array in arrays if array._allocation.size])


def record_operation(name, operands=()):
    """Account for something that launches a kernel in real CuPy."""
    refuse_during_capture(name)
    touched = 0
    for operand in operands:
        if operand._allocation.device_id != current.device:
            raise ValueError(f"{name}: the array is on device {operand.device.id}, not the current {current.device}")
        touched += operand._values.nbytes
    record_use(name, operands)
    count(array_operations=1, array_operations_by_name={name: 1}, bytes_touched=touched)


def record_read(cause, n_bytes=8, times=1, *, of=(), stream=None):
    """Account for a copy to the host, `of` some arrays if they are known. The host waits for the stream."""
    refuse_during_capture(cause)
    record_use(cause, of, stream)
    finish(stream or get_current_stream())
    count(host_reads=times, host_reads_by_cause={cause: times}, bytes_read_to_host=times * n_bytes)


def record_upload(n_bytes):
    refuse_during_capture("upload")
    count(uploads=1, bytes_uploaded=n_bytes)


def apply(name, function, args, kwargs=None, *, may_view=False):
    """Run a NumPy function as a device operation. With `may_view`, it costs nothing if it returns a view."""
    operands = []
    args = unwrap(args, operands)
    if kwargs and not REFUSED_KEYWORDS.isdisjoint(kwargs) and name not in ("qr", "pad"):
        raise TypeError(f"{name}: CuPy does not take {sorted(REFUSED_KEYWORDS & set(kwargs))}")
    kwargs = {key: unwrap(value, operands) for key, value in kwargs.items()} if kwargs else {}
    refuse_compiling_cub(name, args, kwargs)
    if not may_view:
        record_operation(name, operands)
    with np.errstate(all="ignore"):
        values = function(*args, **kwargs)
    for operand in operands:
        if values is operand._values:
            return operand
    result = wrap(values)
    if may_view and type(result) is ndarray and operands and result._allocation is not operands[0]._allocation:
        record_operation(name, operands)
    return result


def refuse_sequences(name, operands):
    for operand in operands:
        if type(operand) in (list, tuple, range):
            raise TypeError(f"{name}: unsupported type {type(operand)}; a device array is needed")


def refuse_device_sizes(name, sizes):
    found = []
    unwrap(sizes, found)
    if found:
        raise TypeError(f"{name}: a size must be a host integer; convert it with int()")


def check_index(key):
    """Return the index as a tuple, and whether it holds arrays. A boolean mask costs a host read."""
    key = key if type(key) is tuple else (key,)
    advanced = False
    for part in key:
        if type(part) is ndarray:
            advanced = True
            if part._values.dtype.kind == "b":
                record_read("mask")
        elif isinstance(part, (list, tuple, range, np.ndarray)):
            raise TypeError("a host array or sequence as an index is a hidden upload")
    return key, advanced


def gather(values, key):
    return np.asarray(values[key], order="C")


def scatter(values, key, new):
    """Assign, but let the first of repeated indices win: on a GPU any may, and in NumPy the last does."""
    index = key[0] if len(key) == 1 else None
    if isinstance(index, np.ndarray) and index.dtype.kind in "iu" and index.ndim == np.ndim(new) == values.ndim == 1:
        values[index[::-1]] = new[::-1]
    else:
        values[key] = new


class ndarray:
    """`cupy.ndarray`. The operators and most methods are attached below."""

    __slots__ = ("__weakref__", "_allocation", "_pointer", "_values")
    __array_ufunc__ = None
    __hash__ = None

    def __init__(self, *args, **kwargs):
        raise TypeError("the stand-in makes arrays with cupy.empty")

    def __class_getitem__(cls, item):
        return cls

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`.")

    def __array_function__(self, *args):
        return NotImplemented

    def __repr__(self):
        return f"device {self._values!r}"

    def __len__(self):
        return len(self._values)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key):
        key, advanced = check_index(key)
        if advanced:
            return apply("getitem", gather, (self, key))
        return view_of(self._values[key if Ellipsis in key else (*key, ...)], self._allocation)

    def __setitem__(self, key, value):
        refuse_sequences("setitem", (value,))
        apply("setitem", scatter, (self, check_index(key)[0], value))

    def __reduce__(self):
        return wrap, (self.get(),)

    def _address(self):
        if self._pointer is None:
            self._pointer = self._values.ctypes.data if self._allocation.size else 0
        return self._pointer

    @property
    def data(self):
        return types.SimpleNamespace(ptr=self._address(), mem=self._allocation, device_id=self._allocation.device_id)

    @property
    def device(self):
        return Device(self._allocation.device_id)

    @property
    def flags(self):
        return Flags(self._values.flags.c_contiguous, self._values.flags.f_contiguous)

    @property
    def __cuda_array_interface__(self):
        exported[self._address()] = self._allocation
        return {
            "shape": self.shape,
            "typestr": self.dtype.str,
            "descr": self.dtype.descr,
            "data": (self._address(), False),
            "strides": None if self.flags.c_contiguous else self.strides,
            "stream": 1,
            "version": 3,
        }

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        """Not a real capsule: only the stand-in's `from_dlpack` can open it."""
        return types.SimpleNamespace(array=self[...])

    def __dlpack_device__(self):
        return DLPACK_CUDA, self._allocation.device_id

    def get(self, stream=None, order="C", out=None, blocking=True):
        record_read("get", self.nbytes, of=[self], stream=stream)
        if out is None:
            return np.array(self._values, order=order)
        _check_same_layout(self, out)
        out[...] = self._values
        return out

    def set(self, arr, stream=None):
        _check_same_layout(self, arr)
        if not self._values.flags.forc:
            raise RuntimeError("Cannot set to non-contiguous array")
        record_upload(self.nbytes)
        record_use("set", [self], stream)
        self._values[...] = arr

    def astype(self, dtype, order="K", copy=True):
        return apply("astype", np.ndarray.astype, (self, dtype, order), {"copy": copy}, may_view=True)

    def reshape(self, *shape, order="C"):
        refuse_device_sizes("reshape", shape)
        return apply("reshape", np.ndarray.reshape, (self, *shape), {"order": order}, may_view=True)

    def sort(self, axis=-1, kind=None):
        apply("sort", np.ndarray.sort, (self, axis, stable_kind(kind)))

    def argsort(self, axis=-1, kind=None):
        return apply("argsort", np.ndarray.argsort, (self, axis, stable_kind(kind)))

    def searchsorted(self, v, side="left", sorter=None):
        if not isinstance(v, (ndarray, int, float, complex)):
            raise NotImplementedError("Only python scalars or ndarrays are supported for v")
        return apply("searchsorted", np.searchsorted, (self, v, side, sorter))

    def nonzero(self):
        record_read("nonzero")
        return apply("nonzero", np.nonzero, (self,))

    def repeat(self, repeats, axis=None):
        if type(repeats) is ndarray:
            record_read("repeat", times=2)
        return apply("repeat", np.repeat, (self, repeats, axis))


class Flags:
    """CuPy has no `writeable` flag."""

    def __init__(self, c_contiguous, f_contiguous):
        self.c_contiguous = c_contiguous
        self.f_contiguous = f_contiguous
        self.forc = c_contiguous or f_contiguous

    def __getitem__(self, name):
        return vars(self)[name.lower()]


def stable_kind(kind):
    if kind not in (None, "stable"):
        raise ValueError("kind can only be None or 'stable'")
    return "stable"


def _check_same_layout(array, host):
    if not isinstance(host, np.ndarray):
        raise TypeError("Only numpy.ndarray can be copied to or from a cupy.ndarray")
    if host.dtype != array.dtype:
        raise TypeError(f"dtype mismatch: {host.dtype} on the host, {array.dtype} on the device")
    if host.shape != array.shape:
        raise ValueError(f"Shape mismatch: {host.shape} on the host, {array.shape} on the device")


def _method(name, may_view=False):
    function = getattr(np.ndarray, name)
    is_operator = name.startswith("__")

    def method(*args, **kwargs):
        if is_operator and not isinstance(args[-1], (ndarray, int, float, complex, np.generic, np.ndarray)):
            return NotImplemented
        if name in ("dot", "take"):
            refuse_sequences(name, args)
        return apply(name, function, args, kwargs, may_view=may_view)

    return method


def _reader(name, convert):
    def method(self, *args):
        record_read(name.strip("_"), self.nbytes, of=[self])
        return convert(self._values, *args)

    return method


def _attach_members():
    for name in ["shape", "dtype", "ndim", "size", "nbytes", "itemsize", "strides"]:
        setattr(ndarray, name, property(operator.attrgetter(f"_values.{name}")))
    for name in ["T", "mT", "real", "imag"]:
        setattr(ndarray, name, property(lambda self, name=name: wrap(getattr(self._values, name))))
    for name in ["view", "ravel", "transpose", "swapaxes", "squeeze", "diagonal", "conj"]:
        setattr(ndarray, name, _method(name, may_view=True))
    methods = "all any argmax argmin argpartition clip copy cumprod cumsum dot fill flatten max mean min partition"
    for name in f"{methods} prod round std sum take trace var __copy__".split():
        setattr(ndarray, name, _method(name))
    for name in ["lt", "le", "gt", "ge", "eq", "ne", "neg", "pos", "abs", "invert", "matmul", "rmatmul", "divmod"]:
        setattr(ndarray, f"__{name}__", _method(f"__{name}__"))
    for name in ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift"]:
        for prefix in ("", "r", "i"):
            setattr(ndarray, f"__{prefix}{name}__", _method(f"__{prefix}{name}__"))
    for name in [
        "item",
        "tolist",
        "tobytes",
        "__bool__",
        "__int__",
        "__float__",
        "__complex__",
        "__format__",
        "__str__",
    ]:
        setattr(ndarray, name, _reader(name, getattr(np.ndarray, name)))


_attach_members()
