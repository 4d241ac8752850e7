// Passes a kernel's memory accesses to the race detector. This is the last part of runtime.cpp, and uses its state.
// Modules are compiled with -fsanitize=thread but not linked with ThreadSanitizer, so they call the hooks below.
#pragma once
#include <dlfcn.h>

namespace emulator {
namespace {

// Describes the access that is running, and the one that it races with. races.py turns <module+offset> into a line.
[[noreturn, gnu::cold]] void report(const races::Race& race, races::Kind kind, races::Access access) {
  Dl_info module;
  dladdr(reinterpret_cast<void*>(thread_body), &module);
  long entry = reinterpret_cast<char*>(thread_body) - static_cast<char*>(module.dli_fbase);
  char memory[64] = "shared memory";
  if (race.region->array != races::shared_memory) {
    snprintf(memory, sizeof memory, "array %d (counting arrays from 0)", race.region->array);
  }
  char text[2048];
  snprintf(text, sizeof text,
           "data race on byte %zu of %s: nothing orders the %s at <%s+%#lx> by thread %u of %s block before the %s at "
           "<%s+%#lx>",
           race.byte, memory, races::kind_names[race.earlier_kind], module.dli_fname, entry + race.earlier.code_offset,
           race.earlier.thread, race.earlier.time < races::block_began ? "another" : "the same",
           races::kind_names[kind], module.dli_fname, entry + access.code_offset);
  fail(text);
}

template <races::Kind kind>
[[gnu::noinline]] void check(races::Region& region, const void* address, size_t size, const void* caller) {
  // Plain accesses need no preemption: where their order matters, they race in every order.
  if (kind == races::atomic_write) {
    maybe_preempt();
  }
  // A return address is just past the call, and may already belong to the next line.
  int code_offset = static_cast<const char*>(caller) - 1 - reinterpret_cast<const char*>(thread_body);
  races::Access access{races::now, thread_rank(), code_offset};
  races::Race race;
  if (!races::record(region, address, size, kind, access, race)) {
    report(race, kind, access);
  }
}

// Most accesses are to the stack or to `const` arrays, and end here.
template <races::Kind kind> inline void on_access(const void* address, size_t size, const void* caller) {
  if (!running || uintptr_t(address) - uintptr_t(running->stack) < stack_bytes) {
    return;
  }
  if (races::Region* region = races::region_of(address)) {
    check<kind>(*region, address, size, caller);
  }
}

}  // namespace

void before_atomic(const void* address, unsigned size, const void* caller) {
  on_access<races::atomic_write>(address, size, caller);
}

#ifndef EMULATOR_SANITIZE

#define HOOK(name, parameters, kind, size)                              \
  extern "C" void __tsan_##name parameters {                            \
    on_access<races::kind>(address, size, __builtin_return_address(0)); \
  }
#define HOOKS(size)                                             \
  HOOK(read##size, (void* address), plain_read, size)           \
  HOOK(write##size, (void* address), plain_write, size)         \
  HOOK(volatile_read##size, (void* address), atomic_read, size) \
  HOOK(volatile_write##size, (void* address), atomic_write, size)
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
HOOK(read_range, (void* address, size_t size), plain_read, size)
HOOK(write_range, (void* address, size_t size), plain_write, size)
#undef HOOK
#undef HOOKS

extern "C" void __tsan_init() {}

#endif

}  // namespace emulator
