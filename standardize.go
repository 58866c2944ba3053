package tadpole

import (
	"cmp"
	"fmt"

	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/internal/number"
	"github.com/tadpole/tadpole/shape"
)

// StandardizeOptions are the options of [Engine.Standardize].
type StandardizeOptions struct {
	DType DType // a float dtype; dst's by default, or Float32
	// Transpose, if set, reorders the result's axes in the same pass: {0, 3, 1, 2} turns NHWC into
	// NCHW. The mean and the std still broadcast against x as it is given.
	Transpose []int
}

// Standardize returns (x - mean) / std, with all three broadcast. A std of 0 counts as 1, as in
// scikit-learn, so a constant column becomes 0.
//
// It computes in float64 if x or the result is float64, or x is a 32- or 64-bit integer, and
// otherwise in float32 or better.
func (e *Engine) Standardize(dst, x *Tensor, mean, std Operand, opts StandardizeOptions) (_ *Tensor, err error) {
	const name = "standardize"
	defer func() { err = within(name, err) }()
	if err := x.check("x"); err != nil {
		return nil, err
	}
	if mean == nil || std == nil {
		return nil, fmt.Errorf("%w: mean or std is nil", ErrValue)
	}
	means, plainMean, meanErr := splitOperand("mean", mean)
	stds, plainStd, stdErr := splitOperand("std", std)
	if err := cmp.Or(meanErr, stdErr); err != nil {
		return nil, err
	}
	dtype := cmp.Or(opts.DType, dst.DType(), Float32)
	if !dtype.IsFloat() {
		return nil, fmt.Errorf("%w: the result must be a float, not %v", ErrDType, dtype)
	}
	var buffer, transposed dimsBuffer
	dims := buffer.ones(max(x.Rank(), means.Rank(), stds.Rank()))
	for _, t := range [...]*Tensor{x, means, stds} {
		if !shape.Broadcast(dims, t.get().layout.Dims, len(dims)-t.Rank()) {
			return nil, fmt.Errorf("%w: x %v, mean %v and std %v do not broadcast together", ErrShape, x.Shape(), means.Shape(), stds.Shape())
		}
	}
	outDims := dims
	if len(opts.Transpose) > 0 {
		if outDims, err = shape.Permute(transposed[:0], dims, opts.Transpose); err != nil {
			return nil, within("transpose", err)
		}
	}
	out, err := e.destination(dst, dtype, outDims, x, means, stds)
	if err != nil {
		return nil, err
	}

	op := device.NewOp(device.Standardize, name)
	defer op.Recycle()
	op.Loop.Reset(dims)
	bind(op, device.X, x)
	bindFit(op, device.Y, means, plainMean)
	bindFit(op, device.Z, stds, plainStd)
	if len(opts.Transpose) > 0 {
		axes := op.Loop.Axes
		for i, from := range opts.Transpose {
			op.Loop.Axes[i] = axes[(from+len(dims))%len(dims)]
		}
	}
	bind(op, device.Out, out.Tensor)
	return e.run(op, out)
}

func bindFit(op *device.Op, i int, t *Tensor, plain number.Number) {
	if t != nil {
		bind(op, i, t)
	} else {
		op.Args[i] = device.Operand{DType: Float64, Immediate: true, Value: plain.Cast(Float64).Bits}
	}
}
