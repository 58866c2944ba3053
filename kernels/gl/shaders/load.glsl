// Reading the inputs. Each is seen both as words and as vectors of four.

layout(std430, binding = X) readonly buffer XWords { uint xWords[]; };
layout(std430, binding = Y) readonly buffer YWords { uint yWords[]; };
layout(std430, binding = Z) readonly buffer ZWords { uint zWords[]; };
layout(std430, binding = X) readonly buffer XVectors { uvec4 xVectors[]; };
layout(std430, binding = Y) readonly buffer YVectors { uvec4 yVectors[]; };
layout(std430, binding = Z) readonly buffer ZVectors { uvec4 zVectors[]; };

uint word(int operand, uint i) { return operand == X ? xWords[i] : operand == Y ? yWords[i] : zWords[i]; }

uvec4 vector(int operand, uint i) { return operand == X ? xVectors[i] : operand == Y ? yVectors[i] : zVectors[i]; }

uvec2 loadElement(int operand, uint at) {
  uint size = SIZES[operand], offset = at * size;
  uvec2 e = uvec2((word(operand, offset / 4u) >> 8u * (offset % 4u)) & (~0u >> (32u - 8u * min(size, 4u))), 0);
  if (size == 8u) e.y = word(operand, offset / 4u + 1u);
  return e;
}

// loadRun reads the four elements from a multiple of four on.
Quad loadRun(int operand, uint at) {
  uint size = SIZES[operand];
  if (size < 4u) {
    uint a = word(operand, at / 4u * size);
    if (size == 1u) return Quad((uvec4(a) >> uvec4(0, 8, 16, 24)) & 0xffu, uvec4(0));
    uint b = word(operand, at / 2u + 1u);
    return Quad((uvec4(a, a, b, b) >> uvec4(0, 16, 0, 16)) & 0xffffu, uvec4(0));
  }
  uvec4 a = vector(operand, at / 4u * (size / 4u));
  if (size == 4u) return Quad(a, uvec4(0));
  uvec4 b = vector(operand, at / 2u + 1u);
  return Quad(uvec4(a.xz, b.xz), uvec4(a.yw, b.yw));
}

Quad load(int operand, uvec4 at) {
  uint form = FORMS[operand];
  if (form == IMMEDIATE) return repeated(given(operand));
  if (form == FORWARD || form == BACKWARD) {
    Quad q = loadRun(operand, at.x & ~3u);
    return form == FORWARD ? q : Quad(q.low.wzyx, q.high.wzyx);
  }
  uvec2 first = loadElement(operand, at.x);
  if (form == SAME) return repeated(first);
  return quadOf(first, loadElement(operand, at.y), loadElement(operand, at.z), loadElement(operand, at.w));
}
