package cuda

import "github.com/tadpole/tadpole/shape"

func (p *plan) reverseSequence(w *walk, steps int) {
	// X stays at the sequence's start, and Z counts the steps along it.
	size, stride := w.size[x], w.core[x]
	w.addCore(shape.Axis{Len: steps, Stride: shape.Offsets{out: w.core[out], z: 1}})
	w.sortInner()

	n, along := packet/size, w.inner().Stride[z] != 0
	switch {
	case !w.packed(out, packet) || !w.aligned(x, packet, 0) || !w.groupable(n) || steps > maxTunedSteps/size:
	case along && stride == size && steps%n == 0: // a source may lie in any packet, so all must be whole
		packets := w.grouped(n)
		p.batches("reversesequence_along", &packets, threads)
	case !along && w.contiguous(x) && stride%packet == 0 && w.inner().Stride[y] == 0:
		packets := w.grouped(n)
		p.batches("reversesequence_across", &packets, threads, stride)
	}
	p.batches("reversesequence_any", w, threads, stride)
}
