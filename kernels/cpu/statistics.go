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
	store(device.CountOut, 0, unsafe.Pointer(&p.n), shape.Int64)
	planes := [device.AllPlanes]*float64{&p.mean[0], &p.low[0], &p.m2[0], &p.min[0], &p.max[0], &p.m3[0], &p.m4[0]}
	for i, plane := range planes[:w.op.Args[device.MomentsOut].Core.Len] {
		store(device.MomentsOut, i, unsafe.Pointer(plane), shape.Float64)
	}
	values := w.buffers[device.Out][0].start()
	for i, rest := 0, params.Stats; rest != 0; i, rest = i+1, rest&(rest-1) {
		p.statistic(sliceAt[float64](values, n), rest&-rest, params)
		store(device.Out, i, values, shape.Float64)
	}
}

// statistic is device.Moments.Statistic for a plane, with the plain cases spared the call.
func (p *momentPlanes) statistic(values []float64, stat device.Stat, params *device.SummaryParams) {
	counts, fewest := p.n[:len(values)], int64(1)
	switch stat {
	case device.Mean:
		copy(values, p.mean[:])
	case device.Min:
		copy(values, p.min[:])
	case device.Max:
		copy(values, p.max[:])
	case device.Variance, device.Std:
		ddof := int64(params.DDOF)
		for i, m2 := range p.m2[:len(values)] {
			values[i] = m2 / float64(counts[i]-ddof)
		}
		for i := 0; stat == device.Std && i < len(values); i++ {
			values[i] = math.Sqrt(values[i])
		}
		fewest = min(ddof, math.MaxInt64-1) + 1
	default:
		fewest = math.MaxInt64
	}
	for i, n := range counts {
		if n < fewest {
			m := p.get(i)
			values[i] = m.Statistic(stat, params)
		}
	}
}
