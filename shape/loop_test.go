package shape

import (
	"slices"
	"testing"
)

func steps(l *Loop) (all []Offsets) {
	at := Cursor{Offset: l.Offset}
	for range l.Len() {
		all = append(all, at.Offset)
		at.Next(l)
	}
	return all
}

func sameSteps(a, b []Offsets) bool {
	for _, s := range [][]Offsets{a, b} {
		slices.SortFunc(s, func(x, y Offsets) int { return slices.Compare(x[:], y[:]) })
	}
	return slices.Equal(a, b)
}

func TestLoopsWalkTheirLayouts(t *testing.T) {
	r := newRandom()
	for range trials() {
		dims := randomDims(r)
		var l Loop
		l.Reset(dims)
		want := make([]Offsets, l.Len())
		for operand := range 1 + r.IntN(MaxOperands) {
			layout := randomLayout(r, dims)
			l.Bind(operand, layout, 0)
			for i, offset := range offsets(layout) {
				want[i][operand] = offset
			}
		}
		if !slices.Equal(steps(&l), want) {
			t.Fatalf("%v takes the wrong steps", l.Axes[:l.Rank])
		}
		if len(want) > 0 {
			at, n := Cursor{Index: [MaxRank + 1]int{1, 1, 1, 1}}, r.IntN(len(want))
			at.Seek(&l, n)
			sought := at.Offset
			if at.Next(&l); sought != want[n] || at.Offset != want[(n+1)%len(want)] {
				t.Fatalf("%v at step %d is at %v, then %v", l.Axes[:l.Rank], n, sought, at.Offset)
			}
		}

		var simple Loop
		simple.Set(&l)
		simple.Simplify(0)
		if !sameSteps(steps(&simple), want) {
			t.Fatalf("%v simplifies to %v, which takes other steps", l.Axes[:l.Rank], simple.Axes[:simple.Rank])
		}
		for i := range simple.Rank {
			axis, outer := &simple.Axes[i], &simple.Axes[max(i-1, 0)]
			sorted := outer.Stride[0] == 0 || axis.Stride[0] > 0 && outer.Stride[0] >= axis.Stride[0]
			if len(want) > 0 && (axis.Len == 1 || axis.Stride[0] < 0 || !sorted || i > 0 && outer.Continues(axis)) {
				t.Fatalf("%v is not simple", simple.Axes[:simple.Rank])
			}
		}
	}
}

func TestFlipNarrowAndRemove(t *testing.T) {
	var l Loop
	l.Reset([]int{2, 4})
	l.Bind(0, Layout{Dims: []int{2, 4}, Strides: []int{4, 1}}, 0)
	l.Bind(1, Layout{Dims: []int{4}, Strides: []int{10}}, 1)
	l.Flip(1, 1)
	l.Narrow(1, 1, 2)
	l.Append(l.Remove(0))
	if got, want := steps(&l), []Offsets{{1, 20}, {5, 20}, {2, 10}, {6, 10}}; !slices.Equal(got, want) {
		t.Errorf("the steps are %v, want %v", got, want)
	}
}

func TestReductions(t *testing.T) {
	for _, c := range []struct {
		dims, strides, resultStrides []int
		kind                         ReductionKind
		keptRank, reducedRank        int
	}{
		{[]int{4, 5}, []int{5, 1}, []int{0, 0}, Rows, 0, 1},
		{[]int{4, 5}, []int{5, 1}, []int{1, 0}, Rows, 1, 1},
		{[]int{4, 5}, []int{5, 1}, []int{0, 1}, Columns, 1, 1},
		{[]int{4, 5}, []int{1, 4}, []int{0, 1}, Rows, 1, 1},
		{[]int{4, 5}, []int{5, -1}, []int{1, 0}, Rows, 1, 1},
		{[]int{4, 5}, []int{10, 2}, []int{0, 1}, General, 1, 1},
		{[]int{2, 3, 4, 5}, []int{60, 20, 5, 1}, []int{0, 1, 0, 0}, Rows, 1, 2},
		{[]int{2, 4, 5, 3}, []int{60, 15, 3, 1}, []int{0, 0, 0, 1}, Columns, 1, 1},
	} {
		var l Loop
		l.Reset(c.dims)
		l.Bind(0, Layout{Dims: c.dims, Strides: c.resultStrides}, 0)
		l.Bind(1, Layout{Dims: c.dims, Strides: c.strides, Offset: 7}, 0)
		want := steps(&l)
		l.Simplify(1)
		var r Reduction
		r.Plan(&l, 0, 1)
		var got []Offsets
		for _, tad := range steps(&r.Kept) {
			for _, element := range steps(&r.Reduced) {
				element.Add(&tad, 1)
				got = append(got, element)
			}
		}
		if r.Kind != c.kind || r.Kept.Rank != c.keptRank || r.Reduced.Rank != c.reducedRank || !sameSteps(got, want) {
			t.Errorf("%+v: kind %d, kept %v, reduced %v", c, r.Kind, r.Kept.Axes[:r.Kept.Rank], r.Reduced.Axes[:r.Reduced.Rank])
		}
	}
}
