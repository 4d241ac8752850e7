"""One case's input, in each form that a contender or a check may ask for."""

import dataclasses
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

import gpuspectral as gs
from bench import families

ENTRIES_AT_A_TIME = 1 << 25  # bounds a check's temporaries
BLOBS = 20


@dataclasses.dataclass(eq=False)
class Task:
    """``family`` is a graph family, ``blobs<dimensions>``, ``molecules``, or the name of a file in ``folder``."""

    family: str
    n: int
    device: str
    scratch: Path
    folder: Path | None = None
    k: int = 0
    facts: dict = dataclasses.field(default_factory=dict)  # the input's size, once it is built

    @cached_property
    def xp(self) -> Any:
        return np if self.device == "cpu" else __import__("cupy")

    @cached_property
    def sparse(self) -> Any:
        return sp if self.device == "cpu" else __import__("cupyx.scipy.sparse").scipy.sparse

    @cached_property
    def graph(self) -> gs.Graph:
        if self.family.endswith(".npz"):
            graph = gs.read_graph(self.folder / self.family, weights=False).largest_component().to(self.device)
        elif self.device != "cpu" and self.family.removeprefix("shuffled-") in families.MADE_ON_DEVICE:
            graph = families.graph(self.family, self.n, self.device)
        else:
            graph = self._kept_on_disk()
        self.facts.update(vertices=graph.n_vertices, edges=graph.n_edges)
        return graph

    def _kept_on_disk(self) -> gs.Graph:
        path = self.scratch / f"{self.family}-{self.n}.npz"
        if not path.exists():
            csr = families.graph(self.family, self.n, self.device).to("cpu").csr
            np.savez(draft := self.scratch / "draft.npz", offsets=csr.offsets, neighbors=csr.neighbors)
            draft.replace(path)
        with np.load(path) as saved:
            offsets, neighbors = saved["offsets"], saved["neighbors"]
        matrix = sp.csr_array((np.ones(len(neighbors), bool), neighbors, offsets), shape=(len(offsets) - 1,) * 2)
        return gs.as_graph(matrix, weights=False, device=self.device)

    def graph_on(self, device: str) -> gs.Graph:
        return self.graph.to(device)

    @cached_property
    def matrix(self) -> Any:
        """The adjacency, as SciPy's or CuPy's CSR."""
        return self.graph.adjacency()

    @cached_property
    def degrees(self) -> Any:
        offsets = self.graph.csr.offsets
        return (offsets[1:] - offsets[:-1]).astype(np.float64)

    def entries(self) -> Iterator[tuple[Any, Any]]:
        """The rows and columns of the adjacency, a stretch at a time."""
        csr = self.graph.csr
        for first in range(0, csr.n_entries, ENTRIES_AT_A_TIME):
            columns = csr.neighbors[first : first + ENTRIES_AT_A_TIME]
            places = self.xp.arange(first, first + len(columns), dtype=csr.offsets.dtype)
            yield (self.xp.searchsorted(csr.offsets, places, side="right") - 1).astype(np.int32), columns

    @cached_property
    def edges(self) -> tuple[Any, Any]:
        """Each edge once."""
        halves = [(rows[rows < columns], columns[rows < columns]) for rows, columns in self.entries()]
        return tuple(self.xp.concatenate(list(ends)) for ends in zip(*halves))

    def cut_weight(self, labels: Any) -> int:
        return sum(int((labels[rows] != labels[columns]).sum()) for rows, columns in self.entries()) // 2

    @cached_property
    def vector(self) -> Any:
        return self.xp.asarray(np.random.default_rng(0).normal(size=self.graph.n_vertices))

    @cached_property
    def fiedler_value(self) -> float:
        """Roughly λ₂ of the normalized Laplacian, from which peers get their absolute tolerance."""
        return gs.fiedler(self.graph, normalized=True, tol=1e-2, device=self.device).value

    @cached_property
    def blobs(self) -> tuple[np.ndarray, np.ndarray]:
        return families.blobs(self.n, int(self.family.removeprefix("blobs")), BLOBS)

    def points_on(self, device: str) -> Any:
        return self.blobs[0] if device == "cpu" else self.xp.asarray(self.blobs[0])

    @cached_property
    def molecules(self) -> list[sp.csr_array]:
        return families.molecules(self.n)

    def file(self, suffix: str) -> Path:
        path = self.scratch / f"{self.family}-{self.n}{suffix}"
        if not path.exists():
            gs.write_graph(self.graph, path)
        return path


def fresh(graph: gs.Graph) -> gs.Graph:
    """The same arrays, without what earlier calls have memoized on them."""
    return dataclasses.replace(graph, csr=dataclasses.replace(graph.csr))


def on_host(array: Any) -> np.ndarray:
    return array.get() if hasattr(array, "get") else np.asarray(array)
