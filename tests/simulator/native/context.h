// Switching between stacks.
#pragma once
#include <cstddef>

#if defined(__x86_64__) && !defined(EMULATOR_UCONTEXT)

// swapcontext makes a system call per switch, which would dominate any kernel that shuffles.
struct Context {
  void* stack_pointer;
};

extern "C" __attribute__((visibility("hidden"))) void switch_context(Context* from, Context* to);
asm(R"(
  .pushsection .text
switch_context:
  .irp saved, rbx, rbp, r12, r13, r14, r15
  push %\saved
  .endr
  mov %rsp, (%rdi)
  mov (%rsi), %rsp
  .irp saved, r15, r14, r13, r12, rbp, rbx
  pop %\saved
  .endr
  ret
  .popsection
)");

inline void prepare_context(Context* context, char* stack, size_t size, void (*entry)()) {
  constexpr int saved_registers = 6;
  void** return_address = reinterpret_cast<void**>(stack + size) - 2;
  *return_address = reinterpret_cast<void*>(entry);
  context->stack_pointer = return_address - saved_registers;
}

#else

#include <ucontext.h>

using Context = ucontext_t;

inline void switch_context(Context* from, Context* to) { swapcontext(from, to); }

inline void prepare_context(Context* context, char* stack, size_t size, void (*entry)()) {
  getcontext(context);
  context->uc_stack.ss_sp = stack;
  context->uc_stack.ss_size = size;
  context->uc_link = nullptr;
  makecontext(context, entry, 0);
}

#endif
