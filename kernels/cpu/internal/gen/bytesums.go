package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	byteSumsParams = "sums *ByteSums, x unsafe.Pointer, rows, n, stride int"
	byteS2Offset   = planeLanes * 4
)

// byteSums add uint8 values and their squares in integers. VPMADDWD squares two and adds them.
func (v isa) byteSums() {
	rows := function("sumByteRows"+v.name, byteSumsParams)
	v.byteRows()
	columns := function("sumByteColumns"+v.name, byteSumsParams)
	v.byteColumns()
	install("s.setByteSums(%d, %s, %s)", v.bytes/2, rows, columns)
}

func (v isa) widenBytes(from Op) vector {
	words := v.vector()
	VPMOVZXBW(from, words)
	return words
}

func (v isa) byteRows() {
	sums, x, rows, n, stride := param("sums"), param("x"), param("rows"), param("n"), param("stride")
	zero := v.zero()
	times("row", rows, func() {
		s1, s2, from, left := v.zero(), v.zero(), copyOf(x), copyOf(n)
		addSquares := func(words vector) { VPADDD(v.apply(VPMADDWD, words, words), s2, s2) }
		whileLeft("whole", left, v.bytes, func() {
			bytes := v.load(at(from, 0))
			VPADDD(v.apply(VPSADBW, bytes, zero), s1, s1)
			addSquares(v.apply(VPUNPCKLBW, bytes, zero))
			addSquares(v.apply(VPUNPCKHBW, bytes, zero))
			ADDQ(U8(v.bytes), from)
		})
		JZ(LabelRef("fold"))
		words := v.widenBytes(at(from, 0))
		VPADDD(v.apply(VPSADBW, words, zero), s1, s1)
		addSquares(words)
		Label("fold")
		for i, sum := range []vector{s1, s2} {
			total := GP32()
			VMOVD(v.fold(sum, VPADDD, 4), total)
			ADDL(total, at(sums, i*byteS2Offset))
		}
		ADDQ(U8(4), sums)
		ADDQ(stride, x)
	})
	done()
}

func (v isa) byteColumns() {
	zero, ones := v.zero(), v.splat(uint16(1))
	// half returns half a vector of a row, arranged so that interleaving keeps the columns in order.
	half := func(row Mem) reg.Register {
		if v == avx512 {
			r := YMM()
			VPERMQ(U8(0b11_01_10_00), row, r)
			return r
		}
		r := XMM()
		VMOVUPS(row, r)
		return r
	}
	acrossColumns(v.bytes/2, 1, 4, func(sums reg.Register, rows []Mem) {
		var halves []reg.Register
		for _, row := range rows {
			halves = append(halves, half(row))
		}
		if len(rows) == 1 {
			halves = append(halves, map[isa]reg.Register{avx2: zero.AsX(), avx512: zero.AsY()}[v])
		}
		for i, interleave := range []instruction{VPUNPCKLBW, VPUNPCKHBW} {
			s1At, s2At := at(sums, i*v.bytes), at(sums, byteS2Offset+i*v.bytes)
			var both vector
			var s2 Op = s2At
			for r := 0; r < len(halves); r += 2 {
				pairs := map[isa]vector{avx2: XMM(), avx512: YMM()}[v]
				interleave(halves[r+1], halves[r], pairs)
				words := v.widenBytes(pairs)
				s2 = v.apply(VPADDD, v.apply(VPMADDWD, words, words), s2)
				if both != nil {
					VPADDW(both, words, words)
				}
				both = words
			}
			VMOVUPS(v.apply(VPADDD, v.apply(VPMADDWD, both, ones), s1At), s1At)
			VMOVUPS(s2, s2At)
		}
	})
}
