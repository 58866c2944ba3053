package parity

import (
	"fmt"
	"math"
	"sync"

	"github.com/tadpole/tadpole"
)

// A value is any element of any dtype, exactly: hi is the nearest float64, and lo is the rest, which
// only an integer past 2^53 has.
type value struct{ hi, lo float64 }

func exactSum(a, b float64) value {
	hi := a + b
	part := hi - a
	return value{hi, (a - (hi - part)) + (b - part)}
}

func signed(v int64) value    { return exactSum(float64(v>>32)*0x1p32, float64(uint32(v))) }
func unsigned(v uint64) value { return exactSum(float64(v>>32)*0x1p32, float64(uint32(v))) }

func (v value) less(w value) bool { return v.hi < w.hi || v.hi == w.hi && v.lo < w.lo }

func (v value) holds(p tadpole.Predicate, w value) bool {
	switch p {
	case tadpole.LT:
		return v.less(w)
	case tadpole.LE:
		return v.less(w) || v == w
	case tadpole.GT:
		return w.less(v)
	case tadpole.GE:
		return w.less(v) || v == w
	case tadpole.EQ:
		return v == w
	default:
		return v != w
	}
}

func finite(f float64) bool { return f-f == 0 }

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

// decode returns the value of an element's bits.
func decode(d tadpole.DType, bits uint64) value {
	switch d {
	case tadpole.Bool:
		return value{hi: float64(bit(bits != 0))}
	case tadpole.Int8:
		return value{hi: float64(int8(bits))}
	case tadpole.Int16:
		return value{hi: float64(int16(bits))}
	case tadpole.Int32:
		return value{hi: float64(int32(bits))}
	case tadpole.Int64:
		return signed(int64(bits))
	case tadpole.Uint64:
		return unsigned(bits)
	case tadpole.Float16:
		return value{hi: float16s()[uint16(bits)]}
	case tadpole.BFloat16:
		return value{hi: float64(math.Float32frombits(uint32(bits) << 16))}
	case tadpole.Float32:
		return value{hi: float64(math.Float32frombits(uint32(bits)))}
	case tadpole.Float64:
		return value{hi: math.Float64frombits(bits)}
	default:
		return value{hi: float64(uint32(bits))}
	}
}

var float16s = sync.OnceValue(func() *[1 << 16]float64 {
	var table [1 << 16]float64
	for bits := range 1 << 15 {
		switch exponent, fraction := bits>>10, float64(bits&1023); {
		case exponent == 0:
			table[bits] = math.Ldexp(fraction, -24)
		case exponent < 31:
			table[bits] = math.Ldexp(1024+fraction, exponent-25)
		case fraction == 0:
			table[bits] = math.Inf(1)
		default:
			table[bits] = math.NaN()
		}
		table[bits|1<<15] = -table[bits]
	}
	return &table
})

// A format describes a float dtype.
type format struct {
	eps, smallestNormal, largest float64
}

var formats = [...]format{
	tadpole.Float16:  {0x1p-10, 0x1p-14, 65504},
	tadpole.BFloat16: {0x1p-7, 0x1p-126, 0x1.fep127},
	tadpole.Float32:  {0x1p-23, 0x1p-126, math.MaxFloat32},
	tadpole.Float64:  {0x1p-52, 0x1p-1022, math.MaxFloat64},
}

// spacing returns the distance between a format's numbers around v.
func (f *format) spacing(v float64) float64 {
	return max(math.Float64frombits(math.Float64bits(v)&(0x7ff<<52)), f.smallestNormal) * f.eps
}

// round returns the nearest number of a float dtype, ties to even.
func round(d tadpole.DType, v value) float64 {
	if d == tadpole.Float64 || !finite(v.hi) {
		return v.hi
	}
	f := &formats[d]
	spacing := f.spacing(v.hi)
	steps := v.hi / spacing
	if v.lo != 0 && steps-math.Floor(steps) == 0.5 { // it only looks like a tie
		steps += math.Copysign(0.25, v.lo)
	}
	rounded := math.RoundToEven(steps) * spacing
	if math.Abs(rounded) > f.largest {
		return math.Copysign(math.Inf(1), rounded)
	}
	return rounded
}

func mask(d tadpole.DType) uint64 { return math.MaxUint64 >> (64 - 8*d.Size()) }

// encode returns the bits of v converted to a dtype by Cast's rules.
func encode(d tadpole.DType, v value) uint64 {
	switch d {
	case tadpole.Bool:
		return bit(v.hi != 0)
	case tadpole.Float16:
		return float16Bits(round(d, v))
	case tadpole.BFloat16:
		return uint64(math.Float32bits(float32(round(d, v))) >> 16)
	case tadpole.Float32:
		return uint64(math.Float32bits(float32(round(d, v))))
	case tadpole.Float64:
		return math.Float64bits(v.hi)
	}
	lowest, highest := uint64(0), mask(d)
	if d.IsSigned() {
		lowest, highest = highest/2+1, highest/2
	}
	switch {
	case math.IsNaN(v.hi):
		return 0
	case v.less(decode(d, lowest)):
		return lowest
	case decode(d, highest).less(v):
		return highest
	}
	whole := math.Trunc(v.hi)
	upper := math.Floor(whole / 0x1p32)
	return (uint64(int64(upper))<<32 + uint64(int64(whole-upper*0x1p32)+int64(v.lo))) & mask(d)
}

// float16Bits returns the bits of a number that a float16 holds.
func float16Bits(v float64) uint64 {
	sign := bit(math.Signbit(v)) << 15
	if !finite(v) {
		return sign | 0x7c00 | bit(math.IsNaN(v))<<9
	}
	spacing := formats[tadpole.Float16].spacing(v)
	return sign | (uint64(math.Ilogb(spacing)+24)<<10 + uint64(math.Abs(v)/spacing))
}

// scalar returns an element's value as a plain number.
func scalar(d tadpole.DType, bits uint64) tadpole.Scalar {
	switch v := decode(d, bits); {
	case d.IsFloat():
		return tadpole.Float(v.hi)
	case d == tadpole.Uint64:
		return tadpole.Uint(bits)
	default:
		return tadpole.Int(int64(encode(tadpole.Int64, v)))
	}
}

func show(d tadpole.DType, bits uint64) string { return fmt.Sprintf("%v (%#x)", scalar(d, bits), bits) }

// An interval holds the answers that a tolerance allows. With NaN ends it holds only NaN.
type interval struct{ lo, hi float64 }

func exactly(v float64) interval { return interval{v, v} }

func around(v, tolerance float64) interval { return interval{v - tolerance, v + tolerance} }

// anything holds every answer, NaN too. It is for results of which nothing is promised.
var anything = interval{math.Inf(1), math.Inf(-1)}

// holds reports whether got is a number of the interval, rounded once to a float dtype.
func (i interval) holds(d tadpole.DType, got float64) bool {
	return i.lo <= got && got <= i.hi || i == anything || math.IsNaN(i.lo) && math.IsNaN(got) ||
		round(d, value{hi: i.lo}) <= got && got <= round(d, value{hi: i.hi})
}

func (i interval) String() string {
	if i.lo < i.hi {
		return fmt.Sprintf("from %v to %v", i.lo, i.hi)
	}
	return fmt.Sprint(i.lo)
}
