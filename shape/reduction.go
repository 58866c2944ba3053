package shape

// A ReductionKind says how the TADs of a [Reduction] lie in memory.
type ReductionKind uint8

const (
	// General is any layout that is neither of the others.
	General ReductionKind = iota
	// Rows means that each TAD is made of contiguous runs: the innermost reduced axis has stride 1.
	Rows
	// Columns means that TADs lie side by side: the innermost kept axis has stride 1.
	Columns
)

// A Reduction is a loop split into the axes that pick a TAD and the axes that run through it.
type Reduction struct {
	Kind    ReductionKind
	Kept    Loop // one step for each TAD; it carries the operands' offsets
	Reduced Loop // one step for each element of a TAD; its offsets are 0
}

// Plan splits l: the reduced axes are those along which the result does not move.
func (r *Reduction) Plan(l *Loop, result, input int) {
	r.Kept.Reset(nil)
	r.Reduced.Reset(nil)
	r.Kept.Offset = l.Offset
	for i := range l.Rank {
		if axis := l.Axes[i]; axis.Stride[result] == 0 {
			r.Reduced.Append(axis)
		} else {
			r.Kept.Append(axis)
		}
	}
	r.Kept.merge()
	r.Reduced.merge()
	switch {
	case r.Reduced.Inner().Stride[input] == 1:
		r.Kind = Rows
	case r.Kept.Inner().Stride[input] == 1:
		r.Kind = Columns
	default:
		r.Kind = General
	}
}
