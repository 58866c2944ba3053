package onehot

import (
	"unsafe"

	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
	"github.com/tadpole/tadpole/kernels/cpu/internal/tile"
)

// planHotRows reports whether a large output is rows of classes that follow one another, and that fit on a canvas.
// If so, the tiles cover the indices alone, and each fills many canvases, so that little comes between their writes.
func (p *plan) planHotRows() bool {
	core, l := p.Op.Args[device.Out].Core, &p.Op.Loop
	rowBytes := core.Len * p.Args[device.Out].Size
	if p.Knobs == 0 || core.Stride != 1 || l.Inner().Stride[device.Out] != core.Len ||
		rowBytes > canvasBytes || rowBytes <= blankedBytes || l.Inner().Len*rowBytes < canvasBytes {
		return false
	}
	p.canvasRows = canvasBytes / rowBytes
	if unit := tile.StepsToAlign(rowBytes, simd.Line); unit <= p.canvasRows {
		p.canvasRows -= p.canvasRows % unit
	}
	const canvases = 16
	p.Tiles.Cut(l, tile.Limits{Volume: canvases * p.canvasRows, Rank: 1, Adjacent: true, Cross: tile.NoAxis})
	return true
}

// hotRowTiles paints as oneHotTiles does.
func (w *worker) hotRowTiles(from, to int) {
	p := w.plan
	out, classes := &p.Args[device.Out], p.Op.Args[device.Out].Core.Len
	canvas, paint := w.canvas.Start(), painters[out.Size]
	on, off := w.colours()
	w.blank(canvas, p.canvasRows*classes)
	places := w.findPlaces(p.canvasRows, classes, 1, 1)
	s := spots{places: places, first: int64(p.Op.Hot.First), classes: classes, inner: 1}
	w.cursor.Seek(&p.Tiles, from)
	for range to - from {
		t := w.cursor.Next()
		indices, dst := w.classesOf(p.Patch(device.X, &t)), out.At(t.Offset[device.Out])
		for first := 0; first < len(indices); first += p.canvasRows {
			s.indices = indices[first:min(first+p.canvasRows, len(indices))]
			paint(canvas, s, on)
			w.carrier.Write(unsafe.Add(dst, first*classes*out.Size), canvas, len(s.indices)*classes*out.Size)
			paint(canvas, s, off)
		}
	}
}
