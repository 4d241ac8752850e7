// The local moves of clustering. Vertices are divided among threads as in worklists.cuh.
//
// In modularity clustering, a vertex is active until it has rated its neighbours' communities, and becomes active again
// whenever a neighbour moves. Each round processes a random half of the active vertices. If it processed all of them,
// two neighbours could swap communities for ever.

#include "worklists.cuh"
#include "connectivities.cuh"

constexpr int NO_MOVE = -1;

// The weight of the vertex's edges within its own label, in every thread of the team.
template <class AnyTeam>
__device__ inline Weight sum_internal_weight(AnyTeam team, const Graph& graph, int vertex, const int* labels) {
  Sums<Weight> sum;
  auto load_label = [&](int neighbor) { return labels[neighbor]; };
  team.for_edges(graph, vertex, load_label,
                 [&](int, Weight weight, int label) { sum.value[0] += label == labels[vertex] ? weight : 0; });
  return team.merge(sum).value[0];
}

// A team owns one vertex. It writes to `targets` the community that the vertex would gain most by joining, or NO_MOVE.
// `totals` has each community's weight. `groups` may be null.
__global__ void choose_communities(GRAPH_PARAMETERS, int* is_active, const int* labels, const double* totals,
                                   int* targets, const int* groups, double price, i64 seed, i64 round) {
  Graph graph = GRAPH;
  auto is_chosen = [&](int vertex) {
    targets[vertex] = NO_MOVE;
    return is_active[vertex] && hash_numbers((u32)seed, vertex, (u32)round) % 2;
  };
  for_all_teams(graph, is_chosen, [&](auto team, int vertex) {
    double weight = vertex_weights[vertex], internal = sum_internal_weight(team, graph, vertex, labels);
    Best best;
    for_connectivities<BATCH_SIZE>(team, graph, vertex, labels, n, [&](int label, Weight connectivity) {
      if (!groups || groups[label] == groups[vertex])
        best.consider(connectivity - price * weight * totals[label], label);
    });
    best = team.merge(best);
    if (!team.is_leader()) return;
    is_active[vertex] = 0;
    if (best.score > internal - price * weight * (totals[labels[vertex]] - weight)) targets[vertex] = best.index;
  });
}

// A team owns one vertex, moves it to its target, and activates its neighbours. The vertex itself is active again too,
// since others may have moved at the same time.
__global__ void join_communities(GRAPH_PARAMETERS, int* is_active, int* labels, double* totals, const int* targets) {
  Graph graph = GRAPH;
  auto is_moving = [&](int vertex) { return targets[vertex] != NO_MOVE; };
  for_all_teams(graph, is_moving, [&](auto team, int vertex) {
    auto activate = [&](int neighbor, Weight, int) { atomicOr(&is_active[neighbor], 1); };
    team.for_edges(graph, vertex, [](int) { return 0; }, activate);
    if (!team.is_leader()) return;
    atomicOr(&is_active[vertex], 1);
    atomicAdd(&totals[labels[vertex]], -vertex_weights[vertex]);
    atomicAdd(&totals[targets[vertex]], vertex_weights[vertex]);
    labels[vertex] = targets[vertex];
  });
}

// A team owns one vertex, and writes the three results of the step `rate_moves`.
__global__ void rate_moves(GRAPH_PARAMETERS, const int* labels, i64 k, int* targets, double* connectivities,
                           double* internal_weights) {
  Graph graph = GRAPH;
  for_all_teams(graph, [&](auto team, int vertex) {
    Weight internal = sum_internal_weight(team, graph, vertex, labels);
    Best best;
    for_connectivities<BATCH_SIZE / 2>(team, graph, vertex, labels, k,
                                       [&](int label, Weight connectivity) { best.consider(connectivity, label); });
    best = team.merge(best);
    if (!team.is_leader()) return;
    bool has_gain = best.score > internal;
    targets[vertex] = has_gain ? best.index : labels[vertex], connectivities[vertex] = has_gain ? best.score : 0.0;
    internal_weights[vertex] = internal;
  });
}
