"""The NetworkX backend: ``nx.fiedler_vector(G, backend="gpuspectral")``.

Each function has the signature and behaviour of the NetworkX function of the same name, even where this library's own
conventions differ. Where it cannot match NetworkX, it declines the call by raising ``NotImplementedError``. NetworkX
passes arguments on under its own parameter names, which is why the graph is called ``G``.
"""

import contextlib
import functools
from collections.abc import Callable, Collection, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from gpuspectral.eigen.spectrum import Fiedler, fiedler
from gpuspectral.errors import ConvergenceError, GraphError
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.libraries import as_scalars, list_networkx_edges
from gpuspectral.graphs.matrices import components, laplacian
from gpuspectral.networkx_info import CUT_MEASURES, MATRICES

try:
    import networkx as nx
except ImportError as error:
    raise ImportError("the backend needs NetworkX; install its extra: pip install 'gpuspectral[networkx]'") from error

METHODS = ("tracemin", "tracemin_pcg", "tracemin_lu", "lanczos", "lobpcg")
FEW_NODES = 200  # On fewer nodes than this, NetworkX builds a Laplacian in less time than our checks take.
EXACT_INTEGERS = 2**53  # Float64 holds every integer below this.


def convert_from_nx(graph: Any, *_: Any, **__: Any) -> Any:
    """Return the graph as it is. Each call converts it anew, as a cached copy would miss ``G[u][v]["weight"] = w``."""
    # NetworkX caches the result under this key, and warns that it may be stale when it finds it there. So remove it.
    (getattr(graph, "__networkx_cache__", None) or {}).get("backends", {}).pop("gpuspectral", None)
    return graph


def convert_to_nx(result: Any, *, name: str | None = None) -> Any:
    return result


def should_run(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether ``nx.config.backend_priority`` should send the call here."""
    if name in MATRICES:
        return len(args[0] if args else kwargs["G"]) >= FEW_NODES
    return name not in CUT_MEASURES


def algebraic_connectivity(
    G: Any, weight: Any = "weight", normalized: bool = False, tol: float = 1e-8, method: str = "tracemin_pcg",
    seed: Any = None, *, device: str = "auto",
) -> float:  # fmt: skip
    graph = _convert_splittable(G, weight)
    if components(graph, device=device).max():
        return 0.0
    if len(G) == 2:
        return 2.0 if normalized else 2.0 * float(graph.degrees[0])
    _check_method(method)
    return _find_fiedler_pair(graph, normalized, tol, device).value


def fiedler_vector(
    G: Any, weight: Any = "weight", normalized: bool = False, tol: float = 1e-8, method: str = "tracemin_pcg",
    seed: Any = None, *, device: str = "auto",
) -> np.ndarray:  # fmt: skip
    graph = _convert_splittable(G, weight)
    if components(graph, device=device).max():
        raise nx.NetworkXError("graph is not connected.")
    if len(G) == 2:
        return np.array([1.0, -1.0])
    _check_method(method)
    return _orient(_find_fiedler_pair(graph, normalized, tol, device).vector)


def spectral_bisection(G: Any, *args: Any, **kwargs: Any) -> tuple[set[Any], set[Any]]:
    negative = (fiedler_vector(G, *args, **kwargs) < 0).tolist()
    first = {node for node, inside in zip(G, negative) if inside}
    return first, set(G) - first


def spectral_ordering(
    G: Any, weight: Any = "weight", normalized: bool = False, tol: float = 1e-8, method: str = "tracemin_pcg",
    seed: Any = None, *, device: str = "auto",
) -> list[Any]:  # fmt: skip
    if not len(G):
        raise nx.NetworkXError("graph is empty.")
    graph, nodes = _convert_magnitudes(G, weight), list(G)
    _check_method(method)
    labels = components(graph, device=device)
    order = np.argsort(labels, kind="stable")
    blocks = graph.adjacency()[order][:, order] if labels.any() else None
    for start, stop in pairwise([0, *np.bincount(labels).cumsum().tolist()]):
        if stop - start > 2:
            part = graph if blocks is None else blocks[start:stop, start:stop]
            vector = _orient(_find_fiedler_pair(part, normalized, tol, device).vector)
            order[start:stop] = order[start:stop][np.argsort(vector, kind="stable")]
    return [nodes[vertex] for vertex in order.tolist()]


def laplacian_matrix(G: Any, nodelist: Any = None, weight: Any = "weight", *, device: str = "auto") -> Any:
    return _build_laplacian(G, nodelist, weight, False, device)


def normalized_laplacian_matrix(G: Any, nodelist: Any = None, weight: Any = "weight", *, device: str = "auto") -> Any:
    return _build_laplacian(G, nodelist, weight, True, device)


def _pass_to_networkx(name: str) -> Callable[..., Any]:
    """Return NetworkX's own function ``name``, to be used even when a call asks for this backend.

    Converting a graph would take longer than NetworkX needs to compute a cut measure.
    """
    return functools.partial(getattr(nx, name), backend="networkx")


conductance, cut_size, edge_expansion, normalized_cut_size, volume = map(_pass_to_networkx, CUT_MEASURES)


def _decline_if(condition: Any, reason: str) -> None:
    if condition:
        raise NotImplementedError(f"gpuspectral leaves this call to NetworkX: {reason}")


@contextlib.contextmanager
def _decline_on_errors() -> Iterator[None]:
    """Decline the call if this library raises one of its own errors, which NetworkX's callers do not expect."""
    try:
        yield
    except (GraphError, ConvergenceError) as error:
        _decline_if(True, str(error))


def _check_weight(weight: Any) -> None:
    _decline_if(weight is not None and not isinstance(weight, str), "weight is not an attribute's name")


def _check_method(method: str) -> None:
    if method not in METHODS:
        raise nx.NetworkXError(f"unknown method {method!r}.")


def _list_weighted_edges(G: Any, nodes: list[Any], weight: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    _check_weight(weight)
    rows, columns, attributes = list_networkx_edges(G, nodes)
    if weight is None:
        return rows, columns, np.ones(len(rows), np.int64)
    values = as_scalars([data.get(weight, 1) for data in attributes])
    _decline_if(values.dtype.kind not in "if", "the weights are not plain integers or floats")
    return rows, columns, values


def _convert_magnitudes(G: Any, weight: Any) -> Graph:
    """Build the graph that NetworkX's eigensolvers use: the absolute weights of all edges between two nodes add up."""
    rows, columns, values = _list_weighted_edges(G, list(G), weight)
    with _decline_on_errors():
        return Graph.from_edges(rows, columns, abs(values.astype(np.float64)), n_vertices=len(G), symmetrize="sum")


def _convert_splittable(G: Any, weight: Any) -> Graph:
    """Convert ``G`` like ``_convert_magnitudes``, but raise NetworkX's error if it is directed or under two nodes."""
    if G.is_directed():
        raise nx.NetworkXNotImplemented("not implemented for directed type")
    if len(G) < 2:
        raise nx.NetworkXError("graph has less than two nodes.")
    return _convert_magnitudes(G, weight)


def _find_fiedler_pair(graph: Any, normalized: bool, tol: float, device: str) -> Fiedler:
    _decline_if(not 0 < tol <= 1, "tol is not between 0 and 1")
    with _decline_on_errors():
        return fiedler(graph, normalized=bool(normalized), tol=tol, device=device)


def _orient(vector: np.ndarray) -> np.ndarray:
    """Choose the sign, which NetworkX leaves open, so that the first node falls in the first half of the result."""
    return -vector if vector[0] > 0 else vector


def _build_laplacian(G: Any, nodelist: Any, weight: Any, normalized: bool, device: str) -> Any:
    """Build the Laplacian with the dtype that NetworkX would return. Decline the call if the values could differ."""
    _decline_if(G.is_directed(), "the graph is directed")
    nodes = list(G) if nodelist is None else _list_members(G, nodelist)
    _decline_if(not nodes, "there are no nodes")
    _decline_if(nodelist is not None and len(set(nodes)) != len(nodelist), "nodelist repeats or invents a node")
    rows, columns, values = _list_weighted_edges(G if len(nodes) == len(G) else G.subgraph(nodes), nodes, weight)
    loops = values[rows == columns]
    _decline_if(loops.any() if normalized else not np.isfinite(loops).all(), "NetworkX counts loops in the degrees")
    are_integers = values.dtype.kind == "i" and len(values) > 0
    _decline_if(
        are_integers and values.sum(dtype=np.float64) >= EXACT_INTEGERS, "the weights are too large for float64"
    )
    with _decline_on_errors():
        graph = Graph.from_edges(rows, columns, values, n_vertices=len(nodes))
    dtype = values.dtype if values.dtype.kind == "f" else np.int64 if are_integers and not normalized else np.float64
    return laplacian(graph, normalized=normalized, device=device).astype(dtype, copy=False)


def _list_members(G: Any, nodes: Any) -> list[Any]:
    """List those of ``nodes`` that are in ``G``. An iterator is declined unread, so that NetworkX can still use it."""
    _decline_if(not isinstance(nodes, Collection) or nodes in G, "expected a collection of nodes")
    try:
        return list(filter(G._adj.__contains__, nodes))
    except TypeError:
        raise NotImplementedError("gpuspectral leaves unhashable nodes to NetworkX") from None
