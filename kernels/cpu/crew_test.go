package cpu_test

import (
	"bytes"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/tadpole/tadpole"
)

// briefCalls makes calls that lingering helpers share, for as long as more says.
func briefCalls(t *testing.T, eng *tadpole.Engine, more func(calls int) bool) {
	want := make([]uint8, 1<<19)
	x, dst := must(tadpole.FromSlice(want)), must(tadpole.New(tadpole.Uint8, len(want)))
	for calls := 0; more(calls); calls++ {
		for i := 0; i < len(want); i += 4 << 10 {
			want[i]++
		}
		if !bytes.Equal(must(must(eng.Cast(dst, x, 0)).Bytes()), want) {
			t.Error("a call returned before its helpers had finished")
			return
		}
	}
}

// A user's test may run in a bubble, whose clock stands still and whose wait groups admit no outsider.
func TestHelpersCrossSynctestBubbles(t *testing.T) {
	eng := open(t, tadpole.WithWorkers(4))
	var over atomic.Bool
	var outside sync.WaitGroup
	outside.Go(func() { briefCalls(t, eng, func(int) bool { return !over.Load() }) })
	inBubble := func(t *testing.T) { briefCalls(t, eng, func(calls int) bool { return calls < 50 }) }
	synctest.Test(t, inBubble)
	over.Store(true)
	outside.Wait()
	synctest.Test(t, inBubble)
}
