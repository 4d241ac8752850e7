"""``partition`` and ``refine``."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuspectral.backends.costs import PARTS
from gpuspectral.core.ranks import find_extremes
from gpuspectral.cuts.balance import check_imbalances
from gpuspectral.graphs.collective import collective
from gpuspectral.graphs.conversion import run_on_graph
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.labels import check_labels
from gpuspectral.options import check_choice, check_integer, check_seed
from gpuspectral.partitioning.constraints import Strategy
from gpuspectral.partitioning.fixed_vertices import check_fixed_parts
from gpuspectral.partitioning.presets import PRESETS
from gpuspectral.partitioning.problem import Problem
from gpuspectral.partitioning.result import Partition
from gpuspectral.results import ProgressCallback
from gpuspectral.spelling import option


@collective(PARTS)
def partition(
    graph: Any,
    k: int | Sequence[int],
    *,
    imbalance: float | Sequence[float] = 0.03,
    min_share: float | None = None,
    effort: str = "default",
    targets: Any = None,
    connected: bool = False,
    fixed: Any = None,
    seed: int = 0,
    device: str = "auto",
    progress: ProgressCallback = None,
) -> Partition:
    """Split the graph into exactly ``k`` non-empty parts with little weight between them.

    Parameters
    ----------
    graph : Graph, or anything that `as_graph` takes
        Its vertex weights, if it has any, are balanced. Weights of shape (n, c) are c constraints, each balanced.
    k : int, or tuple of ints
        The number of parts, from 1 to the number of vertices. ``(8, 4)`` cuts 8 groups first, and then 4 parts within
        each, so that ``labels // 4`` is the group.
    imbalance : float, or one for each constraint, default 0.03
        No part is heavier than ``1 + imbalance`` times its share, rounded up. It must be below 1.
    min_share : float, optional
        No part is lighter than this fraction of its share, rounded down. The default is ``max(1 - 5 * imbalance, 0)``,
        and 0 turns it off. Where the weights allow only one of the two limits, the upper one wins.
    effort : {"fast", "default", "strong"}
        More effort takes longer and cuts less.
    targets : array of shape (k,) or (k, c), optional
        Each part's share, as a positive number in any unit. By default they are equal.
    connected : bool, default False
        Whether each part must be contiguous: one connected component.
    fixed : array of integers, or dict, optional
        The part of each fixed vertex, and -1 for the others. A dict has the names of the fixed vertices only.
    seed : int, default 0
        The same seed and device give the same parts, on any number of threads.
    device : {"auto", "cpu", "cuda", "cuda:N"}
        Where to compute. The result lives where the input lives.
    progress : callable, optional
        Receives a `Progress` record at each stage.

    Returns
    -------
    Partition

    Raises
    ------
    BalanceError
        If ``connected`` parts within the upper limit were not found. Its ``result`` has the best.
    ValueError
        If the vertices fixed to a part are more than it may hold.

    Warns
    -----
    UserWarning
        If the vertex weights cannot meet ``imbalance``, or a ``min_share`` that was given. It names the constraint.

    References
    ----------
    Gilbert, Madduri, Boman and Rajamanickam, "Jet: multilevel graph partitioning on GPUs", arXiv:2304.13194.

    Examples
    --------
    >>> from gpuspectral import gallery
    >>> partition(gallery.grid(8, 8), 4)
    Partition(labels=<64 int32>, cut_weight=16, part_weights=<4 float64>, imbalance=0, device='cpu')
    """
    check_choice("effort", effort, PRESETS)
    imbalance, seed = check_imbalances(imbalance), check_seed(seed)

    def compute(graph: Graph) -> Partition:
        counts = _check_counts(k, graph.csr.all_rows)
        problem = Problem(graph, math.prod(counts), targets, imbalance, min_share, PRESETS[effort])
        fixed_parts = check_fixed_parts(graph, fixed, problem.constraints, problem.limits)
        strategy = Strategy(seed, progress, bool(connected), fixed_parts, nesting=_list_group_offsets(counts))
        return problem.check(problem.solve(strategy), strategy)

    return run_on_graph(graph, device, compute, PARTS.scale_to(PRESETS[effort].run_count), progress)


@collective(PARTS)
def refine(
    graph: Any,
    labels: Any,
    *,
    imbalance: float | Sequence[float] = 0.03,
    min_share: float | None = None,
    targets: Any = None,
    connected: bool = False,
    fixed: Any = None,
    seed: int = 0,
    device: str = "auto",
    progress: ProgressCallback = None,
) -> Partition:
    """Improve given parts. Balanced ones never get a larger cut; others, underweight ones too, get balanced.

    Parameters
    ----------
    graph : Graph, or anything that `as_graph` takes
    labels : array of integers
        Each vertex's part, from 0. The largest label sets the number of parts. A fixed vertex is first put in its own.
    imbalance, min_share, targets, connected, fixed, seed, device, progress
        As in `partition`.

    Returns
    -------
    Partition

    Examples
    --------
    >>> from gpuspectral import gallery
    >>> refine(gallery.path(6), [0, 1, 0, 1, 0, 1]).cut_weight
    1.0
    """
    imbalance, seed = check_imbalances(imbalance), check_seed(seed)

    def compute(graph: Graph) -> Partition:
        given, n = check_labels(graph, labels), graph.csr.all_rows
        lowest, highest = find_extremes(given, graph.csr.ranks)
        if lowest < 0 or highest >= n:
            raise ValueError(f"labels must be part numbers from 0, and below the {n} vertices")
        problem = Problem(graph, int(highest) + 1, targets, imbalance, min_share, PRESETS["default"])
        given, fixed_parts = (
            given.astype(np.int32),
            check_fixed_parts(graph, fixed, problem.constraints, problem.limits),
        )
        given = given if fixed_parts is None else problem.backend.xp.where(fixed_parts < 0, given, fixed_parts)
        strategy = Strategy(seed, progress, bool(connected), fixed_parts, given)
        before, after = problem.measure(given), problem.solve(strategy)
        if not problem.is_met_by(before, connected):
            return problem.check(after, strategy)
        # Refinement saw rounded weights, so its result is kept only if it is better by the true ones.
        return after if after.cut_weight < before.cut_weight and problem.is_met_by(after, connected) else before

    return run_on_graph(graph, device, compute, PARTS, progress)


def _check_counts(k: Any, n: int) -> tuple[int, ...]:
    """Check ``k``, and return the number of groups at each depth of nesting. Counts of 1 are left out."""
    given = k if isinstance(k, tuple | list) and k else [k]
    counts = [check_integer("k", count, 1, n, "the number of vertices") for count in given]
    if math.prod(counts) > n:
        raise ValueError(f"{option('k')} must give at most {n} parts (the number of vertices), not {math.prod(counts)}")
    return tuple(count for count in counts if count > 1)


def _list_group_offsets(counts: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """For each depth above the parts: the first part of each group, followed by the number of parts."""
    return tuple(np.arange(0, math.prod(counts) + 1, math.prod(counts[depth:])) for depth in range(1, len(counts)))
