"""Validating the vertex labels that a caller passes in."""

from collections.abc import Set
from typing import Any

import numpy as np

from gpuspectral.core.arrays import all_of
from gpuspectral.core.csr import Array
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.naming import label_by_sets, order_by_name
from gpuspectral.graphs.validation import check_array, check_numbers
from gpuspectral.options import check_integer
from gpuspectral.spelling import option

# ``k`` may exceed the number of vertices by at most this much. Every part takes memory, even an empty one.
MOST_EMPTY_PARTS = 1 << 20


def check_labels(graph: Graph, data: Any) -> Array:
    """Return ``data`` as one int64 label per vertex, on the graph's device. Strings are numbered in sorted order."""
    if isinstance(data, list | tuple) and data and all(isinstance(group, Set) for group in data):
        data = label_by_sets(data, graph.ids, graph.n_vertices)
    labels = check_array(order_by_name(data, "labels", graph.ids, graph.n_vertices), "labels")
    is_text = labels.dtype.kind in "UT" or (labels.dtype == object and all(isinstance(x, str) for x in labels.flat))
    labels = np.unique_inverse(labels).inverse_indices if is_text else check_numbers(labels, "labels")
    if labels.shape != (graph.n_vertices,):
        raise ValueError(f"labels must have one entry per vertex, shape ({graph.n_vertices},), not {labels.shape}")
    are_integers = labels.dtype.kind in "biu" or (
        labels.dtype.kind == "f" and all_of((labels == labels.round()) & (abs(labels) < 2.0**62))
    )
    if not are_integers:
        raise ValueError(f"labels must be whole numbers, and these are other {labels.dtype} values")
    return graph.location.put(labels).astype(np.int64)


def number_parts(graph: Graph, data: Any, k: int | None) -> tuple[Array, int]:
    """Return each vertex's part as an int32 from 0, and the number of parts.

    If ``k`` is None, the distinct labels are numbered in ascending order. Otherwise they must already be below ``k``.
    """
    labels = check_labels(graph, data)
    if k is None:
        xp, ranks = graph.csr.backend.xp, graph.csr.ranks
        distinct = xp.unique(ranks.gather(xp.unique(labels)))
        return xp.searchsorted(distinct, labels).astype(np.int32), len(distinct)
    k = check_integer("k", k, 1, graph.csr.all_rows + MOST_EMPTY_PARTS)
    for label in (int(labels.min()), int(labels.max())):
        if not 0 <= label < k:
            raise ValueError(
                f"with {option('k', k)}, labels must be part numbers from 0 to {k - 1}, and one is {label}"
            )
    return labels.astype(np.int32), k
