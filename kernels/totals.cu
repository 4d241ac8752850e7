// One number for each row or label. Rows are divided among threads as in rows.cuh. Edge weights may be integers.

__global__ void row_sums(ROWS_PARAMETERS, const Real* __restrict__ weights, double* __restrict__ out) {
  reduce_rows<Sums<double>>(
      ROWS,
      [&](const Share& share, Sums<double>& sum) {
        for (i64 entry = share.begin; entry < share.end; entry += share.stride) sum.value[0] += weights[entry];
      },
      [&](int row, const Sums<double>& sum) { out[row] = sum.value[0]; });
}

__global__ void external_weights(ROWS_PARAMETERS, const int* __restrict__ neighbors, const Real* __restrict__ weights,
                                 const int* __restrict__ labels, double* __restrict__ out) {
  weighted_row_sums(
      ROWS, neighbors, weights, Tile{1}, [&](i64, int row, int other) { return Real(labels[other] != labels[row]); },
      [&](i64, int row, double sum) { out[row] = sum; });
}

// A thread owns one value, and adds it to its label's sum. Integers add exactly, so the order of the atomics does not
// matter. To reduce contention, `out` has the shape (copies, count), and different blocks add to different copies.
__global__ void integer_sums(i64 n, const int* __restrict__ labels, const double* __restrict__ values, i64 count,
                           i64 copies, double* out) {
  i64 index = thread_index();
  int label = labels[min(index, n - 1)];
  Sums<double> sum;
  sum.value[0] = index < n ? weight_at(values, index) : 0.0;
  int first_label = __shfl_sync(ALL_LANES, label, 0);
  if (__all_sync(ALL_LANES, label == first_label)) {
    sum = merge_lanes(sum);
    if (lane_index() != 0) return;
  }
  if (sum.value[0] != 0) atomicAdd(&out[blockIdx.x % copies * count + label], sum.value[0]);
}
