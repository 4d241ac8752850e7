"""Pictures of spectra, cuts and parts. Each function draws on ``ax``, or on a new figure, and returns the ``Axes``.

Arrays and graphs may be on a GPU.
"""

import re
from typing import Any

import numpy as np

from gpuspectral.backends.devices import CPU
from gpuspectral.clustering.eigengap import find_clear_gaps
from gpuspectral.clustering.result import Clustering
from gpuspectral.cuts.sweep import Cut
from gpuspectral.eigen.spectrum import embed
from gpuspectral.graphs.conversion import as_graph
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.labels import check_labels
from gpuspectral.graphs.naming import order_by_name
from gpuspectral.graphs.structure import list_upper_edges
from gpuspectral.graphs.validation import check_array

try:
    from matplotlib import colormaps
    from matplotlib.axes import Axes
    from matplotlib.collections import LineCollection
    from matplotlib.colors import ListedColormap, LogNorm
    from matplotlib.ticker import EngFormatter, MaxNLocator
except ImportError as error:
    raise ImportError("pictures need Matplotlib; install the 'plot' extra: pip install 'gpuspectral[plot]'") from error

__all__ = ["adjacency", "dendrogram", "embedding", "fiedler", "parts", "spectrum", "sweep"]

INK, ACCENT, FAINT = "tab:blue", "tab:red", "0.7"
MOST_MARKERS = 100  # A curve gets markers up to this many points. More would merge into a thick line.
NOT_IN_XML = r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]"  # An SVG file cannot show these characters.
MOST_NAMES = 50  # Up to this many vertices have room for their names.
MOST_EDGES = 60_000  # With more edges than this, the vertices alone fill the picture, and only they are drawn.
MOST_BLOCKS = 64  # Up to this many blocks of a matrix are outlined.
# A matrix is drawn with this many cells along a side, which is about one for each pixel of a default figure.
MATRIX_CELLS = 400
LAYOUT_TOL = 0.05  # A spectral layout is solved to this tolerance, which the eye cannot tell from an exact one.


def spectrum(values: Any, *, ax: Axes | None = None) -> Axes:
    """Draw ascending eigenvalues, and shade the largest clear gap, by which `cluster` would choose ``k``.

    Parameters
    ----------
    values : array
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default it is a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import gpuspectral as gs
    >>> ax = gs.plot.spectrum(gs.eigenpairs(gs.gallery.planted(200, 4), 12).values)
    """
    values, ax = _as_vector(values, "values"), _prepare_axes(ax)
    ax.plot(np.arange(1, len(values) + 1), values, "o" if len(values) <= MOST_MARKERS else "-", color=INK)
    for k in find_clear_gaps(values, len(values))[:1]:
        ax.axhspan(values[k - 1], values[k], color=ACCENT, alpha=0.12, linewidth=0, label=f"largest gap, after {k}")
        ax.legend(loc="upper left")
    _count_along(ax.xaxis)
    ax.set(title="Spectrum", xlabel="index", ylabel="eigenvalue")
    return ax


def fiedler(vector: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a vector's entries in ascending order. A step in the Fiedler vector is a good cut.

    Parameters
    ----------
    vector : array of shape (n,)
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default it is a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import gpuspectral as gs
    >>> ax = gs.plot.fiedler(gs.fiedler(gs.gallery.planted(200, 2)).vector)
    """
    vector, ax = _as_vector(vector, "vector"), _prepare_axes(ax)
    ax.axhline(0, color=FAINT, linewidth=0.8)
    _draw_curve(ax, np.sort(vector))
    ax.set(title="Fiedler vector", xlabel="vertices, in ascending order", ylabel="entry")
    return ax


def sweep(cut: Cut, *, ax: Axes | None = None) -> Axes:
    """Draw the score of each prefix of a sweep, and the chosen cut. A refined cut lies below the curve.

    Parameters
    ----------
    cut : Cut
        From `bisect` or `sweep_cut`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default it is a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import gpuspectral as gs
    >>> ax = gs.plot.sweep(gs.bisect(gs.gallery.grid(20, 5)))
    """
    profile, mask, ax = _to_host(cut.profile), _to_host(cut.mask), _prepare_axes(ax)
    sizes = [count for count in (int(mask.sum()), int((~mask).sum())) if 0 < count <= len(profile)]
    size = min(sizes, key=lambda count: abs(profile[count - 1] - cut.score), default=int(mask.sum()))
    _draw_curve(ax, profile, label="prefixes")
    ax.plot(size, cut.score, "o", color=ACCENT, label=f"chosen cut: {cut.score:.4g}")
    if cut.score > 0 and profile[np.isfinite(profile)].max(initial=0) > 10 * cut.score:
        ax.set_yscale("log", nonpositive="mask")
    ax.legend(loc="upper center")
    ax.set(title="Sweep", xlabel="vertices on the first side", ylabel=cut.objective.replace("_", " "))
    return ax


def dendrogram(clustering: Clustering, *, ax: Axes | None = None) -> Axes:
    """Draw the tree of a recursive clustering. Each leaf shows a cluster's number and its size.

    Parameters
    ----------
    clustering : Clustering
        From ``cluster(..., method="recursive")``.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default it is a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import gpuspectral as gs
    >>> ax = gs.plot.dendrogram(gs.cluster(gs.gallery.planted(200, 4), 4, method="recursive"))
    """
    from scipy.cluster import hierarchy

    tree, sizes = clustering.linkage(), np.bincount(_to_host(clustering.labels))
    if not len(tree):
        raise ValueError("a dendrogram needs at least two clusters")
    ax, names = _prepare_axes(ax), [f"{label} ({size:,})" for label, size in enumerate(sizes)]
    hierarchy.dendrogram(tree, labels=names, link_color_func=lambda _: INK, leaf_rotation=90, ax=ax)
    ax.set(title="Splits", xlabel="cluster (vertices)", ylabel="order of the splits, the first at the top", yticks=[])
    return ax


def embedding(clustering: Clustering, *, ax: Axes | None = None) -> Axes:
    """Draw the vertices on the two principal axes of a clustering's embedding, coloured by cluster.

    Parameters
    ----------
    clustering : Clustering
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default it is a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import gpuspectral as gs
    >>> ax = gs.plot.embedding(gs.cluster(gs.gallery.planted(200, 4), 4))
    """
    points, labels = _to_host(clustering.embedding), _to_host(clustering.labels)
    if points.shape[1] < 2:
        raise ValueError("these clusters have no embedding to draw; use parts")
    points = points - points.mean(axis=0)
    xy, ax, palette = (
        points @ np.linalg.eigh(points.T @ points)[1][:, :-3:-1],
        _prepare_axes(ax),
        _make_palette(clustering.k),
    )
    _draw_vertices(ax, xy, labels % len(palette), palette, np.clip(300 / len(xy) ** 0.5, 3, 8))
    ax.set(title=f"{clustering.k:,} clusters", xlabel="spectral embedding", xticks=[], yticks=[])
    return ax


def adjacency(graph: Any, by: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw where the adjacency matrix has entries.

    In a large matrix a cell covers many entries, and is darker where more of them are edges.

    Parameters
    ----------
    graph : Graph, or anything that `as_graph` takes
    by : array of shape (n,), optional
        Labels or a vector to sort the vertices by.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default it is a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import gpuspectral as gs
    >>> ax = gs.plot.adjacency(gs.gallery.planted(200, 4))
    """
    graph = as_graph(graph)
    n, (first, second) = graph.n_vertices, _list_edges(graph)
    cells, ranks = min(n, MATRIX_CELLS), np.arange(n)
    if by is not None:
        by = _as_vector(order_by_name(by, "by", graph.ids, n), "by", n)
        ranks[np.argsort(by, kind="stable")] = np.arange(n)
    cell = ranks * cells // n
    counts = np.bincount(cell[first] * cells + cell[second], minlength=cells**2).reshape(cells, cells)
    counts = counts + counts.T
    shades = ListedColormap(colormaps["Blues"](np.linspace(0.4 if counts.max() > 1 else 1, 1, 64)))
    ax = _prepare_axes(ax)
    ax.imshow(counts, shades, LogNorm(1, max(counts.max(), 2)), extent=(0, n, n, 0))
    if by is not None and by.dtype.kind in "biu" and len(sizes := np.unique_counts(by).counts) <= MOST_BLOCKS:
        starts = sizes.cumsum() - sizes
        ax.bar(starts, sizes, sizes, starts, align="edge", fill=False, edgecolor=ACCENT, linewidth=0.8)
    _count_along(ax.xaxis)
    _count_along(ax.yaxis)
    ax.set(title="Adjacency matrix" + ("" if by is None else ", reordered"), xlim=(0, n), ylim=(n, 0))
    return ax


def parts(graph: Any, labels: Any = None, coordinates: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw a graph coloured by its labels, with the edges between parts in grey.

    Parameters
    ----------
    graph : Graph, or anything that `as_graph` takes
    labels : array of shape (n,), optional
    coordinates : array of shape (n, 2) or wider, optional
        Where the vertices sit. Without them, the largest component is drawn in its spectral layout, which takes an
        eigensolve.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default it is a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import gpuspectral as gs
    >>> ax = gs.plot.parts(gs.gallery.path(4), [0, 0, 1, 1], gs.gallery.points(4))
    """
    graph, caption = as_graph(graph), ""
    n = graph.n_vertices
    with graph.location.activate():
        labels = np.zeros(n, int) if labels is None else _to_host(check_labels(graph, labels))
    distinct, labels = np.unique(labels, return_inverse=True)
    names, coordinates = graph.names, order_by_name(coordinates, "coordinates", graph.ids, n)
    if coordinates is None:
        graph = Graph(graph.csr).largest_component()
        labels, names = labels[graph.names], names[graph.names]
        dimensions = min(2, graph.n_vertices - 1)
        coordinates = embed(graph, dimensions, tol=LAYOUT_TOL, device=graph.device) if dimensions else [0.0]
        caption = "spectral layout"
        if graph.n_vertices < n:
            caption += f" of the largest component: {graph.n_vertices:,} of {n:,} vertices"
    xy, ax = _as_plane(coordinates, graph.n_vertices), _prepare_axes(ax)
    _draw_graph(ax, graph, xy, labels, _make_palette(len(distinct)))
    if len(names) <= MOST_NAMES:
        for name, (x, y) in zip(names, xy):
            text = re.sub(NOT_IN_XML, "\ufffd", str(name))
            ax.text(x, y, text, fontsize=7, ha="center", va="center", parse_math=False, usetex=False)
    ax.spines[:].set_visible(False)
    ax.set(title=f"{len(distinct):,} parts" if len(distinct) > 1 else "", xlabel=caption, xticks=[], yticks=[])
    ax.set_aspect("auto" if caption else "equal", "datalim")
    return ax


def _draw_graph(ax: Axes, graph: Graph, xy: np.ndarray, labels: np.ndarray, palette: np.ndarray) -> None:
    n, shades = graph.n_vertices, labels % len(palette)
    with_edges = graph.n_edges <= MOST_EDGES
    # In points. Over a default figure, discs leave room for their edges, or else they overlap into solid colour.
    size = 13 if n <= MOST_NAMES else np.clip((100 if with_edges else 700) / n**0.5, 1.2, 6)
    if with_edges:
        first, second = _list_edges(graph)
        colours = np.where((labels[first] == labels[second])[:, None], palette[shades[first]], 0.8)
        segments: Any = np.stack([xy[first], xy[second]], axis=1)
        width = np.clip(70 / max(graph.n_edges, 1) ** 0.5, 0.2, 1)
        ax.add_collection(LineCollection(segments, colors=colours, linewidths=width, zorder=1, rasterized=n > 1000))
    _draw_vertices(ax, xy, shades, (palette + 1) / 2 if n <= MOST_NAMES else palette, size)  # pale, behind a name


def _draw_vertices(ax: Axes, xy: np.ndarray, shades: np.ndarray, palette: np.ndarray, size: float) -> None:
    """One line of markers for each colour draws many times faster than a scatter with a colour for each point."""
    for shade in np.unique(shades):
        x, y = xy[shades == shade].T
        ax.plot(x, y, "o", color=palette[shade], markersize=size, markeredgewidth=0, rasterized=len(xy) > 1000)


def _make_palette(count: int) -> np.ndarray:
    """RGB rows, strong colours first. Grey is left out, for the cut."""
    paired = np.delete(colormaps["tab20"](np.arange(20)), [14, 15], axis=0)
    return np.vstack([paired[::2], paired[1::2], colormaps["tab20b"](np.arange(20))])[:count, :3]


def _as_plane(coordinates: Any, n: int) -> np.ndarray:
    points = _to_host(coordinates, "coordinates")
    if points.ndim not in (1, 2) or len(points) != n or points.dtype.kind not in "iuf":
        raise ValueError(f"coordinates must be a row of numbers for each of the {n} vertices, not shape {points.shape}")
    return np.column_stack([points.reshape(n, -1)[:, :2], np.zeros(n)])[:, :2]


def _as_vector(data: Any, name: str, length: int | None = None) -> np.ndarray:
    vector = _to_host(data, name)
    if vector.ndim != 1 or vector.dtype.kind not in "biuf" or length not in (None, len(vector)):
        raise ValueError(
            f"{name} must be an array of {length or 'some'} numbers, not {type(data).__name__} of shape {vector.shape}"
        )
    return vector


def _draw_curve(ax: Axes, heights: np.ndarray, label: str | None = None) -> None:
    style = ".-" if len(heights) <= MOST_MARKERS else "-"
    ax.plot(np.arange(1, len(heights) + 1), heights, style, color=INK, linewidth=1.2, label=label)
    _count_along(ax.xaxis)


def _count_along(axis: Any) -> None:
    axis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axis.set_major_formatter(EngFormatter(sep=""))


def _list_edges(graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    with graph.location.activate():
        first, second, _ = list_upper_edges(graph.csr)
    return _to_host(first), _to_host(second)


def _to_host(data: Any, name: str = "the data") -> np.ndarray:
    return CPU.put(check_array(data, name))


def _prepare_axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]
