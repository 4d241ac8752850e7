"""What ``cluster`` returns."""

from dataclasses import dataclass

import numpy as np

from gpuspectral.core.csr import Array
from gpuspectral.results import Result


@dataclass(frozen=True, repr=False)
class Split(Result):
    """Cluster ``child`` was cut from ``parent``, across edges of this ``weight``, leaving the k-way ``score``."""

    parent: int
    child: int
    weight: float
    score: float


@dataclass(frozen=True, repr=False)
class Clustering(Result):
    """The clusters of a graph, and how they were found.

    Attributes
    ----------
    labels : array of int32
        Each vertex's cluster, from 0 to ``k - 1``. Each of those is used.
    k : int
        The number of clusters.
    eigenvalues : array
        The lowest ones of the problem solved, which has ``regularization`` added to every degree. With ``k=None`` they
        are all that were compared. The array is empty where no k-way eigenproblem was solved.
    embedding : array of shape (n, k)
        The eigenvectors, with rows of unit length, or zero in a stray component. It has no columns where the labels
        came from modularity, or from ``method="recursive"`` without an eigengap.
    splits : tuple of Split
        With ``method="recursive"``, the tree. Split ``i`` makes cluster ``i + 1``.
    regularization : float
        The number that was added to every degree.
    device : str
        Where the work was done.
    chosen_by : {"given", "eigengap", "modularity"}
        Where ``k`` came from.

    Examples
    --------
    >>> import gpuspectral as gs
    >>> clusters = gs.cluster(gs.gallery.path(6), 2)
    >>> clusters.labels.tolist(), clusters.chosen_by
    ([0, 0, 0, 1, 1, 1], 'given')
    """

    labels: Array
    k: int
    eigenvalues: Array
    embedding: Array
    splits: tuple[Split, ...]
    regularization: float
    device: str
    chosen_by: str = "given"

    def linkage(self) -> np.ndarray:
        """The tree of ``method="recursive"`` in SciPy's layout, with the ``k`` clusters as its leaves.

        Returns
        -------
        ndarray of shape (k - 1, 4)
            Each row undoes one split, the last one first. Its height is its rank, from 1 to ``k - 1``, so cutting the
            tree into ``j`` groups gives the clusters as they were after ``j - 1`` splits.

        Raises
        ------
        ValueError
            If the clusters came from another method.

        Examples
        --------
        >>> import gpuspectral as gs
        >>> gs.cluster(gs.gallery.path(12), 3, method="recursive").linkage().shape
        (2, 4)
        """
        if len(self.splits) != self.k - 1:
            raise ValueError("only clusters from method='recursive' have a tree")
        nodes, leaves, rows = list(range(self.k)), [1] * self.k, np.empty((self.k - 1, 4))
        for index, split in enumerate(reversed(self.splits)):
            leaves[split.parent] += leaves[split.child]
            rows[index] = *sorted((nodes[split.parent], nodes[split.child])), index + 1, leaves[split.parent]
            nodes[split.parent] = self.k + index
        return rows
