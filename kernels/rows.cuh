// How threads share the rows of a sparse matrix, so that no hub holds a kernel up.
//
// A short row belongs to 2^lane_bits neighbouring lanes. A long row is cut into chunks of CHUNK entries, a warp each;
// those warps come first in the grid. Where a reduction has rows of several chunks, the kernel is launched again with
// `second_pass`, and a warp merges the chunks' partial results in a fixed order. No block ever waits on another.

#define ROWS_PARAMETERS                                                                                      \
  i64 n_rows, const int *narrow_offsets, const i64 *wide_offsets, i64 lane_bits, i64 longest_short_row,      \
      i64 n_chunks, const int *chunk_rows, const int *chunk_numbers, double *partials, i64 second_pass
#define ROWS                                                                                                 \
  Rows {                                                                                                     \
    n_rows, narrow_offsets, wide_offsets, (int)lane_bits, longest_short_row, n_chunks, chunk_rows,           \
        chunk_numbers, partials, second_pass != 0                                                            \
  }

struct Rows {
  i64 count;
  const int* narrow_offsets;  // The row offsets have 32 or 64 bits, and the other pointer is null.
  const i64* wide_offsets;
  int lane_bits;
  i64 longest_short_row, n_chunks;
  const int *chunk_rows, *chunk_numbers;  // for each chunk: its row, and which of that row's chunks it is
  double* partials;                       // the chunks' partial results: 32 bytes for each chunk and tile
  bool second_pass;

  __device__ i64 offset(i64 row) const { return wide_offsets ? wide_offsets[row] : narrow_offsets[row]; }
};

// One thread's entries: begin, begin + stride, ... up to end.
struct Share {
  int row = -1;  // -1: the thread has no work
  i64 begin = 0, end = 0, row_begin = 0, row_end = 0;
  int stride = 1;
  i64 chunk = -1;  // -1 in a short row
};

__device__ inline Share share_of(const Rows& rows) {
  Share share;
  i64 thread = thread_index(), warp = thread / WARP;
  if (warp < rows.n_chunks) {
    share.row = rows.chunk_rows[warp], share.chunk = warp, share.stride = WARP;
    share.row_begin = rows.offset(share.row), share.row_end = rows.offset(share.row + 1);
    i64 first = share.row_begin + (i64)rows.chunk_numbers[warp] * CHUNK;
    share.begin = first + lane_index(), share.end = min(first + CHUNK, share.row_end);
    return share;
  }
  share.stride = 1 << rows.lane_bits;
  i64 row = (thread - rows.n_chunks * WARP) >> rows.lane_bits;
  if (row >= rows.count) return share;
  share.row_begin = rows.offset(row), share.row_end = rows.offset(row + 1);
  if (share.row_end - share.row_begin > rows.longest_short_row) return share;
  share.row = (int)row, share.begin = share.row_begin + (threadIdx.x & (share.stride - 1)), share.end = share.row_end;
  return share;
}

// Calls visit(share) in every thread that has work. Every thread returns from it.
template <class Visit>
__device__ inline void for_rows(const Rows& rows, Visit visit) {
  Share share = share_of(rows);
  if (share.row >= 0) visit(share);
}

// Calls gather(share, accumulator) in every thread that has work, then finish(row, merged) once for each row.
// An empty row is finished with a default accumulator. An accumulator has `merge` and `across`, as in common.cuh.
template <class Accumulator, class Gather, class Finish>
__device__ inline void reduce_rows(const Rows& rows, Gather gather, Finish finish) {
  static_assert(sizeof(Accumulator) <= 32, "a partial result has 32 bytes");
  Share share = share_of(rows);
  Accumulator* partials = (Accumulator*)rows.partials + tile_index() * rows.n_chunks;
  bool is_split = share.row >= 0 && share.row_end - share.row_begin > CHUNK;
  Accumulator mine;
  if (rows.second_pass) {
    if (!is_split || rows.chunk_numbers[share.chunk] != 0) return;  // All lanes of a warp agree on this.
    i64 n_partials = (share.row_end - share.row_begin + CHUNK - 1) / CHUNK;
    for (i64 i = lane_index(); i < n_partials; i += WARP) mine.merge(partials[share.chunk + i]);
  } else if (share.row >= 0) {
    gather(share, mine);
  }
  mine = merge_lanes(mine, share.stride);
  if (share.row < 0 || (threadIdx.x & (share.stride - 1)) != 0) return;
  if (is_split && !rows.second_pass) partials[share.chunk] = mine;
  else finish(share.row, mine);
}

// The TILE input vectors that this thread works on. If the last tile has fewer, `vector` repeats its final one, and
// `has` is false for the repeats, so that they are not stored.
struct Tile {
  i64 n_vectors;
  __device__ i64 vector(int i) const { return min(tile_index() * TILE + i, n_vectors - 1); }
  __device__ bool has(int i) const { return tile_index() * TILE + i < n_vectors; }
};

// For each row and vector v, sums weight * term(v, row, column) over the entries, and calls store(v, row, sum).
template <class Term, class Store>
__device__ inline void weighted_row_sums(const Rows& rows, const int* __restrict__ columns,
                                         const Real* __restrict__ weights, Tile tile, Term term, Store store) {
  reduce_rows<Sums<Real, TILE>>(
      rows,
      [&](const Share& share, Sums<Real, TILE>& sums) {
#pragma unroll 4
        for (i64 entry = share.begin; entry < share.end; entry += share.stride) {
          int column = columns[entry];
          Real weight = weight_at(weights, entry);
          for (int i = 0; i < TILE; i++) sums.value[i] += weight * term(tile.vector(i), share.row, column);
        }
      },
      [&](int row, const Sums<Real, TILE>& sums) {
        for (int i = 0; i < TILE; i++)
          if (tile.has(i)) store(tile.vector(i), row, sums.value[i]);
      });
}
