package tadpole

import (
	"cmp"

	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/shape"
)

// Cast copies x into any dtype and layout. A dtype of 0 means dst's, or x's if dst is nil, so
// Cast(nil, x, 0) makes a view contiguous and Cast(dst, x, 0) assigns.
//
// Floats round to nearest even. Conversion to an integer truncates and saturates, and NaN becomes 0.
// Conversion to bool is x != 0.
func (e *Engine) Cast(dst, x *Tensor, dtype DType) (*Tensor, error) {
	if err := x.check("x"); err != nil {
		return nil, within("cast", err)
	}
	dst, err := e.copy("cast", dst, x, cmp.Or(dtype, dst.DType(), x.dtype), 0)
	return dst, within("cast", err)
}

// copy sets dst to x with some of its axes flipped.
func (e *Engine) copy(name string, dst, x *Tensor, dtype DType, flipped shape.AxisSet) (*Tensor, error) {
	out, err := e.destination(dst, dtype, x.layout.Dims, x)
	if err != nil {
		return nil, err
	}
	op := device.NewOp(device.Copy, name)
	defer op.Recycle()
	op.Loop.Reset(x.layout.Dims)
	bind(op, device.Out, out.Tensor)
	bind(op, device.X, x)
	for axis := range op.Loop.Rank {
		if flipped.Has(axis) {
			op.Loop.Flip(device.X, axis)
		}
	}
	return e.run(op, out)
}
