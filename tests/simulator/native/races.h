// A happens-before race detector for global and shared memory.
//
// Two accesses to one byte race if at least one writes, at least one is plain (neither atomic nor volatile), and
// nothing orders them. They are ordered if one thread made both, if a barrier of their block lies between them, or if
// `__syncwarp` does for their two lanes. Nothing orders two blocks of one launch.
//
// A clock ticks at every launch, block, barrier and `__syncwarp`, and each access is stamped with it. Blocks run one
// after another, so the stamp alone tells whether an access is from an earlier launch, block or barrier interval.
// Old stamps are thus harmless, and nothing has to be cleared between launches.
#pragma once
#include <algorithm>
#include <vector>

#include "memory_checks.h"
#include "runtime.h"

namespace emulator::races {
namespace {

// Volatile accesses count as atomic.
enum Kind { plain_read, plain_write, atomic_read, atomic_write, kind_count };

constexpr const char* kind_names[kind_count] = {"read", "write", "volatile read", "atomic or volatile write"};

// For each kind, the kinds that it can race with, as a bit set.
constexpr unsigned conflicts[kind_count] = {
    1 << plain_write | 1 << atomic_write,
    1 << plain_read | 1 << plain_write | 1 << atomic_read | 1 << atomic_write,
    1 << plain_write,
    1 << plain_read | 1 << plain_write,
};

using Time = unsigned;

struct Access {
  Time time;
  unsigned thread : 10;
  int code_offset : 22;  // Where the instruction is, in bytes from the kernel's entry point.
};

// The accesses of one kind to one cell that a later access must be checked against. Two are enough, except when three
// lanes of a warp use the cell and a `__syncwarp` with a partial mask then orders only the two that were kept.
struct History {
  Access first, second;
};

// An array or a block's shared memory, cut into equal cells that are as wide as the narrowest access so far.
struct Region {
  Span span;
  int array;  // Which of the launch's arrays it is, or `shared_memory`.
  unsigned cell_bits, kinds_seen;
  std::vector<History> histories[kind_count];

  size_t cell_count() const { return (span.size >> cell_bits) + 1; }
};

constexpr int shared_memory = -1;
constexpr unsigned widest_cell_bits = 3;

struct Race {
  const Region* region;
  size_t byte;
  Kind earlier_kind;
  Access earlier;
};

std::vector<Region> regions;  // Those after the first `region_count` are kept for their tables.
unsigned region_count;
Time now, launch_began, block_began, barrier_passed;

// A thread is ordered after what a lane of its warp did before the time `warp_clocks[thread][lane]`.
Time warp_clocks[1024][32];

void begin_launch() {
  if (now > 1u << 31) {  // Starts afresh long before the clock wraps around.
    regions.clear();
    memset(warp_clocks, 0, sizeof warp_clocks);
    now = 0;
  }
  region_count = 0;
  launch_began = ++now;
}

void begin_block() { block_began = barrier_passed = ++now; }

void pass_barrier() { barrier_passed = ++now; }

// Each lane in `mask` is now ordered after the others, and after whatever any of them was ordered after.
void pass_warp_barrier(unsigned warp, unsigned mask) {
  Time(*clocks)[32] = warp_clocks + 32 * warp;
  Time merged[32] = {};
  ++now;
  for (unsigned lane = 0; lane < 32; ++lane) {
    if (mask >> lane & 1) {
      merged[lane] = now;
      continue;
    }
    for (unsigned rest = mask; rest; rest &= rest - 1) {
      merged[lane] = std::max(merged[lane], clocks[__builtin_ctz(rest)][lane]);
    }
  }
  for (unsigned rest = mask; rest; rest &= rest - 1) {
    memcpy(clocks[__builtin_ctz(rest)], merged, sizeof merged);
  }
}

// Checks accesses to `span` until the next launch begins. An array that is watched twice is found by its first entry.
void watch(Span span, int array) {
  if (region_count == regions.size()) {
    regions.emplace_back();
  }
  Region& region = regions[region_count++];
  region.span = span;
  region.array = array;
  region.cell_bits = widest_cell_bits;
  region.kinds_seen = 0;
}

inline Region* region_of(const void* address) {
  for (Region *region = regions.data(), *end = region + region_count; region != end; ++region) {
    if (uintptr_t(address) - uintptr_t(region->span.start) < region->span.size) {
      return region;
    }
  }
  return nullptr;
}

void make_room(Region& region, Kind kind) {
  if (region.histories[kind].size() < region.cell_count()) {
    region.histories[kind].resize(region.cell_count());
  }
  region.kinds_seen |= 1 << kind;
}

// Cuts the cells down to 2^`cell_bits` bytes. Each piece inherits the history of its cell.
void split_cells(Region& region, unsigned cell_bits) {
  unsigned shift = region.cell_bits - cell_bits;
  region.cell_bits = cell_bits;
  for (unsigned rest = region.kinds_seen; rest; rest &= rest - 1) {
    Kind kind = Kind(__builtin_ctz(rest));
    make_room(region, kind);
    for (size_t cell = region.cell_count(); cell--;) {
      region.histories[kind][cell] = region.histories[kind][cell >> shift];
    }
  }
}

// Whether `earlier` happens before what `thread` of the running block does now.
inline bool is_ordered(const Region& region, Access earlier, unsigned thread) {
  if (earlier.time < block_began) {
    return earlier.time < launch_began || region.array == shared_memory;  // Each block has its own shared memory.
  }
  if (earlier.time < barrier_passed || earlier.thread == thread) {
    return true;
  }
  return earlier.thread / 32 == thread / 32 && earlier.time < warp_clocks[thread][earlier.thread % 32];
}

// An access may replace one that it is ordered after, since whatever races with the old one races with it too.
// Of three unordered accesses, two from different warps are kept: no thread can follow both without a block barrier.
inline void remember(const Region& region, History& history, Access access) {
  if (is_ordered(region, history.first, access.thread)) {
    history.first = access;
  } else if (access.thread / 32 != history.first.thread / 32 || is_ordered(region, history.second, access.thread)) {
    history.second = access;
  }
}

// Records an access of `size` bytes. Returns false, and fills in `race`, if it races with an earlier one.
inline bool record(Region& region, const void* address, size_t size, Kind kind, Access access, Race& race) {
  size_t begin = static_cast<const char*>(address) - region.span.start;
  size_t end = std::min(begin + size, region.span.size);
  if (unsigned alignment_bits = __builtin_ctzll(begin | size); alignment_bits < region.cell_bits) {
    split_cells(region, alignment_bits);
  }
  if (!(region.kinds_seen >> kind & 1)) {
    make_room(region, kind);
  }
  for (size_t cell = begin >> region.cell_bits; cell << region.cell_bits < end; ++cell) {
    for (unsigned rest = region.kinds_seen & conflicts[kind]; rest; rest &= rest - 1) {
      Kind other = Kind(__builtin_ctz(rest));
      const History& history = region.histories[other][cell];
      Access earlier = is_ordered(region, history.first, access.thread) ? history.second : history.first;
      if (!is_ordered(region, earlier, access.thread)) {
        race = {&region, cell << region.cell_bits, other, earlier};
        return false;
      }
    }
    remember(region, region.histories[kind][cell], access);
  }
  return true;
}

}  // namespace
}  // namespace emulator::races
