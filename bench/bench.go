// Package bench times Tadpole's operations beside their ceiling: the time that the same hardware
// needs just to read each input once and write each output once. It checks each result first.
//
// It imports tadpole, and device for a GPU's own clock. The comparison with other libraries is the
// command in internal/race.
package bench

import (
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/bench/internal/ceiling"
	"github.com/tadpole/tadpole/bench/internal/paired"
	"github.com/tadpole/tadpole/bench/internal/workload"
)

// ErrNoWorkload is a [Options.Match] that picks nothing.
var ErrNoWorkload = errors.New("no workload matches")

// Options are the options of [Run].
type Options struct {
	// Match picks the workloads whose names start with it. In a sweep it may stand anywhere in the
	// name. A * matches any text.
	Match string
	// Small divides each batch by 1,024, so that the data stays in cache and the cost of a call shows.
	Small bool
	// Sweep looks for slow cases beside the 24 named workloads: all operations over all dtypes, inner
	// sizes and layouts. It runs a sample of that grid, or all of it that Match picks.
	Sweep bool
	// Progress, if set, is given each result as it comes, and how many there will be.
	Progress func(r Result, total int)
}

// A Result is the measurement of one workload.
type Result struct {
	Name    string  `json:"name"`
	Device  string  `json:"device"`
	Bytes   int     `json:"bytes"`   // read plus written
	Seconds float64 `json:"seconds"` // the best run
	// CeilingSeconds is Seconds times the median ratio of the ceiling's time to the workload's, which
	// take turns. A workload that beats the ceiling raises it, by the factor CeilingRaised.
	CeilingSeconds float64 `json:"ceiling_seconds"`
	CeilingRaised  float64 `json:"ceiling_raised,omitempty"`
	Allocations    int     `json:"allocations"` // by one call
	// TimesBaseline, in the sweep's all-eight and ten-times rows, is the time over that of the mean and
	// variance alone, or of a tenth of the data.
	TimesBaseline float64 `json:"times_baseline,omitempty"`
}

// Share returns the speed as a share of the ceiling's, from 0 to 1.
func (r Result) Share() float64 { return r.CeilingSeconds / r.Seconds }

// Run measures workloads on the engine's device, which under "auto" is the CPU. The CPU's ceiling
// uses GOMAXPROCS threads.
func Run(eng *tadpole.Engine, opts Options) ([]Result, error) {
	workloads, err := opts.workloads()
	if err != nil {
		return nil, err
	}
	if eng, err = eng.On("cpu"); err != nil {
		return nil, err
	}
	r := runner{eng: eng, plan: opts.plan(len(workloads)), tuner: ceiling.Tuner{Threads: runtime.GOMAXPROCS(0)}}
	var results []Result
	for _, w := range workloads {
		if opts.Small {
			w = w.Scaled(1, 1024)
		}
		result, err := r.onCPU(w)
		if err != nil {
			return results, err
		}
		if results = append(results, result); opts.Progress != nil {
			opts.Progress(result, len(workloads))
		}
	}
	return results, nil
}

func (o Options) workloads() ([]workload.Workload, error) {
	all, pattern := workload.Named(), strings.ReplaceAll(regexp.QuoteMeta(o.Match), `\*`, ".*")
	if o.Sweep {
		all = workload.Sweep(o.Match != "")
	} else {
		pattern = "^" + pattern
	}
	example := all[0].Name
	match, err := regexp.Compile(pattern)
	if all = slices.DeleteFunc(all, func(w workload.Workload) bool { return err != nil || !match.MatchString(w.Name) }); len(all) == 0 {
		return nil, fmt.Errorf("%w %q: names are like %s", ErrNoWorkload, o.Match, example)
	}
	return all, nil
}

func (o Options) plan(workloads int) paired.Plan {
	plan := paired.Plan{Rounds: 5, Budget: 400 * time.Millisecond}
	if o.Small {
		plan.Budget, plan.Turn = 40*time.Millisecond, 500*time.Microsecond
	}
	if o.Sweep {
		plan.Rounds, plan.Budget = 3, min(plan.Budget/4, 5*time.Second/time.Duration(workloads))
	}
	return plan
}

type runner struct {
	eng   *tadpole.Engine
	plan  paired.Plan
	arena workload.Arena
	tuner ceiling.Tuner
}

func (r *runner) bind(w workload.Workload, home string) (*workload.Call, error) {
	data, err := r.arena.Load(w)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", w.Name, err)
	}
	return data.Bind(r.eng, home)
}

func (r *runner) onCPU(w workload.Workload) (Result, error) {
	call, err := r.bind(w, "cpu")
	if err != nil {
		return Result{}, err
	}
	reads, writes, err := call.Traffic()
	if err != nil {
		return Result{}, err
	}
	mover := r.tuner.Mover(reads, writes)
	return r.measure(call, "cpu", paired.Clocked, func(calls int) (time.Duration, error) { return mover.Time(calls), nil })
}

// measure times a call, by the given clock, in turns with its ceiling and any baseline.
func (r *runner) measure(call *workload.Call, home string, clocked func(func() error) paired.Contender, limit paired.Contender) (Result, error) {
	timed, allocations := countAllocations(clocked(call.Run))
	contenders, plan := []paired.Contender{limit, timed}, r.plan
	if call.Baseline != nil {
		baseline, err := r.bind(*call.Baseline, home)
		if err != nil {
			return Result{}, err
		}
		defer baseline.Release()
		contenders, plan.Rounds = append(contenders, clocked(baseline.Run)), 5
	}
	times, err := plan.Run(contenders...)
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w", call.Name, err)
	}
	read, written := call.Bytes()
	result := Result{Name: call.Name, Device: home, Bytes: read + written, Seconds: times[1].Best(), Allocations: *allocations}
	share := times[0].Over(times[1])
	if result.CeilingSeconds = result.Seconds * min(share, 1); share > 1 {
		result.CeilingRaised = share
	}
	if call.Baseline != nil {
		result.TimesBaseline = times[1].Over(times[2])
	}
	return result, nil
}

// countAllocations keeps the fewest allocations that a call made in any turn, since the runtime
// makes a few of its own now and then.
func countAllocations(contender paired.Contender) (paired.Contender, *int) {
	fewest, stats := new(-1), new([2]runtime.MemStats)
	return func(calls int) (time.Duration, error) {
		if *fewest == 0 {
			return contender(calls)
		}
		runtime.ReadMemStats(&stats[0])
		took, err := contender(calls)
		runtime.ReadMemStats(&stats[1])
		if n := int(stats[1].Mallocs-stats[0].Mallocs) / calls; *fewest < 0 || n < *fewest {
			*fewest = n
		}
		return took, err
	}, fewest
}
