"""What ``partition``, ``refine`` and ``evaluate`` say about parts."""

from typing import Any

import numpy as np

import gpuspectral as gs
from gpuspectral.backends.devices import CPU
from gpuspectral.cli.inputs import Input
from gpuspectral.cli.running import Report, collect_scalars
from gpuspectral.cli.terminal import format_count, format_cut_size, format_number
from gpuspectral.core.csr import Array
from gpuspectral.cuts.balance import Balance, list_constraints
from gpuspectral.cuts.metrics import Metrics
from gpuspectral.graphs.graph import Graph


def report_parts(given: Input, labels: Array, k: int | None, targets: Any, allowed: Any = None) -> Report:
    """Measure the parts. ``allowed`` is the imbalance that was asked for, if any."""
    graph = given.graph
    found = gs.evaluate(graph, labels, k=k, targets=targets, device=graph.device)
    fields, rows = describe_parts(graph, found, targets, allowed)
    return Report(
        fields=fields,
        rows=rows,
        columns={"part": labels},
        panels=[lambda ax: gs.plot.parts(graph, labels, given.coordinates, ax=ax)],
        metis_labels=labels if given.format == "metis" and labels.dtype != object else None,
    )


def describe_parts(graph: Graph, found: Metrics, targets: Any, allowed: Any) -> tuple[dict[str, Any], dict[str, str]]:
    """The fields for --json, and the rows of the summary."""
    weights, halos = CPU.put(found.part_weights), CPU.put(found.halo_sizes)
    k, loads = len(weights), list_constraints(graph)
    weights_by_load = weights.reshape(k, -1).T
    balances = Balance.from_options(k, targets, allowed or 0, None, len(loads))
    imbalances = list(map(Balance.measure_imbalance, balances, weights_by_load, loads))
    verdicts = [
        f"{imbalance:.2%}" + f", of {balance.imbalance:.2%} allowed" * (allowed is not None)
        for imbalance, balance in zip(imbalances, balances)
    ]
    cut = format_cut_size(found.cut_weight, graph.weighted)
    if len(loads) == 1:
        unit = "vertices" if graph.vertex_weights is None else "in weight"
        rows = {"parts": f"{k:,}, of {_format_span(weights)} {unit}", "cut": cut, "imbalance": verdicts[0]}
    else:
        rows = {"parts": f"{k:,}", "cut": cut}
        for load, verdict in enumerate(verdicts):
            rows[f"load {load}"] = f"{_format_span(weights_by_load[load])}; imbalance {verdict}"
    rows |= {
        "lightest": f"{found.min_share:.2%} of its share",
        "pieces": f"{found.pieces:,}",
        "neighbours": f"at most {format_count(found.max_neighbors, 'other part')}",
        "halos": f"{_format_span(halos)} vertices, {found.communication_volume:,} in all",
    }
    lists = {"imbalances": imbalances, "part_weights": weights.tolist(), "halo_sizes": halos.tolist()}
    return {"k": k, **collect_scalars(found), **lists}, rows


def _format_span(values: np.ndarray) -> str:
    return f"{format_number(values.min())} to {format_number(values.max())}"
