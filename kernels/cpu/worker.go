package cpu

import (
	"sync"
	"unsafe"

	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
	"github.com/tadpole/tadpole/shape"
)

const (
	// tileBytes is the usual size of one operand's tile: several fit in the first-level cache.
	tileBytes = 8 << 10
	// scratchBytes is the largest tile that goes through scratch memory.
	scratchBytes = 32 << 10
	// directBytes is the size of a tile that needs no scratch memory. It bounds the time spent in
	// assembly, where Go cannot preempt, to some tens of microseconds.
	directBytes = 1 << 20
)

// scratch is one tile's memory. The spare lines let loops finish their last block, and keep the
// tiles of a worker out of each other's cache sets.
type scratch [(scratchBytes + 9*simd.Line) / 8]uint64

func (s *scratch) start() unsafe.Pointer { return unsafe.Pointer(s) }

// A worker is what one goroutine needs for a job. It is large enough for Go to align it to a page,
// so the arrays at its start are aligned to cache lines. Only the parts in use are ever touched.
type worker struct {
	buffers  [shape.MaxOperands][2]scratch
	hop      scratch // between the two steps of a cast
	spooled  scratch
	tails    [shape.MaxOperands][simd.Block]uint64 // the last, partial block of a run
	hotTable simd.HotTable
	tally    tally

	*job
	stages  [shape.MaxOperands]stage
	cursor  shape.Cursor
	sweep   simd.Sweep
	nonzero simd.Sweep // for casts to bool, which may come in the middle of a comparison
	fetched byte       // keeps the compiler from dropping the loads of fetch
	spool   spool
	ahead   uintptr // what to prefetch while streaming the current tile out, or 0
}

var workers = sync.Pool{New: func() any { return new(worker) }}

func newWorker(j *job) *worker {
	w := workers.Get().(*worker)
	w.job, w.ahead, w.spool = j, 0, spool{}
	return w
}

func (w *worker) finish() {
	if w.stream {
		w.loops.Fence()
	}
	for i := range w.stages {
		w.stages[i].view = view{}
	}
	w.job = nil
	workers.Put(w)
}

// zeros is a block of any dtype.
var zeros [simd.Block]uint64

// convert casts n elements.
func (w *worker) convert(dst unsafe.Pointer, to shape.DType, src unsafe.Pointer, from shape.DType, n int) {
	if from == to {
		copy(bytesAt(dst, n*to.Size()), bytesAt(src, n*to.Size()))
		return
	}
	if whole := n &^ (simd.Block - 1); to == shape.Bool && whole > 0 { // that is x != 0
		w.nonzero = simd.Sweep{Rows: 1, Blocks: n / simd.Block, XStep: simd.Block * from.Size(), Mode: simd.Invert}
		w.loops.Compare[from][simd.Equal](dst, src, unsafe.Pointer(&zeros), &w.nonzero)
		if n -= whole; n == 0 {
			return
		}
		dst, src = unsafe.Add(dst, whole), unsafe.Add(src, whole*from.Size())
	}
	if direct := w.loops.Convert[from][to]; direct != nil {
		direct(dst, src, n)
		return
	}
	const piece = tileBytes / 4
	for i := 0; i < n; i += piece {
		count := min(piece, n-i)
		w.loops.Convert[from][shape.Float32](w.hop.start(), unsafe.Add(src, i*from.Size()), count)
		w.loops.Convert[shape.Float32][to](unsafe.Add(dst, i*to.Size()), w.hop.start(), count)
	}
}
