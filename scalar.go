package tadpole

import (
	"fmt"
	"strconv"

	"github.com/tadpole/tadpole/internal/number"
)

// An Operand is a [*Tensor] or a [Scalar].
type Operand interface{ operand() }

func (*Tensor) operand() {}
func (Scalar) operand()  {}

// A Scalar is a plain number, held exactly as an int64, a uint64 or a float64. The zero Scalar is
// unset: an option then takes its default, and anything else takes 0.
//
// A Scalar is not a tensor of rank 0. It has no dtype of its own to impose, so Float(0.1) equals a
// float32 0.1, and Int(260) is above every uint8.
type Scalar struct{ n number.Number }

// Int returns v as a Scalar.
func Int(v int64) Scalar { return Scalar{number.Int(v)} }

// Uint returns v as a Scalar.
func Uint(v uint64) Scalar { return Scalar{number.Uint(v)} }

// Float returns v as a Scalar.
func Float(v float64) Scalar { return Scalar{number.Float(v)} }

// ParseScalar reads a decimal number, "nan" or "inf". A whole number that fits in 64 bits stays exact.
func ParseScalar(text string) (Scalar, error) {
	if v, err := strconv.ParseInt(text, 10, 64); err == nil && (v != 0 || text[0] != '-') {
		return Int(v), nil
	}
	if v, err := strconv.ParseUint(text, 10, 64); err == nil {
		return Uint(v), nil
	}
	v, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return Scalar{}, fmt.Errorf("%w: %q is not a number that a float64 can hold", ErrValue, text)
	}
	return Float(v), nil
}

// Float64 returns the nearest float64.
func (s Scalar) Float64() float64 { return s.or(0).Float64() }

// String formats the number so that [ParseScalar] reads it back.
func (s Scalar) String() string { return s.or(0).String() }

func (s Scalar) or(fallback int64) number.Number {
	if s.n.DType == 0 {
		return number.Int(fallback)
	}
	return s.n
}

// An Axis is an option that names an axis, made by [At]. The zero Axis means the option's default.
type Axis struct {
	index int
	set   bool
}

// At returns the axis with the given index. A negative index counts from the end.
func At(index int) Axis { return Axis{index, true} }

// Or returns the axis's index, or fallback if it is unset.
func (a Axis) Or(fallback int) int {
	if !a.set {
		return fallback
	}
	return a.index
}

// splitOperand returns a checked tensor, or nil and a number. A nil Operand is the number 0.
func splitOperand(name string, o Operand) (*Tensor, number.Number, error) {
	switch o := o.(type) {
	case nil:
		return nil, number.Int(0), nil
	case Scalar:
		return nil, o.or(0), nil
	case *Tensor:
		return o, number.Number{}, o.check(name)
	default:
		return nil, number.Number{}, fmt.Errorf("%s: %w: it must be a *Tensor or a Scalar", name, ErrValue)
	}
}
