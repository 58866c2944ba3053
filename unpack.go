package tadpole

import (
	"fmt"

	"github.com/tadpole/tadpole/device"
)

// AllBits is the count that makes [Engine.Unpack] keep every bit.
const AllBits = -1

// UnpackOptions are the options of [Engine.Unpack].
type UnpackOptions struct {
	BitOrder BitOrder // Big by default
}

// Unpack is the inverse of [Engine.Bitpack]: it turns each row of the uint8 x into its first count
// bits, as bool. The count is [AllBits], or from 0 to 8 times the row's bytes.
func (e *Engine) Unpack(dst, x *Tensor, count int, opts UnpackOptions) (_ *Tensor, err error) {
	const name = "unpack"
	defer func() { err = within(name, err) }()
	if err := checkBitRows(x, opts.BitOrder); err != nil {
		return nil, err
	}
	if x.dtype != Uint8 {
		return nil, fmt.Errorf("%w: x is %v, and packed bits are uint8", ErrDType, x.dtype)
	}
	var buffer dimsBuffer
	dims, last := append(buffer[:0], x.layout.Dims...), x.Rank()-1
	if count == AllBits {
		count = 8 * dims[last]
	}
	if count < 0 || count > 8*dims[last] {
		return nil, fmt.Errorf("%w: count is %d, and a row of x %v has %d bits", ErrValue, count, x.layout.Dims, 8*dims[last])
	}
	dims[last] = count
	out, err := e.destination(dst, Bool, dims, x)
	if err != nil {
		return nil, err
	}

	op := device.NewOp(device.Unpack, name)
	defer op.Recycle()
	op.BitOrder = opts.BitOrder
	op.Loop.Reset(dims)
	bind(op, device.Out, out.Tensor)
	bind(op, device.X, x)
	takeCore(op, last, device.Out, device.X)
	op.Args[device.X].Core.Len = (count + 7) / 8
	return e.run(op, out)
}
