package gl

import (
	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/shape"
)

// reverseSequence goes over the output once for each window of X's sequences. There is one window,
// unless a sequence spans more than half of a storage block.
func (d *gpu) reverseSequence(op *device.Op) (err error) {
	flat, core := withoutCores(op), op.Args[x].Core
	defer flat.Recycle()
	flat.Loop.Append(shape.Axis{Len: core.Len, Stride: shape.Offsets{out: op.Args[out].Core.Stride, z: 1}})

	a := arguments{shader: "reversesequence"}
	for start, n := 0, 0; start < core.Len && err == nil; start += n {
		n = min(core.Len-start, d.window(op, x))
		flat.Args[x].Core.Len, flat.Args[x].Core.Stride = n, core.Stride
		flat.Loop.Offset[x] = op.Loop.Offset[x] + start*core.Stride
		a.params[0], a.params[1] = halves(uint64(start))
		a.params[2], a.params[3] = uint32(n), uint32(core.Stride)
		err = d.each(flat, a, func(a *arguments, piece *device.Op) {
			// A quad keeps its form only if all of it moves to one aligned place.
			if core.Stride%quad != 0 || a.forms[y] != same || formOf(&piece.Loop, &piece.Loop, z) != same {
				a.forms[x] = scattered
			}
		})
	}
	return err
}
