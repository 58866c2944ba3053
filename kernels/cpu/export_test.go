package cpu

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/tadpole/tadpole/kernels/cpu/internal/crew"
	"github.com/tadpole/tadpole/kernels/cpu/internal/strategy"
)

// ShareAndStreamEverything makes small data take the paths of large data, for the length of a test. No strategy
// rests for long, so they take turns, and change within a call.
func ShareAndStreamEverything(t *testing.T) {
	share, ledger := crew.WorkerBytes, strategy.Shared
	var ticks atomic.Int64
	clock := func() time.Duration { return time.Duration(ticks.Add(1)) }
	rules := strategy.Rules{Clock: clock, LapBytes: 1, LongestRest: 1}
	crew.WorkerBytes, strategy.Shared = 1<<10, &strategy.Ledger{Rules: rules}
	t.Cleanup(func() { crew.WorkerBytes, strategy.Shared = share, ledger })
}
