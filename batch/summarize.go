package batch

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/memory"
	"github.com/tadpole/tadpole/shape"
)

// What each TAD of a chunk takes: bytes for its summary and the running one, and the cost of a merge.
const (
	tadBytes = 128
	tadCost  = 1 << 10
)

// Summarize is [tadpole.Engine.Summarize] of a chain. The result must fit in the memory limit.
func (r Runner) Summarize(ctx context.Context, x *Chain, opts tadpole.SummaryOptions) (*Statistics, error) {
	budget, err := r.budget(x)
	if err != nil {
		return nil, err
	}
	s := summarizer{dims: x.header.Shape, opts: opts}
	if s.reduced, err = shape.ResolveAxes(opts.Axes, x.rank()); err != nil {
		return nil, x.explain(fmt.Errorf("summarize: axes: %w", err))
	}
	if len(opts.Axes) == 0 {
		s.reduced = 1<<x.rank() - 1
	}
	// The counts and the moments are held three times while the blocks become one summary.
	stats := cmp.Or(opts.Stats, tadpole.AllStats)
	tads, each := s.tads(s.dims), 8*(3*(1+int(stats.Planes()))+stats.Len())
	if tads > budget/4*3/each {
		return nil, x.explain(fmt.Errorf("summarize: %w: %d sets of statistics take %s, which a memory limit of %s has no room for: raise it, or reduce more axes",
			tadpole.ErrOutOfMemory, tads, memory.FormatSize(min(tads, math.MaxInt/each)*each), memory.FormatSize(budget)))
	}
	err = r.run(ctx, &job{
		chain: x, budget: budget - tads*each, inner: s.reduced,
		overhead: func(chunk []int) load { return load{bytes: tadBytes * s.tads(chunk), extra: tadCost * s.tads(chunk)} },
		finish:   s.summarize, deliver: s.merge,
	})
	if err != nil {
		return nil, err
	}
	result := new(Statistics)
	if x.rank() > 0 && !s.reduced.Has(x.rank()-1) {
		result.Columns = slices.Clone(x.header.Columns)
	}
	if result.Summary, err = s.result(); err != nil {
		return nil, x.explain(err)
	}
	return result, nil
}

// A summarizer merges the summaries of chunks. Those that share their TADs come one after another,
// and make a block of the result.
type summarizer struct {
	dims    []int
	reduced shape.AxisSet
	opts    tadpole.SummaryOptions

	block          *tadpole.Summary
	count, moments *tadpole.Tensor // of the finished blocks, over the kept axes
}

// kept drops the reduced axes from a shape or from indices.
func (s *summarizer) kept(all []int) (kept []int) {
	for axis, n := range all {
		if !s.reduced.Has(axis) {
			kept = append(kept, n)
		}
	}
	return kept
}

func (s *summarizer) tads(dims []int) int { return region{Shape: s.kept(dims)}.Len() }

func (s *summarizer) summarize(l *lane) (err error) {
	x, opts := l.result(), s.opts
	if !slices.Equal(l.summary.Count().Shape(), s.kept(x.Shape())) {
		l.summary.Release()
		l.summary = nil
	}
	opts.KeepDims = false
	summary, err := l.eng.Summarize(l.summary, x, opts)
	if err == nil {
		l.summary = summary
	}
	return err
}

func (s *summarizer) merge(l *lane, chunk region) error {
	first, last := true, true
	for axis, n := range s.dims {
		if s.reduced.Has(axis) {
			first, last = first && chunk.Start[axis] == 0, last && chunk.Start[axis]+chunk.Shape[axis] == n
		}
	}
	if first && last {
		return s.keep(l, l.summary, chunk)
	}
	if first {
		s.block = new(tadpole.Summary)
	}
	if err := s.block.Merge(l.summary); err != nil || !last {
		return err
	}
	return s.keep(l, s.block, chunk)
}

// keep copies a finished block into the result.
func (s *summarizer) keep(l *lane, block *tadpole.Summary, chunk region) error {
	dims, planes := s.kept(s.dims), block.Moments().Shape()[0]
	if s.count == nil {
		var countErr, momentsErr error
		s.count, countErr = tadpole.New(tadpole.Int64, dims...)
		s.moments, momentsErr = tadpole.New(tadpole.Float64, append([]int{planes}, dims...)...)
		if err := cmp.Or(countErr, momentsErr); err != nil {
			return err
		}
	}
	place := func(dst, x *tadpole.Tensor, r region) (err error) {
		if x.Device() != "cpu" {
			if x, err = l.eng.To(x, "cpu"); err != nil {
				return err
			}
		}
		if x, err = x.Reshape(r.Shape...); err != nil {
			return err
		}
		return l.place(dst, make([]int, dst.Rank()), r, x)
	}
	at := region{Start: s.kept(chunk.Start), Shape: s.kept(chunk.Shape)}
	return cmp.Or(
		place(s.count, block.Count(), at),
		place(s.moments, block.Moments(), region{Start: append([]int{0}, at.Start...), Shape: append([]int{planes}, at.Shape...)}),
	)
}

func (s *summarizer) result() (*tadpole.Summary, error) {
	opts := s.opts
	opts.Axes, opts.Stats = nil, cmp.Or(opts.Stats, tadpole.AllStats)
	var dims []int
	for axis, n := range s.dims {
		if s.reduced.Has(axis) {
			opts.Axes, n = append(opts.Axes, axis), 1
		}
		if opts.KeepDims || !s.reduced.Has(axis) {
			dims = append(dims, n)
		}
	}
	count, countErr := s.count.Reshape(dims...)
	moments, momentsErr := s.moments.Reshape(s.moments.Shape()[0], s.count.Len())
	if err := cmp.Or(countErr, momentsErr); err != nil {
		return nil, err
	}
	return tadpole.RestoreSummary(count, moments, opts)
}
