// Package simd holds the innermost loops of the CPU device, once for each instruction set. They work
// on contiguous runs through raw pointers, and know nothing of tensors, tiles or goroutines.
//
// Go cannot preempt assembly, so callers keep each call to a tile. Strides and steps are in bytes.
package simd

import (
	"unsafe"

	"github.com/tadpole/tadpole/shape"
)

// Block is the number of elements that the comparing and unpacking loops take at a time.
const Block = 64

// Line is the size of a cache line, which is the unit of streaming stores.
const Line = 64

// A Mode is a set of switches on a loop. The generator in ../gen uses the same values.
type Mode int

// The switches.
const (
	Invert    Mode = 1 << iota // negate each answer
	Bits                       // write one bit for each answer, not one byte
	BigEndian                  // the first of eight answers is the top bit
	Stream                     // write past the cache; the destination is aligned to a Line
	Prefetch                   // fetch the lines that a Sweep says
)

// A Test is one of the comparisons that all six predicates reduce to.
type Test int

// The tests. Only floats have LessEqual: for integers it is Less, swapped and inverted.
const (
	Equal Test = iota
	Less
	LessEqual
)

// A Sweep is the rows of blocks that one call compares. The generator knows the order of the fields.
type Sweep struct {
	Rows, Blocks                int
	DstStride, XStride, YStride int // from row to row
	XStep, YStep                int // from block to block; 0 for a block of one value that stands for its row
	Mode                        Mode
	XAhead, YAhead, DstAhead    int // from a block to the lines to prefetch, or 0
}

type (
	// A CompareFunc tests x against y.
	CompareFunc func(dst, x, y unsafe.Pointer, s *Sweep)

	// A ConvertFunc casts n elements.
	ConvertFunc func(dst, src unsafe.Pointer, n int)

	// A RowsFunc fills rows of dst, each of 16 bytes or more, from those of src.
	RowsFunc func(dst, src unsafe.Pointer, bytes, rows, dstStride, srcStride int, mode Mode)

	// A LinesFunc moves some Lines. It prefetches as many from srcAhead on, and unless the mode is Stream, from
	// dstAhead on. Those need not be addresses of anything.
	LinesFunc func(dst, src unsafe.Pointer, lines int, srcAhead, dstAhead uintptr, mode Mode)
)

// ByWidth holds one value for each element width, at the index of that width in bytes.
type ByWidth[T any] [9]T

// ByDType holds one value for each dtype.
type ByDType[T any] [shape.Float64 + 1]T

// HotGroup is the number of indices that the OneHot loop takes at a time.
const HotGroup = 16

// A HotTable describes the output for one group of indices, byte by byte.
type HotTable struct {
	On, Off [Line]byte // the two values, repeated
	Owners  [4096]byte // which of the group's indices a byte belongs to
	Classes [4096]byte // and for which value of that index it is on
}

// A Set is the loops of one instruction set. It starts as a copy of the portable set, and replaces
// what it can do faster.
type Set struct {
	Name string

	Ranking
	Scoring
	Resampling

	Compare ByDType[[3]CompareFunc]
	// Unpack writes a byte for each bit. It obeys BigEndian, and Stream if the set has CopyLines.
	Unpack func(dst, src unsafe.Pointer, blocks int, mode Mode)

	// PickBits writes 16 bytes for each of count picks, in each of one or more groups.
	PickBits func(dst, src unsafe.Pointer, groups, dstStep, srcStep int, picks *BitPick, count int)

	// Convert is indexed by source, then destination. Where it is nil, two casts through float32
	// give the same result.
	Convert ByDType[ByDType[ConvertFunc]]
	// FlipSigns adds 128 to int8s, which makes them uint8s.
	FlipSigns ConvertFunc

	// Rows and Columns are indexed by dtype (float32 and float64), then by Sums variant.
	Rows, Columns         ByDType[[variants]SumsFunc]
	ByteRows, ByteColumns ByteSumsFunc

	// Recenter restates the sums of count bytes, and of their squares, about a whole number near their mean. The
	// shift is that less the bias. Nothing rounds. It may run up to three lanes too far.
	Recenter func(s *Sums, lanes int, count, bias float64)
	// Spread sets the means and M2 from the sums and the counts. It reports true only if all the sums
	// of squares are finite. Like Variances, it may run up to three lanes too far.
	Spread func(out *Spreads, s *Sums, lanes int) (finite bool)
	// Variances divides each M2 by its count less ddof, and gives NaN where that is not positive.
	Variances func(dst *float64, s *Spreads, lanes int, ddof float64)

	// The rest may be nil, and the caller then takes a more general way.

	// Reverse reverses the elements in each row; src is the row's lowest address. It ignores the mode.
	Reverse ByWidth[RowsFunc]
	// Splat fills each row with the one element at src. It ignores the mode.
	Splat     ByWidth[RowsFunc]
	Transpose ByWidth[Transposer]
	// CopyRows ignores the mode.
	CopyRows RowsFunc
	// ReversePrefixes copies gapless rows of steps cells, with the first lengths[i] cells of row i reversed. Its
	// piece and order are PrefixOrder's. It reads two Lines before src and one after, and writes one after dst.
	ReversePrefixes func(dst, src unsafe.Pointer, lengths *int64, rows, steps, cell, piece int, order *[16]byte)
	// ReverseShortPrefixes does the same to groups of short rows, whose lengths are bytes. It takes 16 bytes of
	// each operand for every group, however few are the group's own.
	ReverseShortPrefixes func(dst, src, lengths unsafe.Pointer, groups int, table *ShortRows)
	// Shuffle reads 16 bytes and writes the 16 that order picks from them, once for each group.
	Shuffle func(dst, src unsafe.Pointer, groups, dstStep, srcStep int, order *[16]byte)
	// OneHot writes the given bytes for each group of HotGroup int8 indices, and may overrun by less than
	// a line. The table's classes count from first. Plain stores are prefetched so many bytes ahead.
	OneHot func(dst, indices unsafe.Pointer, groups, bytes int, first int8, table *HotTable, ahead int, mode Mode)
	// If CopyLines is nil, no loop streams or prefetches.
	CopyLines LinesFunc
	// ShuffleFetching is Shuffle, and prefetches about as many bytes as it reads and writes, from two addresses on.
	ShuffleFetching func(
		dst, src unsafe.Pointer, groups, dstStep, srcStep int, order *[16]byte, srcAhead, dstAhead uintptr,
	)
	// ReverseLines reverses the order of all the elements.
	ReverseLines ByWidth[LinesFunc]
	// ReversePixels is ReverseLines for elements of three bytes. The lines are a multiple of three.
	ReversePixels LinesFunc
	// FlipPrefix copies any number of lines, but for their first flipped bytes, which it reads backward from the offset
	// end in src. Those are at most all of the lines, and it may read a line further back.
	FlipPrefix ByWidth[func(dst, src unsafe.Pointer, lines, flipped, end int, srcAhead, dstAhead uintptr, mode Mode)]
	// Fence makes streamed stores visible to other threads.
	Fence func()
}

// Names lists every instruction set, whether or not this machine has it, from the plainest up.
var Names = []string{"portable", "neon", "avx2", "avx512"}

// Available returns the sets that this machine can run, in the order of Names.
func Available() []*Set { return available }

var available = append([]*Set{portable()}, native()...)

func portable() *Set {
	s := &Set{Name: "portable", Unpack: unpack, Spread: spread, Variances: variances}
	s.PickBits, s.FlipSigns, s.Recenter = pickBits, flipSigns, recenter
	s.addCompare()
	s.addConvert()
	s.addSums()
	s.addRanking()
	s.addScoring()
	s.addResampling()
	return s
}

type (
	integer interface {
		int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
	}
	float interface{ float32 | float64 }
)

// block returns block i of a run whose blocks are step bytes apart.
func block[T any](p unsafe.Pointer, i, step int) *[Block]T { return (*[Block]T)(unsafe.Add(p, i*step)) }

func run[T any](p unsafe.Pointer, n int) []T { return unsafe.Slice((*T)(p), n) }

func bit(b bool) uint8 {
	if b {
		return 1
	}
	return 0
}
