"""Oversized vertices, which are heavier than any part may be. Each gets a part, and the others get the other parts."""

from typing import NamedTuple

import numpy as np

from gpuspectral.core.csr import Array, backend_of
from gpuspectral.cuts.balance import Balance, Constraint
from gpuspectral.graphs.groups import integer_sums, sum_groups


class OversizedVertices(NamedTuple):
    vertices: np.ndarray  # global numbers
    parts: np.ndarray  # the part that each of them gets
    other_weight: float  # of all other vertices
    fixed_weights: np.ndarray  # of the fixed vertices in each of the k parts


def find_oversized_vertices(
    constraint: Constraint, balance: Balance, fixed_parts: Array | None = None, given: Array | None = None
) -> OversizedVertices:
    """Find the free vertices that are oversized, if each that is heavier has taken a part away from the rest.

    They get the parts with the fewest fixed vertices, and among those the largest. Among equal parts, a vertex keeps
    its label in ``given``.
    """
    weights, backend, ranks = constraint.weights, backend_of(constraint.weights), constraint.ranks
    k, targets = len(balance.shares), balance.shares
    fixed_weights = fixed_counts = np.zeros(k)
    if fixed_parts is not None:
        fixed_weights = backend.to_host(sum_groups(fixed_parts + 1, k + 1, weights))[1:]
        fixed_counts = backend.to_host(integer_sums(fixed_parts + 1, k + 1))[1:]
        weights = weights * (fixed_parts < 0)
    parts, order = np.lexsort((-targets, fixed_counts, fixed_weights)), backend.sort_order(-weights)
    heaviest, light_weight = order[:k], ranks.sum(float(weights.take(order[k:]).sum())) + fixed_weights.sum()
    candidates = ranks.gather(backend.to_host(weights.take(heaviest)))
    ranking = np.argsort(-candidates, kind="stable")
    remaining = light_weight + candidates[ranking[::-1]].cumsum()[::-1][:k]
    largest, total = (function.accumulate(targets[parts[::-1]])[::-1] for function in (np.maximum, np.add))
    fits = candidates[ranking[:k]] <= balance.make_limits_around(remaining * largest / total, constraint).upper
    chosen = ranking[: np.append(fits[:-1], True).argmax()]
    kinds = np.c_[targets, fixed_counts, fixed_weights]
    for index, part in enumerate([] if given is None else ranks.gather(backend.to_host(given.take(heaviest)))[chosen]):
        if part not in parts[:index] and np.array_equal(kinds[part], kinds[parts[index]]):
            parts[parts == part], parts[index] = parts[index], part
    first_row = sum(ranks.gather_objects(len(weights))[: ranks.rank])
    vertices = ranks.gather(first_row + backend.to_host(heaviest).astype(np.int64))[chosen]
    return OversizedVertices(vertices, parts[: len(chosen)], float(remaining[len(chosen)]), fixed_weights)
