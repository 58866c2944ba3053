package cpu

import (
	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
	"github.com/tadpole/tadpole/shape"
)

// A box holds the lengths, or one operand's strides, along the axes of a tile. A tile with fewer
// axes has leading ones of length 1.
type box [boxRank]int

const (
	boxRank = 4
	rowAxis = boxRank - 2
	runAxis = boxRank - 1
	noAxis  = -1
)

func (b *box) volume() int { return b[0] * b[1] * b[2] * b[3] }

// gapless returns the strides that store a tile of these lengths in order.
func (b *box) gapless() box { return box{b[1] * b[2] * b[3], b[2] * b[3], b[3], 1} }

// isGapless reports whether strides store a tile of these lengths in order.
func (b *box) isGapless(strides *box) bool {
	run := 1
	for a := runAxis; a >= 0; a-- {
		if b[a] > 1 && strides[a] != run {
			return false
		}
		run *= b[a]
	}
	return true
}

// A tiling cuts a loop into tiles.
type tiling struct {
	grid    shape.Loop // one step for each tile
	full    box        // a tile's lengths, away from the edges
	strides [shape.MaxOperands]box
	axes    box // the loop's axis behind each of the tile's, or noAxis

	edge     box // a tile's lengths at the edges
	gridAxis box // the grid's axis that steps along each of the tile's
	edgeAt   box // the index on it that is the edge, or -1
}

// limits say how large a tile may be.
type limits struct {
	volume   int // elements
	run      int // elements along the innermost axis; 0 for no limit of its own
	rank     int
	adjacent bool // the tile's axes are the loop's last, even where it takes one step of them
	cross    int  // an outer axis that gets its length first, or noAxis
	crossLen int
}

// crossing widens the limits for an input that is transposed against the output: a tile must then be
// long along both operands' fastest axes, or it would use a sliver of each cache line.
func (lim *limits) crossing(l *shape.Loop, input, size, widest int) {
	if lim.cross != noAxis {
		return
	}
	finest := abs(l.Inner().Stride[input])
	for a := range l.Rank - 1 {
		if s := abs(l.Axes[a].Stride[input]); s != 0 && s < finest {
			lim.cross, finest = a, s
		}
	}
	if lim.cross != noAxis {
		lim.crossLen = min(l.Axes[lim.cross].Len, max(2*simd.Line/size, 16), scratchBytes/widest/(2*simd.Block))
		lim.volume = tileBytes / widest
		if lim.crossLen >= 8 {
			lim.volume = scratchBytes / widest
		}
	}
}

// cut tiles l, from its innermost axis out. Tiles follow one another in the order of X's memory, since
// prefetchers follow reads.
func (t *tiling) cut(l *shape.Loop, lim limits) {
	var extents [shape.MaxRank + 1]int
	left, inner, room := lim.volume, 1, lim.rank
	if lim.cross != noAxis {
		left, room = left/lim.crossLen, room-1
	}
	for a := l.Rank - 1; a >= 0; a-- {
		if a == lim.cross {
			left, room = max(left, 1)*lim.crossLen, room+1
		}
		n := l.Axes[a].Len
		extent := min(n, left)
		if a == l.Rank-1 && lim.run > 0 {
			extent = min(extent, lim.run)
		}
		// Whole blocks keep the tiles of a contiguous operand aligned, and spare the loops a tail.
		if unit := simd.Block / min(inner&-inner, simd.Block); extent < n && extent > unit {
			extent -= extent % unit
		}
		if extents[a] = 1; room > 0 && (extent > 1 || a == l.Rank-1 || a == lim.cross || lim.adjacent) {
			extents[a] = max(extent, 1)
			left, inner, room = left/extents[a], inner*extents[a], room-1
		}
	}
	t.layOut(l, extents[:l.Rank], lim.cross)
}

func (t *tiling) layOut(l *shape.Loop, extents []int, cross int) {
	t.full, t.edge, t.strides = box{1, 1, 1, 1}, box{1, 1, 1, 1}, [shape.MaxOperands]box{}
	t.axes, t.edgeAt, t.gridAxis = box{noAxis, noAxis, noAxis, noAxis}, box{-1, -1, -1, -1}, box{}
	slot := runAxis
	for a := l.Rank - 1; a >= 0; a-- {
		if axis := &l.Axes[a]; extents[a] > 1 || a == l.Rank-1 {
			t.axes[slot], t.full[slot], t.edge[slot] = a, extents[a], (axis.Len-1)%extents[a]+1
			for i := range t.strides {
				t.strides[i][slot] = axis.Stride[i]
			}
			slot--
		}
	}

	t.grid.Rank, t.grid.Offset = 0, l.Offset
	add := func(a int) {
		axis := shape.Axis{Len: ceilDiv(l.Axes[a].Len, extents[a])}
		if axis.Len == 1 {
			return
		}
		axis.Stride.Add(&l.Axes[a].Stride, extents[a])
		at, edgeAt := t.grid.Rank, axis.Len-1
		t.grid.Append(axis)
		if axis.Stride[device.X] < 0 {
			for i := range shape.MaxOperands {
				t.grid.Flip(i, at)
			}
			edgeAt = 0
		}
		for slot := range t.axes {
			if t.axes[slot] == a {
				t.gridAxis[slot], t.edgeAt[slot] = at, edgeAt
			}
		}
	}
	for a := range l.Rank {
		if a != cross {
			add(a)
		}
	}
	if cross != noAxis {
		add(cross)
	}
}

// lens returns the lengths of the tile that a cursor over the grid is on.
func (t *tiling) lens(c *shape.Cursor) box {
	lens := t.full
	for a := range lens {
		if c.Index[t.gridAxis[a]] == t.edgeAt[a] {
			lens[a] = t.edge[a]
		}
	}
	return lens
}

// A tile is where each operand starts, and the lengths that they share.
type tile struct {
	offset shape.Offsets
	lens   box
}

// next returns the worker's current tile, and moves on to the one after.
func (w *worker) next() tile {
	t := tile{w.cursor.Offset, w.tiles.lens(&w.cursor)}
	w.cursor.Next(&w.tiles.grid)
	return t
}

// seek makes tile n the worker's current one.
func (w *worker) seek(n int) { w.cursor.Seek(&w.tiles.grid, n) }

// prefetchNext has the next tile of X fetched while the current one is streamed out, when the reads
// would otherwise pause.
func (w *worker) prefetchNext() {
	if !w.stream {
		return
	}
	low := w.cursor.Offset[device.X]
	for a, stride := range w.tiles.strides[device.X] {
		low += min(stride, 0) * (w.tiles.full[a] - 1)
	}
	w.ahead = uintptr(w.args[device.X].base) + uintptr(low*w.args[device.X].size)
}
