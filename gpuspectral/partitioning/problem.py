"""From the caller's weights to the partitioner's integers, and back to a checked result."""

import dataclasses
import math
from typing import Any

import numpy as np

from gpuspectral.core.arrays import count_of
from gpuspectral.core.csr import Array, Csr
from gpuspectral.core.partition_options import Preset
from gpuspectral.core.partition_types import PartitionState, PartLimits
from gpuspectral.cuts.balance import SUM_ROUNDING, Balance, Constraint, list_constraints
from gpuspectral.errors import BalanceError, GraphError, warn
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.groups import sum_groups
from gpuspectral.graphs.relocation import Subgraph
from gpuspectral.graphs.rounding import choose_weight_cap, round_edge_weights
from gpuspectral.graphs.structure import count_pieces, label_components
from gpuspectral.partitioning.constraints import Strategy
from gpuspectral.partitioning.limits import MAX_CONSTRAINTS, round_to_integers
from gpuspectral.partitioning.multilevel import Partitioner
from gpuspectral.partitioning.oversized_vertices import find_oversized_vertices
from gpuspectral.partitioning.result import Partition
from gpuspectral.spelling import choose_wording, option


class Problem:
    """A graph and the balance requested of it, in the caller's weights. Its lists have an item for each constraint."""

    def __init__(self, graph: Graph, k: int, targets: Any, imbalance: Any, min_share: Any, preset: Preset) -> None:
        self.graph, self.k, self.preset, self.given_min_share = graph, k, preset, min_share
        self.backend, self.constraints = graph.csr.backend, _check_constraints(graph)
        self.balances = Balance.from_options(k, targets, imbalance, min_share, len(self.constraints))
        self.limits = list(map(Balance.make_limits, self.balances, self.constraints))

    def solve(self, strategy: Strategy) -> Partition:
        """The parts that ``strategy`` finds, unchecked."""
        if self.k == 1:
            return self.measure(self.backend.xp.zeros(self.graph.n_vertices, np.int32), 0.0)
        constraint, limits = self.constraints[0], self.limits[0]
        if len(self.constraints) == 1 and constraint.heaviest > limits.upper.max() and not strategy.connected:
            return self.measure(self._solve_without_oversized_vertices(strategy))
        aims = list(map(_choose_limits, self.constraints, self.balances, self.limits))
        return self.measure(*self._solve_in_integers(self.graph.csr, self.constraints, aims, strategy))

    def _solve_in_integers(
        self, adjacency: Csr, constraints: list[Constraint], limits: list[PartLimits], strategy: Strategy
    ) -> tuple[Array, float]:
        """Round the weights, and return the labels that ``strategy`` finds and their true cut.

        Very heavy edges leave the light ones no precision. A known cut is an upper bound on the edges that are worth
        cutting, so if it shows that rounding has mattered, the edge weights are capped and the search is repeated.
        """
        max_weight, results = math.inf, []
        while max_weight:
            rounded = round_edge_weights(adjacency, max_weight)
            state = strategy.solve(Partitioner(*round_to_integers(rounded, constraints, limits), self.preset))
            cut = state.cut if adjacency.weights is None else _measure_cut(adjacency, state.labels)
            results.append(dataclasses.replace(state, cut=cut))
            max_weight = choose_weight_cap(adjacency, cut, max_weight)
        best = min(results, key=PartitionState.sort_key)
        return best.labels, best.cut

    def _solve_without_oversized_vertices(self, strategy: Strategy) -> Array:
        """Give each oversized vertex a part, and partition the other vertices among the remaining parts."""
        graph, backend, xp, (constraint,) = self.graph, self.backend, self.backend.xp, self.constraints
        fixed_parts, given = strategy.fixed_parts, strategy.given
        oversized = find_oversized_vertices(constraint, self.balances[0], fixed_parts, given)
        labels = xp.full(graph.n_vertices, -1, np.int32)
        if fixed_parts is not None:
            is_taken = backend.to_device(np.isin(np.arange(-1, self.k), oversized.parts))
            labels = xp.where(is_taken.take(fixed_parts + 1), fixed_parts, labels)
        rows = oversized.vertices - graph.csr.first_row
        is_local = (rows >= 0) & (rows < len(labels))
        labels[backend.to_device(rows[is_local])] = backend.to_device(oversized.parts[is_local].astype(np.int32))
        rest, parts = Subgraph(graph, labels < 0), np.setdiff1d(np.arange(self.k), oversized.parts)
        weights, ranks = rest.send(constraint.weights), rest.graph.csr.ranks
        constraint = Constraint.of(weights if ranks.max(float(weights.max())) else xp.ones(len(weights)), ranks)
        limits = self.balances[0].of_parts(parts).make_limits(constraint)
        limits = PartLimits(limits.lower, np.maximum(limits.upper, SUM_ROUNDING * oversized.fixed_weights[parts]))
        strategy = strategy.select_parts(
            parts, *(None if each is None else rest.send(each) for each in (fixed_parts, given))
        )
        rest_labels, _ = self._solve_in_integers(rest.graph.csr, [constraint], [limits], strategy)
        labels[xp.flatnonzero(labels < 0)] = backend.to_device(parts.astype(np.int32)).take(
            rest.bring_back(rest_labels)
        )
        return labels

    def measure(self, labels: Array, cut: float | None = None) -> Partition:
        graph, backend = self.graph, self.backend
        if graph.vertex_weights is None:
            sums = [backend.integer_sums(labels, self.k)]
        else:
            sums = [graph.csr.ranks.sum(sum_groups(labels, self.k, each.weights)) for each in self.constraints]
        imbalance = max(map(Balance.measure_imbalance, self.balances, map(backend.to_host, sums), self.constraints))
        part_weights = sums[0] if len(sums) == 1 else backend.xp.stack(sums, axis=1)
        cut = _measure_cut(graph.csr, labels) if cut is None else cut
        return Partition(labels, cut, part_weights, imbalance, graph.device)

    def is_met_by(self, result: Partition, connected: bool) -> bool:
        """Whether no part is outside its limits or empty, or disconnected where it must be ``connected``."""
        if not all(limits.fits(sums) for limits, sums in zip(self.limits, self._read_sums(result))):
            return False
        if not self.backend.to_host(self.backend.integer_sums(result.labels, self.k)).all():
            return False
        return not connected or count_pieces(self.graph.csr, result.labels) == self.k

    def check(self, result: Partition, strategy: Strategy) -> Partition:
        """``result``, after raising or warning with the cause if it misses what was requested."""
        if strategy.connected and count_pieces(self.graph.csr, result.labels) > self.k:
            raise BalanceError(self._explain_disconnection(), result)
        sums = self._read_sums(result)
        excesses, deficits = np.transpose(list(map(PartLimits.measure_overload, self.limits, sums)))
        if overweight := np.flatnonzero(excesses).tolist():
            self._report_excess(result, overweight, sums, strategy.connected)
        elif self.given_min_share and (underweight := np.flatnonzero(deficits).tolist()):
            cause = (
                "no connected parts were found that meet it"
                if strategy.connected
                else self._explain_imbalance(underweight, result)
            )
            limit = option("min_share", self.given_min_share)
            warn(f"a part is lighter{self._name_constraint(underweight[0])} than {limit} allows: {cause}")
        return result

    def _read_sums(self, result: Partition) -> np.ndarray:
        """The part weights on the host, with a row for each constraint."""
        return self.backend.to_host(result.part_weights).reshape(self.k, -1).T

    def _name_constraint(self, index: int) -> str:
        return f" in constraint {index}" if len(self.constraints) > 1 else ""

    def _explain_disconnection(self) -> str:
        count = label_components(self.graph.csr)[1]
        if count > self.k:
            return (
                f"{self.k} connected parts cannot cover {count} components; raise {option('k')}, "
                f"or drop {option('connected')}"
            )
        return f"no connected parts were found that hold their fixed vertices; fix fewer, or drop {option('connected')}"

    def _report_excess(self, result: Partition, violated: list[int], sums: np.ndarray, connected: bool) -> None:
        """Raise or warn because a part is overweight in the constraints ``violated``.

        It only warns if the graph has vertex weights and the parts need not be connected.
        """
        reached = {
            index: self.balances[index].measure_imbalance(sums[index], self.constraints[index]) for index in violated
        }
        if connected:
            index, hint = violated[0], f"Raise {option('imbalance')}, or drop" if result.imbalance < 1 else "Drop"
            raise BalanceError(
                f"no {self.k} connected parts were found within {option('imbalance', self.balances[index].imbalance)}; "
                f"the best have imbalance {reached[index]:.3g}{self._name_constraint(index)}. "
                f"{hint} {option('connected')}",
                result,
            )
        misses = (
            f"{reached[index]:.3g}{self._name_constraint(index)}, not {self.balances[index].imbalance:g}"
            for index in violated
        )
        message = f"the parts have imbalance {', and '.join(misses)}"
        if self.graph.vertex_weights is None:
            raise BalanceError(message, result)
        warn(f"{message}: {self._explain_imbalance(violated, result)}")

    def _explain_imbalance(self, violated: list[int], result: Partition) -> str:
        ranks = self.graph.csr.ranks
        for index in violated:
            weights, weight = self.constraints[index].weights, self.constraints[index].heaviest
            if weight > self.limits[index].upper.max():
                vertex = int(weights.argmax())
                is_heaviest = float(weights[vertex]) == weight
                candidate = (self.graph.names[vertex], int(result.labels[vertex])) if is_heaviest else None
                name, part = next(filter(None, ranks.gather_objects(candidate)))
                is_singleton = ranks.sum(count_of(result.labels == part)) == 1
                cause = f"vertex {name} weighs {weight:g}{self._name_constraint(index)}, more than a part may"
                return cause + ", and has one to itself" * is_singleton
        if len(self.constraints) == 1:
            return "no way was found to pack these vertex weights"
        return (
            f"no way was found to balance the {len(self.constraints)} constraints together; "
            f"raise {option('imbalance')}, or lower {option('k')}"
        )


def _choose_limits(constraint: Constraint, balance: Balance, limits: PartLimits) -> PartLimits:
    """The limits that the partitioner aims for. An oversized vertex counts as filling one part."""
    if constraint.heaviest <= limits.upper.max():
        return balance.tighten_lower_limits(limits, constraint.total)
    oversized = find_oversized_vertices(constraint, balance)
    remaining_fraction = np.delete(balance.divide(1), oversized.parts).sum()
    return balance.make_limits_around(balance.divide(oversized.other_weight / remaining_fraction), constraint)


def _measure_cut(adjacency: Csr, labels: Array) -> float:
    return adjacency.ranks.sum(float(adjacency.backend.external_weights(adjacency, labels).sum())) / 2


def _check_constraints(graph: Graph) -> list[Constraint]:
    if graph.vertex_weights is not None and graph.vertex_weights.size > MAX_CONSTRAINTS * graph.n_vertices:
        raise GraphError(
            f"the graph has {graph.vertex_weights.shape[1]} weights per vertex; the limit is {MAX_CONSTRAINTS}"
        )
    constraints = list_constraints(graph)
    for index, constraint in enumerate(constraints):
        if not constraint.heaviest:
            hint = choose_wording(
                "leave that column out", "take it out of the file, or choose one column with --vertex-weights"
            )
            raise GraphError(f"constraint {index} is zero on every vertex, so it cannot be balanced; {hint}")
    return constraints
