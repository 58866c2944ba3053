// Package shape describes where a tensor's elements are: dtypes, layouts and their views,
// broadcasting, and the loop plans that kernels run.
//
// A TAD (tensor along dimension) is the sub-tensor left when some axes are fixed: one row, one
// column, one channel. Strides and offsets count elements, not bytes.
//
// The package touches no data and imports nothing else from Tadpole.
package shape

import "errors"

// The kinds of error that this package returns, for [errors.Is].
var (
	ErrShape = errors.New("bad shape")
	ErrAxis  = errors.New("bad axis")
	ErrDType = errors.New("bad dtype")
)
