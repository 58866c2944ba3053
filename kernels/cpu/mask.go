package cpu

import (
	"math"
	"slices"
	"unsafe"

	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
	"github.com/tadpole/tadpole/shape"
)

// A maskPlan compares one row of small integers with a number for each row of the output, as when
// positions meet lengths. Only a few different rows of answers exist, so each is worked out once, and
// the output is copied from those.
type maskPlan struct {
	positions, bounds int     // the operands
	masks             []uint8 // a padded row of answers for each bound from lowest to highest
	maskStride        int
	lowest, highest   int // any bound past these gives the same answers
}

const (
	maxMaskBytes = 1 << 20
	maskReuse    = 8 // the fewest rows of output for each row of answers
)

// planMask reports whether a planned comparison is such a mask, and if so works out the answers.
func (j *job) planMask() bool {
	l, inner := &j.loop, j.loop.Inner()
	if j.positions, j.bounds = device.X, device.Y; inner.Stride[device.X] == 0 {
		j.positions, j.bounds = device.Y, device.X
	}
	if j.as != shape.Int16 || l.Rank != 2 || inner.Len > scratchBytes/8 || inner.Len < simd.Block/2 ||
		inner.Stride[device.Out] != 1 || inner.Stride[j.bounds] != 0 || l.Axes[0].Stride[j.positions] != 0 {
		return false
	}
	j.masks = j.masks[:0]
	j.parallel(1, 0, (*worker).makeMasks)
	if len(j.masks) == 0 {
		return false
	}
	j.tiles.cut(l, limits{volume: inner.Len * min(j.directTile()/inner.Len, tileBytes/8), rank: 2, adjacent: true, cross: noAxis})
	return true
}

func (w *worker) makeMasks(_, _ int) {
	inner, padded := w.loop.Inner(), w.buffers[device.Out][0].start()
	lens, strides := box{1, 1, 1, inner.Len}, box{runAxis: inner.Stride[w.positions]}
	positions := sliceAt[int16](padded, inner.Len)
	copy(positions, sliceAt[int16](w.gather(w.positions, w.loop.Offset[w.positions], &lens, &strides, shape.Int16), inner.Len))
	w.lowest, w.highest = max(int(slices.Min(positions))-1, math.MinInt16), min(int(slices.Max(positions))+1, math.MaxInt16)
	count, blocks := w.highest-w.lowest+1, ceilDiv(inner.Len, simd.Block)
	if w.maskStride = blocks * simd.Block; count*w.maskStride > maxMaskBytes || count*maskReuse > w.loop.Axes[0].Len {
		return
	}

	w.masks = slices.Grow(w.masks, count*w.maskStride)[:count*w.maskStride]
	var args [shape.MaxOperands]view
	args[w.positions], args[w.bounds] = view{start: padded, step: 2 * simd.Block}, view{start: w.tailTarget()}
	left, right, bound := &args[w.left], &args[w.right], sliceAt[int16](w.tailTarget(), simd.Block)
	w.sweep = simd.Sweep{Rows: 1, Blocks: blocks, XStep: left.step, YStep: right.step, Mode: w.mode}
	for row := range count {
		for i := range bound {
			bound[i] = int16(w.lowest + row)
		}
		w.test(unsafe.Pointer(&w.masks[row*w.maskStride]), left.start, right.start, &w.sweep)
	}
}

func (w *worker) maskTiles(from, to int) {
	out, strides := &w.args[device.Out], &w.tiles.strides
	w.seek(from)
	for range to - from {
		t := w.next()
		rows := box{1, 1, t.lens[rowAxis], 1}
		bounds := sliceAt[int16](w.gather(w.bounds, t.offset[w.bounds], &rows, &strides[w.bounds], shape.Int16), rows[rowAxis])
		dst, n, stride := out.at(t.offset[device.Out]), t.lens[runAxis], strides[device.Out][rowAxis]
		whole := w.stream && (int(uintptr(dst))|n|stride)%simd.Line == 0
		for i, bound := range bounds {
			if whole {
				w.loops.StreamLines(unsafe.Add(dst, i*stride), w.mask(bound), n/simd.Line, uintptr(w.mask(bounds[min(i+2, len(bounds)-1)])))
			} else {
				w.put(unsafe.Add(dst, i*stride), w.mask(bound), n)
			}
		}
	}
	w.drain()
}

func (m *maskPlan) mask(bound int16) unsafe.Pointer {
	return unsafe.Pointer(&m.masks[(min(max(int(bound), m.lowest), m.highest)-m.lowest)*m.maskStride])
}
