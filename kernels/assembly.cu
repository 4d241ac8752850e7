// Kernels that build or check a sparse matrix. Assembly and contraction scatter the entries into one bucket for each
// row. The order within a bucket varies from run to run, and sorting.cu then makes it deterministic.

// A thread owns one listed edge, which counts in the rows of both its ends.
__global__ void count_ends(i64 n_edges, const int* __restrict__ sources, const int* __restrict__ targets, u64* counts) {
  i64 edge = thread_index();
  if (edge >= n_edges || sources[edge] == targets[edge]) return;
  atomicAdd(&counts[sources[edge]], 1ULL);
  atomicAdd(&counts[targets[edge]], 1ULL);
}

// A thread owns one listed edge, and writes an entry into the rows of both its ends. An entry's key is the other end.
// If `direction_bits` is 1, the key has an extra low bit, which says in which direction the edge was listed.
__global__ void place_ends(i64 n_edges, const int* __restrict__ sources, const int* __restrict__ targets,
                           const double* __restrict__ weights, i64 direction_bits, u64* cursors,
                           u32* __restrict__ keys, double* __restrict__ values) {
  i64 edge = thread_index();
  if (edge >= n_edges) return;
  u32 source = sources[edge], target = targets[edge];
  if (source == target) return;
  u64 forward = atomicAdd(&cursors[source], 1ULL), backward = atomicAdd(&cursors[target], 1ULL);
  keys[forward] = target << direction_bits;
  keys[backward] = source << direction_bits | (u32)direction_bits;
  if (weights) values[forward] = values[backward] = weights[edge];
}

__device__ inline u64 count_crossing(const Share& share, const int* __restrict__ neighbors,
                                     const int* __restrict__ parent) {
  u64 count = 0;
  for (i64 entry = share.begin; entry < share.end; entry += share.stride)
    count += parent[neighbors[entry]] != parent[share.row];
  return count;
}

// A thread counts the entries of its share that join two different aggregates, and adds that to the coarse row's count.
__global__ void count_contracted(ROWS_PARAMETERS, const int* __restrict__ neighbors, const int* __restrict__ parent,
                                 u64* counts) {
  for_rows(ROWS, [&](const Share& share) {
    if (u64 count = count_crossing(share, neighbors, parent)) atomicAdd(&counts[parent[share.row]], count);
  });
}

// A thread reserves room for those entries with one atomic, and writes them.
__global__ void place_contracted(ROWS_PARAMETERS, const int* __restrict__ neighbors, const double* __restrict__ weights,
                                 const int* __restrict__ parent, u64* cursors, u32* __restrict__ keys,
                                 double* __restrict__ values) {
  for_rows(ROWS, [&](const Share& share) {
    u64 count = count_crossing(share, neighbors, parent);
    if (!count) return;
    u64 place = atomicAdd(&cursors[parent[share.row]], count);
    for (i64 entry = share.begin; entry < share.end; entry += share.stride) {
      int other = parent[neighbors[entry]];
      if (other == parent[share.row]) continue;
      keys[place] = other;
      if (weights) values[place] = weights[entry];
      place++;
    }
  });
}

// A thread sets `*fault` unless each entry of its share has a greater column than the entry before it, is off the
// diagonal, and has a transposed entry of the same weight.
__global__ void find_fault(ROWS_PARAMETERS, const int* __restrict__ neighbors, const double* __restrict__ weights,
                           int* fault) {
  Rows rows = ROWS;
  for_rows(rows, [&](const Share& share) {
    bool sound = true;
    for (i64 entry = share.begin; sound && entry < share.end; entry += share.stride) {
      int other = neighbors[entry];
      i64 end = rows.offset(other + 1);
      i64 mirror = partition_point(rows.offset(other), end, [&](i64 at) { return neighbors[at] < share.row; });
      sound = other != share.row && (entry == share.row_begin || neighbors[entry - 1] < other) && mirror < end &&
              neighbors[mirror] == share.row && weight_at(weights, mirror) == weight_at(weights, entry);
    }
    if (!sound) atomicOr(fault, 1);
  });
}

__global__ void entry_rows(ROWS_PARAMETERS, int* __restrict__ out) {
  for_rows(ROWS, [&](const Share& share) {
    for (i64 entry = share.begin; entry < share.end; entry += share.stride) out[entry] = share.row;
  });
}

// A thread copies the entries of its share, negated, and leaves a gap in the row for the diagonal. The thread with the
// first entry after the gap writes the diagonal. If the gap ends the row, the thread with the last entry does.
__global__ void laplacian_matrix(ROWS_PARAMETERS, const int* __restrict__ neighbors, const double* __restrict__ weights,
                                 const double* __restrict__ degrees, i64 normalized, const i64* __restrict__ starts,
                                 int* __restrict__ columns, double* __restrict__ values) {
  for_rows(ROWS, [&](const Share& share) {
    int row = share.row;
    for (i64 entry = share.begin; entry < share.end; entry += share.stride) {
      int other = neighbors[entry];
      i64 place = starts[row] + (entry - share.row_begin) + (other > row);
      columns[place] = other;
      values[place] = -weight_at(weights, entry) / (normalized ? sqrt(degrees[row]) * sqrt(degrees[other]) : 1.0);
      bool follows = other > row && (entry == share.row_begin || neighbors[entry - 1] < row);
      if (follows || (other < row && entry + 1 == share.row_end)) {
        place += follows ? -1 : 1;
        columns[place] = row;
        values[place] = normalized ? 1.0 : degrees[row];
      }
    }
  });
}
