package tadpole

import (
	"fmt"
	"slices"

	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/memory"
	"github.com/tadpole/tadpole/shape"
)

// dimsBuffer holds a result's shape on the stack. The spare is for an axis that takes it past the
// limit, which the check of the shape then reports.
type dimsBuffer [shape.MaxRank + 1]int

// ones returns a shape of the given rank that anything broadcasts with.
func (b *dimsBuffer) ones(rank int) []int {
	for i := range rank {
		b[i] = 1
	}
	return b[:rank]
}

// A result is an operation's destination, and whether the call allocated it.
type result struct {
	*Tensor
	fresh bool
}

// destination checks dst against the result's dtype and shape, or allocates it if it is nil: on the
// device of the first resident input, or on the host. It is the last of an operation's checks.
func (e *Engine) destination(dst *Tensor, dtype DType, dims []int, inputs ...*Tensor) (result, error) {
	if err := e.check(); err != nil {
		return result{}, err
	}
	if dst == nil {
		dst, err := allocate(firstHome(inputs...), dtype, dims)
		return result{dst, true}, within("the result", err)
	}
	switch err := dst.check("dst's storage"); {
	case err != nil:
		return result{}, err
	case dst.dtype != dtype:
		return result{}, fmt.Errorf("%w: dst is %v and the result is %v", ErrDType, dst.dtype, dtype)
	case !slices.Equal(dst.layout.Dims, dims):
		return result{}, fmt.Errorf("%w: dst is %v and the result is %v", ErrShape, dst.layout.Dims, slices.Clone(dims))
	case dst.layout.OverlapsItself():
		return result{}, fmt.Errorf("%w: dst %v with strides %v overlaps itself", ErrShape, dst.layout.Dims, dst.layout.Strides)
	}
	return result{Tensor: dst}, nil
}

func firstHome(inputs ...*Tensor) *memory.Manager {
	for _, input := range inputs {
		if home := input.home(); home != nil {
			return home
		}
	}
	return nil
}

// bind makes t operand i of op, with its last axis at the loop's last.
func bind(op *device.Op, i int, t *Tensor) { bindAt(op, i, t, op.Loop.Rank-t.layout.Rank()) }

// bindAt makes t operand i of op, with its first axis at the given axis of the loop.
func bindAt(op *device.Op, i int, t *Tensor, first int) {
	op.Args[i].DType, op.Args[i].Buffer = t.dtype, t.buffer
	op.Loop.Bind(i, t.layout, first)
}

// takeCore moves an axis out of op's loop, to be the core of the given operands.
func takeCore(op *device.Op, axis int, operands ...int) {
	taken := op.Loop.Remove(axis)
	for _, i := range operands {
		op.Args[i].Core = device.Core{Len: taken.Len, Stride: taken.Stride[i]}
	}
}

// run plans op, runs it and returns its destination.
func (e *Engine) run(op *device.Op, out result) (*Tensor, error) {
	if out.layout.Len() == 0 {
		return out.Tensor, nil
	}
	op.Loop.Simplify(device.Out)
	joinBitRows(op)
	if err := e.router.Run(op, e.target); err != nil {
		if out.fresh {
			out.Release()
		}
		return nil, err
	}
	return out.Tensor, nil
}
