package shape

import (
	"errors"
	"slices"
	"testing"
)

func TestResolveAxes(t *testing.T) {
	if set, err := ResolveAxes([]int{-1, 0, 2}, MaxRank); set != 1<<31|1<<2|1 || err != nil {
		t.Errorf("got %b, %v", set, err)
	}
	for _, axes := range [][]int{{3}, {-4}, {1, 1}, {2, -1}} {
		if _, err := ResolveAxes(axes, 3); !errors.Is(err, ErrAxis) {
			t.Errorf("%v of rank 3 gives %v", axes, err)
		}
	}
}

func TestBroadcast(t *testing.T) {
	for _, c := range []struct {
		dims, other []int
		first       int
		want        []int // nil if they do not broadcast
	}{
		{[]int{2, 1}, []int{3}, 1, []int{2, 3}},
		{[]int{2, 3}, []int{2}, 0, []int{2, 3}},
		{[]int{1, 0}, []int{0, 1}, 0, []int{0, 0}},
		{[]int{2}, nil, 1, []int{2}},
		{[]int{2, 3}, []int{2}, 1, nil},
		{[]int{0}, []int{2}, 0, nil},
		{[]int{2, 3}, []int{3}, 2, nil},
		{[]int{3}, []int{1, 3}, -1, nil},
	} {
		dims := slices.Clone(c.dims)
		if ok := Broadcast(dims, c.other, c.first); ok != (c.want != nil) || ok && !slices.Equal(dims, c.want) {
			t.Errorf("%+v gives %v, %v", c, dims, ok)
		}
		if atEnd := c.first+len(c.other) == len(c.dims); atEnd && BroadcastsTo(c.other, c.dims) != slices.Equal(c.dims, c.want) {
			t.Errorf("BroadcastsTo(%v, %v) is wrong", c.other, c.dims)
		}
	}
}
