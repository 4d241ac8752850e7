// Poison for memory that nothing has written, and guards around arrays.
#pragma once
#include <link.h>

#include <cstdint>
#include <cstring>

#ifdef EMULATOR_SANITIZE
#include <sanitizer/asan_interface.h>
#else
#define __asan_poison_memory_region(start, size)
#define __asan_unpoison_memory_region(start, size)
#endif

// NaN as a float or a double, and far out of range as an index. Matches POISON in memory.py.
constexpr uint64_t poison = 0x7ffaa5a57ffaa5a5;

struct Span {
  char* start;
  size_t size;
};

inline void fill(Span span, uint64_t pattern) {
  size_t whole = span.size & ~size_t(7);
  for (size_t offset = 0; offset < whole; offset += 8) {
    memcpy(span.start + offset, &pattern, 8);
  }
  memcpy(span.start + whole, &pattern, span.size - whole);
}

// Still poison, but particular to the guard, so that copying from one guard to another shows.
inline uint64_t guard_pattern(Span guard) {
  uint64_t salt = reinterpret_cast<uint64_t>(guard.start) * 0x9e3779b97f4a7c15 >> 48;
  return poison ^ salt ^ salt << 32;
}

inline void arm_guard(Span guard) {
  __asan_unpoison_memory_region(guard.start, guard.size);
  fill(guard, guard_pattern(guard));
  __asan_poison_memory_region(guard.start, guard.size);
}

// Returns whether the guard is intact.
inline bool disarm_guard(Span guard) {
  __asan_unpoison_memory_region(guard.start, guard.size);
  uint64_t pattern = guard_pattern(guard);
  return memcmp(guard.start, &pattern, 8) == 0 && memcmp(guard.start, guard.start + 8, guard.size - 8) == 0;
}

// The calling thread's thread-local segment that contains `anchor`.
inline Span thread_local_segment(void* anchor) {
  auto visit = [](dl_phdr_info* library, size_t, void* data) {
    Span* found = static_cast<Span*>(data);
    char* start = static_cast<char*>(library->dlpi_tls_data);
    for (int i = 0; start && i < library->dlpi_phnum; ++i) {
      const auto& header = library->dlpi_phdr[i];
      if (header.p_type == PT_TLS && start <= found->start && found->start < start + header.p_memsz) {
        *found = {start, header.p_memsz};
        return 1;
      }
    }
    return 0;
  };
  Span segment{static_cast<char*>(anchor), 0};
  dl_iterate_phdr(visit, &segment);
  return segment;
}
