package tensorio

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/shape"
)

// ErrNoArray is the error for a FILE:NAME whose file has no array of that name.
var ErrNoArray = errors.New("no such array")

// A Header describes an array in a file.
type Header struct {
	Name    string // in a format that names its arrays
	DType   tadpole.DType
	Shape   []int
	Columns []string // the names along the last axis, if it has any
	// ColumnMajor says that the first axis is the one whose elements lie side by side, as in
	// Fortran. Files are always written row-major.
	ColumnMajor bool
}

// String gives the dtype and the shape, as in "float32[1797 64]".
func (h Header) String() string { return fmt.Sprintf("%v%v", h.DType, h.Shape) }

// size returns the bytes in the array, or an error if the header describes none.
func (h Header) size() (int64, error) {
	if !h.DType.Valid() {
		return 0, fmt.Errorf("%w: %v", tadpole.ErrDType, h.DType)
	}
	n, err := shape.Count(h.Shape)
	return int64(n * h.DType.Size()), err
}

// A Region is a box within an array: along axis i, the Shape[i] indices from Start[i] on.
type Region struct{ Start, Shape []int }

// Whole returns the region that covers an array of the given shape.
func Whole(dims []int) Region { return Region{make([]int, len(dims)), slices.Clone(dims)} }

// Len returns the number of elements.
func (r Region) Len() int { return shape.Layout{Dims: r.Shape}.Len() }

func (r Region) check(dims []int) error {
	fits := len(r.Start) == len(dims) && len(r.Shape) == len(dims)
	for i := 0; fits && i < len(dims); i++ {
		fits = r.Start[i] >= 0 && r.Shape[i] >= 0 && r.Shape[i] <= dims[i]-r.Start[i]
	}
	if !fits {
		return fmt.Errorf("%w: a region of %v at %v is not within %v", tadpole.ErrShape, r.Shape, r.Start, dims)
	}
	return nil
}

// runs splits a region of a row-major array into gapless runs of one length. It yields where each
// starts, in order. Both count elements.
func (r Region) runs(dims []int) (length int, starts iter.Seq[int]) {
	if r.Len() == 0 {
		return 0, func(func(int) bool) {}
	}
	layout, _ := shape.Contiguous(dims) // the header was checked
	for i, start := range r.Start {
		layout.Offset += start * layout.Strides[i]
	}
	outer, length := len(dims), 1
	for outer > 0 && layout.Strides[outer-1] == length {
		outer--
		length *= r.Shape[outer]
	}
	layout.Dims = r.Shape[:outer]
	return length, layout.Offsets
}

func reversed(dims []int) []int {
	dims = slices.Clone(dims)
	slices.Reverse(dims)
	return dims
}

// named puts a file's name before an error, in place of the system's own mention of a path.
func named(name string, err error) error {
	if err == nil {
		return nil
	}
	if path := new(fs.PathError); errors.As(err, &path) && path.Error() == err.Error() {
		err = path.Err
	}
	return fmt.Errorf("%s: %w", name, err)
}
