package tadpole

import (
	"strconv"

	"github.com/tadpole/tadpole/internal/number"
	"github.com/tadpole/tadpole/shape"
)

// A DType is the type of a tensor's elements. The zero DType means "unset".
type DType = shape.DType

// The thirteen dtypes, named as in NumPy. Any non-zero byte in a Bool tensor is true.
const (
	Bool     = shape.Bool
	Int8     = shape.Int8
	Int16    = shape.Int16
	Int32    = shape.Int32
	Int64    = shape.Int64
	Uint8    = shape.Uint8
	Uint16   = shape.Uint16
	Uint32   = shape.Uint32
	Uint64   = shape.Uint64
	Float16  = shape.Float16
	BFloat16 = shape.BFloat16
	Float32  = shape.Float32
	Float64  = shape.Float64
)

// ParseDType returns the dtype with NumPy's name, such as "float32".
func ParseDType(name string) (DType, error) { return shape.ParseDType(name) }

// Element lists the Go types of a tensor's elements. An int is an [Int64] on 64-bit systems.
type Element interface {
	bool | int | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | F16 | BF16 | float32 | float64
}

// DTypeOf returns the dtype whose elements are T.
func DTypeOf[T Element]() DType {
	switch any((*T)(nil)).(type) {
	case *bool:
		return Bool
	case *int8:
		return Int8
	case *int16:
		return Int16
	case *int32:
		return Int32
	case *int64:
		return Int64
	case *int:
		return Int32 + strconv.IntSize/64
	case *uint8:
		return Uint8
	case *uint16:
		return Uint16
	case *uint32:
		return Uint32
	case *uint64:
		return Uint64
	case *F16:
		return Float16
	case *BF16:
		return BFloat16
	case *float32:
		return Float32
	default:
		return Float64
	}
}

// F16 holds the bits of a [Float16] element.
type F16 uint16

// ToF16 rounds f to the nearest float16, ties to even.
func ToF16(f float64) F16 { return F16(number.ToFloat16(f)) }

// Float32 returns the value, exactly.
func (h F16) Float32() float32 { return number.Float16To32(uint16(h)) }

// String formats the value, not the bits.
func (h F16) String() string { return number.Number{DType: Float16, Bits: uint64(h)}.String() }

// BF16 holds the bits of a [BFloat16] element.
type BF16 uint16

// ToBF16 rounds f to the nearest bfloat16, ties to even.
func ToBF16(f float64) BF16 { return BF16(number.ToBFloat16(f)) }

// Float32 returns the value, exactly.
func (h BF16) Float32() float32 { return number.BFloat16To32(uint16(h)) }

// String formats the value, not the bits.
func (h BF16) String() string { return number.Number{DType: BFloat16, Bits: uint64(h)}.String() }
