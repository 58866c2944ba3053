package gl

import (
	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/shape"
)

func (d *gpu) oneHot(op *device.Op) error {
	flat := withoutCores(op)
	defer flat.Recycle()
	classes := op.Args[out].Core
	flat.Loop.Append(shape.Axis{Len: classes.Len, Stride: shape.Offsets{out: classes.Stride, y: 1}})
	flat.Loop.Offset[y] = op.Hot.First

	a := arguments{shader: "onehot"}
	a.params[0], a.params[1] = halves(op.Hot.On)
	a.params[2], a.params[3] = halves(op.Hot.Off)
	if op.Hot.WrapNegative {
		a.moreParams[0], a.moreParams[1] = halves(uint64(op.Hot.Depth))
	}
	return d.each(flat, a, nil)
}
