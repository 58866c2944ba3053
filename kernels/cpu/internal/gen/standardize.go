package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// A floatType is the instructions for one width of float.
type floatType struct {
	name                       string
	width                      int
	one                        any
	compare, add, subtract, by instruction
}

var (
	float32s = floatType{"Float32", 4, float32(1), VCMPPS, VADDPS, VSUBPS, VDIVPS}
	float64s = floatType{"Float64", 8, float64(1), VCMPPD, VADDPD, VSUBPD, VDIVPD}
)

// standardizers divide rather than multiply by a reciprocal. That is as fast as memory, and gives
// the bits that NumPy does.
func (v isa) standardizers() {
	for _, f := range []floatType{float32s, float64s} {
		install("s.Standardize[shape.%s] = %s", f.name, function("standardize"+f.name+v.name,
			"dst, x, mean, std unsafe.Pointer, blocks, xStep, meanStep, stdStep int, mode Mode"))
		dst, x, mean, std, blocks := param("dst"), param("x"), param("mean"), param("std"), param("blocks")
		xStep, meanStep, stdStep, mode := param("xStep"), param("meanStep"), param("stdStep"), param("mode")
		zero, one := v.zero(), v.splat(f.one)

		results := func(offset int) vector {
			divisor := v.load(at(std, offset))
			if v == avx512 {
				isZero := K()
				f.compare(U8(cmpEqual), zero, divisor, isZero)
				f.add(one, divisor, isZero, divisor)
			} else {
				isZero := YMM()
				f.compare(U8(cmpEqual), zero, divisor, isZero)
				f.add(v.apply(VANDPS, isZero, one), divisor, divisor)
			}
			return v.apply(f.by, v.apply(f.subtract, v.load(at(x, offset)), at(mean, offset)), divisor)
		}
		times("block", blocks, func() {
			const batch = 256 // bytes whose results the registers hold
			for first := 0; first < block*f.width; first += batch {
				var values []vector
				for offset := first; offset < first+batch; offset += v.bytes {
					values = append(values, results(offset))
				}
				v.store([]string{"stream", "stream_rest"}[first/batch], mode, at(dst, first), values...)
			}
			ADDQ(U32(block*f.width), dst)
			ADDQ(xStep, x)
			ADDQ(meanStep, mean)
			ADDQ(stdStep, std)
		})
		done()
	}
}

// standardizePixels picks one channel out of each four pixels with a byte shuffle, which also widens it.
func (v isa) standardizePixels() {
	install("s.StandardizePixels = %s", function("standardizePixels"+v.name,
		"dst, x unsafe.Pointer, blocks, stride int, order *[16]byte, mean, std float32, mode Mode"))
	dst, x, blocks, stride, mode := param("dst"), param("x"), param("blocks"), param("stride"), param("mode")
	order, mean, std := v.load16(at(param("order"), 0)), v.vector(), v.vector()
	VBROADCASTSS(paramAddress("mean"), mean)
	VBROADCASTSS(paramAddress("std"), std)
	reciprocal := v.apply(VDIVPS, v.splat(float32(1)), std)
	SHLQ(U8(2), stride)
	SHLQ(U8(2), blocks) // a block is four lines of output
	v.eitherStore("stream", mode, func(label string, store storer) {
		times(label, blocks, func() {
			for offset := 0; offset < line; offset += v.bytes {
				d := v.load16(at(x, 0))
				for lane := 1; lane < v.bytes/16; lane++ {
					if lane == 2 {
						LEAQ(indexed(x, stride, 2, 0), x)
					}
					if from := []Mem{at(x, 0), indexed(x, stride, 1, 0)}[lane%2]; v == avx512 {
						VINSERTI32X4(U8(lane), from, d, d)
					} else {
						VINSERTI128(U8(lane), from, d, d)
					}
				}
				LEAQ(indexed(x, stride, 2, 0), x)
				VPSHUFB(order, d, d)
				VCVTDQ2PS(d, d)
				VSUBPS(mean, d, d)
				// Here a division would be the slowest step. Correcting the product by its exact
				// remainder rounds as the division does (Markstein).
				quotient := v.apply(VMULPS, d, reciprocal)
				VFNMADD231PS(quotient, std, d)
				VFMADD231PS(d, reciprocal, quotient)
				store(at(dst, offset), quotient)
			}
			ADDQ(U8(line), dst)
		})
	})
	done()
}
