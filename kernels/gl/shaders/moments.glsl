// Moments, and how a group's invocations share TADs and merge what they find.

#define KEPT_RANK OPTIONS.x  // the axes that pick a TAD follow those that run through it
#define TADS PARAMS.x
#define PARTS PARAMS.y       // of each TAD
#define TEAMS PARAMS.z       // in a group; each has one part of one TAD
#define LANES PARAMS.w       // in a team; a power of two
#define WOVEN (MORE_PARAMS.x != 0u)  // neighbouring invocations are in neighbouring teams

// These mirror device.Moments, but the range is held as keys. The keys alone tell of a NaN or an
// infinity among the values, and the rest then means nothing.
struct Moments {
  uint64_t n, least, most;
  double mean, low, m2, m3, m4;
};

// The partial moments of one dispatch come first, then the totals of a batch of TADs.
layout(std430, binding = OUT) buffer Scratch { Moments moments[]; };

const uint64_t INFINITY_BITS = 0x7ff0000000000000ul, NAN_BITS = 0x7ff8000000000000ul;

// Keys order as float64s do, with NaNs beyond the infinities.
uint64_t keyOf(uint64_t bits) { return bits >= TOP_BIT ? ~bits : bits | TOP_BIT; }

uint64_t fromKey(uint64_t key) { return key >= TOP_BIT ? key ^ TOP_BIT : ~key; }

Moments noMoments() { return Moments(0ul, ~0ul, 0ul, 0.0lf, 0.0lf, 0.0lf, 0.0lf, 0.0lf); }

// setMean makes the mean a + b, with what rounding loses in low. Adding 0 could flush a subnormal.
void setMean(inout Moments m, double a, double b) {
  precise double sum = a + b, fromB = sum - a, lost = (a - (sum - fromB)) + (b - fromB);
  m.mean = b == 0.0lf ? a : sum;
  m.low = b == 0.0lf ? 0.0lf : lost;
}

// setSpreadOut is for finite values that are too far apart to square.
void setSpreadOut(inout Moments m, double mean) {
  m.mean = mean, m.low = 0.0lf;
  m.m2 = fromBits(INFINITY_BITS), m.m3 = m.m4 = fromBits(NAN_BITS);
}

Moments merge(Moments a, Moments b) {
  if (a.n == 0ul || b.n == 0ul) return a.n == 0ul ? b : a;
  Moments m = a;
  m.n += b.n, m.least = min(a.least, b.least), m.most = max(a.most, b.most);
  double n = double(m.n), share = quotient(1.0lf, n), wa = double(a.n) * share, wb = double(b.n) * share;
  precise double d = (b.mean - a.mean) + (b.low - a.low), dd = d * d, between = dd * n * wa * wb;
  precise double m2 = a.m2 + b.m2 + between, step = a.low + d * wb;
  m.m2 = m2;
  m.m3 += b.m3 + between * d * (wa - wb) + 3.0lf * d * (wa * b.m2 - wb * a.m2);
  m.m4 += b.m4 + between * dd * (wa * wa - wa * wb + wb * wb) + 6.0lf * dd * (wa * wa * b.m2 + wb * wb * a.m2) +
          4.0lf * d * (wa * b.m3 - wb * a.m3);
  setMean(m, a.mean, step);
  if (!isFinite(m2)) setSpreadOut(m, a.mean * wa + b.mean * wb);
  return m;
}

struct Seat {
  uint lane, tad, part;
  bool live;
};

Seat mySeat(uint parts) {
  uint me = gl_LocalInvocationIndex, team = gl_WorkGroupID.x * TEAMS + (WOVEN ? me % TEAMS : me / LANES);
  return Seat(WOVEN ? me / TEAMS : me % LANES, team % TADS, team / TADS, me < TEAMS * LANES && team / TADS < parts);
}

shared Moments pooled[THREADS];

// mergeTeam returns the team's moments to its first lane, in a fixed order. All of a group call it.
Moments mergeTeam(Seat seat, Moments mine) {
  uint me = gl_LocalInvocationIndex;
  for (uint reach = LANES / 2u; reach > 0u; reach /= 2u) {
    if (seat.lane >= reach && seat.lane < 2u * reach) pooled[me] = mine;
    synchronize();
    if (seat.live && seat.lane < reach) mine = merge(mine, pooled[me + reach * (WOVEN ? TEAMS : 1u)]);
  }
  return mine;
}
