"""Matching arguments that are keyed by vertex name, such as dicts, sets and pandas objects, to the vertices."""

import itertools
import sys
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

import numpy as np

from gpuspectral.backends.devices import CPU
from gpuspectral.core.arrays import is_instance
from gpuspectral.core.csr import Array
from gpuspectral.errors import GraphError


def look_up_vertices(names: Iterable[Any], argument: str, ids: Array | None, n: int) -> list[int]:
    """Return the vertex number of each of ``names``. ``ids`` names the ``n`` vertices, or is None for 0 to n - 1."""
    numbers = dict(zip(range(n) if ids is None else CPU.put(ids).tolist(), range(n)))
    try:
        return [numbers[name] for name in names]
    except (KeyError, TypeError) as error:
        raise GraphError(f"{argument} holds {error}, which is the name of no vertex") from None


def label_by_sets(groups: Sequence[Set[Any]], ids: Array | None, n: int) -> np.ndarray:
    """Label each vertex with the index of the set that holds its name. NetworkX returns communities as such sets."""
    members = np.array(look_up_vertices(itertools.chain.from_iterable(groups), "labels", ids, n), int)
    if (counts := np.bincount(members, minlength=n)).min() != 1 or counts.max() != 1:
        vertex = int((counts != 1).argmax())
        name = vertex if ids is None else CPU.put(ids).tolist()[vertex]
        raise GraphError(f"each vertex must be in one of the sets, and {name!r} is in {counts[vertex]}")
    labels = np.empty(n, np.int64)
    labels[members] = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    return labels


def read_row_names(data: Any) -> np.ndarray | None:
    """Return the index of a pandas frame if it is unique and not just 0, 1, 2, ..., and otherwise None."""
    if not is_instance(data, "pandas", "DataFrame") or not data.index.is_unique:
        return None
    index = data.index.to_numpy(copy=True)
    return None if index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index))) else index


def order_by_name(data: Any, argument: str, ids: Array | None, n: int) -> Any:
    """A dict, or a pandas series or frame, in the order of the ``n`` vertices ``ids``. Anything else stays as it is."""
    pandas = sys.modules.get("pandas")
    indexed = pandas is not None and isinstance(data, pandas.Series | pandas.DataFrame)
    if not indexed and not isinstance(data, Mapping):
        return data
    names = list(range(n)) if ids is None else CPU.put(ids).tolist()
    advice = f"; pass {argument}.to_numpy() to go by position" * indexed
    if indexed:
        keys = data.index.tolist()
        if keys == names or (ids is None and set(keys) != set(names)):
            return data
        if ids is None:  # This is ambiguous, since the rows of a shuffled table keep their old numbers.
            raise GraphError(
                f"the vertices have no names, and the index of {argument} holds their numbers in another order"
                f"{advice}, or {argument}.sort_index() to go by number"
            )
        if not data.index.is_unique:
            raise GraphError(f"the index of {argument} repeats a name{advice}")
    entries = dict(zip(keys, range(len(keys)))) if indexed else data
    try:
        found = [entries[name] for name in names]
    except KeyError as error:
        raise GraphError(f"{argument} has no entry for the vertex named {error}{advice}") from None
    return data.iloc[found] if indexed else found
