package device

import "fmt"

// A Predicate is a comparison of x with y. NaN makes all of them false but NE.
type Predicate uint8

// The six predicates. The zero value is GT.
const (
	GT Predicate = iota
	GE
	LT
	LE
	EQ
	NE
)

// String returns the predicate's lower-case name, such as "gt".
func (p Predicate) String() string {
	if p > NE {
		return fmt.Sprintf("predicate(%d)", uint8(p))
	}
	return [...]string{"gt", "ge", "lt", "le", "eq", "ne"}[p]
}

// Swapped returns the predicate that gives the same answers with x and y exchanged.
func (p Predicate) Swapped() Predicate { return [...]Predicate{LT, LE, GT, GE, EQ, NE}[p] }

// Holds reports whether the predicate is true of two values with the given order: negative, zero
// or positive as x is below, at or above y, and not ordered if either is NaN.
func (p Predicate) Holds(order int, ordered bool) bool {
	switch {
	case !ordered:
		return p == NE
	case order < 0:
		return p == LT || p == LE || p == NE
	case order > 0:
		return p == GT || p == GE || p == NE
	default:
		return p == LE || p == GE || p == EQ
	}
}

// A BitOrder says which bit of a byte holds the first of its eight elements.
type BitOrder uint8

// The two bit orders. The zero value is Big.
const (
	Big    BitOrder = iota // the top bit
	Little                 // the bottom bit
)

// String returns "big" or "little".
func (o BitOrder) String() string {
	if o > Little {
		return fmt.Sprintf("bitorder(%d)", uint8(o))
	}
	return [...]string{"big", "little"}[o]
}
