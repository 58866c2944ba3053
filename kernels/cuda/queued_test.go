//go:build !race

package cuda_test

import (
	"testing"

	"github.com/tadpole/tadpole"
)

// queued returns a small call whose operands are all resident.
func queued(t testing.TB, eng *tadpole.Engine) func() {
	alloc := func(dtype tadpole.DType, dims ...int) *tadpole.Tensor {
		tensor, err := eng.Alloc("cuda", dtype, dims...)
		if err != nil {
			t.Fatal(err)
		}
		return tensor
	}
	dst, x, threshold := alloc(tadpole.Uint8, 4, 8), alloc(tadpole.Float32, 4, 64), alloc(tadpole.Float32, 64)
	return func() {
		if _, err := eng.Bitpack(dst, x, threshold, tadpole.BitpackOptions{}); err != nil {
			t.Fatal(err)
		}
	}
}

// The race detector makes pools forget, so this file is built without it.
func TestQueuedCallAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(100, queued(t, open(t))); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

// BenchmarkQueued is the host's time for one call. The waits keep the driver's queue from filling.
func BenchmarkQueued(b *testing.B) {
	eng := open(b)
	call := queued(b, eng)
	call()
	for i := 0; b.Loop(); i++ {
		if call(); i%256 == 255 {
			b.StopTimer()
			if err := eng.Sync(); err != nil {
				b.Fatal(err)
			}
			b.StartTimer()
		}
	}
}
