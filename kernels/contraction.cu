// Contracting and sparsifying a graph of integer weights. Vertices are divided among threads as in worklists.cuh.
//
// Both first write each row of the result into a range of slots, of which some stay empty, and then compact the slots.
// A slot's key is a neighbour plus one, or 0 if it is empty.

#include "worklists.cuh"

// A thread owns one vertex, and adds it to `long_rows` if its row is too long for a thread.
__global__ void list_long_rows(GRAPH_PARAMETERS, int* list) {
  Graph graph = GRAPH;
  graph.long_rows = list;
  i64 vertex = thread_index();
  if (vertex < n && graph.count_neighbors(vertex) > MAX_THREAD_ROW) get_long_rows(graph).add(graph, vertex);
}

// A thread owns one vertex. It adds its weight to its cluster's, and adds slots for its entries to the cluster's hash
// table, which is then at most two thirds full. If a whole warp has one cluster, it makes only one addition.
__global__ void sum_clusters(GRAPH_PARAMETERS, const int* coarse_map, i64* slot_counts, double* coarse_weights) {
  i64 vertex = thread_index();
  int cluster = coarse_map[min(vertex, n - 1)];
  Sums<double, 2> sums;
  if (vertex < n) sums.value[0] = vertex_weights[vertex], sums.value[1] = GRAPH.count_neighbors(vertex) * 3LL / 2;
  if (__all_sync(ALL_LANES, cluster == __shfl_sync(ALL_LANES, cluster, 0))) {
    sums = merge_lanes(sums);
    if (lane_index() != 0) return;
  }
  atomicAdd(&coarse_weights[cluster], sums.value[0]);
  add_atomically(&slot_counts[cluster], (i64)sums.value[1]);
}

// Calls probe(slot, key, weight) for each edge between clusters, on successive slots of its cluster's hash table, until
// that returns true.
template <class Probe>
__device__ inline void probe_edges(const Graph& graph, const int* coarse_map, i64 coarse_count, const i64* slot_offsets,
                                   Probe probe) {
  for_all_teams(graph, [&](auto team, int vertex) {
    int cluster = coarse_map[vertex];
    i64 first_slot = slot_offsets[cluster];
    u32 size = (u32)min(slot_offsets[cluster + 1] - first_slot, 2 * coarse_count);
    auto load_cluster = [&](int neighbor) { return coarse_map[neighbor]; };
    team.for_edges(graph, vertex, load_cluster, [&](int, Weight weight, int other) {
      if (other == cluster) return;
      u32 key = other + 1, slot = __umulhi(key * 0x9E3779B1u, size);
      while (!probe(first_slot + slot, key, weight)) slot = slot + 1 == size ? 0 : slot + 1;
    });
  });
}

// A team owns one vertex, and inserts the clusters of its neighbours. A greater key displaces a smaller one, which
// moves on, so the final table does not depend on the order of the insertions (Shun and Blelloch, SPAA 2014).
__global__ void insert_neighbors(GRAPH_PARAMETERS, const int* coarse_map, i64 coarse_count, const i64* slot_offsets,
                                 u32* keys) {
  probe_edges(GRAPH, coarse_map, coarse_count, slot_offsets, [&](i64 slot, u32& key, Weight) {
    u32 holder = atomicMax(&keys[slot], key);
    bool is_done = holder == 0 || holder == key;
    key = min(key, holder);
    return is_done;
  });
}

// A team owns one vertex, and adds the weights of its edges to the slots of their clusters.
__global__ void add_edge_weights(GRAPH_PARAMETERS, const int* coarse_map, i64 coarse_count, const i64* slot_offsets,
                                 const u32* keys, Weight* values) {
  probe_edges(GRAPH, coarse_map, coarse_count, slot_offsets, [&](i64 slot, u32& key, Weight weight) {
    if (keys[slot] == key) add_atomically(&values[slot], weight);
    return keys[slot] == key;
  });
}

// A team owns one vertex, and writes a slot for each entry, as the step `sparsify_edges` describes. The hash matches
// backends/cpu/jit/sparsification.py.
__global__ void sample_edges(GRAPH_PARAMETERS, i64 threshold, i64 seed, u32* keys, Weight* values) {
  Graph graph = GRAPH;
  for_all_teams(graph, [&](auto team, int vertex) {
    for (i64 entry = graph.get_offset(vertex) + team.get_rank(); entry < graph.get_offset(vertex + 1);
         entry += team.size) {
      int neighbor = neighbors[entry];
      u64 bits = mix_bits(((u64)min(vertex, neighbor) << 32 | max(vertex, neighbor)) * GOLDEN + seed);
      keys[entry] = (i64)(bits >> 48) * threshold < (i64)weights[entry] << 16 ? neighbor + 1 : 0;
      values[entry] = max(weights[entry], (Weight)threshold);
    }
  });
}

// A warp owns 32 slots. It writes a mask of those that are occupied, and their number. The element of `counts` after
// those receives the sum of their values.
__global__ void mark_slots(i64 slot_count, const u32* __restrict__ keys, const Weight* __restrict__ values, u32* masks,
                           i64* counts) {
  i64 slot = thread_index();
  bool is_occupied = slot < slot_count && keys[slot];
  u32 mask = __ballot_sync(ALL_LANES, is_occupied);
  if (lane_index() == 0 && slot <= slot_count) masks[slot / WARP] = mask, counts[slot / WARP] = __popc(mask);
  Weight volume = block_sums(Sums<Weight>{{is_occupied ? values[slot] : 0}});
  if (threadIdx.x == 0 && volume) add_atomically(&counts[slot_count / WARP + 1], (i64)volume);
}

// A thread owns one slot and one row. It copies the slot if that is occupied, and writes the row's new offset. `totals`
// is the inclusive prefix sum of the counts from `mark_slots`.
__global__ void compact_slots(i64 slot_count, const u32* __restrict__ keys, const Weight* __restrict__ values,
                              const u32* __restrict__ masks, const i64* __restrict__ totals, i64 row_count,
                              const i64* __restrict__ slot_offsets, int* narrow_offsets, i64* wide_offsets,
                              int* neighbors, Weight* weights) {
  auto count_before = [&](i64 slot) { return totals[slot / WARP] - __popc(masks[slot / WARP] >> slot % WARP); };
  i64 index = thread_index();
  if (index <= row_count && wide_offsets) wide_offsets[index] = count_before(slot_offsets[index]);
  if (index <= row_count && narrow_offsets) narrow_offsets[index] = (int)count_before(slot_offsets[index]);
  if (index >= slot_count || !(masks[index / WARP] >> index % WARP & 1)) return;
  i64 entry = count_before(index);
  neighbors[entry] = keys[index] - 1, weights[entry] = values[index];
}
