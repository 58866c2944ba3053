package cpu

import (
	"cmp"
	"unsafe"

	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
	"github.com/tadpole/tadpole/shape"
)

// maxChannels is the widest pixel of which four fit in one load.
const maxChannels = 5

// planPixels reports whether a Standardize turns uint8 pixels into float32 planes, each with one mean
// and one std. One loop then picks, converts and scales, with no scratch memory between.
func (j *job) planPixels() bool {
	l, inner := &j.loop, j.loop.Inner()
	if j.loops.StandardizePixels == nil || j.args[device.X].dtype != shape.Uint8 || j.as != shape.Float32 || !j.direct || !j.byRows ||
		inner.Stride[device.X] < 1 || inner.Stride[device.X] > maxChannels || inner.Stride[mean] != 0 || inner.Stride[std] != 0 {
		return false
	}
	if j.anyOutside(mean, 1/simd.MaxPixelFit, simd.MaxPixelFit) || j.anyOutside(std, 1/simd.MaxPixelFit, simd.MaxPixelFit) {
		j.planElementwise(j.as, j.as, false)
		return false
	}
	lim := limits{volume: j.directTile() / 4, rank: 2, adjacent: true, cross: noAxis}
	lim.run = min(inner.Len, lim.volume/maxChannels&^(simd.Block-1))
	lim.volume = maxChannels * lim.run // a tile has all the channels of its pixels
	j.tiles.cut(l, lim)
	return true
}

func (w *worker) pixelTiles(from, to int) {
	x, strides := &w.args[device.X], &w.tiles.strides
	stride, order := strides[device.X][runAxis], (*[vectorBytes]byte)(unsafe.Pointer(&w.tails[device.X]))
	*order = simd.PixelOrder(stride)
	fit := func(i int, t *tile, row int) float32 {
		return float32(w.args[i].element(t.offset[i] + row*strides[i][rowAxis]).Float64())
	}
	w.seek(from)
	for range to - from {
		t := w.next()
		rows, n := w.runs(&t)
		out, mode := w.target(&t, n)
		var means, stds [maxChannels]float32
		for row := range rows {
			means[row], stds[row] = fit(mean, &t, row), cmp.Or(fit(std, &t, row), 1)
		}
		scale := func(row int, dst, src unsafe.Pointer, blocks int, mode simd.Mode) {
			w.loops.StandardizePixels(dst, src, blocks, stride, order, means[row], stds[row], mode)
		}
		pixel := func(row, i int) unsafe.Pointer {
			return x.at(t.offset[device.X] + row*strides[device.X][rowAxis] + i*stride)
		}

		// The loop reads past its last element, so the end of a row goes through a padded copy.
		const piece = visitBytes / 4
		safe := max(n-vectorBytes, 0) &^ (simd.Block - 1)
		for i := 0; i < safe; i += piece {
			for row := range rows {
				scale(row, unsafe.Add(out.row(row), 4*i), pixel(row, i), min(piece, safe-i)/simd.Block, mode)
			}
		}
		padded, result, bytes := w.buffers[device.X][0].start(), w.buffers[device.Out][0].start(), (n-safe-1)*stride+1
		for row := range rows {
			copy(bytesAt(padded, bytes), bytesAt(pixel(row, safe), bytes))
			scale(row, result, padded, ceilDiv(n-safe, simd.Block), 0)
			w.write(unsafe.Add(out.row(row), 4*safe), result, 4*(n-safe))
		}
	}
}
