package number

import "math"

// Float16To32 widens the bits of a float16, exactly.
func Float16To32(h uint16) float32 {
	sign, magnitude := uint32(h&0x8000)<<16, uint32(h&0x7fff)<<13
	if h&0x7c00 == 0x7c00 {
		return math.Float32frombits(sign | 0x7f800000 | magnitude)
	}
	// Scaling moves the exponent's bias from 15 to 127, and normalizes subnormals.
	return math.Float32frombits(sign | math.Float32bits(math.Float32frombits(magnitude)*0x1p112))
}

// BFloat16To32 widens the bits of a bfloat16, exactly.
func BFloat16To32(h uint16) float32 { return math.Float32frombits(uint32(h) << 16) }

// ToFloat16 rounds f to the nearest float16, ties to even, and returns its bits.
func ToFloat16(f float64) uint16 { return toHalf(f, 10, 15) }

// ToBFloat16 rounds f to the nearest bfloat16, ties to even, and returns its bits.
func ToBFloat16(f float64) uint16 { return toHalf(f, 7, 127) }

// toHalf rounds to a 16-bit format with the given count of fraction bits and exponent bias.
func toHalf(f float64, fraction, bias int) uint16 {
	bits := math.Float64bits(f)
	sign, infinity := uint16(bits>>48)&0x8000, uint16(2*bias+1)<<fraction
	exponent := int(bits>>52&0x7ff) - 1023
	switch {
	case f != f:
		return sign | infinity | 1<<(fraction-1)
	case exponent > bias:
		return sign | infinity
	}
	// Adding a power of two whose last place is the result's makes the hardware do the rounding.
	exponent = max(exponent, 1-bias)
	anchor := uint64(exponent-fraction+52+1023) << 52
	units := math.Float64bits(math.Abs(f)+math.Float64frombits(anchor)) - anchor
	return sign | (uint16(exponent+bias-1)<<fraction + uint16(units))
}
