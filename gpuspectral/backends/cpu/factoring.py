"""Sparse factorisation, by SuperLU."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from gpuspectral.backends.cpu.matrices import entry_rows
from gpuspectral.core.csr import Array, Csr

CAN_FACTOR = True


class _SuperLuFactors:
    def __init__(self, superlu: Any) -> None:
        self.superlu = superlu

    def solve(self, block: Array) -> Array:
        return np.ascontiguousarray(self.superlu.solve(block.T).T)

    def count_negative(self) -> int:
        return int((self.superlu.U.diagonal() < 0).sum())


def factor(adjacency: Csr, diagonal: Array) -> _SuperLuFactors | None:
    from scipy.sparse.linalg import splu

    n, vertices = adjacency.n_rows, np.arange(adjacency.n_rows, dtype=np.int32)
    places = np.arange(adjacency.n_entries) + entry_rows(adjacency)  # Each row gets its diagonal entry at its end.
    rows, values = np.empty(adjacency.n_entries + n, np.int32), np.empty(adjacency.n_entries + n)
    rows[places], values[places] = adjacency.neighbors, -1.0 if adjacency.weights is None else -adjacency.weights
    offsets = adjacency.offsets + np.arange(n + 1, dtype=np.int32)
    rows[offsets[1:] - 1], values[offsets[1:] - 1] = vertices, diagonal
    matrix = sp.csc_array((values, rows, offsets), shape=(n, n))
    try:
        superlu = splu(
            matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, relax=1, panel_size=1, options={"SymmetricMode": True}
        )
    except RuntimeError:  # The matrix is exactly singular.
        return None
    return _SuperLuFactors(superlu) if np.array_equal(superlu.perm_r, superlu.perm_c) else None
