package device

import (
	"sync"

	"github.com/tadpole/tadpole/memory"
	"github.com/tadpole/tadpole/shape"
)

var ops = sync.Pool{New: func() any { return new(Op) }}

// NewOp returns an op with no operands and a loop of rank 0. An op escapes to the heap through the
// [Device] interface, so ops are pooled: call [Op.Recycle] when done.
func NewOp(kind Kind, name string) *Op {
	op := ops.Get().(*Op)
	op.Kind, op.Name = kind, name
	return op
}

var blank Op

// Recycle returns an op from [NewOp] to the pool.
func (op *Op) Recycle() {
	op.Set(&blank)
	ops.Put(op)
}

// pack points operand i at a gapless copy of itself that starts at element offset at of place. The
// copy keeps the order and the direction of the axes, so making it is as near to a plain copy of
// bytes as the layout allows. pack returns the Copy that fills it, or for an output empties it.
func (op *Op) pack(i int, place memory.Place, at int) *Op {
	arg := &op.Args[i]
	move := NewOp(Copy, op.Name)
	packed, original := Out, X
	if op.Writes(i) {
		packed, original = X, Out
	}
	move.Args[packed] = Operand{DType: arg.DType, Place: place}
	move.Args[original] = Operand{DType: arg.DType, Place: arg.Place, Buffer: arg.Buffer}
	move.Loop.Offset[original] = op.Loop.Offset[i]

	// The core joins the loop for a moment, so that all axes are handled alike.
	var core shape.Axis
	core.Len, core.Stride[i] = arg.Core.Len, arg.Core.Stride
	op.Loop.Append(core)
	axes := op.Loop.Axes[:op.Loop.Rank]
	var done shape.AxisSet
	for run := 1; ; {
		next := -1
		for a := range axes {
			if s := abs(axes[a].Stride[i]); s != 0 && !done.Has(a) && (next < 0 || s <= abs(axes[next].Stride[i])) {
				next = a
			}
		}
		if next < 0 {
			break
		}
		done |= 1 << next
		axis, stride := shape.Axis{Len: axes[next].Len}, &axes[next].Stride[i]
		axis.Stride[original], axis.Stride[packed] = *stride, run
		if *stride < 0 {
			axis.Stride[packed] = -run
			at += (axis.Len - 1) * run
		}
		move.Loop.Append(axis)
		*stride = axis.Stride[packed]
		run *= axis.Len
	}
	arg.Core.Stride = op.Loop.Remove(op.Loop.Rank - 1).Stride[i]
	arg.Place, op.Loop.Offset[i], move.Loop.Offset[packed] = place, at, at
	move.Loop.Simplify(Out)
	return move
}

func abs(n int) int { return max(n, -n) }
