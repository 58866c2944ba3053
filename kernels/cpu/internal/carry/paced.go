package carry

import (
	"unsafe"

	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
	"github.com/tadpole/tadpole/kernels/cpu/internal/tile"
)

// pacedPlane moves a plane as the route says, if the output has runs that are long enough. It goes in
// short pieces, so that reading and writing overlap, and in the order of the source.
func (m *Move) pacedPlane(c *Carrier, dst, src unsafe.Pointer) bool {
	rows, run := m.axes[tile.RowAxis], m.axes[tile.RunAxis]
	cell := m.width
	if m.kind == moveShuffled {
		cell = m.shuffle.cell
	}
	bytes := run.N * cell
	switch {
	case run.Dst != cell || m.kind == moveTransposed:
		return false
	case m.kind == moveRuns && bytes >= MinStream && rows.N*bytes <= tile.ScratchBytes: // it is in the cache already
		if c.Route.Stream && isRagged(dst, bytes|rows.Dst) {
			c.fetch(dst, rows.N, rows.Dst, bytes, bytes) // the partial lines
		}
		for i := range rows.N {
			c.writeOn(unsafe.Add(dst, i*rows.Dst), unsafe.Add(src, i*rows.Src), bytes)
		}
	case bytes >= VisitBytes/2 &&
		(!c.Route.Stream || bytes%simd.Line == 0 || bytes >= 2*VisitBytes || tile.Abs(rows.Dst) != bytes):
		m.inPieces(c, dst, src, cell)
	case tile.Abs(rows.Dst) == bytes && rows.N*bytes >= MinStream:
		m.joinRows(c, dst, src, bytes)
	default:
		return false
	}
	return true
}

// A cutting is a plane's rows, cut into pieces of about the distance that is prefetched. While one piece is
// moved, the next is fetched, wherever that lies.
type cutting struct {
	rows, run Span
	piece     int // cells
	last      int // where a row's last piece starts
	rowsAhead int // from a row to the one that is fetched after it
}

func newCutting(rows, run Span, ahead int) cutting {
	k := cutting{rows: rows, run: run, piece: run.N, rowsAhead: max(ahead/(run.N*run.Dst), 1)}
	if pieces := run.N * run.Dst / max(ahead, VisitBytes); pieces > 1 {
		k.piece = tile.CeilDiv(tile.CeilDiv(run.N, pieces), simd.Block) * simd.Block
		k.last = (run.N - 1) / k.piece * k.piece
	}
	return k
}

// offsets returns the lowest bytes of dst and src in a full piece.
func (k *cutting) offsets(row, first int) (dst, src int) {
	return row*k.rows.Dst + first*k.run.Dst, row*k.rows.Src + min(first*k.run.Src, (first+k.piece-1)*k.run.Src)
}

// start returns the first cell of the piece that is visited at a distance along its row. Pieces are visited in
// the order of the source.
func (k *cutting) start(distance int) int {
	if k.run.Src < 0 {
		return k.last - distance
	}
	return distance
}

// inPieces moves long rows.
func (m *Move) inPieces(c *Carrier, dst, src unsafe.Pointer, cell int) {
	k, staged := newCutting(m.axes[tile.RowAxis], m.axes[tile.RunAxis], c.Route.Ahead), c.spooled.Start()
	rows, run, loops, stream := &k.rows, &k.run, c.Route.Loops, c.Route.Stream
	c.Weave(rows.N, run.N, k.piece, func(row, distance, _ int) {
		dstAhead, srcAhead := k.offsets(row+k.rowsAhead, k.start(0))
		if distance < k.last {
			dstAhead, srcAhead = k.offsets(row, k.start(distance+k.piece))
		}
		to, first := unsafe.Add(dst, row*rows.Dst), k.start(distance)
		end := first + k.piece
		// A streamed row is cut where the output starts a line, if a cell ever does.
		if skew := uint32(-uintptr(to) % simd.Line); stream && skew != 0 && skew%uint32(cell) == 0 {
			cells := int(skew / uint32(cell))
			if first > 0 {
				first += cells
			}
			end += cells
		}
		n := min(end, run.N) - first
		if n <= 0 {
			return
		}
		to, from, bytes := unsafe.Add(to, first*cell), unsafe.Add(src, row*rows.Src+first*run.Src), n*cell
		fetchSrc, fetchDst := uintptr(src)+uintptr(srcAhead), uintptr(dst)+uintptr(dstAhead)
		if c.Route.Ahead == 0 { // lines that are on their way already
			fetchSrc, fetchDst = uintptr(from)+uintptr(min(0, (n-1)*run.Src)), uintptr(to)
		}
		switch {
		case m.kind == moveRuns:
			c.writeLines(to, from, bytes, fetchSrc, fetchDst)
		case m.mirror != nil && bytes%simd.Line == 0 && (!stream || !isRagged(to, 0)):
			low := unsafe.Add(from, cell-bytes)
			m.mirror(to, low, bytes/simd.Line, fetchSrc, fetchDst, c.StoreMode())
		case m.kind == moveShuffled && c.Route.Ahead > 0 && !stream:
			m.shuffle.runFetching(loops, to, from, Span{n, run.Dst, run.Src}, fetchSrc, fetchDst)
		case m.kind == moveShuffled && c.Route.Ahead > 0:
			m.shuffle.runFetching(loops, staged, from, Span{n, run.Dst, run.Src}, fetchSrc, uintptr(staged))
			c.writeLines(to, staged, bytes, uintptr(staged), 0)
		default: // the reads would pause while this is written, unless they are prefetched
			m.plane(loops, staged, from, Span{N: 1}, Span{n, run.Dst, run.Src})
			c.writeLines(to, staged, bytes, uintptr(src)+uintptr(srcAhead), fetchDst)
		}
	})
}

// joinRows joins short rows that follow one another in the output.
func (m *Move) joinRows(c *Carrier, dst, src unsafe.Pointer, bytes int) {
	rows, staged := m.axes[tile.RowAxis], c.spooled.Start()
	// A batch is whole lines if it can be, and otherwise long, to have few ragged ends.
	batch := tile.CeilDiv(tile.UsualBytes, bytes)
	if unit := tile.StepsToAlign(bytes, simd.Line); unit*bytes <= tile.ScratchBytes/2 {
		if edge := uintptr(dst) + uintptr(max(0, -rows.Dst)); edge%simd.Line == 0 {
			batch = tile.CeilDiv(2*VisitBytes, bytes)
		}
		batch = tile.CeilDiv(batch, unit) * unit
	}
	for first := 0; first < rows.N; first += batch {
		n := min(batch, rows.N-first)
		low := min(0, (n-1)*rows.Dst)
		to, from := unsafe.Add(staged, -low), unsafe.Add(src, first*rows.Src)
		m.plane(c.Route.Loops, to, from, Span{n, rows.Dst, rows.Src}, m.axes[tile.RunAxis])
		c.Ahead = uintptr(src) + uintptr((first+batch)*rows.Src)
		c.Write(unsafe.Add(dst, first*rows.Dst+low), staged, n*bytes)
	}
}
