package native

import (
	"slices"
	"unsafe"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/bench/internal/workload"
)

// tads sees a named workload's input as [outer, TADs, inner]. It keeps one axis at most.
func tads(d *workload.Data) (outer, n, inner int) {
	for axis := range d.X.Dims {
		if !slices.Contains(d.Axes, axis) {
			return around(d.X.Dims, axis, axis+1)
		}
	}
	return around(d.X.Dims, 1, 1)
}

func newStatistics(n int) (means, variances []float64, bytes [][]byte) {
	both := make([]float64, 2*n)
	all := unsafe.Slice((*byte)(unsafe.Pointer(&both[0])), 16*n)
	return both[:n], both[n:], [][]byte{all[:8*n], all[8*n:]}
}

// sums takes the mean and the variance from sums of values and of squares, in float64.
func sums[T number](d *workload.Data, x []T) Call {
	outer, n, inner := tads(d)
	means, variances, results := newStatistics(n)
	parts := make([][]float64, threads(d))
	for t := range parts {
		parts[t] = make([]float64, 2*n, 2*n+16) // the spare keeps threads off each other's cache lines
	}
	rows := outer * n
	if inner == 1 {
		rows = outer
	}
	add := func(thread, lo, hi int) {
		clear(parts[thread])
		values, squares := parts[thread][:n], parts[thread][n:]
		for r := lo; r < hi; r++ {
			if inner == 1 {
				for i, v := range x[r*n:][:n] {
					values[i], squares[i] = values[i]+float64(v), squares[i]+float64(v)*float64(v)
				}
				continue
			}
			var value, square float64
			for _, v := range x[r*inner:][:inner] {
				value, square = value+float64(v), square+float64(v)*float64(v)
			}
			values[r%n], squares[r%n] = values[r%n]+value, squares[r%n]+square
		}
	}
	return func() [][]byte {
		split(len(parts), rows, add)
		total, count := parts[0], float64(outer*inner)
		for _, part := range parts[1:] {
			floats.Add(total, part)
		}
		for i := range n {
			means[i] = total[i] / count
			variances[i] = total[n+i]/count - means[i]*means[i]
		}
		return results
	}
}

// Gonum returns gonum's way to run one of the named workloads, or nil if it has none.
func Gonum(d *workload.Data) Call {
	switch {
	case d.Op != workload.Stats:
		return nil
	case d.X.DType == tadpole.Uint8:
		return gonumOf[uint8](d)
	case d.X.DType == tadpole.Float32:
		return gonumOf[float32](d)
	default:
		return gonumOf[float64](d)
	}
}

// gonumOf gathers each TAD first, since gonum takes only contiguous float64.
func gonumOf[T number](d *workload.Data) Call {
	x := workload.Elements[T](d.Inputs[0])
	outer, n, inner := tads(d)
	means, variances, results := newStatistics(n)
	buffers := make([][]float64, min(threads(d), n))
	for t := range buffers {
		buffers[t] = make([]float64, outer*inner)
	}
	reduce := func(thread, lo, hi int) {
		for tad := lo; tad < hi; tad++ {
			for r := range outer {
				to := buffers[thread][r*inner:][:inner]
				for i, v := range x[(r*n+tad)*inner:][:inner] {
					to[i] = float64(v)
				}
			}
			means[tad], variances[tad] = stat.PopMeanVariance(buffers[thread], nil)
		}
	}
	return func() [][]byte {
		split(len(buffers), n, reduce)
		return results
	}
}
