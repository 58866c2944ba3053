// Cast and Reverse.
#include "element.cuh"
#include "packet.cuh"

INLINE u64 convert(u64 bits, DType from, DType to) {
  if (to == BOOL) return as_double(bits, from) != 0;
  if (is_float(to) && (to == FLOAT64 || (from != INT64 && from != UINT64))) return to_float(as_double(bits, from), to);
  const Whole n(bits, from);
  if (is_float(to)) {
    // What float64 would round away stays as one set bit, so that only the last rounding counts.
    const u64 odd = n.magnitude >> 53 && n.magnitude & 0x7ff ? (n.magnitude & ~0x7ffull) | 0x800 : n.magnitude;
    return to_float(n.negative ? -double(odd) : double(odd), to);
  }
  const u64 highest = ~0ull >> (64 - integer_bits(to) + is_signed(to));
  if (n.negative) return is_signed(to) ? 0 - min(n.magnitude, highest + 1) : 0;
  return min(n.magnitude, highest);
}

INLINE void copy_elements(const Op& op, const NoArgs&) {
  const Batch<u64> steps(op);
  if (!steps.live) return;
  const DType from = op.type[X].dtype(), to = op.type[OUT].dtype();
  u64 bits[BATCH];
  fetch(bits, op.type[X], [&](int k) { return steps.at[k][X]; });
  UNROLL for (int k = 0; k < BATCH; k++) {
    put(op.type[OUT], steps.at[k][OUT], from == to ? bits[k] : convert(bits[k], from, to));
  }
}

// A step is a packet.
template <bool Backward>
INLINE void move_packets(const Op& op, const NoArgs&) {
  const Batch<u32> steps(op);
  if (!steps.live) return;
  Packet packets[BATCH];
  UNROLL for (int k = 0; k < BATCH; k++) packets[k] = load_words<PACKET>(steps.at[k][X]);
  UNROLL for (int k = 0; k < BATCH; k++) {
    store_words(steps.at[k][OUT], Backward ? reversed(packets[k], op.type[X].size()) : packets[k]);
  }
}

constexpr int CHANNELS = 3;

__shared__ uint4 staged[CHANNELS * THREADS];

// A step is three packets, which hold a whole number of three-channel pixels. A thread reverses
// one step's pixels; going through shared memory keeps each warp's loads and stores side by side.
template <int Size>
INLINE void mirror_pixels(const Op& op, const NoArgs&) {
  const auto place = [](int k) { return k * THREADS + threadIdx.x; };
  const Steps<u32, CHANNELS> steps(op, [&](int k) { return blockIdx.x * THREADS + place(k) / CHANNELS; });
  uint4 packets[CHANNELS];
  UNROLL for (int k = 0; k < CHANNELS; k++) packets[k] = load<uint4>(steps.at[k][X] + place(k) % CHANNELS * PACKET);
  UNROLL for (int k = 0; k < CHANNELS; k++) staged[place(k)] = packets[k];
  __syncthreads();

  constexpr int PIXELS = PACKET / Size;
  uint4* mine = &staged[CHANNELS * threadIdx.x];
  Words<CHANNELS * PIXELS * Size> in, out{};
  UNROLL for (int k = 0; k < CHANNELS; k++) {
    const uint4 v = mine[k];
    in.word[4 * k] = v.x, in.word[4 * k + 1] = v.y, in.word[4 * k + 2] = v.z, in.word[4 * k + 3] = v.w;
  }
  UNROLL for (int i = 0; i < CHANNELS * PIXELS; i++) {
    out.template set<Size>(i, in.template get<Size>((PIXELS - 1 - i / CHANNELS) * CHANNELS + i % CHANNELS));
  }
  UNROLL for (int k = 0; k < CHANNELS; k++) mine[k] = {out.word[4 * k], out.word[4 * k + 1], out.word[4 * k + 2], out.word[4 * k + 3]};
  __syncthreads();

  UNROLL for (int k = 0; k < CHANNELS; k++) {
    if (steps.live[k]) store(steps.at[k][OUT] + place(k) % CHANNELS * PACKET, staged[place(k)]);
  }
}

KERNEL(copy_any, 4, copy_elements)
KERNEL(copy_packets, 4, move_packets<false>)
KERNEL(copy_backward, 4, move_packets<true>)
KERNEL(copy_pixels_8, 4, mirror_pixels<1>)
KERNEL(copy_pixels_16, 4, mirror_pixels<2>)
KERNEL(copy_pixels_32, 4, mirror_pixels<4>)
