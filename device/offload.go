package device

import (
	"errors"

	"github.com/tadpole/tadpole/internal/number"
	"github.com/tadpole/tadpole/memory"
	"github.com/tadpole/tadpole/shape"
)

// minChunk holds the smallest piece of any op: four operands, each aligned.
const minChunk = shape.MaxOperands * memory.BlockAlign

// A partialError is a failure that came after some of the output had been written.
type partialError struct{ error }

func (e partialError) Unwrap() error { return e.error }

// offload runs an op that has operands on the host on an accelerator, and waits for it. The op goes
// through in chunks, halved for as long as the device has no room for them.
func (r *Router) offload(u *unit, op *Op) error {
	stats, total := u.memory.Stats(), stagedSize(op)
	chunk, room := min(total, memory.MaxChunk), stats.Cap-stats.InUse
	if chunk < total || total > room {
		chunk = min(chunk, room/memory.Lanes)
	}
	for {
		chunk = max(chunk&^(memory.BlockAlign-1), min(total, minChunk))
		var err error
		if op.Kind == ReverseSequence && chunk < total && !sequenceFits(op, chunk) {
			err = r.reverseAsCopies(u, op)
		} else {
			p := pipeline{router: r, unit: u, chunk: chunk}
			err = u.memory.Stage(func(lanes *[memory.Lanes]memory.Lane) error { return p.run(op, lanes) })
		}
		if errors.As(err, new(partialError)) {
			if out := &op.Args[Out]; out.Home != nil && out.Buffer != nil {
				out.Buffer.Spoil(err)
			}
			return err
		}
		if !errors.Is(err, memory.ErrOutOfMemory) || chunk <= minChunk {
			return err
		}
		chunk /= 2
	}
}

// stagedSize returns the bytes that op's host operands take up in a lane.
func stagedSize(op *Op) (size int) {
	for i := range op.Args {
		if op.Args[i].Home == nil {
			size += aligned(op.Bytes(i))
		}
	}
	return size
}

func aligned(size int) int { return (size + memory.BlockAlign - 1) &^ (memory.BlockAlign - 1) }

func sequenceFits(op *Op, chunk int) bool {
	return 2*aligned(op.Args[X].Core.Len*op.Args[X].DType.Size())+memory.BlockAlign <= chunk
}

// reverseAsCopies runs a ReverseSequence whose sequences are too long for a chunk as two copies
// for each entry, which can be cut anywhere.
func (r *Router) reverseAsCopies(u *unit, op *Op) error {
	if op.Args[Y].Home != nil {
		return r.viaCopy(u, op, Y, nil)
	}
	var entries, within shape.Loop
	entries.Offset = op.Loop.Offset
	for _, axis := range op.Loop.Axes[:op.Loop.Rank] {
		if axis.Stride[Y] != 0 {
			entries.Append(axis)
		} else {
			within.Append(axis)
		}
	}
	out, x := op.Args[Out], op.Args[X]
	within.Append(shape.Axis{Len: x.Core.Len, Stride: shape.Offsets{out.Core.Stride, x.Core.Stride}})
	steps, seq := x.Core.Len, within.Rank-1
	out.Core, x.Core = Core{}, Core{}

	part := NewOp(Copy, op.Name)
	defer part.Recycle()
	at, wrote := shape.Cursor{Offset: entries.Offset}, false
	for range entries.Len() {
		length := int(number.Load(op.Args[Y].DType, op.Args[Y].Host, at.Offset[Y]).Bits)
		for half, n := range [...]int{length, steps - length} {
			if n == 0 {
				continue
			}
			part.Args[Out], part.Args[X], within.Offset = out, x, shape.Offsets{at.Offset[Out], at.Offset[X]}
			part.Loop.Set(&within)
			part.Loop.Narrow(seq, half*length, n)
			if half == 0 {
				part.Loop.Flip(X, seq)
			}
			part.Loop.Simplify(Out)
			if err := r.runOn(u, part); err != nil {
				return partialIf(wrote, err)
			}
			wrote = true
		}
		at.Next(&entries)
	}
	if out.Home != nil && x.Home != nil {
		return u.memory.Sync(memory.Main)
	}
	return nil
}

func partialIf(wrote bool, err error) error {
	if wrote && err != nil {
		return partialError{err}
	}
	return err
}
