package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// These mirror simd.HotTable.
const (
	hotOn      = 0
	hotOff     = line
	hotWrap    = 2 * line
	hotOwners  = 3 * line
	hotClasses = hotOwners + 4096
)

// oneHot works on bytes, so one loop serves every width: each byte of the output looks up its index,
// and compares it with its own class.
func (v isa) oneHot() {
	install("s.OneHot = %s", function("oneHot"+v.name, "dst, indices unsafe.Pointer, groups, bytes int, first int8, table *HotTable, mode Mode"))
	dst, indices, groups, bytes, table, mode := param("dst"), param("indices"), param("groups"), param("bytes"), param("table"), param("mode")
	on, off, wrap, zero, first := v.load(at(table, hotOn)), v.load(at(table, hotOff)), v.load(at(table, hotWrap)), v.zero(), v.vector()
	VPBROADCASTB(paramAddress("first"), first)
	difference := v.apply(VXORPS, on, off)

	times("group", groups, func() {
		named, i := v.load16(at(indices, 0)), GP64()
		if negative := v.testSigned(less, 1, named, zero); v == avx512 {
			VPADDB(wrap, named, negative, named)
		} else {
			VPADDB(v.apply(VANDPS, negative, wrap), named, named)
		}
		VPSUBSB(first, named, named)
		XORQ(i, i)
		Label("line")
		var values []vector
		for offset := 0; offset < line; offset += v.bytes {
			own := v.apply(VPSHUFB, named, indexed(table, i, 1, hotOwners+offset))
			if hot := v.testSigned(equal, 1, indexed(table, i, 1, hotClasses+offset), own); v == avx512 {
				VPBLENDMB(on, off, hot, own)
			} else {
				own = v.apply(VXORPS, v.apply(VANDPS, hot, difference), off)
			}
			values = append(values, own)
		}
		v.store("stream", mode, indexed(dst, i, 1, 0), values...)
		ADDQ(U8(line), i)
		CMPQ(i, bytes)
		JL(LabelRef("line"))
		ADDQ(bytes, dst)
		ADDQ(U8(16), indices)
	})
	done()
}
