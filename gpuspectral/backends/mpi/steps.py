"""The backend of a shared graph: a rank's own steps, with the halo exchanges and reductions that they need."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from gpuspectral.backends.cpu import multigrid
from gpuspectral.backends.mpi import products
from gpuspectral.backends.mpi.communicator import Communicator
from gpuspectral.backends.mpi.components import join_pieces
from gpuspectral.backends.mpi.merging import Parents, contract_gathered, contract_shared, merge_fragments
from gpuspectral.backends.mpi.refinement import refine_distributed
from gpuspectral.backends.mpi.rows import DistributedCsr, append_ghost_rows
from gpuspectral.backends.protocol import Backend
from gpuspectral.core.csr import Array, Csr
from gpuspectral.core.hashing import derive_seed
from gpuspectral.core.partition_options import CoarseningOptions
from gpuspectral.core.partition_types import IntegerGraph
from gpuspectral.core.solver_types import NO_DIAGONALS, Diagonals, Operator, Rating, Smoother

PANEL = 4  # A multigrid cycle takes this many vectors at a time, so that one message carries all of them.
# In clustering, a ghost counts as this many times its weight, since its own rank is likely to have merged it already.
# Otherwise ghosts would look like the lightest clusters around, and win over better ones.
GHOST_WEIGHT = 2
# These members of the protocol need no other rank's data, so a rank's own backend serves them.
LOCAL_STEPS = frozenset(
    {"xp", "LONG_VECTOR", "choose_weight_type", "activate", "to_device", "to_host", "widen"}
    | {"assemble", "entry_rows", "membership", "transpose", "subtract_scaled", "combine", "dense_product"}
    | {"cut_trees", "find_roots", "sort_order", "prefix_sums", "score_prefixes"}
)


class DistributedBackend:
    """The steps of ``protocol.Backend``, for a graph whose rows are distributed over MPI ranks.

    Where the protocol takes a ``parent`` array or a ``membership`` matrix of a coarser level, these steps take a
    ``Parents``, which serves as both.
    """

    DENSE_SIZE = 0
    CAN_FACTOR = False
    refine_parts = staticmethod(refine_distributed)
    # The CPU's multigrid steps are plain array arithmetic around ``backend.product``, so they work here on any device.
    residual = staticmethod(multigrid.residual)

    def __init__(self, local: Backend, ranks: Communicator) -> None:
        self.local, self.ranks = local, ranks

    def __getattr__(self, name: str) -> Any:
        if name not in LOCAL_STEPS:
            raise AttributeError(f"{name} is neither written for shared graphs, nor listed in LOCAL_STEPS")
        return getattr(self.local, name)

    def map_tasks(self, function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        """Run the tasks one after another, since all ranks must send their messages in the same order."""
        return [function(item) for item in items]

    def make_replayable(self, function: Operator) -> Operator:
        """Return ``function`` unchanged, since a CUDA graph cannot record a halo exchange."""
        return function

    def random_block(self, n_vectors: int, length: int, seed: int) -> Array:
        return self.local.random_block(n_vectors, length, derive_seed(seed, self.ranks.rank))

    def gram(self, left: Array, right: Array) -> Array:
        return self.ranks.sum(self.local.gram(left, right))

    def row_dots(self, left: Array, right: Array) -> Array:
        return self.ranks.sum(self.local.row_dots(left, right))

    def row_sums(self, csr: DistributedCsr) -> Array:
        return self.local.row_sums(csr.own_rows)

    def integer_sums(self, labels: Array | Parents, count: int, values: Array | None = None) -> Array:
        if isinstance(labels, Parents):
            return labels.collect(self.local.integer_sums(labels.numbers, labels.count, values)[None])[0]
        return self.ranks.sum(self.local.integer_sums(labels, count, values))

    def product(self, csr: Csr | Parents, block: Array) -> Array:
        """Multiply by a shared adjacency, sum over the clusters of a ``Parents``, or multiply by a plain ``Csr``.

        A plain ``Csr``, such as a ``membership`` of labels, has a column for each own vertex. Its products are summed
        over the ranks.
        """
        if isinstance(csr, Parents):
            return csr.sum(block)
        if isinstance(csr, DistributedCsr):
            return products.product(csr, block)
        return self.ranks.sum(self.local.product(csr, block))

    def laplacian_product(
        self, adjacency: DistributedCsr, block: Array, diagonals: Diagonals = NO_DIAGONALS, out: Array | None = None
    ) -> Array:
        return products.laplacian_product(adjacency, block, diagonals, out)

    def quadratic_form(self, adjacency: DistributedCsr, block: Array) -> Array:
        return self.ranks.sum(self.local.quadratic_form(adjacency.padded, adjacency.extend(block, 1)))

    def external_weights(self, adjacency: DistributedCsr, labels: Array) -> Array:
        return self.local.external_weights(adjacency.padded, adjacency.extend(labels))[: len(labels)]

    def strongest_neighbors(self, adjacency: DistributedCsr, rating: Rating) -> Array:
        """The result covers the own vertices and then the ghosts. Each ghost points to itself."""
        extended = Rating(adjacency.extend(rating.bias), rating.noise_bits, rating.salt)
        return self.local.strongest_neighbors(adjacency.padded, extended)

    def contract(self, adjacency: DistributedCsr, parent: Parents, n_coarse: int) -> DistributedCsr:
        return contract_shared(adjacency, parent, self.local.contract)

    def cycle_panels(self, adjacency: DistributedCsr, count: int) -> list[slice]:
        return [slice(first, first + PANEL) for first in range(0, count, PANEL)]

    def smooth_and_restrict(self, smoother: Smoother, members: Parents, rhs: Array) -> Array:
        return multigrid.smooth_and_restrict(smoother, members, rhs)

    def correct_and_smooth(
        self, smoother: Smoother, parent: Parents, rhs: Array, corrections: Sequence[Array], scale: float
    ) -> Array:
        total = parent.extend(corrections[0] if len(corrections) == 1 else corrections[0] + corrections[1], 1)
        return multigrid.correct_and_smooth(smoother, parent.numbers, rhs, [total], scale)

    def cluster_vertices(
        self, graph: IntegerGraph, max_weight: float, groups: Array | None, options: CoarseningOptions, seed: int
    ) -> tuple[Parents, int]:
        adjacency = graph.adjacency
        assert isinstance(adjacency, DistributedCsr)
        weights = adjacency.extend(graph.vertex_weights)
        weights[graph.n :] *= GHOST_WEIGHT
        local = IntegerGraph(adjacency.padded, weights, 0.0, fixed_count=len(adjacency.halo.ids))
        groups, own_seed = None if groups is None else adjacency.extend(groups), derive_seed(seed, self.ranks.rank)
        clusters, count = self.local.cluster_vertices(local, max_weight, groups, options, own_seed)
        parents = merge_fragments(adjacency, clusters, count, seed, graph.vertex_weights, max_weight)
        return parents, int(parents.foreign.starts[-1])

    def find_components(self, graph: IntegerGraph, labels: Array) -> tuple[Array, int]:
        """The pieces are numbered across all ranks, in int64."""
        adjacency = graph.adjacency
        assert isinstance(adjacency, DistributedCsr)
        square = append_ghost_rows(adjacency, adjacency.list_border_entries())
        local = IntegerGraph(square, self.local.xp.zeros(square.n_rows), 0.0)
        pieces, count = join_pieces(adjacency, self.local.find_components(local, adjacency.extend(labels))[0])
        return self.local.to_device(pieces), count

    def contract_clusters(self, graph: IntegerGraph, parent: Parents | Array, n_coarse: int) -> IntegerGraph:
        """Contract to a shared graph if ``parent`` is a ``Parents``.

        If it is a plain array, it holds global coarse numbers, and every rank gets the whole of the small result.
        """

        weight_type = self.local.choose_weight_type(graph.volume)  # All ranks must use the same type.

        def step(local: Csr, numbers: Array, count: int) -> Csr:
            coarse = self.local.contract_clusters(
                IntegerGraph(local, self.local.xp.zeros(local.n_rows), 0.0), numbers, count
            )
            weights = coarse.adjacency.weights
            return coarse.adjacency.with_weights(None if weights is None else weights.astype(weight_type, copy=False))

        assert isinstance(graph.adjacency, DistributedCsr)
        if isinstance(parent, Parents):
            coarse: Csr = contract_shared(graph.adjacency, parent, step)
        else:
            coarse = contract_gathered(graph.adjacency, parent, n_coarse, step)
        return IntegerGraph(coarse, self.integer_sums(parent, n_coarse, graph.vertex_weights), graph.total_weight)
