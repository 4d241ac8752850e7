"""What ``partition`` and ``refine`` return."""

from dataclasses import dataclass
from typing import Any

from gpuspectral.backends.devices import device_of
from gpuspectral.core.csr import Array
from gpuspectral.cuts.halos import find_halo
from gpuspectral.graphs.conversion import run_on_graph
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.groups import membership
from gpuspectral.options import check_integer
from gpuspectral.results import Result


@dataclass(frozen=True, repr=False)
class Partition(Result):
    """A part number for each vertex.

    Attributes
    ----------
    labels : int32 array of shape (n,)
    cut_weight : float
        The weight of the edges between parts.
    part_weights : array of shape (k,), or (k, c) with c constraints
    imbalance : float
        How far the heaviest part is above its target weight, rounded up, in the worst constraint.
    device : str

    Examples
    --------
    >>> import gpuspectral as gs
    >>> parts = gs.partition(gs.gallery.path(6), 3)
    >>> parts.cut_weight, parts.part_weights.tolist()
    (2.0, [2.0, 2.0, 2.0])
    """

    labels: Array
    cut_weight: float
    part_weights: Array
    imbalance: float
    device: str

    def order(self) -> tuple[Array, Array]:
        """Group the vertices by part.

        Returns
        -------
        vertices : int32 array of shape (n,)
        offsets : array of shape (k + 1,)
            Part ``p`` is ``vertices[offsets[p] : offsets[p + 1]]``.

        Examples
        --------
        >>> from gpuspectral import gallery, partition
        >>> partition(gallery.path(4), 2, fixed=[1, -1, -1, 0]).order()[0]
        array([2, 3, 0, 1], dtype=int32)
        """
        with device_of(self.labels).activate():
            members = membership(self.labels, len(self.part_weights))
            return members.neighbors.copy(), members.offsets.copy()

    def halo(self, graph: Any, part: int) -> Array:
        """The vertices outside ``part`` that touch it.

        Parameters
        ----------
        graph : Graph, or anything that `as_graph` takes
            The graph that was partitioned. A `Graph` spares each call the conversion.
        part : int

        Returns
        -------
        int32 array
            Ascending vertex numbers, where ``graph`` lives.

        Examples
        --------
        >>> from gpuspectral import gallery, partition
        >>> graph = gallery.path(6)
        >>> partition(graph, 2, fixed=[0, -1, -1, -1, -1, 1]).halo(graph, 0)
        array([3], dtype=int32)
        """
        part = check_integer("part", part, 0, len(self.part_weights) - 1)

        def compute(graph: Graph) -> Array:
            if graph.n_vertices != len(self.labels):
                raise ValueError(f"the graph has {graph.n_vertices} vertices, but the parts have {len(self.labels)}")
            return find_halo(graph.csr, graph.location.put(self.labels), part)

        return run_on_graph(graph, "auto", compute)
