// Package number holds single values of any dtype exactly, and converts and orders them without
// loss. It imports only shape.
package number

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"

	"github.com/tadpole/tadpole/shape"
)

// A Number is one element: its dtype, and its bits in the low bytes.
type Number struct {
	DType shape.DType
	Bits  uint64
}

// Int returns v as an int64 Number.
func Int(v int64) Number { return Number{shape.Int64, uint64(v)} }

// Uint returns v as a uint64 Number.
func Uint(v uint64) Number { return Number{shape.Uint64, v} }

// Float returns v as a float64 Number.
func Float(v float64) Number { return Number{shape.Float64, math.Float64bits(v)} }

// Load reads element i of data.
func Load(d shape.DType, data []byte, i int) Number {
	switch d.Size() {
	case 1:
		return Number{d, uint64(data[i])}
	case 2:
		return Number{d, uint64(binary.NativeEndian.Uint16(data[2*i:]))}
	case 4:
		return Number{d, uint64(binary.NativeEndian.Uint32(data[4*i:]))}
	default:
		return Number{d, binary.NativeEndian.Uint64(data[8*i:])}
	}
}

// Store writes n as element i of data.
func (n Number) Store(data []byte, i int) {
	switch n.DType.Size() {
	case 1:
		data[i] = uint8(n.Bits)
	case 2:
		binary.NativeEndian.PutUint16(data[2*i:], uint16(n.Bits))
	case 4:
		binary.NativeEndian.PutUint32(data[4*i:], uint32(n.Bits))
	default:
		binary.NativeEndian.PutUint64(data[8*i:], n.Bits)
	}
}

// integer splits a bool or an integer into its sign and magnitude.
func (n Number) integer() (negative bool, magnitude uint64) {
	if n.DType == shape.Bool {
		return false, min(n.Bits, 1)
	}
	unused := 64 - 8*n.DType.Size()
	if v := int64(n.Bits<<unused) >> unused; v < 0 && n.DType.IsSigned() {
		return true, -uint64(v)
	}
	return false, n.Bits
}

// Float64 returns the nearest float64.
func (n Number) Float64() float64 {
	switch n.DType {
	case shape.Float64:
		return math.Float64frombits(n.Bits)
	case shape.Float32:
		return float64(math.Float32frombits(uint32(n.Bits)))
	case shape.Float16:
		return float64(Float16To32(uint16(n.Bits)))
	case shape.BFloat16:
		return float64(BFloat16To32(uint16(n.Bits)))
	}
	negative, magnitude := n.integer()
	if negative {
		return -float64(magnitude)
	}
	return float64(magnitude)
}

// roundedToOdd is Float64, but an integer that does not fit keeps a set last bit, so that rounding
// again to a narrower float gives what one rounding would.
func (n Number) roundedToOdd() float64 {
	if n.DType.IsFloat() {
		return n.Float64()
	}
	negative, magnitude := n.integer()
	if extra := bits.Len64(magnitude) - 53; extra > 0 && magnitude<<(64-extra) != 0 {
		magnitude = (magnitude>>extra | 1) << extra
	}
	if negative {
		return -float64(magnitude)
	}
	return float64(magnitude)
}

// Cast converts n as the Cast operation does: floats round to nearest even, integers truncate and
// saturate, and NaN becomes the integer 0.
func (n Number) Cast(to shape.DType) Number {
	switch to {
	case shape.Float64:
		return Float(n.Float64())
	case shape.Float32:
		return Number{to, uint64(math.Float32bits(float32(n.roundedToOdd())))}
	case shape.Float16:
		return Number{to, uint64(ToFloat16(n.roundedToOdd()))}
	case shape.BFloat16:
		return Number{to, uint64(ToBFloat16(n.roundedToOdd()))}
	case shape.Bool:
		if n.Float64() != 0 {
			return Number{to, 1}
		}
		return Number{to, 0}
	}
	negative, magnitude := n.truncated()
	lowest, highest := Limits(to)
	if negative {
		_, limit := lowest.integer()
		return Number{to, -min(magnitude, limit) & mask(to)}
	}
	return Number{to, min(magnitude, highest.Bits)}
}

// truncated returns the sign and the whole part of n, saturated; NaN gives 0.
func (n Number) truncated() (negative bool, magnitude uint64) {
	if !n.DType.IsFloat() {
		return n.integer()
	}
	switch f := n.Float64(); {
	case f != f:
		return false, 0
	case math.Abs(f) >= 0x1p64:
		return f < 0, math.MaxUint64
	default:
		return f < 0, uint64(math.Abs(f))
	}
}

func mask(d shape.DType) uint64 { return math.MaxUint64 >> (64 - 8*d.Size()) }

// Limits returns the lowest and the highest value of an integer dtype or of bool.
func Limits(d shape.DType) (lowest, highest Number) {
	switch {
	case d == shape.Bool:
		return Number{d, 0}, Number{d, 1}
	case d.IsSigned():
		return Number{d, mask(d)/2 + 1}, Number{d, mask(d) / 2}
	default:
		return Number{d, 0}, Number{d, mask(d)}
	}
}

// Order compares a with b by exact value, as [cmp.Compare] does. It reports false if either is NaN.
func Order(a, b Number) (order int, ordered bool) {
	fa, fb := a.Float64(), b.Float64()
	switch {
	case fa != fa || fb != fb:
		return 0, false
	case fa != fb || math.Abs(fa) < 0x1p53 || a.DType.IsFloat() && b.DType.IsFloat():
		return cmp.Compare(fa, fb), true // rounding is monotonic
	case a.DType.IsFloat() && fa == 0x1p64:
		return 1, true
	case b.DType.IsFloat() && fb == 0x1p64:
		return -1, true
	}
	negative, ma := a.truncated()
	_, mb := b.truncated()
	if negative {
		return cmp.Compare(mb, ma), true
	}
	return cmp.Compare(ma, mb), true
}

// Toward returns the nearest value of a dtype at or above n (direction +1), or at or below it (-1).
// It reports false if there is none, or if n is NaN.
func (n Number) Toward(to shape.DType, direction int) (Number, bool) {
	near := n.Cast(to)
	if to == shape.Bool { // a cast makes a negative number true
		near.Bits = min(n.Cast(shape.Uint8).Bits, 1)
	}
	order, ordered := Order(near, n)
	if !ordered || order != -direction {
		return near, ordered
	}
	step := uint64(direction)
	if to.IsFloat() {
		// Floats of one sign are ordered as their bits are. A value that rounded to zero kept
		// its sign, so the step never crosses zero.
		if near.Bits > mask(to)/2 {
			step = -step
		}
		return Number{to, near.Bits + step}, true
	}
	lowest, highest := Limits(to)
	if direction > 0 && near == highest || direction < 0 && near == lowest {
		return near, false
	}
	return Number{to, (near.Bits + step) & mask(to)}, true
}

// String formats n in the shortest form that reads back as the same value.
func (n Number) String() string {
	if n.DType.IsFloat() {
		return strconv.FormatFloat(n.Float64(), 'g', -1, max(32, 8*n.DType.Size()))
	}
	negative, magnitude := n.integer()
	if negative {
		return "-" + strconv.FormatUint(magnitude, 10)
	}
	return strconv.FormatUint(magnitude, 10)
}
