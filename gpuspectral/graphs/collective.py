"""The decorator that lets a public function take a ``DistributedGraph``."""

import functools
from collections.abc import Callable
from typing import Any, cast

from gpuspectral.backends.costs import Work
from gpuspectral.core.arrays import is_instance
from gpuspectral.core.csr import Function

COLLECTIVE_CALLS = "partition, refine, evaluate, fiedler, eigenpairs, embed, bisect and quadratic_form"


def is_distributed(graph: Any) -> bool:
    return is_instance(graph, "gpuspectral.distributed.graph", "DistributedGraph")


def collective(work: Work, returns_rows: bool = True) -> Callable[[Function], Function]:
    """Make a function run on every rank's share when it is given a ``DistributedGraph``. See ``distributed/calls.py``.

    ``work`` estimates the cost of the call, for choosing a device. ``returns_rows`` says whether a result that is a
    plain array has a row for each vertex.
    """

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def call(graph: Any, *arguments: Any, **options: Any) -> Any:
            if is_distributed(graph):
                return graph.run_collectively(function, work, returns_rows, arguments, options)
            return function(graph, *arguments, **options)

        return cast(Function, call)

    return decorate
