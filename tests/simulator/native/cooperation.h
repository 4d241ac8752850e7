// Barriers, warp operations and atomics.
#pragma once
#include "runtime.h"

namespace emulator {

inline int lane() { return thread_rank() % 32; }

template <class T> Word to_word(T value) {
  static_assert(sizeof(T) <= sizeof(Word) && !__is_class(T), "warp operations take only scalars");
  Word word = 0;
  __builtin_memcpy(&word, &value, sizeof value);
  return word;
}

template <class T> T shuffle(unsigned mask, T value, int source, Site site) {
  __builtin_memcpy(&value, exchange(mask, to_word(value), site) + source, sizeof value);
  return value;
}

// The lanes in `mask` that posted `wanted`.
inline unsigned lanes_with(unsigned mask, Word posted, Word wanted, Site site) {
  const Word* values = exchange(mask, posted, site);
  unsigned lanes = 0;
  for (int other = 0; other < 32; ++other) {
    lanes |= unsigned(values[other] == wanted) << other;
  }
  return lanes & mask;
}

}  // namespace emulator

#define HERE emulator::Site site = __builtin_LINE()

inline void __syncthreads(HERE) { emulator::barrier(false, site); }
inline int __syncthreads_count(int predicate, HERE) { return emulator::barrier(predicate, site); }
inline int __syncthreads_or(int predicate, HERE) { return emulator::barrier(predicate, site) != 0; }
inline int __syncthreads_and(int predicate, HERE) { return emulator::barrier(!predicate, site) == 0; }
inline void __syncwarp(unsigned mask = ~0u, HERE) { emulator::warp_barrier(mask, site); }
inline void __threadfence() {}
inline void __threadfence_block() {}

template <class T> T __shfl_sync(unsigned mask, T value, int source, int width = 32, HERE) {
  return emulator::shuffle(mask, value, (emulator::lane() & -width) + (source & (width - 1)), site);
}

template <class T> T __shfl_up_sync(unsigned mask, T value, int delta, int width = 32, HERE) {
  int lane = emulator::lane();
  return emulator::shuffle(mask, value, lane % width >= delta ? lane - delta : lane, site);
}

template <class T> T __shfl_down_sync(unsigned mask, T value, int delta, int width = 32, HERE) {
  int lane = emulator::lane();
  return emulator::shuffle(mask, value, lane % width + delta < width ? lane + delta : lane, site);
}

template <class T> T __shfl_xor_sync(unsigned mask, T value, int bits, int width = 32, HERE) {
  int lane = emulator::lane();
  int partner = lane ^ bits;
  return emulator::shuffle(mask, value, partner / width <= lane / width ? partner : lane, site);
}

inline unsigned __ballot_sync(unsigned mask, int predicate, HERE) {
  return emulator::lanes_with(mask, predicate != 0, 1, site);
}
inline int __any_sync(unsigned mask, int predicate, HERE) { return __ballot_sync(mask, predicate, site) != 0; }
inline int __all_sync(unsigned mask, int predicate, HERE) { return __ballot_sync(mask, !predicate, site) == 0; }

template <class T> unsigned __match_any_sync(unsigned mask, T value, HERE) {
  return emulator::lanes_with(mask, emulator::to_word(value), emulator::to_word(value), site);
}

#undef HERE

// One thread runs at a time, so a plain update is atomic as long as the race detector's hooks stay out of it.
// These are the overloads that CUDA has, and no more.
#define UNINSTRUMENTED __attribute__((noinline, no_sanitize("thread"))) inline
#define ATOMIC(name, T, update)                                               \
  UNINSTRUMENTED T name(T* address, T value) {                                \
    emulator::before_atomic(address, sizeof(T), __builtin_return_address(0)); \
    T old = *address;                                                         \
    *address = update;                                                        \
    return old;                                                               \
  }
#define INTEGER_ATOMIC(name, update) \
  ATOMIC(name, int, update) ATOMIC(name, unsigned, update) ATOMIC(name, unsigned long long, update)
#define COMPARE_AND_SWAP(T)                                                   \
  UNINSTRUMENTED T atomicCAS(T* address, T expected, T value) {               \
    emulator::before_atomic(address, sizeof(T), __builtin_return_address(0)); \
    T old = *address;                                                         \
    *address = old == expected ? value : old;                                 \
    return old;                                                               \
  }

INTEGER_ATOMIC(atomicAdd, old + value)
ATOMIC(atomicAdd, float, old + value)
ATOMIC(atomicAdd, double, old + value)
ATOMIC(atomicSub, int, old - value)
ATOMIC(atomicSub, unsigned, old - value)
INTEGER_ATOMIC(atomicExch, value)
ATOMIC(atomicExch, float, value)
INTEGER_ATOMIC(atomicMin, value < old ? value : old)
ATOMIC(atomicMin, long long, value < old ? value : old)
INTEGER_ATOMIC(atomicMax, value > old ? value : old)
ATOMIC(atomicMax, long long, value > old ? value : old)
INTEGER_ATOMIC(atomicAnd, (old & value))
INTEGER_ATOMIC(atomicOr, old | value)
INTEGER_ATOMIC(atomicXor, old ^ value)
ATOMIC(atomicInc, unsigned, old >= value ? 0 : old + 1)
ATOMIC(atomicDec, unsigned, old == 0 || old > value ? value : old - 1)
COMPARE_AND_SWAP(int)
COMPARE_AND_SWAP(unsigned)
COMPARE_AND_SWAP(unsigned short)
COMPARE_AND_SWAP(unsigned long long)

#undef UNINSTRUMENTED
#undef ATOMIC
#undef INTEGER_ATOMIC
#undef COMPARE_AND_SWAP
