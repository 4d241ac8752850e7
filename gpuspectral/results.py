"""What result records and progress reports have in common."""

import contextlib
import contextvars
import dataclasses
import time
import traceback
from collections.abc import Callable, Iterator
from typing import Any

# After this long without a report, a step that is still working advances the current stage by this fraction.
SILENT_SECONDS, CREEP = 0.7, 0.015


class Result:
    """Base of the frozen dataclasses that calls return. Its ``repr`` is one line: arrays show only their shape."""

    def __repr__(self) -> str:
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        return f"{type(self).__name__}({', '.join(f'{f.name}={_abbreviate(getattr(self, f.name))}' for f in fields)})"


def _abbreviate(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    if getattr(value, "ndim", 0):
        return f"<{'x'.join(map(str, value.shape))} {value.dtype}>"
    return f"<{len(value)} items>" if isinstance(value, tuple) else repr(value)


@dataclasses.dataclass(frozen=True, repr=False)
class Progress(Result):
    """What a ``progress=`` callback receives.

    Attributes
    ----------
    stage : str
        What the call is doing, such as ``"coarsening"`` or ``"compiling"``.
    fraction : float
        Roughly how much of this stage is done, from 0 to 1.

    Examples
    --------
    >>> import gpuspectral as gs
    >>> reports = []
    >>> _ = gs.partition(gs.gallery.grid(8, 8), 4, progress=reports.append)
    >>> Progress("coarsening", 0) in reports
    True
    """

    stage: str
    fraction: float


ProgressCallback = Callable[[Progress], None] | None


def report(progress: ProgressCallback, stage: str, fraction: float) -> None:
    if progress is not None:
        latest = Progress(stage, min(max(float(fraction), 0.0), 1.0))
        if (listener := _listener.get()) and latest != listener.latest:
            listener.latest, listener.heard_at = latest, time.monotonic()
        progress(latest)


def is_from_callback(error: Exception) -> bool:
    """Whether the user's progress callback raised ``error``."""
    return any(frame.f_code is report.__code__ for frame, _ in traceback.walk_tb(error.__traceback__))


@dataclasses.dataclass
class _Listener:
    """The callback of the running call, through which steps that have no ``progress`` argument can reach it."""

    progress: ProgressCallback
    latest: Progress
    heard_at: float
    knows_of_compiling: bool = False


_listener: contextvars.ContextVar[_Listener | None] = contextvars.ContextVar("listener", default=None)


@contextlib.contextmanager
def report_to(progress: ProgressCallback) -> Iterator[None]:
    """Within this block, ``announce_compiling`` and ``report_activity`` go to ``progress``. The outermost counts."""
    own = None if progress is None else _Listener(progress, Progress("preparing", 0), time.monotonic())
    token = _listener.set(_listener.get() or own)
    try:
        yield
    finally:
        _listener.reset(token)


def announce_compiling() -> None:
    """Report the stage ``"compiling"``, once in a call."""
    if (listener := _listener.get()) and not listener.knows_of_compiling:
        listener.knows_of_compiling, resumed = True, listener.latest
        report(listener.progress, "compiling", 0)
        listener.latest = resumed


def report_activity() -> None:
    """A step that runs until it converges cannot say how far it is. So after a silence, its stage advances a little."""
    if (listener := _listener.get()) and time.monotonic() - listener.heard_at > SILENT_SECONDS:
        listener.heard_at = time.monotonic()
        report(listener.progress, listener.latest.stage, creep(listener.latest.fraction))


def creep(fraction: float) -> float:
    """A slightly larger fraction, which never reaches 1."""
    return fraction + min(CREEP, (1 - fraction) / 10)
