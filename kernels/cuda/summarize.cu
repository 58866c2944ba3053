// Summarize, in two launches. The first reduces parts of TADs to moments. The second merges each
// TAD's parts and works out its statistics. Nothing is atomic, and every order is fixed.
#include "element.cuh"
#include "moments.cuh"
#include "packet.cuh"

enum { COUNT = Y, MOMENTS = Z };

// How a block's threads are dealt out, and where moments go.
struct Deal {
  u64 tads;   // in a kernel for columns, packets of them
  u64 parts;  // of each TAD
  u64 teams;  // in a block; each has one part of one TAD
  u64 lanes;  // in a team
  u64 woven;  // neighbouring threads are in neighbouring teams, not in the same one
  u64 partials;  // the address of Moments[TAD][part], if there are several parts
  u64 planes, plane_stride;
};

// A Seat is a thread's place in a Deal.
struct Seat {
  u32 lane;
  u64 tad, part;
  bool live;

  INLINE Seat(const Deal& d, u64 parts) {
    const u32 teams = d.teams, lanes = d.lanes, t = threadIdx.x;
    lane = d.woven ? t / teams : t % lanes;
    const u64 team = block_index<u64>() * teams + (d.woven ? t % teams : t / lanes);
    part = team / d.tads, tad = team % d.tads;
    live = t < teams * lanes && part < parts;
  }
};

__shared__ Moments pooled[THREADS];

// merge_lanes merges a team's entries in pooled into that of its first lane. Teammates are gap
// threads apart. Every thread of the block calls it.
__device__ __noinline__ inline void merge_lanes(bool live, u32 lane, u32 lanes, u32 gap) {
  ROLLED for (u32 n = lanes; n > 1; n = (n + 1) / 2) {
    __syncthreads();
    if (live && lane < n / 2) {
      Moments m = pooled[threadIdx.x];
      m.merge(pooled[threadIdx.x + (n + 1) / 2 * gap]);
      pooled[threadIdx.x] = m;
    }
  }
  __syncthreads();
}

// merge_team returns the team's moments to its first lane.
INLINE Moments merge_team(const Deal& d, const Seat& seat, const Moments& mine) {
  pooled[threadIdx.x] = mine;
  merge_lanes(seat.live, seat.lane, d.lanes, d.woven ? d.teams : 1);
  return pooled[threadIdx.x];
}

INLINE void store_moments(const Deal& d, u64 count, u64 moments, const Moments& m) {
  const double planes[] = {m.mean, m.low, m.m2, m.least, m.most, m.m3, m.m4};
  store(count, m.n);
  UNROLL for (u32 i = 0; i < 7; i++) {
    if (i < d.planes) store(moments + i * d.plane_stride, planes[i]);
  }
}

INLINE Moments load_moments(const Deal& d, u64 count, u64 moments) {
  const auto plane = [&](u32 i) { return i < d.planes ? load<double>(moments + i * d.plane_stride) : 0; };
  return {load<u64>(count), plane(0), plane(1), plane(2), plane(3), plane(4), plane(5), plane(6)};
}

INLINE u64 partial(const Deal& d, u64 tad, u64 part) { return d.partials + (tad * d.parts + part) * sizeof(Moments); }

// A TAD is made of runs, and a run of items: elements or packets. A step of the loop is a run.
struct ReduceArgs {
  Deal deal;
  u64 runs;         // in a TAD
  u64 len, stride;  // of a run
  u64 share;        // the items in a part
  u64 skip_nan;
  u64 column_stride;  // of the count and the moments, between the TADs of a packet
};

// An Element is an item of any dtype.
struct Element {
  using Real = double;
  static constexpr int VALUES = 1;
  u64 bits[BATCH];

  template <class F>
  INLINE Element(Type type, F address) { fetch(bits, type, address); }
  INLINE Real get(int k, int, DType d) const { return as_double(bits[k], d); }
};

template <int Size>
struct RealOf { using Type = float; };
template <>
struct RealOf<8> { using Type = double; };

// Floats are an item of several neighbours.
template <int Size, int Values = PACKET / Size>
struct Floats {
  using Real = typename RealOf<Size>::Type;
  static constexpr int VALUES = Values;
  Words<Size * Values> words[BATCH];

  template <class F>
  INLINE Floats(Type, F address) {
    UNROLL for (int k = 0; k < BATCH; k++) words[k] = load_words<Size * Values>(address(k));
  }
  INLINE Real get(int k, int i, DType d) const {
    const auto bits = words[k].template get<Size>(i);
    if constexpr (Size == 8) return __longlong_as_double(bits);
    else if constexpr (Size == 4) return __uint_as_float(bits);
    else return d == FLOAT16 ? from_float16(bits) : from_bfloat16(bits);
  }
};

// reduce makes moments of each part. An item's values belong to one TAD, or with Columns to one each.
template <class Item, bool Columns, bool Full>
INLINE void reduce(const Op& op, const ReduceArgs& a) {
  constexpr int TADS = Columns ? Item::VALUES : 1;
  constexpr u32 STINT = 128;  // the most items that a thread adds between two chances to recentre
  const Seat seat(a.deal, a.deal.parts);
  const u32 lanes = a.deal.lanes;
  const DType dtype = op.type[X].dtype();
  Sums<typename Item::Real, Full> sums[TADS];
  u64 seen = 0;
  u32 since = 0;

  const u64 begin = seat.part * a.share;
  u64 left = seat.live ? min(a.share, a.runs * a.len - begin) : 0, run = seat.tad * a.runs + begin / a.len, skip = begin % a.len;
  while (left) {
    const u32 n = min(min(left, a.len - skip), u64(STINT * lanes));
    const u64 x = step_at(op, run).at[0][X] + skip * a.stride;
    ROLLED for (u32 j = seat.lane; j < n; j += BATCH * lanes) {
      const Item items(op.type[X], [&](int k) { return x + min(j + k * lanes, n - 1) * a.stride; });
      if (seen + since == 0) {
        UNROLL for (int i = 0; i < TADS; i++) sums[i].start(items.get(0, i, dtype));
      }
      UNROLL for (int k = 0; k < BATCH; k++) {
        if (j + k * lanes >= n) break;
        UNROLL for (int i = 0; i < Item::VALUES; i++) sums[i % TADS].add(items.get(k, i, dtype));
        since += Item::VALUES / TADS;
      }
    }
    left -= n, skip += n;
    if (skip == a.len) run++, skip = 0;
    if (left && since >= STINT) {
      seen += since, since = 0;
      UNROLL for (int i = 0; i < TADS; i++) sums[i].recentre(seen);
    }
  }

  const auto out = step_at(op, seat.tad * a.runs);
  ROLLED for (int i = 0; i < TADS; i++) {
    const Moments m = merge_team(a.deal, seat, sums[0].moments(seen + since, a.skip_nan));
    UNROLL for (int k = 1; k < TADS; k++) sums[k - 1] = sums[k];  // registers take no index
    if (!seat.live || seat.lane != 0) continue;
    if (a.deal.parts > 1) store(partial(a.deal, seat.tad * TADS + i, seat.part), m);
    else store_moments(a.deal, out.at[0][COUNT] + i * a.column_stride, out.at[0][MOMENTS] + i * a.column_stride, m);
  }
}

struct ByteArgs {
  Deal deal;  // a block is one team, and has a part of every channel; there are several parts
  u64 bytes;
};

// reduce_bytes takes contiguous 8-bit pixels. Floats could not keep up with them, so it sums
// exactly, four bytes to an instruction.
template <u32 Channels>
INLINE void reduce_bytes(const Op& op, const ByteArgs& a) {
  constexpr u32 N = 6, ROW = THREADS * PACKET;  // N rows are a whole number of pixels
  const u32 bias = op.type[X].dtype() == INT8 ? 0x80 : 0, signs = bias * 0x01010101;
  // These are by the channel's distance from that of the thread's first byte.
  u64 count[Channels] = {}, s1[Channels] = {}, s2[Channels] = {};
  u64 offset = u64(blockIdx.x) * N * ROW + threadIdx.x * PACKET;
  ROLLED for (; offset + (N - 1) * ROW + PACKET <= a.bytes; offset += u64(gridDim.x) * N * ROW) {
    Packet packets[N];
    UNROLL for (u32 k = 0; k < N; k++) packets[k] = load_words<PACKET>(op.start[X] + offset + k * ROW);
    UNROLL for (u32 c = 0; c < Channels; c++) {
      u32 sum = 0, squares = 0;
      UNROLL for (u32 i = 0; i < 4 * N; i++) {
        u32 ones = 0;
        UNROLL for (u32 b = 0; b < 4; b++) ones |= u32((i / 4 * ROW + i % 4 * 4 + b) % Channels == c) << 8 * b;
        const u32 word = (packets[i / 4].word[i % 4] ^ signs) & ones * 0xff;
        sum = __dp4a(word, 0x01010101u, sum);
        squares = __dp4a(word, word, squares);
      }
      count[c] += N * PACKET / Channels, s1[c] += sum, s2[c] += squares;
    }
  }
  ROLLED for (u32 i = 0; i < N * PACKET; i++) {  // the last rows, if they are cut short
    const u32 distance = i / PACKET * ROW + i % PACKET;
    if (offset + distance >= a.bytes) break;
    const u32 x = load<u8>(op.start[X] + offset + distance) ^ bias;
    UNROLL for (u32 c = 0; c < Channels; c++) {
      if (distance % Channels == c) count[c]++, s1[c] += x, s2[c] += x * x;
    }
  }

  const Seat seat(a.deal, a.deal.parts);
  ROLLED for (u32 channel = 0; channel < Channels; channel++) {
    u64 n = 0, sum = 0, squares = 0;
    UNROLL for (u32 c = 0; c < Channels; c++) {
      if ((threadIdx.x * PACKET + c) % Channels == channel) n = count[c], sum = s1[c], squares = s2[c];
    }
    const u64 centre = (sum + n / 2) / max(n, 1ull);
    Sums<float, false> sums;
    sums.shift = double(centre) - bias, sums.s1 = i64(sum - n * centre), sums.s2 = squares - 2 * centre * sum + n * centre * centre;
    const Moments m = merge_team(a.deal, seat, sums.moments(n, false));
    if (seat.lane == 0) store(partial(a.deal, channel, seat.part), m);
  }
}

// The bits of device.Stat.
enum Stat : u32 { MEAN = 1, VARIANCE = 2, STD = 4, MIN = 8, MAX = 16, SKEWNESS = 32, KURTOSIS = 64 };

struct FinishArgs {
  Deal deal;  // a team has a whole TAD, and a step of the loop is a TAD
  u64 stats, stat_stride, ddof, adjusted;
};

// statistic mirrors device.Moments.Statistic.
INLINE double statistic(const Moments& m, u32 stat, const FinishArgs& a) {
  const double n = m.n;
  if (m.n == 0) return not_a_number();
  if (stat & (MEAN | MIN | MAX)) return stat == MEAN ? m.mean : stat == MIN ? m.least : m.most;
  if (stat & (VARIANCE | STD)) {
    const double variance = m.n > a.ddof ? m.m2 / double(m.n - a.ddof) : not_a_number();
    return stat == STD ? sqrt(variance) : variance;
  }
  const double variance = m.m2 / n;
  if (variance == 0 || (a.adjusted && m.n < (stat == SKEWNESS ? 3 : 4))) return not_a_number();
  if (stat == SKEWNESS) {
    const double skewness = m.m3 / n / (variance * sqrt(variance));
    return a.adjusted ? skewness * sqrt(n * (n - 1)) / (n - 2) : skewness;
  }
  const double kurtosis = m.m4 / n / (variance * variance) - 3;
  return a.adjusted ? ((n + 1) * kurtosis + 6) * (n - 1) / ((n - 2) * (n - 3)) : kurtosis;
}

INLINE void finish(const Op& op, const FinishArgs& a) {
  const Deal& d = a.deal;
  const Seat seat(d, 1);
  Moments m{};
  if (d.parts > 1) {
    ROLLED for (u64 part = seat.lane; seat.live && part < d.parts; part += d.lanes) {
      m.merge(*reinterpret_cast<const Moments*>(partial(d, seat.tad, part)));
    }
    m = merge_team(d, seat, m);
  }
  if (!seat.live || seat.lane != 0) return;
  const auto step = step_at(op, seat.tad);
  if (d.parts > 1) store_moments(d, step.at[0][COUNT], step.at[0][MOMENTS], m);
  else m = load_moments(d, step.at[0][COUNT], step.at[0][MOMENTS]);
  u64 out = step.at[0][OUT];
  ROLLED for (u32 rest = a.stats; rest; rest &= rest - 1, out += a.stat_stride) {
    put(op.type[OUT], out, to_float(statistic(m, rest & -rest, a), op.type[OUT].dtype()));
  }
}

// The host counts on these numbers of blocks to fill the chip in whole waves.
#define LEAN_AND_FULL(name, ...)                  \
  KERNEL(name, 4, reduce<__VA_ARGS__, false>)     \
  KERNEL(name##_full, 2, reduce<__VA_ARGS__, true>)

LEAN_AND_FULL(summarize_any, Element, false)
LEAN_AND_FULL(summarize_rows_16, Floats<2>, false)
LEAN_AND_FULL(summarize_rows_32, Floats<4>, false)
LEAN_AND_FULL(summarize_rows_64, Floats<8>, false)
LEAN_AND_FULL(summarize_columns_16, Floats<2, 4>, true)
LEAN_AND_FULL(summarize_columns_32, Floats<4>, true)
LEAN_AND_FULL(summarize_columns_64, Floats<8>, true)
KERNEL(summarize_bytes_1, 4, reduce_bytes<1>)
KERNEL(summarize_bytes_3, 4, reduce_bytes<3>)
KERNEL(summarize_bytes_4, 4, reduce_bytes<4>)
KERNEL(summarize_finish, 4, finish)
