package main

import (
	"fmt"
	"math"
	"slices"
)

// A writer writes the ops for one instruction set and dtype.
type writer struct {
	isa
	registers
	out   *file
	width int

	// Each op is written twice: for the whole accumulator, and for one unit.
	size    string   // "whole" or "unit", as fused.entry has them
	x       []vector // the accumulator
	singles int      // a bit for each operand that is single
	place   int      // of the op in the loop that is being written, or 0 if it stands alone
	labels  int
}

// An op is written once for each way in which its operands may be single.
type op struct {
	name    string
	singles []int
	body    func()
}

var neverSingle, eitherWay, anyOfTwo = []int{0}, []int{0, 1}, []int{0, 1, 2, 3}

// ops returns all but the starts and the ends, in the order of package fused.
func (w *writer) ops() []op {
	ops := []op{{"Load", eitherWay, func() { w.each(w.load) }}}
	for _, name := range []string{"Add", "Sub", "Mul", "Div", "Min", "Max"} {
		ops = append(ops, op{name, eitherWay, func() { w.each(func(x, a vector) { w.binary(name, x, x, a) }) }})
	}
	ops = append(ops, op{"Peak", neverSingle, w.peak})
	for _, name := range []string{"Less", "Greater", "LessEqual", "Equal", "NotEqual"} {
		ops = append(ops, op{name, eitherWay, func() { w.compare(name) }})
	}
	ops = append(ops,
		op{"FMA", anyOfTwo, func() { w.eachOfTwo(func(x, a, b vector) { w.fma(x, x, a, b) }) }},
		op{"Select", anyOfTwo, w.choose},
		op{"Square", neverSingle, w.square},
		op{"Abs", neverSingle, w.abs},
		op{"Sqrt", neverSingle, func() { w.eachAlone("Sqrt") }},
		op{"Round", neverSingle, func() { w.eachAlone("Round") }},
		op{"Exp", neverSingle, w.exponential},
		op{"Store", neverSingle, w.storeFloats},
	)
	if w.width == 8 {
		return ops
	}
	ops = append(ops, op{"DivTame", []int{3}, w.divideTame}, op{"DivCode", []int{0, 3}, w.divideCode})
	for _, prefix := range []string{"", "Centred"} {
		centred := prefix != ""
		ops = append(ops,
			op{prefix + "Bytes", neverSingle, func() { w.storeBytes(centred) }},
			op{prefix + "BigBits", neverSingle, func() { w.storeBits(centred, false) }},
			op{prefix + "LittleBits", neverSingle, func() { w.storeBits(centred, true) }},
		)
	}
	for stride := 1; stride <= 5; stride++ {
		ops = append(ops, op{fmt.Sprint("Pick", stride), neverSingle, func() { w.loadBytes(stride) }})
	}
	return ops
}

func (w *writer) writeOps() {
	w.startsAndEnds()
	for _, op := range w.ops() {
		for _, singles := range op.singles {
			w.form(op.name, singles, func() {
				op.body()
				w.next()
			})
		}
	}
}

func (w *writer) form(name string, singles int, body func()) {
	for i, size := range []string{"whole", "unit"} {
		w.size, w.singles, w.x = size, singles, firstRegisters([]int{w.accumulator, unit / w.lanes()}[i])
		w.text(fmt.Sprintf("%s%s%d_float%d", size, name, singles, 8*w.width),
			fmt.Sprintf("(%d*const_ops+const_%s)*64+%d", w.width/8, name, 16*singles+8*i))
		body()
	}
}

// text starts a function, and puts its address at an offset in the set.
func (w *writer) text(name, offset string) {
	symbol := fmt.Sprintf("%s_%s<>(SB)", name, w.name)
	fmt.Fprintf(w.out, "\nDATA ·set%s+(%s)(SB)/8, $%s\n", w.name, offset, symbol)
	fmt.Fprintf(w.out, "TEXT %s, NOSPLIT|NOFRAME, $0-0\n", symbol)
	w.labels = 0
}

// newLabel returns one that the current function does not have yet.
func (w *writer) newLabel(name string) string {
	w.labels++
	return fmt.Sprint(name, w.labels)
}

func firstRegisters(n int) (vectors []vector) {
	for i := range n {
		vectors = append(vectors, reg(i))
	}
	return vectors
}

func (w *writer) next() {
	w.offset(current, current, "Instruction__size")
	w.jump("entry_" + w.size)
}

func (w *writer) lanes() int    { return w.bytes / w.width }
func (w *writer) elements() int { return len(w.x) * w.lanes() }

func (w *writer) temp(i int) vector { return reg(w.accumulator + i) }

// held loads a vector into spare register i.
func (w *writer) held(i int, v vector) vector {
	w.load(w.temp(i), v)
	return w.temp(i)
}

// typed returns a float32 or a float64.
func (w *writer) typed(value float64) any {
	if w.width == 4 {
		return float32(value)
	}
	return value
}

func (w *writer) number(value float64) vector { return w.out.constant(w.typed(value)) }

// field returns where the op's instruction names its operand 0 or 1.
func (w *writer) field(which int) string {
	return fmt.Sprintf("Instruction_%c+%d*Instruction__size", "ab"[which], w.place)
}

// address sets dst to the place of the current row and column in operand 0 or 1.
func (w *writer) address(dst word, which, bitsPerElement int) {
	if w.place == 0 {
		w.locate(dst, w.field(which))
	} else {
		w.read(dst, sweep, w.rowStart(which))
	}
	w.addColumn(dst, bitsPerElement)
}

// operand returns operand 0 or 1, with a vector for each of the accumulator's. It may use that spare register.
func (w *writer) operand(which int) (vectors []vector) {
	address := []word{p, q}[which]
	if w.singles>>which&1 == 1 {
		w.address(address, which, 0)
		w.splat(w.temp(which), address)
		return slices.Repeat([]vector{w.temp(which)}, len(w.x))
	}
	w.address(address, which, 8*w.width)
	for i := range w.x {
		vectors = append(vectors, at(address, i*w.bytes))
	}
	return vectors
}

func (w *writer) each(do func(x, a vector)) {
	for i, a := range w.operand(0) {
		do(w.x[i], a)
	}
}

func (w *writer) eachOfTwo(do func(x, a, b vector)) {
	a, b := w.operand(0), w.operand(1)
	for i, x := range w.x {
		do(x, a[i], b[i])
	}
}

func (w *writer) eachAlone(op string) {
	for _, x := range w.x {
		w.unary(op, x, x)
	}
}

func (w *writer) peak() {
	w.each(func(x, a vector) {
		w.binary("Max", w.temp(0), x, a)
		w.where("NotEqual", x, x, x, x, w.temp(0))
	})
}

func (w *writer) compare(relation string) {
	one := w.held(2, w.number(1))
	w.each(func(x, a vector) { w.where(relation, x, x, a, one, vector{}) })
}

func (w *writer) choose() {
	no := w.held(2, w.number(0))
	w.eachOfTwo(func(x, a, b vector) { w.where("Equal", x, x, no, b, a) })
}

func (w *writer) square() {
	for _, x := range w.x {
		w.binary("Mul", x, x, x)
	}
}

func (w *writer) abs() {
	magnitude := map[int]any{4: int32(math.MaxInt32), 8: int64(math.MaxInt64)}[w.width]
	mask := w.held(0, w.out.constant(magnitude))
	for _, x := range w.x {
		w.binary("And", x, x, mask)
	}
}

// divideTame corrects the product with the reciprocal by its exact remainder. That rounds as the division
// does (Markstein), so long as nothing overflows or underflows.
func (w *writer) divideTame() {
	quotient := w.temp(2)
	w.eachOfTwo(func(x, reciprocal, negated vector) {
		w.binary("Mul", quotient, x, reciprocal)
		w.fma(x, quotient, negated, x)
		w.fma(x, x, reciprocal, quotient)
	})
}

// divideCode is divideTame for any dividend. The limit keeps an infinite product from ending as NaN.
func (w *writer) divideCode() {
	quotient, limit := w.temp(2), w.held(3, w.number(256))
	w.eachOfTwo(func(x, reciprocal, negated vector) {
		reciprocal = w.held(0, reciprocal)
		w.binary("Mul", quotient, x, reciprocal)
		w.binary("Min", quotient, quotient, limit)
		w.fma(x, quotient, negated, x)
		w.fma(x, x, reciprocal, quotient)
	})
}

// storeEitherWay locates operand 0, and writes the stores once for each kind that its view may ask for.
func (w *writer) storeEitherWay(bitsPerElement int, stores func(stream bool)) {
	w.address(p, 0, bitsPerElement)
	if !w.streams {
		stores(false)
		return
	}
	plain, stored := w.newLabel("plain"), w.newLabel("stored")
	w.read(t, current, w.field(0))
	w.add(t, views, 1)
	w.branchIfZero(t, "View_Stream", plain)
	stores(true)
	w.goTo(stored)
	w.out.label(plain)
	stores(false)
	w.out.label(stored)
}

func (w *writer) storeFloats() {
	w.storeEitherWay(8*w.width, func(stream bool) {
		for i, x := range w.x {
			w.store(at(p, i*w.bytes), x, stream)
		}
	})
}

func (w *writer) storeBytes(centred bool) {
	w.storeEitherWay(8, func(stream bool) { w.toBytes(at(p, 0), w.x, centred, stream) })
}

func (w *writer) storeBits(centred, little bool) {
	w.address(p, 0, 1)
	w.toBits(at(p, 0), w.x, centred, little)
}

func (w *writer) loadBytes(stride int) {
	w.address(p, 0, 8*stride)
	for i, x := range w.x {
		w.pick(x, at(p, i*w.lanes()*stride), stride)
	}
}
