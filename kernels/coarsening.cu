// Size-constrained clustering. Vertices are divided among threads as in worklists.cuh.
//
// In each round some singletons request to join a cluster, and `accept_join_requests` accepts those that the weight
// limit allows. In the first rounds a vertex chooses among the clusters of its neighbours. The last rounds do two-hop
// matching, without which hubs would stall coarsening: they group the remaining singletons that prefer the same
// cluster, which are called siblings. backends/cpu/jit/clustering.py rates clusters in the same way.

#include "worklists.cuh"
#include "connectivities.cuh"

constexpr int NONE = -1;
// A cluster's total packs its weight above its number of vertices, so that one load or atomic serves both. If the
// number overflows, the cluster only seems slightly heavier.
constexpr int SIZE_BITS = 11;

// `words` has three arrays of n elements, and `indices` has three more. Only the first `free_count` vertices join a
// cluster, and only if they have at most `max_degree` neighbours.
#define CLUSTERING_PARAMETERS                                                                                   \
  GRAPH_PARAMETERS, int *roots, u64 *words, int *indices, bool *is_unmatched, const int *groups, i64 max_weight, \
      i64 seed, i64 round
#define CLUSTERING                                                                                                 \
  Clustering {                                                                                                     \
    GRAPH, roots, words, words + n, words + 2 * n, indices, indices + n, indices + 2 * n, is_unmatched, groups, \
        max_weight, (u32)seed, (u32)round                                                                          \
  }

struct Clustering {
  Graph graph;
  int* roots;
  u64* totals;          // These three describe a cluster, at the index of its root.
  u64* demands;         // Its total if all requests so far had been accepted.
  u64* last_requests;   // The greatest `make_request_key` among its requests.
  int* requests;        // The root of the cluster that the vertex requests to join, or NONE.
  int* preferred;       // The cluster with the greatest connectivity, or n if there is none. NONE until it is rated.
  int* bins;            // In two-hop matching, the index in `leaders` of the vertex's bin of siblings.
  bool* is_unmatched;   // Whether the vertex is a singleton that may join a cluster.
  const int* groups;    // Only vertices of the same group may be in one cluster. This may be null.
  i64 max_weight;
  u32 seed, round;

  __device__ int get_group(int vertex) const { return groups ? groups[vertex] : 0; }
  __device__ u64 pack_singleton(int vertex) const { return (u64)graph.vertex_weights[vertex] << SIZE_BITS | 1; }
  __device__ bool fits(u64 total) const { return (i64)(total >> SIZE_BITS) <= max_weight; }
  __device__ u64 make_request_key(int vertex) const { return (u64)(round + 1) << 32 | vertex; }
  __device__ bool has_no_target(int vertex) const { return is_unmatched[vertex] && preferred[vertex] != NONE; }
  // Hashes the vertex's set of siblings and `salt` to a number below n.
  __device__ int hash_siblings(int vertex, u32 salt) const {
    u32 bits = hash_numbers(hash_numbers(seed, preferred[vertex], get_group(vertex)), salt, round);
    return __umulhi(bits, (u32)graph.n);
  }
  __device__ void request_join(int vertex, int root) const {
    requests[vertex] = root;
    atomicAdd(&demands[root], pack_singleton(vertex));
    atomicMax(&last_requests[root], make_request_key(vertex));
  }
};

// A thread owns one vertex, and makes it a cluster of its own.
__global__ void make_singletons(CLUSTERING_PARAMETERS, i64 max_degree, i64 free_count) {
  Clustering state = CLUSTERING;
  i64 vertex = thread_index();
  if (vertex >= n) return;
  roots[vertex] = (int)vertex;
  state.totals[vertex] = state.demands[vertex] = state.pack_singleton(vertex), state.last_requests[vertex] = 0;
  state.requests[vertex] = state.preferred[vertex] = NONE;
  is_unmatched[vertex] = state.graph.count_neighbors(vertex) <= max_degree && vertex < free_count;
}

// A key that orders as the non-negative `rating` does, with the root in its low half.
__device__ inline u64 pack_rating(float rating, int root) { return (u64)__float_as_uint(rating) << 32 | root; }

// A team owns one vertex. A random half of the singletons are active in each round, and each of those requests to join
// its best-rated cluster. If that cluster is an active singleton too, it may be about to join another, so the vertex
// waits for a later round. The parameters are those of `CoarseningOptions`.
__global__ void choose_clusters(CLUSTERING_PARAMETERS, double weak_edge_ratio, double rating_noise,
                                i64 full_cluster_size, double full_cluster_factor) {
  Clustering state = CLUSTERING;
  const Graph& graph = state.graph;
  float noise = (float)rating_noise, full_factor = (float)full_cluster_factor;
  auto is_active = [&](int vertex) {
    return is_unmatched[vertex] && hash_numbers(state.seed, vertex, state.round) % 2;
  };
  for_all_teams(graph, is_active, [&](auto team, int vertex) {
    Maximum<Weight> heaviest_edge;
    if (weights) {
      auto consider_edge = [&](int, Weight weight, int) { heaviest_edge.consider(weight); };
      team.for_edges(graph, vertex, [](int) { return 0; }, consider_edge);
    }
    float min_connectivity = (float)weak_edge_ratio * (float)team.merge(heaviest_edge).value;
    u64 vertex_total = state.pack_singleton(vertex);
    int group = state.get_group(vertex);
    Maximum<u64> preferred, best;
    for_connectivities<BATCH_SIZE>(team, graph, vertex, roots, n, [&](int root, Weight sum) {
      u64 total = state.totals[root];
      float connectivity = (float)sum, rating = connectivity * connectivity / (float)(total >> SIZE_BITS);
      rating *= 1 + noise * draw_uniform(state.seed, root, ~vertex);
      if ((i64)(total % (1 << SIZE_BITS)) >= full_cluster_size) rating *= full_factor;
      if (state.get_group(root) != group) return;
      preferred.consider(pack_rating(connectivity, root));
      if (connectivity >= min_connectivity && state.fits(total + vertex_total))
        best.consider(pack_rating(rating, root));
    });
    preferred = team.merge(preferred), best = team.merge(best);
    if (!team.is_leader() || (best.value && is_active((int)best.value))) return;
    state.preferred[vertex] = preferred.value ? (int)preferred.value : (int)n;
    if (best.value) state.request_join(vertex, (int)best.value);
  });
}

// A thread owns one vertex. A cluster takes all the vertices that request to join it if they fit together, and
// otherwise only the highest-numbered one.
__global__ void accept_join_requests(CLUSTERING_PARAMETERS) {
  Clustering state = CLUSTERING;
  i64 vertex = thread_index();
  int root = vertex < n ? state.requests[vertex] : NONE;
  if (root == NONE) return;
  state.requests[vertex] = NONE;
  if (!state.fits(state.demands[root]) && state.last_requests[root] != state.make_request_key(vertex)) return;
  roots[vertex] = root, is_unmatched[vertex] = false;
  *(volatile bool*)&is_unmatched[root] = false;
  atomicAdd(&state.totals[root], state.pack_singleton(vertex));
}

// A thread owns one vertex and, if that has found no cluster, counts it among its siblings. `counts` starts as zeros.
__global__ void count_siblings(CLUSTERING_PARAMETERS, int* counts) {
  Clustering state = CLUSTERING;
  i64 vertex = thread_index();
  if (vertex < n && state.has_no_target(vertex)) atomicAdd(&counts[state.hash_siblings(vertex, 0)], 1);
}

// A thread owns one vertex. Siblings are divided at random into bins of about `bin_size` vertices, and the
// highest-numbered vertex of each bin becomes its leader. `leaders` starts as zeros.
__global__ void elect_leaders(CLUSTERING_PARAMETERS, const int* counts, i64 bin_size, int* leaders) {
  Clustering state = CLUSTERING;
  i64 vertex = thread_index();
  if (vertex >= n || !state.has_no_target(vertex)) return;
  u32 bin_count = (counts[state.hash_siblings(vertex, 0)] - 1) / (int)bin_size + 1;
  u32 salt = 1 + __umulhi(hash_numbers(state.seed, vertex, state.round), bin_count);
  atomicMax(&leaders[state.bins[vertex] = state.hash_siblings(vertex, salt)], (int)vertex);
}

// A thread owns one vertex, which requests to join its bin's leader. Bins of different siblings may hash to the same
// slot, so it first checks that the leader is a sibling.
__global__ void follow_leaders(CLUSTERING_PARAMETERS, const int* leaders) {
  Clustering state = CLUSTERING;
  i64 vertex = thread_index();
  if (vertex >= n || !state.has_no_target(vertex)) return;
  int leader = leaders[state.bins[vertex]];
  bool is_sibling =
      state.preferred[leader] == state.preferred[vertex] && state.get_group(leader) == state.get_group(vertex);
  if (leader != vertex && is_sibling && state.fits(state.totals[leader] + state.pack_singleton(vertex)))
    state.request_join(vertex, leader);
}
