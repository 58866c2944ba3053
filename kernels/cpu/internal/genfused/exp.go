package main

import (
	"slices"

	"github.com/tadpole/tadpole/internal/row/exp"
)

// A term is a value in the exponential: its argument, a constant, or an op on other terms.
type term struct {
	op    string
	args  []*term
	value float64 // of a constant
	uses  int
	place int // which of a vector's three registers holds it
}

// A formula is an exp.Arithmetic that lists the ops.
type formula struct{ terms []*term }

func (f *formula) do(op string, args ...*term) *term {
	for _, arg := range args {
		arg.uses++
	}
	f.terms = append(f.terms, &term{op: op, args: args})
	return f.terms[len(f.terms)-1]
}

func (f *formula) Const(value float64) *term { return &term{op: "Const", value: value} }
func (f *formula) Max(a, b *term) *term      { return f.do("Max", a, b) }
func (f *formula) Sub(a, b *term) *term      { return f.do("Sub", a, b) }
func (f *formula) Mul(a, b *term) *term      { return f.do("Mul", a, b) }
func (f *formula) FMA(a, b, c *term) *term   { return f.do("FMA", a, b, c) }
func (f *formula) ToExponent(a *term) *term  { return f.do("ToExponent", a) }

// place gives each term one of three registers. The first is the accumulator's, in which the argument comes
// and the result goes.
func (f *formula) place() {
	taken := []bool{true, false, false}
	for i, next := range f.terms {
		next.place = slices.Index(taken, false)
		for k, arg := range next.args {
			arg.uses--
			if arg.uses > 0 || arg.op == "Const" {
				continue
			}
			taken[arg.place] = false
			if k != 1 { // overwriting the second argument would often take a copy
				next.place = arg.place
			}
		}
		if i == len(f.terms)-1 {
			next.place = 0
		}
		taken[next.place] = true
	}
}

// exponential takes as many vectors at a time as there are registers for, since each op waits for the last.
func (w *writer) exponential() {
	var f formula
	exp.Of(&f, map[int]exp.Format{4: exp.Float32, 8: exp.Float64}[w.width], &term{})
	f.place()
	for batch := range slices.Chunk(w.x, w.spare/2-1) {
		for _, next := range f.terms {
			numbers := w.constantsOf(next)
			for i, x := range batch {
				w.term(next, []vector{x, w.temp(2 * i), w.temp(2*i + 1)}, numbers)
			}
		}
	}
}

// constantsOf returns those among a term's arguments, in order. It may load them into the last two spare registers:
// reading a whole vector for each op would take longer than the arithmetic.
func (w *writer) constantsOf(next *term) (numbers []vector) {
	for _, arg := range next.args {
		if arg.op == "Const" {
			numbers = append(numbers, w.held(w.spare-2+len(numbers), w.number(arg.value)))
		}
	}
	return numbers
}

func (w *writer) term(next *term, places, numbers []vector) {
	var args []vector
	for _, arg := range next.args {
		if arg.op == "Const" {
			args, numbers = append(args, numbers[0]), numbers[1:]
		} else {
			args = append(args, places[arg.place])
		}
	}
	switch dst := places[next.place]; len(args) {
	case 1:
		w.unary(next.op, dst, args[0])
	case 2:
		w.binary(next.op, dst, args[0], args[1])
	default:
		w.fma(dst, args[0], args[1], args[2])
	}
}
