{{template "prelude.glsl" .}}
{{template "load.glsl"}}
{{template "store.glsl"}}
{{template "value.glsl"}}
{{template "comparison.glsl"}}

// A step is one byte of the output, and an invocation takes one step, so that a group's loads lie
// close together. The bytes are gathered into words in shared memory.

#define BIG_ORDER (OPTIONS.y != 0u)
#define FIRST_BIT OPTIONS.z  // those before it have been set by an earlier dispatch
#define BITS OPTIONS.w
#define X_STRIDE PARAMS.x
#define Y_STRIDE PARAMS.y

shared uint bytes[THREADS];

uint ordered(uint bits) { return BIG_ORDER ? bitfieldReverse(bits) >> 24 : bits; }

void main() {
  uint index = gl_GlobalInvocationID.x, me = gl_LocalInvocationIndex, bits = 0u;
  uvec4 at = START + locate(min(index, STEPS - 1u), 0u, RANK);
  for (uint first = 0u; first < BITS; first += 4u) {
    uvec4 j = min(first + uvec4(0, 1, 2, 3), BITS - 1u);
    uvec4 answers = holds(at[X] + j * X_STRIDE, at[Y] + j * Y_STRIDE) << j;
    bits |= answers.x | answers.y | answers.z | answers.w;
  }
  bits = ordered(bits << FIRST_BIT);
  bytes[me] = bits;
  synchronize();

  if (FORMS[OUT] == FORWARD && FIRST_BIT == 0u && (index | 3u) < STEPS) {
    if (me % 4u == 0u) outWords[at[OUT] / 4u] = bits | bytes[me + 1u] << 8 | bytes[me + 2u] << 16 | bytes[me + 3u] << 24;
  } else if (index < STEPS) {
    storeBits(at[OUT], bits, ordered((0xffu << FIRST_BIT) & 0xffu));
  }
}
