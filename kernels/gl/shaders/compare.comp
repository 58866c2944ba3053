{{template "prelude.glsl" .}}
{{template "load.glsl"}}
{{template "store.glsl"}}
{{template "value.glsl"}}
{{template "comparison.glsl"}}

void main() {
  Steps s;
  if (mySteps(s)) store(s, Quad(holds(s.at[X], s.at[Y]), uvec4(0)));
}
