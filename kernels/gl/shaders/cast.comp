{{template "prelude.glsl" .}}
{{template "load.glsl"}}
{{template "store.glsl"}}
{{template "value.glsl"}}

void main() {
  Steps s;
  if (!mySteps(s)) return;
  Quad q = load(X, s.at[X]);
  for (int k = 0; k < 4; k++) {
    Value v = valueOf(X, element(q, k));
    uvec2 e = isFloat(DTYPES[OUT]) ? toFloat(v, DTYPES[OUT], SIZES[OUT]) : toInteger(v, DTYPES[OUT], SIZES[OUT]);
    q.low[k] = e.x, q.high[k] = e.y;
  }
  store(s, q);
}
