// What every kernel file starts with. The loader puts these definitions before it:
//   Real     float or double; or int or long long, for the integer edge weights of the partitioner
//   TILE     how many of the input vectors one thread works on; tile_index() says which such group, or tile
//   THREADS  threads per block
//   CHUNK    the most entries of one row that one warp takes
// Scalar parameters are i64 or double, which is how CuPy passes Python's numbers.

typedef long long i64;
typedef unsigned long long u64;
typedef unsigned int u32;

constexpr int WARP = 32;
constexpr u32 ALL_LANES = 0xffffffffu;

__device__ inline i64 thread_index() { return blockIdx.x * (i64)THREADS + threadIdx.x; }
// A grid has at most 65,535 blocks along y, so further tiles go along z. The last few may then be past the end.
__device__ inline i64 tile_index() { return blockIdx.y + blockIdx.z * (i64)gridDim.y; }
__device__ inline int lane_index() { return threadIdx.x % WARP; }
__device__ inline double infinity() { return __longlong_as_double(0x7ff0000000000000LL); }

// SplitMix64's multiplier and mixing steps, as in core/hashing.py. The high bits are the best mixed.
constexpr u64 GOLDEN = 0x9E3779B97F4A7C15ULL;
__device__ inline u64 mix_bits(u64 bits) {
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL;
  return (bits ^ bits >> 27) * 0x94D049BB133111EBULL;
}

// A null array of weights stands for ones.
template <class T>
__device__ inline T weight_at(const T* __restrict__ weights, i64 entry) {
  return weights ? weights[entry] : T(1);
}

// Accumulators for reductions. Each starts as the identity, `merge` combines it with another, and `across(lanes)`
// fetches the accumulator of the lane whose index is this lane's XOR `lanes`.

template <class T, int N = 1>
struct Sums {
  T value[N] = {};
  __device__ void merge(const Sums& other) {
    for (int i = 0; i < N; i++) value[i] += other.value[i];
  }
  __device__ Sums across(int lanes) const {
    Sums other;
    for (int i = 0; i < N; i++) other.value[i] = __shfl_xor_sync(ALL_LANES, value[i], lanes);
    return other;
  }
};

// Keeps the greatest score that it is offered, and its index. Among equal scores the least index wins.
struct Best {
  double score = -infinity();
  int index = -1;
  __device__ void consider(double other_score, int other_index) {
    if (other_score > score || (other_score == score && other_index < index)) score = other_score, index = other_index;
  }
  __device__ void merge(const Best& other) { consider(other.score, other.index); }
  __device__ Best across(int lanes) const {
    Best other;
    other.score = __shfl_xor_sync(ALL_LANES, score, lanes);
    other.index = __shfl_xor_sync(ALL_LANES, index, lanes);
    return other;
  }
};

// Merges the accumulators of each aligned group of `lanes` lanes, in a fixed order. The whole warp must call it.
template <class Accumulator>
__device__ inline Accumulator merge_lanes(Accumulator mine, int lanes = WARP) {
  for (int distance = lanes / 2; distance > 0; distance /= 2) mine.merge(mine.across(distance));
  return mine;
}

// Sums each of the N values over the thread block, and returns the i-th sum in thread i < N. All threads of the block
// must call it, and only once in a kernel.
template <class T, int N>
__device__ inline T block_sums(Sums<T, N> mine) {
  __shared__ T per_warp[THREADS / WARP][N];
  mine = merge_lanes(mine);
  if (lane_index() == 0)
    for (int i = 0; i < N; i++) per_warp[threadIdx.x / WARP][i] = mine.value[i];
  __syncthreads();
  T total = 0;
  if (threadIdx.x < N)
    for (int warp = 0; warp < THREADS / WARP; warp++) total += per_warp[warp][threadIdx.x];
  return total;
}

// Finds, by binary search, the first position in [low, high) at which `before` is false, or else `high`.
template <class Predicate>
__device__ inline i64 partition_point(i64 low, i64 high, Predicate before) {
  while (low < high) {
    i64 middle = low + (high - low) / 2;
    if (before(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}
