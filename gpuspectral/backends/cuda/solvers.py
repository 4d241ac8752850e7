"""CuPy's eigensolvers. They are imported late, since they load cuBLAS and cuSPARSE."""

import traceback

import cupy
import numpy as np

from gpuspectral.core.arrays import as_linear_operator
from gpuspectral.core.csr import Array, Csr
from gpuspectral.core.solver_types import Operator, choose_lanczos_basis_size


def library_lanczos(operator: Operator, start: Array, count: int, tolerance: float, restarts: int) -> Array:
    from cupyx.scipy.sparse import linalg

    n = len(start)
    matrix, size = as_linear_operator(linalg, cupy, operator, n), choose_lanczos_basis_size(n, count)
    # CuPy's ``maxiter`` counts products, not restarts. CuPy 14.2 also overwrites ``v0``, so it gets a copy.
    products = restarts * size // 2
    try:
        return linalg.eigsh(matrix, count, which="LA", v0=start.copy(), ncv=size, tol=tolerance, maxiter=products)[1].T
    except (ValueError, RuntimeError) as error:
        if not _is_breakdown(error):
            raise
        return cupy.empty((0, n))


def library_lobpcg(
    operator: Operator, preconditioner: Operator, start: Array, tolerance: float, iterations: int
) -> Array:
    from cupyx.scipy.sparse import linalg

    matrix, inverse = (as_linear_operator(linalg, cupy, f, start.shape[1]) for f in (operator, preconditioner))
    try:
        return linalg.lobpcg(matrix, start.T.copy(), M=inverse, tol=tolerance, maxiter=iterations, largest=False)[1].T
    except ValueError as error:
        if not _is_breakdown(error):
            raise
        return start[:0]


def _is_breakdown(error: Exception) -> bool:
    """Whether ``error`` means that the solver's basis lost rank, as happens on a complete graph.

    The type must match exactly, since CUDA's own errors are subclasses of these types. An error that was raised inside
    our own operator does not count.
    """
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    is_the_operators = any(module.startswith("gpuspectral") for module in modules[1:])
    return type(error) in (np.linalg.LinAlgError, ValueError, RuntimeError) and not is_the_operators


CAN_FACTOR = False  # Triangular solves are sequential, which a GPU is worst at.


def factor(adjacency: Csr, diagonal: Array) -> None:
    return None
