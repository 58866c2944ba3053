{{template "prelude.glsl" .}}
{{template "load.glsl"}}
{{template "store.glsl"}}

// A step is one element of the output. Z counts along the sequence, and X stays at the start of a
// window onto it. An element that comes from outside the window is left to another dispatch.

#define WINDOW_START packUint2x32(PARAMS.xy)
#define WINDOW_LENGTH PARAMS.z
#define X_STRIDE PARAMS.w

void main() {
  Steps s;
  if (!mySteps(s)) return;
  Quad lengths = load(Y, s.at[Y]);
  uvec4 from;
  for (int k = 0; k < 4; k++) {
    uint64_t n = packUint2x32(element(lengths, k)), j = packUint2x32(given(Z)) + uint64_t(s.at[Z][k]);
    uint64_t source = (j < n ? n - 1ul - j : j) - WINDOW_START;
    bool inside = source < uint64_t(WINDOW_LENGTH);
    s.live[k] = s.live[k] && inside;
    from[k] = s.at[X][k] + (inside ? uint(source) : 0u) * X_STRIDE;
  }
  if (any(s.live)) store(s, load(X, from));
}
