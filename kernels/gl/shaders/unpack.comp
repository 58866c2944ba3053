{{template "prelude.glsl" .}}
{{template "load.glsl"}}
{{template "store.glsl"}}

// A step is one bit. Y counts the bits of a byte.

#define BIG_ORDER (OPTIONS.x != 0u)

void main() {
  Steps s;
  if (!mySteps(s)) return;
  uvec4 bit = given(Y).x + s.at[Y];
  store(s, Quad((load(X, s.at[X]).low >> (BIG_ORDER ? 7u - bit : bit)) & 1u, uvec4(0)));
}
