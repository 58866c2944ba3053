package cpu

import (
	"slices"
	"sort"
	"unsafe"

	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
	"github.com/tadpole/tadpole/shape"
)

// A maskPlan compares one ascending row of integers with a number for each row of the output, as when
// positions meet lengths. Each row of answers is then some of one kind and the rest of the other, so it
// is copied from a window on one long such row.
type maskPlan struct {
	bounds    int // the operand with a number for each row
	positions []int64
	inclusive int64 // 1 if a position at the bound is of the first kind
	stairs    []uint8
}

// planMask reports whether the op is such a mask, with enough rows to repay looking.
func (j *job) planMask() bool {
	const fewestRows = 64
	l, inner, predicate := &j.loop, j.loop.Inner(), j.op.Predicate
	positions := device.X
	if j.bounds = device.Y; inner.Stride[device.X] == 0 {
		positions, j.bounds, predicate = device.Y, device.X, predicate.Swapped()
	}
	row, n := &j.args[positions], inner.Len
	if predicate == device.EQ || predicate == device.NE || !shape.Int64.Holds(row.dtype) || !shape.Int64.Holds(j.args[j.bounds].dtype) ||
		inner.Stride[j.bounds] != 0 || inner.Stride[device.Out] != 1 || n < simd.Block/2 || n > scratchBytes ||
		l.Rank != 2 || l.Axes[0].Len < fewestRows || l.Axes[0].Stride[positions] != 0 {
		return false
	}
	j.positions = slices.Grow(j.positions[:0], n)[:n]
	j.scanned = positions
	j.parallel(1, 0, (*worker).loadPositions)
	if !slices.IsSorted(j.positions) {
		return false
	}
	j.inclusive = int64(bit(predicate == device.LE || predicate == device.GT))
	j.stairs = slices.Grow(j.stairs[:0], 2*n)[:2*n]
	for i, first := 0, bit(predicate == device.LT || predicate == device.LE); i < n; i++ {
		j.stairs[i], j.stairs[n+i] = first, first^1
	}
	j.tiles.cut(l, limits{volume: n * min(max(directBytes/n, 1), tileBytes/8), rank: 2, adjacent: true, cross: noAxis})
	return true
}

func (w *worker) loadPositions(_, _ int) {
	const piece = scratchBytes / 8
	i, stride := w.scanned, w.loop.Inner().Stride[w.scanned]
	for first := 0; first < len(w.positions); first += piece {
		lens := box{1, 1, 1, min(piece, len(w.positions)-first)}
		values := w.gather(i, w.loop.Offset[i]+first*stride, &lens, &box{runAxis: stride}, shape.Int64)
		copy(w.positions[first:], sliceAt[int64](values, lens[runAxis]))
	}
}

func (w *worker) maskTiles(from, to int) {
	out, n := &w.args[device.Out], len(w.positions)
	w.seek(from)
	for range to - from {
		t := w.next()
		rows := box{1, 1, t.lens[rowAxis], 1}
		bounds := sliceAt[int64](w.gather(w.bounds, t.offset[w.bounds], &rows, &w.tiles.strides[w.bounds], shape.Int64), rows[rowAxis])
		for i, bound := range bounds {
			window := unsafe.Pointer(&w.stairs[n-w.countBelow(bound)])
			w.put(out.at(t.offset[device.Out]+i*w.tiles.strides[device.Out][rowAxis]), window, n)
		}
	}
	w.drain()
}

// countBelow returns how many positions are of the first kind. They are mostly consecutive, so the
// bound itself is the first guess.
func (m *maskPlan) countBelow(bound int64) int {
	p, below := m.positions, func(position int64) bool { return position < bound || m.inclusive != 0 && position == bound }
	guess := int(min(max(bound-p[0]+m.inclusive, 0), int64(len(p))))
	if (guess == 0 || below(p[guess-1])) && (guess == len(p) || !below(p[guess])) {
		return guess
	}
	return sort.Search(len(p), func(i int) bool { return !below(p[i]) })
}
