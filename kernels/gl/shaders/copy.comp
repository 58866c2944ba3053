{{template "prelude.glsl" .}}
{{template "load.glsl"}}
{{template "store.glsl"}}

// A copy within one dtype. It needs nothing that a driver may lack.
void main() {
  Steps s;
  if (mySteps(s)) store(s, load(X, s.at[X]));
}
