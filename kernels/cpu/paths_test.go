package cpu_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/kernels/cpu"
)

// These tests take the paths that depend on the layout to the limits of their plans and of their
// scratch memory, which random cases seldom reach.

type call func(eng *tadpole.Engine, dst *tadpole.Tensor) (*tadpole.Tensor, error)

// everyWay runs check under each instruction set, on the paths of small data and of large.
func everyWay(t *testing.T, check func(t *testing.T, eng *tadpole.Engine)) {
	t.Helper()
	for _, set := range cpu.InstructionSets() {
		eng := open(t, tadpole.WithInstructionSet(set), tadpole.WithWorkers(3))
		t.Run(set, func(t *testing.T) { check(t, eng) })
		t.Run(set+" streamed", func(t *testing.T) {
			cpu.ShareAndStreamEverything(t)
			check(t, eng)
		})
	}
}

// expect checks a call's every element, by its row-major index, in each placement of the destination.
func expect(t *testing.T, name string, dtype tadpole.DType, dims []int, run call, want func(i int) float64) {
	t.Run(fmt.Sprint(name, " to ", dtype, dims), func(t *testing.T) {
		elements := encode(dtype, dense.array(dtype, dims...).Len(), want)
		var wanted [][]byte
		for _, p := range placements {
			wanted = append(wanted, p.array(dtype, dims...).holding(elements))
		}
		everyWay(t, func(t *testing.T, eng *tadpole.Engine) {
			for i, p := range placements {
				dst := p.array(dtype, dims...)
				must(run(eng, dst.Tensor))
				if err := dst.differsFrom(wanted[i]); err != nil {
					t.Errorf("%s: %v", p.name, err)
				}
			}
		})
	})
}

// thinned keeps a table whole, or for -short its first case.
func thinned[T any](table ...T) []T {
	if testing.Short() {
		return table[:1]
	}
	return table
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func TestMasks(t *testing.T) {
	for _, c := range thinned([][3]int{{1100, 33, 32}, {2100, 31, 30}, {600, 32, 32}, {96, 256, 8}, {70, 4096, 5}, {70, 4097, 5}, {60, 4095, 5}}...) {
		rows, n, highest := c[0], c[1], c[2]
		for _, p := range []placement{dense, backward} {
			positions, lengths := p.input(tadpole.Int64, 0, highest, n), p.input(tadpole.Int32, -3, highest+3, rows, 1)
			expect(t, p.name, tadpole.Bool, []int{rows, n}, func(eng *tadpole.Engine, dst *tadpole.Tensor) (*tadpole.Tensor, error) {
				return eng.Compare(dst, positions.Tensor, tadpole.LE, lengths.Tensor, tadpole.CompareOptions{})
			}, func(i int) float64 { return truth(positions.values[i%n] <= lengths.values[i/n]) })
		}
	}
}

func TestStrandsAndBitRows(t *testing.T) {
	for _, c := range thinned([][2]int{
		{17, 577}, {1, 70001}, {15, 6208}, {16, 128}, {19, 1088}, {3001, 7},
		{1201, 9}, {301, 55}, {301, 57}, {40, 511}, {47, 1}, {16, 17},
	}...) {
		rows, n, packed := c[0], c[1], (c[1]+7)/8
		for _, dtype := range []tadpole.DType{tadpole.Int8, tadpole.Float64} {
			x, y := dense.input(dtype, -9, 9, rows, n), dense.input(dtype, -3, 3, rows, 1)
			above := func(i int) float64 { return truth(x.values[i] > y.values[i/n]) }
			expect(t, dtype.String(), tadpole.Bool, c[:], func(eng *tadpole.Engine, dst *tadpole.Tensor) (*tadpole.Tensor, error) {
				return eng.Compare(dst, x.Tensor, tadpole.GT, y.Tensor, tadpole.CompareOptions{})
			}, above)
			expect(t, dtype.String(), tadpole.Uint8, []int{rows, packed}, func(eng *tadpole.Engine, dst *tadpole.Tensor) (*tadpole.Tensor, error) {
				return eng.Bitpack(dst, x.Tensor, y.Tensor, tadpole.BitpackOptions{})
			}, func(i int) (bits float64) {
				for k := 0; k < 8 && i%packed*8+k < n; k++ {
					bits += above(i/packed*n+i%packed*8+k) * float64(int(0x80)>>k)
				}
				return bits
			})
		}
	}
}

func TestPixels(t *testing.T) {
	for _, c := range thinned([][2]int{{513, 3}, {15, 1}, {80, 1}, {128, 2}, {592, 4}, {6528, 5}, {6529, 3}, {13072, 3}, {640, 6}}...) {
		n, channels := c[0], c[1]
		x := dense.input(tadpole.Uint8, 0, 255, 2, n, channels)
		mean, std := dense.input(tadpole.Float32, 0, 200, channels), dense.input(tadpole.Float64, 0, 7, channels)
		expect(t, "pixels", tadpole.Float32, []int{2, channels, n}, func(eng *tadpole.Engine, dst *tadpole.Tensor) (*tadpole.Tensor, error) {
			return eng.Standardize(dst, x.Tensor, mean.Tensor, std.Tensor, tadpole.StandardizeOptions{Transpose: []int{0, 2, 1}})
		}, func(i int) float64 {
			image, channel := i/n/channels, i/n%channels
			return (x.values[(image*n+i%n)*channels+channel] - mean.values[channel]) / max(std.values[channel], 1)
		})
	}
}

// These quotients overflow, which the pixel loop's correction would turn into NaN.
func TestPixelsWithATinyStd(t *testing.T) {
	const n, channels, std = 600, 3, 0x1p-126
	x := dense.input(tadpole.Uint8, 0, 255, n, channels)
	expect(t, "pixels", tadpole.Float32, []int{channels, n}, func(eng *tadpole.Engine, dst *tadpole.Tensor) (*tadpole.Tensor, error) {
		return eng.Standardize(dst, x.Tensor, tadpole.Int(1), tadpole.Float(std), tadpole.StandardizeOptions{Transpose: []int{1, 0}})
	}, func(i int) float64 { return (x.values[i%n*channels+i/n] - 1) / std })
}

func TestOneHots(t *testing.T) {
	type hot struct {
		n, depth int
		from, to tadpole.DType
	}
	for _, c := range thinned(
		hot{4113, 3, tadpole.Float64, tadpole.Uint8}, hot{4097, 1, tadpole.Int8, tadpole.Float32}, hot{8192, 4, tadpole.Int64, tadpole.Int16},
		hot{257, 127, tadpole.Int32, tadpole.Int16}, hot{257, 128, tadpole.Int16, tadpole.Uint8}, hot{49, 32, tadpole.Float16, tadpole.Int64},
		hot{49, 33, tadpole.Int64, tadpole.Float64}, hot{4099, 5, tadpole.Float32, tadpole.Float64},
		hot{2100, 129, tadpole.Int16, tadpole.Uint8}, hot{133, 1000, tadpole.Float32, tadpole.Float32},
		hot{19, 2048, tadpole.Int64, tadpole.Int64}, hot{3, 2049, tadpole.Int64, tadpole.Int64},
	) {
		indices := dense.input(c.from, -c.depth-2, c.depth+2, c.n)
		for axis, dims := range [][]int{{c.depth, c.n}, {c.n, c.depth}} {
			expect(t, c.from.String(), c.to, dims, func(eng *tadpole.Engine, dst *tadpole.Tensor) (*tadpole.Tensor, error) {
				return eng.OneHot(dst, indices.Tensor, c.depth, tadpole.OneHotOptions{Axis: tadpole.At(axis), Off: tadpole.Int(7), WrapNegative: true})
			}, func(i int) float64 {
				at := [2]int{i / dims[1], i % dims[1]}
				index := int(indices.values[at[1-axis]])
				return 7 - 6*truth(index == at[axis] || index+c.depth == at[axis])
			})
		}
	}
}

func TestSequences(t *testing.T) {
	for _, c := range thinned([][3]int{
		{70, 33, 3}, {4200, 1, 3}, {4200, 2, 1}, {40, 384, 1}, {40, 385, 1}, {70, 512, 1}, {20, 2048, 1}, {9, 682, 3}, {9, 683, 3},
		{9, 128, 16}, {9, 30, 17}, {3, 8193, 1}, {5, 35, 255}, {5, 9, 256}, {2, 3, 131077},
		{700, 5, 1}, {300, 8, 2}, {300, 17, 1}, {90, 65, 1}, {70, 50, 5}, {66, 50, 83},
		{17, 4097, 1}, {2, 16384, 1}, {2, 16385, 1},
	}...) {
		entries, steps, cell := c[0], c[1], c[2]
		lengths := backward.input(tadpole.Uint16, 0, steps, entries)
		for _, p := range []placement{dense, transposed} {
			x := p.input(tadpole.Uint8, 0, 255, c[:]...)
			expect(t, p.name, tadpole.Uint8, c[:], func(eng *tadpole.Engine, dst *tadpole.Tensor) (*tadpole.Tensor, error) {
				return eng.ReverseSequence(dst, x.Tensor, lengths.Tensor, tadpole.SequenceOptions{})
			}, func(i int) float64 {
				if step, length := i/cell%steps, int(lengths.values[i/cell/steps]); step < length {
					i += (length - 1 - 2*step) * cell
				}
				return x.values[i]
			})
		}
	}
}

func TestMoves(t *testing.T) {
	for _, c := range thinned([][3]int{
		{17, 683, 3}, {3, 4099, 3}, {600, 11, 5}, {70, 511, 1}, {20, 2047, 1}, {2, 20011, 1}, {9, 2112, 2}, {33, 65, 16},
		{21, 256, 3}, {5, 1920, 3}, {2, 4160, 3}, {40, 64, 3},
	}...) {
		n, cell := c[1], c[2]
		for _, dtype := range []tadpole.DType{tadpole.Uint8, tadpole.Float32} {
			x := dense.input(dtype, 0, 255, c[:]...)
			mirrored := func(i int) float64 { return x.values[i+(n-1-i/cell%n*2)*cell] }
			expect(t, "reverse", dtype, c[:], func(eng *tadpole.Engine, dst *tadpole.Tensor) (*tadpole.Tensor, error) {
				return eng.Reverse(dst, x.Tensor, 1)
			}, mirrored)
			expect(t, "reverse in place", dtype, c[:], func(eng *tadpole.Engine, dst *tadpole.Tensor) (*tadpole.Tensor, error) {
				return eng.Reverse(dst, must(eng.Cast(dst, x.Tensor, 0)), 1)
			}, mirrored)
			expect(t, "one channel, broadcast", dtype, c[:], func(eng *tadpole.Engine, dst *tadpole.Tensor) (*tadpole.Tensor, error) {
				return eng.Cast(dst, must(must(x.Slice(2, 0, 1)).BroadcastTo(c[:]...)), 0)
			}, func(i int) float64 { return x.values[i-i%cell] })
		}
	}
}

// Each side is shorter than a block, as long as one, or ragged. Two short axes may make one side.
func TestTranspositions(t *testing.T) {
	for _, c := range thinned([][3]int{
		{70, 7, 5}, {5, 1, 99}, {99, 1, 5}, {3, 1, 67}, {67, 1, 3},
		{16, 1, 16}, {17, 1, 33}, {15, 1, 18}, {131, 1, 35}, {9, 3, 40},
	}...) {
		for _, dtype := range []tadpole.DType{tadpole.Uint8, tadpole.Int16, tadpole.Float32, tadpole.Int64} {
			x := transposed.input(dtype, 0, 255, c[:]...)
			expect(t, "transposed", dtype, c[:], func(eng *tadpole.Engine, dst *tadpole.Tensor) (*tadpole.Tensor, error) {
				return eng.Cast(dst, x.Tensor, 0)
			}, func(i int) float64 { return x.values[i] })
		}
	}
}

// Bytes near 255 bring the integer sums closest to overflow.
func TestSummariesOfLongAndNarrowData(t *testing.T) {
	for _, c := range thinned([][2]int{{2, 32771}, {1, 2049}, {1, 300001}, {257, 64}, {140001, 3}, {66001, 1}, {2049, 33}, {9, 1025}}...) {
		for _, dtype := range []tadpole.DType{tadpole.Uint8, tadpole.Float32, tadpole.Int32} {
			x := dense.input(dtype, 252, 255, c[:]...)
			for axis := range c {
				means, variances := make([]float64, c[1-axis]), make([]float64, c[1-axis])
				for i, v := range x.values { // these sums are exact
					tad := [2]int{i % c[1], i / c[1]}[axis]
					means[tad], variances[tad] = means[tad]+v, variances[tad]+v*v
				}
				for i, n := 0, float64(c[axis]); i < len(means); i++ {
					means[i], variances[i] = means[i]/n, (n*variances[i]-means[i]*means[i])/(n*n)
				}
				t.Run(fmt.Sprint(x, " axis ", axis), func(t *testing.T) {
					everyWay(t, func(t *testing.T, eng *tadpole.Engine) {
						for _, stats := range []tadpole.Stat{tadpole.Mean | tadpole.Variance, tadpole.AllStats} {
							s := must(eng.Summarize(nil, x.Tensor, tadpole.SummaryOptions{Axes: []int{axis}, Stats: stats}))
							if !within(s.Mean(), means, 1e-12) || !within(s.Variance(), variances, 1e-9) {
								t.Errorf("with %v, a mean or a variance is wrong", stats)
							}
						}
					})
				})
			}
		}
	}
}

// Each column has its first value in another row, and only a shift near that keeps the variance.
func TestSummariesOfColumnsThatStartWithNaNs(t *testing.T) {
	const rows, columns, mean = 700, 300, 1e9
	values := slices.Repeat([]float64{math.NaN()}, rows*columns)
	for i := range values {
		if row := i / columns; row >= i%columns*2 {
			values[i] = mean + float64(row%2*2-1)
		}
	}
	x := must(tadpole.FromSlice(values, rows, columns))
	everyWay(t, func(t *testing.T, eng *tadpole.Engine) {
		s := must(eng.Summarize(nil, x, tadpole.SummaryOptions{Axes: []int{0}, SkipNaN: true}))
		if !within(s.Mean(), slices.Repeat([]float64{mean}, columns), 1e-12) || !within(s.Variance(), slices.Repeat([]float64{1}, columns), 1e-9) {
			t.Error("a mean or a variance is wrong")
		}
	})
}

func within(got *tadpole.Tensor, want []float64, tolerance float64) bool {
	return slices.EqualFunc(must(tadpole.Data[float64](got)), want, func(a, b float64) bool { return math.Abs(a-b) <= tolerance*b })
}

func TestAnyNumberOfWorkers(t *testing.T) {
	x := dense.input(tadpole.Uint8, 0, 255, 5000)
	for _, workers := range []int{math.MaxInt/2 + 1, math.MaxInt} {
		got := must(open(t, tadpole.WithWorkers(workers)).Cast(nil, x.Tensor, 0))
		if !slices.Equal(must(got.Bytes()), must(x.Bytes())) {
			t.Errorf("with %d workers, a copy differs", workers)
		}
	}
}
