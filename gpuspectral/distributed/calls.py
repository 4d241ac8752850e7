"""The wrapper around a collective call, which compares the ranks' options, picks devices and shares errors."""

import contextlib
import dataclasses
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from gpuspectral.backends import detection
from gpuspectral.backends.costs import Work
from gpuspectral.backends.devices import CPU, open_gpu
from gpuspectral.backends.dispatch import choose_device
from gpuspectral.backends.mpi.communicator import Communicator
from gpuspectral.core.threads import limit_threads, serialize_blas
from gpuspectral.distributed.layouts import Layouts
from gpuspectral.errors import DeviceError, ShortfallError, warn
from gpuspectral.graphs.relocation import Relocation
from gpuspectral.graphs.structure import MOST_SHARED_COMPONENTS
from gpuspectral.graphs.validation import check_numbers
from gpuspectral.results import Result
from gpuspectral.spelling import option

ROW_ARGUMENTS = ("labels", "x")  # These arguments have a row for each of a rank's own vertices.
# These fields of results have a row for each of a rank's own vertices.
ROW_FIELDS = ("labels", "mask", "vector", "vectors")
# These functions find worse cuts if many neighbours lie on different ranks, so the vertices are redistributed first.
MOVING_VERTICES = ("partition", "refine")
METHODS = ("auto", "multilevel", "power")  # The other solvers are those of libraries that need the whole matrix.


@contextlib.contextmanager
def work_together(ranks: Communicator) -> Iterator[None]:
    """Within this block, an error on one rank is raised on all, and ranks that share cores divide them."""
    with ranks.fail_together(), limit_threads(ranks.n_threads), serialize_blas():
        yield


def check_agreement(ranks: Communicator, options: Mapping[str, Any]) -> None:
    """Raise ``ValueError`` on all ranks unless each option has the same ``repr`` on all of them."""
    described = {name: repr(value.tolist() if hasattr(value, "tolist") else value) for name, value in options.items()}
    first, *others = ranks.gather_objects(described)
    for rank, other in enumerate(others, 1):
        for name in first:
            if other.get(name) != first[name]:
                raise ValueError(
                    f"{name} must be the same on all ranks, but is {first[name][:80]} on rank 0 "
                    f"and {str(other.get(name))[:80]} on rank {rank}"
                )


def run_call(
    layouts: Layouts,
    function: Callable[..., Any],
    work: Work,
    returns_rows: bool,
    arguments: tuple[Any, ...],
    options: dict[str, Any],
) -> Any:
    """Call the library's ``function`` on a distributed graph, on all ranks together.

    The vertices may be redistributed for the computation. Arrays in the arguments and in the result still have a row
    for each vertex that the caller's graph has on this rank. ``returns_rows`` says whether a result that is a bare
    array is such an array.
    """
    ranks, share = layouts.ranks, layouts.share
    with work_together(ranks):
        bound = inspect.signature(function).bind(None, *arguments, **options)
        bound.apply_defaults()
        given = {name: value for name, value in bound.arguments.items() if name != "graph"}
        shared = {
            name: value for name, value in given.items() if name not in (*ROW_ARGUMENTS, "progress", "device", "fixed")
        }
        check_agreement(ranks, {"the function": function.__name__} | shared)
        _refuse_what_needs_one_process(function.__name__, given)
        given["device"] = _choose_device(ranks, given["device"], share.csr.all_entries // ranks.size, work)
        for name in given.keys() & ROW_ARGUMENTS:
            given[name] = _check_rows(ranks, given[name], name, share.n_vertices)
        relocation = layouts.find_compact(given["device"]) if function.__name__ in MOVING_VERTICES else layouts.in_order
        for name in given.keys() & ROW_ARGUMENTS:
            given[name] = given[name] if relocation is None else relocation.send(given[name])

        def bring_back(result: Any) -> Any:
            return result if relocation is None else _bring_back(result, relocation, returns_rows)

        try:
            return bring_back(function(share if relocation is None else relocation.graph, **given))
        # All ranks decide this from the same global figure, so all of them reach this handler and may communicate.
        except ShortfallError as error:
            error.result = bring_back(error.result)
            raise


def _check_rows(ranks: Communicator, data: Any, name: str, n: int) -> np.ndarray:
    """Check that ``data`` has a row for each of this rank's ``n`` vertices, and return it as a host array.

    The result has the same type and number of columns on all ranks, including those that have no rows.
    """
    rows = CPU.put(check_numbers(data, name))
    if rows.dtype.kind not in "biuf" or rows.shape[:1] != (n,):
        raise ValueError(
            f"{name} must be numbers for the {n} vertices of rank {ranks.rank}, not {rows.dtype} of shape {rows.shape}"
        )
    shapes, types = zip(*filter(None, ranks.gather_objects(n and (rows.shape[1:], rows.dtype))))
    if len(set(shapes)) > 1:
        raise ValueError(f"{name} must have the same number of columns on all ranks")
    return rows.reshape(n, *shapes[0]).astype(np.result_type(*types), copy=False)


def _refuse_what_needs_one_process(name: str, given: Mapping[str, Any]) -> None:
    refused = {
        "fixed": given.get("fixed") is not None,
        "connected": given.get("connected"),
        "a nested k": isinstance(given.get("k"), tuple | list),
        f"method={given.get('method')!r}": given.get("method", "auto") not in METHODS,
    }
    for what, is_given in refused.items():
        if is_given:
            raise ValueError(f"{name} does not take {what} with a DistributedGraph")
    count = given.get("dimensions", given.get("k") if name == "eigenpairs" else None)
    if isinstance(count, int | np.integer) and count >= MOST_SHARED_COMPONENTS:
        raise ValueError(
            f"{name} gives fewer than {MOST_SHARED_COMPONENTS} eigenvectors of a DistributedGraph, not {count}"
        )


def _choose_device(ranks: Communicator, request: str, size: int, work: Work) -> str:
    """This rank's device. Either all ranks use GPUs or none does.

    Small levels are copied to every rank, and all ranks must compute the same bits from them.
    """
    device, failure = CPU, None
    if request == "cuda" or (request == "auto" and work.is_worth_a_gpu(size) and not detection.absence()):
        try:
            device = open_gpu(detection.bind_to_gpu(ranks.rank_on_node))
        except DeviceError as error:
            if request == "cuda":
                raise
            failure = f"rank {ranks.rank} cannot use its GPU: {error}"
    elif request != "auto":
        if match := re.fullmatch(r"cuda:(\d+)", str(request)):  # If there is no such GPU, ``choose_device`` says so.
            detection.bind_to_gpu(int(match[1]))
        device = choose_device(request, CPU, size)
    if ranks.all(device != CPU):
        return str(device)
    if not ranks.all(request == "auto" or device == CPU):
        raise ValueError(f"{option('device')} must be a GPU on all ranks or on none")
    if failures := list(filter(None, ranks.gather_objects(failure))):
        warn(f"{failures[0]}. All ranks run on the CPU instead")
    return "cpu"


def _bring_back(result: Any, relocation: Relocation, returns_rows: bool) -> Any:
    """Move the per-vertex arrays of ``result`` from the layout of ``relocation`` back to the caller's."""
    if not isinstance(result, Result):
        return relocation.bring_back(result) if returns_rows else result
    fields = {name: relocation.bring_back(getattr(result, name)) for name in ROW_FIELDS if hasattr(result, name)}
    if hasattr(result, "profile"):  # A sweep's profile has no entry for the last vertex, so it is padded for the move.
        is_last = relocation.is_gathered or relocation.homes.ranks.rank == relocation.homes.ranks.size - 1
        profile = relocation.bring_back(np.append(result.profile, [0.0] * is_last))
        fields["profile"] = profile[relocation.homes.ids < relocation.homes.starts[-1] - 1]
    return dataclasses.replace(result, **fields)  # type: ignore[type-var]
