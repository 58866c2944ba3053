package recipe

import (
	"math"
	"slices"

	"github.com/tadpole/tadpole/internal/row"
	"github.com/tadpole/tadpole/kernels/cpu/internal/fused"
	"github.com/tadpole/tadpole/shape"
)

// A division can be slower than the memory. Here are three ways to the same bits without one. Each adds a check
// of the numbers that it relies on.

// tame reports whether a division has the form of a fused.DivTame, as standardizing pixels does, and then
// checks its numbers.
func (g *graph) tame(x, divisor *node) bool {
	numbers := []*node{divisor}
	for ; x.origin == computed && x.op == fused.Sub && len(numbers) < 3; x = x.args[0] {
		numbers = append(numbers, x.args[1])
	}
	picked := x.origin == computed && x.op >= fused.Pick1
	varies := func(n *node) bool { return n.spread&Across != 0 || g.form.Flat && n.spread != 0 }
	if g.form.Careful || !picked || slices.ContainsFunc(numbers, varies) {
		return false
	}
	g.checkTame(divisor, numbers[1:]...)
	return true
}

// divideBy gives one of the faster divisions the divisor's reciprocal and its negative.
func (g *graph) divideBy(op fused.Op, x, divisor *node) *node {
	return g.do(op, x, g.do(fused.Div, g.number(x, 1), divisor), g.do(fused.Mul, divisor, g.number(x, -1)))
}

func (g *graph) checkTame(divisor *node, others ...*node) {
	wild := g.do(fused.Equal, divisor, g.number(divisor, 0))
	for _, n := range append([]*node{divisor}, others...) {
		wild = g.do(fused.Max, wild, g.outside(n, g.number(n, 1/fused.Tame), g.number(n, fused.Tame)))
	}
	g.check(wild)
}

// code returns a float32 that saturates to the same byte as v. That takes no division if v is a quotient, or 255
// times one, as in scalar quantization.
func (g *graph) code(v row.Value) *node {
	code := g.program.Code
	in := &code[v]
	quotient := in
	first := &code[in.Args[0]]
	if in.Op == row.Mul && first.Op == row.Const && first.Bits == uint64(math.Float32bits(255)) {
		quotient = &code[in.Args[1]]
	}
	if g.form.Careful || quotient.Op != row.Div || g.value(quotient.Args[1]).spread == Full {
		return g.value(v)
	}
	x, divisor := g.value(quotient.Args[0]), g.value(quotient.Args[1])
	g.checkTame(divisor)
	x = g.divideBy(fused.DivCode, x, divisor)
	if quotient != in {
		return g.do(fused.Mul, x, g.number(x, 255))
	}
	return x
}

// isPositive returns the result of a Less that compares 0 with a float32 quotient, as packing the signs of
// standardized values does. For any other, it returns nil.
func (g *graph) isPositive(less *row.Instruction) *node {
	code := g.program.Code
	left, right := &code[less.Args[0]], &code[less.Args[1]]
	for left.Op == row.Convert {
		left = &code[left.Args[0]]
	}
	quotient := right
	if right.Op == row.Rare {
		quotient = &code[right.Args[2]]
	}
	zero := left.Op == row.Load && g.form.Zeros>>left.Operand&1 != 0
	if g.form.Careful || !zero || quotient.Op != row.Div || quotient.DType != shape.Float32 {
		return nil
	}
	x, divisor := g.value(quotient.Args[0]), g.value(quotient.Args[1])
	if divisor.spread == Full {
		return nil
	}
	if right.Op == row.Rare {
		g.check(g.value(right.Args[0]))
	}
	g.check(g.do(fused.LessEqual, divisor, g.number(x, 0)))

	// The quotient rounds to 0 unless x is more than the divisor times half the smallest float, of which x is
	// a whole multiple.
	half := g.do(fused.Mul, divisor, g.number(x, 0.5))
	nearest := g.do(fused.Round, half)
	floor := g.do(fused.Sub, nearest, g.do(fused.Less, half, nearest))
	return g.exceeds(x, g.do(fused.Mul, floor, g.number(x, math.SmallestNonzeroFloat32)))
}

// exceeds returns x > least, for a least that is tiny and not negative. If x is a value less a mean, in one or two
// parts, it compares the value itself with a threshold, which is worked out only as often as the mean changes.
func (g *graph) exceeds(x, least *node) *node {
	zero := g.number(x, 0)
	value, high := x.difference()
	if high == nil {
		return g.do(fused.Greater, x, least)
	}
	low := zero
	if first, mean := value.difference(); mean != nil {
		value, high, low = first, mean, high
	}
	if high.spread|low.spread|least.spread == Full {
		return g.do(fused.Greater, x, least)
	}

	// While low and least are small beside the gaps between the floats around high, every value above high passes,
	// and none below. So only high itself is in doubt.
	size, isZero := g.do(fused.Abs, high), g.do(fused.Equal, high, zero)
	movesHigh := g.do(fused.Greater, g.do(fused.Abs, g.do(fused.Sub, g.do(fused.Add, high, low), high)), zero)
	g.check(movesHigh)
	const underAGap = 0x1p-27 // times high is at most an eighth of either gap
	tooSmall := g.do(fused.Less, g.do(fused.Mul, size, g.number(x, underAGap)), least)
	g.check(g.do(fused.Greater, tooSmall, isZero)) // which is "and not": with no mean, least is the threshold

	below := g.do(fused.FMA, size, g.number(x, -0x1.000002p-24), high) // the float next below
	threshold := g.do(fused.Select, g.do(fused.Less, least, g.do(fused.Sub, zero, low)), below, high)
	threshold = g.do(fused.Select, isZero, least, threshold)
	// A NaN in low or in least must reach the threshold, so that nothing passes.
	nanOrZero := g.do(fused.Add, g.do(fused.Sub, low, low), g.do(fused.Sub, least, least))
	return g.do(fused.Greater, value, g.do(fused.Add, threshold, nanOrZero))
}

// difference returns the terms of a subtraction whose second does not vary over the full tile, or else nils.
func (n *node) difference() (first, second *node) {
	if n.origin != computed || n.op != fused.Sub {
		return nil, nil
	}
	first, second = n.args[0], n.args[1]
	if second.origin == spelled {
		second = second.args[0]
	}
	if second.spread == Full {
		return nil, nil
	}
	return first, second
}
