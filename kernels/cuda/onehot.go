package cuda

import (
	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/shape"
)

// These mirror onehot.cu.
const (
	hotTile   = batch * threads * packet
	hotPlanes = 32
)

var planeHots = bySize{"onehot_planes_8", "onehot_planes_16", "onehot_planes_32", "onehot_planes_64"}

func (p *plan) oneHot(w *walk, op *device.Op) {
	hot, classes, size := &op.Hot, op.Args[out].Core.Len, w.size[out]
	args := []int{int(hot.On), int(hot.Off), hot.Depth * bit(hot.WrapNegative), hot.First, classes, w.core[out], w.inner().Stride[x]}
	n, planeGroups := packet/size, ceilDiv(classes, hotPlanes)
	switch {
	case (w.core[out] == size || classes == 1) && w.Offset[out]%packet == 0 && isDense(w, classes*size):
		p.blocks("onehot_rows", w, ceilDiv(w.Len()*classes*size, hotTile), args...)
		return
	case w.packed(out, packet) && w.core[out]%packet == 0 && w.groupable(n) && planeGroups <= maxGridY:
		packets := w.grouped(n)
		p.grid(planeHots.of(size), &packets, ceilDiv(packets.Len(), threads), planeGroups, args...)
	}
	w.addCore(shape.Axis{Len: classes, Stride: shape.Offsets{out: w.core[out], z: 1}})
	w.sortInner()
	p.batches("onehot_any", w, threads, args...)
}

// isDense reports whether w's steps are rows of Out with no gap between them.
func isDense(w *walk, row int) bool {
	for a := w.Rank - 1; a >= 0; a-- {
		if w.Axes[a].Len > 1 && w.Axes[a].Stride[out] != row {
			return false
		}
		row *= w.Axes[a].Len
	}
	return true
}
