package simd

import (
	"math"
	"unsafe"
)

func standardize[T float](dst, x, mean, std unsafe.Pointer, blocks, xStep, meanStep, stdStep int, _ Mode) {
	for i := range blocks {
		out := block[T](dst, i, Block*int(unsafe.Sizeof(T(0))))
		xs, means, stds := block[T](x, i, xStep), block[T](mean, i, meanStep), block[T](std, i, stdStep)
		for j := range out {
			s := stds[j]
			if s == 0 {
				s = 1
			}
			out[j] = (xs[j] - means[j]) / s
		}
	}
}

// StandardizeHuge is the float64 StandardizeFunc for means so large that x - mean may overflow.
func StandardizeHuge(dst, x, mean, std unsafe.Pointer, blocks, xStep, meanStep, stdStep int, _ Mode) {
	for i := range blocks {
		out := block[float64](dst, i, Block*8)
		xs, means, stds := block[float64](x, i, xStep), block[float64](mean, i, meanStep), block[float64](std, i, stdStep)
		for j := range out {
			distance, s := xs[j]-means[j], stds[j]
			if s == 0 {
				s = 1
			}
			if math.IsInf(distance, 0) {
				out[j] = (xs[j]/2 - means[j]/2) / s * 2
			} else {
				out[j] = distance / s
			}
		}
	}
}

// MaxPixelFit keeps every step of StandardizePixels far from overflow and underflow.
const MaxPixelFit = 0x1p40

// PixelOrder returns the byte shuffle that widens four uint8, stride apart, to 32 bits each.
func PixelOrder(stride int) (order [16]byte) {
	for i := range order {
		if order[i] = 0x80; i%4 == 0 { // the top bit asks for a zero
			order[i] = byte(i / 4 * stride)
		}
	}
	return order
}
