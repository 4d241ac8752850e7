"""Memory and libraries on the host."""

import contextlib
from typing import Any

import numpy as np

from gpuspectral.backends.cpu.matrices import as_scipy
from gpuspectral.core.csr import Array, Csr
from gpuspectral.core.solver_types import Operator
from gpuspectral.core.threads import map_in_parallel

xp = np
map_tasks = map_in_parallel
# A dense eigensolve on this many vertices takes about as long as building and visiting one more level.
DENSE_SIZE = 120
LONG_VECTOR = 4096  # With longer vectors, the temporary arrays for a whole block would not fit in cache.


def activate(index: int) -> contextlib.AbstractContextManager[None]:
    return contextlib.nullcontext()


def to_device(array: Array) -> Array:
    return np.asarray(array)


def to_host(array: Array) -> Array:
    return np.asarray(array)


def widen(values: Array) -> Array:
    return values.astype(np.float64)


def to_sparse(csr: Csr) -> Any:
    return as_scipy(csr).astype(np.float64, copy=True)


def make_replayable(function: Operator) -> Operator:
    return function
