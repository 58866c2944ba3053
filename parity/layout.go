package parity

import (
	"encoding/binary"
	"slices"

	"github.com/tadpole/tadpole"
)

// lay returns a view that starts at offset 0 of no storage yet. Unless the case is dense, its axes
// may be in any order, stepped, padded and backward; an input's may also be broadcast.
func (g *gen) lay(dtype tadpole.DType, dims []int, input bool) *array {
	a := rowMajor(dtype, dims)
	if g.dense || g.oneIn(4) {
		return a
	}
	rank, stride := len(dims), 1
	order := g.Perm(rank)
	if g.oneIn(2) {
		slices.Sort(order)
	}
	for _, axis := range slices.Backward(order) {
		if input && g.oneIn(6*rank) {
			a.strides[axis] = 0
			continue
		}
		if g.oneIn(3 * rank) {
			stride *= g.between(2, 3)
		}
		a.strides[axis] = stride
		stride *= max(dims[axis], 1)
		if g.oneIn(2 * rank) {
			stride += g.between(1, 9)
		}
	}
	for axis := range rank {
		if g.oneIn(2 * rank) {
			a = a.flip(axis)
		}
	}
	return a
}

func rowMajor(dtype tadpole.DType, dims []int) *array {
	a := &array{dtype: dtype, dims: dims, strides: make([]int, len(dims))}
	for axis := range dims {
		a.strides[axis] = max(product(dims[axis+1:]), 1)
	}
	return a
}

// place gives a view storage of its own, full of noise. One end of the view may touch a protected
// page; the other has guard elements.
func (g *gen) place(name string, a *array) *array {
	_, n := a.span()
	line := 64 / a.dtype.Size()
	a.storage = &storage{name: name, dtype: a.dtype}
	before, after := 0, 2*line
	switch g.IntN(5) {
	case 0, 1: // aligned, after the page
	case 2, 3:
		before, after, a.atEnd = 2*line, 0, true
	default: // misaligned, with guards at both ends
		before = g.between(1, 2*line)
	}
	a.offset += before
	g.grow(a.storage, (before+n+after)*a.dtype.Size())
	g.storages = append(g.storages, a.storage)
	g.note("%s %v", name, a)
	return a
}

// grow adds noise to a storage until it has size bytes.
func (g *gen) grow(s *storage, size int) {
	if size <= len(s.image) {
		return
	}
	image, noise := slices.Grow(s.image, size+8-len(s.image)), g.Uint64()|1
	for len(image) < size {
		noise = xorshift(noise)
		image = binary.NativeEndian.AppendUint64(image, noise)
	}
	s.image = image[:size]
}

// xorshift steps a generator that is quick enough to run for every element.
func xorshift(state uint64) uint64 {
	state ^= state << 13
	state ^= state >> 7
	return state ^ state<<17
}

// input returns an operand that holds noise.
func (g *gen) input(name string, dtype tadpole.DType, dims ...int) *array {
	a := g.place(name, g.lay(dtype, dims, true))
	g.inputs = append(g.inputs, a)
	return a
}

// literal returns an operand whose elements repeat the given numbers.
func (g *gen) literal(name string, dtype tadpole.DType, dims []int, numbers ...float64) *array {
	p := paletteOf(dtype, numbers...)
	return g.input(name, dtype, dims...).fill(func(i int) uint64 { return p.bits[i%len(numbers)] })
}

// destination returns where a result goes: nil to have it allocated, a view of its own, or one that
// overlaps an input.
func (g *gen) destination(dtype tadpole.DType, dims []int) *array {
	switch {
	case g.fixed:
	case g.oneIn(8):
		return nil
	case g.oneIn(5):
		return g.overlap(dtype, dims, pick(g, g.inputs[0], pick(g, g.inputs...)))
	}
	return g.place("dst", g.lay(dtype, dims, false))
}

// overlap returns a destination in x's storage: x itself, x mirrored, x shifted, or any other view.
func (g *gen) overlap(dtype tadpole.DType, dims []int, x *array) *array {
	dst := x.view()
	if slices.Equal(dims, x.dims) && !slices.Contains(x.strides, 0) && dtype.Size() == x.dtype.Size() && !g.oneIn(6) {
		switch g.IntN(4) {
		case 0:
			for _, axis := range g.axes(len(dims)) {
				dst = dst.flip(axis)
			}
		case 1:
			lo, _ := dst.span()
			dst.offset += max(pick(g, -1, 1, g.between(-70, 70)), -lo)
		}
	} else {
		lo, hi := x.span()
		dst = g.lay(dtype, dims, false)
		dst.offset += max(pick(g, lo, lo, g.between(lo, hi)), 0) * x.dtype.Size() / dtype.Size()
	}
	dst.storage, dst.dtype = x.storage, dtype
	if dtype != x.dtype {
		x.storage.dtype = 0
	}
	// A whole number of the widest elements keeps both views aligned against a page at the end.
	_, hi := dst.span()
	widest := max(dtype.Size(), x.dtype.Size())
	g.grow(x.storage, (max(hi*dtype.Size(), len(x.image))+widest-1)/widest*widest)
	g.note("dst %v in %s's storage", dst, x.name)
	return dst
}
