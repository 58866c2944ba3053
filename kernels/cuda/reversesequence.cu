// ReverseSequence. The sequence's axis is in the loop: Z's "address" is the place along it, and X's
// is that of the sequence's start. Lengths are in range, so their bits are their values.
#include "element.cuh"
#include "packet.cuh"

struct SequenceArgs {
  u64 stride;  // X's, along the sequence
};

template <class Index>
struct Sources {
  u64 at[BATCH];

  INLINE Sources(const Op& op, const SequenceArgs& a, const Batch<Index>& steps) {
    u64 lengths[BATCH];
    fetch(lengths, op.type[Y], [&](int k) { return steps.at[k][Y]; });
    UNROLL for (int k = 0; k < BATCH; k++) {
      const Index j = steps.at[k][Z], n = lengths[k];
      at[k] = steps.at[k][X] + (j < n ? n - 1 - j : j) * a.stride;
    }
  }
};

INLINE void reverse_elements(const Op& op, const SequenceArgs& a) {
  const Batch<u64> steps(op);
  if (!steps.live) return;
  const Sources<u64> sources(op, a, steps);
  u64 bits[BATCH];
  fetch(bits, op.type[X], [&](int k) { return sources.at[k]; });
  UNROLL for (int k = 0; k < BATCH; k++) put(op.type[OUT], steps.at[k][OUT], bits[k]);
}

// A step is a packet from within one place of the sequence.
INLINE void reverse_across(const Op& op, const SequenceArgs& a) {
  const Batch<u32> steps(op);
  if (!steps.live) return;
  const Sources<u32> sources(op, a, steps);
  Packet packets[BATCH];
  UNROLL for (int k = 0; k < BATCH; k++) packets[k] = load_words<PACKET>(sources.at[k]);
  UNROLL for (int k = 0; k < BATCH; k++) store_words(steps.at[k][OUT], packets[k]);
}

// window returns the 16 bytes that start skip bytes into low, and go on into high.
INLINE Packet window(const Packet& low, const Packet& high, u32 skip) {
  u32 w[8];
  UNROLL for (int i = 0; i < 4; i++) w[i] = low.word[i], w[i + 4] = high.word[i];
  UNROLL for (int i = 0; i < 6; i++) w[i] = skip & 8 ? w[i + 2] : w[i];
  UNROLL for (int i = 0; i < 5; i++) w[i] = skip & 4 ? w[i + 1] : w[i];
  Packet p;
  UNROLL for (int i = 0; i < 4; i++) p.word[i] = __funnelshift_r(w[i], w[i + 1], 8 * skip);
  return p;
}

// A step is a packet along a contiguous sequence of under 2^31 bytes. Its source is not aligned, so
// it is cut from two packets; the second is a neighbour's first, and comes from the cache.
INLINE void reverse_along(const Op& op, const SequenceArgs&) {
  const Batch<u32> steps(op);
  if (!steps.live) return;
  const int size = op.type[X].size();
  u64 lengths[BATCH];
  fetch(lengths, op.type[Y], [&](int k) { return steps.at[k][Y]; });
  int left[BATCH];  // the bytes from the step to the end of the reversed part, where its source ends
  Packet low[BATCH], high[BATCH];
  UNROLL for (int k = 0; k < BATCH; k++) {
    const int own = int(steps.at[k][Z]) * size;
    left[k] = int(lengths[k]) * size - own;
    // A step that is not wholly reversed has no use for a low packet, and keeps some of its own.
    low[k] = load_words<PACKET>(steps.at[k][X] + u32(left[k] < int(PACKET) ? own : (left[k] - PACKET) & -PACKET));
    high[k] = load_words<PACKET>(steps.at[k][X] + u32(left[k] <= 0 ? own : (left[k] - 1) & -PACKET));
  }
  UNROLL for (int k = 0; k < BATCH; k++) {
    Packet p = reversed(window(low[k], high[k], left[k] % PACKET), size);
    UNROLL for (int i = 0; i < 4; i++) {
      const u32 kept = u32(~0ull << 8 * (min(max(left[k], 4 * i), 4 * i + 4) - 4 * i));
      p.word[i] = (p.word[i] & ~kept) | (low[k].word[i] & kept);
    }
    store_words(steps.at[k][OUT], p);
  }
}

KERNEL(reversesequence_any, 4, reverse_elements)
KERNEL(reversesequence_across, 4, reverse_across)
KERNEL(reversesequence_along, 4, reverse_along)
