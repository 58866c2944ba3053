package cpu

import (
	"unsafe"

	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
)

// These are the shortest runs that are worth streaming. One that starts or ends within a line must wait
// for that line to be read, and no prefetcher sees it coming.
const (
	minStream       = 4 * simd.Line
	minRaggedStream = 4 << 10
)

// write copies a run of bytes to the output, past the cache if the job streams.
func (w *worker) write(dst, src unsafe.Pointer, n int) {
	if ragged := (int(uintptr(dst))|n)%simd.Line != 0; !w.stream || n < minStream || ragged && n < minRaggedStream {
		copy(bytesAt(dst, n), bytesAt(src, n))
		return
	}
	w.streamRun(dst, src, n)
}

// streamRun writes the whole lines of a run of minStream bytes or more past the cache.
func (w *worker) streamRun(dst, src unsafe.Pointer, n int) {
	head := int(-uintptr(dst) % simd.Line)
	lines := (n - head) / simd.Line
	if head > 0 {
		copy(bytesAt(dst, head), bytesAt(src, head))
	}
	ahead := uintptr(src)
	if w.ahead != 0 {
		ahead, w.ahead = w.ahead, w.ahead+uintptr(n)
	}
	w.loops.StreamLines(unsafe.Add(dst, head), unsafe.Add(src, head), lines, ahead)
	if done := head + lines*simd.Line; done < n {
		copy(bytesAt(dst, n)[done:], bytesAt(src, n)[done:])
	}
}

// A spool joins short runs that follow one another in the output, so that they are streamed as whole lines.
type spool struct {
	dst  unsafe.Pointer // where the held bytes belong
	held int
}

// reserve returns where to make the n bytes that belong at dst. They are written out by a later reserve,
// or by drain. n is at most scratchBytes, and the line after them may be overwritten too.
func (w *worker) reserve(dst unsafe.Pointer, n int) unsafe.Pointer {
	s, buffer := &w.spool, w.spooled.start()
	if uintptr(dst) != uintptr(s.dst)+uintptr(s.held) || s.held+n > scratchBytes {
		w.drain()
	} else if s.held >= visitBytes {
		head, partial := int(-uintptr(s.dst)%simd.Line), int(uintptr(dst)%simd.Line)
		whole := s.held - partial
		copy(bytesAt(s.dst, head), bytesAt(buffer, head))
		w.write(unsafe.Add(s.dst, head), unsafe.Add(buffer, head), whole-head)
		*(*[simd.Line]byte)(buffer) = *(*[simd.Line]byte)(unsafe.Add(buffer, whole))
		s.dst, s.held = unsafe.Add(s.dst, whole), partial
	}
	if s.held == 0 {
		s.dst = dst
	}
	s.held += n
	return unsafe.Add(buffer, s.held-n)
}

func (w *worker) drain() {
	if s := &w.spool; s.held > 0 {
		w.write(s.dst, w.spooled.start(), s.held)
	}
	w.spool = spool{}
}

// put is write for runs that may be short or ragged. It needs a drain afterward.
func (w *worker) put(dst, src unsafe.Pointer, n int) {
	if !w.stream || n > tileBytes || n >= minStream && (int(uintptr(dst))|n)%simd.Line == 0 {
		w.write(dst, src, n)
	} else {
		copy(bytesAt(w.reserve(dst, n), n), bytesAt(src, n))
	}
}
