// Package tile cuts a loop into tiles that fit the cache, and says where a tile lies in an operand. It moves
// no data.
package tile

import (
	"unsafe"

	"github.com/tadpole/tadpole/internal/number"
	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
	"github.com/tadpole/tadpole/shape"
)

const (
	// UsualBytes is the usual size of one operand's tile: several fit in the first-level cache.
	UsualBytes = 8 << 10
	// ScratchBytes is the largest tile that goes through scratch memory.
	ScratchBytes = 32 << 10
	// DirectBytes is the size of a tile that needs no scratch memory. It bounds the time spent in
	// assembly, where Go cannot preempt, to some tens of microseconds.
	DirectBytes = 1 << 20
)

// Scratch is one tile's memory. The spare lines let loops finish their last block, and keep a
// goroutine's tiles out of each other's cache sets. Only the part in use is ever touched.
type Scratch [(ScratchBytes + 11*simd.Line) / 8]uint64

// Start returns the start of the first whole cache line.
func (s *Scratch) Start() unsafe.Pointer {
	return unsafe.Add(unsafe.Pointer(s), -uintptr(unsafe.Pointer(s))%simd.Line)
}

// A Box holds the lengths, or one operand's strides, along the axes of a tile. A tile with fewer
// axes has leading ones of length 1.
type Box [Rank]int

// A tile has Rank axes. It is rows along RowAxis, each a run along RunAxis.
const (
	Rank    = 4
	RowAxis = Rank - 2
	RunAxis = Rank - 1
	NoAxis  = -1
)

// Volume returns the number of elements in a tile of these lengths.
func (b *Box) Volume() int { return b[0] * b[1] * b[2] * b[3] }

// Equal is == without a call into the runtime.
func (b *Box) Equal(other *Box) bool {
	return b[0] == other[0] && b[1] == other[1] && b[2] == other[2] && b[3] == other[3]
}

// Gapless returns the strides that store a tile of these lengths in order.
func (b *Box) Gapless() Box { return Box{b[1] * b[2] * b[3], b[2] * b[3], b[3], 1} }

// IsGapless reports whether strides store a tile of these lengths in order.
func (b *Box) IsGapless(strides *Box) bool {
	run := 1
	for a := RunAxis; a >= 0; a-- {
		if b[a] > 1 && strides[a] != run {
			return false
		}
		run *= b[a]
	}
	return true
}

// An Operand is where an argument lies. Offsets and strides in it count elements.
type Operand struct {
	Base  unsafe.Pointer
	DType shape.DType
	Size  int // of an element, or 0 if the operand is not in use
}

// At returns the address of an element.
func (o *Operand) At(offset int) unsafe.Pointer { return unsafe.Add(o.Base, offset*o.Size) }

// Element returns the value of an element.
func (o *Operand) Element(offset int) number.Number {
	return number.Load(o.DType, BytesAt(o.At(offset), o.Size), 0)
}

// A Patch is the elements of a tile in one operand. Its Base is the first of them.
type Patch struct {
	Operand
	Lens, Strides Box
}

// Patch returns the patch that starts at an offset.
func (o *Operand) Patch(offset int, lens, strides Box) Patch {
	return Patch{Operand{o.At(offset), o.DType, o.Size}, lens, strides}
}

// IsGapless reports whether the elements lie in order, with nothing between them.
func (p *Patch) IsGapless() bool { return p.Lens.IsGapless(&p.Strides) }

// BytesAt returns the n bytes at an address.
func BytesAt(p unsafe.Pointer, n int) []byte { return unsafe.Slice((*byte)(p), n) }

// SliceAt returns the n elements at an address.
func SliceAt[T any](p unsafe.Pointer, n int) []T { return unsafe.Slice((*T)(p), n) }

// Abs returns the magnitude of a stride.
func Abs(n int) int { return max(n, -n) }

// CeilDiv returns how many pieces of d it takes to cover n.
func CeilDiv(n, d int) int { return (n + d - 1) / d }

// StepsToAlign returns the fewest steps of a size that add up to whole blocks. A block is a power of two.
func StepsToAlign(size, block int) int { return block / min(size&-size, block) }

// RoundUp returns the least multiple of unit that covers n.
func RoundUp(n, unit int) int { return CeilDiv(n, unit) * unit }
