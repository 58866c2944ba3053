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

double root(double x) {
  if (!isFinite(x) || x == 0.0lf) return x;
  precise double s = sqrt(x), slope = 0.5lf / s;
  s = fma(fma(-s, s, x), slope, s);
  s = fma(fma(-s, s, x), slope, s);
  return s;
}
