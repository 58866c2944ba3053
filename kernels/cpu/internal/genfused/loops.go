package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tadpole/tadpole/internal/row"
)

// loops are the lists that get a loop of their own, which takes about a third fewer instructions. Each begins with
// its start and leaves out its end. The number after an op has a bit for each operand that is single.
var loops = []string{
	"StartSum Load Square",                      // normalize
	"Start Load Mul:1 Store",                    // normalize and softmax
	"StartGreatest Load",                        // softmax
	"StartSum Load Sub:1 Exp Store",             // softmax
	"Start Load Add Store",                      // pool
	"Start Load Sub Div Store",                  // standardize
	"Start Load Sub Sub Div Store",              // standardize by a float64 fit
	"Start Load Sub:1 Div:1 Store",              // standardize planes
	"Start Pick3 Sub:1 DivTame:3 Store",         // standardize pixels
	"Start Load Greater BigBits",                // the signs of standardized values
	"Start Load Mul:1 Greater:1 BigBits",        // the signs of normalized values
	"Start Load Sub DivCode CentredBytes",       // quantize
	"Start Load Mul:1 Sub DivCode CentredBytes", // quantize normalized values
}

// A member is an op in a loop.
type member struct {
	name    string
	singles int
}

func (w *writer) writeLoops() {
	for i, list := range loops {
		var members []member
		key := "0"
		for word := range strings.FieldsSeq(list) {
			name, singles, _ := strings.Cut(word, ":")
			m := member{name: name}
			if singles != "" {
				m.singles = int(singles[0] - '0')
			}
			members, key = append(members, m), fmt.Sprintf("(%s*256+const_%s*4+%d)", key, name, m.singles)
		}
		offset := fmt.Sprintf("Set_loops+%d*loop__size", i)
		fmt.Fprintf(w.out, "\nDATA ·set%s+(%s+loop_key)(SB)/8, $%s", w.name, offset, key)
		w.text(strings.NewReplacer(" ", "", ":", "").Replace(list), offset+"+loop_start")
		w.loop(members)
	}
}

// rowStart returns the field of the sweep in which a loop keeps the start of the row in an op's operand 0 or 1.
func (w *writer) rowStart(which int) string {
	return fmt.Sprintf("Sweep_places+%d", 8*(2*w.place+which))
}

// loop takes a row row.Strands columns at a time.
func (w *writer) loop(members []member) {
	w.x, w.place = firstRegisters(w.accumulator), 0
	r := reductions[slices.IndexFunc(reductions, func(r reduction) bool { return "Start"+r.name == members[0].name })]
	w.read(column, sweep, "Sweep_First")
	w.offset(reach, end, -row.Strands)
	w.branch(column, "<=", reach, "long")
	w.jump("entry_unit")

	w.out.label("long")
	for w.place = 1; w.place < len(members); w.place++ {
		for which := range operandCount(members[w.place].name) {
			w.locate(p, w.field(which))
			w.write(sweep, w.rowStart(which), p)
		}
	}
	w.reset(r, w.strands(r, members))

	w.out.label("columns")
	w.serveQueues()
	for done := 0; done < row.Strands; done += w.elements() {
		for w.place = 1; w.place < len(members); w.place++ {
			m, ops := members[w.place], w.ops()
			w.singles = m.singles
			ops[slices.IndexFunc(ops, func(o op) bool { return o.name == m.name })].body()
		}
		if r.op != "" {
			w.accumulate(r, w.strands(r, members)[done/w.lanes():])
		}
		w.offset(column, column, w.elements())
	}
	w.branch(column, "<=", reach, "columns")
	w.branch(column, "<", end, "rest")
	if r.op != "" {
		w.finish(r, w.strands(r, members)) // for the end, whose place comes after the last op's
	}
	w.nextRow()

	w.out.label("rest")
	w.restOfRow(r, members)
}

// restOfRow takes the columns after a loop's last whole turn. It steps back for one more turn that ends with the row,
// if repeating some columns does no harm, and otherwise leaves them to the separate ops.
func (w *writer) restOfRow(r reduction, members []member) {
	stepBack := func() {
		w.offset(column, reach, 0)
		w.goTo("columns")
	}
	switch r.op {
	case "Max":
		stepBack()
		return
	case "": // only if the sweep allows it, and half of a turn is left
		w.branchIfZero(sweep, "Sweep_StepsBack", "separately")
		w.offset(t, column, row.Strands/2)
		w.branch(end, "<", t, "separately")
		stepBack()
		w.out.label("separately")
	default: // the separate ops find a sum's strands in memory
		if strands := w.strands(r, members); strands[0].kind == register {
			for i, to := range w.storedStrands(r) {
				if strands[i].kind == register {
					w.store(to, strands[i], false)
				}
			}
		}
	}
	w.findReach()
	w.nextStretch()
}

func operandCount(op string) int {
	switch op {
	case "Square", "Exp":
		return 0
	case "DivTame", "DivCode":
		return 2
	}
	return 1
}

// strands returns where a loop keeps them: in the last registers, as far as its ops leave room.
func (w *writer) strands(r reduction, members []member) []vector {
	strands := w.storedStrands(r)
	needsSpares := func(m member) bool { return m.name != "Load" && m.name != "Square" || m.singles != 0 }
	if slices.ContainsFunc(members[1:], needsSpares) {
		return strands
	}
	for i := range strands {
		if i < w.spare || r.op == "Max" { // whose strands may share, since their order does not show
			strands[i] = w.temp(i % w.spare)
		}
	}
	return strands
}
