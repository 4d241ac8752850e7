"""The steps of ``backends.protocol`` in CuPy and ``kernels/*.cu``."""

from gpuspectral.backends.cuda.assembly import (
    assemble,
    contract,
    entry_rows,
    is_adjacency,
    laplacian_matrix,
    membership,
    transpose,
)
from gpuspectral.backends.cuda.coarsening import cluster_vertices, find_components
from gpuspectral.backends.cuda.communities import move_to_communities, rate_moves
from gpuspectral.backends.cuda.connectivity import component_roots, cut_trees, find_roots, strongest_neighbors
from gpuspectral.backends.cuda.contraction import contract_clusters, sparsify_edges
from gpuspectral.backends.cuda.dense import dense_matrix, random_block
from gpuspectral.backends.cuda.means import assign_to_centers
from gpuspectral.backends.cuda.multigrid import (
    back_substitute,
    correct_and_smooth,
    cycle_panels,
    dense_product,
    residual,
    smooth_and_restrict,
)
from gpuspectral.backends.cuda.neighbors import close_pairs, memory_size, nearest_points
from gpuspectral.backends.cuda.products import (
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
from gpuspectral.backends.cuda.refinement import refine_parts
from gpuspectral.backends.cuda.runtime import (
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
from gpuspectral.backends.cuda.solvers import CAN_FACTOR, factor, library_lanczos, library_lobpcg
from gpuspectral.backends.cuda.stacks import lowest_eigenpairs
from gpuspectral.backends.cuda.sweep import cut_changes, external_weights, prefix_sums, score_prefixes, sort_order
from gpuspectral.backends.cuda.worklists import choose_weight_type
