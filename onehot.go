package tadpole

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/internal/number"
	"github.com/tadpole/tadpole/shape"
)

// OneHotOptions are the options of [Engine.OneHot].
type OneHotOptions struct {
	Axis         Axis   // where the new axis is in the result; -1 by default
	On, Off      Scalar // 1 and 0 by default; an integer dtype must hold them exactly
	DType        DType  // dst's by default, or Float32
	WrapNegative bool   // indices from -depth to -1 count from the end, as in ONNX
}

// OneHot inserts an axis of length depth, along which it writes On at each index and Off elsewhere.
// An index outside [0, depth) gives all Off. Float indices truncate toward zero, and NaN or
// infinity gives all Off.
func (e *Engine) OneHot(dst, indices *Tensor, depth int, opts OneHotOptions) (_ *Tensor, err error) {
	const name = "onehot"
	defer func() { err = within(name, err) }()
	if err := indices.check("indices"); err != nil {
		return nil, err
	}
	axis, err := shape.ResolveAxis(opts.Axis.Or(-1), indices.Rank()+1)
	if err != nil {
		return nil, within("axis", err)
	}
	dtype := cmp.Or(opts.DType, dst.DType(), Float32)
	hot, err := opts.params(depth, dtype)
	if err != nil {
		return nil, err
	}
	var buffer dimsBuffer
	dims := slices.Insert(append(buffer[:0], indices.layout.Dims...), axis, depth)
	out, err := e.destination(dst, dtype, dims, indices)
	if err != nil {
		return nil, err
	}

	op := device.NewOp(device.OneHot, name)
	defer op.Recycle()
	op.Hot = hot
	op.Loop.Reset(dims)
	bind(op, device.Out, out.Tensor)
	takeCore(op, axis, device.Out)
	bind(op, device.X, indices)
	return e.run(op, out)
}

func (o OneHotOptions) params(depth int, dtype DType) (hot device.HotParams, err error) {
	if depth < 0 {
		return hot, fmt.Errorf("%w: depth is %d, and must be 0 or more", ErrValue, depth)
	}
	if !dtype.Valid() {
		return hot, fmt.Errorf("%w: %v", ErrDType, dtype)
	}
	hot.Depth, hot.WrapNegative = depth, o.WrapNegative
	if hot.On, err = elementBits("on", o.On.or(1), dtype); err != nil {
		return hot, err
	}
	hot.Off, err = elementBits("off", o.Off.or(0), dtype)
	return hot, err
}

// elementBits returns a value as an element of dtype. Only a float may round, and not to infinity.
func elementBits(name string, value number.Number, dtype DType) (uint64, error) {
	element := value.Cast(dtype)
	rounds := dtype.IsFloat() && !math.IsInf(element.Float64(), 0)
	if !rounds && !EQ.Holds(number.Order(element, value)) {
		return 0, fmt.Errorf("%w: %s is %v, which %v cannot hold", ErrValue, name, value, dtype)
	}
	return element.Bits, nil
}
