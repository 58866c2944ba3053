package batch

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/tensorio"
)

// smallFit is the most TADs in a fit that is read once, and not again for each chunk.
const smallFit = 1 << 18

// ApplyFile is [Chain.Apply] with the fit of a statistics file, which may be larger than memory.
// Close the chain that it returns when the chains made from that have run.
func (c *Chain) ApplyFile(path string, opts tadpole.StandardizeOptions) (*Chain, error) {
	f, err := openStatistics(path)
	if err != nil {
		return nil, err
	}
	count := f.headers["count"]
	exact := func(h tensorio.Header) bool { return h.DType == tadpole.Float64 && slices.Equal(h.Shape, count.Shape) }
	if count.DType != tadpole.Int64 || !exact(f.headers["mean"]) || !exact(f.headers["std"]) {
		fit, err := LoadFit(path) // from the moments
		if err != nil {
			return nil, err
		}
		return new(Chain).passTo(c.Apply(fit, opts))
	}
	fit, err := newFit(count.Shape, f.opts, f.columns)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	saved, opened := savedFit{path: path, dims: fit.shape()}, new(Chain)
	for i, name := range [...]string{"count", "mean", "std"} {
		if saved.arrays[i], err = tensorio.Open(path+":"+name, tensorio.Options{}); err != nil {
			opened.Close()
			return nil, err
		}
		opened.files = append(opened.files, saved.arrays[i])
	}
	std := saved
	std.isStd = true
	all := tensorio.Whole(saved.dims)
	if all.Len() > smallFit {
		return opened.passTo(c.apply(fit, Join(saved), Join(std), opts))
	}
	defer opened.Close()
	var meanErr, stdErr error
	fit.mean, meanErr = saved.read(all)
	fit.std, stdErr = std.read(all)
	if err := cmp.Or(meanErr, stdErr); err != nil {
		return nil, err
	}
	return new(Chain).passTo(c.Apply(fit, opts))
}

// A savedFit is the source of a fit's mean or std, in the shape that broadcasts to the data.
type savedFit struct {
	path   string
	dims   []int
	arrays [3]*tensorio.Reader // the count, the mean and the std
	isStd  bool
}

func (s savedFit) Name() string { return s.path }

func (s savedFit) Header() tensorio.Header {
	return tensorio.Header{DType: tadpole.Float64, Shape: s.dims}
}

func (s savedFit) View(r region, use func(*tadpole.Tensor) error) error {
	x, err := s.read(r)
	if err != nil {
		return err
	}
	return use(x)
}

func (s savedFit) read(r region) (*tadpole.Tensor, error) {
	// The two shapes differ only in axes of length 1.
	stored, axis := tensorio.Whole(s.arrays[0].Header().Shape), 0
	for i, n := range stored.Shape {
		if n > 1 {
			axis += slices.Index(s.dims[axis:], n)
			stored.Start[i], stored.Shape[i] = r.Start[axis], r.Shape[axis]
			axis++
		}
	}
	x, err := s.arrays[1].Read(stored)
	if mean := x; s.isStd && err == nil {
		count, countErr := s.arrays[0].Read(stored)
		x, err = s.arrays[2].Read(stored)
		err = cmp.Or(countErr, err, zeroNoise(count, mean, x))
	}
	if err != nil {
		return nil, err
	}
	return x.Reshape(r.Shape...)
}
