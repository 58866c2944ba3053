// Arithmetic in float64 that does not depend on how well the driver divides or takes roots.

uint64_t bitsOf(double x) { return packUint2x32(unpackDouble2x32(x)); }

double fromBits(uint64_t bits) { return packDouble2x32(unpackUint2x32(bits)); }

bool isFinite(double x) { return (unpackDouble2x32(x).y & 0x7ff00000u) != 0x7ff00000u; }

// quotient needs a normal b. OpenGL promises only float32's accuracy of a division, so it is refined.
double quotient(double a, double b) {
  precise double r = 1.0lf / b;
  r = fma(fma(-b, r, 1.0lf), r, r);
  r = fma(fma(-b, r, 1.0lf), r, r);
  precise double q = a * r, better = fma(fma(-q, b, a), r, q);
  return isFinite(better) ? better : q;
}

// root scales a small x up, since Mesa's sqrt on a GPU takes a subnormal for 0.
double root(double x) {
  const double SCALE = 4294967296.0lf;
  bool isSmall = x < 1.0lf;
  precise double y = isSmall ? x * (SCALE * SCALE) : x;
  if (!isFinite(y) || y == 0.0lf) return y;
  precise double s = sqrt(y), slope = 0.5lf / s;
  s = fma(fma(-s, s, y), slope, s);
  s = fma(fma(-s, s, y), slope, s);
  return isSmall ? s * (1.0lf / SCALE) : s;
}
