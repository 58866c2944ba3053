package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

var widths = map[string]int{
	"Bool": 1, "Int8": 1, "Uint8": 1,
	"Int16": 2, "Uint16": 2, "Float16": 2, "BFloat16": 2,
	"Int32": 4, "Float32": 4, "Uint32": 4,
	"Int64": 8, "Uint64": 8, "Float64": 8,
}

// convertAhead is how far ahead of its reads a conversion prefetches, in bytes. It is often the first loop to
// touch a tile, and the next tile often follows in memory.
const convertAhead = 2 << 10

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
	for offset := 0; offset < unroll*lanes*widths[from]; offset += line {
		PREFETCHT0(indexed(src, i, uint8(widths[from]), convertAhead+offset))
	}
	for lane := 0; lane < unroll*lanes; lane += lanes {
		step(indexed(dst, i, uint8(widths[to]), lane*widths[to]),
			indexed(src, i, uint8(widths[from]), lane*widths[from]))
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
	v.convert("Uint32", "Float32", func() func(dst, src Mem) {
		lowHalf, weight := v.splat(uint32(0xffff)), v.splat(float32(0x1p16))
		return func(dst, src Mem) { // each half is exact, so only their sum rounds
			high := v.load(src)
			low := v.apply(VANDPS, high, lowHalf)
			VPSRLD(U8(16), high, high)
			VCVTDQ2PS(low, low)
			VCVTDQ2PS(high, high)
			VFMADD231PS(weight, high, low)
			VMOVUPS(low, dst)
		}
	})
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
	for signed, from := range []string{"Uint64", "Int64"} {
		v.convert(from, "Float64", func() func(dst, src Mem) {
			toFloat := v.wideToFloat64(signed)
			return func(dst, src Mem) { VMOVUPS(toFloat(v.load(src)), dst) }
		})
		// A value that float64 would round first has its last 11 bits folded into the one above them. It is
		// then exact there, and still on the same side of every tie of float32.
		v.convert(from, "Float32", func() func(dst, src Mem) {
			toFloat := v.wideToFloat64(signed)
			zero, last, bias := v.zero(), v.splat(int64(0x7ff)), v.splat(int64(signed)<<52)
			return func(dst, src Mem) {
				x, narrow := v.load(src), XMM()
				top := v.apply(VPADDQ, x, bias)
				VPSRLQ(U8(53), top, top)
				dropped := v.apply(VANDNPS, v.apply(VPCMPEQQ, top, zero), last)
				sticky := v.apply(VPADDQ, v.apply(VANDPS, x, dropped), dropped)
				VCVTPD2PSY(toFloat(v.apply(VANDNPS, dropped, v.apply(VORPS, x, sticky))), narrow)
				VMOVUPS(narrow, dst)
			}
		})
	}
	for _, from := range []string{"Float32", "Float64"} {
		v.truncateToWide(from, "Uint64")
		v.truncateToWide(from, "Int64")
	}
}

// wideToFloat64 returns the code that converts 64-bit integers, which are signed if that is 1. It spoils x.
func (v isa) wideToFloat64(signed int) func(x vector) vector {
	bias := float64(signed) * 0x1p63 // flipping the sign bit adds it
	low, high, both := v.splat(float64(0x1p52)), v.splat(0x1p84+bias), v.splat(0x1p84+0x1p52+bias)
	return func(x vector) vector {
		top := v.vector()
		VPSRLQ(U8(32), x, top)
		VPBLENDD(U8(0b10101010), low, x, x)
		return v.apply(VADDPD, v.apply(VSUBPD, v.apply(VXORPD, top, high), both), x)
	}
}

// truncateToWide shifts a float's digits to the right by what its exponent lacks of 63. A count that is past 63
// or negative gives 0. That suits fractions, NaN, and for uint64 a sign bit that is left above the exponent.
func (v isa) truncateToWide(from, to string) {
	const exponentOfTopBit = 1023 + 63
	v.convert(from, to, func() func(dst, src Mem) {
		zero, topBit, exponent := v.zero(), v.splat(int64(math.MinInt64)), v.splat(int64(exponentOfTopBit))
		past, highest := v.splat(float64(0x1p64)), v.splat(int64(math.MaxInt64))
		if to == "Int64" {
			past = v.splat(float64(0x1p63))
		}
		return func(dst, src Mem) {
			x, digits, shift, over := v.vector(), v.vector(), v.vector(), v.vector()
			if from == "Float32" {
				VCVTPS2PD(src, x)
			} else {
				VMOVUPS(src, x)
			}
			var negative vector
			if to == "Int64" {
				negative, x = v.apply(VPCMPGTQ, zero, x), v.apply(VANDPS, x, highest)
			}
			VCMPPD(U8(cmpGreaterEqual), past, x, over)
			VPSLLQ(U8(11), x, digits)
			VPSRLQ(U8(52), x, shift)
			whole := v.apply(VPSRLVQ, v.apply(VORPS, digits, topBit), v.apply(VPSUBQ, exponent, shift))
			if negative == nil {
				VMOVUPS(v.apply(VORPS, whole, over), dst)
				return
			}
			whole = v.apply(VPADDQ, whole, negative) // less 1, then complemented, is negated
			VBLENDVPD(over, highest, whole, whole)
			VMOVUPS(v.apply(VXORPS, whole, negative), dst)
		}
	})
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
	v.convert("Float64", "Int8", func() func(dst, src Mem) {
		limit := v.splat(float64(math.MaxInt8))
		return func(dst, src Mem) {
			x, present, narrow := v.load(src), YMM(), XMM()
			VCMPPD(U8(cmpOrdered), x, x, present)
			VCVTTPD2DQY(v.apply(VMINPD, v.apply(VANDPD, x, present), limit), narrow)
			VPACKSSDW(narrow, narrow, narrow)
			VPACKSSWB(narrow, narrow, narrow)
			VMOVD(narrow, dst)
		}
	})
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

func (v isa) saturations() {
	v.saturateTo("Int32", "Int8", VPMOVSDB)
	v.saturateTo("Int32", "Int16", VPMOVSDW)
	v.saturateTo("Int64", "Int8", VPMOVSQB)
	v.saturateTo("Int64", "Int16", VPMOVSQW)
}

// saturateTo narrows a signed integer, which is one instruction of AVX-512. With AVX2, packing an int64's two halves
// gives an int32 that saturates to the same int16.
func (v isa) saturateTo(from, to string, inOne instruction) {
	v.convert(from, to, func() func(dst, src Mem) {
		return func(dst, src Mem) {
			if v == avx512 {
				inOne(v.load(src), dst)
				return
			}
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

// flipSigns takes whole lines.
func flipSigns() {
	name := function("flipSignsAVX2", "dst, src unsafe.Pointer, n int")
	install("s.FlipSigns = withPlainEnd(%d, 1, 1, %s, s.FlipSigns)", line, name)
	dst, src, n, i, signs := param("dst"), param("src"), param("n"), GP64(), avx2.splat(uint8(0x80))
	XORQ(i, i)
	Label("line")
	PREFETCHT0(indexed(src, i, 1, convertAhead))
	for offset := 0; offset < line; offset += avx2.bytes {
		VMOVUPS(avx2.apply(VXORPS, signs, indexed(src, i, 1, offset)), indexed(dst, i, 1, offset))
	}
	ADDQ(U8(line), i)
	CMPQ(i, n)
	JL(LabelRef("line"))
	done()
}
