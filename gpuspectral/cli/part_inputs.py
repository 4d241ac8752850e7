"""From the files that come with a graph (parts, fixed vertices and shares) to the library's arguments."""

from typing import Any

import numpy as np

from gpuspectral.cli.inputs import load
from gpuspectral.cli.options import Points, Reader
from gpuspectral.cli.part_options import Constraints
from gpuspectral.formats.parts import FREE, MismatchError, PartRows, read_parts
from gpuspectral.formats.targets import read_targets
from gpuspectral.graphs.graph import Graph


class PartInputs:
    """The files of one command. They are read at once, so that a fault shows before the graph is loaded."""

    def __init__(self, name: str, reader: Reader, seed: int, constraints: Constraints, parts: str | None = None):
        self.name, self.reader, self.seed, self.constraints = name, reader, seed, constraints
        targets = constraints.targets if isinstance(constraints.targets, str) else None
        self.paths = [path for path in (parts, constraints.fixed, targets) if path is not None]
        self.parts = None if parts is None else read_parts(parts)
        self.fixed = None if constraints.fixed is None else read_parts(constraints.fixed)
        self.targets = None if targets is None else read_targets(targets)

    def read_labels(self, graph: Graph, *, k: int, as_is: bool = False) -> np.ndarray:
        """Each vertex's part in the file PARTS: a number below ``k`` or, with ``as_is``, any whole number or text."""
        assert self.parts is not None
        labels = self.parts.read_labels() if as_is else self.parts.parse_numbers(k)
        return labels[self._match(self.parts, graph, partial=False)]

    def make_arguments(self, graph: Graph, k: int) -> dict[str, Any]:
        """The constraints, as keyword arguments of ``partition`` and ``refine``."""
        fixed = None
        if self.fixed is not None:
            # An unlisted vertex has the row -1, which is the one appended here.
            fixed = np.append(self.fixed.parse_numbers(k, lowest=FREE), FREE)[
                self._match(self.fixed, graph, partial=True)
            ]
        return vars(self.constraints) | {"targets": self.compute_shares(graph, k), "fixed": fixed}

    def compute_shares(self, graph: Graph, k: int) -> Any:
        """The argument ``targets``."""
        if self.targets is None:
            return self.constraints.targets
        if (chosen := self.reader.vertex_weights) is not None:  # The file numbers the loads as the graph's file does.
            return self.targets.compute_shares(k, max(chosen, self.targets.n_named_loads))[:, chosen - 1]
        n_loads = 1 if graph.vertex_weights is None else graph.vertex_weights.size // graph.n_vertices
        shares = self.targets.compute_shares(k, n_loads)
        return shares[:, 0] if n_loads == 1 else shares

    def _match(self, rows: PartRows, graph: Graph, *, partial: bool) -> np.ndarray:
        """Find each vertex's row. Under --largest-component, the file may also be one for the whole graph."""
        try:
            return rows.match(graph.names, partial=partial)
        except MismatchError as error:
            if self.reader.largest_component:
                whole = load(self.name, self.reader, Points(), self.seed, "cpu").graph
                return rows.match(whole.names, partial=partial)[Graph(whole.csr).largest_component().names]
            if len(rows.parts) == graph.largest_component().n_vertices < graph.n_vertices:
                raise MismatchError(f"{error}; if it is for the largest component, pass --largest-component") from None
            raise
