"""Merging vertices along strong edges: the coarsening of the eigensolver's hierarchy."""

from dataclasses import dataclass

import numpy as np

from gpuspectral.backends.mpi.merging import merge_fragments
from gpuspectral.backends.mpi.rows import DistributedCsr
from gpuspectral.core.csr import Array, Csr, number_roots
from gpuspectral.core.hashing import derive_seed
from gpuspectral.core.solver_types import LOG_SHIFT, Rating


@dataclass(frozen=True)
class Contraction:
    """A coarser adjacency, and the coarse vertex that each fine one went into."""

    parent: Array
    coarse: Csr


def make_edge_rating(sizes: Array, root: int, noise_bits: int, seed: int) -> Rating:
    """Rate edges by ``w / (size_i size_j)^(1/root)``, times a random factor that breaks ties.

    That factor is between 1 and ``2^(2^(noise_bits - 16))``. `Rating` describes the fixed-point logarithms used.
    """
    logarithms = (sizes.view(np.int64) >> LOG_SHIFT).astype(np.int32)
    return Rating(logarithms // -root, noise_bits, derive_seed(seed) >> 32)


def contract(adjacency: Csr, roots: Array, seed: int = 0) -> Contraction:
    """Merge the vertices that have the same entry in ``roots``, a representative vertex that maps to itself.

    On MPI ranks, the coarse graph is gathered on every rank if it is small or if no vertices were merged.
    """
    parent, n_coarse = number_roots(roots)
    if isinstance(adjacency, DistributedCsr):  # Some of the roots are ghosts.
        parent = merge_fragments(adjacency, parent, n_coarse, seed)
    coarse = adjacency.backend.contract(adjacency, parent, n_coarse)
    if coarse.is_small or (coarse.ranks.size > 1 and coarse.all_rows == adjacency.all_rows):
        parent.is_gathered, coarse = True, coarse.gather()
    return Contraction(parent, coarse)
