package number

import (
	"math"
	"testing"
)

var halves = []struct {
	name           string
	fraction, bias int
	widen          func(uint16) float32
	narrow         func(float64) uint16
}{
	{"float16", 10, 15, Float16To32, ToFloat16},
	{"bfloat16", 7, 127, BFloat16To32, ToBFloat16},
}

// magnitude is IEEE 754's formula. For infinity's bits it gives the next power of two.
func magnitude(bits uint16, fraction, bias int) float64 {
	exponent, significand := int(bits)>>fraction, int(bits)&(1<<fraction-1)
	if exponent > 0 {
		significand += 1 << fraction
	}
	return math.Ldexp(float64(significand), max(exponent, 1)-bias-fraction)
}

func TestEveryHalfWidens(t *testing.T) {
	for _, h := range halves {
		infinity := uint16(2*h.bias+1) << h.fraction
		for i := range 1 << 16 {
			bits := uint16(i)
			got, want := float64(h.widen(bits)), magnitude(bits&0x7fff, h.fraction, h.bias)
			if bits&0x7fff > infinity {
				if !math.IsNaN(got) || h.narrow(got)&0x7fff <= infinity {
					t.Fatalf("%s %#x is NaN, and widens to %v and back to %#x", h.name, bits, got, h.narrow(got))
				}
				continue
			}
			if bits&0x7fff == infinity {
				want = math.Inf(1)
			}
			if math.Abs(got) != want || math.Signbit(got) != (bits>>15 == 1) || h.narrow(got) != bits {
				t.Fatalf("%s %#x widens to %v and back to %#x, want ±%v", h.name, bits, got, h.narrow(got), want)
			}
		}
	}
}

func TestEveryHalfTieRoundsToEven(t *testing.T) {
	for _, h := range halves {
		infinity := uint16(2*h.bias+1) << h.fraction
		check := func(f float64, want uint16) {
			if h.narrow(f) != want || h.narrow(-f) != want|0x8000 {
				t.Fatalf("±%v rounds to the %s %#x and %#x, want ±%#x", f, h.name, h.narrow(f), h.narrow(-f), want)
			}
		}
		for below := range infinity {
			tie := (magnitude(below, h.fraction, h.bias) + magnitude(below+1, h.fraction, h.bias)) / 2
			check(math.Nextafter(tie, 0), below)
			check(tie, below+below&1)
			check(math.Nextafter(tie, math.Inf(1)), below+1)
		}
		check(math.SmallestNonzeroFloat64, 0)
		check(math.MaxFloat64, infinity)
	}
}
