"""A graph's matrices, its quadratic form and its components."""

from typing import Any

import numpy as np

from gpuspectral.backends.costs import ONE_PASS
from gpuspectral.backends.devices import device_of
from gpuspectral.core.arrays import all_of
from gpuspectral.core.csr import Array, Csr, choose_offset_type
from gpuspectral.graphs.collective import collective
from gpuspectral.graphs.conversion import run_on_graph
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.naming import order_by_name
from gpuspectral.graphs.structure import label_components, list_upper_edges
from gpuspectral.graphs.validation import check_numbers


def laplacian(graph: Any, *, normalized: bool = False, device: str = "auto") -> Any:
    """Build the Laplacian ``L = D - A``. An isolated vertex has a row of zeros.

    Parameters
    ----------
    graph : Graph, or anything that `as_graph` takes
    normalized : bool, default False
        Whether to take ``I - D^-½ A D^-½`` in place of ``D - A``.
    device : {"auto", "cpu", "cuda", "cuda:N"}
        Where to compute. The result lives where the input lives.

    Returns
    -------
    SciPy or CuPy CSR matrix of shape (n, n)

    Examples
    --------
    >>> laplacian([[0, 2], [2, 0]]).toarray()
    array([[ 2., -2.],
           [-2.,  2.]])
    """
    return _as_sparse(run_on_graph(graph, device, lambda g: g.csr.backend.laplacian_matrix(g.csr, bool(normalized))))


def incidence(graph: Any, *, device: str = "auto") -> Any:
    """Build the weighted incidence matrix ``B``, for which ``B @ B.T`` is the Laplacian.

    Parameters
    ----------
    graph : Graph, or anything that `as_graph` takes
    device : {"auto", "cpu", "cuda", "cuda:N"}
        Where to compute. The result lives where the input lives.

    Returns
    -------
    SciPy or CuPy CSR matrix of shape (n, edges)
        Edge ``i < j`` has ``√w`` in row ``i`` and ``-√w`` in row ``j``. The edges are in order of ``(i, j)``.

    Examples
    --------
    >>> incidence([[0, 4], [4, 0]]).toarray().tolist()
    [[2.0], [-2.0]]
    """

    def compute(graph: Graph) -> Csr:
        backend, xp = graph.csr.backend, graph.csr.backend.xp
        first, second, weights = list_upper_edges(graph.csr)
        roots = xp.ones(len(first)) if weights is None else xp.sqrt(weights)
        offsets = xp.arange(0, 2 * len(first) + 1, 2, dtype=choose_offset_type(2 * len(first)))
        ends, signed = xp.stack([first, second], axis=1).ravel(), xp.stack([roots, -roots], axis=1).ravel()
        return backend.transpose(Csr(offsets, ends, signed, graph.n_vertices))

    return _as_sparse(run_on_graph(graph, device, compute))


@collective(ONE_PASS, returns_rows=False)
def quadratic_form(graph: Any, x: Any, *, device: str = "auto") -> Any:
    """Compute ``xᵀ L x`` as the sum over edges of ``w_ij (x_i - x_j)²``, which suffers no cancellation.

    Parameters
    ----------
    graph : Graph, or anything that `as_graph` takes
    x : array of shape (n,) or (n, b)
    device : {"auto", "cpu", "cuda", "cuda:N"}
        Where to compute. The result lives where the input lives.

    Returns
    -------
    float, or array of shape (b,)

    Examples
    --------
    >>> quadratic_form([[0, 2], [2, 0]], [1, 4])
    18.0
    """

    def compute(graph: Graph) -> Any:
        backend, values = graph.csr.backend, check_vertex_values(graph, x, "x", columns=True)
        block = backend.xp.ascontiguousarray(values.reshape(graph.n_vertices, -1).T)
        forms = backend.quadratic_form(graph.csr, block)
        return float(forms[0]) if values.ndim == 1 else forms

    return run_on_graph(graph, device, compute)


def components(graph: Any, *, device: str = "auto") -> Array:
    """Find the connected components.

    Parameters
    ----------
    graph : Graph, or anything that `as_graph` takes
    device : {"auto", "cpu", "cuda", "cuda:N"}
        Where to compute. The result lives where the input lives.

    Returns
    -------
    int32 array of shape (n,)
        Each vertex's component. They are numbered from 0, in order of their first vertices.

    Examples
    --------
    >>> components(Graph.from_edges([0, 1], [2, 3]))
    array([0, 1, 0, 1], dtype=int32)
    """
    return run_on_graph(graph, device, lambda g: label_components(g.csr)[0].copy())


def check_vertex_values(graph: Graph, data: Any, name: str, *, columns: bool = False) -> Array:
    """Return ``data`` as finite float64 on the graph's device, of shape (n,), or with ``columns`` also (n, b)."""
    n = graph.n_vertices
    values = check_numbers(order_by_name(data, name, graph.ids, n), name)
    if values.dtype.kind not in "biuf" or values.shape[:1] != (n,) or values.ndim > 1 + columns or not values.size:
        shapes = f"({n},) or ({n}, b)" if columns else f"({n},)"
        raise ValueError(f"{name} must be real numbers of shape {shapes}, not {values.dtype} of shape {values.shape}")
    values = graph.location.put(values).astype(np.float64, copy=False)
    if not all_of(graph.csr.backend.xp.isfinite(values)):
        raise ValueError(f"{name} holds NaN or infinite values")
    return values


def _as_sparse(matrix: Csr) -> Any:
    with device_of(matrix.offsets).activate():
        return matrix.backend.to_sparse(matrix)
