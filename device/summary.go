package device

import (
	"math/bits"
	"strings"

	"github.com/tadpole/tadpole/internal/number"
	"github.com/tadpole/tadpole/shape"
)

// A Stat is a statistic, or a set of them joined with |.
type Stat uint8

// The statistics. Those up to Kurtosis are planes of a [Summarize] op's Out, in this order.
const (
	Mean Stat = 1 << iota
	Variance
	Std
	Min
	Max
	Skewness
	Kurtosis
	Count
)

// String returns the lower-case names of the statistics in the set, joined with commas.
func (s Stat) String() string {
	var names []string
	for i, name := range [...]string{"mean", "variance", "std", "min", "max", "skewness", "kurtosis", "count"} {
		if s>>i&1 != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ",")
}

// Len returns the number of statistics in the set.
func (s Stat) Len() int { return bits.OnesCount8(uint8(s)) }

// SummaryParams are the parameters of [Summarize].
type SummaryParams struct {
	Stats    Stat // never holds Count, which has an operand of its own; it may be empty
	DDOF     int
	Adjusted bool
	SkipNaN  bool
}

// Planes is how many of a TAD's [Moments] a summary keeps. They come in the order Mean, Low, M2,
// Min, Max, M3, M4.
type Planes int

// The three depths of a summary.
const (
	SpreadPlanes Planes = 3
	RangePlanes  Planes = 5
	AllPlanes    Planes = 7
)

// Planes returns the moments that the statistics need.
func (s Stat) Planes() Planes {
	switch {
	case s&(Skewness|Kurtosis) != 0:
		return AllPlanes
	case s&(Min|Max) != 0:
		return RangePlanes
	default:
		return SpreadPlanes
	}
}

func (m *Moments) planes() [AllPlanes]*float64 {
	return [...]*float64{&m.Mean, &m.Low, &m.M2, &m.Min, &m.Max, &m.M3, &m.M4}
}

// LoadMoments reads one TAD's moments from the outputs of a [Summarize] op on the host.
func (op *Op) LoadMoments(at *shape.Offsets) (m Moments) {
	kept := &op.Args[MomentsOut]
	m.N = int64(number.Load(shape.Int64, op.Args[CountOut].Host, at[CountOut]).Bits)
	planes := m.planes()
	for i, plane := range planes[:kept.Core.Len] {
		*plane = number.Load(shape.Float64, kept.Host, at[MomentsOut]+i*kept.Core.Stride).Float64()
	}
	return m
}

// StoreSummary writes one TAD's count, moments and statistics to the outputs of a [Summarize] op
// on the host.
func (op *Op) StoreSummary(at *shape.Offsets, m *Moments) {
	out, kept := &op.Args[Out], &op.Args[MomentsOut]
	number.Int(m.N).Store(op.Args[CountOut].Host, at[CountOut])
	planes := m.planes()
	for i, plane := range planes[:kept.Core.Len] {
		number.Float(*plane).Store(kept.Host, at[MomentsOut]+i*kept.Core.Stride)
	}
	offset := at[Out]
	for rest := op.Summary.Stats; rest != 0; rest &= rest - 1 {
		number.Float(m.Statistic(rest&-rest, &op.Summary)).Cast(out.DType).Store(out.Host, offset)
		offset += out.Core.Stride
	}
}

// MergeSummary merges the outputs of part into those of op, TAD by TAD. Both are [Summarize] ops
// on the host whose loops have the same lengths.
func (op *Op) MergeSummary(part *Op) {
	var into, from shape.Loop
	into.Offset, from.Offset = op.Loop.Offset, part.Loop.Offset
	for i := range op.Loop.Rank {
		if op.Loop.Axes[i].Stride[CountOut] != 0 {
			into.Append(op.Loop.Axes[i])
			from.Append(part.Loop.Axes[i])
		}
	}
	a, b := shape.Cursor{Offset: into.Offset}, shape.Cursor{Offset: from.Offset}
	for range into.Len() {
		m, more := op.LoadMoments(&a.Offset), part.LoadMoments(&b.Offset)
		m.Merge(&more)
		op.StoreSummary(&a.Offset, &m)
		a.Next(&into)
		b.Next(&from)
	}
}
