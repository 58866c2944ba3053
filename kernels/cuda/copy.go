package cuda

import (
	"math"

	"github.com/tadpole/tadpole/shape"
)

// channels is the number in a pixel, for the kernels that are tuned for images.
const channels = 3

var pixelCopies = bySize{"copy_pixels_8", "copy_pixels_16", "copy_pixels_32"}

func (p *plan) copy(w *walk) {
	if w.dtype[out] == w.dtype[x] {
		p.move(w)
	} else {
		p.castToFloat(w)
	}
	p.batches("copy_any", w, threads)
}

// move copies what it can of w in packets, and leaves the rest in w.
func (p *plan) move(w *walk) {
	size := w.size[x]
	n := packet / size
	switch {
	case p.mirrorPixels(w):
	case !w.packed(out, packet) || !w.groupable(n):
		w.widen()
	case w.packed(x, packet):
		packets := w.grouped(n)
		p.batches("copy_packets", &packets, threads)
	case w.inner().Stride[x] == -size && w.aligned(x, packet, size):
		packets := w.grouped(n)
		packets.Offset[x] -= packet - size
		p.batches("copy_backward", &packets, threads)
	default:
		w.widen()
	}
}

// mirrorPixels takes rows of pixels that X has right to left, and reports whether w is such.
func (p *plan) mirrorPixels(w *walk) bool {
	size, kernel := w.size[x], pixelCopies.of(w.size[x])
	if kernel == "" || w.Rank < 2 || w.inner().Len != channels || !w.contiguous(out) || !w.contiguous(x) {
		return false
	}
	pixel, n := channels*size, packet/size
	within := w.Remove(w.Rank - 1)
	defer w.Append(within)
	if row := w.inner(); row.Stride[out] != pixel || row.Stride[x] != -pixel ||
		!w.aligned(out, packet, 0) || !w.aligned(x, packet, pixel) || !w.groupable(n) {
		return false
	}
	groups := w.grouped(n)
	groups.Offset[x] -= (n - 1) * pixel
	p.each(kernel, &groups, threads)
	return true
}

// castToFloat converts what it can of w with Standardize's tuned kernels, and leaves the rest in w.
// With a mean of 0 and a std of 1 they round just once, as Cast does.
func (p *plan) castToFloat(w *walk) {
	if w.dtype[out].IsFloat() {
		w.dtype[y], w.dtype[z] = shape.Float64, shape.Float64
		one := math.Float64bits(1)
		w.Offset[y], w.Offset[z] = 0, int(one)
		p.standardizeQuads(w)
	}
}
