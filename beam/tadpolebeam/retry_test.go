package tadpolebeam

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/batch"
)

// Prism never retries a bundle, so these tests call the DoFns as a runner that does would.

// retry fails attempt at its first step on the filesystem, then at its second, and so on until it
// gets through. It calls failed after each failure.
func retry(t *testing.T, attempt func() error, failed func()) {
	t.Helper()
	defer failAfter.Store(0)
	for step := int64(1); ; step++ {
		failAfter.Store(step)
		err := attempt()
		if err == nil && step > 1 && failAfter.Load() > 0 {
			return
		}
		if !errors.Is(err, errLost) {
			t.Fatalf("a fault at step %d gave %v", step, err)
		}
		failed()
	}
}

func plan(t *testing.T, pattern string) (parts []Part) {
	fn := planFn{[]string{pattern}, ReadOptions{PartSize: 4000}}
	check(t, fn.ProcessElement(t.Context(), nil, func(p Part) { parts = append(parts, p) }))
	return parts
}

func TestRetryCountsOnce(t *testing.T) {
	in := shards(t, []int{8}, 300, 0, 11)
	fn, merge := &summarizeFn{byColumn}, &mergeFn{}
	var total partial
	for i, p := range plan(t, "stream://"+in) {
		var next partial
		retry(t, func() (err error) { next, err = fn.ProcessElement(t.Context(), p); return err }, func() {})
		if i > 0 {
			must(merge.MergeAccumulators(total, next)) // an attempt whose result is dropped
			next = must(merge.MergeAccumulators(total, next))
		}
		total = next
	}
	requireClose(t, merge.ExtractOutput(total), must(oneMachine().Summarize(t.Context(), open(t, in), byColumn)))
}

func TestRetryLeavesNoPartialFile(t *testing.T) {
	in, out := shards(t, []int{8}, 300, 0, 11), t.TempDir()
	x := open(t, in)
	stats := must(oneMachine().Summarize(t.Context(), x, byColumn))
	fn, parts := &standardizeFn{Output: "stream://" + out + "/x.npy"}, plan(t, in)
	for i, p := range parts {
		retry(t, func() error { _, err := fn.ProcessElement(t.Context(), p, stats); return err }, func() {
			if names := listing(out); len(names) != i {
				t.Fatalf("after a failure of part %d there are %v", i, names)
			}
		})
	}
	want := x.Apply(must(stats.Fit()), tadpole.StandardizeOptions{})
	requireSame(t, out+"/*", want)

	// A runner may also repeat a bundle that has finished, or run it twice at once.
	retry(t, func() error { _, err := fn.ProcessElement(t.Context(), parts[0], stats); return err }, func() {
		requireSame(t, out+"/*", want)
	})
	var attempts sync.WaitGroup
	for range 8 {
		attempts.Go(func() { must(fn.ProcessElement(t.Context(), parts[0], stats)) })
	}
	attempts.Wait()
	requireSame(t, out+"/*", want)
}

func TestRetryOfTheFit(t *testing.T) {
	stats, out := must(oneMachine().Summarize(t.Context(), open(t, shards(t, []int{8}, 30)), byColumn)), t.TempDir()
	fn := &writeStatisticsFn{"stream://" + out + "/fit.npz"}
	retry(t, func() error { _, err := fn.ProcessElement(t.Context(), stats); return err }, func() {
		if names := listing(out); len(names) > 0 {
			t.Fatalf("a failure left %s", strings.Join(names, ", "))
		}
	})
	requireClose(t, must(batch.LoadStatistics(out+"/fit.npz")), stats)
}
