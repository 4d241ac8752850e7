"""``as_graph``, and running a computation on whatever it accepts."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from gpuspectral.backends.costs import ONE_PASS, Work
from gpuspectral.backends.devices import device_of
from gpuspectral.backends.dispatch import choose_device, dispatch
from gpuspectral.errors import GraphError
from gpuspectral.graphs.graph import Graph, build_graph
from gpuspectral.graphs.naming import order_by_name
from gpuspectral.graphs.sources import make_source
from gpuspectral.graphs.validation import (
    SYMMETRIZE,
    THROUGH_AS_GRAPH,
    check_vertex_weights,
)
from gpuspectral.options import check_choice, parse_column_labels
from gpuspectral.results import ProgressCallback

T = TypeVar("T")


def as_graph(
    data: Any,
    *,
    weights: bool | str = True,
    vertex_weights: Any = None,
    symmetrize: str = "max",
    device: str | None = None,
    columns: str | Sequence[str | int] | None = None,
) -> Graph:
    """Validate ``data`` as an undirected graph.

    Loops and zero weights are dropped. The weights of repeated entries in one direction are added, and the two
    directions of each edge are then combined as ``symmetrize`` says.

    Parameters
    ----------
    data : matrix, table or graph
        A square matrix (SciPy, NumPy, CuPy, torch or pandas), a table of edges (pandas, Polars or PyArrow), or a graph
        (NetworkX, igraph, PyTorch Geometric or ``Graph``).
    weights : bool or str
        False ignores the edge weights, and ``"abs"`` takes their absolute values. Any other string names the edge
        attribute or the column that holds them.
    vertex_weights : array, dict or str, optional
        A number or a row of numbers for each vertex, or the vertex attribute that holds them.
    symmetrize : {"max", "sum", "mean"}
        How the two directions of an edge combine.
    device : str, optional
        Where to build the graph. By default that is where ``data`` is.
    columns : str or list, optional
        A table's columns for the two ends, by title or by position from 1.

    Returns
    -------
    Graph

    Raises
    ------
    GraphError
        If ``data`` is not a valid graph, or a table could be read in two ways.

    Examples
    --------
    >>> as_graph([[0, 2, 0], [0, 0, 1], [0, 5, 0]]).degrees
    array([2., 7., 5.])
    """
    check_choice("symmetrize", symmetrize, SYMMETRIZE)
    if not isinstance(weights, bool | np.bool_ | str):
        raise ValueError(f"weights must be True, False, 'abs' or an attribute's name, not {type(weights).__name__}")
    attribute = weights if isinstance(weights, str) and weights != "abs" else None
    mode = "abs" if weights == "abs" else bool(weights)
    if isinstance(data, Graph) and columns is None:
        return _amend(data if device is None else data.to(device), mode, attribute, vertex_weights)
    source = make_source(data, weights, vertex_weights, parse_column_labels(columns))
    target = device_of(source.entries.columns)
    if device is not None:
        target = choose_device(device, target, len(source.entries.columns))
    return build_graph(source, target, mode, symmetrize)


def run_on_graph(
    data: Any, device: str, compute: Callable[[Graph], T], work: Work = ONE_PASS, progress: ProgressCallback = None
) -> T:
    """Run ``compute`` on ``data`` as a graph on the chosen device. The result comes back to where ``data`` lives."""
    if isinstance(data, Graph):
        home, size = data.location, data.csr.n_entries
        return dispatch(lambda target: compute(target.put(data)), device, home, size, work, progress)
    source = make_source(data)
    source = dataclasses.replace(source, entries=dataclasses.replace(source.entries, remedies=THROUGH_AS_GRAPH))
    home, size = device_of(source.entries.columns), len(source.entries.columns)
    return dispatch(lambda target: compute(build_graph(source, target)), device, home, size, work, progress)


def _amend(graph: Graph, weights: bool | str, attribute: str | None, vertex_weights: Any) -> Graph:
    """Apply ``as_graph``'s options for edge and vertex weights to an existing ``Graph``."""
    if attribute is not None:
        raise GraphError(f"{attribute!r} would name an attribute, but a Graph has none")
    if not weights and graph.weighted:
        graph = dataclasses.replace(graph, csr=graph.csr.with_weights(None))
    if vertex_weights is None:
        return graph
    with graph.location.activate():
        ordered = order_by_name(vertex_weights, "vertex_weights", graph.ids, graph.n_vertices)
        checked = check_vertex_weights(ordered, graph.n_vertices, graph.location)
    return dataclasses.replace(graph, vertex_weights=checked)
