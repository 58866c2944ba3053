package carry

import (
	"unsafe"

	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
	"github.com/tadpole/tadpole/kernels/cpu/internal/tile"
)

// A Move copies a tile from one layout to another. It depends on the elements' width, not on their
// type. Planning picks the loop that suits the two innermost axes, and is kept while the layouts stay
// the same.
type Move struct {
	layouts layouts
	kind    moveKind
	width   int             // bytes in an element, after joining short contiguous runs
	axes    [tile.Rank]Span // in the order that they are walked
	start   Span            // the byte offsets of the first element walked

	// mirror reverses a run that is both whole cells and whole cache lines, if the move does that and has such a loop.
	mirror simd.LinesFunc

	shuffle       shuffle
	transposition transposition
}

type layouts struct {
	loops          *simd.Set
	size           int
	lens, dst, src tile.Box
}

// SortAxes puts the axes in the order that a move needs.
func SortAxes(lens, dst, src *tile.Box) {
	for a := 1; a < tile.Rank; a++ {
		for b := a; b > 0 && (lens[b] == 1 || lens[b-1] > 1 && tile.Abs(dst[b]) > tile.Abs(dst[b-1])); b-- {
			lens[b], lens[b-1] = lens[b-1], lens[b]
			dst[b], dst[b-1] = dst[b-1], dst[b]
			src[b], src[b-1] = src[b-1], src[b]
		}
	}
}

// A Span is one axis of a move, with strides in bytes.
type Span struct{ N, Dst, Src int }

type moveKind uint8

const (
	moveElements moveKind = iota
	moveRuns
	moveReversed
	moveSplat
	moveTransposed
	moveShuffled
)

// VectorBytes is the least that the vector loops move at a time.
const VectorBytes = 16

// Plan readies the move for elements of a size, and for the strides of dst and src. Those of dst descend in
// magnitude: see [SortAxes].
func (m *Move) Plan(loops *simd.Set, size int, lens, dst, src tile.Box) {
	l := &m.layouts
	if l.loops == loops && l.size == size && l.lens.Equal(&lens) && l.dst.Equal(&dst) && l.src.Equal(&src) {
		return
	}
	*l, m.width, m.start = layouts{loops, size, lens, dst, src}, size, Span{}
	m.axes = [tile.Rank]Span{{N: 1}, {N: 1}, {N: 1}, {1, l.size, l.size}}
	slot := tile.RunAxis
	for a := tile.RunAxis; a >= 0; a-- {
		axis := Span{l.lens[a], l.dst[a] * l.size, l.src[a] * l.size}
		if axis.Dst < 0 {
			m.flip(&axis)
		}
		switch inner := &m.axes[slot]; {
		case axis.N == 1:
		case inner.N == 1:
			*inner = axis
		case axis.Dst == inner.Dst*inner.N && axis.Src == inner.Src*inner.N:
			inner.N *= axis.N
		default:
			slot--
			m.axes[slot] = axis
		}
	}
	if run := m.axes[tile.RunAxis]; slot < tile.RunAxis && run.Dst == m.width && run.Src == m.width {
		if bytes := run.N * m.width; bytes == 2 || bytes == 4 || bytes == 8 {
			m.width = bytes
			m.dropRun()
		}
	}
	m.kind, m.mirror = m.choose(l.loops), nil
	if m.kind == moveReversed {
		m.mirror = loops.ReverseLines[m.width]
	} else if m.kind == moveShuffled && m.shuffle.reversesPixels(m.axes[tile.RunAxis]) {
		m.mirror = loops.ReversePixels
	}
	for a := range m.axes[:tile.RunAxis] {
		if m.axes[a].Src < 0 {
			m.flip(&m.axes[a])
		}
	}
}

// flip walks an axis from its other end.
func (m *Move) flip(axis *Span) {
	m.start.Dst, m.start.Src = m.start.Dst+(axis.N-1)*axis.Dst, m.start.Src+(axis.N-1)*axis.Src
	axis.Dst, axis.Src = -axis.Dst, -axis.Src
}

func (m *Move) dropRun() { m.axes = [tile.Rank]Span{{N: 1}, m.axes[0], m.axes[1], m.axes[2]} }

func (m *Move) choose(loops *simd.Set) moveKind {
	rows, run := &m.axes[tile.RowAxis], &m.axes[tile.RunAxis]
	if bytes := run.N * m.width; run.Dst == m.width {
		switch {
		case run.Src == m.width && (bytes >= VectorBytes || rows.N == 1):
			return moveRuns
		case run.Src == -m.width && bytes >= VectorBytes && loops.Reverse[m.width] != nil:
			return moveReversed
		case run.Src == 0 && bytes >= VectorBytes && loops.Splat[m.width] != nil:
			return moveSplat
		case m.planTransposition(loops, true):
			return moveTransposed
		case loops.Shuffle != nil && m.planShuffle():
			return moveShuffled
		case m.planTransposition(loops, false):
			return moveTransposed
		}
	}
	// A short innermost loop costs more in branches than it gains in locality within a tile.
	for a := range m.axes[:tile.RunAxis] {
		if other := &m.axes[a]; run.N < 8 && other.N > run.N {
			*run, *other = *other, *run
		}
	}
	return moveElements
}

// Run makes the move. If it is paced, it follows the route's strategy where its runs are long enough.
func (m *Move) Run(c *Carrier, dst, src unsafe.Pointer, paced bool) {
	a, b := &m.axes[0], &m.axes[1]
	for i := range a.N {
		for k := range b.N {
			to, from := unsafe.Add(dst, m.start.Dst+i*a.Dst+k*b.Dst), unsafe.Add(src, m.start.Src+i*a.Src+k*b.Src)
			if c.Route.Large && !c.Route.Fetched {
				m.fetchSource(c, from)
			}
			if !paced || !m.pacedPlane(c, to, from) {
				m.plane(c.Route.Loops, to, from, m.axes[tile.RowAxis], m.axes[tile.RunAxis])
			}
		}
	}
}

// plane moves some rows. They may be fewer than planned, and shorter, unless they are transposed.
func (m *Move) plane(loops *simd.Set, dst, src unsafe.Pointer, rows, run Span) {
	switch bytes := run.N * m.width; {
	case m.kind == moveRuns && rows.N > 1 && VectorBytes <= bytes && bytes <= 2*simd.Line && loops.CopyRows != nil:
		loops.CopyRows(dst, src, bytes, rows.N, rows.Dst, rows.Src, 0)
	case m.kind == moveRuns:
		for i := range rows.N {
			copy(tile.BytesAt(unsafe.Add(dst, i*rows.Dst), bytes), tile.BytesAt(unsafe.Add(src, i*rows.Src), bytes))
		}
	case m.kind == moveReversed && bytes >= VectorBytes:
		loops.Reverse[m.width](dst, unsafe.Add(src, m.width-bytes), bytes, rows.N, rows.Dst, rows.Src, 0)
	case m.kind == moveSplat && bytes >= VectorBytes:
		loops.Splat[m.width](dst, src, bytes, rows.N, rows.Dst, rows.Src, 0)
	case m.kind == moveShuffled && m.mirror != nil && run.N%simd.Line == 0:
		for i := range rows.N { // while the next row is prefetched
			to, low := unsafe.Add(dst, i*rows.Dst), unsafe.Add(src, i*rows.Src+(run.N-1)*run.Src)
			m.mirror(to, low, run.N*run.Dst/simd.Line, uintptr(low)+uintptr(rows.Src), uintptr(to)+uintptr(rows.Dst), 0)
		}
	case m.kind == moveShuffled:
		m.shuffle.plane(loops, dst, src, rows, run)
	case m.kind == moveTransposed:
		m.transpose(loops, dst, src)
	default:
		ElementMovers[m.width](dst, src, rows, run)
	}
}

// ElementMovers move some rows one element at a time.
var ElementMovers = simd.ByWidth[func(dst, src unsafe.Pointer, rows, run Span)]{
	1: moveEach[uint8], 2: moveEach[uint16], 4: moveEach[uint32], 8: moveEach[uint64],
}

func moveEach[T any](dst, src unsafe.Pointer, rows, run Span) {
	for i := range rows.N {
		to, from, left := i*rows.Dst, i*rows.Src, run.N
		for ; left >= 4; left -= 4 {
			d, s := unsafe.Add(dst, to), unsafe.Add(src, from)
			*(*T)(d) = *(*T)(s)
			*(*T)(unsafe.Add(d, run.Dst)) = *(*T)(unsafe.Add(s, run.Src))
			*(*T)(unsafe.Add(d, 2*run.Dst)) = *(*T)(unsafe.Add(s, 2*run.Src))
			*(*T)(unsafe.Add(d, 3*run.Dst)) = *(*T)(unsafe.Add(s, 3*run.Src))
			to, from = to+4*run.Dst, from+4*run.Src
		}
		for ; left > 0; left-- {
			*(*T)(unsafe.Add(dst, to)) = *(*T)(unsafe.Add(src, from))
			to, from = to+run.Dst, from+run.Src
		}
	}
}

// Transposes reports whether the planned move is a transposition.
func (m *Move) Transposes() bool { return m.kind == moveTransposed }
