"""Graphs to try things on. Each is the same on every device, and is returned on ``device``.

Grids, R-MAT and planted partitions are generated there; the geometric families need SciPy, and are uploaded as edges.
"""

import math
from collections.abc import Callable
from types import ModuleType

import numpy as np

from gpuspectral.backends.devices import CPU
from gpuspectral.backends.dispatch import choose_device
from gpuspectral.core.csr import Array
from gpuspectral.core.hashing import derive_seed, random_bits, random_uniform
from gpuspectral.graphs.graph import Graph, build_graph
from gpuspectral.graphs.structure import list_upper_edges
from gpuspectral.graphs.validation import MAX_VERTICES, Entries, Source
from gpuspectral.options import check_choice, check_integer, check_real, check_seed

Edges = tuple[Array, Array]
RMAT_QUADRANTS = (0.57, 0.76, 0.95)  # These are the running sums of Graph500's probabilities for the four quadrants.
ROAD_SEGMENTS = 5  # A road between two junctions has about this many edges.
ROAD_LOOPS = 0.12  # Beside the spanning tree of the junctions, this share of their other Delaunay edges become roads.
EDGES_AT_A_TIME = 1 << 24  # Random edges are drawn in batches of this many, which bounds the temporary arrays.


def path(n: int, *, device: str = "cpu") -> Graph:
    """Make a line of vertices.

    Parameters
    ----------
    n : int
        The number of vertices.
    device : str, default "cpu"
        Where the graph is to live.

    Returns
    -------
    Graph

    Examples
    --------
    >>> path(5).n_edges
    4
    """
    return grid(n, device=device)


def grid(*sides: int, device: str = "cpu") -> Graph:
    """Make a grid, numbered in row-major order.

    Parameters
    ----------
    *sides : int
        The number of vertices along each dimension.
    device : str, default "cpu"
        Where the graph is to live.

    Returns
    -------
    Graph

    Examples
    --------
    >>> grid(3, 4).n_edges, grid(2, 2, 2).n_edges
    (17, 12)
    """
    n = _check_size(math.prod(check_integer("a side", side, 1) for side in sides) if sides else 0)

    def edges(xp: ModuleType) -> Edges:
        vertices = xp.arange(n, dtype=np.int32).reshape(sides)
        lower, upper = (
            [vertices[(slice(None),) * axis + (part,)].ravel() for axis in range(len(sides))]
            for part in (slice(-1), slice(1, None))
        )
        return xp.concatenate(lower), xp.concatenate(upper)

    return _build_from_edges(n, edges, device)


def points(n: int, *, seed: int = 0) -> np.ndarray:
    """Make the coordinates of `delaunay` and `geometric`: uniform in the unit square, numbered along strips.

    Parameters
    ----------
    n : int
        The number of points.
    seed : int, default 0

    Returns
    -------
    array of shape (n, 2)

    Examples
    --------
    >>> points(100).shape
    (100, 2)
    """
    xy = random_uniform(np, 2 * _check_size(n), check_seed(seed)).reshape(n, 2)
    return xy[np.argsort(np.floor(xy[:, 1] * math.sqrt(n) / 2) + xy[:, 0], kind="stable")]


def delaunay(n: int, *, seed: int = 0, device: str = "cpu") -> Graph:
    """Make the Delaunay triangulation of ``points(n)``, a 2-D mesh of about ``3 n`` edges.

    Parameters
    ----------
    n : int
        The number of vertices.
    seed : int, default 0
    device : str, default "cpu"
        Where the graph is to live.

    Returns
    -------
    Graph

    Examples
    --------
    >>> round(delaunay(1000).n_edges / 1000)
    3
    """
    return _build_from_edges(check_integer("n", n, 3), lambda xp: _triangulate(points(n, seed=seed)), device)


def geometric(n: int, degree: float = 12, *, seed: int = 0, device: str = "cpu") -> Graph:
    """Join the ``points(n)`` that lie within a radius of each other. The graph may be disconnected.

    Parameters
    ----------
    n : int
        The number of vertices.
    degree : float, default 12
        The radius gives a vertex about this many neighbours.
    seed : int, default 0
    device : str, default "cpu"
        Where the graph is to live.

    Returns
    -------
    Graph

    Examples
    --------
    >>> round(geometric(5000, 6).degrees.mean())
    6
    """
    from scipy.spatial import KDTree

    radius = math.sqrt(check_real("degree", degree, 0, above=True) / (math.pi * _check_size(n)))
    return _build_from_edges(
        n, lambda xp: tuple(KDTree(points(n, seed=seed)).query_pairs(radius, output_type="ndarray").T), device
    )


def road(n: int, *, seed: int = 0, device: str = "cpu") -> Graph:
    """Make a connected graph like a road map: nearly a tree of junctions, with chains of degree 2 between them.

    Parameters
    ----------
    n : int
        The number of vertices.
    seed : int, default 0
    device : str, default "cpu"
        Where the graph is to live.

    Returns
    -------
    Graph

    Examples
    --------
    >>> round(road(1000).degrees.mean())
    2
    """
    from scipy.sparse import coo_array, csgraph

    junctions = max(3, check_integer("n", n, 3, MAX_VERTICES) // (ROAD_SEGMENTS + 1))
    xy = points(junctions, seed=seed)
    u, v, _ = list_upper_edges(delaunay(junctions, seed=seed).csr)
    tree = csgraph.minimum_spanning_tree(coo_array((np.hypot(*(xy[u] - xy[v]).T), (u, v)), shape=(junctions,) * 2))
    used = (np.ravel(tree[u, v]) > 0) | (random_uniform(np, len(u), derive_seed(seed, 1)) < ROAD_LOOPS)
    u, v = u[used], v[used]
    owner = np.sort(random_bits(np, n - junctions, derive_seed(seed, 2)) % np.uint64(len(u))).astype(np.int64)
    # Each road is the sequence: one junction, its inner vertices, the other junction.
    roads = np.concatenate([np.arange(len(u)), owner, np.arange(len(u))])
    order = np.argsort(roads, kind="stable")
    stops, linked = np.concatenate([u, np.arange(junctions, n), v])[order], np.diff(roads[order]) == 0
    return _build_from_edges(n, lambda xp: (stops[:-1][linked], stops[1:][linked]), device)


def rmat(n: int, degree: float = 16, *, seed: int = 0, device: str = "cpu") -> Graph:
    """Make a graph with power-law degrees by Graph500's R-MAT. Many of its vertices are isolated.

    Parameters
    ----------
    n : int
        The number of vertices.
    degree : float, default 16
        ``n * degree / 2`` edges are drawn, and repeats count once.
    seed : int, default 0
    device : str, default "cpu"
        Where the graph is to live.

    Returns
    -------
    Graph

    Examples
    --------
    >>> degrees = rmat(4096).degrees
    >>> bool(degrees.max() > 20 * degrees.mean())
    True
    """
    n, seed = _check_size(n), check_seed(seed)

    def draw(xp: ModuleType, first: int, count: int) -> Edges:
        rows, columns = xp.zeros(count, np.int32), xp.zeros(count, np.int32)
        for bit in range((n - 1).bit_length()):
            chance = random_uniform(xp, count, derive_seed(seed, bit), first)
            a, b, c = (chance >= bound for bound in RMAT_QUADRANTS)
            rows, columns = 2 * rows + b, 2 * columns + (a ^ b ^ c)
        return rows % n, columns % n

    return _build_from_draws(n, degree, draw, device)


def planted(
    n: int, k: int = 8, degree: float = 16, mixing: float = 0.1, *, seed: int = 0, device: str = "cpu"
) -> Graph:
    """Make a graph of equal communities. Vertex ``v`` is in community ``v * k // n``.

    Parameters
    ----------
    n : int
        The number of vertices.
    k : int, default 8
        The number of communities.
    degree : float, default 16
        ``n * degree / 2`` edges are drawn, and repeats count once.
    mixing : float, default 0.1
        The share of the edges that lead to any vertex, whatever its community.
    seed : int, default 0
    device : str, default "cpu"
        Where the graph is to live.

    Returns
    -------
    Graph

    Examples
    --------
    >>> planted(100, 4, mixing=0).largest_component().n_vertices
    25
    """
    n, seed = _check_size(n), check_seed(seed)
    k, mixing = check_integer("k", k, 1, n, "the number of vertices"), check_real("mixing", mixing, 0, 1)

    def draw(xp: ModuleType, first: int, count: int) -> Edges:
        rows = xp.arange(first, first + count, dtype=np.int64) % n
        low, high = (-(-(rows * k // n + side) * n // k) for side in (0, 1))
        place, chance = (random_uniform(xp, count, derive_seed(seed, stream), first) for stream in (0, 1))
        return rows.astype(np.int32), xp.where(chance < mixing, place * n, low + place * (high - low)).astype(np.int32)

    return _build_from_draws(n, degree, draw, device)


def shuffled(graph: Graph, *, seed: int = 0) -> Graph:
    """Renumber a graph's vertices at random. Its names and vertex weights are left out.

    Parameters
    ----------
    graph : Graph
    seed : int, default 0

    Returns
    -------
    Graph

    Examples
    --------
    >>> shuffled(path(5)).n_edges
    4
    """
    with graph.location.activate():
        xp = graph.csr.backend.xp
        numbers = xp.argsort(random_bits(xp, graph.n_vertices, check_seed(seed))).astype(np.int32)
        first, second, weights = list_upper_edges(graph.csr)
        return Graph.from_edges(numbers.take(first), numbers.take(second), weights, n_vertices=graph.n_vertices)


def generate(family: str, n: int, *, seed: int = 0, device: str = "cpu") -> Graph:
    """Make a graph of a family that is given by name.

    Parameters
    ----------
    family : str
        One of ``FAMILIES``.
    n : int
        The number of vertices, which a grid rounds to a square or a cube.
    seed : int, default 0
    device : str, default "cpu"
        Where the graph is to live.

    Returns
    -------
    Graph

    Examples
    --------
    >>> generate("grid3d", 990).n_vertices
    1000
    """
    check_choice("the gallery's family", family, FAMILIES)
    n = _check_size(n)
    if family in _GRID_DIMENSIONS:
        dimensions = _GRID_DIMENSIONS[family]
        return grid(*[round(n ** (1 / dimensions))] * dimensions, device=device)
    return _RANDOM_FAMILIES[family](n, seed=seed, device=device)


_GRID_DIMENSIONS = {"path": 1, "grid2d": 2, "grid3d": 3}
_RANDOM_FAMILIES: dict[str, Callable[..., Graph]] = {f.__name__: f for f in (delaunay, geometric, road, rmat, planted)}
FAMILIES = (*_GRID_DIMENSIONS, *_RANDOM_FAMILIES)


def _check_size(n: int) -> int:
    return check_integer("the number of vertices", n, 1, MAX_VERTICES)


def _triangulate(xy: np.ndarray) -> Edges:
    from scipy.spatial import Delaunay

    triangles = Delaunay(xy).simplices
    return triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()


def _build_from_draws(n: int, degree: float, draw: Callable[[ModuleType, int, int], Edges], device: str) -> Graph:
    total = int(n * check_real("degree", degree, 0, above=True) / 2)

    def edges(xp: ModuleType) -> Edges:
        rows, columns = xp.empty(total, np.int32), xp.empty(total, np.int32)
        for first in range(0, total, EDGES_AT_A_TIME):
            span = slice(first, first + EDGES_AT_A_TIME)
            rows[span], columns[span] = draw(xp, first, min(EDGES_AT_A_TIME, total - first))
        return rows, columns

    return _build_from_edges(n, edges, device)


def _build_from_edges(n: int, edges: Callable[[ModuleType], Edges], device: str) -> Graph:
    target = choose_device(device, CPU, 0)
    with target.activate():
        return build_graph(Source(Entries(n, *edges(target.backend.xp))), target)
