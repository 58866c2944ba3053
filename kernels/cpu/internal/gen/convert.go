package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

var widths = map[string]int{
	"Bool": 1, "Int8": 1, "Uint8": 1, "Int16": 2, "Uint16": 2, "Float16": 2, "BFloat16": 2, "Int32": 4, "Float32": 4, "Uint32": 4, "Int64": 8, "Uint64": 8, "Float64": 8,
}

// convert writes a ConvertFunc. setUp returns the code for one vector of the wider dtype.
func (v isa) convert(from, to string, setUp func() func(dst, src Mem)) {
	const unroll = 2
	lanes := v.bytes / max(widths[from], widths[to], 4)
	name := function("convert"+from+"To"+to+v.name, "dst, src unsafe.Pointer, n int")
	install("s.setConvert(shape.%s, shape.%s, %d, %s)", from, to, unroll*lanes, name)
	dst, src, n, i := param("dst"), param("src"), param("n"), GP64()
	step := setUp()
	XORQ(i, i)
	Label("loop")
	for lane := 0; lane < unroll*lanes; lane += lanes {
		step(indexed(dst, i, uint8(widths[to]), lane*widths[to]), indexed(src, i, uint8(widths[from]), lane*widths[from]))
	}
	ADDQ(U8(unroll*lanes), i)
	CMPQ(i, n)
	JL(LabelRef("loop"))
	done()
}

func (v isa) wideningConversions() {
	// widen loads with the first instruction, and applies the rest in place.
	widen := func(from, to string, load instruction, then ...instruction) {
		v.convert(from, to, func() func(dst, src Mem) {
			return func(dst, src Mem) {
				r := v.vector()
				load(src, r)
				for _, op := range then {
					op(r, r)
				}
				VMOVUPS(r, dst)
			}
		})
	}
	toTop := func(ops ...Op) { VPSLLD(U8(16), ops[0], ops[1]) }
	atMostOne := func(ops ...Op) { VPMINUD(constant(tiled(bytesOf(uint32(1)), 64)), ops[0], ops[1]) }
	widen("Bool", "Float32", VPMOVZXBD, atMostOne, VCVTDQ2PS)
	widen("Int8", "Float32", VPMOVSXBD, VCVTDQ2PS)
	widen("Uint8", "Float32", VPMOVZXBD, VCVTDQ2PS)
	widen("Int16", "Float32", VPMOVSXWD, VCVTDQ2PS)
	widen("Uint16", "Float32", VPMOVZXWD, VCVTDQ2PS)
	widen("Int32", "Float32", VCVTDQ2PS)
	widen("Float16", "Float32", VCVTPH2PS)
	widen("BFloat16", "Float32", VPMOVZXWD, toTop)
	widen("Int32", "Float64", VCVTDQ2PD)
	widen("Float32", "Float64", VCVTPS2PD)
}

// wideIntegers become float64 by halves. Each half is exact as the fraction of a power of two, so only
// their sum rounds.
func (v isa) wideIntegers() {
	v.convert("Uint32", "Float64", func() func(dst, src Mem) {
		low := v.splat(float64(0x1p52))
		return func(dst, src Mem) {
			x := v.vector()
			VPMOVZXDQ(src, x)
			VMOVUPS(v.apply(VSUBPD, v.apply(VORPD, x, low), low), dst)
		}
	})
	for i, from := range []string{"Uint64", "Int64"} {
		v.convert(from, "Float64", func() func(dst, src Mem) {
			bias := float64(i) * 0x1p63 // flipping the sign bit adds it
			low, high, both := v.splat(float64(0x1p52)), v.splat(0x1p84+bias), v.splat(0x1p84+0x1p52+bias)
			return func(dst, src Mem) {
				x, top := v.load(src), v.vector()
				VPSRLQ(U8(32), x, top)
				VPBLENDD(U8(0b10101010), low, x, x)
				VMOVUPS(v.apply(VADDPD, v.apply(VSUBPD, v.apply(VXORPD, top, high), both), x), dst)
			}
		})
	}
}

// narrowingConversions write less than they read, so AVX2 serves AVX-512 too.
func (v isa) narrowingConversions() {
	v.convert("Float64", "Float32", func() func(dst, src Mem) {
		return func(dst, src Mem) {
			r := XMM()
			VCVTPD2PSY(src, r)
			VMOVUPS(r, dst)
		}
	})
	v.convert("Float32", "Float16", func() func(dst, src Mem) {
		const nearestEven = 0
		return func(dst, src Mem) { VCVTPS2PH(U8(nearestEven), v.load(src), dst) }
	})
	v.convert("Float32", "BFloat16", func() func(dst, src Mem) {
		one, belowHalf, quietNaN := v.splat(uint32(1)), v.splat(uint32(0x7fff)), v.splat(uint32(0x7fc00000))
		return func(dst, src Mem) {
			x, odd := v.load(src), YMM()
			VPSRLD(U8(16), x, odd)
			rounded := v.apply(VPADDD, v.apply(VPADDD, x, belowHalf), v.apply(VANDPS, odd, one))
			VBLENDVPS(ordered(x), rounded, quietNaN, rounded)
			VPSRLD(U8(16), rounded, rounded)
			VMOVUPS(packHalves(VPACKUSDW, rounded), dst)
		}
	})
	v.convert("Float32", "Int32", func() func(dst, src Mem) {
		past := v.splat(float32(0x1p31))
		return func(dst, src Mem) {
			x, over := withoutNaN(src), YMM()
			VCMPPS(U8(cmpGreaterEqual), past, x, over)
			VCVTTPS2DQ(x, x) // the lowest int32 if out of range, whose complement is the highest
			VMOVUPS(v.apply(VXORPS, x, over), dst)
		}
	})
	v.convert("Float32", "Uint32", func() func(dst, src Mem) {
		zero, half, past := v.zero(), v.splat(float32(0x1p31)), v.splat(float32(0x1p32))
		return func(dst, src Mem) {
			x, over := v.apply(VMAXPS, v.load(src), zero), YMM() // NaN gives the second
			low, high := YMM(), v.apply(VMAXPS, v.apply(VSUBPS, x, half), zero)
			VCMPPS(U8(cmpGreaterEqual), past, x, over)
			VCVTTPS2DQ(x, low) // just the top bit, from 2^31 on
			VCVTTPS2DQ(high, high)
			VMOVUPS(v.apply(VORPS, v.apply(VORPS, low, high), over), dst)
		}
	})
	for _, from := range []string{"Int32", "Int64"} {
		v.saturateTo(from, "Int8")
		v.saturateTo(from, "Int16")
	}
	v.truncateTo("Int8", math.MaxInt8, VPACKSSDW, VPACKSSWB)
	v.truncateTo("Uint8", math.MaxUint8, VPACKSSDW, VPACKUSWB)
	v.truncateTo("Int16", math.MaxInt16, VPACKSSDW, nil)
	v.truncateTo("Uint16", math.MaxUint16, VPACKUSDW, nil)
}

// truncateTo converts float32 to a narrow integer. The packing saturates from below.
func (v isa) truncateTo(dtype string, highest float32, toWords, toBytes instruction) {
	v.convert("Float32", dtype, func() func(dst, src Mem) {
		limit := v.splat(highest)
		return func(dst, src Mem) {
			x := v.apply(VMINPS, withoutNaN(src), limit)
			VCVTTPS2DQ(x, x)
			words := packHalves(toWords, x)
			if toBytes == nil {
				VMOVUPS(words, dst)
				return
			}
			toBytes(words, words, words)
			VMOVQ(words, dst)
		}
	})
}

// saturateTo narrows a signed integer. Packing an int64's two halves gives an int32 that saturates
// to the same int16.
func (v isa) saturateTo(from, to string) {
	v.convert(from, to, func() func(dst, src Mem) {
		return func(dst, src Mem) {
			x, bytes := XMM(), v.bytes/widths[from]*widths[to]
			VMOVUPS(src, x)
			VPACKSSDW(src.Offset(16), x, x)
			if from == "Int64" {
				VPACKSSDW(x, x, x)
			}
			if to == "Int8" {
				VPACKSSWB(x, x, x)
			}
			switch bytes {
			case 4:
				VMOVD(x, dst)
			case 8:
				VMOVQ(x, dst)
			default:
				VMOVUPS(x, dst)
			}
		}
	})
}

func ordered(x vector) vector {
	mask := YMM()
	VCMPPS(U8(cmpOrdered), x, x, mask)
	return mask
}

func withoutNaN(src Mem) vector {
	x := avx2.load(src)
	return avx2.apply(VANDPS, x, ordered(x))
}

// packHalves narrows the eight 32-bit elements of x to 16 bits each, in order.
func packHalves(pack instruction, x vector) vector {
	words := XMM()
	VEXTRACTI128(U8(1), x, words)
	pack(words, x.AsX(), words)
	return words
}
