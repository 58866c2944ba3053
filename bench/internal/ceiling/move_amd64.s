#include "go_asm.h"
#include "textflag.h"

// UNIT applies a macro to the four lines at p: gap apart, with gap3 three times that.
#define UNIT(LINE, p, gap, gap3) \
	LINE((p)); LINE((p)(gap*1)); LINE((p)(gap*2)); LINE((p)(gap3*1))

// MOVE takes src in AX, dst in BX, prefetch in R12 and streaming in R13. DX is the error term of
// Bresenham's line: a read is due while it is not negative.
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
	VPXOR X0, X0, X0; \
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

#define PREFETCH(at) PREFETCHT0 at

#define LOAD256(at) VMOVDQA at, Y1; VMOVDQA 32 at, Y2
#define STORE256(at) VMOVDQA Y0, at; VMOVDQA Y0, 32 at
#define STREAM256(at) VMOVNTDQ Y0, at; VMOVNTDQ Y0, 32 at

#define LOAD512(at) VMOVDQA64 at, Z1
#define STORE512(at) VMOVDQA64 Z0, at
#define STREAM512(at) VMOVNTDQ Z0, at

// func moveAVX2(src, dst *walk, prefetch int, streaming bool)
TEXT ·moveAVX2(SB), NOSPLIT, $0-25
	MOVQ    src+0(FP), AX
	MOVQ    dst+8(FP), BX
	MOVQ    prefetch+16(FP), R12
	MOVBQZX streaming+24(FP), R13
	MOVE(LOAD256, STORE256, STREAM256)
	RET

// func moveAVX512(src, dst *walk, prefetch int, streaming bool)
TEXT ·moveAVX512(SB), NOSPLIT, $0-25
	MOVQ    src+0(FP), AX
	MOVQ    dst+8(FP), BX
	MOVQ    prefetch+16(FP), R12
	MOVBQZX streaming+24(FP), R13
	MOVE(LOAD512, STORE512, STREAM512)
	RET
