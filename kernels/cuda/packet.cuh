// A packet is 16 aligned bytes: the widest access that a thread can make.
#pragma once
#include "op.cuh"

constexpr u32 PACKET = 16;

// Words are bytes in registers. Every index must be a constant once loops are unrolled.
template <int Bytes>
struct Words {
  u32 word[(Bytes + 3) / 4];

  // get returns element k of those of the given size.
  template <int Size>
  INLINE auto get(int k) const {
    if constexpr (Size == 8) return u64(word[2 * k + 1]) << 32 | word[2 * k];
    else return word[k * Size / 4] >> k * Size % 4 * 8 & ~0u >> (32 - 8 * Size);
  }

  // set fills element k, which must be 0.
  template <int Size>
  INLINE void set(int k, u64 bits) {
    word[k * Size / 4] |= u32(bits) << k * Size % 4 * 8;
    if constexpr (Size == 8) word[2 * k + 1] = u32(bits >> 32);
  }
};

using Packet = Words<PACKET>;

// load_words reads with the widest loads that divide Bytes. The address is aligned for those.
template <int Bytes>
INLINE Words<Bytes> load_words(u64 address) {
  Words<Bytes> w;
  if constexpr (Bytes % 16 == 0) {
    UNROLL for (int i = 0; i < Bytes / 4; i += 4) {
      const uint4 v = load<uint4>(address + 4 * i);
      w.word[i] = v.x, w.word[i + 1] = v.y, w.word[i + 2] = v.z, w.word[i + 3] = v.w;
    }
  } else if constexpr (Bytes % 8 == 0) {
    UNROLL for (int i = 0; i < Bytes / 4; i += 2) {
      const uint2 v = load<uint2>(address + 4 * i);
      w.word[i] = v.x, w.word[i + 1] = v.y;
    }
  } else {
    UNROLL for (int i = 0; i < Bytes / 4; i++) w.word[i] = load<u32>(address + 4 * i);
  }
  return w;
}

template <int Bytes>
INLINE void store_words(u64 address, const Words<Bytes>& w) {
  if constexpr (Bytes % 16 == 0) {
    UNROLL for (int i = 0; i < Bytes / 4; i += 4) store(address + 4 * i, uint4{w.word[i], w.word[i + 1], w.word[i + 2], w.word[i + 3]});
  } else if constexpr (Bytes == 8) {
    store(address, uint2{w.word[0], w.word[1]});
  } else if constexpr (Bytes == 4) {
    store<u32>(address, w.word[0]);
  } else {
    static_assert(Bytes == 2);
    store<u16>(address, w.word[0]);
  }
}

// filled returns a packet of one element over and over.
INLINE Packet filled(u64 bits, u32 size) {
  const u32 low = u32(bits) * (size == 1 ? 0x01010101 : size == 2 ? 0x00010001 : 1);
  const u32 high = size == 8 ? u32(bits >> 32) : low;
  return {{low, high, low, high}};
}

// reversed returns a packet's elements last to first.
INLINE Packet reversed(const Packet& p, u32 size) {
  const u32 order = size == 1 ? 0x0123 : size == 2 ? 0x1032 : size == 4 ? 0x3210 : 0x7654;
  Packet r;
  UNROLL for (int i = 0; i < 4; i++) r.word[i] = __byte_perm(p.word[3 - i], p.word[(3 - i) ^ 1], order);
  return r;
}
