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

// The vector loop reads past the end of a ragged row, but never into another page.
func TestProgramsBeforeAHole(t *testing.T) {
	at := func(dtype tadpole.DType, dims ...int) *tadpole.Tensor {
		size := must(tadpole.New(dtype, dims...)).Len() * dtype.Size()
		return must(tadpole.FromBytes(dtype, beforeAHole(t, size)[:size], dims...))
	}
	everyWay(t, func(t *testing.T, eng *tadpole.Engine) {
		for _, n := range []int{1, 30, 65, 128, 193, 1089} {
			for _, dtype := range []tadpole.DType{tadpole.Uint8, tadpole.Float32, tadpole.Float64} {
				x, fit := at(dtype, 3, n), at(tadpole.Float32, n)
				planes := tadpole.StandardizeOptions{Transpose: []int{1, 0}}
				_, scaled := eng.Standardize(at(tadpole.Float32, 3, n), x, fit, fit, tadpole.StandardizeOptions{})
				_, picked := eng.Standardize(nil, at(dtype, n, 5), tadpole.Int(1), tadpole.Int(2), planes)
				_, normalized := eng.Normalize(nil, x, tadpole.NormalizeOptions{})
				_, pooled := eng.Pool(nil, x, nil, tadpole.PoolOptions{})
				if err := errors.Join(scaled, picked, normalized, pooled); err != nil {
					t.Errorf("rows of %d %v: %v", n, dtype, err)
				}
			}
		}
	})
}

// Short rows are read as whole vectors, and written so, but not the last ones.
func TestShortRowsBeforeAHole(t *testing.T) {
	const rows = 67
	everyWay(t, func(t *testing.T, eng *tadpole.Engine) {
		for _, dtype := range []tadpole.DType{tadpole.Uint8, tadpole.Float32} {
			in, out := beforeAHole(t, rows*33*4)[:rows*33*4], beforeAHole(t, rows*33*4)[:rows*33*4]
			at := func(data []byte, dims ...int) *tadpole.Tensor {
				size := must(tadpole.New(dtype, dims...)).Len() * dtype.Size()
				return must(tadpole.FromBytes(dtype, data[len(data)-size:], dims...))
			}
			lengths := must(tadpole.FromSlice(beforeAHole(t, rows)[:rows]))
			for _, n := range []int{3, 5, 15, 33} {
				x := at(in, rows, n)
				_, parted := eng.Cast(at(out, n, rows), must(x.Transpose()), 0)
				_, joined := eng.Cast(at(out, rows, n), must(at(in, n, rows).Transpose()), 0)
				_, mirrored := eng.Reverse(at(out, 4, n, 3), at(in, 4, n, 3), 1)
				_, swapped := eng.Reverse(at(out, 4, n, 3), must(at(in, 4, n+1, 3).Slice(1, 1, n+1)), 2)
				_, reversed := eng.ReverseSequence(at(out, rows, n), x, lengths, tadpole.SequenceOptions{})
				_, summed := eng.Summarize(nil, x, tadpole.SummaryOptions{Axes: []int{0}, SkipNaN: true})
				if err := errors.Join(parted, joined, mirrored, swapped, reversed, summed); err != nil {
					t.Errorf("rows of %d %v: %v", n, dtype, err)
				}
			}
		}
	})
}

// The loops that reverse whole lines read around their rows, but not around the tensor.
func TestLongRowsBetweenHoles(t *testing.T) {
	page := os.Getpagesize()
	data := beforeAHole(t, 4*page)[:4*page]
	if err := unix.Mprotect(data[:page], unix.PROT_NONE); err != nil {
		t.Fatal(err)
	}
	sequences := must(tadpole.FromSlice(data[page:], 3*page/1024, 1024))
	pixels := must(tadpole.FromSlice(data[page:], page/512, 512, 3))
	lengths := must(tadpole.FromSlice(slices.Repeat([]int64{65}, sequences.Dim(0))))
	everyWay(t, func(t *testing.T, eng *tadpole.Engine) {
		_, reversed := eng.ReverseSequence(nil, sequences, lengths, tadpole.SequenceOptions{})
		_, mirrored := eng.Reverse(nil, pixels, 1)
		if err := errors.Join(reversed, mirrored); err != nil {
			t.Error(err)
		}
	})
}

func TestAFaultInAProgramIsAnError(t *testing.T) {
	const n = 1 << 16
	x := must(tadpole.FromBytes(tadpole.Float32, beforeAHole(t, n)[:n+1024], n/4+256))
	everyWay(t, func(t *testing.T, eng *tadpole.Engine) {
		for _, first := range []int{0, n / 4} { // many tiles, and one
			_, err := eng.FillNaN(nil, must(x.Slice(0, first, x.Len())), tadpole.Int(0), tadpole.FillNaNOptions{})
			if !errors.As(err, new(interface{ Addr() uintptr })) {
				t.Errorf("reading a protected page gave %v", err)
			}
		}
		if _, err := eng.FillNaN(nil, must(x.Slice(0, 0, n/4)), tadpole.Int(0), tadpole.FillNaNOptions{}); err != nil {
			t.Errorf("the call after a fault gave %v", err)
		}
	})
}

// A small call that is repeated takes a shorter way, which must stop at a hole and report a fault all the same.
func TestRepeatsBeforeAHoleAndInIt(t *testing.T) {
	const n = 30
	data := beforeAHole(t, 4*n)
	before := must(tadpole.FromBytes(tadpole.Float32, data[:4*n], n))
	across := must(tadpole.FromBytes(tadpole.Float32, data[8:8+4*n], n))
	copy(must(tadpole.Data[float32](before)), normal[float32](n))
	elsewhere := must(tadpole.FromSlice(normal[float32](n)))
	eng := open(t)
	var sum tadpole.Summary
	for name, call := range map[string]func(x *tadpole.Tensor) (*tadpole.Tensor, error){
		"normalize": func(x *tadpole.Tensor) (*tadpole.Tensor, error) {
			return eng.Normalize(nil, x, tadpole.NormalizeOptions{})
		},
		"bitpack": func(x *tadpole.Tensor) (*tadpole.Tensor, error) {
			return eng.Bitpack(nil, x, nil, tadpole.BitpackOptions{})
		},
		"summarize": func(x *tadpole.Tensor) (*tadpole.Tensor, error) {
			_, err := eng.Summarize(&sum, x, tadpole.SummaryOptions{Stats: tadpole.Std})
			return sum.Std(), err
		},
	} {
		want := slices.Clone(must(must(call(must(eng.Cast(nil, before, 0)))).Bytes()))
		for range 3 {
			must(call(elsewhere))
			must(call(elsewhere))
			if _, err := call(across); !errors.As(err, new(interface{ Addr() uintptr })) {
				t.Errorf("%s: reading a protected page gave %v", name, err)
			}
			if got := must(must(call(before)).Bytes()); !slices.Equal(got, want) {
				t.Errorf("%s: before the hole it gave %v, and elsewhere %v", name, got, want)
			}
		}
	}
}
