"""The validated, undirected graph."""

from __future__ import annotations

from collections.abc import Set
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpuspectral.backends.devices import CPU, Device, device_of
from gpuspectral.backends.dispatch import choose_device
from gpuspectral.core.csr import STAYS_PUT, Array, Csr, backend_of
from gpuspectral.errors import GraphError
from gpuspectral.graphs import naming
from gpuspectral.graphs.edge_arrays import make_edge_source
from gpuspectral.graphs.groups import integer_sums
from gpuspectral.graphs.structure import induce_subgraph, label_components
from gpuspectral.graphs.validation import (
    SYMMETRIZE,
    Source,
    build_adjacency,
    check_numbers,
    check_vertex_weights,
    make_uploadable,
)
from gpuspectral.options import check_choice


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """An undirected graph with positive weights and no loops, validated once and never changed.

    Make one with `as_graph`, `read_graph` or `Graph.from_edges`.

    Attributes
    ----------
    vertex_weights : float64 array of shape (n,) or (n, c), or None

    Examples
    --------
    >>> Graph.from_edges([0, 1, 2], [1, 2, 0])
    Graph(n_vertices=3, n_edges=3, weighted=False, device='cpu')
    """

    csr: Csr
    vertex_weights: Array | None = None  # float64, (n,) or (n, weights per vertex)
    ids: Array | None = field(default=None, metadata=STAYS_PUT)  # The vertex names, or None for 0 to n - 1.
    first_copies: Array | None = None  # If some points were equal, this has each point's first copy, as int32.

    @staticmethod
    def from_edges(
        source: Any,
        target: Any = None,
        weight: Any = None,
        *,
        n_vertices: int | None = None,
        vertex_weights: Any = None,
        symmetrize: str = "max",
    ) -> Graph:
        """Build the graph with an edge from each ``source[i]`` to ``target[i]``, on the device of those arrays.

        Parameters
        ----------
        source, target : arrays of vertex numbers from 0, or of names
            ``source`` alone may be a ``(2, m)`` array, such as PyTorch Geometric's ``edge_index``.
        weight : array, optional
            Without it the graph is unweighted, however often an edge is listed.
        n_vertices : int, optional
            By default it is one more than the largest vertex number.
        vertex_weights, symmetrize
            As in `as_graph`.

        Returns
        -------
        Graph

        Examples
        --------
        >>> Graph.from_edges(["a", "b"], ["b", "c"], [2, 3]).degrees
        array([2., 5., 3.])
        """
        check_choice("symmetrize", symmetrize, SYMMETRIZE)
        edges = make_edge_source(source, target, weight, n_vertices, vertex_weights)
        return build_graph(edges, device_of(edges.entries.rows), True, symmetrize)

    @property
    def n_vertices(self) -> int:
        """The number of vertices."""
        return self.csr.n_rows

    @property
    def n_edges(self) -> int:
        """The number of edges, each counted once."""
        return self.csr.n_entries // 2

    @property
    def weighted(self) -> bool:
        """Whether the edges have weights. If not, each counts as 1."""
        return self.csr.weights is not None

    @property
    def degrees(self) -> Array:
        """The sum of each vertex's edge weights."""
        with self.location.activate():
            return _protect(self.csr.degrees)

    @property
    def names(self) -> np.ndarray:
        """The input's own id for each vertex, always on the host."""
        return np.arange(self.n_vertices) if self.ids is None else _protect(CPU.put(self.ids))

    @property
    def location(self) -> Device:
        """The device that holds the graph, as the library's internal object. `device` gives its name."""
        return device_of(self.csr.offsets)

    @property
    def device(self) -> str:
        """``"cpu"`` or ``"cuda:N"``."""
        return str(self.location)

    def to(self, device: str) -> Graph:
        """Return this graph on another device, or itself if it is there already.

        Parameters
        ----------
        device : {"auto", "cpu", "cuda", "cuda:N"}

        Returns
        -------
        Graph

        Examples
        --------
        >>> Graph.from_edges([0], [1]).to("cpu").device
        'cpu'
        """
        return choose_device(device, self.location, self.csr.n_entries).put(self)

    def adjacency(self) -> Any:
        """Copy the symmetric matrix of the edge weights.

        Returns
        -------
        SciPy or CuPy CSR matrix of shape (n, n)

        Examples
        --------
        >>> Graph.from_edges([0], [1], [3]).adjacency().toarray().tolist()
        [[0.0, 3.0], [3.0, 0.0]]
        """
        with self.location.activate():
            return self.csr.backend.to_sparse(self.csr)

    def subgraph(self, vertices: Any, *, by_name: bool = False) -> Graph:
        """Take the subgraph induced by some of the vertices. They keep their order, names and weights.

        Parameters
        ----------
        vertices : list or set of vertex numbers, or mask
        by_name : bool, default False
            Whether ``vertices`` holds names.

        Returns
        -------
        Graph

        Examples
        --------
        >>> Graph.from_edges([0, 1, 2], [1, 2, 3]).subgraph([2, 3]).names
        array([2, 3])
        """
        with self.location.activate():
            xp = self.csr.backend.xp
            kept = xp.flatnonzero(self.vertex_mask(vertices, "vertices", by_name))
            if not len(kept):
                raise GraphError("a subgraph needs at least one vertex")
            adjacency = induce_subgraph(self.csr, kept)
            if not adjacency.n_entries:
                adjacency = adjacency.with_weights(None)
            vertex_weights = None if self.vertex_weights is None else self.vertex_weights[kept]
            first_copies = restrict_first_copies(self.first_copies, kept)
        home = self.location if self.ids is None else device_of(self.ids)
        with home.activate():
            return Graph(
                adjacency, vertex_weights, kept if self.ids is None else self.ids[home.put(kept)], first_copies
            )

    def largest_component(self) -> Graph:
        """Take the connected component with the most vertices.

        Returns
        -------
        Graph

        Examples
        --------
        >>> Graph.from_edges([0, 2, 3], [1, 3, 4]).largest_component().names
        array([2, 3, 4])
        """
        with self.location.activate():
            labels, count = label_components(self.csr)
            return self if count == 1 else self.subgraph(labels == integer_sums(labels, count).argmax())

    def vertex_mask(self, data: Any, argument: str, by_name: bool) -> Array:
        """Turn a selection of vertices into a boolean mask.

        Parameters
        ----------
        data : list or set of vertex numbers or names, or mask
        argument : str
            What error messages call ``data``.
        by_name : bool
            Whether ``data`` holds names.

        Returns
        -------
        bool array of shape (n,)
            It is on the graph's device.

        Raises
        ------
        GraphError
            If ``data`` holds something that is not a vertex, or is a mask of the wrong shape.

        Examples
        --------
        >>> Graph.from_edges(["a", "b"], ["b", "c"]).vertex_mask(["a", "c"], "vertices", by_name=True)
        array([ True, False,  True])
        """
        if by_name:
            names = [data] if isinstance(data, str) else data.tolist() if hasattr(data, "tolist") else data
            data = naming.look_up_vertices(names, argument, self.ids, self.n_vertices)
        elif isinstance(data, list | tuple | Set) and any(isinstance(vertex, str) for vertex in data):
            raise GraphError(f"{argument} holds names; pass by_name=True")
        n, vertices = self.n_vertices, check_numbers(list(data) if isinstance(data, Set) else data, argument)
        if vertices.dtype == bool:
            if vertices.shape != (n,):
                raise GraphError(f"a mask of {argument} must have shape ({n},), not {vertices.shape}")
            return self.location.put(vertices)
        mask = self.csr.backend.xp.zeros(n, bool)
        if vertices.size:
            if vertices.ndim != 1 or vertices.dtype.kind not in "iu" or vertices.min() < 0 or vertices.max() >= n:
                raise GraphError(f"{argument} must be a mask, or a list of vertex numbers from 0 to {n - 1}")
            mask[self.location.put(vertices)] = True
        return mask

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the names as a host array, so that a graph on the CPU can be loaded on a machine without a GPU."""
        return Graph, (self.csr, self.vertex_weights, CPU.put(self.ids), self.first_copies)

    def __repr__(self) -> str:
        sizes = f"n_vertices={self.n_vertices}, n_edges={self.n_edges}"
        return f"Graph({sizes}, weighted={self.weighted}, device={self.device!r})"


def build_graph(source: Source, device: Device = CPU, weights: bool | str = True, symmetrize: str = "max") -> Graph:
    """Upload the raw entries once, then validate and assemble them on ``device``."""
    with device_of(source.entries.values).activate():
        entries = make_uploadable(source.entries, weights)
    with device.activate():
        adjacency = build_adjacency(
            device.put(entries), source.weighted and weights, symmetrize if source.directed else "max"
        )
        ordered = naming.order_by_name(source.vertex_weights, "vertex_weights", source.names, entries.n)
        return Graph(adjacency, check_vertex_weights(ordered, entries.n, device), source.names)


def restrict_first_copies(first_copies: Array | None, vertices: Array) -> Array | None:
    """``Graph.first_copies`` for the subgraph on the ascending ``vertices``."""
    if first_copies is None:
        return None
    backend = backend_of(vertices)
    originals = first_copies.take(vertices)
    copies = backend.membership(originals, len(first_copies))
    return copies.neighbors.take(copies.offsets.take(originals))


def check_splittable(graph: Graph) -> None:
    if graph.csr.all_rows < 2:
        raise GraphError("the graph has a single vertex, and this needs at least two")


def _protect(array: Array) -> Array:
    """``array`` in a form through which the caller cannot change the graph."""
    if not isinstance(array, np.ndarray):
        return array.copy()
    view = array.view()
    view.flags.writeable = False
    return view
