package batch_test

import (
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/batch"
	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/internal/fakegpu"
)

// withGPU returns an engine that must leak nothing. Its cap is too small to measure the device
// under, so the driver's prior decides.
func withGPU(t *testing.T, gpu *fakegpu.GPU, prior device.Rates, options ...tadpole.Option) *tadpole.Engine {
	driver := &fakegpu.Driver{GPUs: []*fakegpu.GPU{gpu}, Rates: prior}
	eng := must(tadpole.Open(append([]tadpole.Option{tadpole.WithDriver(driver), tadpole.WithDevice("auto"), tadpole.WithMaxDeviceMemory(1 << 20)}, options...)...))
	t.Cleanup(func() {
		if leaks := eng.Leaks(); len(leaks) > 0 {
			t.Errorf("leaks: %v", leaks)
		}
		eng.Close()
	})
	return eng
}

func TestGPUChangesNoResult(t *testing.T) {
	for _, room := range []int{1 << 20, 64 << 10} {
		eng := withGPU(t, fakegpu.New(t), fakegpu.Instant, tadpole.WithDevice("gpu"), tadpole.WithMaxDeviceMemory(room))
		checkChains(t, batch.Runner{Engine: eng, MaxMemory: 20 << 10})
		checkSummaries(t, batch.Runner{Engine: eng, MaxMemory: 200 << 10})
	}
}

func TestChainIsPricedAsOneAndStaysResident(t *testing.T) {
	var (
		mu        sync.Mutex
		decisions []tadpole.Decision
	)
	// The link is as fast as the CPU's memory, so one operation gains nothing and several do.
	eng := withGPU(t, fakegpu.New(t), device.Rates{Link: 10e9, Memory: 1e15}, tadpole.WithWorkers(1), tadpole.WithExplain(func(d tadpole.Decision) {
		mu.Lock()
		defer mu.Unlock()
		decisions = append(decisions, d)
	}))
	x := random(tadpole.Float32, 1000, 64)
	in, run := sharded(t, x), batch.Runner{Engine: eng}
	if must(compute(t, run, in.Reverse(0))); decisions[0].Device != "cpu" {
		t.Errorf("one operation: %v", decisions[0])
	}
	decisions = nil
	got := must(compute(t, run, in.Reverse(0).Cast(tadpole.Float64).Reverse(0).Cast(tadpole.Float32)))
	if decisions[0].Op != "reverse+cast+reverse+cast" || slices.ContainsFunc(decisions, func(d tadpole.Decision) bool { return d.Device != "gpu:0" }) {
		t.Errorf("a chain: %v", decisions)
	}
	if m := eng.Memory()[0]; !identical(got, x) || m.Uploaded != 4*x.Len() || m.Downloaded != 4*x.Len() {
		t.Errorf("a wrong result, or more than one trip each way: %+v", m)
	}
}

func TestOnlyAutoFallsBack(t *testing.T) {
	x := random(tadpole.Float32, 1000, 64)
	chain, want := batch.From(x).Reverse(0).Bitpack(nil, tadpole.BitpackOptions{}), must(cpu.Bitpack(nil, must(x.Step(0, -1)), nil, tadpole.BitpackOptions{}))
	for kind, spoil := range map[error]func(*fakegpu.GPU){
		tadpole.ErrUnsupported: func(g *fakegpu.GPU) { g.Refuses = device.Bitpack },
		tadpole.ErrDeviceLost:  func(g *fakegpu.GPU) { g.Fail(5, fakegpu.ErrFault) },
	} {
		for _, name := range []string{"auto", "gpu"} {
			gpu := fakegpu.New(t)
			spoil(gpu)
			got, err := compute(t, batch.Runner{Engine: withGPU(t, gpu, fakegpu.Instant, tadpole.WithDevice(name))}, chain)
			if name == "gpu" && !errors.Is(err, kind) || name == "auto" && (err != nil || !identical(got, want)) {
				t.Errorf("%v on %s: got %v, %v", kind, name, got, err)
			}
		}
	}
}
