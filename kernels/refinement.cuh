// The state of refinement on one level. It stays on the device, and every kernel of refinement.cu gets all of it.

// Moves are ordered by their gain per unit of weight, in buckets on a logarithmic scale: GAIN_BUCKETS for positive
// gains, one for zero, and as many again for losses.
constexpr int GAIN_BUCKETS = 8, BUCKET_COUNT = 2 * GAIN_BUCKETS + 1;
constexpr int UNIT_BUCKET = 5;  // A gain of one penalty unit is this many buckets from zero.
constexpr int NO_PART = -1;
enum Score { CUT, WORSE_RATIO, RATIO_SUM };  // This matches `Score` in core/partition_options.py.

// Fields of `RefinementOptions` and of the graph. backends/cuda/refinement.py lists them in this order.
struct Settings {
  double annealing_rounds, initial_temperature, final_temperature, max_stalled_rounds, min_improvement;
  double max_stalled_rebalancing_rounds, min_overload_reduction, initial_penalty, min_penalty, penalty_growth;
  double penalty_decay, rebalancing_growth, max_deficit_penalty, low_degree_ratio, full_scan_penalty;
  double distant_part_tries, max_loss_fraction, score;
  double overload_penalty, max_penalty, mean_degree, violation_offset, curvature;
  double flow_scale;  // Flows are vertex weights times this, rounded up, so that their sums fit into 32 bits.
};

// What one round does.
struct Plan {
  int round;
  int stalled_rounds, stalled_rebalancing_rounds;
  int is_rebalancing, is_done;
  int is_best;             // Whether the round starts from the best state so far.
  int full_scan_round;     // The round that lists all interior vertices, or 0 if none has.
  float temperature, max_loss_fraction;
  float penalty_unit;  // The external degree of the boundary vertices per unit of their weight.
  float violation_offset, curvature;
};

// The progress of the search, which starts as zeros.
struct Status {
  // The host reads these fields. All but the first two describe the best state.
  double is_done, boundary_work, cut, excess, deficit;
  double best_score, last_improved_cut, last_improved_overload;
  // These describe the current state, and are accumulated by atomics.
  double twice_cut, boundary_weight, current_excess, current_deficit;
  u32 max_raised_penalty, max_deficit_saving;  // The bits of non-negative floats.
  // `propose_moves` reads `plan` while it writes `next_plan`, which the other kernels read.
  Plan plan, next_plan;
  int list_counts[4][COUNTS_PER_LIST];
};

// The state of one constraint in one part, as moves are rated. A violation is negative while its limit holds.
struct __align__(16) Penalty {
  float excess, deficit, excess_penalty, deficit_penalty;
};

static_assert(sizeof(Settings) == 24 * sizeof(double) && sizeof(Status) == 33 * sizeof(double),
              "backends/cuda/refinement.py allocates this much");

// `records` has the `Status`, the best part weights and the current weight of each part in each column. `constants` has
// the `Settings`, and the lower and upper limit of each part in each column. The last column is the vertex weight.
// `integers` and `sums` each have several arrays of n elements.
#define SEARCH_PARAMETERS                                                                                            \
  GRAPH_PARAMETERS, i64 k, i64 column_count, const double *constraint_weights, const double *constants,             \
      double *records, float *penalties, int *flows, int *best_labels, int *integers, Weight *sums, u64 *proposals, \
      int *lists, i64 list_size, Weight *tables, i64 seed
#define SEARCH                                                                                                    \
  Search(GRAPH, k, column_count, constraint_weights, constants, records, penalties, flows, best_labels, integers, \
         sums, proposals, lists, list_size, tables, seed)

// What `Search::draw` draws a random number for. Each purpose gets independent numbers.
enum Purpose { FOR_TIES, FOR_LOSS, FOR_ORDER, FOR_PRIORITY, FOR_DISTANT_PART, PURPOSE_COUNT };

struct Search {
  Graph graph;
  int k, column_count;
  const double* constraint_weights;  // The columns before the last, as an (n, column_count - 1) array.
  const Settings& settings;
  const double* limits;
  Status& status;
  double *best_part_weights, *part_weights;
  Penalty* penalties;
  int* flows;  // The weight that this round's candidates would bring into each part. See `index_flows`.
  // `confirm_moves` writes `labels` while it reads `previous_labels`, which the next round brings up to date.
  int *best_labels, *labels, *previous_labels;
  int* is_listed;  // Whether the vertex is in `boundary`, or must never be.
  int* targets;    // These three describe a candidate's move.
  float *gains, *costs;
  Weight *degrees, *external;  // `external` is the weight of a vertex's edges to other parts.
  // An upper bound on each vertex's connectivity to any other part. For most vertices it shows that no move can be
  // accepted, so that their rows need not be read.
  Weight* bounds;
  u64* proposals;  // For an admitted move, its priority above its target. Otherwise 0.
  // `boundary` has every vertex that has been on the boundary, and the interior vertices of low degree.
  VertexList boundary, candidates, admitted, movers;
  // A long row with at least k entries keeps its connectivity to each part here, at the offset of its own entries.
  Weight* tables;
  u32 seed;

  __device__ Search(Graph graph, i64 k, i64 column_count, const double* constraint_weights, const double* constants,
                    double* records, float* penalties, int* flows, int* best_labels, int* integers, Weight* sums,
                    u64* proposals, int* lists, i64 list_size, Weight* tables, i64 seed)
      : graph(graph), k((int)k), column_count((int)column_count), constraint_weights(constraint_weights),
        settings(*(const Settings*)constants), limits(constants + sizeof(Settings) / sizeof(double)),
        status(*(Status*)records), best_part_weights(records + sizeof(Status) / sizeof(double)),
        part_weights(best_part_weights + k), penalties((Penalty*)penalties), flows(flows), best_labels(best_labels),
        labels(integers), previous_labels(integers + graph.n), is_listed(integers + 2 * graph.n),
        targets(integers + 3 * graph.n), gains((float*)integers + 4 * graph.n), costs((float*)integers + 5 * graph.n),
        degrees(sums), external(sums + graph.n), bounds(sums + 2 * graph.n), proposals(proposals),
        boundary{status.list_counts[0], lists, graph.n}, candidates{status.list_counts[1], lists + list_size, graph.n},
        admitted{status.list_counts[2], lists + 2 * list_size, graph.n},
        movers{status.list_counts[3], lists + 3 * list_size, graph.n}, tables(tables), seed((u32)seed) {}

  __device__ i64 index_state(int part, int column) const { return (i64)part * column_count + column; }
  // Where the buckets of a part's flow in one column start, for vertices that enter it or, with a `sign` of -1, leave
  // it. The two directions normally share their buckets and cancel. Rebalancing keeps them apart: it rejects most of
  // its candidates, so a move must not count on those of the other direction.
  __device__ i64 index_flows(const Plan& plan, int part, int column, int sign) const {
    return (2 * index_state(part, column) + (sign < 0 && plan.is_rebalancing)) * BUCKET_COUNT;
  }
  __device__ double get_weight(int vertex, int column) const {
    if (column == column_count - 1) return graph.vertex_weights[vertex];
    return constraint_weights[(i64)vertex * (column_count - 1) + column];
  }
  // Whether the vertex has a table. With two parts, `external` is all that a table would hold.
  __device__ bool has_table(int length) const { return k > 2 && length > MAX_THREAD_ROW && length >= k; }
  // A pseudorandom number for a vertex or a part, which differs for each round and each purpose.
  __device__ u32 draw_bits(const Plan& plan, int index, Purpose purpose) const {
    return hash_numbers(seed, index, plan.round * PURPOSE_COUNT + purpose);
  }
  __device__ float draw(const Plan& plan, int index, Purpose purpose) const {
    return draw_uniform(seed, index, plan.round * PURPOSE_COUNT + purpose);
  }
  // Adds the vertex to `boundary`, unless it is marked as listed.
  __device__ void list(int vertex) const {
    if (!*(volatile int*)&is_listed[vertex] && !atomicExch(&is_listed[vertex], 1)) boundary.add(graph, vertex);
  }
};

// Sums additions to a global array in shared memory, so that a block makes one atomic addition for each element. An
// element whose slot another one has taken is updated directly. The whole block must call the constructor and `flush`.
template <class T, int SLOT_COUNT>
struct BlockSums {
  T *array, *sums;
  u32* indices;

  __device__ BlockSums(T* array) : array(array) {
    __shared__ T slot_sums[SLOT_COUNT];
    __shared__ u32 slot_indices[SLOT_COUNT];
    sums = slot_sums, indices = slot_indices;
    for (int slot = threadIdx.x; slot < SLOT_COUNT; slot += THREADS) sums[slot] = 0, indices[slot] = ~0u;
    __syncthreads();
  }
  __device__ void add(i64 index, T value) const {
    u32 slot = (u32)index % SLOT_COUNT, holder = index < ~0u ? *(volatile u32*)&indices[slot] : 0;
    if (holder == ~0u) holder = atomicCAS(&indices[slot], ~0u, (u32)index);
    if (holder == ~0u || holder == index) add_atomically(&sums[slot], value);
    else add_atomically(&array[index], value);
  }
  __device__ void flush() const {
    __syncthreads();
    for (int slot = threadIdx.x; slot < SLOT_COUNT; slot += THREADS)
      if (sums[slot] != 0) add_atomically(&array[indices[slot]], sums[slot]);
  }
};
