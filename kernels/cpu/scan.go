package cpu

import (
	"math"
	"sync/atomic"

	"github.com/tadpole/tadpole/shape"
)

// A scanPlan looks through one operand for a value that a narrower dtype would spoil.
type scanPlan struct {
	scanned   int
	low, high float64
	found     atomic.Bool
}

// anyOutside reports whether input i holds a value, other than 0 and NaN, whose magnitude is outside
// [low, high]. It leaves j.tiles to be planned again.
func (j *job) anyOutside(i int, low, high float64) bool {
	var own shape.Loop
	own.Offset[i] = j.loop.Offset[i]
	for _, axis := range j.loop.Axes[:j.loop.Rank] {
		if axis.Stride[i] != 0 {
			own.Append(shape.Axis{Len: axis.Len})
			own.Axes[own.Rank-1].Stride[i] = axis.Stride[i]
		}
	}
	own.Simplify(i)
	j.tiles.cut(&own, limits{volume: tileBytes / 8, rank: boxRank, cross: noAxis})
	j.scanned, j.low, j.high = i, low, high
	j.found.Store(false)
	j.parallel(j.tiles.grid.Len(), j.op.Bytes(i), (*worker).scanTiles)
	return j.found.Load()
}

func (w *worker) scanTiles(from, to int) {
	// Without its sign, a float's bits are in the order of its magnitude.
	i, low, high, infinity := w.scanned, math.Float64bits(w.low)<<1, math.Float64bits(w.high)<<1, math.Float64bits(math.Inf(1))<<1
	w.seek(from)
	for range to - from {
		t := w.next()
		for _, bits := range sliceAt[uint64](w.gather(i, t.offset[i], &t.lens, &w.tiles.strides[i], shape.Float64), t.lens.volume()) {
			if bits <<= 1; bits-low > high-low && bits != 0 && bits <= infinity {
				w.found.Store(true)
				return
			}
		}
	}
}
