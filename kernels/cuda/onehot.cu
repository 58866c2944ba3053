// OneHot.
#include "element.cuh"
#include "packet.cuh"

struct HotArgs {
  u64 on, off;
  u64 wrap;     // what a negative index gains: the depth, or 0
  u64 first;    // the class of the first element along the new axis
  u64 classes;  // the elements along it
  u64 stride;   // onehot_planes: Out's along the new axis
  u64 gap;      // onehot_planes: from one index to the next
};

// place returns where along the new axis an index lies: a.classes or more if nowhere.
INLINE u64 place(u64 bits, DType d, const HotArgs& a) {
  if (is_float(d) && !isfinite(as_double(bits, d))) return ~0ull;
  const Whole n(bits, d);
  if (n.negative && n.magnitude > a.wrap) return ~0ull;
  return (n.negative && n.magnitude ? a.wrap - n.magnitude : n.magnitude) - a.first;
}

// The new axis is in the loop, and Z's "address" is the place along it.
INLINE void hot_elements(const Op& op, const HotArgs& a) {
  const Batch<u64> steps(op);
  if (!steps.live) return;
  u64 bits[BATCH];
  fetch(bits, op.type[X], [&](int k) { return steps.at[k][X]; });
  UNROLL for (int k = 0; k < BATCH; k++) {
    put(op.type[OUT], steps.at[k][OUT], place(bits[k], op.type[X].dtype(), a) == steps.at[k][Z] ? a.on : a.off);
  }
}

constexpr u32 TILE = BATCH * THREADS * PACKET;

__shared__ uint4 tile[TILE / PACKET];

// The output is contiguous, and a step is a row of it. A block builds a tile of the output in shared
// memory, so that each index is read once and the stores are packets whatever the depth.
INLINE void hot_rows(const Op& op, const HotArgs& a) {
  const u32 size = op.type[OUT].size();
  const u64 row_bytes = a.classes * size, begin = block_index<u64>() * TILE;
  if (begin >= op.steps * row_bytes) return;
  const u32 bytes = min(op.steps * row_bytes - begin, u64(TILE));
  const Packet off = filled(a.off, size);
  UNROLL for (int k = 0; k < BATCH; k++) tile[k * THREADS + threadIdx.x] = {off.word[0], off.word[1], off.word[2], off.word[3]};
  __syncthreads();

  u8* tile_bytes = reinterpret_cast<u8*>(tile);
  ROLLED for (u64 row = begin / row_bytes + threadIdx.x; row * row_bytes < begin + bytes; row += THREADS) {
    const u64 j = place(fetch(op.type[X], step_at(op, row).at[0][X]), op.type[X].dtype(), a);
    const u64 offset = row * row_bytes + j * size - begin;
    if (j >= a.classes || offset >= bytes) continue;
    ROLLED for (u32 i = 0; i < size; i++) tile_bytes[offset + i] = u8(a.on >> 8 * i);
  }
  __syncthreads();

  const u64 out = op.start[OUT] + begin;
  UNROLL for (int k = 0; k < BATCH; k++) {
    const u32 i = k * THREADS + threadIdx.x;
    if (i < bytes / PACKET) store(out + i * PACKET, tile[i]);
  }
  const u32 last = bytes / PACKET * PACKET + threadIdx.x;
  if (last < bytes) store(out + last, tile_bytes[last]);
}

constexpr u32 PLANES = 32;  // that one block writes

// Each class has a plane of the output, and a step is a packet of every plane.
template <int Size>
INLINE void hot_planes(const Op& op, const HotArgs& a) {
  constexpr int N = PACKET / Size;
  const auto step = my_step<u32>(op);
  if (!step.live[0]) return;
  const u64 first = u64(blockIdx.y) * PLANES;
  u64 bits[N];
  u32 places[N];
  fetch(bits, op.type[X], [&](int i) { return step.at[0][X] + i * a.gap; });
  UNROLL for (int i = 0; i < N; i++) places[i] = min(place(bits[i], op.type[X].dtype(), a) - first, u64(PLANES));
  const u32 planes = min(a.classes - first, u64(PLANES));
  ROLLED for (u32 j = 0; j < planes; j++) {
    Packet p{};
    UNROLL for (int i = 0; i < N; i++) p.set<Size>(i, places[i] == j ? a.on : a.off);
    store_words(step.at[0][OUT] + (first + j) * a.stride, p);
  }
}

KERNEL(onehot_any, 4, hot_elements)
KERNEL(onehot_rows, 4, hot_rows)
KERNEL(onehot_planes_8, 4, hot_planes<1>)
KERNEL(onehot_planes_16, 4, hot_planes<2>)
KERNEL(onehot_planes_32, 4, hot_planes<4>)
KERNEL(onehot_planes_64, 4, hot_planes<8>)
