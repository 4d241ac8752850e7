// Exposes a kernel to Python: its parameter types, and an entry point that takes one 8-byte cell per argument.
#pragma once
#include "language.h"

namespace emulator {

// NumPy's kind letter for T. Structs and void are 'v'.
template <class T> constexpr char kind = 'v';
#define EMULATOR_KIND(T, letter) template <> constexpr char kind<T> = letter;
EMULATOR_KIND(bool, 'b')
EMULATOR_KIND(char, 'i')
EMULATOR_KIND(signed char, 'i')
EMULATOR_KIND(short, 'i')
EMULATOR_KIND(int, 'i')
EMULATOR_KIND(long, 'i')
EMULATOR_KIND(long long, 'i')
EMULATOR_KIND(unsigned char, 'u')
EMULATOR_KIND(unsigned short, 'u')
EMULATOR_KIND(unsigned, 'u')
EMULATOR_KIND(unsigned long, 'u')
EMULATOR_KIND(unsigned long long, 'u')
EMULATOR_KIND(float, 'f')
EMULATOR_KIND(double, 'f')
#undef EMULATOR_KIND

// Appends a code such as "i4" or "*f8". A pointer to a vector type is described by its component.
template <class T> struct Type {
  static void describe(char*& text) {
    *text++ = kind<T>;
    *text++ = kind<T> == 'v' ? '0' : '0' + sizeof(T);
  }
};
template <> struct Type<void> : Type<dim3> {};
template <class T> struct Type<const T> : Type<T> {};
template <class T> struct Type<volatile T> : Type<T> {};
template <class T> struct Type<const volatile T> : Type<T> {};
template <class T> struct Type<Vector2<T>> : Type<T> {};
template <class T> struct Type<Vector4<T>> : Type<T> {};
template <class T> struct Type<T*> {
  static void describe(char*& text) {
    *text++ = '*';
    Type<T>::describe(text);
  }
};

// Whether a kernel can write through a parameter. Its code then ends in "!".
template <class T> constexpr bool is_writable = false;
template <class T> constexpr bool is_writable<T*> = true;
template <class T> constexpr bool is_writable<const T*> = false;

template <class T> void describe_parameter(char*& text) {
  Type<T>::describe(text);
  if (is_writable<T>) {
    *text++ = '!';
  }
  *text++ = ' ';
}

template <class... Parameters> void describe(void (*)(Parameters...), char* text) {
  static_assert(((sizeof(Parameters) <= sizeof(Word)) && ...), "kernels take only scalars and pointers");
  (describe_parameter<Parameters>(text), ...);
}

template <int... I> struct Indices {};

// Every thread loads every argument, so checking these loads would cost more than checking most kernels.
template <auto kernel, class... Parameters, int... I>
__attribute__((no_sanitize("thread", "alignment"))) void unpack(void (*)(Parameters...), const Word* cells, Indices<I...>) {
  kernel(*reinterpret_cast<const Parameters*>(cells + I)...);
}

template <auto kernel, class... Parameters> void call(void (*)(Parameters...), const Word* cells) {
  unpack<kernel>(kernel, cells, Indices<__integer_pack(int(sizeof...(Parameters)))...>{});
}

// Gives every module a thread-local segment, which is where its __shared__ variables live.
static thread_local char shared_anchor;

}  // namespace emulator

// Modules are built as whole programs, so that g++ drops the kernels that are not exported before it compiles them.
#define EMULATOR_VISIBLE extern "C" __attribute__((externally_visible))

EMULATOR_VISIBLE void* emulator_shared_anchor() { return &emulator::shared_anchor; }

#define EMULATOR_EXPORT(...)                                                                        \
  EMULATOR_VISIBLE void emulator_describe(char* text_) { emulator::describe(&__VA_ARGS__, text_); } \
  EMULATOR_VISIBLE void emulator_thread(const emulator::Word* cells_) {                             \
    constexpr auto kernel_ = &__VA_ARGS__;                                                          \
    emulator::call<kernel_>(kernel_, cells_);                                                       \
  }
