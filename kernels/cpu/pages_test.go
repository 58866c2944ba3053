//go:build unix

package cpu_test

import (
	"errors"
	"math"
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tadpole/tadpole"
)

// beforeAHole returns n bytes, and the protected page that follows them.
func beforeAHole(t *testing.T, n int) []byte {
	t.Helper()
	page := os.Getpagesize()
	end := (n + page - 1) / page * page
	data := must(unix.Mmap(-1, 0, end+page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE))
	t.Cleanup(func() { _ = unix.Munmap(data) })
	if err := unix.Mprotect(data[end:], unix.PROT_NONE); err != nil {
		t.Fatal(err)
	}
	return data[end-n:]
}

// A search for a shift that one call leaves unfinished must not go on in the next, where it would
// read bytes as floats.
func TestBytesAfterASummaryOfNaNs(t *testing.T) {
	const rows, columns = 4200, 64
	data := beforeAHole(t, rows*columns)[:rows*columns]
	copy(data, slices.Repeat([]byte{0xff}, len(data)))
	pixels := must(tadpole.FromSlice(data, rows, columns))
	nans := must(tadpole.FromSlice(slices.Repeat([]float64{math.NaN()}, 2*columns), 2, columns))
	eng, opts := open(t, tadpole.WithWorkers(1)), tadpole.SummaryOptions{Axes: []int{0}, Stats: tadpole.Mean, SkipNaN: true}
	for range 5 { // a pool need not hand back the same worker
		must(eng.Summarize(nil, nans, opts))
		s, err := eng.Summarize(nil, pixels, opts)
		if err != nil {
			t.Fatal(err)
		}
		if !within(s.Mean(), slices.Repeat([]float64{255}, columns), 0) {
			t.Fatal("a mean is not 255")
		}
	}
}

func TestAFaultIsAnError(t *testing.T) {
	const n = 1 << 16
	x := must(tadpole.FromSlice(beforeAHole(t, n)))
	whole := must(x.Slice(0, 0, n))
	everyWay(t, func(t *testing.T, eng *tadpole.Engine) {
		if _, err := eng.Reverse(nil, x, 0); !errors.As(err, new(interface{ Addr() uintptr })) {
			t.Errorf("reading a protected page gave %v", err)
		}
		if _, err := eng.Reverse(nil, whole, 0); err != nil {
			t.Errorf("the call after a fault gave %v", err)
		}
	})
}
