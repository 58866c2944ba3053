package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const linesParams = "dst, src unsafe.Pointer, lines int, srcAhead, dstAhead uintptr, mode Mode"

func (v isa) lineMovers() {
	install("s.CopyLines = %s", function("copyLines"+v.name, linesParams))
	v.moveLines(nil)
	for width := 1; width <= 8; width *= 2 {
		install("s.ReverseLines[%d] = %s", width, function(fmt.Sprint("reverseLines", width, v.name), linesParams))
		v.moveLines(v.repeat(reversedGroups(16, width)))
		v.flipPrefix(width)
	}
	v.reversePixels()
}

// fetchLine prefetches a line of the source, and one of the destination in the body with plain stores.
func fetchLine(label string, src, dst Mem) {
	PREFETCHT0(src)
	if label == plainStores {
		PREFETCHT0(dst)
	}
}

// moveLines writes a LinesFunc. Given the order of each 16 bytes, it reverses: it reads forward and writes backward.
func (v isa) moveLines(order vector) {
	dst, src, lines := param("dst"), param("src"), param("lines")
	srcAhead, dstAhead, i, step := param("srcAhead"), param("dstAhead"), GP64(), line
	XORQ(i, i)
	if order != nil {
		size := copyOf(lines)
		SHLQ(U8(6), size)
		LEAQ(indexed(dst, size, 1, -line), dst)
		step = -line
	}
	v.eitherStore("stream", param("mode"), func(label string, store storer) {
		times(label, lines, func() {
			fetchLine(label, indexed(srcAhead, i, 1, 0), indexed(dstAhead, i, 1, 0))
			for offset := 0; offset < line; offset += v.bytes {
				if x := v.load(indexed(src, i, 1, offset)); order == nil {
					store(at(dst, offset), x)
				} else {
					store(at(dst, line-v.bytes-offset), v.reversed(x, order))
				}
			}
			ADDQ(U8(line), i)
			LEAQ(at(dst, step), dst)
		})
	})
	done()
}

// flipPrefix writes the lines that are reversed, then the seam, and then those that are copied.
func (v isa) flipPrefix(width int) {
	const params = "dst, src unsafe.Pointer, lines, flipped, end int, srcAhead, dstAhead uintptr, mode Mode"
	install("s.FlipPrefix[%d] = %s", width, function(fmt.Sprint("flipPrefix", width, v.name), params))
	dst, src, end, size, flipped := param("dst"), param("src"), param("end"), param("lines"), param("flipped")
	srcAhead, dstAhead, order := param("srcAhead"), param("dstAhead"), v.repeat(reversedGroups(16, width))
	seam, i, masks := copyOf(flipped), GP64(), GP64()
	ADDQ(src, end)
	SHLQ(U8(6), size)
	ANDQ(I8(-line), seam)
	XORQ(i, i)
	LEAQ(constant(append(tiled([]byte{0xff}, line), make([]byte, line)...)).Offset(line), masks)
	ADDQ(seam, masks)
	SUBQ(flipped, masks)
	reversed := func(offset int) vector { return v.reversed(v.load(at(end, -offset-v.bytes)), order) }
	copied := func(offset int) vector { return v.load(indexed(src, i, 1, offset)) }
	joined := func(offset int) vector { return v.blend(copied(offset), reversed(offset), v.load(at(masks, offset))) }

	v.eitherStore("stream", param("mode"), func(label string, store storer) {
		upTo := func(part string, limit reg.Register, value func(offset int) vector) {
			CMPQ(i, limit)
			JGE(LabelRef(label + part + "_done"))
			Label(label + part)
			fetchLine(label, indexed(srcAhead, i, 1, 0), indexed(dstAhead, i, 1, 0))
			for offset := 0; offset < line; offset += v.bytes {
				store(indexed(dst, i, 1, offset), value(offset))
			}
			SUBQ(U8(line), end)
			ADDQ(U8(line), i)
			CMPQ(i, limit)
			JL(LabelRef(label + part))
			Label(label + part + "_done")
		}
		upTo("_reversed", seam, reversed)
		upTo("_seam", flipped, joined)
		upTo("_copied", size, copied)
	})
	done()
}

// blend returns the bytes of other that a mask marks, and the rest of x. It spoils other.
func (v isa) blend(x, other, mask vector) vector {
	if v == avx512 {
		VPTERNLOGD(U8(0xe2), x, mask, other)
	} else {
		VPBLENDVB(mask, other, x, other)
	}
	return other
}

// reversePixels takes three lines at a time. It exchanges the outer bytes of each pixel, and then reverses all bytes.
func (v isa) reversePixels() {
	const turn = 3 * line
	install("s.ReversePixels = %s", function("reversePixels"+v.name, linesParams))
	dst, src, lines := param("dst"), param("src"), param("lines")
	srcAhead, dstAhead, order := param("srcAhead"), param("dstAhead"), v.repeat(reversedGroups(16, 1))
	var firsts [3]vector // each marks the first bytes of pixels, in a vector that starts so far into one
	for phase := range firsts {
		firsts[phase] = v.load(constant(tiled([]byte{0xff, 0, 0}, turn)).Offset(phase))
	}
	// moved returns the vector x at an offset, as if read two bytes earlier or later. It reads nothing outside the turn.
	moved := func(x vector, offset, by int) vector {
		if 0 <= offset+by && offset+by+v.bytes <= turn {
			return v.load(at(src, offset+by))
		}
		rotated := v.vector()
		if v == avx512 {
			VALIGNQ(U8(by&7), x, x, rotated)
		} else {
			VPERM2I128(U8(1), x, x, rotated)
		}
		if by < 0 {
			VPALIGNR(U8(16+by), rotated, x, rotated)
		} else {
			VPALIGNR(U8(by), x, rotated, rotated)
		}
		return rotated
	}
	size := copyOf(lines)
	SHLQ(U8(6), size)
	ADDQ(size, dst)
	v.eitherStore("stream", param("mode"), func(label string, store storer) {
		whileLeft(label, lines, 3, func() {
			for offset := 0; offset < turn; offset += v.bytes {
				if offset%line == 0 {
					fetchLine(label, at(srcAhead, offset), at(dstAhead, offset))
				}
				x := v.load(at(src, offset))
				earlier, later := moved(x, offset, -2), moved(x, offset, 2)
				x = v.blend(v.blend(x, later, firsts[offset%3]), earlier, firsts[(offset+1)%3])
				store(at(dst, -offset-v.bytes), v.reversed(x, order))
			}
			for _, pointer := range []reg.Register{src, srcAhead, dstAhead} {
				ADDQ(U32(turn), pointer)
			}
			SUBQ(U32(turn), dst)
		})
	})
	done()
}

// shuffleFetching takes four groups at a time, which are at most a line of each operand.
func shuffleFetching() {
	const params = "dst, src unsafe.Pointer, groups, dstStep, srcStep int, order *[16]byte, srcAhead, dstAhead uintptr"
	install("s.ShuffleFetching = %s", function("shuffleFetching", params))
	dst, src, groups := param("dst"), param("src"), param("groups")
	dstStep, srcStep := param("dstStep"), param("srcStep")
	srcAhead, dstAhead, order := param("srcAhead"), param("dstAhead"), XMM()
	VMOVUPS(at(param("order"), 0), order)
	srcLength := copyOf(srcStep) // its magnitude
	NEGQ(srcLength)
	CMOVQLT(srcStep, srcLength)
	to, from := spreadOut(dst, dstStep, 4), spreadOut(src, srcStep, 4)
	take := func(n uint8) {
		PREFETCHT0(at(srcAhead, 0))
		PREFETCHT0(at(dstAhead, 0))
		for i := range n {
			x := XMM()
			VMOVUPS(from[i], x)
			VPSHUFB(order, x, x)
			VMOVUPS(x, to[i])
		}
		LEAQ(indexed(srcAhead, srcLength, n, 0), srcAhead)
		LEAQ(indexed(dstAhead, dstStep, n, 0), dstAhead)
		LEAQ(indexed(from[0].Base, srcStep, n, 0), from[0].Base)
		LEAQ(indexed(to[0].Base, dstStep, n, 0), to[0].Base)
	}
	whileLeft("four", groups, 4, func() { take(4) })
	whileLeft("one", groups, 1, func() { take(1) })
	RET()
}

// reversed returns a vector back to front, given the order that does so for each 16 bytes.
func (v isa) reversed(x, order vector) vector {
	x = v.apply(VPSHUFB, x, order)
	if v == avx512 {
		VSHUFI64X2(U8(0b00_01_10_11), x, x, x)
	} else {
		VPERM2I128(U8(1), x, x, x)
	}
	return x
}
