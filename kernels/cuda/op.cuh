// How an operation reaches a kernel, and how a thread finds its elements. launch.go writes the
// other side.
#pragma once
#include "geometry.cuh"

#define INLINE __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

constexpr int BATCH = 4;  // the steps whose loads a thread starts before it uses the first

enum { OUT, X, Y, Z, OPERANDS };

// The values are those of shape.DType.
enum DType : u32 { BOOL = 1, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64, FLOAT16, BFLOAT16, FLOAT32, FLOAT64 };

struct Type {
  u64 slot;
  INLINE DType dtype() const { return DType(u32(slot)); }
  // The size of an immediate operand is 0, and its "address" is its value.
  INLINE u32 size() const { return u32(slot >> 32); }
};

struct Axis {
  u64 len;
  u64 reciprocal;        // (2^64 - 1) / len
  u64 stride[OPERANDS];  // in bytes, modulo 2^64
};

constexpr int NEAR_AXES = 3;

// An Op is a loop over up to four operands. Its axes come innermost first.
struct Op {
  u64 start[OPERANDS];
  Type type[OPERANDS];
  u64 steps;
  u64 axes;  // not counting the outermost, which needs no division
  u64 far;   // the address of the axes after the near ones
  Axis near[NEAR_AXES];
  u64 outermost[OPERANDS];  // its strides
  u64 jump[OPERANDS];       // see Batch
};

#define SOME_SLOTS(T, p) T p##0, T p##1, T p##2, T p##3, T p##4, T p##5, T p##6, T p##7, T p##8, T p##9, T p##a, T p##b, T p##c
#define ALL_SLOTS(T) SOME_SLOTS(T, a), SOME_SLOTS(T, b), SOME_SLOTS(T, c), SOME_SLOTS(T, d)

struct NoArgs {};

template <class Args>
INLINE void enter(void (*body)(const Op&, const Args&), const u64 (&slots)[SLOTS]) {
  struct {
    Op op;
    Args args;
  } launch;
  static_assert(sizeof launch <= sizeof slots);
  memcpy(&launch, slots, sizeof launch);
  body(launch.op, launch.args);
}

// KERNEL exports a function of an Op and its arguments. Its registers are capped so that a
// multiprocessor holds at least the given number of blocks.
#define KERNEL(name, blocks, ...)                                                     \
  extern "C" __global__ void __launch_bounds__(THREADS, blocks) name(ALL_SLOTS(u64)) { \
    enter(__VA_ARGS__, {ALL_SLOTS()});                                                \
  }

// load is for memory that the kernel does not write.
template <class T>
INLINE T load(u64 address) { return __ldg(reinterpret_cast<const T*>(address)); }

template <class T>
INLINE void store(u64 address, T value) { *static_cast<T*>(__cvta_global_to_generic(address)) = value; }

INLINE u32 multiply_high(u32 n, u64 fraction) { return __umulhi(n, u32(fraction >> 32)); }
INLINE u64 multiply_high(u64 n, u64 fraction) { return __umul64hi(n, fraction); }

// divide divides n by len in place, and returns the remainder. The estimate is at most 1 short.
template <class Index>
INLINE Index divide(Index& n, Index len, u64 reciprocal) {
  const Index quotient = multiply_high(n, reciprocal), rest = n - quotient * len;
  n = quotient + (rest >= len);
  return rest >= len ? rest - len : rest;
}

// Steps are the operands' addresses at N steps of the loop. A step past the end is not live and
// has the addresses of the last, so that loads need no branch.
//
// An Index of u64 takes any loop. One of u32 is cheaper, and takes under 2^31 steps and no far axes.
template <class Index, int N>
struct Steps {
  u64 at[N][OPERANDS];
  bool live[N];

  // The steps are index(0) to index(N - 1).
  template <class F>
  INLINE Steps(const Op& op, F index) {
    Index rest[N];
    UNROLL for (int k = 0; k < N; k++) {
      rest[k] = index(k);
      live[k] = rest[k] < Index(op.steps);
      rest[k] = live[k] ? rest[k] : Index(op.steps) - 1;
      UNROLL for (int i = 0; i < OPERANDS; i++) at[k][i] = op.start[i];
    }
    UNROLL for (int a = 0; a < NEAR_AXES; a++) {
      if (a >= int(op.axes)) break;
      follow(op.near[a], rest);
    }
    if constexpr (sizeof(Index) == 8) {
      ROLLED for (int a = NEAR_AXES; a < int(op.axes); a++) follow(reinterpret_cast<const Axis*>(op.far)[a - NEAR_AXES], rest);
    }
    UNROLL for (int k = 0; k < N; k++) move(k, rest[k], op.outermost);
  }

 private:
  INLINE void follow(const Axis& axis, Index (&rest)[N]) {
    UNROLL for (int k = 0; k < N; k++) move(k, divide(rest[k], Index(axis.len), axis.reciprocal), axis.stride);
  }

  INLINE void move(int k, Index by, const u64 (&stride)[OPERANDS]) {
    UNROLL for (int i = 0; i < OPERANDS; i++) at[k][i] += by * stride[i];
  }
};

template <class Index>
INLINE Steps<Index, 1> step_at(const Op& op, Index index) {
  return {op, [&](int) { return index; }};
}

// block_index numbers the blocks of a grid that may be too long for one dimension.
template <class Index>
INLINE Index block_index() {
  return sizeof(Index) == 4 ? blockIdx.x : Index(blockIdx.y) * gridDim.x + blockIdx.x;
}

// my_step gives each group of Lanes threads a step, so that a warp's accesses are side by side.
template <class Index, u32 Lanes = 1>
INLINE Steps<Index, 1> my_step(const Op& op) {
  return step_at(op, block_index<Index>() * (THREADS / Lanes) + threadIdx.x / Lanes);
}

// A Batch is a thread's step and those a fixed jump after it, which cost only additions to find.
// The host has cut the loop down to match. Batches may overlap a little, and then write the same
// value twice.
template <class Index, u32 Lanes = 1>
struct Batch {
  u64 at[BATCH][OPERANDS];
  bool live;

  INLINE Batch(const Op& op) {
    const auto first = my_step<Index, Lanes>(op);
    live = first.live[0];
    UNROLL for (int k = 0; k < BATCH; k++) {
      UNROLL for (int i = 0; i < OPERANDS; i++) at[k][i] = k ? at[k - 1][i] + op.jump[i] : first.at[0][i];
    }
  }
};
