package gl

import (
	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/shape"
)

func (d *gpu) standardize(op *device.Op) error {
	return d.each(op, arguments{shader: "standardize", traits: traits{options: vector{bit(op.Precision() == shape.Float32)}}}, nil)
}
