package device_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/internal/fakegpu"
)

// A rig is an engine on fake GPUs, and the last thing that it explained.
type rig struct {
	*tadpole.Engine
	t    testing.TB
	last tadpole.Decision
}

// smallCap leaves no room to measure a device, so its priors decide.
var smallCap = tadpole.WithMaxDeviceMemory(1 << 20)

func with(gpus ...*fakegpu.GPU) tadpole.Option {
	return tadpole.WithDriver(&fakegpu.Driver{GPUs: gpus})
}

func open(t testing.TB, name string, options ...tadpole.Option) *rig {
	t.Helper()
	r := &rig{t: t}
	explain := tadpole.WithExplain(func(d tadpole.Decision) { r.last = d })
	eng, err := tadpole.Open(append([]tadpole.Option{tadpole.WithDevice(name), tadpole.WithWorkers(1), explain}, options...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { eng.Close() })
	r.Engine = eng
	return r
}

func (r *rig) wantDecision(device, reason string) {
	r.t.Helper()
	if r.last.Device != device || !strings.Contains(r.last.Reason, reason) {
		r.t.Errorf("got %q, want %s and %q", r.last, device, reason)
	}
}

// must is for calls that the test is not about.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t testing.TB, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want %v and %q", err, kind, text)
	}
}

// ramp returns the int32 vector 0 to n-1.
func ramp(n int) *tadpole.Tensor {
	data := make([]int32, n)
	for i := range data {
		data[i] = int32(i)
	}
	return must(tadpole.FromSlice(data))
}

func wantReversedRamp(t testing.TB, got *tadpole.Tensor, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
		return
	}
	defer got.Release()
	values, err := tadpole.Values[int32](got)
	if slices.Reverse(values); err != nil || !slices.Equal(values, must(tadpole.Data[int32](ramp(got.Len())))) {
		t.Errorf("not a reversed ramp (error: %v)", err)
	}
}
