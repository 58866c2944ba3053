package batch

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/internal/scratch"
	"github.com/tadpole/tadpole/tensorio"
)

// SaveStatistics writes the file of [Statistics.Save] for statistics that may be larger than memory.
// They wait in temporary files, since the file has one statistic after another.
func (r Runner) SaveStatistics(ctx context.Context, path string, x *Chain, opts tadpole.SummaryOptions) error {
	s, err := r.newSummarizer(x, opts)
	if err != nil {
		return err
	}
	var stats []tadpole.Stat
	for _, stat := range Stats() {
		if stat&(s.opts.Stats|tadpole.Count) != 0 {
			stats = append(stats, stat)
		}
	}
	planes := make([]plane, len(stats)+int(s.opts.Stats.Planes())) // the statistics, and then the moments
	defer func() {
		for _, p := range planes {
			p.close()
		}
	}()
	err = s.run(ctx, func(l *lane, block *tadpole.Summary, at region) error {
		moments, err := l.download(block.Moments(), block.Moments().Shape())
		for i := 0; err == nil && i < len(planes); i++ {
			var x *tadpole.Tensor
			if i < len(stats) {
				x = block.Stat(stats[i])
			} else if x, err = moments.Slice(0, i-len(stats), i-len(stats)+1); err != nil {
				break
			}
			if x, err = l.download(x, at.Shape); err == nil {
				err = planes[i].write(s.kept(s.dims), x, at.Start)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	var arrays []tensorio.Array
	var moments []io.Reader
	for i, p := range planes {
		elements, err := p.elements(ctx)
		if err != nil {
			return err
		}
		if i < len(stats) {
			arrays = append(arrays, tensorio.Array{Name: stats[i].String(), DType: p.dtype, Shape: s.resultShape(), Elements: elements})
		} else {
			moments = append(moments, elements)
		}
	}
	arrays = append(arrays, tensorio.Array{Name: "moments", DType: tadpole.Float64, Shape: []int{len(moments), s.tads(s.dims)}, Elements: io.MultiReader(moments...)})
	if arrays, err = appendSettings(arrays, s.opts, s.columns()); err != nil {
		return err
	}
	return tensorio.SaveAll(path, arrays, tensorio.Options{})
}

// A plane is one value for each TAD, in a temporary .npy file.
type plane struct {
	file   *scratch.File
	writer *tensorio.Writer
	dtype  tadpole.DType
	size   int64 // of its elements, which end the file
}

func (p *plane) write(dims []int, x *tadpole.Tensor, start []int) (err error) {
	if p.file == nil {
		if p.file, err = scratch.Create(); err != nil {
			return err
		}
		p.dtype, p.size = x.DType(), int64(tensorio.Whole(dims).Len()*x.DType().Size())
		if p.writer, err = tensorio.NewWriter(p.file, "statistics.npy", tensorio.Header{DType: p.dtype, Shape: dims}, tensorio.Options{}); err != nil {
			return errors.Unwrap(err) // without the name, which is no file's
		}
	}
	return errors.Unwrap(p.writer.Write(x, start))
}

func (p plane) elements(ctx context.Context) (io.Reader, error) {
	commitErr := errors.Unwrap(p.writer.Commit())
	_, err := p.file.Seek(-p.size, io.SeekEnd)
	return cancellable{ctx, p.file}, cmp.Or(commitErr, err)
}

func (p plane) close() {
	if p.writer != nil {
		p.writer.Close()
	}
	p.file.Close()
}

type cancellable struct {
	ctx context.Context //nolint:containedctx // Read takes none
	r   io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := context.Cause(c.ctx); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}
