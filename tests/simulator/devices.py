"""Devices, streams, events and graphs. All work runs at once; `ordering.py` checks that streams would allow that."""

import contextlib
import itertools
import threading
import time

from . import ordering
from .counters import count
from .errors import CAPTURE_UNSUPPORTED, ILLEGAL_STATE, INVALID_DEVICE, CUDARuntimeError
from .memory import pool

_device_count = 1
_stream_handles = itertools.count(1)


@contextlib.contextmanager
def device_count(number):
    """Pretend that the machine has `number` devices. They share one memory pool."""
    global _device_count
    previous = _device_count
    _device_count = number
    try:
        yield
    finally:
        _device_count, current.device = previous, min(current.device, previous - 1)


def get_device_count():
    return _device_count


def get_device():
    return current.device


def set_device(device):
    if not 0 <= device < _device_count:
        raise CUDARuntimeError(INVALID_DEVICE)
    current.device = device


def get_device_properties(device):
    if not 0 <= device < _device_count:
        raise CUDARuntimeError(INVALID_DEVICE)
    return {
        "name": b"Simulated GPU",
        "major": 8,
        "minor": 0,
        "totalGlobalMem": pool.memory_info()[1],
        "multiProcessorCount": 4,
        "maxThreadsPerBlock": 1024,
        "maxThreadsPerMultiProcessor": 2048,
        "sharedMemPerBlock": 48 << 10,
        "l2CacheSize": 40 << 20,
        "warpSize": 32,
    }


def get_current_stream(device_id=-1):
    return current.streams.get(current.device if device_id == -1 else device_id, Stream.null)


def refuse_during_capture(what):
    """Only raw launches may be captured."""
    if current.streams and get_current_stream().is_capturing():
        error = CUDARuntimeError(CAPTURE_UNSUPPORTED)
        error.args = (f"{error}: {what} during a graph capture",)
        raise error


def synchronize():
    refuse_during_capture("synchronize")
    count(synchronizations=1)
    ordering.finish_all()


class Device:
    """`cupy.cuda.Device`."""

    compute_capability = "80"

    def __init__(self, device=None):
        self.id = current.device if device is None else int(device)

    def __int__(self):
        return self.id

    def __eq__(self, other):
        return isinstance(other, Device) and self.id == other.id

    def __repr__(self):
        return f"<CUDA Device {self.id}>"

    def __enter__(self):
        previous = current.device
        set_device(self.id)
        current.outer_devices.append(previous)
        return self

    def __exit__(self, *exception):
        current.device = current.outer_devices.pop()

    def use(self):
        set_device(self.id)
        return self

    def synchronize(self):
        synchronize()

    @property
    def mem_info(self):
        return pool.memory_info()

    @property
    def attributes(self):
        properties = get_device_properties(self.id)
        names = ("multiProcessorCount", "maxThreadsPerBlock", "maxThreadsPerMultiProcessor", "l2CacheSize", "warpSize")
        return {name[0].upper() + name[1:]: properties[name] for name in names}


class Stream:
    """`cupy.cuda.Stream`."""

    null: "Stream"
    done = True

    def __init__(self, null=False, non_blocking=False, ptds=False):
        self.ptr = ordering.LEGACY_HANDLE if null else next(_stream_handles)
        self.device_id = -1 if null else current.device
        self.is_non_blocking = non_blocking
        self._clock = ordering.legacy_clock if null else ordering.Clock()
        self._captured = None

    def __eq__(self, other):
        return isinstance(other, Stream) and self.ptr == other.ptr

    def __hash__(self):
        return self.ptr

    def __enter__(self):
        previous = get_current_stream()
        self.use()
        current.outer_streams.append((current.device, previous))
        return self

    def __exit__(self, *exception):
        device, stream = current.outer_streams.pop()
        current.streams[device] = stream

    def use(self):
        if self.device_id not in (-1, current.device):
            raise RuntimeError(f"This stream was not created on device {current.device}")
        current.streams[current.device] = self
        return self

    def synchronize(self):
        if self.is_capturing():
            raise CUDARuntimeError(CAPTURE_UNSUPPORTED)
        count(synchronizations=1)
        ordering.finish(self)

    def record(self, event=None):
        event = event or Event(disable_timing=True)
        event.record(self)
        return event

    def wait_event(self, event):
        if self.is_capturing():
            raise CUDARuntimeError(CAPTURE_UNSUPPORTED)
        self._clock.wait_for(event._clock)

    def is_capturing(self):
        return self._captured is not None

    def begin_capture(self, mode=None):
        if self.ptr == 0:
            raise RuntimeError("cannot capture on the default (legacy) stream")
        if self.is_capturing():
            raise CUDARuntimeError(ILLEGAL_STATE)
        self._captured = []

    def end_capture(self):
        if not self.is_capturing():
            raise CUDARuntimeError(ILLEGAL_STATE)
        graph = Graph(self._captured)
        self._captured = None
        return graph


class Graph:
    """`cupy.cuda.Graph`. Like the real one, it does not keep its arrays alive."""

    def __init__(self, launches):
        self._launches = launches

    def upload(self, stream=None):
        """Nothing needs uploading."""

    def launch(self, stream=None):
        stream = stream or get_current_stream()
        if stream.is_capturing():
            raise CUDARuntimeError(CAPTURE_UNSUPPORTED)
        count(graph_replays=1)
        for launch in self._launches:
            count(replayed_launches={launch.name: 1})
            launch.run(stream)


class Event:
    """`cupy.cuda.Event`."""

    done = True

    def __init__(self, block=False, disable_timing=False, interprocess=False):
        self._seconds = None
        self._clock = ordering.Clock()

    def record(self, stream=None):
        stream = stream or get_current_stream()
        if stream.is_capturing():
            raise CUDARuntimeError(CAPTURE_UNSUPPORTED)
        self._seconds = time.perf_counter()
        ordering.enqueue(stream, "record")
        self._clock = ordering.Clock(stream._clock)

    def synchronize(self):
        refuse_during_capture("synchronize")
        count(synchronizations=1)
        ordering.host_clock.wait_for(self._clock)


def get_elapsed_time(start_event, end_event):
    return 1000 * (end_event._seconds - start_event._seconds)


class _Current(threading.local):
    """Each thread has its own current device, and its own current stream on each device."""

    def __init__(self):
        self.device = 0
        self.streams = {}
        self.outer_devices = []
        self.outer_streams = []


current = _Current()
Stream.null = Stream(null=True)
