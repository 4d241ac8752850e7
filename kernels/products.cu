// Sparse matrices times blocks of vectors. Rows are shared out as in rows.cuh.

__global__ void product(ROWS_PARAMETERS, const int* __restrict__ columns, const Real* __restrict__ weights,
                        i64 n_vectors, i64 n_columns, const Real* __restrict__ x, Real* __restrict__ out) {
  weighted_row_sums(
      ROWS, columns, weights, Tile{n_vectors}, [&](i64 v, int, int column) { return x[v * n_columns + column]; },
      [&](i64 v, int row, Real sum) { out[v * n_rows + row] = sum; });
}

// Computes the product that `Diagonals` in core/solver_types.py describes. It sums weighted differences along the
// edges, so it needs no degrees, and rounding does not lose a light edge beside a heavy one. `x` has already been
// multiplied by `scale`. Each of `scale`, `shifts` and `values` may be null.
__global__ void laplacian_product(ROWS_PARAMETERS, const int* __restrict__ columns, const Real* __restrict__ weights,
                                  i64 n_vectors, const Real* __restrict__ x, const Real* __restrict__ scale,
                                  const Real* __restrict__ shifts, const Real* __restrict__ values,
                                  Real* __restrict__ out) {
  weighted_row_sums(
      ROWS, columns, weights, Tile{n_vectors},
      [&](i64 v, int row, int column) { return x[v * n_rows + row] - x[v * n_rows + column]; },
      [&](i64 v, int row, Real sum) {
        Real factor = scale ? scale[row] : Real(1);
        Real diagonal = (shifts ? shifts[row] : Real(0)) - (values ? values[v] : Real(0));
        out[v * n_rows + row] = factor * sum + (shifts || values ? diagonal * (x[v * n_rows + row] / factor) : Real(0));
      });
}

// Computes partial sums of x^T L x. A block writes, for each vector, the sum over the matrix entries that its threads
// own. `out` has the shape (n_vectors, gridDim.x).
__global__ void quadratic_form(ROWS_PARAMETERS, const int* __restrict__ columns, const Real* __restrict__ weights,
                               i64 n_vectors, const Real* __restrict__ x, Real* __restrict__ out) {
  Tile tile{n_vectors};
  Sums<Real, TILE> sums;
  for_rows(ROWS, [&](const Share& share) {
#pragma unroll 4
    for (i64 entry = share.begin; entry < share.end; entry += share.stride) {
      int column = columns[entry];
      Real weight = weight_at(weights, entry);
      for (int i = 0; i < TILE; i++) {
        Real gap = x[tile.vector(i) * n_rows + share.row] - x[tile.vector(i) * n_rows + column];
        sums.value[i] += weight * gap * gap;
      }
    }
  });
  Real total = block_sums(sums);
  if (threadIdx.x < TILE && tile.has(threadIdx.x)) out[tile.vector(threadIdx.x) * gridDim.x + blockIdx.x] = total / 2;
}
