"""Clear gaps in a spectrum, and cheap hints of where to look for one."""

import math

import numpy as np

from gpuspectral.backends.devices import CPU
from gpuspectral.core.csr import Array
from gpuspectral.eigen.dense import compute_dense_eigenpairs
from gpuspectral.eigen.krylov import estimate_spectral_density
from gpuspectral.eigen.problem import Problem
from gpuspectral.graphs.groups import sum_groups

# A gap is clear if the eigenvalue after it is this many times the one before. On a path that ratio reaches 4.
STEEP = 4.5
# A gap is also clear if it is WIDE times as wide as the spread of the FOLLOWING eigenvalues after it.
WIDE, FOLLOWING = 1.5, 8
# A round cloud of points has a wide gap too: after one eigenvalue for each dimension, the values double. So the
# eigenvalue after a wide gap must be more than STRONG times the one before, or else above EXPANDER times half the
# operator's norm, as in an expander.
STRONG, EXPANDER = 2.2, 0.3
ZERO = 1e-12  # Eigenvalues below this share of the highest one at hand are all the same to rounding.
# Lanczos takes this many steps for each community, within these bounds. With more communities, their eigenvalues lie
# closer to the bulk of the spectrum, and take more steps to tell from it.
STEPS_PER_COMMUNITY, LEAST_STEPS, MOST_STEPS = 8, 100, 480
# A Ritz value that stands for fewer eigenvalues than this is ignored. It may not have converged, and so may lie inside
# a gap.
SPURIOUS = 0.02
UNRESOLVED = 5  # Lanczos cannot tell eigenvalues below this many times norm / steps² from zero.
# A gap between Ritz values is believed only if an equally wide interval after it holds this many Ritz values.
RESOLVING_VALUES = 4
MOST_COMMUNITIES = 2000  # The graph of more communities than this is too large for a dense solve.


def find_clear_gaps(values: np.ndarray, most: int, scale: float = 1.0) -> list[int]:
    """Each ``k`` from 2 to ``most`` for which a clear gap follows the ``k`` lowest ``values``, largest gap first.

    ``values`` ascend, and ``scale`` is half of the problem's norm. Gaps are ranked by the difference of square roots,
    since Cheeger's inequality bounds conductance by a square root. By plain differences, the steady rise of the
    eigenvalues within clusters of points would outweigh the gap before them.
    """
    values = np.maximum(values, ZERO * values.max(initial=0))
    counts = np.arange(2, min(most, len(values) - 2) + 1)
    before, after = values[counts - 1], values[counts]
    spreads = values[np.minimum(counts + FOLLOWING, len(values) - 1)] - after
    is_wide = after - before > WIDE * spreads + ZERO**0.5 * after
    is_clear = (after > STEEP * before) | (is_wide & ((after > STRONG * before) | (after > EXPANDER * scale)))
    return counts[is_clear][np.argsort((np.sqrt(before) - np.sqrt(after))[is_clear], kind="stable")].tolist()


def bound_k_by_density(problem: Problem, least: int, most: int, n_communities: int, seed: int) -> int:
    """Estimate how many eigenvalues lie before the last clear gap, from the spectral density that Lanczos sees.

    Only gaps after ``least`` to ``most`` eigenvalues count, and the result is 0 if there is none. It includes a margin
    for the estimate's error.
    """
    if not problem.fits_single_precision:
        return min(2 * n_communities, most)
    steps = int(np.clip(STEPS_PER_COMMUNITY * n_communities, LEAST_STEPS, MOST_STEPS))
    values, counts = estimate_spectral_density(problem, steps, seed)
    is_real = counts > SPURIOUS
    values, totals = np.append(0, values[is_real]), problem.nullity + np.append(0, counts[is_real].cumsum())
    before, after = values[:-1], values[1:]
    # This is the last Ritz value within an equally wide interval after each gap.
    ends = np.searchsorted(values, 2 * after - before, "right") - 1
    is_wide = (ends - np.arange(len(ends)) >= RESOLVING_VALUES) & (totals[ends] - totals[:-1] >= WIDE * FOLLOWING)
    is_steep = after > STEEP * np.maximum(before, UNRESOLVED * problem.norm / steps**2)
    distinct = max(problem.nullity - 1, 0) + np.arange(len(before)) + bool(problem.nullity)
    margins = 3 * np.sqrt(2 * (totals[:-1] - problem.nullity)) + 2
    reaches = np.maximum(totals[:-1] + margins, distinct)
    is_hint = (is_wide | is_steep) & (distinct >= 2) & (reaches >= least) & (totals[:-1] - margins <= most)
    return min(math.ceil(reaches[is_hint].max(initial=0)), most)


def bound_k_by_communities(problem: Problem, labels: Array, count: int) -> int:
    """How many eigenvalues lie before the last steep gap of the communities' quotient graph, or 0 if it has none.

    Lanczos cannot resolve the tiny eigenvalues of a large, smooth cluster. Modularity cuts such a cluster into many
    communities, and the graph that has those as its vertices shows the gap.
    """
    if not 2 < count <= MOST_COMMUNITIES:
        return 0
    quotient = CPU.put(problem.backend.contract(problem.adjacency, labels, count))
    masses = CPU.put(sum_groups(labels, count, problem.root_masses**2))
    values = compute_dense_eigenpairs(Problem(quotient, masses, np.zeros(count, np.int32), 1), count)[0]
    values = np.maximum(values, ZERO * values.max())
    return int((np.flatnonzero(values[1:] > STEEP / 2 * values[:-1]) + 2).max(initial=0))
