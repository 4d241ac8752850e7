"""Choosing a device, running on it, and bringing results back to where the input lived."""

import re
import warnings
from collections.abc import Callable
from typing import TypeVar

from gpuspectral.backends import detection
from gpuspectral.backends.costs import EIGENVECTORS, Work
from gpuspectral.backends.devices import CPU, Device, open_gpu
from gpuspectral.errors import DeviceError, ShortfallError
from gpuspectral.results import ProgressCallback, announce_compiling, is_from_callback, report_to
from gpuspectral.spelling import option

T = TypeVar("T")


def choose_device(request: str, home: Device, size: int, work: Work = EIGENVECTORS) -> Device:
    """The device that ``request`` selects for ``size`` entries of data, which now live on ``home``.

    A caller that only places data on a device, and does not know what will be computed, leaves ``work`` at its default.
    """
    match = re.fullmatch(r"auto|cpu|cuda(?::(\d+))?", str(request))
    if match is None:
        raise ValueError(f"{option('device')} must be 'auto', 'cpu', 'cuda' or 'cuda:N', not {request!r}")
    if match[0] == "cpu":
        return CPU
    if match[0] != "auto":
        return open_gpu(home.index if match[1] is None else int(match[1]))
    if home != CPU or not work.is_worth_a_gpu(size):
        return home
    try:
        return CPU if detection.absence() else open_gpu()
    except DeviceError as error:
        _say_falling_back(str(error))
        return CPU


def dispatch(
    compute: Callable[[Device], T], request: str, home: Device, size: int, work: Work, progress: ProgressCallback = None
) -> T:
    """Run ``compute`` on the chosen device, and return its result on ``home``.

    Under ``"auto"``, if the data is on the host and the GPU fails, the call is repeated on the CPU, with a warning.
    """
    device = choose_device(request, home, size, work)
    with report_to(progress):
        try:
            return _run_on(device, compute, home, size, work)
        except ShortfallError:
            raise
        except Exception as error:
            if request != "auto" or home != CPU or device.index is None or is_from_callback(error):
                raise
            is_the_devices = isinstance(error, DeviceError)
            cause = str(error) if is_the_devices else f"{device} failed: {type(error).__name__}: {error}"
        from gpuspectral.backends.cuda.runtime import release_memory

        release_memory(device.index)  # The traceback held the arrays until here.
        if is_the_devices:
            _say_falling_back(cause)
        result = _run_on(CPU, compute, home, size, work)
        if not is_the_devices:  # Only now is it known that the input was not to blame.
            _say_falling_back(cause)
        return result


def _run_on(device: Device, compute: Callable[[Device], T], home: Device, size: int, work: Work) -> T:
    """Run ``compute`` on ``device``, and move its result to ``home``, even one that a ``ShortfallError`` carries."""
    if device != CPU and work.is_new():
        announce_compiling()
    try:
        with device.activate():
            result = home.put(compute(device))
    except ShortfallError as error:
        error.result = home.put(error.result)
        raise
    if device != CPU:
        work.note_run(size)
    return result


def _say_falling_back(cause: str) -> None:
    warnings.warn(f"running on the CPU: {cause}", UserWarning, stacklevel=2)
