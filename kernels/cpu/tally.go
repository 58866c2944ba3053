package cpu

import (
	"math"
	"unsafe"

	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
	"github.com/tadpole/tadpole/shape"
)

// A block's values are summed as distances from a shift, in one pass and with no division. The first
// block's shift is its first value, which is at most sqrt(n) deviations from its mean, so a short
// block bounds the cancellation. Later ones use the mean so far, and may be a few times as long as
// all before them.
const (
	firstBlock  = 2048
	blockGrowth = 4
	laneDepth   = 2048                    // the most values that one column's running sum takes
	rowDepth    = 8192                    // the same for a row, whose values are spread over a vector's lanes
	pilot       = strands * rowDepth / 64 // the fewest values whose mean may shift a block of several such rows
)

// A tally is the moments so far of one group of TADs, and the sums of its open block.
type tally struct {
	sums     simd.Sums
	byteSums simd.ByteSums
	moments  [simd.MaxLanes]device.Moments
	shifted  [simd.MaxLanes]bool // the TAD has a finite shift
	_        [simd.Line]byte

	group   tile
	tads    int
	copies  int // lanes for each TAD: narrow rows are joined into a wide one, and one long row is cut into a few
	started bool
	waiting bool // some TAD has had only NaN and infinity, and so has no shift yet

	first, next  int // the block's range of steps' tiles
	steps, limit int // in the block
}

func (w *worker) startTally(group *tile, first int) {
	t := &w.tally
	t.group, t.tads, t.copies = *group, group.lens.volume(), 1
	t.started, t.first, t.next, t.steps, t.limit = false, first, first, 0, firstBlock
	if w.summed == shape.Uint8 {
		t.limit = simd.MaxByteCount
	}
	if w.rowwise && w.summed != shape.Uint8 && w.steps.full.volume() > firstBlock {
		t.copies = strands
	}
	if w.rowwise || w.inPlace && w.steps.strides[device.X][runAxis] != t.tads {
		return
	}
	// Widen until the rows are whole vectors and a few lines long, if there are rows to spare.
	size, spare := w.summed.Size(), w.steps.full.volume()/16
	for lanes := t.tads; (lanes*size%simd.Line != 0 || lanes*size < 8*simd.Line) && 2*lanes <= simd.MaxLanes && 2*t.copies <= spare; lanes *= 2 {
		t.copies *= 2
	}
}

func (w *worker) addMatrix(m matrix) {
	t := &w.tally
	if t.steps > 0 && t.steps+m.steps > t.limit {
		w.closeBlock()
	}
	if t.steps == 0 {
		w.openBlock(&m)
		if m.steps > t.limit && w.rowwise && (!t.started || t.moments[0].N < pilot) {
			w.refineShift(&m)
		}
	} else if t.waiting {
		w.findShifts(&m)
	}
	t.steps, t.next = t.steps+m.steps, t.next+1

	each, rest := m.steps/t.copies, m.steps%t.copies
	switch {
	case w.rowwise && t.copies == 1:
		w.addSums(m.start, t.tads, m.steps, m.tadStride)
	case each == 0:
	case w.rowwise:
		w.addSums(m.start, t.copies, each, each*m.stepStride)
	default:
		w.addSums(m.start, each, t.tads*t.copies, m.stepStride*t.copies)
	}
	if rest > 0 {
		w.addSums(unsafe.Add(m.start, (m.steps-rest)*m.stepStride), 1, t.tads*rest, 0)
	}
}

// refineShift moves the shift of one long TAD to the mean of its first values, which makes it good
// for a block many times their number.
func (w *worker) refineShift(m *matrix) {
	t, s := &w.tally, &w.tally.sums
	w.addSums(m.start, 1, pilot, 0)
	if mean := s.Shift[0] + s.S1[0]/pilot; isFinite(mean) {
		s.Shift[0] = mean
	}
	s.S1[0], s.S2[0], s.S3[0], s.S4[0] = 0, 0, 0, 0
	t.copyShifts()
}

func (w *worker) addSums(x unsafe.Pointer, rows, n, stride int) {
	switch t := &w.tally; {
	case w.summed == shape.Uint8 && w.rowwise:
		w.loops.ByteRows(&t.byteSums, x, rows, n, stride)
	case w.summed == shape.Uint8:
		w.loops.ByteColumns(&t.byteSums, x, rows, n, stride)
	case w.rowwise:
		w.loops.Rows[w.summed][w.variant](&t.sums, x, rows, n, stride)
	default:
		w.loops.Columns[w.summed][w.variant](&t.sums, x, rows, n, stride)
	}
}

func (w *worker) openBlock(m *matrix) {
	t, s := &w.tally, &w.tally.sums
	lanes := t.tads * t.copies
	if w.summed == shape.Uint8 {
		clear(t.byteSums.S1[:lanes])
		clear(t.byteSums.S2[:lanes])
		return
	}
	clear(s.S1[:lanes])
	clear(s.S2[:lanes])
	if w.variant != 0 {
		clear(s.S3[:lanes])
		clear(s.S4[:lanes])
		clear(s.N[:lanes])
		for i := range lanes {
			s.Min[i], s.Max[i] = math.Inf(1), math.Inf(-1)
		}
	}

	t.waiting = false
	for i := range t.tads {
		shift := m.at(w.summed, i, 0)
		if t.started && t.moments[i].N > 0 {
			shift = t.moments[i].Mean
		}
		if t.shifted[i] = isFinite(shift); !t.shifted[i] {
			// Unless NaNs are skipped, the mean is no longer finite whatever follows.
			shift, t.waiting = 0, w.variant&simd.SkipNaN != 0
		}
		s.Shift[i] = shift
	}
	if t.waiting {
		w.findShifts(m)
	} else {
		t.copyShifts()
	}
}

// findShifts gives each TAD that lacks a shift its first finite value. Its sums have no finite term
// yet, so they stay right.
func (w *worker) findShifts(m *matrix) {
	t := &w.tally
	t.waiting = false
	for i := range t.tads {
		for step := 0; !t.shifted[i] && step < m.steps; step++ {
			if x := m.at(w.summed, i, step); isFinite(x) {
				t.sums.Shift[i], t.shifted[i] = x, true
			}
		}
		t.waiting = t.waiting || !t.shifted[i]
	}
	t.copyShifts()
}

func (t *tally) copyShifts() {
	for n := t.tads; n < t.tads*t.copies; n *= 2 {
		copy(t.sums.Shift[n:], t.sums.Shift[:n])
	}
}

func (m *matrix) at(dtype shape.DType, tad, step int) float64 {
	p := unsafe.Add(m.start, tad*m.tadStride+step*m.stepStride)
	if dtype == shape.Float32 {
		return float64(*(*float32)(p))
	}
	return *(*float64)(p)
}

func isFinite(x float64) bool { return x-x == 0 }

// closeBlock turns the sums into moments, and merges those into the tally.
func (w *worker) closeBlock() {
	t, s := &w.tally, &w.tally.sums
	if w.summed == shape.Uint8 {
		t.recenterBytes()
	} else {
		t.joinCopies(w.variant)
	}
	var block device.Moments
	fewest, skipNaN, full := int64(math.MaxInt32), w.variant&simd.SkipNaN != 0, w.variant&simd.Full != 0
	for i := range t.tads {
		m := &t.moments[i]
		if t.started {
			m = &block
		}
		if m.N = int64(t.steps); skipNaN {
			m.N = s.N[i]
		}
		s1, s2 := s.S1[i], s.S2[i]
		d := s1 / float64(m.N)
		m.Mean, m.Low = device.TwoSum(s.Shift[i], d)
		if m.M2 = s2 - s1*d; m.M2 < 0 {
			m.M2 = 0
		}
		if full {
			m.M3 = s.S3[i] - d*(3*s2-2*d*s1)
			m.M4 = s.S4[i] - d*(4*s.S3[i]-d*(6*s2-3*d*s1))
			m.Min, m.Max = s.Min[i], s.Max[i]
		}
		if !isFinite(s2) {
			w.repair(m, i)
		}
		if t.started {
			t.moments[i].Merge(m)
		}
		fewest = min(fewest, t.moments[i].N)
	}
	t.started, t.first, t.steps = true, t.next, 0
	if w.summed != shape.Uint8 {
		deepest := laneDepth * t.copies
		if w.rowwise {
			deepest = rowDepth
		}
		t.limit = int(max(firstBlock, min(blockGrowth*fewest, int64(deepest))))
	}
}

// joinCopies adds the lanes of each TAD into its first.
func (t *tally) joinCopies(variant simd.Variant) {
	s := &t.sums
	for half := t.tads * t.copies / 2; half >= t.tads; half /= 2 {
		for i := range half {
			s.S1[i] += s.S1[half+i]
			s.S2[i] += s.S2[half+i]
		}
		for i := 0; variant != 0 && i < half; i++ {
			s.S3[i] += s.S3[half+i]
			s.S4[i] += s.S4[half+i]
			s.N[i] += s.N[half+i]
			s.Min[i], s.Max[i] = min(s.Min[i], s.Min[half+i]), max(s.Max[i], s.Max[half+i])
		}
	}
}

// recenterBytes restates the exact sums of bytes about a whole number near their mean.
func (t *tally) recenterBytes() {
	b, n := &t.byteSums, int64(t.steps)
	for half := t.tads * t.copies / 2; half >= t.tads; half /= 2 {
		for i := range half {
			b.S1[i] += b.S1[half+i]
			b.S2[i] += b.S2[half+i]
		}
	}
	inverse := 1 / float64(n)
	for i := range t.tads {
		s1, s2 := int64(b.S1[i]), int64(b.S2[i])
		c := int64(float64(s1)*inverse + 0.5)
		t.sums.Shift[i], t.sums.S1[i], t.sums.S2[i] = float64(c), float64(s1-n*c), float64(s2-c*(2*s1-n*c))
	}
}

// repair sets the moments of a block whose sum of squares is not finite. That is NaN only if a value
// was. If it is infinite, so was a value, or else float64 distances overflowed.
func (w *worker) repair(m *device.Moments, tad int) {
	t, nan := &w.tally, math.NaN()
	m.Mean, m.Low, m.M2, m.M3, m.M4 = t.sums.S1[tad], 0, nan, nan, nan
	if math.IsNaN(t.sums.S2[tad]) {
		m.Mean, m.Min, m.Max = nan, nan, nan
		return
	}
	x := &w.args[device.X]
	if x.dtype != shape.Float64 {
		return
	}
	// Only merging the values one by one can tell which.
	*m = device.Moments{}
	across, along, wide := &w.tiles.strides[device.X], &w.steps.strides[device.X], t.group.lens[runAxis]
	start := t.group.offset[device.X] + tad/wide*across[rowAxis] + tad%wide*across[runAxis]
	var at shape.Cursor
	at.Seek(&w.steps.grid, t.first)
	for range t.next - t.first {
		lens := w.steps.lens(&at)
		for row := range lens[rowAxis] {
			for i := range lens[runAxis] {
				if v := *(*float64)(x.at(start + at.Offset[device.X] + row*along[rowAxis] + i*along[runAxis])); !math.IsNaN(v) {
					m.Merge(&device.Moments{N: 1, Mean: v, M2: v - v, M3: v - v, M4: v - v, Min: v, Max: v})
				}
			}
		}
		at.Next(&w.steps.grid)
	}
}
