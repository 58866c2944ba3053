package sequence

import (
	"unsafe"

	"github.com/tadpole/tadpole/kernels/cpu/internal/carry"
	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
	"github.com/tadpole/tadpole/kernels/cpu/internal/tile"
)

// byLines reports whether reverseByLines suits the route and the sequences: whole, of single elements, contiguous,
// and long enough to repay its calls. To be streamed, they must be whole cache lines.
func (w *worker) byLines(s *sequences) bool {
	route, cell := &w.carrier.Route, w.plan.cell
	bytes := s.steps * cell
	return cell <= 8 && route.Loops.FlipPrefix[cell] != nil && s.along == spanOf(s.steps, cell, cell) &&
		carry.VisitBytes/2 <= bytes && bytes <= tile.UsualBytes &&
		(s.across.Src == 0 || tile.Abs(s.across.Src) >= simd.Line) && // so that only the lowest has no line before it
		(!route.Stream || (int(uintptr(s.dst))|s.across.Dst|bytes)%simd.Line == 0)
}

// reverseByLines writes each sequence as cache lines, while a later one is prefetched.
func (w *worker) reverseByLines(s *sequences) {
	const line = simd.Line
	route, cell, mode := &w.carrier.Route, w.plan.cell, w.carrier.StoreMode()
	bytes, reverse := s.steps*cell, route.Loops.FlipPrefix[cell]
	later, piece := tile.CeilDiv(route.Ahead, bytes), bytes
	if route.Weave {
		piece = carry.VisitBytes
	}

	// The loop reads a little before a sequence, so the lowest is read from a copy.
	lowest, copied := unsafe.Add(s.src, min(0, (s.across.N-1)*s.across.Src)), unsafe.Add(w.padded.Start(), line)
	copy(tile.BytesAt(copied, bytes), tile.BytesAt(lowest, bytes))

	w.carrier.Weave(s.across.N, bytes, piece, func(i, first, count int) {
		dst, src, flipped := unsafe.Add(s.dst, i*s.across.Dst), unsafe.Add(s.src, i*s.across.Src), s.length(i)*cell
		srcAhead, dstAhead := uintptr(src)+uintptr(later*s.across.Src), uintptr(dst)+uintptr(later*s.across.Dst)
		if src == lowest {
			src = copied
		}
		write := func(at, lines int) {
			// The bytes that are left to flip are the sequence's first, and the loop counts their end from at.
			left := max(flipped-at, 0)
			reverse(unsafe.Add(dst, at), unsafe.Add(src, at), lines, min(left, lines*line), left-at,
				srcAhead+uintptr(at), dstAhead+uintptr(at), mode)
		}
		write(first, count/line)
		if count%line != 0 {
			write(bytes-line, 1)
		}
	})
}
