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
	return cell <= 8 && route.Loops.ReverseLines[cell] != nil && s.along == spanOf(s.steps, cell, cell) &&
		carry.VisitBytes/2 <= bytes && bytes <= tile.UsualBytes &&
		(!route.Stream || (int(uintptr(s.dst))|s.across.Dst|bytes)%simd.Line == 0)
}

// reverseByLines writes each sequence as cache lines, while a later one is prefetched: those that are reversed, those
// that are copied, and the seam between them.
func (w *worker) reverseByLines(s *sequences) {
	const line = simd.Line
	loops, cell, mode, scratch := w.plan.Route.Loops, w.plan.cell, w.carrier.StoreMode(), w.padded.Start()
	bytes, reverse := s.steps*cell, loops.ReverseLines[cell]
	later := tile.CeilDiv(w.carrier.Route.Ahead, bytes)
	w.carrier.Weave(s.across.N, 1, 1, func(i, _, _ int) {
		dst, src := unsafe.Add(s.dst, i*s.across.Dst), unsafe.Add(s.src, i*s.across.Src)
		srcAhead, dstAhead := uintptr(src)+uintptr(later*s.across.Src), uintptr(dst)+uintptr(later*s.across.Dst)
		// write copies n bytes to an offset in the sequence.
		write := func(at int, from unsafe.Pointer, n int) {
			if n >= line {
				loops.CopyLines(unsafe.Add(dst, at), from, n/line, srcAhead+uintptr(at), dstAhead+uintptr(at), mode)
			}
			if whole := n &^ (line - 1); whole < n {
				copy(tile.BytesAt(unsafe.Add(dst, at), n)[whole:], tile.BytesAt(from, n)[whole:])
			}
		}
		flipped := s.length(i) * cell
		seam, rest := flipped&^(line-1), flipped%line
		if seam > 0 {
			reverse(dst, unsafe.Add(src, rest), seam/line, srcAhead, dstAhead, mode)
		}
		if seam == bytes {
			return
		}
		// The seam starts with the end of the first line, reversed. It is written last, when its parts have settled.
		joined, size := unsafe.Add(scratch, line-rest), min(line, bytes-seam)
		copy(tile.BytesAt(joined, size), tile.BytesAt(unsafe.Add(src, seam), size))
		reverse(scratch, src, 1, srcAhead, dstAhead, 0)
		if after := seam + size; after < bytes {
			write(after, unsafe.Add(src, after), bytes-after)
		}
		write(seam, joined, size)
	})
}
