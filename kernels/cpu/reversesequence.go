package cpu

import (
	"unsafe"

	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
	"github.com/tadpole/tadpole/shape"
)

// step is an operand without memory, whose offset counts along the sequence.
const lengths, step = device.Y, device.Z

// A sequencePlan sees the data as cells: the features of one step of one entry, if they are contiguous.
// A tile is some steps of some sequences, where a sequence is a line of cells that share one length.
type sequencePlan struct {
	cell      int  // bytes
	timeMajor bool // the steps are a tile's rows, and the sequences lie side by side
}

func (j *job) reverseSequence() {
	l, out, x := &j.loop, j.op.Args[device.Out].Core, j.op.Args[device.X].Core
	j.cell = j.args[device.Out].size
	if inner := l.Inner(); inner.Stride == (shape.Offsets{device.Out: 1, device.X: 1}) && inner.Len*j.cell <= j.directTile() {
		j.cell *= l.Remove(l.Rank - 1).Len
	}
	if l.Rank == 0 {
		l.Append(shape.Axis{Len: 1})
	}
	// X stays at the first step: where a tile reads from depends on the lengths.
	l.Append(shape.Axis{Len: x.Len, Stride: shape.Offsets{device.Out: out.Stride, step: 1}})
	sequences, steps := &l.Axes[l.Rank-2], &l.Axes[l.Rank-1]

	lim := limits{volume: max(j.directTile()/j.cell, 1), rank: 2, adjacent: true, cross: noAxis}
	if j.cell < minStream {
		lim.run = tileBytes / j.cell
	}
	j.timeMajor = sequences.Len > 1 && sequences.Stride[device.Out] < abs(out.Stride) && j.cell < minStream
	if j.timeMajor { // whole sequences, a few lines wide, stay in the cache while they are picked from
		*sequences, *steps = *steps, *sequences
		lim.run = ceilDiv(8*simd.Line, j.cell)
	} else {
		lim.volume = min(lim.volume, scratchBytes/8*x.Len) // the lengths must fit in scratch memory
	}
	j.tiles.cut(l, lim)
	j.eachTile((*worker).sequenceTiles)
}

func (w *worker) sequenceTiles(from, to int) {
	out, x := &w.args[device.Out], &w.args[device.X]
	core := w.op.Args[device.X].Core
	across, along := rowAxis, runAxis
	if w.timeMajor {
		across, along = along, across
	}
	w.seek(from)
	for range to - from {
		t := w.next()
		strides := &w.tiles.strides
		lens := t.lens
		lens[along] = 1
		s := sequences{
			dst: out.at(t.offset[device.Out]), src: x.at(t.offset[device.X]),
			lengths: sliceAt[int64](w.gather(lengths, t.offset[lengths], &lens, &strides[lengths], shape.Int64), t.lens[across]),
			across:  span{t.lens[across], strides[device.Out][across] * out.size, strides[device.X][across] * out.size},
			along:   span{t.lens[along], strides[device.Out][along] * out.size, core.Stride * out.size},
			first:   t.offset[step], steps: core.Len,
		}
		if pick := pickers[min(w.cell, len(pickers)-1)]; pick != nil && (w.timeMajor || s.along.n < 12) {
			pick(s, w.timeMajor)
		} else {
			w.reverseEach(&s)
		}
	}
	w.drain()
}

// sequences are one tile: the steps first <= i < first+along.n of across.n sequences.
type sequences struct {
	dst, src      unsafe.Pointer // dst is at the tile's first step, and src at step 0
	lengths       []int64
	across, along span
	first, steps  int
}

// length is clamped because a mapped file may change after it was checked.
func (s *sequences) length(i int) int { return int(min(uint64(s.lengths[i]), uint64(s.steps))) }

// reverseEach moves each sequence as two lines of cells: one reversed, one as it is.
func (w *worker) reverseEach(s *sequences) {
	bytes := s.along.n * w.cell
	spooled := w.stream && w.cell < minStream && s.along.dst == w.cell && bytes <= tileBytes
	for i := range s.across.n {
		dst, src, length := unsafe.Add(s.dst, i*s.across.dst), unsafe.Add(s.src, i*s.across.src), s.length(i)
		if spooled {
			w.ahead = uintptr(src) + uintptr(max(bytes, visitBytes))
			dst = w.reserve(dst, bytes)
		}
		flipped := min(max(length-s.first, 0), s.along.n)
		if flipped > 0 { // from the far end, so that the reads go forward
			w.moveCells(unsafe.Add(dst, (flipped-1)*s.along.dst), unsafe.Add(src, (length-s.first-flipped)*s.along.src),
				span{flipped, -s.along.dst, s.along.src})
		}
		if flipped < s.along.n {
			w.moveCells(unsafe.Add(dst, flipped*s.along.dst), unsafe.Add(src, (s.first+flipped)*s.along.src),
				span{s.along.n - flipped, s.along.dst, s.along.src})
		}
	}
}

func (w *worker) moveCells(dst, src unsafe.Pointer, line span) {
	cell, bytes := w.cell, line.n*w.cell
	single := cell < len(elementMovers) && elementMovers[cell] != nil
	switch {
	case cell >= minStream:
		w.ahead = 0
		w.weave(line.n, 1, 1, func(i, _, _ int) { w.write(unsafe.Add(dst, i*line.dst), unsafe.Add(src, i*line.src), cell) })
	case line.dst == cell && line.src == cell:
		copy(bytesAt(dst, bytes), bytesAt(src, bytes))
	case single && line.dst == -cell && line.src == cell && bytes >= vectorBytes && w.loops.Reverse[cell] != nil:
		w.loops.Reverse[cell](unsafe.Add(dst, cell-bytes), src, bytes, 1, 0, 0, 0)
	case single:
		elementMovers[cell](dst, src, span{n: 1}, line)
	case cell < vectorBytes: // as columns of single elements
		size := w.args[device.Out].size
		elementMovers[size](dst, src, span{cell / size, size, size}, line)
	default:
		for i := range line.n {
			copy(bytesAt(unsafe.Add(dst, i*line.dst), cell), bytesAt(unsafe.Add(src, i*line.src), cell))
		}
	}
}

var pickers = [10]func(s sequences, timeMajor bool){1: pick[uint8], 2: pick[uint16], 4: pick[uint32], 8: pick[uint64]}

// pick fetches one element at a time, without a branch on the lengths. It serves sequences that are
// too short for a vector, or that lie side by side.
func pick[T any](s sequences, timeMajor bool) {
	source := func(step, length int) int { return step + (length-1-2*step)&((step-length)>>63) }
	if timeMajor || s.along.n < 4 {
		for k := range s.along.n {
			dst := unsafe.Add(s.dst, k*s.along.dst)
			for i := range s.lengths {
				*(*T)(unsafe.Add(dst, i*s.across.dst)) = *(*T)(unsafe.Add(s.src, i*s.across.src+source(s.first+k, s.length(i))*s.along.src))
			}
		}
		return
	}
	for i := range s.lengths {
		dst, src, length := unsafe.Add(s.dst, i*s.across.dst), unsafe.Add(s.src, i*s.across.src), s.length(i)
		for k := range s.along.n {
			*(*T)(unsafe.Add(dst, k*s.along.dst)) = *(*T)(unsafe.Add(src, source(s.first+k, length)*s.along.src))
		}
	}
}
