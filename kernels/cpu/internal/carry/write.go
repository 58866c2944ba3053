package carry

import (
	"unsafe"

	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
	"github.com/tadpole/tadpole/kernels/cpu/internal/tile"
)

// These are the shortest runs that are worth streaming. One that starts or ends within a line must wait
// for that line to be read, and no prefetcher sees it coming.
const (
	MinStream       = 4 * simd.Line
	MinRaggedStream = 4 << 10
)

// Write copies a run of bytes to the output, as the route says.
func (c *Carrier) Write(dst, src unsafe.Pointer, n int) {
	if !c.Route.Paced() || n < MinStream || c.Route.Stream && n < MinRaggedStream && isRagged(dst, n) {
		copy(tile.BytesAt(dst, n), tile.BytesAt(src, n))
		return
	}
	c.writeOn(dst, src, n)
}

func isRagged(dst unsafe.Pointer, n int) bool { return (int(uintptr(dst))|n)%simd.Line != 0 }

// writeOn is writeLines for an output that goes on where the run ends.
func (c *Carrier) writeOn(dst, src unsafe.Pointer, n int) {
	ahead := uintptr(src) + uintptr(c.Route.Ahead)
	if c.Ahead != 0 {
		ahead, c.Ahead = c.Ahead, c.Ahead+uintptr(n)
	}
	c.writeLines(dst, src, n, ahead, uintptr(dst)+uintptr(c.Route.Ahead))
}

// writeLines copies a run, and prefetches as much from two addresses.
func (c *Carrier) writeLines(dst, src unsafe.Pointer, n int, srcAhead, dstAhead uintptr) {
	head := 0
	if c.Route.Stream {
		head = int(-uintptr(dst) % simd.Line)
	}
	lines := (n - head) / simd.Line
	if lines <= 0 || !c.Route.Stream && c.Route.Ahead == 0 {
		copy(tile.BytesAt(dst, n), tile.BytesAt(src, n))
		return
	}
	if head > 0 {
		copy(tile.BytesAt(dst, head), tile.BytesAt(src, head))
	}
	c.Route.Loops.CopyLines(unsafe.Add(dst, head), unsafe.Add(src, head), lines, srcAhead, dstAhead, c.StoreMode())
	if done := head + lines*simd.Line; done < n {
		copy(tile.BytesAt(dst, n)[done:], tile.BytesAt(src, n)[done:])
	}
}

// A spool joins short runs that follow one another in the output, so that they are streamed as whole lines.
type spool struct {
	dst  unsafe.Pointer // where the held bytes belong
	held int
}

// Reserve returns where to make the n bytes that belong at dst. They are written out by a later Reserve,
// or by Drain. n is at most tile.ScratchBytes, and the line after them may be overwritten too.
func (c *Carrier) Reserve(dst unsafe.Pointer, n int) unsafe.Pointer {
	s, buffer := &c.spool, c.spooled.Start()
	if uintptr(dst) != uintptr(s.dst)+uintptr(s.held) || s.held+n > tile.ScratchBytes {
		c.Drain()
	} else if s.held >= VisitBytes {
		head, partial := int(-uintptr(s.dst)%simd.Line), int(uintptr(dst)%simd.Line)
		whole := s.held - partial
		copy(tile.BytesAt(s.dst, head), tile.BytesAt(buffer, head))
		c.Write(unsafe.Add(s.dst, head), unsafe.Add(buffer, head), whole-head)
		*(*[simd.Line]byte)(buffer) = *(*[simd.Line]byte)(unsafe.Add(buffer, whole))
		s.dst, s.held = unsafe.Add(s.dst, whole), partial
	}
	if s.held == 0 {
		s.dst = dst
	}
	s.held += n
	return unsafe.Add(buffer, s.held-n)
}

// Drain writes out what Reserve still holds.
func (c *Carrier) Drain() {
	if s := &c.spool; s.held > 0 {
		c.Write(s.dst, c.spooled.Start(), s.held)
	}
	c.spool = spool{}
}
