#include "go_asm.h"
#include "textflag.h"

// UNIT applies a macro to the four lines at p: gap apart, with gap3 three times that. Each comes
// with the register that holds its part of the fill.
#define UNIT(LINE, p, gap, gap3) \
	LINE((p), V0); LINE((p)(gap*1), V1); LINE((p)(gap*2), V2); LINE((p)(gap3*1), V3)

// MOVE takes src in AX, dst in BX, the fill in R14, prefetch in R12 and streaming in R13. DX is the
// error term of Bresenham's line: a read is due while it is not negative.
#define MOVE(LOAD, STORE, STREAM) \
	MOVQ  walk_at(AX), SI; \
	MOVQ  walk_gap(AX), R8; \
	LEAQ  (R8)(R8*2), R9; \
	MOVQ  walk_at(BX), DI; \
	MOVQ  walk_gap(BX), R10; \
	LEAQ  (R10)(R10*2), R11; \
	MOVQ  walk_units(AX), CX; \
	LEAQ  -1(CX), DX; \
	ADDQ  walk_units(BX), CX; \
	VMOVUPS (R14), V0; \
	VMOVUPS 64(R14), V1; \
	VMOVUPS 128(R14), V2; \
	VMOVUPS 192(R14), V3; \
next: \
	TESTQ DX, DX; \
	JS    write; \
	TESTQ R12, R12; \
	JZ    read; \
	LEAQ  (SI)(R12*1), R14; \
	UNIT(PREFETCH, R14, R8, R9); \
read: \
	UNIT(LOAD, SI, R8, R9); \
	ADDQ  walk_step(AX), SI; \
	SUBQ  walk_units(BX), DX; \
	DECQ  CX; \
	JNZ   next; \
	JMP   done; \
write: \
	TESTQ R13, R13; \
	JZ    cached; \
	UNIT(STREAM, DI, R10, R11); \
	JMP   written; \
cached: \
	UNIT(STORE, DI, R10, R11); \
written: \
	ADDQ  walk_step(BX), DI; \
	ADDQ  walk_units(AX), DX; \
	DECQ  CX; \
	JNZ   next; \
done: \
	SFENCE; \
	VZEROUPPER

#define PREFETCH(at, v) PREFETCHT0 at

#define LOAD256(at, v) VMOVDQA at, Y4; VMOVDQA 32 at, Y5
#define STORE256(at, v) VMOVDQA v, at; VMOVDQA v, 32 at
#define STREAM256(at, v) VMOVNTDQ v, at; VMOVNTDQ v, 32 at

#define LOAD512(at, v) VMOVDQA64 at, Z4
#define STORE512(at, v) VMOVDQA64 v, at
#define STREAM512(at, v) VMOVNTDQ v, at

#define V0 Y0
#define V1 Y1
#define V2 Y2
#define V3 Y3

// func moveAVX2(src, dst *walk, f *fill, prefetch int, streaming bool)
TEXT ·moveAVX2(SB), NOSPLIT, $0-33
	MOVQ    src+0(FP), AX
	MOVQ    dst+8(FP), BX
	MOVQ    f+16(FP), R14
	MOVQ    prefetch+24(FP), R12
	MOVBQZX streaming+32(FP), R13
	MOVE(LOAD256, STORE256, STREAM256)
	RET

#undef V0
#undef V1
#undef V2
#undef V3
#define V0 Z0
#define V1 Z1
#define V2 Z2
#define V3 Z3

// func moveAVX512(src, dst *walk, f *fill, prefetch int, streaming bool)
TEXT ·moveAVX512(SB), NOSPLIT, $0-33
	MOVQ    src+0(FP), AX
	MOVQ    dst+8(FP), BX
	MOVQ    f+16(FP), R14
	MOVQ    prefetch+24(FP), R12
	MOVBQZX streaming+32(FP), R13
	MOVE(LOAD512, STORE512, STREAM512)
	RET
