"""GML, GraphML and Pajek files, which list their vertices and then edges between them."""

import html
import re
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa

from gpuspectral.errors import GraphError, quote
from gpuspectral.formats.files import FileRequest, check_declared_size, read_bytes, read_text
from gpuspectral.graphs.libraries import make_listed_source
from gpuspectral.graphs.validation import Source
from gpuspectral.spelling import option
from gpuspectral.tables.cells import parse_column, parse_integers

WEIGHT_ATTRIBUTES = ("weight", "Weight", "value")  # Gephi and Newman's GML files use the last two.
GML_TOKEN = re.compile(r'"[^"]*"|#.*|[\[\]]|[^\s\[\]]+')


class Edge(NamedTuple):
    source: str | None
    target: str | None
    is_directed: bool
    attributes: dict[str, Any]
    place: str = ""


def read(request: FileRequest) -> Source:
    request.refuse_table_options(attributes=True)
    labels, edges = {"gml": _parse_gml, "graphml": _parse_graphml, "pajek": _parse_pajek}[request.format](request)
    numbers = {vertex: number for number, vertex in enumerate(labels)}

    def locate(index: int) -> str:
        return edges[index].place or f"edge ({quote(edges[index].source)}, {quote(edges[index].target)})"

    ends = np.array([(numbers.get(edge.source, -1), numbers.get(edge.target, -1)) for edge in edges], int).reshape(
        -1, 2
    )
    if (ends < 0).any():
        raise GraphError(f"{locate(int(ends.min(axis=1).argmin()))}: an end is not among the {len(labels):,} vertices")
    present = {name for edge in edges for name in edge.attributes}
    attribute = request.weight_name or next((name for name in WEIGHT_ATTRIBUTES if name in present), None)
    if request.weight_name and edges and attribute not in present:
        raise GraphError(f"no edge has the attribute {attribute!r}")
    values = None
    if attribute and request.weights:
        texts = pa.array([str(edge.attributes.get(attribute, 1)).strip() for edge in edges], pa.string())
        values = parse_column(
            texts, pa.float64(), "weight", locate, f"; correct it, or pass {option('weights', False)}"
        )
    names = list(labels.values() if len(set(labels.values()) - {None}) == len(labels) else labels)
    as_integers = parse_integers(pa.array(names, pa.string())) if names else None
    names = as_integers.tolist() if as_integers is not None and len(set(as_integers)) == len(names) else names
    note = "no weights" if values is None else f"weights from the attribute {attribute!r}"
    return make_listed_source(
        names, ends, values, np.array([edge.is_directed for edge in edges], bool), locate, (note,)
    )


def _parse_gml(request: FileRequest) -> tuple[dict[Any, Any], list[Edge]]:
    """Return a dict from vertex ids to labels, and the edges. GML is a list of key-value pairs, which may nest."""
    lists: list[list[tuple[str, Any]]] = [[]]
    tokens = (token for token in GML_TOKEN.findall(read_text(request.path).decode()) if not token.startswith("#"))
    for key in tokens:
        if key == "]" and len(lists) > 1:
            lists.pop()
        elif (value := next(tokens, "]")) == "]" or not re.fullmatch(r"[^\W\d][\w.-]*", key):
            raise GraphError(f"this is not a valid gml file: expected a key and its value at {quote(key)}")
        else:
            lists[-1].append((key, [] if value == "[" else html.unescape(value.strip('"'))))
            lists += [lists[-1][-1][1]] * (value == "[")
    graphs = [value for key, value in lists[0] if key == "graph" and isinstance(value, list)]
    if len(lists) > 1 or len(graphs) != 1:
        raise GraphError("this is not a valid gml file: it must hold one graph, and close each of its brackets")
    nodes, edges = (
        [
            {name: x for name, x in value if isinstance(x, str)}
            for key, value in graphs[0]
            if key == kind and isinstance(value, list)
        ]
        for kind in ("node", "edge")
    )
    labels, is_directed = {node.get("id"): node.get("label") for node in nodes}, ("directed", "1") in graphs[0]
    if None in labels or len(labels) < len(nodes):
        raise GraphError("this is not a valid gml file: each node needs an id of its own")
    return labels, [Edge(edge.get("source"), edge.get("target"), is_directed, edge) for edge in edges]


def _parse_graphml(request: FileRequest) -> tuple[dict[Any, Any], list[Edge]]:
    """Return a dict whose keys are the vertex ids, and the edges. Nested graphs are merged into the outer one."""
    try:
        root = ElementTree.fromstring(read_bytes(request.path))
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise GraphError(f"this is not a valid graphml file: {error}") from None
    if len(root.findall("{*}graph")) != 1 or root.find(".//{*}hyperedge") is not None:
        raise GraphError("a graphml file must hold one graph, without hyperedges")
    keys = [key for key in root.findall("{*}key") if key.get("for", "all") in ("edge", "all")]
    titles = {key.get("id"): key.get("attr.name", key.get("id", "")) for key in keys}
    defaults = {titles[key.get("id")]: text for key in keys if (text := key.findtext("{*}default"))}
    edges = []
    for graph in root.findall(".//{*}graph"):
        for edge in graph.findall("{*}edge"):
            given = {titles.get(data.get("key"), ""): data.text for data in edge.findall("{*}data") if data.text}
            is_directed = edge.get("directed", graph.get("edgedefault")) in ("true", "1", "directed")
            edges.append(Edge(edge.get("source"), edge.get("target"), is_directed, defaults | given))
    ids = [node.get("id") for node in root.findall(".//{*}graph/{*}node")] + [end for edge in edges for end in edge[:2]]
    return dict.fromkeys(filter(None, ids)), edges


def _parse_pajek(request: FileRequest) -> tuple[dict[Any, Any], list[Edge]]:
    """Return a dict from vertex ids to labels, and the edges from all sections of edges, arcs and matrices."""
    text, section, labels, edges, row = read_text(request.path).decode(), "", dict[str, Any](), list[Edge](), 0
    n = n_rows = 0  # A two-mode network's matrix has rows for its first vertices, and columns for the others.
    for number, line in enumerate([*text.split("\n"), "*network"], 1):
        place, parts = f"line {number}", [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', line)]
        if not parts or parts[0].startswith("%"):
            continue
        if parts[0].startswith("*"):
            if section == "*matrix" and row != n_rows:
                raise GraphError(f"{place}: the matrix above has {row:,} rows, not {n_rows:,}")
            section, row = parts[0].lower(), 0
            if section == "*vertices" and not n and parts[1:] and all(map(str.isdecimal, parts[1:])):
                check_declared_size(n := int(parts[1]), text.count("\n"))
                labels, n_rows = dict.fromkeys(map(str, range(1, n + 1))), int(parts[-1])
            elif section not in ("*network", "*edges", "*arcs", "*edgeslist", "*arcslist", "*matrix"):
                raise GraphError(f"{place}: only one network's vertices, edges and arcs are read, not {quote(line)}")
            continue
        first, *rest = (part.lstrip("0") for part in parts)
        if section == "*vertices" and first in labels:
            labels[first] = parts[1] if rest else None
        elif section == "*matrix" and len(parts) == (n - n_rows or n):
            row, columns = row + 1, enumerate(parts, 1 + n - len(parts))
            edges += [
                Edge(str(row), str(column), n == n_rows, {"weight": x}, place) for column, x in columns if x != "0"
            ]
        elif section in ("*edgeslist", "*arcslist"):
            edges += [Edge(first, other, section == "*arcslist", {}, place) for other in rest]
        elif section in ("*edges", "*arcs") and rest:
            edges.append(Edge(first, rest[0], section == "*arcs", dict(zip(["weight"], parts[2:])), place))
        else:
            raise GraphError(
                f"{place}: {quote(line)} does not fit under {section or 'no heading'}, with {n:,} vertices"
            )
    return labels, edges
