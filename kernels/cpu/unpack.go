package cpu

import (
	"unsafe"

	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
	"github.com/tadpole/tadpole/shape"
)

func (j *job) unpack() {
	j.appendBitAxis(device.X, device.Out)
	n := j.loop.Inner().Len
	volume := 2 * tileBytes
	if n < volume { // rows are unpacked with their padding
		volume = volume / (8 * ceilDiv(n, 8)) * n
	}
	j.tiles.cut(&j.loop, limits{volume: volume, rank: boxRank, cross: noAxis})
	j.eachTile((*worker).unpackTiles)
}

// unpackTiles unpacks whole bytes, and leaves each row's padding behind in scratch memory.
func (w *worker) unpackTiles(from, to int) {
	const blockBytes = simd.Block / 8
	bools := w.buffers[device.Out][0].start()
	w.seek(from)
	for range to - from {
		t := w.next()
		offset, lens, strides := w.packedTile(device.X, &t)
		packed := bytesAt(w.gather(device.X, offset, &lens, &strides, shape.Uint8), lens.volume())
		blocks := len(packed) / blockBytes
		if blocks > 0 {
			w.loops.Unpack(bools, unsafe.Pointer(&packed[0]), blocks, w.bitMode())
		}
		if copy(bytesAt(w.tailTarget(), blockBytes), packed[blocks*blockBytes:]) > 0 {
			w.loops.Unpack(unsafe.Add(bools, blocks*simd.Block), w.tailTarget(), 1, w.bitMode())
		}
		lens[runAxis] *= 8
		w.scatter(device.Out, t.offset[device.Out], &t.lens, &w.tiles.strides[device.Out], bools, lens.gapless(), shape.Bool)
	}
}
