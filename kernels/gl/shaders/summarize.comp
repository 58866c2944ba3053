{{template "prelude.glsl" .}}
{{template "load.glsl"}}
{{template "value.glsl"}}
{{template "double.glsl"}}
{{template "moments.glsl"}}

// The pass over the data, which reduces parts of TADs to moments. The loop's steps are a TAD's
// elements. An invocation takes so few that summing about the first of them loses little.

#define DEPTH OPTIONS.y
#define SKIP_NAN (OPTIONS.z != 0u)
#define FIRST_PART MORE_PARAMS.y
#define SHARE MORE_PARAMS.z  // the quads that a lane takes

double widen(uvec2 e) {
  uint dtype = DTYPES[X];
  if (dtype == FLOAT64) return packDouble2x32(e);
  if (dtype >= UINT8 && dtype <= UINT32) return double(e.x);
  if (dtype == FLOAT32 && (((e.x >> 23) & 0xffu) - 1u < 254u || e.x == 0u)) return double(uintBitsToFloat(e.x));
  return packDouble2x32(toFloat(valueOf(X, e), FLOAT64, 8u));
}

// Sums are those of the powers of x - shift. The shift is the first value, so constant data gives 0.
struct Sums {
  uint n;
  uint64_t least, most;
  double shift, s1, s2, s3, s4;
  double shrunk;  // the sum of x / 2^16, which cannot overflow
};

void add(inout Sums s, double x) {
  bool finite = isFinite(x);
  if (SKIP_NAN && !finite && (bitsOf(x) & ~TOP_BIT) != INFINITY_BITS) return;
  if (DEPTH >= RANGE_PLANES || !finite) {
    uint64_t key = keyOf(bitsOf(x));
    s.least = min(s.least, key), s.most = max(s.most, key);
  }
  if (s.n++ == 0u) s.shift = x;
  precise double d = x - s.shift, s1 = s.s1 + d, s2 = fma(d, d, s.s2);
  s.s1 = s1, s.s2 = s2;
  if (DEPTH == ALL_PLANES) s.s3 = fma(d * d, d, s.s3), s.s4 = fma(d * d, d * d, s.s4);
  if (DTYPES[X] == FLOAT64) s.shrunk = fma(x, 1.0lf / 65536.0lf, s.shrunk);
}

Moments centred(Sums s) {
  Moments m = noMoments();
  if (s.n == 0u) return m;
  m.n = uint64_t(s.n), m.least = s.least, m.most = s.most;
  precise double d = quotient(s.s1, double(s.n)), m2 = s.s2 - d * s.s1;
  setMean(m, s.shift, d);
  m.m2 = max(m2, 0.0lf);
  m.m3 = s.s3 - d * (3.0lf * s.s2 - 2.0lf * d * s.s1);
  m.m4 = s.s4 - d * (4.0lf * s.s3 - d * (6.0lf * s.s2 - 3.0lf * d * s.s1));
  if (!isFinite(s.s2)) setSpreadOut(m, s.shrunk * (65536.0lf / double(s.n)));
  return m;
}

void main() {
  Seat seat = mySeat(PARTS);
  uvec4 origin = START + locate(seat.tad, RANK, KEPT_RANK);
  uint begin = (FIRST_PART + seat.part) * SHARE * LANES;
  uint end = seat.live ? min(begin + SHARE * LANES, (STEPS + 3u) / 4u) : 0u;
  Sums sums = Sums(0u, ~0ul, 0ul, 0.0lf, 0.0lf, 0.0lf, 0.0lf, 0.0lf, 0.0lf);
  for (uint quad = begin + seat.lane; quad < end; quad += LANES) {
    Steps s = stepsFrom(4u * quad, origin);
    Quad q = load(X, s.at[X]);
    for (int k = 0; k < 4; k++) {
      if (s.live[k]) add(sums, widen(element(q, k)));
    }
  }
  Moments m = mergeTeam(seat, centred(sums));
  if (seat.live && seat.lane == 0u) moments[seat.part * TADS + seat.tad] = m;
}
