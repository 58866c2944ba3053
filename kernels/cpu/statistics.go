package cpu

import (
	"unsafe"

	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/shape"
)

// momentFields are where the planes of a summary lie within device.Moments.
var momentFields = [device.AllPlanes]uintptr{
	unsafe.Offsetof(device.Moments{}.Mean), unsafe.Offsetof(device.Moments{}.Low), unsafe.Offsetof(device.Moments{}.M2),
	unsafe.Offsetof(device.Moments{}.Min), unsafe.Offsetof(device.Moments{}.Max),
	unsafe.Offsetof(device.Moments{}.M3), unsafe.Offsetof(device.Moments{}.M4),
}

// storeSummaries writes a group's outputs one plane at a time, which keeps millions of short TADs
// from costing more than their data.
func (w *worker) storeSummaries(group *tile, moments []device.Moments) {
	if len(moments) == 1 {
		w.op.StoreSummary(&group.offset, &moments[0])
		return
	}
	field := func(offset uintptr) func([]float64) {
		return func(plane []float64) {
			for i := range plane {
				*(*uint64)(unsafe.Pointer(&plane[i])) = *(*uint64)(unsafe.Add(unsafe.Pointer(&moments[i]), offset))
			}
		}
	}
	w.storePlane(device.CountOut, 0, group, field(unsafe.Offsetof(device.Moments{}.N)))
	for i, offset := range momentFields[:w.op.Args[device.MomentsOut].Core.Len] {
		w.storePlane(device.MomentsOut, i, group, field(offset))
	}
	params := &w.op.Summary
	for i, rest := 0, params.Stats; rest != 0; i, rest = i+1, rest&(rest-1) {
		w.storePlane(device.Out, i, group, func(plane []float64) { fillStatistic(plane, rest&-rest, moments, params) })
	}
}

// storePlane has fill compute one plane of an output, in place if it can.
func (w *worker) storePlane(output, plane int, group *tile, fill func([]float64)) {
	arg, strides, n := &w.args[output], &w.tiles.strides[output], group.lens.volume()
	offset := group.offset[output] + plane*w.op.Args[output].Core.Stride
	if arg.size == 8 && group.lens.isGapless(strides) {
		fill(sliceAt[float64](arg.at(offset), n))
		return
	}
	values, dtype := w.buffers[output][0].start(), shape.Float64
	if output == device.CountOut {
		dtype = shape.Int64
	}
	fill(sliceAt[float64](values, n))
	w.scatter(output, offset, &group.lens, strides, values, group.lens.gapless(), dtype)
}

func fillStatistic(plane []float64, stat device.Stat, moments []device.Moments, params *device.SummaryParams) {
	ddof := int64(params.DDOF)
	for i := range plane {
		switch m := &moments[i]; { // the usual two are spared a call
		case stat == device.Mean && m.N > 0:
			plane[i] = m.Mean
		case stat == device.Variance && m.N > ddof:
			plane[i] = m.M2 / float64(m.N-ddof)
		default:
			plane[i] = m.Statistic(stat, params)
		}
	}
}
