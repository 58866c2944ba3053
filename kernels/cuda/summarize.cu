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
  u64 partials;  // the address of the moments by TAD and part, if there are several parts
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

// One thread's moments lie down a column, so that a warp's accesses spread over the banks.
__shared__ u64 pooled_counts[THREADS];
__shared__ double pooled[7][THREADS];

template <bool Full>
INLINE void pool(const Moments& m) {
  const u32 t = threadIdx.x;
  pooled_counts[t] = m.n, pooled[0][t] = m.mean, pooled[1][t] = m.low, pooled[2][t] = m.m2;
  if constexpr (Full) pooled[3][t] = m.least, pooled[4][t] = m.most, pooled[5][t] = m.m3, pooled[6][t] = m.m4;
}

template <bool Full>
INLINE Moments pooled_by(u32 t) {
  Moments m{pooled_counts[t], pooled[0][t], pooled[1][t], pooled[2][t]};
  if constexpr (Full) m.least = pooled[3][t], m.most = pooled[4][t], m.m3 = pooled[5][t], m.m4 = pooled[6][t];
  return m;
}

// merge_team returns the team's moments to its first lane. Every thread of the block calls it. In
// each round the upper half of the lanes left hands over to the lower; a lane does so just once.
template <bool Full>
INLINE Moments merge_team(const Deal& d, const Seat& seat, Moments m) {
  const u32 gap = d.woven ? d.teams : 1;
  ROLLED for (u32 n = d.lanes; n > 1; n = (n + 1) / 2) {
    if (seat.lane >= (n + 1) / 2 && seat.lane < n) pool<Full>(m);
    __syncthreads();
    if (seat.live && seat.lane < n / 2) m.merge<Full>(pooled_by<Full>(threadIdx.x + (n + 1) / 2 * gap));
  }
  __syncthreads();
  return m;
}

// A Place is where moments lie in memory.
struct Place {
  u64 count, planes, stride;
};

INLINE void store_moments(const Deal& d, const Place& p, const Moments& m) {
  const double planes[] = {m.mean, m.low, m.m2, m.least, m.most, m.m3, m.m4};
  store(p.count, m.n);
  UNROLL for (u32 i = 0; i < 7; i++) {
    if (i < d.planes) store(p.planes + i * p.stride, planes[i]);
  }
}

INLINE Moments load_moments(const Deal& d, const Place& p) {
  const auto plane = [&](u32 i) { return i < d.planes ? load<double>(p.planes + i * p.stride) : 0; };
  return {load<u64>(p.count), plane(0), plane(1), plane(2), plane(3), plane(4), plane(5), plane(6)};
}

INLINE Place in_output(const Deal& d, const u64 (&at)[OPERANDS], u64 offset = 0) {
  return {at[COUNT] + offset, at[MOMENTS] + offset, d.plane_stride};
}

INLINE Place in_partials(const Deal& d, u64 tad, u64 part) {
  const u64 address = d.partials + (tad * d.parts + part) * (1 + d.planes) * 8;
  return {address, address + 8, 8};
}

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
  using Bits = u64;
  static constexpr int VALUES = 1;

  template <int N, class F>
  static INLINE void read(Bits (&items)[N], Type type, F address) { fetch(items, type, address); }
  static INLINE double get(Bits item, int, DType d) { return as_double(item, d); }
};

// Floats are an item of several neighbours.
template <int Size, int Values = PACKET / Size>
struct Floats {
  using Bits = Words<Size * Values>;
  static constexpr int VALUES = Values;

  template <int N, class F>
  static INLINE void read(Bits (&items)[N], Type, F address) {
    UNROLL for (int k = 0; k < N; k++) items[k] = load_words<Size * Values>(address(k));
  }
  static INLINE auto get(const Bits& item, int i, DType d) { return as_real<Size>(item.template get<Size>(i), d); }
};

// add_items adds N items that lie gap bytes apart. A branch between the loads and their uses would
// let the compiler put each load off, and leave just one in flight.
template <class Item, int N, class S, int Tads>
INLINE void add_items(S (&sums)[Tads], u32& seen, Type type, u64 address, u64 gap) {
  typename Item::Bits items[N];
  Item::read(items, type, [&](int k) { return address + k * gap; });
  UNROLL for (int i = 0; i < Tads; i++) sums[i].start(seen == 0, Item::get(items[0], i, type.dtype()));
  UNROLL for (int k = 0; k < N; k++) {
    UNROLL for (int i = 0; i < Item::VALUES; i++) sums[i % Tads].add(Item::get(items[k], i, type.dtype()));
  }
  seen += N * Item::VALUES / Tads;
}

// reduce makes moments of each part. An item's values belong to one TAD, or with Columns to one each.
template <class Item, bool Columns, bool Full>
INLINE void reduce(const Op& op, const ReduceArgs& a) {
  constexpr int TADS = Columns ? Item::VALUES : 1;
  constexpr int N = Columns ? 2 * BATCH : BATCH;  // their sums leave room for fewer threads
  constexpr u32 STINT = 128;  // the most items that a thread adds between two chances to recentre
  const Seat seat(a.deal, a.deal.parts);
  const u32 lanes = a.deal.lanes;
  Sums<decltype(Item::get({}, 0, BOOL)), Full> sums[TADS];
  u32 seen = 0;  // values of each TAD; the chip has too many threads for one to see 2^32

  const u64 begin = seat.part * a.share;
  u64 left = seat.live ? min(a.share, a.runs * a.len - begin) : 0, run = seat.tad * a.runs + begin / a.len, skip = begin % a.len;
  while (left) {
    const u32 n = min(min(left, a.len - skip), u64(STINT * lanes));
    const u32 before = seen;
    const u64 gap = lanes * a.stride;
    u64 x = step_at(op, run).at[0][X] + (skip + seat.lane) * a.stride;
    u32 j = seat.lane;
    ROLLED for (; j + (N - 1) * lanes < n; j += N * lanes, x += N * gap) add_items<Item, N>(sums, seen, op.type[X], x, gap);
    ROLLED for (; j < n; j += lanes, x += gap) add_items<Item, 1>(sums, seen, op.type[X], x, gap);
    left -= n, skip += n;
    if (skip == a.len) run++, skip = 0;
    if (left && seen / STINT != before / STINT) {
      UNROLL for (int i = 0; i < TADS; i++) sums[i].recentre(seen);
    }
  }

  ROLLED for (int i = 0; i < TADS; i++) {
    const Moments m = merge_team<Full>(a.deal, seat, sums[0].moments(seen, a.skip_nan));
    UNROLL for (int k = 1; k < TADS; k++) sums[k - 1] = sums[k];  // registers take no index
    if (!seat.live || seat.lane != 0) continue;
    const Place place = a.deal.parts > 1 ? in_partials(a.deal, seat.tad * TADS + i, seat.part)
                                         : in_output(a.deal, step_at(op, seat.tad * a.runs).at[0], i * a.column_stride);
    store_moments(a.deal, place, m);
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
      const u32 here = distance % Channels == c;
      count[c] += here, s1[c] += here * x, s2[c] += here * x * x;
    }
  }

  const Seat seat(a.deal, a.deal.parts);
  ROLLED for (u32 channel = 0; channel < Channels; channel++) {
    u64 n = 0, sum = 0, squares = 0;
    UNROLL for (u32 c = 0; c < Channels; c++) {  // registers take no index
      const u64 mask = 0 - u64((threadIdx.x * PACKET + c) % Channels == channel);
      n |= count[c] & mask, sum |= s1[c] & mask, squares |= s2[c] & mask;
    }
    const u64 centre = (sum + n / 2) / max(n, 1ull);
    Sums<float, false> sums;
    sums.shift = double(centre) - bias, sums.s1 = i64(sum - n * centre), sums.s2 = squares - 2 * centre * sum + n * centre * centre;
    const Moments m = merge_team<false>(a.deal, seat, sums.moments(n, false));
    if (seat.lane == 0) store_moments(a.deal, in_partials(a.deal, channel, seat.part), m);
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
      m.merge<true>(load_moments(d, in_partials(d, seat.tad, part)));
    }
    m = merge_team<true>(d, seat, m);
  }
  if (!seat.live || seat.lane != 0) return;
  const auto step = step_at(op, seat.tad);
  if (d.parts > 1) store_moments(d, in_output(d, step.at[0]), m);
  else m = load_moments(d, in_output(d, step.at[0]));
  u64 out = step.at[0][OUT];
  ROLLED for (u32 rest = a.stats; rest; rest &= rest - 1, out += a.stat_stride) {
    put(op.type[OUT], out, to_float(statistic(m, rest & -rest, a), op.type[OUT].dtype()));
  }
}

// The host counts on these numbers of blocks to fill the chip in one wave.
#define LEAN_AND_FULL(name, blocks, ...)           \
  KERNEL(name, blocks, reduce<__VA_ARGS__, false>) \
  KERNEL(name##_full, blocks - 1, reduce<__VA_ARGS__, true>)

LEAN_AND_FULL(summarize_any, 3, Element, false)
LEAN_AND_FULL(summarize_rows_16, 3, Floats<2>, false)
LEAN_AND_FULL(summarize_rows_32, 3, Floats<4>, false)
LEAN_AND_FULL(summarize_rows_64, 3, Floats<8>, false)
LEAN_AND_FULL(summarize_columns_16, 2, Floats<2, 4>, true)
LEAN_AND_FULL(summarize_columns_32, 2, Floats<4>, true)
LEAN_AND_FULL(summarize_columns_64, 2, Floats<8>, true)
KERNEL(summarize_bytes_1, 3, reduce_bytes<1>)
KERNEL(summarize_bytes_3, 3, reduce_bytes<3>)
KERNEL(summarize_bytes_4, 3, reduce_bytes<4>)
KERNEL(summarize_finish, 3, finish)
