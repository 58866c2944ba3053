package batch

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tadpole/tadpole"
)

// A Fit standardizes data by a mean and a std that were found earlier, as scikit-learn's
// StandardScaler does. It never changes, and is safe for concurrent use.
type Fit struct {
	mean, std *tadpole.Tensor
	dims      []int // of the data from its first kept axis on, with anyLength for the reduced ones
	columns   []string
}

const anyLength = -1

// LoadFit returns the fit of a statistics file.
func LoadFit(path string) (*Fit, error) {
	s, err := LoadStatistics(path)
	if err != nil {
		return nil, err
	}
	fit, err := s.Fit()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return fit, nil
}

// Fit returns the fit that the statistics give as they stand.
func (s *Statistics) Fit() (*Fit, error) {
	if s == nil || s.Count() == nil {
		return nil, fmt.Errorf("%w: the statistics are empty", tadpole.ErrValue)
	}
	opts := s.Options()
	exact, err := tadpole.RestoreSummary(s.Count(), s.Moments(), tadpole.SummaryOptions{Stats: tadpole.Mean | tadpole.Std, DDOF: opts.DDOF})
	if err != nil {
		return nil, err
	}
	f, err := newFit(s.Count().Shape(), opts, s.Columns)
	if err != nil {
		return nil, err
	}
	var meanErr, stdErr error
	f.mean, meanErr = exact.Mean().Reshape(f.shape()...)
	f.std, stdErr = exact.Std().Reshape(f.shape()...)
	return f, cmp.Or(meanErr, stdErr, zeroNoise(exact.Count(), exact.Mean(), exact.Std()))
}

// newFit returns a fit with no values yet, for statistics of shape dims.
func newFit(dims []int, opts tadpole.SummaryOptions, columns []string) (*Fit, error) {
	f := &Fit{dims: slices.Clone(dims), columns: slices.Clone(columns)}
	for _, axis := range opts.Axes {
		if !opts.KeepDims && 0 <= axis && axis <= len(f.dims) {
			f.dims = slices.Insert(f.dims, axis, 1)
		}
		if axis < 0 || axis >= len(f.dims) || f.dims[axis] != 1 {
			return nil, fmt.Errorf("%w: reducing axes %v cannot give statistics of shape %v", tadpole.ErrAxis, opts.Axes, dims)
		}
		f.dims[axis] = anyLength
	}
	// Without the leading axes, the fit of a table also takes one row.
	for len(f.dims) > 0 && f.dims[0] == anyLength {
		f.dims = f.dims[1:]
	}
	return f, nil
}

// shape returns the shape in which the mean and the std broadcast to the data.
func (f *Fit) shape() []int {
	dims := slices.Clone(f.dims)
	for axis, n := range dims {
		if n == anyLength {
			dims[axis] = 1
		}
	}
	return dims
}

// zeroNoise sets to 0 each std that rounding alone could explain, by scikit-learn's bound, so that
// a column that is constant but for its last bits is not blown up.
func zeroNoise(count, mean, std *tadpole.Tensor) error {
	counts, countErr := tadpole.Data[int64](count)
	means, meanErr := tadpole.Data[float64](mean)
	stds, stdErr := tadpole.Data[float64](std)
	if err := cmp.Or(countErr, meanErr, stdErr); err != nil {
		return err
	}
	const epsilon = 0x1p-52
	for i, std := range stds {
		slack := float64(counts[i]) * epsilon
		if relative := slack * means[i] / std; slack+relative*relative >= 1 {
			stds[i] = 0
		}
	}
	return nil
}

var errNoFit = fmt.Errorf("%w: the fit did not come from statistics", tadpole.ErrValue)

// Apply standardizes x, as [tadpole.Engine.Standardize] does. With a destination, a call on the CPU
// allocates nothing.
func (f *Fit) Apply(eng *tadpole.Engine, dst, x *tadpole.Tensor, opts tadpole.StandardizeOptions) (*tadpole.Tensor, error) {
	if f == nil || f.mean == nil {
		return nil, errNoFit
	}
	// If dst is as large as x, the engine's own check of its shape shows that x was not stretched.
	if x != nil && (dst == nil || dst.Len() != x.Len()) {
		if err := f.check(x.Shape()); err != nil {
			return nil, fmt.Errorf("standardize: %w", err)
		}
	}
	return eng.Standardize(dst, x, f.mean, f.std, opts)
}

// Apply standardizes the chain by a fit. If both name their columns, the names must agree.
func (c *Chain) Apply(f *Fit, opts tadpole.StandardizeOptions) *Chain {
	if f == nil || f.mean == nil {
		return &Chain{err: cmp.Or(c.Err(), errNoFit)}
	}
	return c.apply(f, f.mean, f.std, opts)
}

func (c *Chain) apply(f *Fit, mean, std operand, opts tadpole.StandardizeOptions) *Chain {
	checked := c.extend("standardize", nil, func(*Chain) error {
		return cmp.Or(f.check(c.header.Shape), checkColumns(c.header.Columns, f.columns, "the fit"))
	})
	if checked.err != nil {
		return checked
	}
	return c.Standardize(mean, std, opts)
}

func (f *Fit) check(dims []int) error {
	tail := dims[max(len(dims)-len(f.dims), 0):]
	if !slices.EqualFunc(tail, f.dims, func(have, want int) bool { return have == want || want == anyLength }) {
		return fmt.Errorf("%w: the data is %v, and the fit is for data that ends in %v", tadpole.ErrShape, dims, f.shape())
	}
	return nil
}
