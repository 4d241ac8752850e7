// Exact neighbour searches among points, which are sorted into the leaves of a k-d tree.
//
// A block owns one leaf of queries, and a thread owns OWNED of those queries. A query's reach is the squared distance
// within which it still looks for points. The block walks the tree outwards from the nearest leaf, and skips each
// bounding box that is out of reach of all its queries. In the other leaves it takes STAGE points at a time, and forms
// their inner products with its queries in float32, in registers. These products serve only as a filter: a pair that
// could be within reach, allowing for rounding, is measured again in float64. Points and queries are first translated
// so that the block's first query is the origin, which keeps the rounding small wherever the points lie.

// With two queries a thread, each load from shared memory feeds eight multiply-adds, which keeps the arithmetic units
// busy.
constexpr int OWNED = 2;
constexpr int LEAF = OWNED * THREADS;
constexpr int RESIDENT_BLOCKS = 2;  // Two blocks share a multiprocessor, so one computes while the other loads.
constexpr int STAGE = 32;
constexpr int SLAB = 64;             // Shared memory holds this many coordinates of each point at a time.
constexpr float UNDERFLOW = 1e-30f;  // This margin covers what float32 products lose to underflow.

// `points` and `queries` have the shape (leaves, dimensions, LEAF), and the last leaf is padded with copies. The
// corners of the bounding boxes, `lows` and `highs`, have the shape (nodes, dimensions), where node 1 is the root and
// leaf i is node 2^depth + i. `shifted` is -2 (query - origin). The rounding error of a squared distance in float32 is
// at most `slack` times |p|^2 + |q|^2.
#define SEARCH_PARAMETERS                                                                                          \
  i64 n_points, i64 n_queries, i64 dimensions, i64 depth, const double *__restrict__ points,                       \
      const double *__restrict__ lows, const double *__restrict__ highs, const double *__restrict__ queries,       \
      const float *__restrict__ shifted, double slack
#define SEARCH \
  Search { (int)n_points, (int)n_queries, (int)dimensions, (int)depth, points, lows, highs, queries, shifted, \
           (float)slack }

struct Search {
  int n_points, n_queries, dimensions, depth;
  const double *points, *lows, *highs, *queries;
  const float* shifted;
  float slack;

  __device__ i64 start(int position) const { return (i64)(position / LEAF) * dimensions * LEAF + position % LEAF; }
  __device__ bool has_leaf(int leaf) const { return (i64)leaf * LEAF < n_points; }

  __device__ double to_point(int query, int point) const {
    const double *a = queries + start(query), *b = points + start(point);
    double sum = 0;
    for (int i = 0; i < dimensions; i++, a += LEAF, b += LEAF) sum += (*a - *b) * (*a - *b);
    return sum;
  }

  // The squared distance from a query to a node's box. It is rounded as in `to_point`, so it never exceeds the squared
  // distance to a point inside the box.
  __device__ double to_box(int query, int node) const {
    const double *a = queries + start(query), *low = lows + (i64)node * dimensions,
                 *high = highs + (i64)node * dimensions;
    double sum = 0;
    for (int i = 0; i < dimensions; i++, a += LEAF) {
      double gap = max(max(low[i] - *a, *a - high[i]), 0.0);
      sum += gap * gap;
    }
    return sum;
  }

  // Descends from the root, always into the child whose box is nearer to the query, and returns the leaf.
  __device__ int leaf_near(int query) const {
    int leaf = 0;
    for (int height = depth - 1; height >= 0; height--) {
      int left = ((1 << depth) + leaf) >> height, right_leaf = leaf + (1 << height);
      if (has_leaf(right_leaf) && to_box(query, left + 1) < to_box(query, left)) leaf = right_leaf;
    }
    return leaf;
  }
};

__device__ inline int owned_query(int i) { return blockIdx.x * LEAF + i * THREADS + threadIdx.x; }

// Sets bit j of passed[i] if the squared distance from point first + j to this thread's query i, q, may be below
// bars[i] + |q|^2. The whole block must call it.
__device__ inline void filter_stage(const Search& search, int first, const float (&bars)[OWNED], u32 (&passed)[OWNED]) {
  __shared__ float4 staged[SLAB][STAGE / 4], norms[STAGE / 4];
  __shared__ float warp_norms[THREADS / WARP][STAGE];
  const double* point = search.points + search.start(first + lane_index());
  const double* origin = search.queries + search.start(blockIdx.x * LEAF);
  const float* mine = search.shifted + search.start(owned_query(0));
  float products[OWNED][STAGE] = {}, norm = 0;
  for (int slab = 0; slab < search.dimensions; slab += SLAB) {
    int width = min(SLAB, search.dimensions - slab);
#pragma unroll 4
    for (int c = threadIdx.x / WARP; c < width; c += THREADS / WARP) {
      float value = (float)(point[(i64)(slab + c) * LEAF] - origin[(i64)(slab + c) * LEAF]);
      ((float*)staged[c])[lane_index()] = value, norm += value * value;
    }
    warp_norms[threadIdx.x / WARP][lane_index()] = norm;
    __syncthreads();
    if (threadIdx.x < STAGE) {
      float total = 0;
      for (int warp = 0; warp < THREADS / WARP; warp++) total += warp_norms[warp][threadIdx.x];
      ((float*)norms)[threadIdx.x] = total * (1 - search.slack);
    }
#pragma unroll 1  // Unrolling would spill registers.
    for (int c = 0; c < width; c++, mine += LEAF) {
#pragma unroll
      for (int j = 0; j < STAGE; j += 4) {
        float4 four = staged[c][j / 4];
#pragma unroll
        for (int i = 0; i < OWNED; i++) {
          float q = mine[i * THREADS], *row = products[i] + j;
          row[0] += q * four.x, row[1] += q * four.y, row[2] += q * four.z, row[3] += q * four.w;
        }
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < OWNED; i++) {
    passed[i] = 0;
#pragma unroll
    for (int j = 0; j < STAGE; j++)
      if (products[i][j] + ((float*)norms)[j] < bars[i]) passed[i] |= 1u << j;
  }
}

// Calls take(query, point, squared distance) for each point that is within a query's current reach. `take` returns the
// query's new reach.
template <class Take>
__device__ inline void search_tree(const Search& search, double first_reach, Take take) {
  double reach[OWNED];
  float norms[OWNED] = {};
#pragma unroll
  for (int i = 0; i < OWNED; i++) {
    reach[i] = owned_query(i) < search.n_queries ? first_reach : 0.0;
    const float* mine = search.shifted + search.start(owned_query(i));
    for (int c = 0; c < search.dimensions; c++, mine += LEAF) norms[i] += *mine * *mine;
    norms[i] *= (1 - search.slack) / 4;
  }
  // The leaves are visited in the order `home ^ step`. The 2^height steps from `step` on then cover one subtree, and
  // are skipped together if its box is out of reach.
  int home = search.leaf_near(min((int)blockIdx.x * LEAF + LEAF / 2, search.n_queries - 1));
  for (int step = 0, height = 0; step < 1 << search.depth;) {
    int leaf = (home ^ step) >> height << height;
    bool reached = false;
#pragma unroll
    for (int i = 0; i < OWNED; i++)
      if (!reached && search.has_leaf(leaf))
        reached = search.to_box(owned_query(i), ((1 << search.depth) + leaf) >> height) < reach[i];
    reached = __syncthreads_or(reached);
    if (reached && height > 0) {
      height--;
      continue;
    }
    for (int stage = 0; reached && stage < min(LEAF, search.n_points - leaf * LEAF); stage += STAGE) {
      int first = leaf * LEAF + stage;
      float bars[OWNED];
      u32 passed[OWNED];
#pragma unroll
      for (int i = 0; i < OWNED; i++) bars[i] = (float)reach[i] * (1 + search.slack) + UNDERFLOW - norms[i];
      filter_stage(search, first, bars, passed);
#pragma unroll
      for (int i = 0; i < OWNED; i++)
        for (u32 left = passed[i]; left && reach[i] > 0; left &= left - 1) {
          int point = first + __ffs(left) - 1;
          double square = search.to_point(owned_query(i), point);
          if (point < search.n_points && square < reach[i]) reach[i] = take(owned_query(i), point, square);
        }
    }
    step += 1 << height;
    height = __ffs(step) - 1;
  }
}

// A max-heap of the nearest points that one query has found so far. Its slots are `stride` apart, so that the threads
// of a warp access adjacent addresses.
struct Heap {
  double* squares;
  int* points;
  i64 stride;

  __device__ void replace_top(i64 size, double square, int point) const {
    i64 slot = 0;
    for (i64 child = 1; child < size; slot = child, child = 2 * child + 1) {
      if (child + 1 < size && squares[(child + 1) * stride] > squares[child * stride]) child++;
      if (squares[child * stride] <= square) break;
      squares[slot * stride] = squares[child * stride], points[slot * stride] = points[child * stride];
    }
    squares[slot * stride] = square, points[slot * stride] = point;
  }

  __device__ void sort(i64 size) const {
    while (--size > 0) {
      double square = squares[size * stride];
      int point = points[size * stride];
      squares[size * stride] = squares[0], points[size * stride] = points[0];
      replace_top(size, square, point);
    }
  }
};

// Finds each query's `count` nearest points, nearest first. `squares` and `found` have the shape (count, n_queries),
// and `squares` must start as infinity.
__launch_bounds__(THREADS, RESIDENT_BLOCKS)
__global__ void nearest_points(SEARCH_PARAMETERS, i64 count, double* squares, int* found) {
  search_tree(SEARCH, infinity(), [&](int query, int point, double square) {
    Heap{squares + query, found + query, n_queries}.replace_top(count, square, point);
    return squares[query];
  });
  for (int i = 0; i < OWNED; i++)
    if (owned_query(i) < n_queries) Heap{squares + owned_query(i), found + owned_query(i), n_queries}.sort(count);
}

// Finds the pairs of points whose squared distance is below `limit`; the queries are the points themselves. A query
// advances its cursor once for each such point with a greater original index. If the outputs are not null, it also
// writes the pair at the cursor. The host thus runs this once to count the pairs, and once to store them.
__launch_bounds__(THREADS, RESIDENT_BLOCKS)
__global__ void close_pairs(SEARCH_PARAMETERS, double limit, const int* __restrict__ order,
                            i64* cursors, int* firsts, int* seconds, double* squares) {
  search_tree(SEARCH, limit, [&](int query, int point, double square) {
    if (order[query] < order[point]) {
      i64 at = cursors[query]++;
      if (squares) firsts[at] = order[query], seconds[at] = order[point], squares[at] = square;
    }
    return limit;
  });
}
