package recipe

import (
	"slices"

	"github.com/tadpole/tadpole/internal/number"
	"github.com/tadpole/tadpole/internal/row"
	"github.com/tadpole/tadpole/kernels/cpu/internal/fused"
	"github.com/tadpole/tadpole/shape"
)

// A node is a value as the CPU computes it. A program's bool is a float that is 1 or +0, unless it came
// from memory or from a cast: it is then a byte.
type node struct {
	definition
	needs Operands
	uses  int

	slot     int  // or noSlot
	prepared bool // all that its sweep takes from other stages is done
	done     bool // its slot holds it
}

const noSlot = -1

// A definition is what makes two nodes the same.
type definition struct {
	origin origin
	op     fused.Op // of the last three origins
	dtype  shape.DType
	spread Spread
	args   [3]*node

	from *row.Instruction // a Load or a Pool
	pick int              // the stride at which a load is picked from
	bits uint64           // of a constant
}

type origin uint8

const (
	loaded origin = iota
	constant
	pooled
	converted
	spelled
	computed // by an op that leaves it in the accumulator
	narrowed // by a store of bytes or bits
	reduced
)

func (n *node) arguments() []*node {
	if i := slices.Index(n.args[:], nil); i >= 0 {
		return n.args[:i]
	}
	return n.args[:]
}

// A graph is the nodes that a program's stores need.
type graph struct {
	program *row.Program
	form    Form
	nodes   map[definition]*node
	values  []*node

	checks  []*node // the conditions that are taken to be false
	outputs []output
}

type output struct {
	store *row.Instruction
	value *node
}

func newGraph(p *row.Program, form Form) *graph {
	g := &graph{program: p, form: form, nodes: map[definition]*node{}, values: make([]*node, len(p.Code))}
	for v := range p.Code {
		if in := &p.Code[v]; in.Op.Stores() {
			value := g.stored(in)
			value.uses++
			g.outputs = append(g.outputs, output{in, value})
		}
	}
	return g
}

func (g *graph) node(d definition) *node {
	if n := g.nodes[d]; n != nil {
		return n
	}
	n := &node{definition: d, slot: noSlot}
	for _, arg := range n.arguments() {
		n.needs |= arg.needs
		arg.uses++
	}
	if d.from != nil {
		n.needs = 1 << d.from.Operand
	}
	if d.origin == pooled && d.from.Mask != row.NoMask {
		n.needs |= 1 << d.from.Mask
	}
	g.nodes[d] = n
	return n
}

// apply returns a node that a sweep computes. It spreads as far as its arguments, and at least as d says.
func (g *graph) apply(d definition, args ...*node) *node {
	for _, arg := range args {
		d.spread |= arg.spread
	}
	for i, arg := range args {
		if g.form.Flat && d.spread == Full && arg.spread != Full && arg.spread != 0 {
			arg = g.node(definition{origin: spelled, dtype: arg.dtype, spread: Full, args: [3]*node{arg}})
		}
		d.args[i] = arg
	}
	return g.node(d)
}

func (g *graph) do(op fused.Op, args ...*node) *node {
	return g.apply(definition{origin: computed, op: op, dtype: args[0].dtype}, args...)
}

func (g *graph) number(like *node, value float64) *node {
	return g.node(definition{origin: constant, dtype: like.dtype, bits: number.Float(value).Cast(like.dtype).Bits})
}

var sameOps = map[row.Opcode]fused.Op{
	row.Abs: fused.Abs, row.Sqrt: fused.Sqrt, row.Round: fused.Round, row.Exp: fused.Exp,
	row.Add: fused.Add, row.Sub: fused.Sub, row.Mul: fused.Mul, row.Div: fused.Div, row.FMA: fused.FMA,
	row.Min: fused.Min, row.Max: fused.Max,
	row.Less: fused.Less, row.LessEqual: fused.LessEqual, row.Equal: fused.Equal, row.NotEqual: fused.NotEqual,
}

func (g *graph) value(v row.Value) *node {
	if g.values[v] == nil {
		g.values[v] = g.translate(&g.program.Code[v])
	}
	return g.values[v]
}

func (g *graph) translate(in *row.Instruction) *node {
	a, b, c := in.Args[0], in.Args[1], in.Args[2]
	switch in.Op {
	case row.Load:
		return g.node(definition{origin: loaded, dtype: in.DType, spread: g.form.Spreads[in.Operand], from: in})
	case row.Const:
		return g.node(definition{origin: constant, dtype: in.DType, bits: in.Bits})
	case row.Pool:
		return g.node(definition{origin: pooled, dtype: in.DType, spread: Full, from: in})
	case row.Convert:
		if in.DType == shape.Uint8 && g.program.Code[a].DType == shape.Float32 {
			return g.convert(g.code(a), in.DType)
		}
		if x := g.value(a); in.DType == shape.Bool && x.dtype == shape.Float32 {
			return g.do(fused.NotEqual, x, g.number(x, 0))
		}
		return g.convert(g.value(a), in.DType)
	case row.Centre:
		cast := &g.program.Code[a]
		if cast.Op == row.Convert && g.program.Code[cast.Args[0]].DType == shape.Float32 {
			return g.narrow(fused.CentredBytes, shape.Int8, g.code(cast.Args[0]))
		}
		return g.narrow(fused.CentredBytes, shape.Int8, g.value(a))
	case row.Less:
		if positive := g.isPositive(in); positive != nil {
			return positive
		}
	case row.Outside:
		return g.outside(g.value(a), g.value(b), g.value(c))
	case row.Or:
		dtype := max(g.value(a).dtype, g.value(b).dtype, shape.Float32)
		return g.do(fused.Max, g.convert(g.value(a), dtype), g.convert(g.value(b), dtype))
	case row.Select, row.Rare:
		if in.Op == row.Rare && !g.form.Careful {
			g.check(g.value(a))
			return g.value(c)
		}
		return g.do(fused.Select, g.convert(g.value(a), in.DType), g.value(b), g.value(c))
	case row.Sum:
		return g.reduce(fused.EndSum, g.value(a))
	case row.Greatest:
		return g.reduce(fused.EndGreatest, g.value(a))
	}
	var args []*node
	for _, v := range in.Uses() {
		args = append(args, g.value(v))
	}
	switch {
	case in.Op == row.Mul && args[0] == args[1]:
		return g.do(fused.Square, args[0])
	case in.Op == row.Div && g.tame(args[0], args[1]):
		return g.divideBy(fused.DivTame, args[0], args[1])
	}
	return g.do(sameOps[in.Op], args...)
}

func (g *graph) check(condition *node) {
	condition.uses++
	g.checks = append(g.checks, condition)
}

func (g *graph) outside(x, least, most *node) *node {
	size := g.do(fused.Abs, x)
	if least.bits == 0 {
		return g.do(fused.Greater, size, most)
	}
	small := g.do(fused.Mul, g.do(fused.Less, size, least), g.do(fused.NotEqual, x, g.number(x, 0)))
	return g.do(fused.Max, small, g.do(fused.Greater, size, most))
}

func (g *graph) convert(x *node, to shape.DType) *node {
	switch {
	case x.dtype == to:
		return x
	case x.dtype == shape.Float32 && to == shape.Uint8:
		return g.narrow(fused.Bytes, to, x)
	case x.dtype == shape.Uint8 && to == shape.Float32 && x.spread&Across != 0:
		op := fused.Pick1
		if x.origin == loaded && g.form.Picks[x.from.Operand] > 1 {
			spaced := x.definition
			spaced.pick = int(g.form.Picks[x.from.Operand])
			op, x = op+fused.Op(spaced.pick-1), g.node(spaced)
		}
		return g.apply(definition{origin: computed, op: op, dtype: to}, x)
	}
	return g.node(definition{origin: converted, dtype: to, spread: x.spread, args: [3]*node{x}})
}

func (g *graph) narrow(op fused.Op, to shape.DType, x *node) *node {
	d := definition{origin: narrowed, op: op, dtype: to}
	if packs(op) {
		d.spread = Across
	}
	return g.apply(d, g.convert(x, shape.Float32))
}

func packs(op fused.Op) bool { return op != fused.Bytes && op != fused.CentredBytes }

func (g *graph) reduce(op fused.Op, x *node) *node {
	return g.node(definition{origin: reduced, op: op, dtype: x.dtype, spread: x.spread & Down, args: [3]*node{x}})
}

// stored returns the bytes that a store writes.
func (g *graph) stored(in *row.Instruction) *node {
	x := g.value(in.Args[0])
	switch {
	case in.Op == row.StoreBits:
		op := fused.BigBits
		if in.Little {
			op = fused.LittleBits
		}
		if in.DType == shape.Int8 {
			op += fused.CentredBytes - fused.Bytes
		}
		return g.narrow(op, in.DType, x)
	case in.DType == shape.Bool && x.origin != converted:
		return g.convert(x, shape.Uint8)
	}
	return x
}
