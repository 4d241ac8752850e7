"""The CPU and the GPUs as places for data, and moving arrays and records between them."""

import contextlib
import dataclasses
from typing import Any, TypeVar

import numpy as np

from gpuspectral.backends import cpu, detection
from gpuspectral.backends.protocol import Backend
from gpuspectral.core.arrays import is_device_array, is_instance
from gpuspectral.core.csr import Array, Csr, backend_of

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Device:
    """The CPU, or the GPU of the given index."""

    index: int | None = None

    def __str__(self) -> str:
        return "cpu" if self.index is None else f"cuda:{self.index}"

    @property
    def backend(self) -> Backend:
        if self.index is None:
            return cpu
        from gpuspectral.backends import cuda

        return cuda

    def activate(self) -> contextlib.AbstractContextManager[None]:
        """Make this the device that new arrays and launches go to. Its failures become ``DeviceError``."""
        return self.backend.activate(self.index or 0)

    def put(self, value: T) -> T:
        """``value`` with every array in it on this device. What is already here is not copied."""
        return _move(value, self)


CPU: Device = Device()


def device_of(array: Array) -> Device:
    return Device(array.device.id) if is_device_array(array) else CPU


def as_array(data: Any) -> Array:
    """``data`` as a NumPy array, or as a CuPy array if it is on a GPU. Copies only where it must."""
    if is_instance(data, "torch", "Tensor"):
        tensor = data.detach()
        if tensor.is_floating_point() and tensor.element_size() < 4:  # NumPy has no bfloat16
            tensor = tensor.float()
        return open_gpu(tensor.device.index).backend.xp.from_dlpack(tensor) if tensor.is_cuda else tensor.cpu().numpy()
    return data if is_device_array(data) else np.asarray(data)


def open_gpu(index: int | None = None) -> Device:
    """A GPU that has run a kernel: the current one, or that of ``index``. Raises ``DeviceError`` with the reason."""
    return Device(detection.find_working_gpu(index))


def _move(value: Any, device: Device) -> Any:
    """Move an array to ``device``, or recursively those in a dataclass, except in fields marked ``STAYS_PUT``."""
    if isinstance(value, np.ndarray) or is_device_array(value):
        origin = device_of(value)
        if origin == device:
            return value
        if device == CPU:
            return backend_of(value).to_host(value)
        with device.activate():
            return device.backend.to_device(value)
    if isinstance(value, Csr) and device_of(value.offsets) == device:
        return value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init and not f.metadata}
        changed = {name: new for name, old in fields.items() if (new := _move(old, device)) is not old}
        return dataclasses.replace(value, **changed) if changed else value
    return value
