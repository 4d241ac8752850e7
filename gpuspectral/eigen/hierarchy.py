"""The multigrid hierarchy: ever coarser versions of an eigenproblem, made by aggregation or by elimination."""

import functools
from dataclasses import dataclass

import numpy as np

from gpuspectral.core.arrays import find_first
from gpuspectral.core.csr import Array, Csr
from gpuspectral.core.hashing import derive_seed
from gpuspectral.eigen.elimination import Elimination, eliminate, find_thin_vertices
from gpuspectral.eigen.problem import ROUNDING, Problem
from gpuspectral.graphs.coarsening import contract, make_edge_rating
from gpuspectral.graphs.groups import membership

# An edge is rated by its weight over this root of the product of its ends' degrees, which keeps hubs from swallowing
# all their neighbours.
DEGREE_ROOT = 4
# Weights that rise steadily along a path would make one long aggregate, so chains are cut to about this length.
CHAIN_LENGTH = 3
# Looking for vertices to eliminate makes the host wait for a GPU. So after a level on which less than FEW_THIN of the
# vertices are thin, they are sought again only where the mean degree is below THIN_DEGREE.
FEW_THIN, THIN_DEGREE = 0.02, 4.5
TIE_NOISE_BITS = 12  # Ratings get about 4% of noise, which breaks ties and overrides no real difference in weight.


@dataclass(frozen=True)
class Aggregation:
    """The map between two levels: each fine vertex's aggregate, and the fine vertices of each aggregate."""

    parent: Array
    members: Csr


@dataclass(frozen=True)
class Level:
    """A problem, and the transfer to the next coarser level, which is None on the coarsest."""

    problem: Problem
    pivots: Array  # The Laplacian's diagonal plus ROUNDING * norm * mass, which makes it positive definite.
    transfer: Aggregation | Elimination | None


def build_hierarchy(problem: Problem, seed: int) -> list[Level]:
    """Levels from ``problem`` itself down to one that is small enough for dense algebra."""
    floor = ROUNDING * problem.norm
    levels: list[Level] = []
    may_be_thin = True
    while True:
        adjacency = problem.adjacency
        masses = problem.root_masses if problem.masses is None else problem.masses  # Without masses, these are ones.
        pivots, level_seed = problem.degrees + floor * masses, derive_seed(seed, len(levels))
        if problem.n <= problem.backend.DENSE_SIZE:
            return [*levels, Level(problem, pivots, None)]
        transfer: Aggregation | Elimination | None = None
        # A level that is shared among MPI ranks is never coarsened by elimination, and its isolated vertices are not
        # merged.
        is_alone = problem.ranks.size == 1
        if is_alone and (may_be_thin or adjacency.n_entries < THIN_DEGREE * problem.n):
            thin = find_thin_vertices(adjacency)
            may_be_thin, transfer = len(thin) > FEW_THIN * problem.n, eliminate(adjacency, thin, pivots, level_seed)
        if isinstance(transfer, Elimination):
            coarse, members = transfer.coarse, transfer.restriction
        else:
            roots = _find_aggregate_roots(adjacency, is_alone and problem.n_components > 1, level_seed)
            contraction = contract(adjacency, roots, level_seed)
            coarse, parent = contraction.coarse, contraction.parent
            members = membership(parent, coarse.n_rows) if is_alone else parent
            transfer = Aggregation(parent, members)
        levels.append(Level(problem, pivots, transfer))
        restrict = functools.partial(problem.backend.product, members)
        shifts = None if problem.shifts is None else restrict(problem.shifts[None])[0]
        problem = Problem(
            coarse, restrict(masses[None])[0], *_restrict_components(problem, transfer, coarse.n_rows), shifts
        )


def _find_aggregate_roots(adjacency: Csr, has_isolated: bool, seed: int) -> Array:
    """Each vertex points along its strongest edge, and each tree of that forest is an aggregate.

    Isolated vertices, which include the components that have shrunk to a point, all form one aggregate.
    """
    backend, xp = adjacency.backend, adjacency.backend.xp
    pointers = backend.strongest_neighbors(
        adjacency, make_edge_rating(adjacency.degrees, DEGREE_ROOT, TIE_NOISE_BITS, seed)
    )
    pointers = backend.cut_trees(pointers, CHAIN_LENGTH, seed)
    if has_isolated:
        isolated = adjacency.row_lengths == 0
        pointers = xp.where(isolated, find_first(isolated).astype(np.int32), pointers)
    return backend.find_roots(pointers)


def _restrict_components(problem: Problem, transfer: Aggregation | Elimination, n_coarse: int) -> tuple[Array, int]:
    """The component labels of a coarse level, and their count. A coarse vertex takes the label of one fine vertex."""
    xp = problem.backend.xp
    if problem.ranks.size > 1 and isinstance(transfer, Aggregation):
        return transfer.parent.restrict(problem.labels), problem.n_components
    if problem.n_components == 1:
        return problem.labels[:n_coarse], 1
    if isinstance(transfer, Elimination):
        labels = problem.labels.take(transfer.kept)
    else:
        labels = problem.labels.take(transfer.members.neighbors.take(transfer.members.offsets[:-1]))
    present = xp.zeros(problem.n_components, bool)
    present[labels] = True
    numbers = xp.cumsum(present, dtype=np.int32)
    return (numbers - 1).take(labels), int(numbers[-1])
