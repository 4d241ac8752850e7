// Components, and the choice of edges to contract. Rows are shared out as in rows.cuh.

// The find of union-find, with path halving. Other threads may run it at the same time, which is safe: it never writes
// to a root, and it only points a vertex to one of that vertex's ancestors.
__device__ inline int root_of(volatile int* pointers, int vertex) {
  for (int parent = pointers[vertex]; parent != vertex; parent = pointers[vertex]) {
    int grandparent = pointers[parent];
    if (grandparent != parent) pointers[vertex] = grandparent;
    vertex = grandparent;
  }
  return vertex;
}

// A thread unites the trees at the two ends of each edge of its share. The smaller root becomes the new root, so the
// final roots are deterministic. Unless `labels` is null, only the edges between equal labels count.
__global__ void join_trees(ROWS_PARAMETERS, const int* __restrict__ neighbors, const int* __restrict__ labels,
                           int* pointers) {
  for_rows(ROWS, [&](const Share& share) {
    for (i64 entry = share.begin; entry < share.end; entry += share.stride) {
      int a = share.row, b = neighbors[entry];
      if (b > a || (labels && labels[a] != labels[b])) continue;
      while (true) {
        a = root_of(pointers, a), b = root_of(pointers, b);
        int larger = max(a, b);
        if (a == b || atomicCAS(&pointers[larger], larger, min(a, b)) == larger) break;
      }
    }
  });
}

// A thread owns one vertex. Path halving overwrites `pointers`.
__global__ void find_roots(i64 n, int* pointers, int* __restrict__ roots) {
  i64 vertex = thread_index();
  if (vertex < n) roots[vertex] = root_of(pointers, (int)vertex);
}

// A thread owns one vertex, and writes its new parent; see `cut_trees` in backends/protocol.py. The random bits match
// core/hashing.py, whose 64-bit key is passed as `high_key` and `low_key`.
__global__ void cut_trees(i64 n, const int* __restrict__ pointers, i64 period, i64 high_key, i64 low_key,
                          int* __restrict__ out) {
  i64 vertex = thread_index();
  if (vertex >= n) return;
  auto parent = [&](int child) {
    return pointers[pointers[child]] == child ? min(pointers[child], child) : pointers[child];
  };
  u64 bits = mix_bits(vertex * GOLDEN + ((u64)high_key << 32 | low_key));
  int ancestor = parent(parent(parent((int)vertex)));
  out[vertex] = bits < ~0ULL / period && parent(ancestor) != ancestor ? (int)vertex : parent((int)vertex);
}

// Finds each vertex's best-rated neighbour. `Rating` in core/solver_types.py describes how edges are rated.
__global__ void strongest_neighbors(ROWS_PARAMETERS, const int* __restrict__ neighbors,
                                    const double* __restrict__ weights, const int* __restrict__ bias, i64 log_shift,
                                    i64 noise_bits, i64 salt, i64 multiplier, int* __restrict__ out) {
  reduce_rows<Best>(
      ROWS,
      [&](const Share& share, Best& best) {
        int row = share.row;
        for (i64 entry = share.begin; entry < share.end; entry += share.stride) {
          int other = neighbors[entry];
          u32 noise = ((u32)row ^ (u32)salt) * ((u32)other ^ (u32)salt) * (u32)multiplier >> (32 - noise_bits);
          int logarithm = weights ? (int)(__double_as_longlong(weights[entry]) >> log_shift) : 0;
          best.consider(logarithm + bias[other] + (int)noise, -other);  // Negated, so that ties go to the larger one.
        }
      },
      [&](int row, const Best& best) { out[row] = best.score > -infinity() ? -best.index : row; });
}
