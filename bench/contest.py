"""What a benchmark is made of: a job, its contenders, and the cases that they are run on."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gpuspectral as gs

OURS = "gpuspectral"
FROM_HOST = "gpuspectral, from host"
ON_CPU = "gpuspectral, on CPU"
CPU_ONLY, GPU_ONLY, ANYWHERE = ("cpu",), ("cuda",), ("cpu", "cuda")


class WrongAnswerError(Exception):
    """An answer failed the suite's own recomputation."""


class UnsuitedError(Exception):
    """A contender does not apply to an input."""


def require(condition: Any, complaint: str) -> None:
    if not bool(condition):
        raise WrongAnswerError(complaint)


@dataclass(frozen=True)
class Contender:
    name: str
    prepare: Callable[[Any], Callable[[], Any]]  # takes a Task and, untimed, returns the call to time
    needs: tuple[str, ...] = ()  # modules without which it is skipped
    devices: tuple[str, ...] = ANYWHERE  # the runs that it takes part in
    on_host: bool = False  # it computes on the CPU even in a GPU's run


@dataclass(frozen=True)
class Job:
    title: str
    method: str  # one or two sentences for the report
    contenders: tuple[Contender, ...]
    check: Callable[[Any, Any], dict]  # takes a Task and an answer; returns facts, or raises WrongAnswerError
    score: str = ""  # the name of the fact "scores", a list in which lower is better
    slack: tuple[float, float] | None = None  # how far, relative and absolute, a right score may be above the best
    race: bool = True  # only speed matters, so a peer is stopped once it is far behind another
    runs_in_process: bool = True  # Otherwise its threads cannot be limited, and it gets no serial fraction.
    burst: int = 1  # calls between synchronisations, for work so short that waiting for a GPU would show


@dataclass(frozen=True)
class Case:
    job: str
    family: str  # see ``inputs``
    n: int  # vertices, points or graphs asked of the generator
    k: int = 0  # eigenvectors, parts or clusters
    limit: float = 10.0  # seconds for one call
    only: tuple[str, ...] = ()  # the contenders, if not the usual ones

    @property
    def label(self) -> str:
        name = f"{self.family}:{self.n}" if self.n else self.family.removesuffix(".npz")
        return f"{name}, k={self.k}" if self.k else name

    def admits(self, contender: Contender, device: str) -> bool:
        wanted = contender.name in self.only if self.only else contender.name != ON_CPU
        return wanted and device in contender.devices


@functools.cache
def _load_compiled_loops() -> None:
    """A long call is timed only once, and should not include what the piece 'latency' measures."""
    mesh = gs.gallery.grid(50, 50)
    gs.partition(mesh, 4, device="cpu")
    gs.cluster(mesh, 3, device="cpu")
    gs.cluster(mesh, objective="modularity", device="cpu")


def ours(call: Callable[[Any, Any, str], Any], data: Callable[[Any, str], Any]) -> tuple[Contender, ...]:
    """The library's three entries. ``data(task, home)`` is the input, and ``call(task, input, device)`` is timed."""

    def entry(home: str | None, device: str | None) -> Callable:
        def prepare(task: Any) -> Callable[[], Any]:
            _load_compiled_loops()
            given = data(task, home or task.device)
            return lambda: call(task, given, device or task.device)

        return prepare

    return (
        Contender(OURS, entry(None, None)),
        Contender(FROM_HOST, entry("cpu", None), devices=GPU_ONLY),
        Contender(ON_CPU, entry("cpu", "cpu"), devices=GPU_ONLY, on_host=True),
    )
