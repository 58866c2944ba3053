{{template "prelude.glsl" .}}
{{template "value.glsl"}}
{{template "double.glsl"}}
{{template "moments.glsl"}}

// Merges each TAD's parts into its total, and writes what is known of it so far as planes: the
// count, the moments in the order of device.Planes, and the statistics that were asked for. Out
// counts the TADs of a batch.

#define CONTINUES (MORE_PARAMS.y != 0u)  // the total holds earlier parts
#define STATS (MORE_PARAMS.z & 0xffu)
#define ADJUSTED (MORE_PARAMS.z > 0xffu)
#define DDOF packUint2x32(given(Z))

layout(std430, binding = Y) writeonly buffer Planes { uint64_t planes[]; };

// settled puts the range back as float64s, and gives a NaN or an infinity its effect on the rest.
Moments settled(Moments m) {
  uint64_t above = keyOf(INFINITY_BITS), below = keyOf(INFINITY_BITS | TOP_BIT);
  bool high = m.most >= above, low = m.least <= below, unordered = m.most > above || m.least < below;
  if (high || low) {
    setSpreadOut(m, fromBits(unordered || high == low ? NAN_BITS : high ? INFINITY_BITS : INFINITY_BITS | TOP_BIT));
    m.m2 = m.m3;
  }
  m.least = m.n == 0ul ? 0ul : unordered ? NAN_BITS : fromKey(m.least);
  m.most = m.n == 0ul ? 0ul : unordered ? NAN_BITS : fromKey(m.most);
  return m;
}

// statistic mirrors device.Moments.Statistic.
uint64_t statistic(Moments m, uint stat) {
  if (m.n == 0ul) return NAN_BITS;
  if ((stat & (MEAN | MIN | MAX)) != 0u) return stat == MEAN ? bitsOf(m.mean) : stat == MIN ? m.least : m.most;
  bool isSpread = (stat & (VARIANCE | STD)) != 0u;
  uint64_t lost = isSpread ? DDOF : 0ul;
  if (m.n <= lost) return NAN_BITS;
  if (!isFinite(m.m2)) return isSpread ? bitsOf(m.m2) : NAN_BITS;
  double n = double(m.n - lost), variance = quotient(m.m2, n), std = root(variance);
  if (isSpread) return bitsOf(stat == STD ? std : variance);

  bool skews = stat == SKEWNESS;
  if (variance == 0.0lf || (ADJUSTED && m.n < (skews ? 3ul : 4ul))) return NAN_BITS;
  double form = quotient(skews ? m.m3 : m.m4, n * variance * (skews ? std : variance)) - (skews ? 0.0lf : 3.0lf);
  if (!ADJUSTED) return bitsOf(form);
  double above = skews ? form * root(n * (n - 1.0lf)) : ((n + 1.0lf) * form + 6.0lf) * (n - 1.0lf);
  return bitsOf(quotient(above, (n - 2.0lf) * (skews ? 1.0lf : n - 3.0lf)));
}

void main() {
  Seat seat = mySeat(1u);
  uint tad = given(OUT).x + (START + locate(seat.tad, RANK, KEPT_RANK))[OUT];
  Moments m = noMoments();
  if (CONTINUES && seat.live && seat.lane == 0u) m = moments[MAX_PARTIALS + tad];
  for (uint part = seat.lane; seat.live && part < PARTS; part += LANES) m = merge(m, moments[part * TADS + seat.tad]);
  m = mergeTeam(seat, m);
  if (!seat.live || seat.lane != 0u) return;
  moments[MAX_PARTIALS + tad] = m;

  m = settled(m);
  uint64_t kept[] = uint64_t[](m.n, bitsOf(m.mean), bitsOf(m.low), bitsOf(m.m2), m.least, m.most, bitsOf(m.m3), bitsOf(m.m4));
  for (int i = 0; i < kept.length(); i++) planes[uint(i) * MAX_TADS + tad] = kept[i];
  uint plane = uint(kept.length());
  for (uint rest = STATS; rest != 0u; rest &= rest - 1u) planes[plane++ * MAX_TADS + tad] = statistic(m, 1u << findLSB(rest));
}
