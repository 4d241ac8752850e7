// Kernels that fill dense arrays. In CuPy each would be a chain of operations, each with its own module to compile.

// A thread owns one element of an n by n matrix. It writes the diagonal, plus lift * greatest * z z^T within each
// component, where z is the null vector `null`, if that is given. If `labels` is null, there is one component.
__global__ void dense_background(i64 n, const double* __restrict__ diagonal, const double* __restrict__ greatest,
                                 double lift, const double* __restrict__ null, const int* __restrict__ labels,
                                 double* __restrict__ out) {
  i64 cell = thread_index(), row = cell / n, column = cell % n;
  if (row >= n) return;
  bool is_lifted = null && (!labels || labels[row] == labels[column]);
  out[cell] = (row == column ? diagonal[row] : 0.0) + (is_lifted ? lift * *greatest * (null[row] * null[column]) : 0.0);
}

// Subtracts S A S from the dense matrix `out`, where A is the adjacency matrix and S has `scale` on its diagonal.
__global__ void subtract_edges(ROWS_PARAMETERS, const int* __restrict__ neighbors, const double* __restrict__ weights,
                               const double* __restrict__ scale, double* __restrict__ out) {
  for_rows(ROWS, [&](const Share& share) {
    for (i64 entry = share.begin; entry < share.end; entry += share.stride) {
      int other = neighbors[entry];
      out[share.row * n_rows + other] -= weight_at(weights, entry) * scale[share.row] * scale[other];
    }
  });
}

// A thread owns one element, and hashes its index to a number in [-1, 1).
__global__ void random_block(i64 size, i64 offset, double* __restrict__ out) {
  i64 index = thread_index();
  if (index < size) out[index] = (double)(i64)mix_bits((u64)index * GOLDEN + (u64)offset) * 0x1p-63;
}
