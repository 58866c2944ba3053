package tadpole

import "github.com/tadpole/tadpole/shape"

// Reverse flips x along the given axes. With none it copies. Pass x as dst to reverse it in place.
func (e *Engine) Reverse(dst, x *Tensor, axes ...int) (*Tensor, error) {
	if err := x.check("x"); err != nil {
		return nil, within("reverse", err)
	}
	flipped, err := shape.ResolveAxes(axes, x.Rank())
	if err != nil {
		return nil, within("reverse: axes", err)
	}
	dst, err = e.copy("reverse", dst, x, x.dtype, flipped)
	return dst, within("reverse", err)
}
