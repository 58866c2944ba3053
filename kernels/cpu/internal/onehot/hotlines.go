package onehot

import (
	"math"
	"unsafe"

	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/internal/number"
	"github.com/tadpole/tadpole/kernels/cpu/internal/carry"
	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
	"github.com/tadpole/tadpole/kernels/cpu/internal/tile"
	"github.com/tadpole/tadpole/shape"
)

// hotLines is a OneHot of few classes, where lighting single elements would cost more than writing
// the output. A vector loop compares each byte of the output with its index instead.
type hotLines struct {
	beside      int // the classes that lie side by side in the output: all of them, or one
	planes      int // and those that lie apart
	planeStride int
	table       simd.HotTable
}

// planHotLines reports whether the vector loop serves. If so, the tiles cover the indices alone.
func (p *plan) planHotLines() bool {
	const mostClasses = 127 // an index must saturate past it as an int8
	core, size, l := p.Op.Args[device.Out].Core, p.Args[device.Out].Size, &p.Op.Loop
	h := &p.lines
	h.beside, h.planes, h.planeStride = 1, core.Len, core.Stride
	if core.Stride == 1 {
		h.beside, h.planes = core.Len, 1
	}
	inner, bytes := l.Inner(), simd.HotGroup*h.beside*size
	if p.Route.Loops.OneHot == nil || p.Op.Hot.Depth > mostClasses || inner.Stride[device.Out] != h.beside ||
		bytes > len(simd.HotTable{}.Owners) || inner.Len*h.beside*size < 4*simd.Line {
		return false
	}
	p.Tiles.Cut(l, tile.Limits{Volume: tile.ScratchBytes / 8, Rank: 1, Adjacent: true, Cross: tile.NoAxis})
	h.describe(&p.Op.Hot, p.Args[device.Out].DType)
	return true
}

// describe fills in the table.
func (h *hotLines) describe(hot *device.HotParams, dtype shape.DType) {
	size := dtype.Size()
	for i := range simd.Line / size {
		number.Number{DType: dtype, Bits: hot.On}.Store(h.table.On[:], i)
		number.Number{DType: dtype, Bits: hot.Off}.Store(h.table.Off[:], i)
	}
	cellBytes := h.beside * size
	for i := range cellBytes {
		for owner, c := 0, uint8(i/size); owner < simd.HotGroup; owner++ {
			h.table.Owners[owner*cellBytes+i], h.table.Classes[owner*cellBytes+i] = uint8(owner), c
		}
	}
}

func (w *worker) hotLineTiles(from, to int) {
	p := w.plan
	h, out := &p.lines, &p.Args[device.Out]
	cellBytes := h.beside * out.Size
	// Short turns at reading and at writing let the two overlap.
	piece := tile.CeilDiv(4*carry.VisitBytes/cellBytes, simd.HotGroup) * simd.HotGroup
	if h.planes > 1 && h.planeStride*out.Size%simd.Line != 0 { // long turns have fewer ragged ends
		piece = 2 * tile.UsualBytes / cellBytes
	}
	x := &p.Args[device.X]
	w.cursor.Seek(&p.Tiles, from)
	for range to - from {
		t := w.cursor.Next()
		gathered := w.carrier.Gather(&w.x, p.Patch(device.X, &t), x.DType)
		for first := 0; first < t.Lens[tile.RunAxis]; first += piece {
			n := min(piece, t.Lens[tile.RunAxis]-first)
			indices := w.smallIndices(unsafe.Add(gathered, first*x.Size), x.DType, n)
			if p.Op.Hot.WrapNegative {
				wrap(tile.SliceAt[int8](indices, n), int8(p.Op.Hot.Depth))
			}
			for plane := range h.planes {
				dst := out.At(t.Offset[device.Out] + first*h.beside + plane*h.planeStride)
				w.hotLine(dst, indices, n, cellBytes, p.Op.Hot.First+plane)
			}
		}
	}
	w.carrier.Drain()
}

// smallIndices returns n indices as int8, in scratch memory that the loop may overrun. Those that saturate are past
// the depth, and NaN is made so.
func (w *worker) smallIndices(x unsafe.Pointer, dtype shape.DType, n int) unsafe.Pointer {
	indices := w.indices.Start()
	w.carrier.Convert(indices, shape.Int8, x, dtype, n)
	if !dtype.IsFloat() {
		return indices
	}
	floats, isNaN := w.floats.Start(), w.isNaN.Start()
	w.carrier.Convert(floats, dtype, x, dtype, n) // a copy, since the loop reads whole blocks
	step := simd.Block * dtype.Size()
	w.sweep = simd.Sweep{Rows: 1, Blocks: tile.CeilDiv(n, simd.Block), XStep: step, YStep: step, Mode: simd.Invert}
	w.plan.Route.Loops.Compare[dtype][simd.Equal](isNaN, floats, floats, &w.sweep)
	words := tile.SliceAt[uint64](indices, tile.CeilDiv(n, 8))
	for i, eight := range tile.SliceAt[uint64](isNaN, len(words)) {
		words[i] |= eight * math.MaxInt8
	}
	return indices
}

// wrap makes negative indices count from the depth.
func wrap(indices []int8, depth int8) {
	for i, index := range indices {
		indices[i] += depth & (index >> 7)
	}
}

// hotLine writes the cells of n indices, whose classes count from first.
func (w *worker) hotLine(dst, indices unsafe.Pointer, n, cellBytes, first int) {
	table, route := &w.plan.lines.table, &w.carrier.Route
	groups, groupBytes := tile.CeilDiv(n, simd.HotGroup), simd.HotGroup*cellBytes
	if n%simd.HotGroup == 0 && groupBytes%simd.Line == 0 && (!route.Stream || uintptr(dst)%simd.Line == 0) {
		route.Loops.OneHot(dst, indices, groups, groupBytes, int8(first), table, route.Ahead, w.carrier.StoreMode())
		return
	}
	dst = w.carrier.Reserve(dst, n*cellBytes) // which the loop may overrun
	route.Loops.OneHot(dst, indices, groups, groupBytes, int8(first), table, 0, 0)
}
