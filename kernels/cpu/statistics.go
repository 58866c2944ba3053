package cpu

import (
	"math"
	"unsafe"

	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/shape"
)

// storeSummaries writes the tally's moments to a group's outputs, one plane at a time.
func (w *worker) storeSummaries(group *tile) {
	p, n, params := &w.tally.moments, group.lens.volume(), &w.op.Summary
	if n == 1 {
		m := p.get(0)
		w.op.StoreSummary(&group.offset, &m)
		return
	}
	store := func(output, plane int, values unsafe.Pointer, dtype shape.DType) {
		offset, strides := group.offset[output]+plane*w.op.Args[output].Core.Stride, &w.tiles.strides[output]
		if arg := &w.args[output]; arg.dtype == dtype && group.lens.isGapless(strides) {
			w.write(arg.at(offset), values, 8*n)
		} else {
			w.scatter(output, offset, &group.lens, strides, values, group.lens.gapless(), dtype)
		}
	}
	store(device.CountOut, 0, unsafe.Pointer(&p.N), shape.Int64)
	planes := [device.AllPlanes]*float64{&p.Mean[0], &p.Low[0], &p.M2[0], &p.min[0], &p.max[0], &p.m3[0], &p.m4[0]}
	for i, plane := range planes[:w.op.Args[device.MomentsOut].Core.Len] {
		store(device.MomentsOut, i, unsafe.Pointer(plane), shape.Float64)
	}
	values := w.buffers[device.Out][0].start()
	for i, rest := 0, params.Stats; rest != 0; i, rest = i+1, rest&(rest-1) {
		store(device.Out, i, unsafe.Pointer(w.statistic(sliceAt[float64](values, n), rest&-rest)), shape.Float64)
	}
}

// statistic returns the start of one statistic's plane: a plane of the moments, or else values.
func (w *worker) statistic(values []float64, stat device.Stat) *float64 {
	p, params := &w.tally.moments, &w.op.Summary
	switch mayBeEmpty := params.SkipNaN || w.parts == 0; {
	case stat == device.Variance || stat == device.Std:
		w.loops.Variances(&values[0], &p.Spreads, len(values), float64(params.DDOF))
		for i := 0; stat == device.Std && i < len(values); i++ {
			values[i] = math.Sqrt(values[i])
		}
	case stat == device.Mean && w.parts == 1: // the mean of no values came out as 0/0
		return &p.Mean[0]
	case stat == device.Min && !mayBeEmpty:
		return &p.min[0]
	case stat == device.Max && !mayBeEmpty:
		return &p.max[0]
	default:
		for i := range values {
			m := p.get(i)
			values[i] = m.Statistic(stat, params)
		}
	}
	return &values[0]
}
