package rows

import (
	"unsafe"

	"github.com/tadpole/tadpole/kernels/cpu/internal/fused"
	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
	"github.com/tadpole/tadpole/kernels/cpu/internal/tile"
)

// A backlog is the whole lines of a tile's result, which the next tile's sweeps stream to the output bit by bit.
// Memory is then written all the while that they compute.
type backlog struct {
	to, from unsafe.Pointer
	size     int
}

// postpone makes a run the backlog, but for its partial lines.
func (t *tiler) postpone(dst, src unsafe.Pointer, n int) {
	t.clearBacklog()
	head := int(-uintptr(dst) % simd.Line)
	whole := (n - head) &^ (simd.Line - 1)
	copy(tile.BytesAt(dst, head), tile.BytesAt(src, head))
	copy(tile.BytesAt(dst, n)[head+whole:], tile.BytesAt(src, n)[head+whole:])

	t.backlog = backlog{unsafe.Add(dst, head), unsafe.Add(src, head), whole}
	first := uintptr(t.backlog.from)
	t.sweep.Backlog = fused.Queue{Next: first, End: first + uintptr(whole&^(fused.BacklogBytes-1))}
	t.sweep.Shift = uintptr(dst) - uintptr(src)
}

// clearBacklog writes what the sweeps have not.
func (t *tiler) clearBacklog() {
	if done := int(t.sweep.Backlog.Next - uintptr(t.backlog.from)); done < t.backlog.size {
		t.carrier.Write(unsafe.Add(t.backlog.to, done), unsafe.Add(t.backlog.from, done), t.backlog.size-done)
	}
	t.backlog, t.sweep.Backlog = backlog{}, fused.Queue{}
}
