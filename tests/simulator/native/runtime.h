// What a kernel module needs from the emulator's runtime. No system header is included: modules build faster, and
// names that NVRTC lacks (int64_t, INFINITY) are missing here too.
#pragma once

struct dim3 {
  unsigned x, y, z;
};

// To a kernel these are constants, which spares their loads the race detector's hooks.
#ifdef EMULATOR_RUNTIME
extern dim3 threadIdx, blockIdx, blockDim, gridDim;
#else
extern const dim3 threadIdx, blockIdx, blockDim, gridDim;
#endif

namespace emulator {

using Word = unsigned long long;

// Where a barrier or warp operation was called from.
using Site = int;

// Abandons the launch and reports `reason` to Python.
[[noreturn]] void fail(const char* reason);

// Waits for the whole block. Returns the number of threads whose `predicate` is true.
int barrier(bool predicate, Site site);

// Waits for the lanes in `mask`. Returns the 32 posted values, poisoned for lanes outside the mask.
const Word* exchange(unsigned mask, Word value, Site site);

// Waits for the lanes in `mask` and, unlike `exchange`, orders their memory accesses.
void warp_barrier(unsigned mask, Site site);

// Announces an atomic update by the code that returns to `caller`. Other threads may run before it returns.
void before_atomic(const void* address, unsigned size, const void* caller);

void* dynamic_shared_memory();

inline unsigned thread_rank() { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); }

}  // namespace emulator
