// The passes of a sweep cut: each vertex's change to the cut, running sums in a fixed order, and the best prefix.

// Computes how the cut changes when each vertex joins the prefix, and stores that at the vertex's position in the
// order, `ranks[vertex]`. Rows are shared out as in rows.cuh.
__global__ void cut_changes(ROWS_PARAMETERS, const int* __restrict__ neighbors, const double* __restrict__ weights,
                            const int* __restrict__ ranks, double* __restrict__ out) {
  weighted_row_sums(
      ROWS, neighbors, weights, Tile{1},
      [&](i64, int row, int other) { return ranks[other] > ranks[row] ? 1.0 : -1.0; },
      [&](i64, int row, double sum) { out[ranks[row]] = sum; });
}

// The next two kernels compute a prefix sum. In both, a warp owns CHUNK consecutive values. If `backward` is set, the
// sum runs from the last value to the first.

__global__ void chunk_sums(i64 n, const double* __restrict__ values, i64 backward, double* __restrict__ out) {
  i64 chunk = thread_index() / WARP;
  if (chunk * CHUNK >= n) return;
  Sums<double> sum;
  for (i64 at = chunk * CHUNK + lane_index(); at < min((chunk + 1) * CHUNK, n); at += WARP)
    sum.value[0] += values[backward ? n - 1 - at : at];
  sum = merge_lanes(sum);
  if (lane_index() == 0) out[chunk] = sum.value[0];
}

// `totals` is the inclusive prefix sum of the results of `chunk_sums`. It is null if there is only one chunk.
__global__ void scan_chunks(i64 n, const double* __restrict__ values, i64 backward, const double* __restrict__ totals,
                            double* __restrict__ out) {
  i64 chunk = thread_index() / WARP;
  if (chunk * CHUNK >= n) return;
  double carry = chunk ? totals[chunk - 1] : 0.0;
  for (i64 first = chunk * CHUNK; first < min((chunk + 1) * CHUNK, n); first += WARP) {
    i64 at = first + lane_index(), place = backward ? n - 1 - at : at;
    double sum = at < n ? values[place] : 0.0;
    for (int distance = 1; distance < WARP; distance *= 2) {
      double earlier = __shfl_up_sync(ALL_LANES, sum, distance);
      if (lane_index() >= distance) sum += earlier;
    }
    sum += carry;
    if (at < n) out[place] = sum;
    carry = __shfl_sync(ALL_LANES, sum, WARP - 1);
  }
}

// A thread scores one prefix, from the forward and backward prefix sums. Each warp writes its best prefix among those
// that leave at least `least_mass` on both sides, or -1 if it has none.
__global__ void score_prefixes(i64 n_prefixes, const double* __restrict__ cut_forward,
                               const double* __restrict__ cut_backward, const double* __restrict__ mass_forward,
                               const double* __restrict__ mass_backward, i64 both_sides, double least_mass,
                               double* __restrict__ scores, double* __restrict__ best_scores,
                               int* __restrict__ best_prefixes) {
  i64 prefix = thread_index();
  Best best;
  if (prefix < n_prefixes) {
    double before = mass_forward[prefix], after = mass_backward[prefix + 1], lighter = min(before, after);
    double cut = max(before <= after ? cut_forward[prefix] : -cut_backward[prefix + 1], 0.0);
    double score = lighter == 0 ? infinity() : both_sides ? cut / before + cut / after : cut / lighter;
    scores[prefix] = score;
    if (lighter >= least_mass && score < infinity()) best.consider(-score, (int)prefix);
  }
  best = merge_lanes(best);
  if (lane_index() == 0 && prefix < n_prefixes) {
    best_scores[prefix / WARP] = -best.score;
    best_prefixes[prefix / WARP] = best.index;
  }
}
