"""``embed_batch``, which stacks the dense Laplacians of all graphs of one size and solves them together."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuspectral.backends.costs import BATCHES
from gpuspectral.backends.devices import device_of
from gpuspectral.backends.dispatch import dispatch
from gpuspectral.core.csr import Array, Csr, backend_of
from gpuspectral.core.solver_types import NULL_LIFT
from gpuspectral.eigen.problem import Request, contrast_components, make_problem
from gpuspectral.eigen.solve import fix_signs, make_request, solve
from gpuspectral.errors import GraphError
from gpuspectral.graphs.batches import check_graph_numbers, make_batch
from gpuspectral.graphs.conversion import run_on_graph
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.groups import integer_sums, sort_stably
from gpuspectral.graphs.structure import label_components
from gpuspectral.options import check_integer
from gpuspectral.results import ProgressCallback, Result, report

# Graphs with more vertices than this go to the sparse solver, which is faster even one graph at a time.
LARGEST_DENSE = 400
# A stack of dense matrices has at most this many entries. That fills a GPU, in a few hundred megabytes.
STACK_CELLS = 1 << 23
# The sparse solver gets this ``tol``, so that its vectors hardly differ from those of a dense solve.
LARGE_TOLERANCE = 1e-6


@dataclass(frozen=True, repr=False)
class BatchEmbedding(Result):
    """The spectral coordinates of many graphs.

    Attributes
    ----------
    vectors : array of shape (vertices, dimensions)
        A row for each vertex, in the order of the input.
    values : array of shape (graphs, dimensions)
        Each graph's eigenvalues, without the first.
    valid : bool array of shape (graphs, dimensions)
        A graph of ``n`` vertices has ``n - 1`` dimensions to give. The rest are zero, and not valid.
    device : str

    Examples
    --------
    >>> import gpuspectral as gs
    >>> batch = gs.embed_batch([gs.gallery.path(2), gs.gallery.path(4)], 2)
    >>> batch.vectors.shape, batch.valid.tolist()
    ((6, 2), [[True, False], [True, True]])
    """

    vectors: Array
    values: Array
    valid: Array
    device: str


def embed_batch(
    graphs: Any,
    dimensions: int,
    *,
    normalized: bool = True,
    batch: Any = None,
    seed: int = 0,
    device: str = "auto",
    progress: ProgressCallback = None,
) -> BatchEmbedding:
    """Embed many graphs in one call, as for the positional encodings of a graph neural network.

    Parameters
    ----------
    graphs : list of graphs, or one graph that holds many
    dimensions : int
        The number of coordinates for each vertex.
    normalized : bool, default True
        As in `embed`.
    batch : array of integers, optional
        Each vertex's graph, if ``graphs`` is one graph.
    seed : int, default 0
        It matters only to graphs of over 400 vertices, which go to the sparse solver.
    device : {"auto", "cpu", "cuda", "cuda:N"}
        Where to compute. The result lives where the input lives.
    progress : callable, optional
        Receives a `Progress` record at each stage.

    Returns
    -------
    BatchEmbedding

    Examples
    --------
    >>> found = embed_batch([Graph.from_edges([0], [1]), Graph.from_edges([0, 1], [1, 2])], 2, normalized=False)
    >>> found.values.round(9).tolist(), found.valid.tolist(), found.vectors.shape
    ([[2.0, 0.0], [1.0, 3.0]], [[True, False], [True, True]], (5, 2))
    """
    width = check_integer("dimensions", dimensions, 1)
    request = make_request("auto", LARGE_TOLERANCE, None, seed, None)

    def compute(graph: Graph, numbers: Array, count: int | None = None) -> BatchEmbedding:
        layout = _SizeOrder(graph.csr, numbers, int(numbers.max()) + 1 if count is None else count)
        return BatchEmbedding(*_embed_stacks(layout, width, bool(normalized), request, progress), graph.device)

    if batch is not None:
        if isinstance(graphs, list | tuple) and any(isinstance(x, Graph) or getattr(x, "ndim", 0) == 2 for x in graphs):
            raise GraphError("batch= goes with one graph that holds many; leave it out for a list of graphs")
        return run_on_graph(
            graphs, device, lambda graph: compute(graph, check_graph_numbers(graph, batch)), BATCHES, progress
        )
    joined = make_batch(graphs)
    home, size = device_of(joined.columns), len(joined.columns)
    return dispatch(
        lambda target: compute(*target.put(joined).assemble(), len(joined.sizes)),
        device,
        home,
        size,
        BATCHES,
        progress,
    )


class _SizeOrder:
    """The graphs renumbered in order of size, so that those of one size have consecutive vertices and entries."""

    def __init__(self, adjacency: Csr, numbers: Array, count: int) -> None:
        backend, xp, n = adjacency.backend, adjacency.backend.xp, adjacency.n_rows
        self.sizes = integer_sums(numbers, count).astype(np.int32)
        self.graphs = sort_stably(self.sizes)
        self.vertices = sort_stably(_invert_order(self.graphs).take(numbers))
        places, rows = _invert_order(self.vertices), backend.entry_rows(adjacency)
        offsets = xp.zeros(n + 1, adjacency.offsets.dtype)
        offsets[1:] = xp.cumsum(adjacency.row_lengths.take(self.vertices))
        entries = xp.empty(adjacency.n_entries, np.int64)
        moved = xp.arange(adjacency.n_entries)
        entries[moved + (offsets.take(places) - adjacency.offsets[:-1]).take(rows)] = moved
        weights = None if adjacency.weights is None else adjacency.weights.take(entries)
        self.adjacency = Csr(offsets, places.take(adjacency.neighbors.take(entries)), weights)

    def split_into_stacks(self) -> list[tuple[int, slice, slice, Csr]]:
        """Divide the graphs into stacks of equal size, leaving out those with fewer than two vertices.

        Each stack is returned as the size of one graph, a slice of the graphs, a slice of the vertices, and the
        block-diagonal adjacency. A graph that is too large for a dense solve is a stack by itself.
        """
        backend, whole = self.adjacency.backend, self.adjacency
        sizes, counts = map(backend.to_host, backend.xp.unique(self.sizes, return_counts=True))
        cuts = [(0, 0, 0)]
        for size, count in zip(sizes.tolist(), counts.tolist()):
            height = max(STACK_CELLS // max(size, 1) ** 2, 1) if size <= LARGEST_DENSE else 1
            for taken in np.diff([*range(0, count, height), count]).tolist():
                cuts.append((size, cuts[-1][1] + taken, cuts[-1][2] + taken * size))
        ends = backend.to_host(whole.offsets.take(backend.to_device(np.array(cuts)[:, 2].copy()))).tolist()
        stacks = []
        for (_, graph, vertex), (size, graph_end, vertex_end), entry, end in zip(cuts, cuts[1:], ends, ends[1:]):
            if size > 1:
                weights = None if whole.weights is None else whole.weights[entry:end]
                part = Csr(whole.offsets[vertex : vertex_end + 1] - entry, whole.neighbors[entry:end] - vertex, weights)
                stacks.append((size, slice(graph, graph_end), slice(vertex, vertex_end), part))
        return stacks


def _embed_stacks(
    layout: _SizeOrder, width: int, normalized: bool, request: Request, progress: ProgressCallback
) -> tuple[Array, Array, Array]:
    """Solve each stack, and return the ``vectors``, ``values`` and ``valid`` of a ``BatchEmbedding`` in input order."""
    adjacency, xp = layout.adjacency, layout.adjacency.backend.xp
    vectors, values = xp.zeros((adjacency.n_rows, width)), xp.zeros((len(layout.sizes), width))
    components, degrees = label_components(adjacency)[0], adjacency.degrees
    roots = xp.sqrt(xp.where(degrees > 0, degrees, 1.0)) if normalized else xp.ones(len(degrees))
    for size, graphs, vertices, part in layout.split_into_stacks():
        report(progress, "eigenvectors", vertices.start / adjacency.n_rows)
        count = min(width, size - 1)
        own_components, own_degrees, own_roots = (x[vertices].reshape(-1, size) for x in (components, degrees, roots))
        if size <= LARGEST_DENSE:
            found, block = _solve_stack(part, own_components - own_components[:, :1], own_degrees, own_roots, count)
        else:
            spectrum = solve(make_problem(part, normalized=normalized), count + 1, "auto", request, lambda _: None)
            found, block = adjacency.backend.to_device(spectrum.values[None, 1:]), spectrum.vectors[None, 1:]
        block = fix_signs(block / own_roots[:, None])
        values[graphs, :count], vectors[vertices, :count] = found, block.transpose(0, 2, 1).reshape(-1, count)
    valid = xp.arange(1, width + 1) < layout.sizes[:, None]
    return (
        vectors.take(_invert_order(layout.vertices), axis=0),
        values.take(_invert_order(layout.graphs), axis=0),
        valid,
    )


def _solve_stack(part: Csr, components: Array, degrees: Array, roots: Array, count: int) -> tuple[Array, Array]:
    """The ``count`` eigenpairs after the first of each graph in a stack. The arrays have a row for each graph.

    ``roots`` has the square roots of the masses. As in the sparse solver, the null vectors are built exactly from the
    components. The dense matrices have their null space shifted above the rest of the spectrum.
    """
    xp, (height, size) = part.backend.xp, degrees.shape
    diagonal, extra_nulls = degrees / roots / roots, components.max(axis=1, keepdims=True)
    units = diagonal.max(axis=1, keepdims=True)
    units += units == 0
    disconnected = bool(extra_nulls.max())
    matrices = _build_null_projectors(components, roots, disconnected)
    rows, scale = part.backend.entry_rows(part), (1 / roots / xp.sqrt(units)).ravel()
    weights = scale.take(rows) if part.weights is None else part.weights * scale.take(rows)
    matrices.reshape(-1)[rows.astype(np.int64) * size + part.neighbors % size] -= weights * scale.take(part.neighbors)
    matrices.reshape(height, -1)[:, :: size + 1] += diagonal / units
    values, block = part.backend.lowest_eigenpairs(matrices, count)
    values = xp.maximum(values, 0) * units
    if not disconnected:
        return values, block
    # These index the computed pairs. They are negative for the null vectors, which come first.
    places = xp.arange(count) - extra_nulls
    graphs, found = xp.arange(height)[:, None], xp.maximum(places, 0)
    block = xp.where(places[:, :, None] < 0, _build_null_vectors(components, roots, count), block[graphs, found])
    return xp.where(places < 0, 0.0, values[graphs, found]), block


def _build_null_projectors(components: Array, roots: Array, disconnected: bool) -> Array:
    """``NULL_LIFT`` times the projector onto each graph's null space."""
    squares = (roots * roots)[:, None]
    together = components[:, :, None] == components[:, None] if disconnected else None
    null = roots / (squares if together is None else squares * together).sum(axis=2) ** 0.5
    projectors = (NULL_LIFT * null)[:, :, None] * null[:, None]
    if together is not None:
        projectors *= together
    return projectors


def _build_null_vectors(components: Array, roots: Array, count: int) -> Array:
    """``Problem.build_null_vectors`` for a stack. The vectors beyond a graph's number of components mean nothing."""
    xp = backend_of(roots).xp
    roots, labels, component = roots[:, None], components[:, None], xp.arange(count)[:, None]
    masses = ((roots * roots * side).sum(axis=2, keepdims=True) for side in (labels == component, labels > component))
    return contrast_components(roots, labels, *(xp.where(mass > 0, mass, 1.0) for mass in masses))


def _invert_order(order: Array) -> Array:
    xp = backend_of(order).xp
    places = xp.empty(len(order), np.int32)
    places[order] = xp.arange(len(order), dtype=np.int32)
    return places
