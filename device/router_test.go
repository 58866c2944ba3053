//go:build !race

package device_test

import (
	"testing"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/internal/fakegpu"
)

// queued returns a call whose operands are all resident on a GPU that does nothing.
func queued(t testing.TB) func() {
	gpu := fakegpu.New(t)
	gpu.Idle = true
	eng := open(t, "auto", with(gpu), tadpole.WithExplain(nil))
	x, y := must(eng.Alloc("gpu", tadpole.Float32, 64, 32)), must(eng.Alloc("gpu", tadpole.Float32, 32))
	dst := must(eng.Alloc("gpu", tadpole.Bool, 64, 32))
	return func() { must(eng.Compare(dst, x, tadpole.LT, y, tadpole.CompareOptions{})) }
}

// The race detector makes pools forget, so this file is built without it.
func TestRoutingAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(100, queued(t)); n != 0 {
		t.Errorf("a queued operation made %v allocations", n)
	}
	eng, x, dst := open(t, "auto", tadpole.WithDriver(typicalDriver(t, "gpu")), tadpole.WithExplain(nil)), ramp(8), ramp(8)
	if n := testing.AllocsPerRun(100, func() { must(eng.Reverse(dst, x, 0)) }); n != 0 {
		t.Errorf("choosing the CPU made %v allocations", n)
	}
}

func BenchmarkQueued(b *testing.B) {
	call := queued(b)
	for b.Loop() {
		call()
	}
}
