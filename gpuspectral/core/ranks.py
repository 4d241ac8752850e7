"""The reductions that a driver makes over the processes which share a graph. On one process they do nothing."""

import math
from typing import Any


class Ranks:
    """The reductions for a single process. ``backends.mpi.communicator.Communicator`` implements them for MPI ranks.

    Every method is collective: all ranks must call it, in the same order. Values are numbers, or arrays on any device.
    """

    rank, size = 0, 1

    def sum(self, value: Any) -> Any:
        return value

    def max(self, value: Any) -> Any:
        return value

    def min(self, value: Any) -> Any:
        return value

    def gather(self, array: Any, axis: int = 0) -> Any:
        """All ranks' arrays, joined in the order of the ranks."""
        return array

    def gather_objects(self, value: Any) -> list[Any]:
        return [value]

    def all(self, truth: Any) -> bool:
        return bool(self.min(int(bool(truth))))


ALONE = Ranks()


def find_extremes(values: Any, ranks: Ranks) -> tuple[float, float]:
    """The least and the greatest of all ranks' ``values``, of which a rank may have none."""
    least, greatest = (float(values.min()), float(values.max())) if len(values) else (math.inf, -math.inf)
    return ranks.min(least), ranks.max(greatest)
