// Sorting the entries within each row, and merging those with equal keys.
// Entries sort by key and then by value, so that repeats always add up in the same order.

struct Entries {
  const u32* __restrict__ keys;
  const double* __restrict__ values;  // null without weights

  // Whether entry `a` sorts before entry `b`. Identical entries keep their places.
  __device__ bool before(i64 a, i64 b) const {
    if (keys[a] != keys[b]) return keys[a] < keys[b];
    return values && values[a] != values[b] ? values[a] < values[b] : a < b;
  }
  __device__ void copy(i64 from, i64 to, u32* __restrict__ out_keys, double* __restrict__ out_values) const {
    out_keys[to] = keys[from];
    if (values) out_values[to] = values[from];
  }
};

// The first step of a merge sort. Each row is cut into runs of `longest_short_row` entries, and a thread places each
// entry of its share by counting the entries of the run that sort before it. This sorts the short rows completely.
__global__ void sort_runs(ROWS_PARAMETERS, const u32* __restrict__ keys, const double* __restrict__ values,
                          u32* __restrict__ out_keys, double* __restrict__ out_values) {
  Entries entries{keys, values};
  for_rows(ROWS, [&](const Share& share) {
    for (i64 entry = share.begin; entry < share.end; entry += share.stride) {
      i64 first = share.row_begin + ((entry - share.row_begin) & -longest_short_row);  // a power of two
      int length = (int)min(longest_short_row, share.row_end - first), rank = 0;
      for (int i = 0; i < length; i++) rank += entries.before(first + i, entry);
      entries.copy(entry, first + rank, out_keys, out_values);
    }
  });
}

// Merges pairs of sorted runs of `width` entries. A thread places each entry of its share by a binary search in the
// other run of the pair. Rows of at most `done` entries are sorted already, and are not copied.
__global__ void merge_runs(ROWS_PARAMETERS, i64 width, i64 done, const u32* __restrict__ keys,
                           const double* __restrict__ values, u32* __restrict__ out_keys,
                           double* __restrict__ out_values) {
  Entries entries{keys, values};
  for_rows(ROWS, [&](const Share& share) {
    if (share.row_end - share.row_begin <= done) return;
    for (i64 entry = share.begin; entry < share.end; entry += share.stride) {
      i64 position = entry - share.row_begin;
      i64 other = min(share.row_begin + ((position & -width) ^ width), share.row_end);
      i64 ahead = partition_point(other, min(other + width, share.row_end),
                                  [&](i64 at) { return entries.before(at, entry); }) - other;
      entries.copy(entry, share.row_begin + (position & ~width) + ahead, out_keys, out_values);
    }
  });
}

// An entry is a head if it is the first of its row or of its key. `heads` has one bit per entry.

// A thread owns one row, and marks its first entry as a head.
__global__ void mark_rows(i64 n_rows, const i64* __restrict__ offsets, u32* heads) {
  i64 row = thread_index();
  if (row < n_rows && offsets[row] < offsets[row + 1]) atomicOr(&heads[offsets[row] / WARP], 1u << offsets[row] % WARP);
}

// A warp owns one word of `heads`. It marks the entries whose key differs from the one before, apart from the low
// `ignored_bits`, and counts the heads in the word.
__global__ void mark_keys(i64 n_entries, i64 n_words, const u32* __restrict__ keys, i64 ignored_bits,
                          u32* __restrict__ heads, i64* __restrict__ counts) {
  i64 entry = thread_index(), word = entry / WARP;
  bool is_new = 0 < entry && entry < n_entries && keys[entry] >> ignored_bits != keys[entry - 1] >> ignored_bits;
  u32 bits = __ballot_sync(ALL_LANES, is_new);
  if (lane_index() != 0 || word >= n_words) return;
  heads[word] |= bits;
  counts[word] = __popc(heads[word]);
}

// Counts the heads before an entry. `totals` is the inclusive prefix sum of the counts from `mark_keys`.
__device__ inline i64 heads_before(i64 entry, const u32* __restrict__ heads, const i64* __restrict__ totals) {
  return totals[entry / WARP] - __popc(heads[entry / WARP] >> entry % WARP);
}

// A thread owns one entry and one row. It copies the entry's key if the entry is a head, and writes the row's new
// offset. `starts`, which may be null, receives the old position of each head, followed by the number of entries.
__global__ void keep_heads(i64 n_entries, i64 n_rows, const i64* __restrict__ offsets, const u32* __restrict__ keys,
                           i64 ignored_bits, const u32* __restrict__ heads, const i64* __restrict__ totals,
                           i64* __restrict__ out_offsets, u32* __restrict__ out_keys, i64* __restrict__ starts) {
  i64 index = thread_index();
  if (index <= n_rows) out_offsets[index] = heads_before(offsets[index], heads, totals);
  if (index > n_entries) return;
  bool is_head = heads[index / WARP] >> index % WARP & 1;
  i64 place = heads_before(index, heads, totals);
  if (is_head) out_keys[place] = keys[index] >> ignored_bits;
  if (starts && (is_head || index == n_entries)) starts[place] = index;
}

// Combines the values of each run of equal keys, by their sum or their maximum. If `values` is null, it counts the
// entries. A thread owns one run. If the run has more than `longest` values, the thread only sets `*has_long`, and the
// host then sums that run with `row_sums` in totals.cu.
__global__ void fold_runs(i64 n_runs, const i64* __restrict__ starts, const double* __restrict__ values, i64 greatest,
                          i64 longest, double* __restrict__ out, int* has_long) {
  i64 run = thread_index();
  if (run >= n_runs) return;
  if (!values) {
    out[run] = (double)(starts[run + 1] - starts[run]);
    return;
  }
  if (starts[run + 1] - starts[run] > longest) {
    atomicOr(has_long, 1);
    return;
  }
  double total = 0;
  for (i64 entry = starts[run]; entry < starts[run + 1]; entry++)
    total = greatest ? max(total, values[entry]) : total + values[entry];
  out[run] = total;
}
