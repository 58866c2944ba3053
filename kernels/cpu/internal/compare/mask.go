package compare

import (
	"math"
	"slices"
	"unsafe"

	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
	"github.com/tadpole/tadpole/kernels/cpu/internal/strategy"
	"github.com/tadpole/tadpole/kernels/cpu/internal/tile"
	"github.com/tadpole/tadpole/shape"
)

// masks compare one row of small integers with a number for each row of the output, as when
// positions meet lengths. Only a few different rows of answers exist, so each is worked out once, and
// the output is unpacked from those. As bits, they usually stay in the first-level cache.
type masks struct {
	positions, bounds int     // the operands
	rows              []uint8 // a padded row of bits for each bound from lowest to highest
	stride            int
	lowest, highest   int // any bound past these gives the same answers
}

const (
	maxMaskBytes = 128 << 10
	maskReuse    = 8 // the fewest rows of output for each row of answers
)

// planMask reports whether a planned comparison is such a mask, and if so works out the answers.
func (p *plan) planMask() bool {
	m, l, inner := &p.masks, &p.Loop, p.Loop.Inner()
	m.positions, m.bounds = device.X, device.Y
	if inner.Stride[device.X] == 0 {
		m.positions, m.bounds = device.Y, device.X
	}
	if p.feed.as != shape.Int16 || l.Rank != 2 || inner.Len > tile.ScratchBytes/8 || inner.Len < simd.Block/2 ||
		inner.Stride[device.Out] != 1 || inner.Stride[m.bounds] != 0 || l.Axes[0].Stride[m.positions] != 0 {
		return false
	}
	m.rows = m.rows[:0]
	p.eachTask(1, 0, (*worker).makeMasks)
	if len(m.rows) == 0 {
		return false
	}
	p.Knobs &^= strategy.Prefetch
	rows := min(p.DirectTile()/inner.Len, tile.UsualBytes/8)
	p.Tiles.Cut(l, tile.Limits{Volume: rows * inner.Len, Rank: 2, Adjacent: true, Cross: tile.NoAxis})
	return true
}

func (w *worker) makeMasks(_, _ int) {
	p := w.plan
	m, inner, padded := &p.masks, p.Loop.Inner(), w.answers.Start()
	lens, strides := tile.Box{1, 1, 1, inner.Len}, tile.Box{tile.RunAxis: inner.Stride[m.positions]}
	positions := tile.SliceAt[int16](padded, inner.Len)
	patch := p.Args[m.positions].Patch(p.Loop.Offset[m.positions], lens, strides)
	copy(positions, tile.SliceAt[int16](w.gather(m.positions, patch, shape.Int16), inner.Len))
	m.lowest = max(int(slices.Min(positions))-1, math.MinInt16)
	m.highest = min(int(slices.Max(positions))+1, math.MaxInt16)
	count, blocks := m.highest-m.lowest+1, tile.CeilDiv(inner.Len, simd.Block)
	m.stride = blocks * simd.Block / 8
	if count*m.stride > maxMaskBytes || count*maskReuse > p.Loop.Axes[0].Len {
		return
	}

	m.rows = slices.Grow(m.rows, count*m.stride)[:count*m.stride]
	bound := tile.SliceAt[int16](unsafe.Pointer(&w.tail), simd.Block)
	var args [shape.MaxOperands]view
	args[m.positions] = view{start: padded, step: 2 * simd.Block}
	args[m.bounds] = view{start: unsafe.Pointer(&bound[0])}
	left, right := &args[p.test.left], &args[p.test.right]
	w.sweep = simd.Sweep{Rows: 1, Blocks: blocks, XStep: left.step, YStep: right.step, Mode: p.test.mode | simd.Bits}
	for row := range count {
		for i := range bound {
			bound[i] = int16(m.lowest + row)
		}
		p.test.loop(unsafe.Pointer(&m.rows[row*m.stride]), left.start, right.start, &w.sweep)
	}
}

func (w *worker) maskTiles(from, to int) {
	p := w.plan
	m, out, strides := &p.masks, &p.Args[device.Out], &p.Tiles.Strides
	unpack, mode := p.Route.Loops.Unpack, w.carrier.StoreMode()
	w.cursor.Seek(&p.Tiles, from)
	for range to - from {
		t := w.cursor.Next()
		perRow := p.Patch(m.bounds, &t)
		perRow.Lens[tile.RunAxis] = 1
		bounds := tile.SliceAt[int16](w.gather(m.bounds, perRow, shape.Int16), t.Lens[tile.RowAxis])
		dst, n, stride := out.At(t.Offset[device.Out]), t.Lens[tile.RunAxis], strides[device.Out][tile.RowAxis]
		blocks, direct := tile.CeilDiv(n, simd.Block), 0 // the rows that need no spool
		switch stream := w.carrier.Route.Stream; {
		case n%simd.Line == 0 && (!stream || (int(uintptr(dst))|stride)%simd.Line == 0):
			direct = len(bounds)
		case stride == n && !stream: // a row's last block overruns only rows that are still to come
			direct = len(bounds) - tile.CeilDiv(simd.Block, n)
		}
		for i, bound := range bounds {
			if row := unsafe.Add(dst, i*stride); i < direct {
				unpack(row, m.row(bound), blocks, mode)
			} else {
				unpack(w.carrier.Reserve(row, n), m.row(bound), blocks, 0)
			}
		}
	}
	w.carrier.Drain()
}

func (m *masks) row(bound int16) unsafe.Pointer {
	return unsafe.Pointer(&m.rows[(min(max(int(bound), m.lowest), m.highest)-m.lowest)*m.stride])
}
