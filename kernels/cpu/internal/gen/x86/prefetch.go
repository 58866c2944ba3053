package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// detours is the code that the next done writes after its RET.
var detours []func()

// detour runs body if jump is taken. The body lies out of line, so that a loop which does not take it pays
// for no jump.
func detour(label string, jump func(Op), body func()) {
	jump(LabelRef(label))
	Label(label + "_back")
	detours = append(detours, func() {
		Label(label)
		body()
		JMP(LabelRef(label + "_back"))
	})
}

// A fetcher writes the prefetching that a simd.Lookahead asks for. Its state is on the stack, since the loops that
// sum have no registers to spare.
type fetcher struct {
	ahead Mem
	next  Mem // the line to fetch, if memory is read in one place, and otherwise 0
	off   Mem // all ones if nothing is to be fetched
}

func newFetcher(fetch Mem, x reg.Register) fetcher {
	f := fetcher{AllocLocal(8), AllocLocal(8), AllocLocal(8)}
	ahead, onePlace, off := copyOf(fetch), GP64(), copyOf(U32(0))
	MOVQ(ahead, f.ahead)
	CMPQ(ahead, U8(1))
	SBBQ(off, off)
	MOVQ(off, f.off)
	MOVBQZX(fetch.Offset(8), onePlace)
	ADDQ(x, ahead)
	IMULQ(onePlace, ahead)
	MOVQ(ahead, f.next)
	return f
}

// forLoop comes before a loop whose every turn reads so many bytes of each row. It returns the code for the start
// of a turn, which fetches once for each line.
func (f fetcher) forLoop(label string, bytes int) func(rows []Mem) {
	lines, skip, mask := max(bytes/line, 1), AllocLocal(8), copyOf(f.off)
	ORQ(U8((line-1)&^(bytes-1)), mask)
	MOVQ(mask, skip)
	return func(rows []Mem) {
		TESTQ(rows[0].Base, skip)
		detour(label+"_fetch", JZ, func() {
			address := copyOf(f.next)
			TESTQ(address, address)
			JZ(LabelRef(label + "_fetch_each"))
			for i := range lines * len(rows) {
				PREFETCHT1(at(address, i*line))
			}
			ADDQ(U32(lines*len(rows)*line), f.next)
			JMP(LabelRef(label + "_fetch_back"))

			Label(label + "_fetch_each")
			for r, row := range rows {
				if r == 0 || row.Base != rows[r-1].Base {
					MOVQ(f.ahead, address)
					ADDQ(row.Base, address)
				}
				row.Base = address
				for i := range lines {
					PREFETCHT0(row.Offset(i * line))
				}
			}
		})
	}
}
