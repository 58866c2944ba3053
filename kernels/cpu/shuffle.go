package cpu

import (
	"unsafe"

	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
)

// A shuffle moves short cells, several to each 16-byte load and store. It serves every layout whose
// inner axes are too short for a vector: 3-channel pixels flipped, one channel picked out, a column
// broadcast across a few others.
type shuffle struct {
	order  [vectorBytes]byte // for each byte of a group in dst, its place in the window on src
	window int               // where the 16 bytes that a group reads start, from its first cell
	cell   int               // bytes in one cell of dst
	cells  int               // in a group
	reach  int               // the bytes of src that one cell spans

	// Of a row of n cells, these are the groups whose load and store stay within it.
	n, groups int
}

// planShuffle folds the inner axes that fit in a vector into a cell, and reports whether shuffling
// along the next axis beats moving single elements. If so, that axis becomes the run.
func (m *move) planShuffle() bool {
	var offsets [vectorBytes]int // in src, of each byte in a group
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

	a := runAxis
	for ; a > 0; a-- {
		axis := m.axes[a]
		if axis.n*cell > vectorBytes || high-low+(axis.n-1)*abs(axis.src) > vectorBytes || m.axes[a-1].dst != axis.n*cell {
			break
		}
		low, high = repeat(axis.n, axis.src)
		cell *= axis.n
	}
	along := m.axes[a]
	reach := high - low + (along.n-1)*abs(along.src)
	if along.src == 0 || along.n*cell < 2*vectorBytes || reach < vectorBytes {
		return false
	}
	cells := min(vectorBytes/cell, (vectorBytes-(high-low))/abs(along.src)+1)
	if cells*cell < 2*m.width {
		return false
	}

	s := &m.shuffle
	s.cell, s.cells, s.window, s.reach, s.n = cell, cells, low, high-low, 0
	if along.src < 0 { // read the spare bytes from the side that is still to come
		s.window = high - vectorBytes
	}
	repeat(cells, along.src)
	for i := range cells * cell {
		s.order[i] = byte(offsets[i] - s.window)
	}
	for ; a < runAxis; a++ {
		m.dropRun()
	}
	return true
}

func (s *shuffle) run(loops *simd.Set, dst, src unsafe.Pointer, along span) {
	if s.n != along.n {
		s.n, s.groups = along.n, 0
		if read, written := s.reach+(along.n-1)*abs(along.src), along.n*s.cell; min(read, written) >= vectorBytes {
			s.groups = 1 + min((read-vectorBytes)/(s.cells*abs(along.src)), (written-vectorBytes)/(s.cells*s.cell))
		}
	}
	if s.groups > 0 {
		loops.Shuffle(dst, unsafe.Add(src, s.window), s.groups, s.cells*s.cell, s.cells*along.src, &s.order)
	}
	for i := s.groups * s.cells; i < along.n; i++ {
		for b, place := range s.order[:s.cell] {
			*(*byte)(unsafe.Add(dst, i*s.cell+b)) = *(*byte)(unsafe.Add(src, i*along.src+s.window+int(place)))
		}
	}
}
