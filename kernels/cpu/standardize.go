package cpu

import (
	"math"

	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
	"github.com/tadpole/tadpole/shape"
)

const mean, std = device.Y, device.Z

func (j *job) standardize() {
	as := j.op.Precision()
	if as == shape.Float32 && j.spoilsFloat32() {
		as = shape.Float64
	}
	j.scale = j.loops.Standardize[as]
	// A mean below half the last place of the largest float cannot make x - mean overflow.
	if j.args[device.X].dtype == shape.Float64 && j.args[mean].dtype == shape.Float64 && j.anyOutside(mean, 0, 0x1p960) {
		j.scale = simd.StandardizeHuge
	}
	j.planElementwise(as, as, false)
	if j.planPixels() {
		j.eachTile((*worker).pixelTiles)
		return
	}
	j.eachTile((*worker).standardizeTiles)
}

// spoilsFloat32 reports whether a mean or a std is out of float32's normal range, or a mean so large
// that x - mean may overflow.
func (j *job) spoilsFloat32() bool {
	const smallest = 0x1p-126
	means := j.args[mean].dtype
	return means.IsFloat() && means != shape.Float16 && j.anyOutside(mean, smallest, 0x1p100) ||
		j.args[std].dtype == shape.Float64 && j.anyOutside(std, smallest, math.MaxFloat32)
}

func (w *worker) standardizeTiles(from, to int) {
	size := w.as.Size()
	w.seek(from)
	for range to - from {
		t := w.next()
		rows, n := w.runs(&t)
		out, mode := w.target(&t, n)
		xs, means, stds := w.load(device.X, &t), w.load(mean, &t), w.load(std, &t)
		blocks, rest := n/simd.Block, n%simd.Block
		if out.step = simd.Block * size; blocks > 0 {
			w.weave(rows, blocks, visitBytes/out.step, func(row, i, count int) {
				w.scale(out.block(row, i), xs.block(row, i), means.block(row, i), stds.block(row, i), count, xs.step, means.step, stds.step, mode)
			})
		}
		for i := 0; rest > 0 && i < rows; i++ {
			x, m, s := w.tail(device.X, xs.row(i), blocks, rest), w.tail(mean, means.row(i), blocks, rest), w.tail(std, stds.row(i), blocks, rest)
			w.scale(w.tailTarget(), x, m, s, 1, 0, 0, 0, 0)
			copy(bytesAt(out.block(i, blocks), rest*size), bytesAt(w.tailTarget(), rest*size))
		}
		w.flush(&t)
	}
}
