package cpu

import (
	"math"
	"unsafe"

	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/internal/number"
	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
	"github.com/tadpole/tadpole/shape"
)

// A hotPlan is a OneHot of few classes, where lighting single elements would cost more than writing
// the output. A vector loop compares each byte of the output with its index instead.
type hotPlan struct {
	beside      int // the classes that lie side by side in the output: all of them, or one
	planes      int // and those that lie apart
	planeStride int
}

// planHotLines reports whether the vector loop serves. If so, the tiles cover the indices alone.
func (j *job) planHotLines() bool {
	const mostClasses = 127 // an index must saturate past it as an int8
	core, size, l := j.op.Args[device.Out].Core, j.args[device.Out].size, &j.op.Loop
	if j.beside, j.planes, j.planeStride = 1, core.Len, core.Stride; core.Stride == 1 {
		j.beside, j.planes = core.Len, 1
	}
	inner, bytes := l.Inner(), simd.HotGroup*j.beside*size
	if j.loops.OneHot == nil || j.op.Hot.Depth > mostClasses || inner.Stride[device.Out] != j.beside ||
		bytes > len(simd.HotTable{}.Owners) || inner.Len*j.beside*size < 4*simd.Line {
		return false
	}
	j.tiles.cut(l, limits{volume: scratchBytes / 8, rank: 1, adjacent: true, cross: noAxis})
	return true
}

func (w *worker) hotLineTiles(from, to int) {
	out, table, cellBytes := &w.args[device.Out], &w.hotTable, w.beside*w.args[device.Out].size
	for i := range simd.Line / out.size {
		number.Number{DType: out.dtype, Bits: w.op.Hot.On}.Store(table.On[:], i)
		number.Number{DType: out.dtype, Bits: w.op.Hot.Off}.Store(table.Off[:], i)
	}
	for i := range cellBytes {
		for owner, c := 0, uint8(i/out.size); owner < simd.HotGroup; owner++ {
			table.Owners[owner*cellBytes+i], table.Classes[owner*cellBytes+i] = uint8(owner), c
		}
	}

	// Short turns at reading and at writing let the two overlap.
	piece := ceilDiv(4*visitBytes/cellBytes, simd.HotGroup) * simd.HotGroup
	if w.planes > 1 && w.planeStride*out.size%simd.Line != 0 { // long turns have fewer ragged ends
		piece = 2 * tileBytes / cellBytes
	}
	strides := &w.tiles.strides[device.X]
	w.seek(from)
	for range to - from {
		t := w.next()
		for first := 0; first < t.lens[runAxis]; first += piece {
			lens := box{1, 1, 1, min(piece, t.lens[runAxis]-first)}
			offset := t.offset[device.X] + first*strides[runAxis]
			indices := w.smallIndices(offset, &lens)
			if w.op.Hot.WrapNegative {
				indices = w.wrapped(sliceAt[int8](indices, lens[runAxis]))
			}
			for plane := range w.planes {
				w.hotLine(out.at(t.offset[device.Out]+first*w.beside+plane*w.planeStride), indices, lens[runAxis], cellBytes, w.op.Hot.First+plane)
			}
		}
	}
	w.drain()
}

// smallIndices returns a run of X as int8. Those that saturate are past the depth, and NaN is made so.
func (w *worker) smallIndices(offset int, lens *box) unsafe.Pointer {
	dtype, strides, n := w.args[device.X].dtype, &w.tiles.strides[device.X], lens[runAxis]
	if !dtype.IsFloat() {
		return w.gather(device.X, offset, lens, strides, shape.Int8)
	}
	floats, indices, isNaN := w.buffers[device.Z][0].start(), w.buffers[device.Z][1].start(), w.buffers[device.Out][1].start()
	w.convert(floats, dtype, w.gather(device.X, offset, lens, strides, dtype), dtype, n)
	w.convert(indices, shape.Int8, floats, dtype, n)
	step := simd.Block * dtype.Size()
	w.sweep = simd.Sweep{Rows: 1, Blocks: ceilDiv(n, simd.Block), XStep: step, YStep: step, Mode: simd.Invert}
	w.loops.Compare[dtype][simd.Equal](isNaN, floats, floats, &w.sweep)
	words := sliceAt[uint64](indices, ceilDiv(n, 8))
	for i, eight := range sliceAt[uint64](isNaN, len(words)) {
		words[i] |= eight * math.MaxInt8
	}
	return indices
}

func (w *worker) wrapped(indices []int8) unsafe.Pointer {
	buffer, depth := w.buffers[class][1].start(), int8(w.op.Hot.Depth)
	for i, wrapped := 0, sliceAt[int8](buffer, len(indices)); i < len(indices); i++ {
		wrapped[i] = indices[i] + depth&(indices[i]>>7)
	}
	return buffer
}

// hotLine writes the cells of n indices, whose classes count from first.
func (w *worker) hotLine(dst, indices unsafe.Pointer, n, cellBytes, first int) {
	groups, groupBytes := n/simd.HotGroup, simd.HotGroup*cellBytes
	if n%simd.HotGroup == 0 && groupBytes%simd.Line == 0 && (!w.stream || uintptr(dst)%simd.Line == 0) {
		w.loops.OneHot(dst, indices, groups, groupBytes, int8(first), &w.hotTable, streamMode(w.stream))
		return
	}
	// The loop takes whole groups and writes whole lines, so it needs room on both sides.
	if padded := w.buffers[class][0].start(); n%simd.HotGroup != 0 {
		copy(bytesAt(padded, n), bytesAt(indices, n))
		indices, groups = padded, groups+1
	}
	w.loops.OneHot(w.reserve(dst, n*cellBytes), indices, groups, groupBytes, int8(first), &w.hotTable, 0)
}
