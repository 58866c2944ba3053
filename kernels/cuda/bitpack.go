package cuda

import (
	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/shape"
)

var packetBitpacks = byFormat{
	bySize{"bitpack_8", "bitpack_16", "bitpack_32", "bitpack_64"},
	[...]string{"bitpack_float16", "bitpack_bfloat16", "bitpack_float32", "bitpack_float64"},
}

func (p *plan) bitpack(w *walk, op *device.Op) {
	// Out cannot step by an element, which is a bit, so each kernel's stride for it is set apart.
	w.addCore(shape.Axis{Len: op.Args[x].Core.Len, Stride: shape.Offsets{x: w.core[x], y: w.core[y]}})
	p.restate(w, op.Predicate)
	relation, little := orient(w, op.Predicate), bit(op.BitOrder == device.Little)
	stride, byteStride := w.inner().Stride, w.core[out]

	n := max(packet/w.dtype[x].Size(), 8)
	if testsPackets(w) && w.groupable(n) && (n == 8 || byteStride == 1 && w.aligned(out, 2, 0)) {
		groups := w.grouped(n)
		groups.inner().Stride[out] = n / 8 * byteStride
		lanes := n * w.dtype[x].Size() / packet
		p.batches(packetBitpacks.of(w.dtype[x]), &groups, threads/lanes, relation, 0, stride[x], stride[y], 0, little)
		w.Offset[out] += groups.inner().Len * groups.inner().Stride[out]
	}

	left := w.inner().Len
	kernel, n, perBlock := "bitpack_any", 8, threads
	if left >= warp && (w.contiguous(x) || w.contiguous(y)) {
		kernel, n, perBlock = "bitpack_ballots", batch*warp, threads/warp
	}
	*w.inner() = times(*w.inner(), n, ceilDiv(left, n))
	w.inner().Stride[out], w.inner().Stride[z] = n/8*byteStride, n
	p.each(kernel, w, perBlock, relation, byteStride, stride[x], stride[y], 0, little, left)
}
