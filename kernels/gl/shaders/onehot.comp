{{template "prelude.glsl" .}}
{{template "load.glsl"}}
{{template "store.glsl"}}
{{template "value.glsl"}}

// A step is one element of the output. Y counts the classes.

#define ON PARAMS.xy
#define OFF PARAMS.zw
#define WRAP packUint2x32(MORE_PARAMS.xy)  // the depth if negative indices wrap, and otherwise 0

// classOf returns the class that an index names. For none, it is past any depth.
uint64_t classOf(uvec2 index) {
  if (DTYPES[X] == INT64) return packUint2x32(index) + (int(index.y) < 0 ? WRAP : 0ul);
  Value v = valueOf(X, index);
  uint64_t whole = truncated(v);
  return !v.negative || whole == 0ul ? whole : whole <= WRAP ? WRAP - whole : ~0ul;
}

void main() {
  Steps s;
  if (!mySteps(s)) return;
  Quad q = load(X, s.at[X]);
  for (int k = 0; k < 4; k++) {
    uvec2 e = classOf(element(q, k)) == packUint2x32(given(Y)) + uint64_t(s.at[Y][k]) ? ON : OFF;
    q.low[k] = e.x, q.high[k] = e.y;
  }
  store(s, q);
}
