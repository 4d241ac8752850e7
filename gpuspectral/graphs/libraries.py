"""The raw entries of the graphs that other libraries hold: NetworkX, igraph and PyTorch Geometric."""

import numbers
from collections.abc import Callable, Iterable
from itertools import chain, compress
from typing import Any

import numpy as np

from gpuspectral.errors import GraphError
from gpuspectral.graphs.validation import Entries, Source, check_array


def list_networkx_edges(graph: Any, nodes: list[Any]) -> tuple[np.ndarray, np.ndarray, Iterable[dict[Any, Any]]]:
    """List each edge once, as the positions of its two ends in ``nodes`` and its attributes.

    ``nodes`` must hold all the nodes of ``graph``.
    """
    neighborhoods = list(map(dict(graph.adjacency()).__getitem__, nodes))
    lengths = np.fromiter(map(len, neighborhoods), np.int64, len(nodes))
    neighbors: Iterable[Any] = chain.from_iterable(neighborhoods)
    if set(map(type, nodes)) != {int} or nodes != list(range(len(nodes))):
        neighbors = map(dict(zip(nodes, range(len(nodes)))).__getitem__, neighbors)
    rows = np.repeat(np.arange(len(nodes), dtype=np.int32), lengths)
    columns = np.fromiter(neighbors, np.int32, len(rows))
    attributes: Iterable[Any] = chain.from_iterable(neighborhood.values() for neighborhood in neighborhoods)
    if not graph.is_directed():
        once = rows <= columns
        rows, columns, attributes = rows[once], columns[once], compress(attributes, once.tobytes())
    if graph.is_multigraph():
        bundles = list(attributes)
        counts = np.fromiter(map(len, bundles), np.int64, len(bundles))
        rows, columns = np.repeat(rows, counts), np.repeat(columns, counts)
        attributes = chain.from_iterable(bundle.values() for bundle in bundles)
    return rows, columns, attributes


def as_scalars(values: list[Any]) -> np.ndarray:
    """Return ``values`` as a one-dimensional array, which holds objects if some values are themselves sequences."""
    try:
        array = np.array(values)
    except (ValueError, TypeError, RuntimeError):
        array = np.empty(())
    return array if array.ndim == 1 else np.fromiter(values, object, len(values))


def convert_networkx(graph: Any, attribute: str | None, vertex_weights: Any) -> Source:
    """Read a NetworkX graph. An edge whose weight is missing or None gets weight 1."""
    nodes, key = sort_into_vertex_order(list(graph)), attribute or "weight"
    rows, columns, attributes = list_networkx_edges(graph, nodes)
    values = _read_weights([data.get(key) for data in attributes], attribute)
    if isinstance(vertex_weights, str):
        vertex_weights = _read_node_attribute(graph, nodes, vertex_weights)

    def locate(index: int) -> str:
        return f"edge ({nodes[rows[index]]!r}, {nodes[columns[index]]!r})"

    entries = Entries(len(nodes), rows, columns, values, locate=locate)
    return Source(entries, make_names(nodes), vertex_weights, graph.is_directed())


def convert_igraph(graph: Any, attribute: str | None, vertex_weights: Any) -> Source:
    """Read an igraph graph in its own vertex order. The attribute ``name`` gives the names, if they are distinct."""
    key, ends = attribute or "weight", np.array(graph.get_edgelist(), np.int32).reshape(-1, 2)
    values = _read_weights(graph.es[key] if key in graph.es.attributes() else [None] * len(ends), attribute)
    if isinstance(vertex_weights, str):
        if vertex_weights not in graph.vs.attributes():
            raise GraphError(f"the vertices have no attribute {vertex_weights!r}")
        vertex_weights = graph.vs[vertex_weights]
    labels = graph.vs["name"] if "name" in graph.vs.attributes() else []
    names = np.fromiter(labels, object, len(labels)) if len(set(labels) - {None}) == graph.vcount() else None
    rows, columns = (ends if graph.is_directed() else np.sort(ends, axis=1)).T
    entries = Entries(graph.vcount(), rows, columns, values, locate="edge {}".format)
    return Source(entries, names, vertex_weights, graph.is_directed())


def convert_geometric(data: Any, attribute: str | None, vertex_weights: Any) -> Source:
    """Read a PyTorch Geometric ``Data`` object. By default the weights are its ``edge_weight``, if it has that."""
    for name in ("edge_index", attribute, vertex_weights):
        if isinstance(name, str) and getattr(data, name, None) is None:
            raise GraphError(f"the Data object has no attribute {name!r}")
    if (ends := check_array(data.edge_index, "edge_index")).ndim != 2 or len(ends) != 2:
        raise GraphError(f"edge_index must have shape (2, edges), not {ends.shape}")
    rows, columns = ends
    values = getattr(data, attribute or "edge_weight", None)
    if values is not None and (values := check_array(values, "the edge weights")).size != len(rows):
        raise GraphError(f"the edge weights must be one number for each edge, not of shape {values.shape}")
    entries = Entries(data.num_nodes, rows, columns, None if values is None else values.reshape(-1))
    return Source(entries, None, getattr(data, vertex_weights) if isinstance(vertex_weights, str) else vertex_weights)


def make_listed_source(
    labels: list[Any],
    ends: np.ndarray,
    values: np.ndarray | None,
    is_directed: np.ndarray,
    locate: Callable[[int], str],
    notes: tuple[str, ...],
) -> Source:
    """Make a ``Source`` from a list of vertex ``labels`` and edges, each a row of two list positions in ``ends``.

    If some edges are directed, each undirected edge is entered in both directions.
    """
    ordered = sort_into_vertex_order(labels)
    if ordered is not labels:
        ends = np.argsort(np.argsort(labels))[ends]
    ends, origins = np.where(is_directed[:, None], ends, np.sort(ends, axis=1)), np.arange(len(ends))
    if is_directed.any():
        ends, origins = np.concatenate([ends, ends[~is_directed, ::-1]]), np.append(origins, origins[~is_directed])
    values = None if values is None else values[origins]
    entries = Entries(len(labels), ends[:, 0], ends[:, 1], values, locate=lambda index: locate(origins[index]))
    return Source(entries, make_names(ordered), directed=bool(is_directed.any()), notes=notes)


def _read_weights(found: list[Any], attribute: str | None) -> np.ndarray | None:
    """Turn the edges' values of an attribute into weights, with 1 for None. Return None if no edge has a value."""
    kinds = set(map(type, found))
    if kinds - {type(None)}:
        return as_scalars([1 if value is None else value for value in found] if type(None) in kinds else found)
    if attribute and found:
        raise GraphError(f"no edge has the attribute {attribute!r}")
    return None


def _read_node_attribute(graph: Any, nodes: list[Any], name: str) -> list[Any]:
    for node in nodes:
        if name not in graph.nodes[node]:
            raise GraphError(f"node {node!r} has no attribute {name!r}")
    return [graph.nodes[node][name] for node in nodes]


def _are_integers(labels: list[Any]) -> bool:
    return all(issubclass(kind, numbers.Integral) for kind in set(map(type, labels)))


def sort_into_vertex_order(labels: list[Any]) -> list[Any]:
    """Sort the labels if all are integers. Otherwise return them in their given order."""
    return sorted(labels) if _are_integers(labels) else labels


def make_names(labels: list[Any]) -> np.ndarray:
    """Return ``labels`` as int64 if they fit, or else as objects. They must come from ``sort_into_vertex_order``."""
    if labels and _are_integers(labels) and int(labels[0]) >= -(2**63) and int(labels[-1]) < 2**63:
        return np.array(labels, np.int64)
    return np.fromiter(labels, object, len(labels))
