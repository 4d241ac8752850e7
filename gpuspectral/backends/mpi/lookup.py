"""Reading and writing items that other ranks own."""

import numpy as np

from gpuspectral.backends.mpi.communicator import Communicator
from gpuspectral.core.csr import Array, backend_of


class Lookup:
    """A reusable communication plan between a rank that names some 64-bit global ``ids`` and the owners of those.

    Rank ``r`` owns the ids from ``starts[r]`` up to ``starts[r + 1]``. Every rank both names ids and owns some:
    ``asked`` holds the local indices of this rank's items that any rank has named, grouped by the rank that named them.
    ``deliver`` sends data to the owners, and ``answer`` and ``fetch`` bring data from them. Building a plan and using
    it are collective.
    """

    def __init__(self, ranks: Communicator, starts: np.ndarray, ids: np.ndarray) -> None:
        self.ranks, self.starts, self.ids = ranks, starts, ids
        owners = self.find_owners(ids)
        is_grouped = bool((owners[1:] >= owners[:-1]).all())
        self._order = None if is_grouped else np.argsort(owners.astype(np.min_scalar_type(ranks.size)), kind="stable")
        self._n_named = np.bincount(owners, minlength=ranks.size)
        self._n_asked = ranks.swap_counts(self._n_named)
        self.asked = self.deliver(ids.astype(np.int64, copy=False)) - self.first
        self._asked_on_device: Array | None = None

    @property
    def first(self) -> int:
        """The id of this rank's first item."""
        return int(self.starts[self.ranks.rank])

    def find_owners(self, ids: np.ndarray) -> np.ndarray:
        return self.starts.searchsorted(ids, "right") - 1

    def fetch(self, values: Array, axis: int = 0) -> Array:
        """The owners' values for ``ids``. Each rank passes the ``values`` of all its own items, along ``axis``."""
        backend, asked = backend_of(values), self.asked
        if not isinstance(values, np.ndarray):
            asked = self._asked_on_device = (
                backend.to_device(asked) if self._asked_on_device is None else self._asked_on_device
            )
        answers = self.answer(backend.to_host(values.take(asked, axis=axis)).swapaxes(0, axis))
        return backend.to_device(np.ascontiguousarray(answers.swapaxes(0, axis)))

    def extend(self, values: Array, axis: int = 0) -> Array:
        """This rank's own ``values``, followed by the owners' values for ``ids``."""
        return backend_of(values).xp.concatenate([values, self.fetch(values, axis)], axis=axis)

    def answer(self, answers: np.ndarray) -> np.ndarray:
        """Send one row of ``answers`` for each of ``asked``, and return the row that arrives for each of ``ids``."""
        replies = self.ranks.exchange(answers, self._n_asked, self._n_named)
        if self._order is None:
            return replies
        ordered = np.empty_like(replies)
        ordered[self._order] = replies
        return ordered

    def deliver(self, values: np.ndarray) -> np.ndarray:
        """Send one row of ``values`` to the owner of each id, and return the row that arrives for each of ``asked``."""
        return self.ranks.exchange(values if self._order is None else values[self._order], self._n_named, self._n_asked)

    def deliver_lists(self, offsets: np.ndarray, *columns: np.ndarray) -> tuple[np.ndarray, ...]:
        """Like ``deliver``, but send a list of any length for each id, such as a row of a sparse matrix.

        ``offsets`` delimits the lists in each array of ``columns``. Returns the lengths of the lists that arrive,
        followed by their concatenated items for each array.
        """
        lengths = np.diff(offsets).astype(np.int64)
        arrived = self.deliver(lengths)
        if self._order is not None:
            lengths = lengths[self._order]
            entries = concatenate_ranges(offsets[self._order], lengths)
            columns = tuple(column[entries] for column in columns)
        sent, received = (
            np.diff(np.append(0, each.cumsum())[np.append(0, counts.cumsum())])
            for each, counts in ((lengths, self._n_named), (arrived, self._n_asked))
        )
        return arrived, *(self.ranks.exchange(column, sent, received) for column in columns)


def split_evenly(count: int, n_ranks: int) -> np.ndarray:
    """The ``starts`` of ranks that share ``count`` items evenly."""
    return np.array([rank * count // n_ranks for rank in range(n_ranks + 1)])


def concatenate_ranges(firsts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges that begin at ``firsts`` and have these ``lengths``, one after another."""
    return np.arange(lengths.sum()) + np.repeat(firsts - (lengths.cumsum() - lengths), lengths)


def number_locally(ids: np.ndarray, first: int, n_own: int) -> tuple[np.ndarray, np.ndarray]:
    """Turn global ``ids`` into local int32 numbers, and also return the distinct foreign ids in ascending order.

    The ``n_own`` ids from ``first`` on are numbered from 0. The foreign ids are numbered from ``n_own``, in order.
    """
    numbers = ids - first
    far = np.flatnonzero(numbers.view(np.uint64) >= n_own)
    foreign, places = np.unique(ids[far], return_inverse=True)
    numbers[far] = n_own + places
    return numbers.astype(np.int32), foreign
