{{template "prelude.glsl" .}}
{{template "load.glsl"}}
{{template "store.glsl"}}
{{template "value.glsl"}}
{{template "double.glsl"}}

// Ordinary numbers take a few float32 instructions where that is precise enough. All others take
// float64 with the exponents kept apart, so that nothing overflows or is flushed on the way.

#define FLOAT32_WILL_DO (OPTIONS.x != 0u)

// ordinary rounds an element to float32, and reports whether it is 0 or between 2^-40 and 2^40.
bool ordinary(int operand, uvec2 e, out float f) {
  uint dtype = DTYPES[operand];
  if (dtype == UINT8) {
    f = float(e.x);
    return true;
  }
  if (dtype == FLOAT64) {
    uint magnitude = e.y & 0x7fffffffu, narrowed = ((magnitude - (896u << 20)) << 3 | e.x >> 29) + ((e.x >> 28) & 1u);
    bool isZero = (magnitude | e.x) == 0u;
    f = uintBitsToFloat((e.y & 0x80000000u) | (isZero ? 0u : narrowed));
    return isZero || (magnitude >> 20) - (1023u - 40u) < 80u;
  }
  if (dtype == FLOAT32) {
    f = uintBitsToFloat(e.x);
    return (e.x << 1) == 0u || ((e.x >> 23) & 0xffu) - (127u - 40u) < 80u;
  }
  Value v = valueOf(operand, e);
  f = uintBitsToFloat(toFloat(v, FLOAT32, 4u).x);
  return v.exponent == ZERO || abs(v.exponent) < 40;
}

// relative returns v / 2^power, for a power that is at least v's exponent.
double relative(Value v, int power) {
  v.exponent -= v.exponent == ZERO ? 0 : power;
  return packDouble2x32(toFloat(v, FLOAT64, 8u));
}

Value standardized(Value x, Value mean, Value std) {
  if (std.exponent == ZERO) std = Value(false, 0, TOP_BIT);
  int power = max(x.exponent, mean.exponent);
  if (power >= INFINITE || std.exponent >= INFINITE) {
    bool cancels = x.exponent == INFINITE && mean.exponent == INFINITE && x.negative == mean.negative;
    if (cancels || max(power, std.exponent) == NOT_A_NUMBER || power == std.exponent) return Value(false, NOT_A_NUMBER, TOP_BIT);
    if (power == INFINITE) return Value((x.exponent == INFINITE ? x.negative : !mean.negative) != std.negative, INFINITE, TOP_BIT);
  }
  precise double difference = relative(x, power) - relative(mean, power);
  Value result = decode(unpackDouble2x32(quotient(difference, relative(std, std.exponent))), FLOAT64, 8u);
  result.exponent = result.exponent == ZERO || std.exponent == INFINITE ? ZERO : result.exponent + power - std.exponent;
  return result;
}

uvec2 standardize(uvec2 x, uvec2 mean, uvec2 std) {
  float a, b, c;
  Value result;
  if (FLOAT32_WILL_DO && all(bvec3(ordinary(X, x, a), ordinary(Y, mean, b), ordinary(Z, std, c)))) {
    precise float f = (a - b) / (c == 0.0 ? 1.0 : c);
    if (DTYPES[OUT] == FLOAT32) return uvec2(floatBitsToUint(f), 0);
    result = decode(uvec2(floatBitsToUint(f), 0), FLOAT32, 4u);
  } else {
    result = standardized(valueOf(X, x), valueOf(Y, mean), valueOf(Z, std));
  }
  return toFloat(result, DTYPES[OUT], SIZES[OUT]);
}

void main() {
  Steps s;
  if (!mySteps(s)) return;
  Quad q = load(X, s.at[X]), means = load(Y, s.at[Y]), stds = load(Z, s.at[Z]);
  for (int k = 0; k < 4; k++) {
    uvec2 e = standardize(element(q, k), element(means, k), element(stds, k));
    q.low[k] = e.x, q.high[k] = e.y;
  }
  store(s, q);
}
