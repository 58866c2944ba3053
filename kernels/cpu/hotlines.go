package cpu

import (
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
	if j.loops.OneHot == nil || j.args[device.X].dtype.IsFloat() || j.op.Hot.Depth > mostClasses || inner.Stride[device.Out] != j.beside ||
		bytes%simd.Line != 0 || bytes > len(simd.HotTable{}.Owners) || inner.Len < 4*simd.HotGroup {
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
	strides := &w.tiles.strides[device.X]
	w.seek(from)
	for range to - from {
		t := w.next()
		for first := 0; first < t.lens[runAxis]; first += piece {
			lens := box{1, 1, 1, min(piece, t.lens[runAxis]-first)}
			offset := t.offset[device.X] + first*strides[runAxis]
			indices := w.gather(device.X, offset, &lens, strides, shape.Int8)
			if w.op.Hot.WrapNegative {
				indices = w.wrapped(sliceAt[int8](indices, lens[runAxis]))
			}
			for plane := range w.planes {
				w.hotLine(out.at(t.offset[device.Out]+first*w.beside+plane*w.planeStride), indices, lens[runAxis], cellBytes, w.op.Hot.First+plane)
			}
		}
	}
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
	if n%simd.HotGroup == 0 && (!w.stream || uintptr(dst)%simd.Line == 0) {
		w.loops.OneHot(dst, indices, groups, groupBytes, int8(first), &w.hotTable, streamMode(w.stream))
		return
	}
	padded, result := w.buffers[class][0].start(), w.buffers[device.Out][0].start()
	copy(bytesAt(padded, n), bytesAt(indices, n))
	w.loops.OneHot(result, padded, ceilDiv(n, simd.HotGroup), groupBytes, int8(first), &w.hotTable, 0)
	w.write(dst, result, n*cellBytes)
}
