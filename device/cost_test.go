package device_test

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/internal/fakegpu"
)

var typical = device.Rates{Startup: 500 * time.Millisecond, Launch: 15 * time.Microsecond, Link: 12e9, Memory: 1000e9}

func typicalDriver(t testing.TB, kind string) *fakegpu.Driver {
	return &fakegpu.Driver{Kind: kind, Rates: typical, GPUs: []*fakegpu.GPU{fakegpu.New(t)}}
}

func TestAutoStartsADriverOnlyForWorkThatRepaysIt(t *testing.T) {
	driver := typicalDriver(t, "gpu")
	eng := open(t, "auto", tadpole.WithDriver(driver), smallCap)
	got, err := eng.Reverse(nil, ramp(15_000), 0)
	wantReversedRamp(t, got, err)
	eng.wantDecision("cpu", "about 10µs on the CPU and 500ms on gpu, by the priors, with its start")

	const gb = 1e9
	for _, work := range []tadpole.Work{
		{Host: 100 * gb, Touched: 100 * gb, Launches: 1}, // one pass, however long
		{Host: gb, Touched: 6 * gb, Launches: 3},         // a chain that would win but for the start
		{Host: math.MaxInt, Touched: math.MaxInt},
	} {
		must(eng.Choose(work))
		eng.wantDecision("cpu", "with its start")
	}
	if driver.Discovered.Load() {
		t.Fatal("the driver was touched")
	}

	must(eng.Choose(tadpole.Work{Host: 12 * gb, Touched: 60 * gb, Launches: 3}))
	eng.wantDecision("gpu:0", "about 5s on the CPU and 1.1s on gpu:0, by the priors")
	must(eng.Choose(tadpole.Work{Host: gb, Touched: 6 * gb, Launches: 3}))
	eng.wantDecision("gpu:0", "")
}

func TestOneStartedDeviceDoesNotStartOthers(t *testing.T) {
	first, second := typicalDriver(t, "first"), typicalDriver(t, "second")
	second.GPUs = append(second.GPUs, fakegpu.New(t))
	eng := open(t, "auto", tadpole.WithDriver(first), tadpole.WithDriver(second))
	must(eng.On("second:1"))
	must(eng.Reverse(nil, ramp(100), 0))
	eng.wantDecision("cpu", "less time than one launch")
	if first.Discovered.Load() || second.GPUs[0].Counts().Opens > 0 || second.GPUs[1].Counts().Calls > 0 {
		t.Error("small work started or measured a device")
	}
}

func TestMeasuredRatesReplaceThePriors(t *testing.T) {
	gpu := fakegpu.New(t)
	eng := open(t, "auto", with(gpu), tadpole.WithMaxDeviceMemory(4<<20))
	work := tadpole.Work{Host: 1 << 30, Touched: 1, Launches: 1}
	must(eng.On("gpu"))
	must(eng.Choose(work))
	eng.wantDecision("cpu", "by measured rates")
	calls := gpu.Counts().Calls
	if must(eng.Choose(work)); gpu.Counts().Calls != calls || eng.Memory()[0].InUse != 0 {
		t.Error("the device was measured twice, or the probe was kept")
	}
}

func TestAutoFollowsTheBytes(t *testing.T) {
	eng := open(t, "auto", tadpole.WithDriver(typicalDriver(t, "gpu")), smallCap)
	large, small := must(ramp(40_000).Reshape(-1, 4)), ramp(4)
	compare := func(x, y *tadpole.Tensor, dst string) {
		out := must(eng.Alloc(dst, tadpole.Bool, large.Shape()...))
		defer out.Release()
		must(eng.Compare(out, x, tadpole.LT, y, tadpole.CompareOptions{}))
	}
	residentLarge, residentSmall := must(eng.To(large, "auto")), must(eng.To(small, "auto"))
	eng.wantDecision("gpu:0", "a transfer")
	defer residentLarge.Release()
	defer residentSmall.Release()

	compare(residentLarge, residentSmall, "gpu")
	eng.wantDecision("gpu:0", "its operands are resident")
	compare(residentLarge, small, "cpu")
	eng.wantDecision("gpu:0", "most of its bytes")
	compare(large, residentSmall, "cpu")
	eng.wantDecision("cpu", "by the priors")
}

func TestAutoSaysWhyItHasNoGPU(t *testing.T) {
	software, broken, limited := fakegpu.New(t), fakegpu.New(t), fakegpu.New(t)
	software.Software, broken.Broken, limited.Refuses = true, errors.New("no power"), device.Copy
	for reason, driver := range map[string]tadpole.Option{
		"no GPU driver was given": nil,
		"no library":              tadpole.WithDriver(&fakegpu.Driver{Missing: errors.New("no library")}),
		"no device was found":     with(),
		"software renderer":       with(software),
		"no power":                with(broken),
		"the GPU cannot run it":   with(limited),
	} {
		eng := open(t, "auto", driver, smallCap)
		got, err := eng.Reverse(nil, ramp(1000), 0)
		wantReversedRamp(t, got, err)
		eng.wantDecision("cpu", reason)
	}
}

func TestNamedDeviceIsUsedOrFails(t *testing.T) {
	broken, limited := fakegpu.New(t), fakegpu.New(t)
	broken.Broken, limited.Refuses = errors.New("no power"), device.Unpack
	eng := open(t, "gpu:1", with(broken, limited), tadpole.WithDriver(&fakegpu.Driver{Kind: "absent", Missing: errors.New("no library")}))
	_, err := eng.Unpack(nil, must(tadpole.New(tadpole.Uint8, 1)), 8, tadpole.UnpackOptions{})
	wantError(t, err, tadpole.ErrUnsupported, "gpu:1")
	for name, text := range map[string]string{
		"gpu": "no power", "gpu:2": "the last one is gpu:1", "gpu:-1": "there is no", "absent": "no library", "tpu": "auto, cpu, gpu[:N]",
	} {
		_, err := eng.On(name)
		wantError(t, err, tadpole.ErrUnavailable, text)
	}
	for i, want := range []bool{true, false, true, false} {
		if info := eng.Devices()[i]; info.Available != want {
			t.Errorf("%+v", info)
		}
	}
	if x := must(eng.To(ramp(1), "auto")); x.Device() != "gpu:1" {
		t.Errorf("auto put a tensor on %s", x.Device())
	}
}
