"""A replacement for pymetis's ``part_graph`` that uses this library's partitioner. Only the import has to change.

>>> from gpuspectral import pymetis
>>> pymetis.part_graph(2, [[1], [0, 2], [1, 3], [2]]).edge_cuts
1
"""

import array
import enum
import itertools
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpuspectral.errors import GraphError
from gpuspectral.graphs.graph import Graph
from gpuspectral.options import check_integer
from gpuspectral.partitioning.api import partition

__all__ = ["CSRAdjacency", "GraphPartition", "ObjType", "Options", "part_graph", "zero_copy_dtype"]

UNSET = -1  # METIS takes its default for an option of this value.
# ``ptype`` is accepted and not read, as in pymetis, where the argument ``recursive`` chooses the scheme.
ACCEPTED_OPTIONS = ("ufactor", "seed", "contig", "ncuts", "ptype")
# These options may only be unset or 0. Zero selects what this library does anyway: it minimizes the edge cut, numbers
# vertices from 0, and leaves the other features off.
ZERO_ONLY_OPTIONS = ("objtype", "numbering", "minconn", "no2hop", "dbglvl", "compress", "ccorder", "pfactor")
UNSUPPORTED_OPTIONS = (
    *("ctype", "iptype", "rtype", "niter", "nseps"),
    *("balance", "gtype", "help", "ncommon", "nooutput", "tpwgts", "ubvec"),
)
OPTIONS = ACCEPTED_OPTIONS + ZERO_ONLY_OPTIONS + UNSUPPORTED_OPTIONS

# These are METIS's default imbalances, in thousandths, which programs that switch may rely on.
KWAY_UFACTOR, RECURSIVE_UFACTOR = 30, 1
MOST_RECURSIVE_PARTS = 8  # Up to this many parts, pymetis chooses recursive bisection by default.


class GraphPartition(NamedTuple):
    """The result of `part_graph`, a named tuple as in pymetis.

    Attributes
    ----------
    edge_cuts : int
        The total weight of the edges between parts. It is a float if that total is not an integer.
    vertex_part : sequence of int
        Each vertex's part, numbered from 0.

    Examples
    --------
    >>> edge_cuts, vertex_part = part_graph(2, [[1], [0, 2], [1, 3], [2]])
    >>> edge_cuts, sorted(vertex_part)
    (1, [0, 0, 1, 1])
    """

    edge_cuts: int
    vertex_part: Sequence[int]


@dataclass(frozen=True)
class CSRAdjacency:
    """A graph in compressed sparse row (CSR) form.

    Parameters
    ----------
    adj_starts : array of n + 1 integers
        The row offsets, which METIS calls ``xadj``.
    adjacent : array of integers
        Vertex ``i`` has the neighbours ``adjacent[adj_starts[i] : adj_starts[i + 1]]``. METIS calls it ``adjncy``.

    Examples
    --------
    >>> path = CSRAdjacency(adj_starts=[0, 1, 3, 5, 6], adjacent=[1, 0, 2, 1, 3, 2])
    >>> part_graph(2, path).edge_cuts
    1
    """

    adj_starts: Any
    adjacent: Any


class ObjType(enum.IntEnum):
    """The objectives that METIS's option ``objtype`` can name. Only ``CUT``, the edge cut, is supported.

    Examples
    --------
    >>> part_graph(2, [[1], [0, 2], [1, 3], [2]], options=Options(objtype=ObjType.CUT)).edge_cuts
    1
    """

    CUT = 0
    VOL = 1
    NODE = 2


class Options:
    """METIS's options, which are set as keyword arguments or as attributes. An unset option has the value -1.

    Parameters
    ----------
    **kwargs : int
        Options under their METIS names. `part_graph` follows ``ufactor``, ``seed``, ``contig`` and ``ncuts``.

    Raises
    ------
    AttributeError
        If METIS has no option of a given name.

    Examples
    --------
    >>> options = Options(ufactor=50)
    >>> options.ufactor, options.seed
    (50, -1)
    """

    def __init__(self, **kwargs: int) -> None:
        vars(self).update(dict.fromkeys(OPTIONS, UNSET))
        for name, value in kwargs.items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: int) -> None:
        if name not in OPTIONS:
            raise AttributeError(f"METIS has no option {name!r}")
        vars(self)[name] = operator.index(value)

    def set_defaults(self) -> None:
        """Unset every option.

        Examples
        --------
        >>> options = Options(ufactor=50)
        >>> options.set_defaults()
        >>> options.ufactor
        -1
        """
        vars(self).update(vars(Options()))


def zero_copy_dtype() -> np.dtype:
    """Return an integer type for the arrays of a `CSRAdjacency`.

    It exists for compatibility with pymetis. Any other integer type works as well.

    Returns
    -------
    numpy.dtype

    Examples
    --------
    >>> zero_copy_dtype()
    dtype('int64')
    """
    return np.dtype(np.int64)


def part_graph(
    nparts: int,
    adjacency: Any = None,
    xadj: Any = None,
    adjncy: Any = None,
    *,
    vweights: Any = None,
    eweights: Any = None,
    tpwgts: Any = None,
    recursive: bool | None = None,
    contiguous: bool | None = None,
    options: Any = None,
    warn_on_copies: bool = False,
) -> GraphPartition:
    """Split a graph into ``nparts`` balanced parts, with the arguments and the result of ``pymetis.part_graph``.

    Parameters
    ----------
    nparts : int
        The number of parts. If the graph has fewer vertices, the last parts stay empty.
    adjacency : CSRAdjacency, or a list or dict of each vertex's neighbours
        Vertices are numbered from 0. pymetis's own ``CSRAdjacency`` is accepted too.
    xadj, adjncy : arrays of integers, optional
        The two arrays of a `CSRAdjacency`, in place of ``adjacency``.
    vweights : array, optional
        A weight for each vertex. Several loads have shape ``(n, c)``, or are flattened vertex by vertex as in METIS.
    eweights : array, optional
        A weight for each listed neighbour.
    tpwgts : array, optional
        Each part's target weight, as a fraction of the total.
        With several loads it may have shape ``(nparts, c)``, or be flattened part by part.
    recursive : bool, optional
        The method is always multilevel k-way, so this only chooses METIS's default ``ufactor``: 1 if true, and 30 if
        false. By default it is true for up to 8 parts. The default of 1 is raised, to at most 30, to leave room for
        the heaviest vertex. For contiguous parts or several loads, the default is always 30.
    contiguous : bool, optional
        Whether each part must be connected.
    options : Options, optional
        This module's or pymetis's. ``ufactor`` is the imbalance in thousandths, ``contig`` is ``contiguous``,
        ``seed`` is the seed, and ``ncuts`` above 1 is ``effort="strong"``.
    warn_on_copies : bool
        This has no effect.

    Returns
    -------
    GraphPartition

    Raises
    ------
    ValueError
        If an option is set that has no counterpart here. The message names it.
    BalanceError
        If contiguous parts within the imbalance were not found.

    Examples
    --------
    >>> path = CSRAdjacency([0, 1, 3, 5, 6], [1, 0, 2, 1, 3, 2])
    >>> part_graph(2, path, tpwgts=[0.75, 0.25], eweights=[1, 1, 5, 5, 5, 5])
    GraphPartition(edge_cuts=1, vertex_part=array('q', [1, 0, 0, 0]))
    """
    nparts = check_integer("nparts", nparts, 1)
    options = Options() if options is None else options
    _refuse_unsupported_options(options)
    graph = _build_graph(_as_csr(adjacency, xadj, adjncy), vweights, eweights)
    connected = bool(contiguous) or options.contig > 0
    recursive = nparts <= MOST_RECURSIVE_PARTS if recursive is None else recursive
    ufactor = options.ufactor
    if ufactor == UNSET:
        ufactor = _choose_recursive_ufactor(graph, nparts) if recursive and not connected else KWAY_UFACTOR
    k, targets = min(nparts, graph.n_vertices), _as_rows(tpwgts, "tpwgts", nparts, "parts")
    found = partition(
        graph,
        k,
        imbalance=check_integer("ufactor", ufactor, 0, 999) / 1000,
        effort="strong" if options.ncuts > 1 else "default",
        targets=None if targets is None else targets[:k],
        connected=connected,
        seed=0 if options.seed == UNSET else abs(options.seed),
    )
    cut: Any = int(found.cut_weight) if found.cut_weight.is_integer() else found.cut_weight
    return GraphPartition(cut, array.array("q", found.labels.astype(np.int64).tobytes()))


def _refuse_unsupported_options(options: Any) -> None:
    """Raise a ``ValueError`` if ``options`` sets a METIS option that this library cannot follow."""
    for name in ZERO_ONLY_OPTIONS + UNSUPPORTED_OPTIONS:
        value = getattr(options, name, UNSET)
        if value != UNSET and not (value == 0 and name in ZERO_ONLY_OPTIONS):
            raise ValueError(
                f"the METIS option {name}={value} has no counterpart in gpuspectral; leave it unset. "
                "The options that are followed are ufactor, seed, contig and ncuts"
            )


def _choose_recursive_ufactor(graph: Graph, nparts: int) -> int:
    """Return METIS's default imbalance for recursive bisection, raised to leave room for the heaviest vertex.

    That default is very tight. METIS itself exceeds it where meeting it would make the cut much worse.
    """
    weights = graph.vertex_weights
    if weights is None:
        return RECURSIVE_UFACTOR
    if weights.ndim > 1:
        return KWAY_UFACTOR
    return min(RECURSIVE_UFACTOR + int(1000 * nparts * weights.max() / weights.sum()), KWAY_UFACTOR)


def _as_csr(adjacency: Any, xadj: Any, adjncy: Any) -> CSRAdjacency:
    if (xadj is None) != (adjncy is None) or (adjacency is None) == (xadj is None):
        raise TypeError("pass either adjacency, or both xadj and adjncy")
    if adjacency is None:
        return CSRAdjacency(xadj, adjncy)
    if hasattr(adjacency, "adj_starts"):
        return adjacency
    try:
        rows = [adjacency[vertex] for vertex in range(len(adjacency))]
    except KeyError as missing:
        raise GraphError(f"adjacency has no entry for vertex {missing}; number the vertices from 0") from None
    neighbors = np.fromiter(itertools.chain.from_iterable(rows), np.int64)
    return CSRAdjacency(np.cumsum([0, *map(len, rows)]), neighbors)


def _build_graph(csr: CSRAdjacency, vweights: Any, eweights: Any) -> Graph:
    offsets, n_entries = np.asarray(csr.adj_starts, np.int64), len(csr.adjacent)
    n, degrees = len(offsets) - 1, np.diff(offsets)
    if n < 1 or offsets[0] != 0 or offsets[-1] != n_entries or degrees.min() < 0:
        raise GraphError(f"the graph needs a vertex, and offsets (xadj) that rise from 0 to its {n_entries} neighbours")
    eweights = None if eweights is None or not len(eweights) else eweights
    if eweights is not None and len(eweights) != n_entries:
        raise GraphError(f"eweights must have a weight for each of the {n_entries} neighbours, not {len(eweights)}")
    sources, loads = np.repeat(np.arange(n, dtype=np.int32), degrees), _as_rows(vweights, "vweights", n, "vertices")
    return Graph.from_edges(sources, np.asarray(csr.adjacent), eweights, n_vertices=n, vertex_weights=loads)


def _as_rows(values: Any, name: str, n_rows: int, rows: str) -> np.ndarray | None:
    """Reshape a flat METIS array to ``n_rows`` rows with a column for each load, or to a vector for one load.

    An empty array gives None. ``name`` and ``rows`` are the words for the argument and its rows in the error message.
    """
    if values is None or not len(values):
        return None
    table = np.asarray(values)
    if len(table) % n_rows:
        raise ValueError(f"{name} must have equally many numbers for each of the {n_rows} {rows}, not {len(table)}")
    table = table.reshape(n_rows, -1)
    return table[:, 0] if table.shape[1] == 1 else table
