// Refinement by parallel label propagation on the cut plus a penalty, with simulated annealing and the afterburner of
// Gilbert, Madduri, Boman and Rajamanickam, "Jet: multilevel graph partitioning on GPUs", arXiv:2304.13194.
//
// A round has four phases. Vertices propose moves. A move is admitted if it still pays at the part weights that the
// better moves would leave. It is confirmed if it still pays after its neighbours' better moves. Then it is applied.
// The device decides what each round does, so the host can queue many without reading any result, and those that are
// queued after the search has ended return at once. Lists of vertices are divided among threads as in worklists.cuh.

#include "worklists.cuh"
#include "connectivities.cuh"
#include "refinement.cuh"
#include "penalties.cuh"

constexpr int PARTS_IN_REGISTERS = 4;  // Few vertices of a mesh touch more other parts than this.
constexpr int FLOW_SLOTS = 1024, WEIGHT_SLOTS = 256;
constexpr int PRIORITY_NOISE_MASK = 1023;  // These low bits of a priority are random, and break ties.

// A team owns one vertex. It initialises the vertex's state and its table, adds it to the totals, and lists it if it
// belongs in `boundary`. Fixed and locked vertices are marked as listed, so that they never enter the list.
__global__ void initialize_vertices(SEARCH_PARAMETERS, const int* labels, i64 fixed_count, const bool* is_locked) {
  Search search = SEARCH;
  const Graph& graph = search.graph;
  BlockSums<double, WEIGHT_SLOTS> part_weights(search.part_weights);
  Sums<double, 2> totals;
  double low_degree = search.settings.low_degree_ratio * search.settings.mean_degree;
  for_all_teams(graph, [&](auto team, int vertex) {
    int label = labels[vertex];
    Sums<Weight, 2> sums;
    auto load_label = [&](int neighbor) { return labels[neighbor]; };
    team.for_edges(graph, vertex, load_label, [&](int, Weight weight, int other_label) {
      sums.value[0] += weight, sums.value[1] += other_label != label ? weight : 0;
    });
    sums = team.merge(sums);
    Weight degree = sums.value[0], external = sums.value[1];
    if constexpr (decltype(team)::size > 1) {
      if (search.has_table(graph.count_neighbors(vertex))) {
        Weight* table = tables + graph.get_offset(vertex);
        for (int part = team.get_rank(); part < k; part += team.size)
          table[part] = part == label ? degree - external : 0;
        for_connectivities<0>(team, graph, vertex, labels, k, [&](int part, Weight sum) { table[part] = sum; });
      }
    }
    if (!team.is_leader()) return;
    search.degrees[vertex] = degree, search.external[vertex] = search.bounds[vertex] = external;
    search.labels[vertex] = search.previous_labels[vertex] = best_labels[vertex] = label, proposals[vertex] = 0;
    bool is_movable = vertex < n - fixed_count && !(is_locked && is_locked[vertex]);
    bool is_candidate = external > 0 || degree <= low_degree * vertex_weights[vertex];
    search.is_listed[vertex] = is_candidate || !is_movable;
    if (is_candidate && is_movable) search.boundary.add(graph, vertex);
    if (external > 0) totals.value[0] += external, totals.value[1] += vertex_weights[vertex];
  });
  // Consecutive vertices often have one label, and then a warp makes one addition for all of them.
  for (i64 first = thread_index() - lane_index(); first < n; first += count_grid_threads()) {
    i64 vertex = first + lane_index();
    int label = labels[min(vertex, n - 1)];
    bool is_uniform = __all_sync(ALL_LANES, label == __shfl_sync(ALL_LANES, label, 0));
    for (int column = 0; column < column_count; column++) {
      Sums<double> weight{{vertex < n ? search.get_weight(vertex, column) : 0.0}};
      if (is_uniform) weight = merge_lanes(weight);
      if (!is_uniform || lane_index() == 0) part_weights.add(search.index_state(label, column), weight.value[0]);
    }
  }
  part_weights.flush();
  double total = block_sums(totals);
  if (threadIdx.x < 2 && total > 0)
    atomicAdd(threadIdx.x ? &search.status.boundary_weight : &search.status.twice_cut, total);
}

// A thread owns one column of one part, and initialises its penalties. The first thread also plans the first round.
__global__ void initialize_parts(SEARCH_PARAMETERS) {
  Search search = SEARCH;
  const Settings& settings = search.settings;
  Status& status = search.status;
  Plan plan{};
  plan.penalty_unit = (float)(status.twice_cut ? status.twice_cut / status.boundary_weight : settings.mean_degree);
  plan.violation_offset = (float)settings.violation_offset, plan.curvature = (float)settings.curvature;
  schedule_round(settings, plan);
  update_penalties(search, plan, 0);
  if (thread_index() == 0) status.plan = plan;
}

// An unsigned integer that orders as `value` does.
__device__ inline u32 make_sort_key(float value) {
  u32 bits = __float_as_uint(value);
  return bits >> 31 ? ~bits : bits | 1u << 31;
}

// An accumulator, as in common.cuh, for the best target of a move.
struct Choice {
  u64 key = 0;  // The target's connectivity less its penalty, above its number. It is 0 while there is no target.
  Weight connectivity = 0, max_connectivity = 0;

  __device__ void merge(const Choice& other) {
    if (other.key > key) key = other.key, connectivity = other.connectivity;
    max_connectivity = max(max_connectivity, other.max_connectivity);
  }
  __device__ Choice across(int lanes) const {
    return {__shfl_xor_sync(ALL_LANES, key, lanes), __shfl_xor_sync(ALL_LANES, connectivity, lanes),
            __shfl_xor_sync(ALL_LANES, max_connectivity, lanes)};
  }
};

// Draws the loss that the vertex's move may cause during simulated annealing.
__device__ inline float draw_tolerated_loss(const Search& search, const Plan& plan, int vertex) {
  if (plan.temperature <= 0 || search.external[vertex] == 0) return 0;
  float scale = (float)search.degrees[vertex] * rsqrtf((float)search.graph.count_neighbors(vertex));
  return -logf(1 - search.draw(plan, vertex, FOR_LOSS)) * plan.temperature * scale;
}

// The greatest loss with which the vertex may be a candidate. Such a move can pay once its neighbours have moved.
__device__ inline float compute_max_loss(const Search& search, const Plan& plan, int vertex, float tolerated_loss) {
  Weight external = search.external[vertex];
  return external ? max(tolerated_loss, plan.max_loss_fraction * (float)(search.degrees[vertex] - external) - 0.5f) : 0;
}

// The bucket of a move. The first has the greatest gains.
__device__ inline int find_bucket(const Search& search, const Plan& plan, int vertex, float gain) {
  if (gain == 0) return GAIN_BUCKETS;
  float ratio = fabsf(gain) / ((float)search.graph.vertex_weights[vertex] * plan.penalty_unit);
  int distance = min(max((__float_as_int(ratio) >> 23) - 127 + UNIT_BUCKET, 1), GAIN_BUCKETS);
  return gain > 0 ? GAIN_BUCKETS - distance : GAIN_BUCKETS + distance;
}

__device__ inline int scale_to_flow(const Search& search, int vertex, int column) {
  return (int)ceil(search.get_weight(vertex, column) * search.settings.flow_scale);
}

// A team owns one boundary vertex, and proposes its best move if that lowers the cut plus the penalty, or raises it
// only a little. The last thread also plans the next round.
__device__ inline void propose(const Search& search) {
  const Graph& graph = search.graph;
  const Plan plan = search.status.plan;
  if (plan.is_done) return;
  if (thread_index() == count_grid_threads() - 1)
    plan_next_round(search), search.movers.clear(), search.admitted.clear();
  if (search.boundary.is_block_idle()) return;
  BlockSums<int, FLOW_SLOTS> flows(search.flows);
  float deficit_saving = __uint_as_float(search.status.max_deficit_saving);
  auto bound_target_saving = [&](int vertex) {
    return deficit_saving * ((float)graph.vertex_weights[vertex] + search.column_count * plan.violation_offset);
  };
  auto may_move = [&](int vertex) {
    int source = search.labels[vertex];
    bool has_moved = search.previous_labels[vertex] != source;
    Weight external = search.external[vertex], internal = search.degrees[vertex] - external;
    float bound = (float)(min(search.bounds[vertex], external) - internal) + bound_target_saving(vertex);
    if (has_moved) search.previous_labels[vertex] = source;
    if (has_moved && !plan.is_rebalancing) return false;  // Otherwise neighbours could swap parts in every round.
    float max_loss = compute_max_loss(search, plan, vertex, draw_tolerated_loss(search, plan, vertex));
    return bound - compute_penalty_change(search, plan, vertex, source, -1) + max_loss >= 0;
  };
  search.boundary.for_teams(may_move, [&](auto team, int vertex) {
    int source = search.labels[vertex], k = search.k;
    Weight external = search.external[vertex], internal = search.degrees[vertex] - external;
    u32 tie_bits = search.draw_bits(plan, vertex, FOR_TIES);
    Choice best;
    auto consider = [&](int part, Weight connectivity) {
      float rating = (float)connectivity - compute_penalty_change(search, plan, vertex, part, 1);
      best.merge({(u64)make_sort_key(rating) << 32 | (part ^ tie_bits), connectivity, connectivity});
    };
    if (decltype(team)::size > 1 && search.has_table(graph.count_neighbors(vertex))) {
      const Weight* table = search.tables + graph.get_offset(vertex);
      for (int part = team.get_rank(); part < k; part += team.size)
        if (part != source && table[part]) consider(part, table[part]);
    } else if (external > 0 && k == 2) {
      consider(1 - source, external);
    } else if (external > 0) {
      for_connectivities<PARTS_IN_REGISTERS>(team, graph, vertex, search.labels, k, consider);
    }
    best = team.merge(best);
    if (!team.is_leader()) return;
    search.bounds[vertex] = best.max_connectivity;
    int target = best.key ? (int)((u32)best.key ^ tie_bits) : NO_PART;
    float saving = -compute_penalty_change(search, plan, vertex, source, -1), rating = -3e38f;
    if (best.key) rating = (float)best.connectivity - compute_penalty_change(search, plan, vertex, target, 1);
    if (saving + bound_target_saving(vertex) > (float)internal && rating < bound_target_saving(vertex)) {
      // The vertices of one part try the same distant parts, so that they stay together, unless rebalancing stalls.
      int part =
          __umulhi(search.draw_bits(plan, plan.stalled_rebalancing_rounds ? vertex : source, FOR_DISTANT_PART), k);
      for (int tries = min((int)search.settings.distant_part_tries, k); tries > 0;
           tries--, part = part + 1 < k ? part + 1 : 0) {
        float change = compute_penalty_change(search, plan, vertex, part, 1);
        if (part != source && -change > rating && change < saving)
          target = part, rating = -change, best.connectivity = 0;
      }
    }
    float tolerated_loss = draw_tolerated_loss(search, plan, vertex), gain = (float)(best.connectivity - internal);
    float margin = rating - (float)internal + saving + compute_max_loss(search, plan, vertex, tolerated_loss);
    if (target == NO_PART || margin < 0 || (margin == 0 && plan.is_rebalancing)) return;
    search.targets[vertex] = target, search.gains[vertex] = gain, search.costs[vertex] = -tolerated_loss;
    search.candidates.add(graph, vertex);
    int bucket = find_bucket(search, plan, vertex, gain);
    for (int column = 0; column < search.column_count; column++) {
      flows.add(search.index_flows(plan, source, column, -1) + bucket, -scale_to_flow(search, vertex, column));
      flows.add(search.index_flows(plan, target, column, 1) + bucket, scale_to_flow(search, vertex, column));
    }
  });
  flows.flush();
}

// A thread owns one candidate. Moves are imagined to be made in the order of their buckets, and at random within a
// bucket, so the flows give the part weights that this move can expect. The labels are first saved if they are the
// best.
__device__ inline void admit(const Search& search) {
  if (search.status.plan.is_done) return;
  const Plan plan = search.status.plan, next_plan = search.status.next_plan;
  if (next_plan.is_best) {
    search.boundary.for_each([&](int vertex) { search.best_labels[vertex] = search.labels[vertex]; });
    for (i64 part = thread_index(); part < search.k; part += count_grid_threads())
      search.best_part_weights[part] = search.part_weights[search.index_state(part, search.column_count - 1)];
  }
  if (next_plan.is_done) return;
  float flow_unit = (float)(1 / search.settings.flow_scale);
  search.candidates.for_each([&](int vertex) {
    float gain = search.gains[vertex], position = search.draw(plan, vertex, FOR_ORDER), cost = 0;
    int bucket = find_bucket(search, plan, vertex, gain), target = search.targets[vertex];
    for (int column = 0; column < search.column_count; column++) {
      auto compute_change = [&](int part, int sign) {
        const int* flows = search.flows + search.index_flows(plan, part, column, sign);
        int earlier = 0;
#pragma unroll
        for (int better = 0; better < BUCKET_COUNT - 1; better++) earlier += better < bucket ? flows[better] : 0;
        float flow = earlier + position * (flows[bucket] - sign * scale_to_flow(search, vertex, column));
        Penalty penalty = search.penalties[search.index_state(part, column)];
        return compute_penalty_change(plan, penalty, sign * (float)search.get_weight(vertex, column), flow * flow_unit);
      };
      cost += compute_change(search.labels[vertex], -1) + compute_change(target, 1);
    }
    float margin = gain - cost + compute_max_loss(search, plan, vertex, -search.costs[vertex]);
    if (margin < 0 || (margin == 0 && plan.is_rebalancing)) return;
    u32 priority = make_sort_key(gain) & ~PRIORITY_NOISE_MASK;
    priority |= search.draw_bits(plan, vertex, FOR_PRIORITY) & PRIORITY_NOISE_MASK;
    search.costs[vertex] += cost, search.proposals[vertex] = (u64)priority << 32 | target;
    search.admitted.add(search.graph, vertex);
  });
}

// A team owns one admitted move, and applies Jet's afterburner: the move is confirmed if its gain would cover its cost
// after all its neighbours' moves of higher priority. The vertex and its weight then change parts.
__device__ inline void confirm(const Search& search) {
  Status& status = search.status;
  if (status.next_plan.is_done) return;
  if (thread_index() == 0) {
    search.candidates.clear();
    status.current_excess = status.current_deficit = 0, status.max_raised_penalty = status.max_deficit_saving = 0;
  }
  i64 flow_count = search.index_flows(status.plan, search.k, 0, 1);
  for (i64 index = thread_index(); index < flow_count; index += count_grid_threads()) search.flows[index] = 0;
  if (status.next_plan.full_scan_round == status.next_plan.round)
    for (i64 vertex = thread_index(); vertex < search.graph.n; vertex += count_grid_threads()) search.list(vertex);
  if (search.admitted.is_block_idle()) return;
  BlockSums<double, WEIGHT_SLOTS> part_weights(search.part_weights);
  bool is_rebalancing = status.plan.is_rebalancing;
  search.admitted.for_teams([&](auto team, int vertex) {
    u32 priority = (u32)(search.proposals[vertex] >> 32);
    int source = search.previous_labels[vertex], target = (int)search.proposals[vertex];
    auto load_expected_label = [&](int neighbor) {
      u64 proposal = search.proposals[neighbor];
      int label = search.previous_labels[neighbor];
      bool is_earlier = proposal >> 32 > priority || (proposal >> 32 == priority && neighbor < vertex);
      return is_earlier ? (int)proposal : label;
    };
    Sums<Weight> gain;
    team.for_edges(search.graph, vertex, load_expected_label, [&](int, Weight weight, int label) {
      gain.value[0] += label == target ? weight : label == source ? -weight : 0;
    });
    float margin = (float)team.merge(gain).value[0] - search.costs[vertex];
    if (!team.is_leader() || margin < 0 || (margin == 0 && is_rebalancing)) return;
    search.labels[vertex] = target;
    search.movers.add(search.graph, vertex);
    for (int column = 0; column < search.column_count; column++) {
      part_weights.add(search.index_state(source, column), -search.get_weight(vertex, column));
      part_weights.add(search.index_state(target, column), search.get_weight(vertex, column));
    }
  });
  part_weights.flush();
}

// What `apply` loads for a neighbour.
struct Neighbor {
  int label, previous_label, is_listed;
  i64 table_offset;  // This is -1 if it has no table.
};

// A team owns one vertex that has moved, and updates the cut and its neighbours' connectivities. Other threads update
// the penalties, and withdraw the round's proposals.
__device__ inline void apply(const Search& search) {
  Status& status = search.status;
  const Graph& graph = search.graph;
  const Plan& plan = status.next_plan;
  if (thread_index() == 0) status.plan = plan;
  if (plan.is_done) return;
  const Settings& settings = search.settings;
  update_penalties(search, plan, (float)(plan.is_rebalancing ? settings.rebalancing_growth : settings.penalty_decay));
  search.admitted.for_each([&](int vertex) { search.proposals[vertex] = 0; });
  if (search.movers.is_block_idle()) return;
  bool has_tables = search.k > 2 && (graph.long_rows[1] || graph.long_rows[2]);
  Sums<double> cut_change;
  search.movers.for_teams([&](auto team, int vertex) {
    int source = search.previous_labels[vertex], target = search.labels[vertex];
    Sums<Weight> external;
    Weight neighbor_change = 0;
    auto load_neighbor = [&](int neighbor) {
      bool has_table = has_tables && search.has_table(graph.count_neighbors(neighbor));
      return Neighbor{search.labels[neighbor], search.previous_labels[neighbor],
                      *(volatile int*)&search.is_listed[neighbor], has_table ? graph.get_offset(neighbor) : -1};
    };
    team.for_edges(graph, vertex, load_neighbor, [&](int neighbor, Weight weight, Neighbor state) {
      if (state.table_offset >= 0) {
        add_atomically(&search.tables[state.table_offset + source], -weight);
        add_atomically(&search.tables[state.table_offset + target], weight);
      }
      if (state.label != target) external.value[0] += weight;
      if (state.label != state.previous_label) return;  // That vertex's own team recomputes its sums.
      Weight change = state.label == source ? weight : state.label == target ? -weight : 0;
      if (change) add_atomically(&search.external[neighbor], change), neighbor_change += change;
      if (state.label != target) add_atomically(&search.bounds[neighbor], weight);
      if (!state.is_listed) search.list(neighbor);
    });
    cut_change.value[0] += neighbor_change;
    external = team.merge(external);
    if (!team.is_leader()) return;
    cut_change.value[0] += external.value[0] - search.external[vertex];
    search.bounds[vertex] = search.external[vertex] = external.value[0];
  });
  cut_change = merge_lanes(cut_change);
  if (lane_index() == 0 && cut_change.value[0] != 0) atomicAdd(&status.twice_cut, cut_change.value[0]);
}

__global__ void propose_moves(SEARCH_PARAMETERS) { propose(SEARCH); }
__global__ void admit_moves(SEARCH_PARAMETERS) { admit(SEARCH); }
__global__ void confirm_moves(SEARCH_PARAMETERS) { confirm(SEARCH); }
__global__ void apply_moves(SEARCH_PARAMETERS) { apply(SEARCH); }

// A single block runs rounds for as long as the boundary needs at most `max_work` threads, which saves their launches.
__global__ void run_rounds(SEARCH_PARAMETERS, i64 max_work) {
  Search search = SEARCH;
  const int* counts = search.boundary.counts;
  while (true) {
    i64 work = counts[0] + (i64)WARP * counts[1] + (i64)THREADS * counts[2];
    if (threadIdx.x == 0) search.status.boundary_work = work;
    if (search.status.plan.is_done || work > max_work) return;
    propose(search);
    __syncthreads();
    admit(search);
    __syncthreads();
    confirm(search);
    __syncthreads();
    apply(search);
    __syncthreads();
  }
}
