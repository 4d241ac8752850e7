"""PyTorch Geometric's ``ClusterData``, using this library's partitioner. Only this module imports torch."""

from typing import Any

import torch
from torch_geometric import loader
from torch_geometric.loader import ClusterLoader

from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.labels import check_labels
from gpuspectral.partitioning.api import partition

__all__ = ["ClusterData", "ClusterLoader"]


class ClusterData(loader.ClusterData):
    """``torch_geometric.loader.ClusterData``, which here needs neither pyg-lib nor torch-sparse.

    Parameters
    ----------
    data, num_parts, recursive, save_dir, *args, **kwargs
        As in PyTorch Geometric. ``recursive`` does not change the parts.
    labels : array or tensor, optional
        Each vertex's part, such as the labels from `partition` with any of its options. By default the parts have
        equal numbers of vertices, and edge weights are not looked at, as in PyTorch Geometric.

    Raises
    ------
    ValueError
        If ``labels`` are not below ``num_parts``, or come with ``save_dir``, whose saved parts would replace them.

    Examples
    --------
    >>> from torch_geometric.data import Data
    >>> path = Data(edge_index=torch.tensor([[0, 1, 1, 2, 2, 3], [1, 0, 2, 1, 3, 2]]), num_nodes=4)
    >>> [part.num_nodes for part in ClusterData(path, 2, log=False)]
    [2, 2]
    >>> ClusterData(path, 2, labels=[0, 0, 0, 1], log=False)[0].num_nodes
    3
    """

    def __init__(
        self,
        data: Any,
        num_parts: int,
        recursive: bool = False,
        save_dir: str | None = None,
        *args: Any,
        labels: Any = None,
        **kwargs: Any,
    ) -> None:
        if labels is not None and save_dir is not None:
            raise ValueError("labels does not go with save_dir, whose saved parts would replace them; save the labels")
        self._labels = labels
        super().__init__(data, num_parts, recursive, save_dir, *args, **kwargs)

    def _metis(self, edge_index: torch.Tensor, num_nodes: int) -> torch.Tensor:
        """Give each vertex's part. This is the one step in which the base class calls METIS."""
        if self._labels is None:
            labels = partition(Graph.from_edges(edge_index, n_vertices=num_nodes), self.num_parts).labels
        else:
            labels = check_labels(Graph.from_edges([], [], n_vertices=num_nodes), self._labels)
            if labels.min() < 0 or labels.max() >= self.num_parts:
                raise ValueError(f"labels must be part numbers from 0 to {self.num_parts - 1}")
        return torch.from_dlpack(labels).to(edge_index.device, torch.long)
