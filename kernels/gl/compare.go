package gl

import "github.com/tadpole/tadpole/device"

func (d *gpu) compare(op *device.Op) error {
	return d.each(op, arguments{shader: "compare", traits: traits{options: vector{outcomes(op.Predicate)}}}, nil)
}

// outcomes returns a predicate as comparison.glsl takes it.
func outcomes(p device.Predicate) uint32 {
	return bit(p.Holds(-1, true)) | bit(p.Holds(0, true))<<1 | bit(p.Holds(1, true))<<2 | bit(p.Holds(0, false))<<3
}
