// CUDA's qualifiers, vector types, mathematics and single-thread intrinsics.
#pragma once
#include "runtime.h"

#define __global__
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
// Static storage that the runtime can find, and so poison before each block.
#define __shared__ thread_local

using size_t = decltype(sizeof 0);
using ptrdiff_t = __PTRDIFF_TYPE__;
constexpr int warpSize = 32;

extern "C" int printf(const char*, ...);
extern "C" void* memcpy(void*, const void*, size_t);
extern "C" void* memset(void*, int, size_t);
#define assert(condition) ((condition) ? void() : emulator::fail("assertion failed: " #condition))
inline void __trap() { emulator::fail("__trap"); }

namespace emulator {

template <class T> struct alignas(2 * sizeof(T)) Vector2 {
  T x, y;
};
template <class T> struct alignas(16) Vector4 {
  T x, y, z, w;
};

}  // namespace emulator

#define VECTORS(name, T)                                              \
  using name##2 = emulator::Vector2<T>;                               \
  using name##4 = emulator::Vector4<T>;                               \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }          \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
VECTORS(int, int)
VECTORS(uint, unsigned)
VECTORS(longlong, long long)
VECTORS(float, float)
VECTORS(double, double)
#undef VECTORS

#define UNARY(name)                                                  \
  inline float name##f(float x) { return __builtin_##name##f(x); }   \
  inline float name(float x) { return __builtin_##name##f(x); }      \
  inline double name(double x) { return __builtin_##name(x); }
#define BINARY(name)                                                            \
  inline float name##f(float x, float y) { return __builtin_##name##f(x, y); }  \
  inline float name(float x, float y) { return __builtin_##name##f(x, y); }     \
  inline double name(double x, double y) { return __builtin_##name(x, y); }
UNARY(sqrt) UNARY(cbrt) UNARY(fabs) UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log1p)
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(acos) UNARY(asin) UNARY(atan) UNARY(tanh)
UNARY(floor) UNARY(ceil) UNARY(rint) UNARY(round) UNARY(trunc)
BINARY(fmin) BINARY(fmax) BINARY(pow) BINARY(hypot) BINARY(copysign) BINARY(atan2) BINARY(fmod) BINARY(nextafter)
#undef UNARY
#undef BINARY

inline float fmaf(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
inline float fma(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
inline double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
inline float rsqrtf(float x) { return 1 / sqrt(x); }
inline float rsqrt(float x) { return 1 / sqrt(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float ldexpf(float x, int exponent) { return __builtin_ldexpf(x, exponent); }
inline double ldexp(double x, int exponent) { return __builtin_ldexp(x, exponent); }
inline double frexp(double x, int* exponent) { return __builtin_frexp(x, exponent); }
inline long long llrint(double x) { return __builtin_llrint(x); }
inline long long llround(double x) { return __builtin_llround(x); }
inline long long llabs(long long x) { return __builtin_llabs(x); }
template <class T> bool isnan(T x) { return __builtin_isnan(x); }
template <class T> bool isinf(T x) { return __builtin_isinf(x); }
template <class T> bool isfinite(T x) { return __builtin_isfinite(x); }
template <class T> T abs(T x) { return x <= 0 ? T(0) - x : x; }

// As in CUDA, mixing widths (int with long long) is ambiguous, and a NaN loses to a number.
#define MIN_MAX(A, B, Result)                                                       \
  inline Result min(A a, B b) { return (Result)b < (Result)a || a != a ? b : a; }   \
  inline Result max(A a, B b) { return (Result)b > (Result)a || a != a ? b : a; }
#define MIN_MAX_FAMILY(A, B) MIN_MAX(A, A, A) MIN_MAX(A, B, B) MIN_MAX(B, A, B) MIN_MAX(B, B, B)
MIN_MAX_FAMILY(int, unsigned)
MIN_MAX_FAMILY(long, unsigned long)
MIN_MAX_FAMILY(long long, unsigned long long)
MIN_MAX_FAMILY(float, double)
#undef MIN_MAX
#undef MIN_MAX_FAMILY

template <class T> T __ldg(const T* address) { return *address; }
template <class T> T __ldcg(const T* address) { return *address; }
template <class T> T __ldcs(const T* address) { return *address; }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline unsigned __umulhi(unsigned x, unsigned y) { return (unsigned long long)x * y >> 32; }
inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) { return (__uint128_t)x * y >> 64; }

inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline float __double2float_rn(double x) { return float(x); }
inline long long __double2ll_rn(double x) { return llrint(x); }
inline long long __float2ll_rn(float x) { return llrint(x); }

// Modules are built with -ffp-contract=off, so each of these rounds once.
#define ROUNDED(letter, T)                                \
  inline T __##letter##add_rn(T x, T y) { return x + y; } \
  inline T __##letter##sub_rn(T x, T y) { return x - y; } \
  inline T __##letter##mul_rn(T x, T y) { return x * y; } \
  inline T __##letter##div_rn(T x, T y) { return x / y; } \
  inline T __##letter##sqrt_rn(T x) { return sqrt(x); }
ROUNDED(f, float)
ROUNDED(d, double)
#undef ROUNDED
inline float __fmaf_rn(float x, float y, float z) { return fma(x, y, z); }
inline double __fma_rn(double x, double y, double z) { return fma(x, y, z); }
