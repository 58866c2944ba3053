package parity_test

import (
	"flag"
	"testing"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/kernels/cpu"
	"github.com/tadpole/tadpole/parity"
)

var (
	seed  = flag.Uint64("seed", 1, "the parity suite's seed")
	cases = flag.Int("cases", 0, "random cases for each operation")
	long  = flag.Bool("long", false, "add the cases of more than 2^32 elements")
)

func open(t *testing.T, options ...tadpole.Option) *tadpole.Engine {
	t.Helper()
	eng, err := tadpole.Open(options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { eng.Close() })
	return eng
}

func TestCPU(t *testing.T) {
	opts := parity.Options{Seed: *seed, Cases: *cases, Long: *long}
	if testing.Short() {
		opts.Cases, opts.MaxElements = 60, 4200
	}
	for _, set := range cpu.InstructionSets() {
		eng := open(t, tadpole.WithDevice("cpu"), tadpole.WithInstructionSet(set), tadpole.WithWorkers(3))
		for _, op := range parity.Ops() {
			t.Run(set+"/"+op, func(t *testing.T) {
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
}
