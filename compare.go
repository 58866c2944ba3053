package tadpole

import (
	"fmt"
	"slices"

	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/shape"
)

// A Predicate is a comparison. NaN makes all of them false but [NE], and -0 equals 0.
type Predicate = device.Predicate

// The six predicates. The zero value is GT.
const (
	GT = device.GT // >
	GE = device.GE // >=
	LT = device.LT // <
	LE = device.LE // <=
	EQ = device.EQ // ==
	NE = device.NE // !=
)

// ParsePredicate returns the predicate named "gt", "ge", "lt", "le", "eq" or "ne".
func ParsePredicate(name string) (Predicate, error) {
	for p := GT; p <= NE; p++ {
		if p.String() == name {
			return p, nil
		}
	}
	return 0, fmt.Errorf("%w: %q is not one of lt, le, gt, ge, eq, ne", ErrValue, name)
}

// CompareOptions are the options of [Engine.Compare].
type CompareOptions struct {
	// Axis is where the axes of the operand of lower rank start among those of the other, as in
	// Paddle. The default, -1, lines them up at the end, as in NumPy.
	Axis Axis
}

// Compare returns the bool tensor of "x predicate y". Both operands broadcast.
//
// Tensors of different dtypes are compared by exact value. So is a [Scalar] against integers, or
// one that would overflow x's dtype; against floats it is otherwise rounded to x's dtype first.
func (e *Engine) Compare(dst, x *Tensor, predicate Predicate, y Operand, opts CompareOptions) (_ *Tensor, err error) {
	const name = "compare"
	defer func() { err = within(name, err) }()
	if err := x.check("x"); err != nil {
		return nil, err
	}
	if y == nil {
		return nil, fmt.Errorf("%w: y is nil", ErrValue)
	}
	t, err := newThreshold("y", predicate, y)
	if err != nil {
		return nil, err
	}
	var buffer dimsBuffer
	dims := buffer.ones(max(x.Rank(), t.tensor.Rank()))
	xFirst, yFirst, err := alignAxes(dims, x.layout.Dims, t.tensor.get().layout.Dims, opts.Axis.Or(-1))
	if err != nil {
		return nil, err
	}
	out, err := e.destination(dst, Bool, dims, x, t.tensor)
	if err != nil {
		return nil, err
	}

	if t.tensor.Len() > x.Len() { // devices expect the larger operand first
		x, t.tensor, xFirst, yFirst, t.predicate = t.tensor, x, yFirst, xFirst, predicate.Swapped()
	}
	op := device.NewOp(device.Compare, name)
	defer op.Recycle()
	op.Loop.Reset(dims)
	bind(op, device.Out, out.Tensor)
	bindAt(op, device.X, x, xFirst)
	defer t.bind(op, yFirst).recycle()
	return e.run(op, out)
}

// alignAxes broadcasts x and y into dims, and returns the axis at which each starts.
func alignAxes(dims, x, y []int, axis int) (xFirst, yFirst int, err error) {
	rank, lower := len(dims), min(len(x), len(y))
	first := rank - lower
	if axis != -1 {
		if first = axis; axis < 0 {
			first += rank
		}
		if first < 0 || first > rank-lower {
			return 0, 0, fmt.Errorf("%w: from axis %d, the shorter of the shapes %v and %v does not fit in the other",
				ErrAxis, axis, slices.Clone(x), slices.Clone(y))
		}
	}
	if len(x) < len(y) {
		xFirst = first
	} else {
		yFirst = first
	}
	if !shape.Broadcast(dims, x, xFirst) || !shape.Broadcast(dims, y, yFirst) {
		return 0, 0, fmt.Errorf("%w: x %v and y %v do not broadcast together at axis %d",
			ErrShape, slices.Clone(x), slices.Clone(y), axis)
	}
	return xFirst, yFirst, nil
}
