// What nvcc gives a .cu file, for g++. It has only what the kernels use.
#pragma once
#include <cmath>
#include <cstdint>
#include <cstring>

// Each has a section of its own: the first tells kernels from other symbols, and the second is
// poisoned before every block. g++ ignores the section of a template's variable, so shared memory
// is declared at file scope.
#define __global__ __attribute__((visibility("default"), section("standin_kernels")))
#define __shared__ static __attribute__((section("standin_shared")))
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)

struct uint3 { unsigned x, y, z; };
struct __attribute__((aligned(8), may_alias)) uint2 { unsigned x, y; };
struct __attribute__((aligned(16), may_alias)) uint4 { unsigned x, y, z, w; };
struct __attribute__((aligned(16), may_alias)) float4 { float x, y, z, w; };

#pragma GCC visibility push(hidden)
extern uint3 threadIdx, blockIdx, gridDim;

namespace standin {
// The site is the line of the call: threads that meet must come from the same one.
void barrier(int site);
// exchange waits for the whole warp, and returns the value that each lane gave.
const unsigned* exchange(unsigned mask, unsigned value, int site);
[[noreturn]] void fault(const char* what);

template <class To, class From>
To reinterpret(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}
}  // namespace standin
#pragma GCC visibility pop

inline void __syncthreads(int site = __builtin_LINE()) { standin::barrier(site); }

inline unsigned __shfl_xor_sync(unsigned mask, unsigned value, unsigned lanes, int site = __builtin_LINE()) {
  const unsigned* values = standin::exchange(mask, value, site);
  return values[(threadIdx.x ^ lanes) % 32];
}

inline unsigned __ballot_sync(unsigned mask, bool vote, int site = __builtin_LINE()) {
  const unsigned* votes = standin::exchange(mask, vote, site);
  unsigned ballot = 0;
  for (int lane = 0; lane < 32; lane++) ballot |= votes[lane] << lane;
  return ballot;
}

template <class T>
T __ldg(const T* address) {
  if (reinterpret_cast<uintptr_t>(address) % sizeof(T)) standin::fault("a misaligned load");
  T value;
  std::memcpy(&value, address, sizeof value);
  // A load whose value goes unused must still be in bounds.
  static_cast<void>(*reinterpret_cast<const volatile char*>(address));
  return value;
}

inline void* __cvta_global_to_generic(uint64_t address) { return reinterpret_cast<void*>(address); }

inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t{a} * b >> 32; }
inline uint64_t __umul64hi(uint64_t a, uint64_t b) { return static_cast<unsigned __int128>(a) * b >> 64; }
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) { return (uint64_t{high} << 32 | low) >> by % 32; }

inline unsigned __brev(unsigned x) {
  unsigned reversed = 0;
  for (int i = 0; i < 32; i++) reversed |= (x >> i & 1) << (31 - i);
  return reversed;
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  unsigned picked = 0;
  for (int i = 0; i < 4; i++) picked |= ((uint64_t{high} << 32 | low) >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return picked;
}

inline unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
  for (int i = 0; i < 32; i += 8) sum += (a >> i & 0xff) * (b >> i & 0xff);
  return sum;
}

inline float __uint_as_float(unsigned bits) { return standin::reinterpret<float>(bits); }
inline unsigned __float_as_uint(float x) { return standin::reinterpret<unsigned>(x); }
inline double __longlong_as_double(long long bits) { return standin::reinterpret<double>(bits); }
inline long long __double_as_longlong(double x) { return standin::reinterpret<long long>(x); }

using __half = _Float16;
inline __half __ushort_as_half(unsigned short bits) { return standin::reinterpret<__half>(bits); }
inline unsigned short __half_as_ushort(__half x) { return standin::reinterpret<unsigned short>(x); }
inline float __half2float(__half x) { return x; }
inline __half __double2half(double x) { return static_cast<__half>(x); }

// A GPU's minimum and maximum pass over a NaN, and put -0 below 0.
template <class T>
T min(T a, T b) { return b != b || a < b || (a == b && std::signbit(a)) ? a : b; }
template <class T>
T max(T a, T b) { return b != b || a > b || (a == b && !std::signbit(a)) ? a : b; }

using std::isfinite;
