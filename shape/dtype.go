package shape

import (
	"fmt"
	"slices"
	"strings"
)

// A DType is the type of a tensor's elements. The zero DType means "unset".
type DType uint8

// The thirteen dtypes. Any non-zero byte in a Bool tensor is true.
const (
	Bool DType = iota + 1
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Float16
	BFloat16
	Float32
	Float64
)

var dtypeNames = []string{
	"unset", "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
	"float16", "bfloat16", "float32", "float64",
}

var dtypeSizes = [256]uint8{0, 1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8}

// DTypes lists every dtype.
func DTypes() []DType {
	all := make([]DType, 0, Float64)
	for d := Bool; d <= Float64; d++ {
		all = append(all, d)
	}
	return all
}

// ParseDType returns the dtype with NumPy's name, such as "float32".
func ParseDType(name string) (DType, error) {
	if i := slices.Index(dtypeNames, name); i > 0 {
		return DType(i), nil
	}
	return 0, fmt.Errorf("%w: %q is not one of %s", ErrDType, name, strings.Join(dtypeNames[1:], ", "))
}

// String returns NumPy's name for the dtype.
func (d DType) String() string {
	if d > Float64 {
		return fmt.Sprintf("dtype(%d)", uint8(d))
	}
	return dtypeNames[d]
}

// Size returns the bytes in one element, or 0 if d is not valid.
func (d DType) Size() int { return int(dtypeSizes[d]) }

// Valid reports whether d is one of the thirteen dtypes.
func (d DType) Valid() bool { return Bool <= d && d <= Float64 }

// IsFloat reports whether d is a floating-point dtype.
func (d DType) IsFloat() bool { return Float16 <= d && d <= Float64 }

// IsInteger reports whether d is a signed or unsigned integer dtype. Bool is not.
func (d DType) IsInteger() bool { return Int8 <= d && d <= Uint64 }

// IsSigned reports whether d is a signed integer dtype.
func (d DType) IsSigned() bool { return Int8 <= d && d <= Int64 }

// Holds reports whether every value of other is also a value of d.
func (d DType) Holds(other DType) bool {
	switch {
	case d == other || other == Bool:
		return true
	case d == Bool || other.IsFloat() && !d.IsFloat() || other.IsSigned() && d >= Uint8 && d <= Uint64:
		return false
	default:
		return d.Size() > other.Size()
	}
}

// Common returns the narrowest dtype that holds both a and b. There is none for a 64-bit integer
// against a float, nor for uint64 against a signed integer.
func Common(a, b DType) (DType, bool) {
	for _, d := range [...]DType{a, b, Int16, Int32, Float32, Int64, Float64} {
		if d.Holds(a) && d.Holds(b) {
			return d, true
		}
	}
	return 0, false
}
