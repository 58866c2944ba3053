package shape

// MaxOperands is the most tensors that one [Loop] walks.
const MaxOperands = 4

// Offsets holds one element offset, or one stride, for each operand.
type Offsets [MaxOperands]int

// An Axis is one level of a [Loop].
type Axis struct {
	Len    int
	Stride Offsets // 0 where an operand is broadcast along this axis
}

// A Loop is a nest of counted loops, outermost first, that walks several operands together. It is
// the plan that kernels run: they never see an axis list or a broadcasting rule. A Loop of rank 0
// has one step.
type Loop struct {
	Rank   int
	Offset Offsets           // where each operand starts
	Axes   [MaxRank + 1]Axis // the spare is for an operation's core axis
}

// Reset makes l a loop over dims with no operand bound.
func (l *Loop) Reset(dims []int) {
	l.Rank, l.Offset = len(dims), Offsets{}
	for i, d := range dims {
		l.Axes[i] = Axis{Len: d}
	}
}

// Set makes l a copy of other, without copying the unused axes.
func (l *Loop) Set(other *Loop) {
	l.Rank, l.Offset = other.Rank, other.Offset
	copy(l.Axes[:], other.Axes[:other.Rank])
}

// Bind makes an operand follow layout, whose axes line up with the loop's from axis first on. Axes
// of length 1 are broadcast.
func (l *Loop) Bind(operand int, layout Layout, first int) {
	l.Offset[operand] = layout.Offset
	for i, d := range layout.Dims {
		if d != 1 {
			l.Axes[first+i].Stride[operand] = layout.Strides[i]
		}
	}
}

// Append adds an innermost axis.
func (l *Loop) Append(axis Axis) {
	l.Axes[l.Rank] = axis
	l.Rank++
}

// Remove takes an axis out of the loop and returns it.
func (l *Loop) Remove(axis int) Axis {
	removed := l.Axes[axis]
	copy(l.Axes[axis:], l.Axes[axis+1:l.Rank])
	l.Rank--
	return removed
}

// Flip makes one operand run backward along an axis.
func (l *Loop) Flip(operand, axis int) {
	a := &l.Axes[axis]
	l.Offset[operand] += max(a.Len-1, 0) * a.Stride[operand]
	a.Stride[operand] = -a.Stride[operand]
}

// Narrow keeps n steps of an axis, from step start on.
func (l *Loop) Narrow(axis, start, n int) {
	l.Offset.Add(&l.Axes[axis].Stride, start)
	l.Axes[axis].Len = n
}

// Len returns the number of steps.
func (l *Loop) Len() int {
	n := 1
	for i := range l.Rank {
		n *= l.Axes[i].Len
	}
	return n
}

// Inner returns the innermost axis, or a single step if the rank is 0.
func (l *Loop) Inner() Axis {
	if l.Rank == 0 {
		return Axis{Len: 1}
	}
	return l.Axes[l.Rank-1]
}

// Simplify rewrites the loop so that it takes the same steps in the order that suits the lead
// operand's memory: that operand runs forward, its strides descend, and axes that are of length 1
// or that continue one another are gone. Axes along which it is broadcast come first.
func (l *Loop) Simplify(lead int) {
	for i := range l.Rank {
		if l.Axes[i].Stride[lead] < 0 {
			for operand := range MaxOperands {
				l.Flip(operand, i)
			}
		}
		// Subtracting 1 as unsigned sorts stride 0 as the largest.
		for j := i; j > 0 && uint(l.Axes[j].Stride[lead]-1) > uint(l.Axes[j-1].Stride[lead]-1); j-- {
			l.Axes[j], l.Axes[j-1] = l.Axes[j-1], l.Axes[j]
		}
	}
	l.merge()
}

// merge drops unit axes and joins neighbours, keeping the order of the steps.
func (l *Loop) merge() {
	kept := 0
	for i := range l.Rank {
		axis := &l.Axes[i]
		switch {
		case axis.Len == 1:
		case kept > 0 && l.Axes[kept-1].Continues(axis):
			l.Axes[kept-1] = Axis{Len: l.Axes[kept-1].Len * axis.Len, Stride: axis.Stride}
		default:
			l.Axes[kept] = *axis
			kept++
		}
	}
	l.Rank = kept
}

// Continues reports whether, for every operand, one step of a follows on from the whole of inner.
func (a *Axis) Continues(inner *Axis) bool {
	for operand := range MaxOperands {
		if a.Stride[operand] != inner.Stride[operand]*inner.Len {
			return false
		}
	}
	return true
}

// Add moves every operand n strides on.
func (o *Offsets) Add(stride *Offsets, n int) {
	o[0] += stride[0] * n
	o[1] += stride[1] * n
	o[2] += stride[2] * n
	o[3] += stride[3] * n
}
