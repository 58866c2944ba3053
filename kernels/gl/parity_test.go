package gl_test

import (
	"flag"
	"testing"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/kernels/gl"
	"github.com/tadpole/tadpole/parity"
)

var (
	seed  = flag.Uint64("seed", 1, "the parity suite's seed")
	cases = flag.Int("cases", 0, "random cases for each operation")
)

// open returns an engine on gl:0, whose driver the options may replace. It skips if there is none.
func open(t *testing.T, driver gl.TestDriver, options ...tadpole.Option) *tadpole.Engine {
	t.Helper()
	if infos, err := driver.Discover(); err != nil || !infos[0].Available {
		t.Skip("no OpenGL device:", err, infos)
	}
	eng, err := tadpole.Open(append([]tadpole.Option{tadpole.WithDriver(driver), tadpole.WithDevice("gl")}, options...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := eng.Close(); err != nil {
			t.Error(err)
		}
	})
	return eng
}

func checkParity(t *testing.T, eng *tadpole.Engine, opts parity.Options) {
	for _, op := range parity.Ops() {
		t.Run(op, func(t *testing.T) {
			opts.Ops = []string{op}
			report := parity.Run(eng, opts)
			if err := report.Err(); err != nil {
				t.Error(err)
			}
			if result := report.Results[0]; result.Cases == 0 || result.Unsupported > 0 {
				t.Errorf("%d of %d cases are unsupported", result.Unsupported, result.Cases)
			}
		})
	}
}

func TestParity(t *testing.T) {
	opts := parity.Options{Seed: *seed, Cases: *cases}
	if testing.Short() {
		opts.Cases, opts.MaxElements = 60, 4200
	}
	checkParity(t, open(t, gl.TestDriver{}), opts)
}

// With blocks of a few KiB, most cases are cut up, and some sequences and bytes span several blocks.
func TestParityUnderTightLimits(t *testing.T) {
	eng := open(t, gl.TestDriver{Block: 4096, Groups: 3})
	checkParity(t, eng, parity.Options{Seed: *seed + 1, Cases: 120, MaxElements: 8192})
}
