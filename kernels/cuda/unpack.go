package cuda

import (
	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/shape"
)

func (p *plan) unpack(w *walk, op *device.Op) {
	little := bit(op.BitOrder == device.Little)
	w.addCore(shape.Axis{Len: op.Args[out].Core.Len, Stride: shape.Offsets{out: w.core[out], z: 1}})
	if w.packed(out, packet) && w.core[x] == 1 && w.aligned(x, packet/8, 0) && w.groupable(packet) {
		packets := w.grouped(packet)
		packets.inner().Stride[x] = packet / 8
		p.batches("unpack_packets", &packets, threads, little)
	}
	p.batches("unpack_any", w, threads, little, w.core[x])
}
