package gl

import "github.com/tadpole/tadpole/device"

func (d *gpu) copy(op *device.Op) error {
	if isMove(op) {
		return d.each(op, arguments{shader: "copy"}, nil)
	}
	return d.each(op, arguments{shader: "cast"}, nil)
}

func isMove(op *device.Op) bool {
	return op.Kind == device.Copy && op.Args[out].DType == op.Args[x].DType
}
