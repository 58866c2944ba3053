package tadpole_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tadpole/tadpole"
)

// must stands in for error handling in tests and examples.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func open(t *testing.T, options ...tadpole.Option) *tadpole.Engine {
	eng := must(tadpole.Open(append(options, tadpole.WithDevice("cpu"))...))
	t.Cleanup(func() { eng.Close() })
	return eng
}

func tensor[T tadpole.Element](data []T, dims ...int) *tadpole.Tensor {
	return must(tadpole.FromSlice(data, dims...))
}

func zeros(dtype tadpole.DType, dims ...int) *tadpole.Tensor {
	return must(tadpole.New(dtype, dims...))
}

// arange returns 0, 1, 2, ... as float64.
func arange(dims ...int) *tadpole.Tensor {
	x := zeros(tadpole.Float64, dims...)
	data := must(tadpole.Data[float64](x))
	for i := range data {
		data[i] = float64(i)
	}
	return x
}

// skewed returns seeded float64 data whose every moment is far from 0.
func skewed(dims ...int) *tadpole.Tensor {
	x, random := zeros(tadpole.Float64, dims...), rand.New(rand.NewPCG(1, 2))
	data := must(tadpole.Data[float64](x))
	for i := range data {
		data[i] = 5 + 20*random.ExpFloat64()
	}
	return x
}

func wantValues[T tadpole.Element](t *testing.T, x *tadpole.Tensor, dims []int, want ...T) {
	t.Helper()
	if got := must(tadpole.Values[T](x)); !slices.Equal(x.Shape(), dims) || fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %v of shape %v, want %v of shape %v", got, x.Shape(), want, dims)
	}
}

// An operation is a call on any x, with its other arguments fixed.
type operation struct {
	name string
	run  func(eng *tadpole.Engine, dst, x *tadpole.Tensor) (*tadpole.Tensor, error)
}

// operations returns a call of each operation that gives one tensor. They suit a uint8 matrix with
// the given number of rows.
func operations(rows int) []operation {
	lengths := must(tensor([]int32{2}).BroadcastTo(rows))
	return []operation{
		{"compare", func(eng *tadpole.Engine, dst, x *tadpole.Tensor) (*tadpole.Tensor, error) {
			return eng.Compare(dst, x, tadpole.LT, tadpole.Int(int64(rows%50)), tadpole.CompareOptions{})
		}},
		{"bitpack", func(eng *tadpole.Engine, dst, x *tadpole.Tensor) (*tadpole.Tensor, error) {
			return eng.Bitpack(dst, x, tadpole.Float(float64(rows%50)+0.5), tadpole.BitpackOptions{})
		}},
		{"unpack", func(eng *tadpole.Engine, dst, x *tadpole.Tensor) (*tadpole.Tensor, error) {
			return eng.Unpack(dst, x, tadpole.AllBits, tadpole.UnpackOptions{})
		}},
		{"reverse", func(eng *tadpole.Engine, dst, x *tadpole.Tensor) (*tadpole.Tensor, error) {
			return eng.Reverse(dst, x, 0, -1)
		}},
		{"reverse-sequence", func(eng *tadpole.Engine, dst, x *tadpole.Tensor) (*tadpole.Tensor, error) {
			return eng.ReverseSequence(dst, x, lengths, tadpole.SequenceOptions{})
		}},
		{"onehot", func(eng *tadpole.Engine, dst, x *tadpole.Tensor) (*tadpole.Tensor, error) {
			return eng.OneHot(dst, x, 2, tadpole.OneHotOptions{DType: tadpole.Int16})
		}},
		{"cast", func(eng *tadpole.Engine, dst, x *tadpole.Tensor) (*tadpole.Tensor, error) {
			return eng.Cast(dst, x, tadpole.Float16)
		}},
		{"standardize", func(eng *tadpole.Engine, dst, x *tadpole.Tensor) (*tadpole.Tensor, error) {
			opts := tadpole.StandardizeOptions{DType: tadpole.Float32, Transpose: []int{1, 0}}
			return eng.Standardize(dst, x, tadpole.Int(int64(rows)), tadpole.Float(float64(rows)), opts)
		}},
	}
}
