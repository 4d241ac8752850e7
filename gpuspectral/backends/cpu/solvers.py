"""SciPy's eigensolvers."""

import inspect
import warnings

import numpy as np

from gpuspectral.core.arrays import as_linear_operator
from gpuspectral.core.csr import Array
from gpuspectral.core.solver_types import Operator, choose_lanczos_basis_size


def library_lanczos(operator: Operator, start: Array, count: int, tolerance: float, restarts: int) -> Array:
    from scipy.sparse import linalg

    n = len(start)
    # From SciPy 1.17, a restart after a breakdown draws from this generator, which is otherwise unseeded.
    seeded = {"rng": 0} if "rng" in inspect.signature(linalg.eigsh).parameters else {}
    matrix, size = as_linear_operator(linalg, np, operator, n), choose_lanczos_basis_size(n, count)
    try:
        return linalg.eigsh(matrix, count, which="LA", v0=start, ncv=size, tol=tolerance, maxiter=restarts, **seeded)[
            1
        ].T
    except linalg.ArpackNoConvergence as partial:
        return partial.eigenvectors.T
    except linalg.ArpackError:
        return np.empty((0, n))


def library_lobpcg(
    operator: Operator, preconditioner: Operator, start: Array, tolerance: float, iterations: int
) -> Array:
    from scipy.sparse import linalg

    matrix, inverse = (as_linear_operator(linalg, np, f, start.shape[1]) for f in (operator, preconditioner))
    with warnings.catch_warnings(action="ignore"):  # it warns when unconverged, which the caller finds out anyway
        return linalg.lobpcg(matrix, start.T.copy(), M=inverse, tol=tolerance, maxiter=iterations, largest=False)[1].T
