// Summing a vertex's connectivities: for each label, the weight of its edges to the vertices that have that label.

constexpr int SLOTS_PER_THREAD = 8;  // A block's hash table then takes 16 or 24 KiB of shared memory.

// One team's slice of a hash table in shared memory, which maps labels to connectivities and uses linear probing.
struct ConnectivityTable {
  int* labels;  // -1 marks a free slot.
  Weight* sums;
  u32 size;

  __device__ ConnectivityTable(int first_slot, u32 size) : size(size) {
    __shared__ int all_labels[THREADS * SLOTS_PER_THREAD];
    __shared__ Weight all_sums[THREADS * SLOTS_PER_THREAD];
    labels = all_labels + first_slot, sums = all_sums + first_slot;
  }

  // Adds `weight` to the label's sum, probing from `first_slot`. Returns false if the table is full.
  __device__ bool add(u32 first_slot, int label, Weight weight) const {
    for (u32 probe = 0, slot = first_slot; probe < size; probe++, slot = slot + 1 == size ? 0 : slot + 1) {
      int holder = *(volatile int*)&labels[slot];
      if (holder == -1) holder = atomicCAS(&labels[slot], -1, label);
      if (holder != -1 && holder != label) continue;
      add_atomically(&sums[slot], weight);
      return true;
    }
    return false;
  }
};

// Calls visit(label, connectivity), in some thread of the team, for each label among the vertex's neighbours other than
// its own. All labels are below `label_count`. A label may be visited more than once.
//
// A single thread sums the first SLOT_COUNT labels in registers, and reads its row again for any further ones.
template <int SLOT_COUNT, class Visit>
__device__ inline void for_connectivities(Team<1> team, const Graph& graph, int vertex, const int* labels, i64,
                                          Visit visit) {
  int current_label = labels[vertex];
  u32 summed_entries = 0;
  for (bool is_complete = false; !is_complete;) {
    int slot_labels[SLOT_COUNT];
    Weight slot_sums[SLOT_COUNT] = {};
#pragma unroll
    for (int slot = 0; slot < SLOT_COUNT; slot++) slot_labels[slot] = -1;
    u32 next_bit = 1;
    is_complete = true;
    auto load_label = [&](int neighbor) { return labels[neighbor]; };
    team.for_edges(graph, vertex, load_label, [&](int, Weight weight, int label) {
      u32 bit = next_bit;
      next_bit <<= 1;
      bool is_summed = label == current_label || (summed_entries & bit);
#pragma unroll
      for (int slot = 0; slot < SLOT_COUNT; slot++)
        if (!is_summed && (slot_labels[slot] == label || slot_labels[slot] < 0))
          slot_labels[slot] = label, slot_sums[slot] += weight, is_summed = true;
      if (is_summed) summed_entries |= bit;
      is_complete &= is_summed;
    });
#pragma unroll
    for (int slot = 0; slot < SLOT_COUNT; slot++)
      if (slot_labels[slot] >= 0) visit(slot_labels[slot], slot_sums[slot]);
  }
}

// A warp or a block sums in its table, with a slot for each label if they fit. If there may be more labels than slots,
// it makes several passes, and each pass takes the labels with one remainder modulo the number of passes. If the table
// still overflows, it starts again with twice as many passes.
template <int, int SIZE, class Visit>
__device__ inline void for_connectivities(Team<SIZE> team, const Graph& graph, int vertex, const int* labels,
                                          i64 label_count, Visit visit) {
  i64 slot_count = min(2 * (i64)graph.count_neighbors(vertex), label_count);
  int current_label = labels[vertex], first_slot = (threadIdx.x - team.get_rank()) * SLOTS_PER_THREAD;
  ConnectivityTable table(first_slot, (u32)min(slot_count, (i64)SIZE * SLOTS_PER_THREAD));
  bool is_direct = table.size == label_count;
  u32 pass_count = ((u32)slot_count - 1) / table.size + 1, pass = 0;
  while (pass < pass_count) {
    for (u32 slot = team.get_rank(); slot < table.size; slot += SIZE)
      table.labels[slot] = is_direct ? (int)slot : -1, table.sums[slot] = 0;
    team.sync();
    Maximum<int> has_overflowed;
    auto load_label = [&](int neighbor) { return labels[neighbor]; };
    team.for_edges(graph, vertex, load_label, [&](int, Weight weight, int label) {
      if (label == current_label || (pass_count > 1 && label % pass_count != pass)) return;
      if (is_direct) add_atomically(&table.sums[label], weight);
      else has_overflowed.consider(!table.add(__umulhi(label * 0x9E3779B1u, table.size), label, weight));
    });
    if (team.merge(has_overflowed).value) {
      pass_count *= 2, pass = 0;
      continue;
    }
    for (u32 slot = team.get_rank(); slot < table.size; slot += SIZE)
      if (table.sums[slot]) visit(table.labels[slot], table.sums[slot]);
    team.sync();
    pass++;
  }
}
