package shape

import (
	"fmt"
	"slices"
)

// Slice keeps the indices start <= i < stop of an axis.
func (l Layout) Slice(axis, start, stop int) (Layout, error) {
	axis, err := ResolveAxis(axis, l.Rank())
	if err != nil {
		return Layout{}, err
	}
	if start < 0 || start > stop || stop > l.Dims[axis] {
		return Layout{}, fmt.Errorf("%w: [%d:%d] is outside axis %d of %v", ErrShape, start, stop, axis, l.Dims)
	}
	v := l.clone()
	v.Dims[axis] = stop - start
	if v.Len() > 0 {
		v.Offset += start * l.Strides[axis]
	}
	return v, nil
}

// Step keeps every step-th index of an axis. A negative step starts from the last.
func (l Layout) Step(axis, step int) (Layout, error) {
	axis, err := ResolveAxis(axis, l.Rank())
	if err != nil {
		return Layout{}, err
	}
	if step == 0 {
		return Layout{}, fmt.Errorf("%w: the step is 0", ErrShape)
	}
	v, n := l.clone(), l.Dims[axis]
	if n == 0 {
		return v, nil
	}
	step = min(max(step, -n), n)
	v.Dims[axis] = (n-1)/abs(step) + 1
	v.Strides[axis] *= step
	if step < 0 {
		v.Offset += (n - 1) * l.Strides[axis]
	}
	return v, nil
}

// Index fixes an axis at index i and drops it. A negative i counts from the end.
func (l Layout) Index(axis, i int) (Layout, error) {
	axis, err := ResolveAxis(axis, l.Rank())
	if err != nil {
		return Layout{}, err
	}
	n := l.Dims[axis]
	if i < -n || i >= n {
		return Layout{}, fmt.Errorf("%w: index %d is outside axis %d of %v", ErrShape, i, axis, l.Dims)
	}
	v := l.clone()
	v.Offset += (i + n) % n * l.Strides[axis]
	v.Dims, v.Strides = slices.Delete(v.Dims, axis, axis+1), slices.Delete(v.Strides, axis, axis+1)
	return v, nil
}

// Transpose makes axis perm[i] the new axis i. An empty perm reverses the order of the axes.
func (l Layout) Transpose(perm []int) (Layout, error) {
	v := l.clone()
	if len(perm) == 0 {
		slices.Reverse(v.Dims)
		slices.Reverse(v.Strides)
		return v, nil
	}
	if _, err := Permute(v.Dims[:0], l.Dims, perm); err != nil {
		return Layout{}, err
	}
	_, err := Permute(v.Strides[:0], l.Strides, perm)
	return v, err
}

// BroadcastTo repeats the elements to fill dims, by NumPy's rules.
func (l Layout) BroadcastTo(dims []int) (Layout, error) {
	if _, err := Count(dims); err != nil {
		return Layout{}, err
	}
	if !BroadcastsTo(l.Dims, dims) {
		return Layout{}, fmt.Errorf("%w: %v does not broadcast to %v", ErrShape, l.Dims, dims)
	}
	v := newLayout(len(dims), l.Offset)
	copy(v.Dims, dims)
	for i, d := range l.Dims {
		if d != 1 {
			v.Strides[len(dims)-l.Rank()+i] = l.Strides[i]
		}
	}
	return v, nil
}

// Reshape gives the same elements, in row-major order, another shape. One length may be -1, to be
// inferred. It fails if no strides can express the result.
func (l Layout) Reshape(dims []int) (Layout, error) {
	want := slices.Clone(dims)
	if free := slices.Index(want, -1); free >= 0 {
		want[free] = 1
		known, err := Count(want)
		if err != nil || known == 0 {
			return Layout{}, fmt.Errorf("%w: cannot infer the -1 in %v", ErrShape, dims)
		}
		want[free] = l.Len() / known
	}
	v, err := Contiguous(want)
	if err != nil {
		return Layout{}, err
	}
	if v.Len() != l.Len() {
		return Layout{}, fmt.Errorf("%w: the %d elements of %v do not fill %v", ErrShape, l.Len(), l.Dims, dims)
	}
	v.Offset = l.Offset
	if !l.IsContiguous() && !l.restride(v) {
		return Layout{}, fmt.Errorf("%w: %v with strides %v cannot be viewed as %v; copy it first",
			ErrShape, l.Dims, l.Strides, dims)
	}
	return v, nil
}

// restride cuts l's evenly spaced runs into v's axes, innermost first.
func (l Layout) restride(v Layout) bool {
	var runs Loop
	runs.Reset(l.Dims)
	runs.Bind(0, l, 0)
	runs.merge()
	left, stride := 1, 1
	for i, d := range slices.Backward(v.Dims) {
		if left == 1 && d > 1 {
			run := runs.Remove(runs.Rank - 1)
			left, stride = run.Len, run.Stride[0]
		}
		if left%d != 0 {
			return false
		}
		v.Strides[i] = stride
		left, stride = left/d, stride*d
	}
	return true
}
