// The steps of a multigrid cycle. Rows are shared out as in rows.cuh.

// The residual after one Jacobi sweep from zero. The sweep's result, step * rhs, is never stored.
__global__ void first_residual(ROWS_PARAMETERS, const int* __restrict__ columns, const Real* __restrict__ weights,
                               i64 n_vectors, const Real* __restrict__ step, double damping,
                               const Real* __restrict__ rhs, Real* __restrict__ out) {
  weighted_row_sums(
      ROWS, columns, weights, Tile{n_vectors},
      [&](i64 v, int, int column) { return step[column] * rhs[v * n_rows + column]; },
      [&](i64 v, int row, Real pull) { out[v * n_rows + row] = Real(1 - damping) * rhs[v * n_rows + row] + pull; });
}

// A thread owns one vertex. It adds the scaled coarse corrections of the vertex's aggregate, `first` and `second`, to
// the first sweep's result. `second` may be null.
__global__ void correct(i64 n, i64 n_coarse, i64 n_vectors, const int* __restrict__ parent,
                        const Real* __restrict__ step, const Real* __restrict__ rhs, const Real* __restrict__ first,
                        const Real* __restrict__ second, double scale, Real* __restrict__ out) {
  i64 vertex = thread_index();
  if (vertex >= n) return;
  Tile tile{n_vectors};
  for (int i = 0; i < TILE && tile.has(i); i++) {
    i64 fine = tile.vector(i) * n + vertex, coarse = tile.vector(i) * n_coarse + parent[vertex];
    out[fine] = step[vertex] * rhs[fine] + Real(scale) * (second ? first[coarse] + second[coarse] : first[coarse]);
  }
}

// Makes one damped Jacobi sweep: out = x + step * (rhs - L x), where step * degree equals `damping`.
__global__ void smooth(ROWS_PARAMETERS, const int* __restrict__ columns, const Real* __restrict__ weights,
                       i64 n_vectors, const Real* __restrict__ step, double damping, const Real* __restrict__ rhs,
                       const Real* __restrict__ x, Real* __restrict__ out) {
  weighted_row_sums(
      ROWS, columns, weights, Tile{n_vectors}, [&](i64 v, int, int column) { return x[v * n_rows + column]; },
      [&](i64 v, int row, Real pull) {
        i64 at = v * n_rows + row;
        out[at] = Real(1 - damping) * x[at] + step[row] * (rhs[at] + pull);
      });
}

__global__ void residual(ROWS_PARAMETERS, const int* __restrict__ columns, const Real* __restrict__ weights,
                         i64 n_vectors, const Real* __restrict__ degrees, const Real* __restrict__ rhs,
                         const Real* __restrict__ x, Real* __restrict__ out) {
  weighted_row_sums(
      ROWS, columns, weights, Tile{n_vectors}, [&](i64 v, int, int column) { return x[v * n_rows + column]; },
      [&](i64 v, int row, Real pull) {
        i64 at = v * n_rows + row;
        out[at] = pull - degrees[row] * x[at] + rhs[at];
      });
}

// Computes out = P coarse + diagonal * rhs, where the sparse matrix P interpolates from the coarse level.
__global__ void back_substitute(ROWS_PARAMETERS, const int* __restrict__ columns, const Real* __restrict__ weights,
                                i64 n_vectors, i64 n_coarse, const Real* __restrict__ coarse,
                                const Real* __restrict__ diagonal, const Real* __restrict__ rhs,
                                Real* __restrict__ out) {
  weighted_row_sums(
      ROWS, columns, weights, Tile{n_vectors}, [&](i64 v, int, int column) { return coarse[v * n_coarse + column]; },
      [&](i64 v, int row, Real sum) { out[v * n_rows + row] = sum + diagonal[row] * rhs[v * n_rows + row]; });
}

// A warp owns one row of the matrix.
__global__ void dense_product(i64 n, i64 n_vectors, const Real* __restrict__ matrix, const Real* __restrict__ x,
                              Real* __restrict__ out) {
  i64 row = thread_index() / WARP;
  if (row >= n) return;
  Tile tile{n_vectors};
  Sums<Real, TILE> sums;
  for (i64 column = lane_index(); column < n; column += WARP)
    for (int i = 0; i < TILE; i++) sums.value[i] += matrix[row * n + column] * x[tile.vector(i) * n + column];
  sums = merge_lanes(sums);
  for (int i = 0; i < TILE; i++)
    if (lane_index() == 0 && tile.has(i)) out[tile.vector(i) * n + row] = sums.value[i];
}
