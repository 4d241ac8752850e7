// Runs a grid one block at a time. A thread runs until it waits or is preempted, and only then keeps a fiber to itself.
// The state is global: Python holds the GIL for the whole of a launch.
#define EMULATOR_RUNTIME
#include "runtime.h"

#include <signal.h>
#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>

#include "context.h"
#include "memory_checks.h"
#include "races.h"

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {
namespace {

constexpr unsigned max_threads = 1024;
constexpr size_t stack_bytes = 256 << 10;
constexpr size_t stack_guard_bytes = 64 << 10;
constexpr size_t default_shared_limit = 48 << 10;
constexpr size_t shared_guard_bytes = 8 << 10;

// An array argument's allocation lies between its guards.
struct Array {
  Span guard_before, guard_after;
  Word is_writable;

  Span memory() const {
    char* start = guard_before.start + guard_before.size;
    return {start, size_t(guard_after.start - start)};
  }
};

// Laid out as Launch.run in raw.py packs it.
struct Launch {
  void (*thread)(const Word*);
  void* (*shared_anchor)();
  dim3 grid, block;
  Word shared_bytes, seed, detects_races, array_count;
  Array arrays[];
};

struct Fiber {
  Context context;
  char* stack;
};

// The lanes of a warp that are waiting in a warp operation.
struct Warp {
  unsigned arrived;
  unsigned masks[32];
  Site sites[32];
  Word posted[32];
};

struct Block {
  unsigned size, started, finished, fibers_used;
  unsigned at_barrier, votes, barrier_result;
  Site barrier_site;
  unsigned ready_count;
};

Fiber fibers[max_threads];
Fiber* fiber_of[max_threads];
Fiber* running;
Context scheduler;
Warp warps[max_threads / 32];
Block block;
unsigned start_order[max_threads];
dim3 thread_index[max_threads];
unsigned ready[max_threads];
Word received[max_threads][32];
alignas(128) char dynamic_shared[default_shared_limit + shared_guard_bytes];
void (*thread_body)(const Word*);
const Word* arguments;
Word random_state;
char error[4096];
struct sigaction previous_segv_action;

unsigned random_below(unsigned bound) {
  random_state = random_state * 6364136223846793005 + 1442695040888963407;
  return (random_state >> 32) * bound >> 32;
}

void shuffle_range(unsigned* order, unsigned count) {
  for (unsigned i = 0; i < count; ++i) {
    unsigned other = random_below(i + 1);
    order[i] = order[other];
    order[other] = i;
  }
}

dim3 unflatten(unsigned rank, dim3 extent) {
  return {rank % extent.x, rank / extent.x % extent.y, rank / extent.x / extent.y};
}

void wake(unsigned rank) { ready[block.ready_count++] = rank; }

void run_unstarted_threads();

Fiber* new_fiber() {
  Fiber* fiber = &fibers[block.fibers_used++];
  if (!fiber->stack) {
    size_t bytes = stack_guard_bytes + stack_bytes;
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory, stack_guard_bytes, PROT_NONE);
    fiber->stack = static_cast<char*>(memory) + stack_guard_bytes;
  }
  size_t stagger = block.fibers_used % 128 * 320;  // Keeps the stack tops out of one cache set.
  prepare_context(&fiber->context, fiber->stack, stack_bytes - stagger, run_unstarted_threads);
  return fiber;
}

// Woken threads go before unstarted ones, so that warps drift as far apart as the barriers let them.
Fiber* next_fiber() {
  if (block.ready_count) {
    unsigned slot = random_below(block.ready_count);
    unsigned rank = ready[slot];
    ready[slot] = ready[--block.ready_count];
    threadIdx = thread_index[rank];
    return fiber_of[rank];
  }
  return block.started < block.size ? new_fiber() : nullptr;
}

void yield() {
  Fiber* self = running;
  running = next_fiber();
  if (running != self) {
    switch_context(&self->context, running ? &running->context : &scheduler);
  }
}

// Half of the time, lets other threads of the block go first. An unstarted one is preferred, or threads that never
// wait would not overlap.
void maybe_preempt() {
  if (random_below(2)) {
    return;
  }
  wake(thread_rank());
  if (block.started == block.size) {
    return yield();
  }
  Fiber* self = running;
  running = new_fiber();
  switch_context(&self->context, &running->context);
}

void run_unstarted_threads() {
  while (block.started < block.size) {
    unsigned rank = start_order[block.started++];
    threadIdx = thread_index[rank];
    fiber_of[rank] = running;
    thread_body(arguments);
    ++block.finished;
  }
  yield();
}

void run_block(unsigned size) {
  block = {size};
  for (Warp& warp : warps) {
    warp.arrived = 0;
  }
  running = new_fiber();
  switch_context(&scheduler, &running->context);
  running = nullptr;
  if (!error[0] && block.finished < size) {
    snprintf(error, sizeof error, "divergent barrier: %u of %u threads in block %u wait for threads that never come",
             size - block.finished, size, blockIdx.x);
  }
}

void run_grid(const Launch& launch, Span static_shared) {
  unsigned size = blockDim.x * blockDim.y * blockDim.z;
  for (unsigned rank = 0; rank < size; ++rank) {
    thread_index[rank] = unflatten(rank, blockDim);
  }
  shuffle_range(start_order, size);
  unsigned count = gridDim.x * gridDim.y * gridDim.z;
  unsigned* order = static_cast<unsigned*>(calloc(count, sizeof(unsigned)));
  shuffle_range(order, count);
  for (unsigned i = 0; i < count && !error[0]; ++i) {
    fill(static_shared, poison);
    fill({dynamic_shared, launch.shared_bytes}, poison);
    blockIdx = unflatten(order[i], gridDim);
    races::begin_block();
    run_block(size);
  }
  free(order);
}

// Memory that the kernel cannot write has no races, so arrays that it gets only as `const` are not watched.
void watch_for_races(const Launch& launch, Span static_shared) {
  for (Word i = 0; i < launch.array_count; ++i) {
    if (launch.arrays[i].is_writable) {
      races::watch(launch.arrays[i].memory(), i);
    }
  }
  for (Span shared : {static_shared, Span{dynamic_shared, launch.shared_bytes}}) {
    if (shared.size) {
      races::watch(shared, races::shared_memory);
    }
  }
}

void on_segv(int, siginfo_t*, void*) {
  if (running) {
    fail("illegal memory access");
  }
  sigaction(SIGSEGV, &previous_segv_action, nullptr);
}

[[maybe_unused]] void catch_illegal_accesses() {
  struct sigaction action = {};
  action.sa_sigaction = on_segv;
  action.sa_flags = SA_SIGINFO | SA_NODEFER;
  sigaction(SIGSEGV, &action, &previous_segv_action);
}

struct SourceLocation {
  const char* file;
  unsigned line;
};

[[noreturn, maybe_unused]] void fail_at(const char* reason, const SourceLocation* location) {
  char text[256];
  snprintf(text, sizeof text, "%s at %s:%u", reason, location->file, location->line);
  fail(text);
}

}  // namespace

void fail(const char* reason) {
  snprintf(error, sizeof error, "%s (block %u, thread %u)", reason, blockIdx.x, thread_rank());
  switch_context(&running->context, &scheduler);
  abort();
}

void* dynamic_shared_memory() { return dynamic_shared; }

int barrier(bool predicate, Site site) {
  if (block.at_barrier && block.barrier_site != site) {
    fail("divergent barrier: threads reached different __syncthreads");
  }
  block.barrier_site = site;
  block.votes += predicate;
  if (++block.at_barrier == block.size) {
    block.barrier_result = block.votes;
    block.at_barrier = 0;
    block.votes = 0;
    races::pass_barrier();
    for (unsigned rank = 0; rank < block.size; ++rank) {
      wake(rank);
    }
  }
  yield();
  return block.barrier_result;
}

static const Word* meet_lanes(unsigned mask, Word value, Site site, bool orders_memory) {
  unsigned rank = thread_rank();
  unsigned lane = rank % 32;
  Warp& warp = warps[rank / 32];
  if (!(mask >> lane & 1)) {
    fail("a lane is missing from its own mask");
  }
  warp.arrived |= 1u << lane;
  warp.masks[lane] = mask;
  warp.sites[lane] = site;
  warp.posted[lane] = value;
  if ((warp.arrived & mask) == mask) {
    Word values[32];
    bool agreed = true;
    for (unsigned other = 0; other < 32; ++other) {
      bool member = mask >> other & 1;
      values[other] = member ? warp.posted[other] : poison;
      agreed &= !member || warp.masks[other] == mask;
    }
    if (agreed && orders_memory) {
      races::pass_warp_barrier(rank / 32, mask);
    }
    for (unsigned rest = agreed ? mask : 0; rest; rest &= rest - 1) {
      unsigned other = __builtin_ctz(rest);
      if (warp.sites[other] != site) {
        fail("divergent barrier: lanes reached different warp operations");
      }
      memcpy(received[rank - lane + other], values, sizeof values);
      warp.arrived &= ~(1u << other);
      wake(rank - lane + other);
    }
  }
  yield();
  return received[rank];
}

const Word* exchange(unsigned mask, Word value, Site site) { return meet_lanes(mask, value, site, false); }

void warp_barrier(unsigned mask, Site site) { meet_lanes(mask, 0, site, true); }

// Returns null, or what went wrong. The argument cells follow the arrays.
extern "C" const char* emulator_launch(const Launch* launch) {
  Span static_shared = thread_local_segment(launch->shared_anchor());
  if (static_shared.size + launch->shared_bytes > default_shared_limit + 128) {  // The anchor and its padding.
    return "invalid launch: more than 48 KiB of shared memory";
  }
  thread_body = launch->thread;
  arguments = reinterpret_cast<const Word*>(launch->arrays + launch->array_count);
  gridDim = launch->grid;
  blockDim = launch->block;
  random_state = launch->seed;
  error[0] = 0;
  races::begin_launch();
  if (launch->detects_races) {
    watch_for_races(*launch, static_shared);
  }

  Span shared_guard{dynamic_shared + launch->shared_bytes, shared_guard_bytes};
  arm_guard(shared_guard);
  for (Word i = 0; i < launch->array_count; ++i) {
    arm_guard(launch->arrays[i].guard_before);
    arm_guard(launch->arrays[i].guard_after);
  }
  run_grid(*launch, static_shared);
  if (!disarm_guard(shared_guard) && !error[0]) {
    snprintf(error, sizeof error, "out-of-bounds write to dynamic shared memory");
  }
  for (Word i = 0; i < launch->array_count; ++i) {
    bool intact_before = disarm_guard(launch->arrays[i].guard_before);
    bool intact_after = disarm_guard(launch->arrays[i].guard_after);
    if (!(intact_before && intact_after) && !error[0]) {
      snprintf(error, sizeof error, "out-of-bounds write %s array %llu (counting arrays from 0)",
               intact_before ? "after" : "before", i);
    }
  }
  return error[0] ? error : nullptr;
}

#ifndef EMULATOR_SANITIZE

__attribute__((constructor)) static void start() { catch_illegal_accesses(); }

// Modules are built with UBSan's cheap checks. These handlers turn its findings into Python exceptions.
extern "C" void __ubsan_handle_out_of_bounds_abort(const SourceLocation* location, size_t) {
  fail_at("out-of-bounds index into a shared or local array", location);
}

extern "C" void __ubsan_handle_type_mismatch_v1_abort(const SourceLocation* location, size_t) {
  fail_at("misaligned address", location);
}

#endif

}  // namespace emulator

#include "access_hooks.h"
