"""The exceptions that the library raises, and its warnings."""

import itertools
import sys
import traceback
import warnings
from types import FrameType
from typing import Any


class GraphError(ValueError):
    """The input is not a valid graph. The message names the faulty entry, or the file and line.

    Examples
    --------
    >>> from gpuspectral import as_graph
    >>> try:
    ...     as_graph([[0, -1], [-1, 0]])
    ... except GraphError as error:
    ...     print(str(error).split(";")[0])
    entry (0, 1): the weight -1 is negative
    """


class DeviceError(RuntimeError):
    """The requested GPU is missing, does not work, or is out of memory.

    Examples
    --------
    >>> from gpuspectral import Graph
    >>> graph = Graph.from_edges([0], [1])
    >>> try:
    ...     graph = graph.to("cuda:99")
    ... except DeviceError:
    ...     print("the graph stays on the", graph.device)
    the graph stays on the cpu
    """


class ShortfallError(RuntimeError):
    """A computation did not reach the requested accuracy or balance.

    This is the base class of `ConvergenceError` and `BalanceError`.

    Attributes
    ----------
    result : object or None
        The best result that the computation reached, if it has one.

    Examples
    --------
    >>> isinstance(BalanceError("the parts are too uneven"), ShortfallError)
    True
    """

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


class ConvergenceError(ShortfallError):
    """An eigensolver did not reach its tolerance.

    Attributes
    ----------
    result : object or None
        The best approximation that the solver reached, if the call has one to return.

    Examples
    --------
    >>> from gpuspectral import fiedler, gallery
    >>> try:
    ...     fiedler(gallery.grid(40, 30), method="lobpcg", max_iter=1)
    ... except ConvergenceError as error:
    ...     print(error.result.vector.shape)
    (1200,)
    """


class BalanceError(ShortfallError):
    """No partition was found that meets the requested balance.

    Attributes
    ----------
    result : object or None
        The best partition that was found, if there is one.

    Examples
    --------
    A star cannot be split into two connected halves.

    >>> from gpuspectral import Graph, partition
    >>> star = Graph.from_edges([0, 0, 0], [1, 2, 3])
    >>> try:
    ...     partition(star, 2, connected=True)
    ... except BalanceError as error:
    ...     print(error.result.imbalance)
    0.5
    """


def warn(message: str) -> None:
    """Issue a ``UserWarning`` that names the line which called the library."""
    warnings.warn(message, UserWarning, stacklevel=len(_list_own_frames()))


def name_called_function() -> str:
    """Return the name of the library function that the user's code called."""
    return _list_own_frames()[-1].f_code.co_qualname


def _list_own_frames() -> list[FrameType]:
    """List the stack frames from this one outwards, stopping at the first that is outside the library."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return list(
        itertools.takewhile(lambda frame: frame.f_globals.get("__name__", "").startswith("gpuspectral."), frames)
    )


def quote(text: object) -> str:
    """Put ``text`` in quotes for an error message, shortened to at most 60 characters."""
    return repr(text if len(text := str(text)) <= 60 else text[:57] + "...")


def find_line_number(data: bytes, position: int) -> int:
    return data.count(b"\n", 0, position) + 1
