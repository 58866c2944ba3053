package carry

import (
	"unsafe"

	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
	"github.com/tadpole/tadpole/kernels/cpu/internal/tile"
)

// A shuffle moves short cells, several to each 16-byte load and store. It serves every layout whose
// inner axes are too short for a vector: 3-channel pixels flipped, one channel picked out, a column
// broadcast across a few others.
type shuffle struct {
	order  [VectorBytes]byte // for each byte of a group in dst, its place in the window on src
	window int               // where the 16 bytes that a group reads start, from its first cell
	cell   int               // bytes in one cell of dst
	cells  int               // in a group
	reach  int               // the bytes of src that one cell spans

	// Of a row of n cells, these are the groups whose load and store stay within it.
	n, groups int
}

// planShuffle folds the inner axes that fit in a vector into a cell, and reports whether shuffling
// along the next axis beats moving single elements. If so, that axis becomes the run.
func (m *Move) planShuffle() bool {
	var offsets [VectorBytes]int // in src, of each byte in a group
	for i := range m.width {
		offsets[i] = i
	}
	cell, low, high := m.width, 0, m.width
	// repeat extends the offsets by n steps of an axis, and returns the range of src that they reach.
	repeat := func(n, step int) (int, int) {
		for i := cell; i < n*cell; i++ {
			offsets[i] = offsets[i-cell] + step
		}
		return low + min(0, (n-1)*step), high + max(0, (n-1)*step)
	}

	a := tile.RunAxis
	for ; a > 0; a-- {
		axis := m.axes[a]
		if axis.N*cell > VectorBytes || high-low+(axis.N-1)*tile.Abs(axis.Src) > VectorBytes ||
			m.axes[a-1].Dst != axis.N*cell {
			break
		}
		low, high = repeat(axis.N, axis.Src)
		cell *= axis.N
	}
	along := m.axes[a]
	reach := high - low + (along.N-1)*tile.Abs(along.Src)
	if along.Src == 0 || along.N*cell < 2*VectorBytes || reach < VectorBytes {
		return false
	}
	cells := min(VectorBytes/cell, (VectorBytes-(high-low))/tile.Abs(along.Src)+1)
	if cells*cell < 2*m.width {
		return false
	}

	s := &m.shuffle
	s.cell, s.cells, s.window, s.reach, s.n = cell, cells, low, high-low, 0
	if along.Src < 0 { // read the spare bytes from the side that is still to come
		s.window = high - VectorBytes
	}
	repeat(cells, along.Src)
	for i := range cells * cell {
		s.order[i] = byte(offsets[i] - s.window)
	}
	for ; a < tile.RunAxis; a++ {
		m.dropRun()
	}
	return true
}

// reversesPixels reports whether the shuffle does no more than reverse a row of 3-byte cells.
func (s *shuffle) reversesPixels(along Span) bool {
	first := s.order[0]
	return s.cell == 3 && along.Src == -3 && s.order[1] == first+1 && s.order[2] == first+2
}

// plane gives a row whole groups to its end, if what they overrun is the next row: that is written afterward,
// and has bytes to read on the side where the window has spare ones.
func (s *shuffle) plane(loops *simd.Set, dst, src unsafe.Pointer, rows, along Span) {
	first, last := 0, 0 // the rows that may overrun
	if rows.Dst == along.N*s.cell && rows.Src >= VectorBytes {
		last = rows.N - tile.CeilDiv(VectorBytes, rows.Dst)
		if along.Src < 0 {
			first = 1
		}
	}
	groups := tile.CeilDiv(along.N, s.cells)
	for i := range rows.N {
		to, from := unsafe.Add(dst, i*rows.Dst), unsafe.Add(src, i*rows.Src)
		if first <= i && i < last {
			loops.Shuffle(to, unsafe.Add(from, s.window), groups, s.cells*s.cell, s.cells*along.Src, &s.order)
		} else {
			s.run(loops, to, from, along)
		}
	}
}

// run stays within its row.
func (s *shuffle) run(loops *simd.Set, dst, src unsafe.Pointer, along Span) {
	s.fit(along)
	if s.groups > 0 {
		loops.Shuffle(dst, unsafe.Add(src, s.window), s.groups, s.cells*s.cell, s.cells*along.Src, &s.order)
	}
	s.finish(dst, src, along)
}

// runFetching is run, and prefetches as much from two addresses.
func (s *shuffle) runFetching(loops *simd.Set, dst, src unsafe.Pointer, along Span, srcAhead, dstAhead uintptr) {
	s.fit(along)
	window := unsafe.Add(src, s.window)
	loops.ShuffleFetching(dst, window, s.groups, s.cells*s.cell, s.cells*along.Src, &s.order, srcAhead, dstAhead)
	s.finish(dst, src, along)
}

// fit counts the groups of a row.
func (s *shuffle) fit(along Span) {
	if s.n == along.N {
		return
	}
	s.n, s.groups = along.N, 0
	if read, written := s.reach+(along.N-1)*tile.Abs(along.Src), along.N*s.cell; min(read, written) >= VectorBytes {
		s.groups = 1 + min((read-VectorBytes)/(s.cells*tile.Abs(along.Src)), (written-VectorBytes)/(s.cells*s.cell))
	}
}

// finish moves the cells that follow a row's groups.
func (s *shuffle) finish(dst, src unsafe.Pointer, along Span) {
	for i := s.groups * s.cells; i < along.N; i++ {
		for b, place := range s.order[:s.cell] {
			*(*byte)(unsafe.Add(dst, i*s.cell+b)) = *(*byte)(unsafe.Add(src, i*along.Src+s.window+int(place)))
		}
	}
}
