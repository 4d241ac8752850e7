// How threads divide a list of vertices whose length only the device knows.
//
// Each vertex is processed by a team: one thread if its row is short, a warp if it is longer, and a whole block if it
// is a hub. The grid has a fixed size, and its teams stride over the list. Vertices are appended to a list in no fixed
// order, so no result may depend on their order. Weights are integers, whose sums are exact, so the order of atomic
// additions changes nothing either.

typedef Real Weight;  // int or i64: a type that holds four times the sum of all edge weights

constexpr int MAX_THREAD_ROW = 32;  // This matches backends/cuda/worklists.py.
constexpr int BATCH_SIZE = 8;       // A thread issues the loads of this many entries before it uses any.

#define GRAPH_PARAMETERS                                                                                  \
  i64 n, const int *narrow_offsets, const i64 *wide_offsets, const int *neighbors, const Weight *weights, \
      const double *vertex_weights, const int *long_rows, i64 long_row_capacity
#define GRAPH \
  Graph { n, narrow_offsets, wide_offsets, neighbors, weights, vertex_weights, long_rows, long_row_capacity }

struct Graph {
  i64 n;
  const int* narrow_offsets;  // One of the two arrays of offsets is null.
  const i64* wide_offsets;
  const int* neighbors;
  const Weight* weights;
  const double* vertex_weights;
  const int* long_rows;  // The storage of a `VertexList` of the rows that are too long for a thread.
  i64 long_row_capacity;

  __device__ i64 get_offset(int vertex) const { return wide_offsets ? wide_offsets[vertex] : narrow_offsets[vertex]; }
  __device__ int count_neighbors(int vertex) const { return (int)(get_offset(vertex + 1) - get_offset(vertex)); }
};

__device__ inline i64 count_grid_threads() { return gridDim.x * (i64)THREADS; }

// Hashes the three numbers to 32 pseudorandom bits, with the finaliser of MurmurHash3.
__device__ inline u32 hash_numbers(u32 seed, u32 first, u32 second) {
  u32 bits = (seed ^ first) * 0x9E3779B1u;
  bits = (bits ^ bits >> 15) + second * 0x7FEB352Du;
  bits = (bits ^ bits >> 16) * 0x85EBCA6Bu;
  bits = (bits ^ bits >> 13) * 0xC2B2AE35u;
  return bits ^ bits >> 16;
}

// Hashes the three numbers to a pseudorandom number in [0, 1).
__device__ inline float draw_uniform(u32 seed, u32 first, u32 second) {
  return (hash_numbers(seed, first, second) >> 8) * 0x1p-24f;
}

// An accumulator, as in common.cuh, for the greatest of some non-negative values.
template <class T>
struct Maximum {
  T value = 0;
  __device__ void consider(T other) { value = max(value, other); }
  __device__ void merge(const Maximum& other) { consider(other.value); }
  __device__ Maximum across(int lanes) const { return {__shfl_xor_sync(ALL_LANES, value, lanes)}; }
};

// CUDA has no atomic addition of signed 64-bit integers, but the unsigned one gives the same bits.
__device__ inline void add_atomically(int* address, int value) { atomicAdd(address, value); }
__device__ inline void add_atomically(i64* address, i64 value) { atomicAdd((u64*)address, (u64)value); }
__device__ inline void add_atomically(double* address, double value) { atomicAdd(address, value); }

// The SIZE threads that process one vertex. All of them must call these methods together.
template <int SIZE>
struct Team {
  static constexpr int size = SIZE;
  __device__ int get_rank() const { return threadIdx.x % SIZE; }
  __device__ bool is_leader() const { return get_rank() == 0; }

  __device__ void sync() const {
    if constexpr (SIZE == WARP) __syncwarp();
    if constexpr (SIZE == THREADS) __syncthreads();
  }

  // Returns the merged accumulators in every thread. This is also a barrier, so the team's leader may afterwards
  // overwrite memory that the other threads read before the call.
  template <class Accumulator>
  __device__ Accumulator merge(Accumulator accumulator) const {
    if constexpr (SIZE > 1) accumulator = merge_lanes(accumulator);
    sync();
    if constexpr (SIZE == THREADS) {
      __shared__ double storage[THREADS / WARP * sizeof(Accumulator) / sizeof(double)];
      Accumulator* per_warp = (Accumulator*)storage;
      if (lane_index() == 0) per_warp[threadIdx.x / WARP] = accumulator;
      sync();
      accumulator = per_warp[0];
      for (int warp = 1; warp < THREADS / WARP; warp++) accumulator.merge(per_warp[warp]);
    }
    return accumulator;
  }

  // Calls visit(neighbor, weight, load(neighbor)) for this thread's entries of the row. The entries are taken in
  // batches, whose loads are all in flight together.
  template <class Load, class Visit>
  __device__ void for_edges(const Graph& graph, int vertex, Load load, Visit visit) const {
    constexpr int COUNT = SIZE == 1 ? BATCH_SIZE : BATCH_SIZE / 2;
    i64 begin = graph.get_offset(vertex);
    u32 length = graph.count_neighbors(vertex);
    for (u32 first = get_rank(); first < length; first += COUNT * SIZE) {
      int batch_neighbors[COUNT];
      Weight batch_weights[COUNT];
      decltype(load(0)) values[COUNT];
#pragma unroll
      for (int i = 0; i < COUNT; i++) {
        if (first + i * SIZE >= length) continue;
        batch_neighbors[i] = graph.neighbors[begin + first + i * SIZE];
        batch_weights[i] = weight_at(graph.weights, begin + first + i * SIZE);
      }
#pragma unroll
      for (int i = 0; i < COUNT; i++)
        if (first + i * SIZE < length) values[i] = load(batch_neighbors[i]);
#pragma unroll
      for (int i = 0; i < COUNT; i++)
        if (first + i * SIZE < length) visit(batch_neighbors[i], batch_weights[i], values[i]);
    }
  }
};

// A list of vertices, with a section for each size of team. The sections for threads (0) and for warps (1) fill
// `capacity` slots from opposite ends. The section for blocks (2) comes after those slots, and holds the vertices with
// more than CHUNK entries.
struct VertexList {
  int *counts, *slots;
  i64 capacity;

  __device__ int& at(int section, i64 index) const {
    return slots[section == 0 ? index : section == 1 ? capacity - 1 - index : capacity + index];
  }
  __device__ void add(const Graph& graph, int vertex) const {
    int length = graph.count_neighbors(vertex);
    if (length <= MAX_THREAD_ROW) at(0, atomicAdd(&counts[0], 1)) = vertex;
    else if (length <= CHUNK) at(1, atomicAdd(&counts[1], 1)) = vertex;
    else at(2, atomicAdd(&counts[2], 1)) = vertex;
  }
  __device__ void clear() const { counts[0] = counts[1] = counts[2] = 0; }

  // Whether `for_teams` gives this block no vertex.
  __device__ bool is_block_idle() const {
    return counts[2] <= blockIdx.x && counts[1] <= blockIdx.x * (THREADS / WARP) && counts[0] <= blockIdx.x * THREADS;
  }

  // Calls visit(team, vertex), in all threads of its team, for each vertex that passes the test `is_active`. That runs
  // once for each vertex, and a warp tests 32 at once. The whole grid must call this.
  template <class IsActive, class Visit>
  __device__ void for_teams(IsActive is_active, Visit visit) const {
    for (i64 i = blockIdx.x; i < counts[2]; i += gridDim.x)
      if (__syncthreads_or(threadIdx.x == 0 && is_active(at(2, i)))) visit(Team<THREADS>(), at(2, i));
    i64 warp_count = count_grid_threads() / WARP;
    for (i64 first = thread_index() / WARP; first < counts[1]; first += warp_count * WARP) {
      i64 i = first + lane_index() * warp_count;
      int vertex = i < counts[1] ? at(1, i) : -1;
      u32 mask = __ballot_sync(ALL_LANES, vertex >= 0 && is_active(vertex));
      __syncwarp();
      for (; mask; mask &= mask - 1) visit(Team<WARP>(), __shfl_sync(ALL_LANES, vertex, __ffs(mask) - 1));
    }
    for (i64 i = thread_index(); i < counts[0]; i += count_grid_threads())
      if (is_active(at(0, i))) visit(Team<1>(), at(0, i));
  }
  template <class Visit>
  __device__ void for_teams(Visit visit) const {
    for_teams([](int) { return true; }, visit);
  }

  // Calls visit(vertex) for each vertex, in one thread.
  template <class Visit>
  __device__ void for_each(Visit visit) const {
    for (i64 i = thread_index(); i < counts[0] + counts[1] + counts[2]; i += count_grid_threads()) {
      int section = (i >= counts[0]) + (i >= counts[0] + counts[1]);
      visit(at(section, i - (section > 0 ? counts[0] : 0) - (section > 1 ? counts[1] : 0)));
    }
  }
};

constexpr int COUNTS_PER_LIST = 4;

// The long rows' list keeps its counts at the start of its storage.
__device__ inline VertexList get_long_rows(const Graph& graph) {
  return {(int*)graph.long_rows, (int*)graph.long_rows + COUNTS_PER_LIST, graph.long_row_capacity};
}

// `VertexList::for_teams` for all vertices of the graph.
template <class IsActive, class Visit>
__device__ inline void for_all_teams(const Graph& graph, IsActive is_active, Visit visit) {
  get_long_rows(graph).for_teams(is_active, [&](auto team, int vertex) {
    if constexpr (decltype(team)::size > 1) visit(team, vertex);
  });
  for (i64 vertex = thread_index(); vertex < graph.n; vertex += count_grid_threads())
    if (graph.count_neighbors(vertex) <= MAX_THREAD_ROW && is_active(vertex)) visit(Team<1>(), vertex);
}
template <class Visit>
__device__ inline void for_all_teams(const Graph& graph, Visit visit) {
  for_all_teams(graph, [](int) { return true; }, visit);
}
