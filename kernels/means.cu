// One round of k-means: the assignment and the update together.

// A thread sums the distances to this many centres at once, and loads each coordinate of its point once for them all.
constexpr int CENTERS = 16;
constexpr int SLAB = 128;    // Shared memory holds this many coordinates of those centres at a time.

// Adds the weighted coordinates of a point, and then its weight, to one cluster's totals.
__device__ inline void add_point(i64 n, i64 dimensions, const float* point, i64 weight, u64* totals) {
  // Neighbouring points tend to share a cluster, so each lane starts at a different coordinate. Otherwise the atomics
  // would all contend for one address.
  for (i64 done = 0, c = lane_index() % (dimensions + 1); done <= dimensions; done++, c = c == dimensions ? 0 : c + 1)
    atomicAdd(&totals[c], (u64)(weight * (c < dimensions ? (i64)point[c * n] : 1)));
}

// A thread owns one point in the k-means restart number tile_index(). Only a point that changes cluster updates the
// totals. They are integers, so the order of the atomic additions does not affect them.
__global__ void assign_to_centers(i64 restarts, i64 n, i64 dimensions, i64 k, const float* __restrict__ points,
                                  const int* __restrict__ weights, const float* __restrict__ centers, int* labels,
                                  u64* totals, float* __restrict__ costs) {
  __shared__ __align__(16) float staged[SLAB][CENTERS];
  if (tile_index() >= restarts) return;
  const float* point = points + min(thread_index(), n - 1);
  centers += tile_index() * k * dimensions, totals += tile_index() * k * (dimensions + 1);
  float least = (float)infinity();
  int nearest = 0;
  for (i64 first = 0; first < k; first += CENTERS) {
    float squares[CENTERS] = {};
    for (i64 slab = 0; slab < dimensions; slab += SLAB) {
      int width = (int)min((i64)SLAB, dimensions - slab);
      __syncthreads();
      for (int i = threadIdx.x; i < width * CENTERS; i += THREADS)
        staged[i / CENTERS][i % CENTERS] = centers[min(first + i % CENTERS, k - 1) * dimensions + slab + i / CENTERS];
      __syncthreads();
      for (int c = 0; c < width; c++) {
        float value = point[(slab + c) * n];
#pragma unroll
        for (int j = 0; j < CENTERS; j++) squares[j] += (value - staged[c][j]) * (value - staged[c][j]);
      }
    }
#pragma unroll
    for (int j = 0; j < CENTERS; j++)  // The padding repeats the last centre, so it only ties and never wins.
      if (squares[j] < least) least = squares[j], nearest = (int)min(first + j, k - 1);
  }
  if (thread_index() >= n) return;
  i64 at = tile_index() * n + thread_index(), weight = weight_at(weights, thread_index());
  int previous = labels[at];
  costs[at] = least, labels[at] = nearest;
  if (previous == nearest) return;
  add_point(n, dimensions, point, weight, totals + nearest * (dimensions + 1));
  if (previous >= 0) add_point(n, dimensions, point, -weight, totals + previous * (dimensions + 1));
}
