package batch

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/internal/number"
	"github.com/tadpole/tadpole/shape"
	"github.com/tadpole/tadpole/tensorio"
)

// Transpose is [tadpole.Tensor.Transpose]. It costs nothing: the next operation reads through it.
func (c *Chain) Transpose(perm ...int) *Chain {
	perm = slices.Clone(perm)
	return c.extend("transpose", nil, func(next *Chain) error {
		if len(perm) == 0 {
			for axis := range c.rank() {
				perm = append(perm, -1-axis)
			}
		}
		next.reach = sameRegion
		next.view = func(x *tadpole.Tensor) (*tadpole.Tensor, error) { return x.Transpose(perm...) }
		return errors.Unwrap(next.permute(perm))
	})
}

// Reverse is [tadpole.Engine.Reverse].
func (c *Chain) Reverse(axes ...int) *Chain {
	axes = slices.Clone(axes)
	return c.extend("reverse", nil, func(next *Chain) error {
		flipped, err := shape.ResolveAxes(axes, c.rank())
		if err != nil {
			return fmt.Errorf("axes: %w", err)
		}
		if c.rank() > 0 && flipped.Has(c.rank()-1) {
			slices.Reverse(next.header.Columns)
		}
		next.reach = func(want region) (region, []region) {
			mirror := region{Start: slices.Clone(want.Start), Shape: want.Shape}
			for axis, n := range c.header.Shape {
				if flipped.Has(axis) {
					mirror.Start[axis] = n - want.Start[axis] - want.Shape[axis]
				}
			}
			return want, []region{mirror}
		}
		next.run = func(eng *tadpole.Engine, dst *tadpole.Tensor, in []*tadpole.Tensor, _ region) (*tadpole.Tensor, error) {
			return eng.Reverse(dst, in[0], axes...)
		}
		return nil
	})
}

// ReverseSequence is [tadpole.Engine.ReverseSequence]. The lengths are checked as they are used.
func (c *Chain) ReverseSequence(lengths *Chain, opts tadpole.SequenceOptions) *Chain {
	return c.extend("reverse-sequence", []*Chain{lengths}, func(next *Chain) error {
		seq, batch, entries := 0, 0, 1
		if c.rank() == 0 {
			return fmt.Errorf("%w: it has rank 0, so it has no steps to reverse", tadpole.ErrShape)
		}
		if c.rank() > 1 {
			var seqErr, batchErr error
			seq, seqErr = resolveAxis("seq-axis", opts.SeqAxis.Or(1), c.rank())
			batch, batchErr = resolveAxis("batch-axis", opts.BatchAxis.Or(0), c.rank())
			if err := cmp.Or(seqErr, batchErr); err != nil {
				return err
			}
			if entries = c.header.Shape[batch]; seq == batch {
				return fmt.Errorf("%w: seq-axis and batch-axis are both %d", tadpole.ErrAxis, seq)
			}
		}
		all, steps := tensorio.Whole(lengths.header.Shape), c.header.Shape[seq]
		if !lengths.header.DType.IsInteger() {
			return lengths.explain(fmt.Errorf("%w: lengths are %v, and must be integers: cast them", tadpole.ErrDType, lengths.header.DType))
		}
		if lengths.rank() > 1 || all.Len() != entries {
			return lengths.explain(fmt.Errorf("%w: lengths are %v, and must be [%d]: one for each entry", tadpole.ErrShape, all.Shape, entries))
		}
		if seq == c.rank()-1 {
			next.header.Columns = nil
		}
		next.reach = func(want region) (region, []region) {
			made, used := along(want, seq, 0, steps), all
			if entries != 1 {
				used = along(all, 0, want.Start[batch], want.Start[batch]+want.Shape[batch])
			}
			return made, []region{made, used}
		}
		next.run = func(eng *tadpole.Engine, dst *tadpole.Tensor, in []*tadpole.Tensor, made region) (*tadpole.Tensor, error) {
			dst, err := eng.ReverseSequence(dst, in[0], in[1], opts)
			if errors.Is(err, tadpole.ErrValue) {
				err = cmp.Or(lengths.explain(badLength(eng, in[1], made.Start[batch], steps)), err)
			}
			return dst, err
		}
		return nil
	})
}

// badLength names the first length of a chunk that is out of range by its index in the whole batch,
// where the engine knows only the chunk.
func badLength(eng *tadpole.Engine, lengths *tadpole.Tensor, first, steps int) error {
	copied, err := eng.Cast(nil, lengths, 0)
	if err != nil {
		return err
	}
	defer copied.Release()
	data, err := copied.Bytes()
	for i := 0; err == nil && i < copied.Len(); i++ {
		if n := number.Load(copied.DType(), data, i); n.Float64() < 0 || n.Float64() > float64(steps) {
			err = fmt.Errorf("%w: lengths[%d] is %v, and must be from 0 to %d", tadpole.ErrValue, first+i, n, steps)
		}
	}
	return err
}

func resolveAxis(option string, axis, rank int) (int, error) {
	axis, err := shape.ResolveAxis(axis, rank)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", option, err)
	}
	return axis, nil
}
