"""The steps of ``backends.protocol`` in NumPy and SciPy, and for the partitioner in Numba."""

from gpuspectral.backends.cpu.assembly import assemble, contract, is_adjacency, laplacian_matrix, membership, transpose
from gpuspectral.backends.cpu.connectivity import component_roots, cut_trees, find_roots, strongest_neighbors
from gpuspectral.backends.cpu.dense import dense_matrix, lowest_eigenpairs, random_block
from gpuspectral.backends.cpu.factoring import CAN_FACTOR, factor
from gpuspectral.backends.cpu.matrices import entry_rows
from gpuspectral.backends.cpu.means import assign_to_centers
from gpuspectral.backends.cpu.multigrid import (
    back_substitute,
    correct_and_smooth,
    cycle_panels,
    dense_product,
    residual,
    smooth_and_restrict,
)
from gpuspectral.backends.cpu.neighbors import close_pairs, memory_size, nearest_points
from gpuspectral.backends.cpu.partitioning import (
    bisect_groups,
    choose_weight_type,
    cluster_vertices,
    contract_clusters,
    find_components,
    move_to_communities,
    rate_moves,
    refine_parts,
    sparsify_edges,
)
from gpuspectral.backends.cpu.products import (
    combine,
    gram,
    integer_sums,
    laplacian_product,
    product,
    quadratic_form,
    row_dots,
    row_sums,
    subtract_scaled,
)
from gpuspectral.backends.cpu.runtime import (
    DENSE_SIZE,
    LONG_VECTOR,
    activate,
    make_replayable,
    map_tasks,
    to_device,
    to_host,
    to_sparse,
    widen,
    xp,
)
from gpuspectral.backends.cpu.solvers import library_lanczos, library_lobpcg
from gpuspectral.backends.cpu.sweep import cut_changes, external_weights, prefix_sums, score_prefixes, sort_order
