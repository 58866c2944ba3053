// Moments, and the running sums that make them.
#pragma once
#include "op.cuh"

INLINE double infinity() { return __longlong_as_double(0x7ff0000000000000); }
INLINE double not_a_number() { return __longlong_as_double(0x7ff8000000000000); }

// Moments mirror device.Moments, which documents them. The planes are in the order of the output.
struct Moments {
  u64 n;
  double mean, low, m2, least, most, m3, m4;

  // set_mean makes the mean a + b, with what rounding loses in low.
  INLINE void set_mean(double a, double b) {
    mean = a + b;
    const double from_b = mean - a;
    low = (a - (mean - from_b)) + (b - from_b);
  }

  // set_unbounded is for a mean that is not finite, or values too far apart to square.
  INLINE void set_unbounded(double rough_mean) {
    mean = rough_mean, low = 0;
    m2 = infinity() + (mean - mean), m3 = m4 = not_a_number();
  }

  // Only a Full merge keeps the range and the higher moments.
  template <bool Full>
  INLINE void merge(const Moments& b) {
    if (b.n == 0) return;
    if (n == 0) {
      *this = b;
      return;
    }
    const double total = double(n + b.n), wa = double(n) / total, wb = double(b.n) / total;
    n += b.n;
    if constexpr (Full) {
      const bool ordered = least == least && b.least == b.least;
      least = ordered ? min(least, b.least) : not_a_number();
      most = ordered ? max(most, b.most) : not_a_number();
    }

    const double d = (b.mean - mean) + (b.low - low);
    if (!isfinite(d)) return set_unbounded(mean * wa + b.mean * wb);
    const double between = d * d * total * wa * wb;
    if constexpr (Full) {
      m4 += b.m4 + between * d * d * (wa * wa - wa * wb + wb * wb) + 6 * d * d * (wa * wa * b.m2 + wb * wb * m2) + 4 * d * (wa * b.m3 - wb * m3);
      m3 += b.m3 + between * d * (wa - wb) + 3 * d * (wa * b.m2 - wb * m2);
    }
    m2 += b.m2 + between;
    set_mean(mean, low + d * wb);
  }
};

// Sums are one thread's sums of the powers of x - shift. The shift starts as the first value, so
// constant data sums to exactly 0, and moves to the mean now and then, so little cancels at the end.
//
// Real is float if that holds the values. Full sums add the range and the third and fourth powers,
// and leave NaNs out. The others go by the caller's count of the values, `seen`.
template <class Real, bool Full>
struct Sums {
  static constexpr bool CAN_OVERFLOW = sizeof(Real) == 8;

  double shift = 0, s1 = 0, s2 = 0, s3 = 0, s4 = 0;
  double shrunk = 0;  // the sum of x / 2^64, which is finite if every x is
  Real least = infinity(), most = -infinity();
  u32 numbers = 0;

  INLINE void start(bool is_first, Real x) {
    if (!Full && is_first && isfinite(x)) shift = x;
  }

  INLINE void add(Real x) {
    if constexpr (Full) {
      if (x != x) return;
      if (numbers++ == 0) shift = x;
      least = min(least, x), most = max(most, x);
    }
    const double d = double(x) - shift;
    s1 += d;
    s2 = fma(d, d, s2);
    if constexpr (Full) s3 = fma(d * d, d, s3), s4 = fma(d * d, d * d, s4);
    if constexpr (CAN_OVERFLOW) shrunk = fma(x, 0x1p-64, shrunk);
  }

  INLINE void recentre(u64 seen) {
    const double n = Full ? numbers : seen;
    if (n == 0 || !isfinite(s2)) return;
    const double centre = shift + s1 / n;
    move(centre - shift, n);
    shift = centre;
  }

  INLINE Moments moments(u64 seen, bool skip_nan) {
    Moments m{Full && skip_nan ? numbers : seen};
    if (m.n == 0) return m;
    if (Full && m.n != numbers) {
      m.set_unbounded(m.least = m.most = not_a_number());
      return m;
    }
    const double n = m.n;
    if constexpr (Full) m.least = least, m.most = most;
    if (!isfinite(s2)) {
      m.set_unbounded(CAN_OVERFLOW ? shrunk / n * 0x1p64 : Full ? m.least + m.most : s1);
      return m;
    }
    const double d = s1 / n;
    m.set_mean(shift, d);
    move(d, n);
    m.m2 = max(s2, 0.0), m.m3 = s3, m.m4 = s4;
    return m;
  }

 private:
  // move restates the sums for a shift that is d higher.
  INLINE void move(double d, double n) {
    const double moved = fma(-n, d, s1);
    if constexpr (Full) {
      s4 -= d * (4 * s3 - d * (6 * s2 - d * (3 * s1 + moved)));
      s3 -= d * (3 * s2 - d * (2 * s1 + moved));
    }
    s2 -= d * s1 + d * moved;
    s1 = moved;
  }
};
