package onehot

import (
	"math"
	"slices"
	"unsafe"

	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/internal/number"
	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
	"github.com/tadpole/tadpole/kernels/cpu/internal/strategy"
	"github.com/tadpole/tadpole/kernels/cpu/internal/tile"
	"github.com/tadpole/tadpole/shape"
)

// class is an operand without memory, whose offset counts along the new axis.
const class = device.Y

const (
	// canvasBytes is the size of a large call's canvas, which must stay in the first-level cache.
	canvasBytes = tile.ScratchBytes / 2
	// With up to blankedBytes of classes for each index, it is quicker to blank a canvas than to put its spots out.
	blankedBytes = 2 * simd.Line
)

func (p *plan) oneHot() {
	core, l := p.Op.Args[device.Out].Core, &p.Loop
	l.Offset[class] = p.Op.Hot.First
	l.Append(shape.Axis{Len: core.Len, Stride: shape.Offsets{device.Out: core.Stride, class: 1}})
	l.Simplify(device.Out)
	p.Knobs &^= strategy.Weave

	if p.planHotLines() {
		p.eachTile((*worker).hotLineTiles)
		return
	}
	if p.planHotRows() {
		p.eachTile((*worker).hotRowTiles)
		return
	}

	// A tile takes several classes at once, so that its indices are read once for all of them.
	const classes, indices = 32, tile.ScratchBytes / 8
	size := p.Args[device.Out].Size
	lim := tile.Limits{Rank: tile.Rank, Cross: tile.NoAxis}
	lim.Volume = min(tile.ScratchBytes/size, indices*min(core.Len, classes))
	if p.Knobs != 0 {
		lim.Volume = min(lim.Volume, canvasBytes/size)
	}
	for a := range l.Rank - 1 {
		if l.Axes[a].Stride[class] != 0 {
			lim.Cross, lim.CrossLen = a, min(core.Len, classes)
			lim.Volume = min(tile.ScratchBytes/size, indices*lim.CrossLen)
		}
	}
	p.Tiles.Cut(l, lim)
	p.eachTile((*worker).oneHotTiles)
}

// oneHotTiles keeps a tile of off in scratch memory. It lights the few elements that are on, writes
// the tile out, and puts them out again, so the output is written once and never read.
func (w *worker) oneHotTiles(from, to int) {
	p := w.plan
	out, canvas, paint := &p.Args[device.Out], w.canvas.Start(), painters[p.Args[device.Out].Size]
	on, off := w.colours()
	primed := false
	w.cursor.Seek(&p.Tiles, from)
	for range to - from {
		t := w.cursor.Next()
		spots, dst := w.findSpots(&t), p.Patch(device.Out, &t)
		if !w.carrier.Route.Paced() && dst.IsGapless() {
			// An output that stays in the cache is its own canvas.
			w.blank(dst.Base, t.Lens.Volume())
			paint(dst.Base, spots, on)
			continue
		}
		if !primed {
			w.blank(canvas, p.Tiles.Full.Volume())
		}
		paint(canvas, spots, on)
		p.PrefetchNext(&w.carrier, &w.cursor)
		w.carrier.Scatter(&w.out, dst, canvas, t.Lens.Gapless(), out.DType)
		if primed = spots.classes*out.Size > blankedBytes; primed {
			paint(canvas, spots, off)
		}
	}
}

// colours returns an element that is on, and one that is off.
func (w *worker) colours() (on, off unsafe.Pointer) {
	hot, dtype := &w.plan.Op.Hot, w.plan.Args[device.Out].DType
	on, off = unsafe.Pointer(&w.on), unsafe.Pointer(&w.off)
	number.Number{DType: dtype, Bits: hot.On}.Store(tile.BytesAt(on, 8), 0)
	number.Number{DType: dtype, Bits: hot.Off}.Store(tile.BytesAt(off, 8), 0)
	return on, off
}

// blank fills n elements with the off of colours.
func (w *worker) blank(dst unsafe.Pointer, n int) {
	whole := tile.Box{1, 1, 1, n}
	w.blanker.Plan(w.plan.Route.Loops, w.plan.Args[device.Out].Size, whole, whole.Gapless(), tile.Box{})
	w.blanker.Run(&w.carrier, dst, unsafe.Pointer(&w.off), false)
}

// spots say which elements of a gapless tile are on.
type spots struct {
	indices []int64
	places  []int32 // for each index, the element of the tile's lowest class
	first   int64   // that class
	classes int
	inner   int // elements from one class to the next; negative if they descend
}

func (w *worker) findSpots(t *tile.Tile) spots {
	p := w.plan
	x, strides := p.Patch(device.X, t), &p.Tiles.Strides[class]
	classes, inner, step := 1, t.Lens.Volume(), 1
	if a := slices.IndexFunc(strides[:], func(s int) bool { return s != 0 }); a >= 0 {
		classes, inner, step = t.Lens[a], t.Lens.Gapless()[a], strides[a]
		x.Lens[a] = 1
	}
	indices := w.classesOf(x)
	lowest := t.Offset[class] + min(step, 0)*(classes-1)
	return spots{indices, w.findPlaces(len(indices), classes, inner, step), int64(lowest), classes, inner * step}
}

// findPlaces returns the places of n spots. The classes lie inner elements apart, and descend if step is negative.
func (w *worker) findPlaces(n, classes, inner, step int) []int32 {
	places := tile.SliceAt[int32](w.places.Start(), n)
	if form := [...]int{n, classes, inner, step}; form != w.placed {
		w.placed = form
		place, left := -min(step, 0)*(classes-1)*inner, inner
		for i := range places {
			places[i] = int32(place)
			place, left = place+1, left-1
			if left == 0 {
				place, left = place+(classes-1)*inner, inner
			}
		}
	}
	return places
}

// classesOf returns the classes that a patch of X names.
func (w *worker) classesOf(x tile.Patch) []int64 {
	indices, hot := w.wideIndices(x), &w.plan.Op.Hot
	if !hot.WrapNegative {
		return indices
	}
	wrapped := tile.SliceAt[int64](w.indices.Start(), len(indices))
	for i, index := range indices {
		wrapped[i] = index + int64(hot.Depth)&(index>>63)
	}
	return wrapped
}

// wideIndices returns a patch of X as int64. Those that saturate are past any depth, and so is NaN.
func (w *worker) wideIndices(x tile.Patch) []int64 {
	n := x.Lens.Volume()
	if !x.DType.IsFloat() {
		return tile.SliceAt[int64](w.carrier.Gather(&w.x, x, shape.Int64), n)
	}
	indices := tile.SliceAt[int64](w.indices.Start(), n)
	for i, f := range tile.SliceAt[float64](w.carrier.Gather(&w.x, x, shape.Float64), n) {
		indices[i] = math.MaxInt64
		if math.Abs(f) < 0x1p63 {
			indices[i] = int64(f)
		}
	}
	return indices
}

var painters = simd.ByWidth[func(canvas unsafe.Pointer, s spots, value unsafe.Pointer)]{
	1: paint[uint8], 2: paint[uint16], 4: paint[uint32], 8: paint[uint64],
}

func paint[T any](canvas unsafe.Pointer, s spots, value unsafe.Pointer) {
	v, places, first, classes, inner := *(*T)(value), s.places[:len(s.indices)], s.first, uint64(s.classes), s.inner
	for i, index := range s.indices {
		if c := index - first; uint64(c) < classes {
			*(*T)(unsafe.Add(canvas, (int(places[i])+int(c)*inner)*int(unsafe.Sizeof(v)))) = v
		}
	}
}
