// Bitpack. In bitpack_any and bitpack_ballots, Z's "address" counts the elements of the row that
// come before the step.
#include "comparison.cuh"

// in_order takes up to 16 bits whose first is the lowest, and puts each byte in the bit order.
INLINE u32 in_order(u32 bits, const TestArgs& a) { return a.little ? bits : __byte_perm(__brev(bits), 0, 0x23); }

// A step is a byte of the output.
INLINE void pack_bytes(const Op& op, const TestArgs& a) {
  const auto step = my_step<u64>(op);
  const auto& at = step.at[0];
  const u32 n = min(a.len - at[Z], 8ull);
  u32 bits = 0;
  ROLLED for (u32 first = 0; first < n; first += BATCH) {
    bits |= test_elements<BATCH>(op, a.relation, [&](int k, int i) { return at[i] + min(first + k, n - 1) * a.stride[i]; }) << first;
  }
  if (step.live[0]) store<u8>(at[OUT], in_order(bits & ((1 << n) - 1), a));
}

// A step is BATCH * WARP elements of a row, which a warp reads side by side and packs by ballot.
// It needs no alignment, and takes any dtypes.
INLINE void pack_ballots(const Op& op, const TestArgs& a) {
  const auto step = my_step<u64, WARP>(op);
  const auto& at = step.at[0];
  const u32 n = min(a.len - at[Z], u64(BATCH * WARP)), lane = threadIdx.x % WARP;
  const u32 answers = test_elements<BATCH>(op, a.relation, [&](int k, int i) { return at[i] + min(k * WARP + lane, n - 1) * a.stride[i]; });
  u32 mine = 0;
  UNROLL for (u32 k = 0; k < BATCH; k++) {
    const u32 ballot = __ballot_sync(ALL_LANES, k * WARP + lane < n && answers >> k & 1);
    if (lane / 4 == k) mine = ballot >> lane % 4 * 8;
  }
  if (step.live[0] && 8 * lane < n) store<u8>(at[OUT] + lane * a.stride[OUT], in_order(mine, a));
}

// A step is the fewest packets that fill whole bytes, one to a lane. A lane's answers are already
// neighbours, so one or two shuffles join them where ballots would need interleaving.
template <class Format>
INLINE void pack_packets(const Op& op, const TestArgs& a) {
  constexpr u32 N = PACKET / Format::SIZE, LANES = N < 8 ? 8 / N : 1;
  const Batch<u32, LANES> steps(op);
  const u32 lane = threadIdx.x % LANES;
  Words<2> answers[BATCH];
  test_packets<Format, 1>(op, a, steps.at, lane * PACKET, answers);
  UNROLL for (int k = 0; k < BATCH; k++) {
    u32 bits = answers[k].word[0] << lane * N;
    UNROLL for (u32 other = 1; other < LANES; other *= 2) bits |= __shfl_xor_sync(ALL_LANES, bits, other);
    if (!steps.live || lane != 0) continue;
    if constexpr (N == 16) store<u16>(steps.at[k][OUT], in_order(bits, a));
    else store<u8>(steps.at[k][OUT], in_order(bits, a));
  }
}

KERNEL(bitpack_any, 4, pack_bytes)
KERNEL(bitpack_ballots, 4, pack_ballots)
FOR_EACH_FORMAT(bitpack, pack_packets)
