// The comparison that compare and bitpack share.

#define OUTCOMES OPTIONS.x  // a bit for each outcome that makes the predicate true

const uint LESS = 0u, EQUAL = 1u, GREATER = 2u, UNORDERED = 3u;

// key returns two words that order as an element of X's dtype does, unless that is a NaN.
uvec2 key(uvec2 e, out bool isNaN) {
  const uint SIGN = 0x80000000u;
  uint dtype = DTYPES[X], size = SIZES[X];
  isNaN = false;
  if (dtype == BOOL) return uvec2(0, min(e.x, 1u));
  if (size < 8u) e = uvec2(0, e.x << (32u - 8u * size));
  if (!isFloat(dtype)) return uvec2(e.x, isSigned(dtype) ? e.y ^ SIGN : e.y);
  uint infinity = dtype == FLOAT16 ? 0x7c000000u : dtype == FLOAT64 ? 0x7ff00000u : 0x7f800000u;
  uint magnitude = (e.y & ~SIGN) | min(e.x, 1u);
  isNaN = magnitude > infinity;
  if (e.y < SIGN || magnitude == 0u) return uvec2(e.x, e.y | SIGN);
  return uvec2(size < 8u ? 0u : ~e.x, ~e.y);
}

uint orderAlike(uvec2 x, uvec2 y) {
  bool xIsNaN, yIsNaN;
  uvec2 a = key(x, xIsNaN), b = key(y, yIsNaN);
  if (xIsNaN || yIsNaN) return UNORDERED;
  return a == b ? EQUAL : (a.y != b.y ? a.y < b.y : a.x < b.x) ? LESS : GREATER;
}

uint orderValues(Value x, Value y) {
  if (max(x.exponent, y.exponent) == NOT_A_NUMBER) return UNORDERED;
  if (x.negative != y.negative) return max(x.exponent, y.exponent) == ZERO ? EQUAL : x.negative ? LESS : GREATER;
  if (x.exponent == y.exponent && x.digits == y.digits) return EQUAL;
  bool smaller = x.exponent != y.exponent ? x.exponent < y.exponent : x.digits < y.digits;
  return smaller != x.negative ? LESS : GREATER;
}

// holds returns 1 where the predicate is true of X and Y, and 0 elsewhere.
uvec4 holds(uvec4 xAt, uvec4 yAt) {
  Quad x = load(X, xAt), y = load(Y, yAt);
  uvec4 outcome;
  for (int k = 0; k < 4; k++) {
    uvec2 a = element(x, k), b = element(y, k);
    outcome[k] = DTYPES[X] == DTYPES[Y] ? orderAlike(a, b) : orderValues(valueOf(X, a), valueOf(Y, b));
  }
  return (uvec4(OUTCOMES) >> outcome) & 1u;
}
