// Dense algebra on a few very long vectors, a shape that general matrix products are not tuned for.

// Computes partial sums of the inner products of all left vectors with all right vectors. A block owns TILE left and
// TILE right vectors, and one of `n_slices` slices of their entries. The blocks for one slice are adjacent in the grid,
// so that they run together and only the first read of each vector misses the cache. If `right` is null it stands for
// `left`, and only the upper tiles are computed. `out` has the shape (n_left, n_right, n_slices).
__global__ void gram(i64 n, i64 n_slices, i64 n_left, const Real* __restrict__ left, i64 n_right,
                     const Real* __restrict__ right, Real* __restrict__ out) {
  i64 n_tiles = gridDim.x / n_slices, right_tiles = (n_right + TILE - 1) / TILE;
  i64 tile = blockIdx.x % n_tiles, slice = blockIdx.x / n_tiles;
  i64 first_left = tile / right_tiles * TILE, first_right = tile % right_tiles * TILE;
  bool is_symmetric = !right;
  if (is_symmetric && first_left > first_right) return;
  const Real* others = is_symmetric ? left : right;
  Sums<Real, TILE * TILE> sums;
  for (i64 at = slice * THREADS + threadIdx.x; at < n; at += n_slices * THREADS) {
    Real a[TILE], b[TILE];
    for (int i = 0; i < TILE; i++) {
      a[i] = first_left + i < n_left ? left[(first_left + i) * n + at] : Real(0);
      b[i] = first_right + i < n_right ? others[(first_right + i) * n + at] : Real(0);
    }
    for (int i = 0; i < TILE; i++)
      for (int j = 0; j < TILE; j++) sums.value[i * TILE + j] += a[i] * b[j];
  }
  Real total = block_sums(sums);
  i64 i = first_left + threadIdx.x / TILE, j = first_right + threadIdx.x % TILE;
  if (threadIdx.x >= TILE * TILE || i >= n_left || j >= n_right) return;
  out[(i * n_right + j) * n_slices + slice] = total;
  if (is_symmetric && first_left < first_right) out[(j * n_right + i) * n_slices + slice] = total;
}

// A block computes a partial sum of the inner product of one pair of vectors. `out` is (n_vectors, gridDim.x).
__global__ void row_dots(i64 n, i64 n_vectors, const Real* __restrict__ left, const Real* __restrict__ right,
                         Real* __restrict__ out) {
  i64 vector = tile_index();
  if (vector >= n_vectors) return;
  Sums<Real> sum;
  for (i64 at = thread_index(); at < n; at += (i64)gridDim.x * THREADS)
    sum.value[0] += left[vector * n + at] * right[vector * n + at];
  Real total = block_sums(sum);
  if (threadIdx.x == 0) out[vector * gridDim.x + blockIdx.x] = total;
}

// Computes out = coefficients @ x. A thread owns one entry of TILE output vectors.
__global__ void combine(i64 n, i64 n_out, i64 n_in, const Real* __restrict__ coefficients, const Real* __restrict__ x,
                        Real* __restrict__ out) {
  i64 at = thread_index();
  if (at >= n) return;
  Tile tile{n_out};
  Sums<Real, TILE> sums;
  for (i64 j = 0; j < n_in; j++) {
    Real value = x[j * n + at];
    for (int i = 0; i < TILE; i++) sums.value[i] += coefficients[tile.vector(i) * n_in + j] * value;
  }
  for (int i = 0; i < TILE; i++)
    if (tile.has(i)) out[tile.vector(i) * n + at] = sums.value[i];
}

// As `combine`, but the outputs, of which there are at most 2 * TILE, overwrite the first vectors of `x`. A thread owns
// one entry of all the vectors, and reads all of its inputs before it writes.
__global__ void combine_in_place(i64 n, i64 n_out, i64 n_in, const Real* __restrict__ coefficients, Real* x) {
  i64 at = thread_index();
  if (at >= n) return;
  Sums<Real, 2 * TILE> sums;
  for (i64 j = 0; j < n_in; j++) {
    Real value = x[j * n + at];
    for (int i = 0; i < 2 * TILE; i++)
      if (i < n_out) sums.value[i] += coefficients[i * n_in + j] * value;
  }
  for (int i = 0; i < 2 * TILE; i++)
    if (i < n_out) x[i * n + at] = sums.value[i];
}

// A thread owns one entry of one vector. If `stride` is 0, `others` is a single vector that serves for all.
__global__ void subtract_scaled(i64 n, i64 n_vectors, const Real* __restrict__ factors, const Real* __restrict__ others,
                                i64 stride, Real* __restrict__ x) {
  i64 at = thread_index(), vector = tile_index();
  if (at < n && vector < n_vectors) x[vector * n + at] -= factors[vector] * others[vector * stride + at];
}
