"""The partitioner's driver: multilevel runs on an ``IntegerGraph``, then balancing and the merging of fragments."""

from collections.abc import Callable

from gpuspectral.core.csr import Array
from gpuspectral.core.hashing import derive_seed
from gpuspectral.core.partition_types import PartitionState
from gpuspectral.partitioning.balancing import rebalance_parts
from gpuspectral.partitioning.edge_balance import balance_edges
from gpuspectral.partitioning.fragments import merge_fragments
from gpuspectral.partitioning.multilevel import Partitioner
from gpuspectral.results import ProgressCallback, report

# Runs on a graph larger than this are made one by one. Their steps then fill the cores, and they would not fit in
# memory together.
MAX_CONCURRENT_SIZE = 20_000_000
# A higher cut suggests a dense core that is spread over many parts. Supersteps on ranks cannot gather it, so a second
# start has all vertices in one part, from which rebalancing peels the loosely attached ones.
MAX_DISTRIBUTED_CUT_FRACTION = 0.5


def find_parts(partitioner: Partitioner, seed: int, progress: ProgressCallback) -> PartitionState:
    """Partition from scratch, restore the balance, merge fragments, and spread the edges of a network."""
    if partitioner.preset.run_count == 1:
        state = partitioner.partition(seed, progress)
    else:
        state = _run_tournament(partitioner, seed, progress)
    graph = partitioner.input
    if graph.adjacency.ranks.size > 1 and 2 * state.cut > MAX_DISTRIBUTED_CUT_FRACTION * graph.volume:
        peeled = partitioner.refine(graph, 0 * state.labels, seed, state.cut)
        state = min(state, peeled, key=PartitionState.sort_key)
    partitioner, state = rebalance_parts(partitioner, state, seed)
    return balance_edges(partitioner, merge_fragments(partitioner, state, seed), seed)


def improve_parts(partitioner: Partitioner, labels: Array, seed: int, progress: ProgressCallback) -> PartitionState:
    """Refine the given ``labels``, run one V-cycle, and then restore the balance and merge fragments."""
    report(progress, "refining", 0)
    # Refinement comes first, because a V-cycle merges only within parts, and scattered labels would stall its
    # coarsening.
    state = partitioner.refine(partitioner.input, labels, seed, partitioner.measure(labels).cut)
    report(progress, "refining", 0.3)
    partitioner, state = rebalance_parts(partitioner, partitioner.run_v_cycle(partitioner.input, state, seed), seed)
    return merge_fragments(partitioner, state, seed)


def _run_tournament(partitioner: Partitioner, seed: int, progress: ProgressCallback) -> PartitionState:
    """Make several runs. Then combine each of the better half with one of the worse, until one result is left."""
    graph, run_count = partitioner.input, partitioner.preset.run_count

    def run_tasks(task: Callable[[int], PartitionState], count: int) -> list[PartitionState]:
        if graph.size > MAX_CONCURRENT_SIZE:
            return [task(index) for index in range(count)]
        return graph.adjacency.backend.map_tasks(task, range(count))

    def combine_pair(index: int) -> PartitionState:
        pair_seed = derive_seed(seed, len(states), index)
        return partitioner.run_v_cycle(graph, states[index], pair_seed, states[index + len(states) // 2])

    report(progress, "partitioning", 0)
    states = run_tasks(lambda index: partitioner.partition(derive_seed(seed, index) if index else seed), run_count)
    while len(states) > 1:
        report(progress, "combining", 1 - len(states) / run_count)
        states.sort(key=PartitionState.sort_key)
        states = run_tasks(combine_pair, len(states) // 2) + states[len(states) // 2 * 2 :]
    return states[0]
