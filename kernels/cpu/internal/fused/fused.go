// Package fused holds the vector loop that row programs run in, once for each instruction set.
//
// The loop keeps a stretch of a row in vector registers, which are called the accumulator, and takes it
// through a list of instructions before it goes on to the next stretch. Each instruction is a few lines of
// assembly that end in a jump to the next. So any run of instructions is fused, and no machine code is made
// at run time. The commonest lists also have a loop of their own, made of the same lines without the jumps.
//
// A bool is the float 1 or +0. The package imports exp, number, row and shape.
package fused

import (
	"unsafe"

	"github.com/tadpole/tadpole/internal/row"
	"github.com/tadpole/tadpole/shape"
)

// Unit is the fewest elements that the loop takes at a time. It overruns a row whose length is no multiple of
// that, reading and writing, by less than Overrun bytes. A pick may overrun any row.
const (
	Unit    = 16
	Overrun = 384
)

// An Op is what an instruction does with the accumulator x and its operands a and b. Those named after an
// opcode of package row do as that does. The generator in ../genfused knows the names.
type Op uint8

// The ops, in the order that the generator writes them. A list begins with a start, and finishes with its end.
const (
	Start Op = iota
	End
	StartSum
	EndSum // writes one number for each row to a; a row is at most a row.Block
	StartGreatest
	EndGreatest // writes one number for each row to a

	Load
	Add
	Sub
	Mul
	Div
	Min
	Max
	Peak // x if x > a or x is NaN, and else a, which is not single
	Less
	Greater
	LessEqual
	Equal
	NotEqual
	FMA    // x*a + b
	Select // a if x is true, and else b
	Square
	Abs
	Sqrt
	Round
	Exp
	Store

	// The rest are for float32 alone.

	// DivTame is a faster Div by a single number within a factor of [Tame] of 1, given its reciprocal a and its
	// negative b. Here x is a byte less one or two numbers, each of which is 0 or as tame.
	DivTame
	// DivCode is DivTame for any x, by numbers that need not be single. A quotient from 1/Tame to 256 is exact. A
	// greater one is at least 255, and any other is tiny, negative or NaN.
	DivCode

	// These stores spoil x. The centred ones write bytes that are 128 less.

	Bytes // as a cast to uint8
	BigBits
	LittleBits
	CentredBytes
	CentredBigBits
	CentredLittleBits

	// The picks load uint8s that lie so many bytes apart.

	Pick1
	Pick2
	Pick3
	Pick4
	Pick5

	ops
)

// Limits of the ops.
const (
	Tame    = 0x1p40
	MaxPick = 5
)

// A View is where an operand's rows lie.
type View struct {
	Start  unsafe.Pointer
	Stride int // from row to row, in bytes
	// Stream is 1 if floats and bytes are to be stored past the cache. The rows are then whole cache lines.
	Stream int
}

// An Operand is one of a sweep's views.
type Operand struct {
	View   int
	Single bool // each row has one element, which stands for all
}

// An Instruction is an op with its operands, for one instruction set and dtype.
type Instruction struct {
	entry
	a, b    int // the places of the operands among the views, in bytes
	op      Op
	singles uint8 // a bit for each operand
	double  bool
}

// An entry is the addresses of an op's code, for a whole accumulator and for one unit.
type entry struct{ whole, unit uintptr }

// A Set is the code of one instruction set.
type Set struct {
	entries [2][ops][4]entry // by dtype, op and single operands
	loops   [maxLoops]loop
}

// A loop runs one list of float32 instructions. Its key has a byte for each of them but the end.
type loop struct {
	key   uint64
	start uintptr
}

const maxLoops = 32

var portable Set

// For returns the set that goes with the simd.Set of that name, which has checked the processor's flags.
func For(name string) *Set {
	if s := native[name]; s != nil {
		return s
	}
	return &portable
}

// Instruction returns an instruction on float32 or on float64.
func (s *Set) Instruction(dtype shape.DType, op Op, operands ...Operand) Instruction {
	in := Instruction{op: op, double: dtype == shape.Float64}
	var places [2]int
	for i, operand := range operands {
		places[i] = operand.View * int(unsafe.Sizeof(View{}))
		if operand.Single {
			in.singles |= 1 << i
		}
	}
	in.a, in.b, in.entry = places[0], places[1], s.entries[dtype-shape.Float32][op][in.singles]
	return in
}

// Join has a finished list run in a loop of its own, if the set has one.
func (s *Set) Join(code []Instruction) []Instruction {
	start, key := &code[0], uint64(0)
	if start.double || len(code)-1 > keyBytes {
		return code
	}
	for _, in := range code[:len(code)-1] {
		key = key<<8 | uint64(in.op)<<2 | uint64(in.singles)
	}
	for _, l := range &s.loops {
		if l.key == key && l.start != 0 {
			// A row never starts at the entry for a unit, so the loop finds the usual start there.
			start.entry = entry{whole: l.start, unit: start.whole}
		}
	}
	return code
}

const keyBytes = 8

// A Sweep is the rows that one call of the loop takes. Go cannot preempt it, so keep it to a tile.
type Sweep struct {
	Views      *View // the first of them
	Rows       int   // at least 1
	First, End int   // the columns, at least one; First is a multiple of row.Strands
	// StepsBack is 1 if a ragged row is not to be overrun: its last stretch then repeats some columns. The rows must
	// be at least row.Strands long, and the code must not reduce, pack bits, stream, or store what it has loaded from.
	StepsBack int

	Strands unsafe.Pointer // room for row.Strands floats, best on a cache line

	// The loop keeps memory busy while it computes, by going on with two queues. The portable loop ignores them.
	Fetches Queue // of [Fetch]es
	Bases   [row.MaxOperands]uintptr
	Near    int     // 1 if they go to the first-level cache, and 0 for the second
	Backlog Queue   // of an earlier result, to be written past the cache in items of [BacklogBytes]
	Shift   uintptr // from each of those to its place

	// Where the current row starts in each operand of a loop.
	places [2 * keyBytes]uintptr //nolint:unused // only the assembly does
}

// A Queue is some memory, of which a sweep takes Pace bytes as it starts on each [row.Strands] columns of a row.
type Queue struct {
	Next, End uintptr
	Pace      int // whole items
}

// A Fetch prefetches [FetchLines] cache lines, at any addresses.
type Fetch struct {
	Base   int // which of the sweep's
	Offset int // from there to the first line, in bytes
	Step   int // from each line to the next
}

// The sizes of the queues' items. The generator in ../genfused knows them.
const (
	FetchLines   = 4
	BacklogBytes = 256 // whole cache lines
)

// Run takes the rows through a list of instructions.
func (s *Sweep) Run(code []Instruction) {
	switch first := &code[0]; {
	case first.entry != entry{whole: 0, unit: 0}:
		enter(s, first)
	case first.double:
		interpret[float64](s, code)
	default:
		interpret[float32](s, code)
	}
}
