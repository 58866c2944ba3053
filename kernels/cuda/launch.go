package cuda

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/memory"
	"github.com/tadpole/tadpole/shape"
)

// These mirror op.cuh and packet.cuh.
const (
	threads  = 256 // in every block
	warp     = 32
	batch    = 4 // the steps that a thread of most kernels takes
	packet   = 16
	slots    = 52 // the parameters of every kernel
	nearAxes = 3  // the axes that fit in them, besides the outermost
	axisSize = 2 + shape.MaxOperands
)

const (
	maxTunedSteps = math.MaxInt32
	maxGridX      = math.MaxInt32
	maxGridY      = math.MaxUint16
)

// A stream's scratch memory holds the far axes of a deep loop, and then a table: a restated
// threshold, or the moments of the parts of TADs.
const (
	scratchSize = 4 << 20
	farSize     = 2 << 10
	tableSize   = scratchSize - farSize
)

// A queue starts kernels. It does not keep params.
type queue interface {
	launch(stream memory.Stream, kernel string, grid, block [3]uint32, params []uint64) error
}

// A launcher turns operations into launches. Calls for one stream must not overlap.
type launcher struct {
	queue           queue
	multiprocessors int
	scratch         [memory.Streams]uint64 // device addresses, of scratchSize bytes each

	params [memory.Streams][slots]uint64 // here so that they need no allocation
}

// run queues op's kernels on its stream.
func (l *launcher) run(op *device.Op) error {
	p := plan{launcher: l, stream: op.Stream}
	var w walk
	w.bind(op)
	switch op.Kind {
	case device.Copy:
		p.copy(&w)
	case device.Compare:
		p.compare(&w, op.Predicate)
	case device.Bitpack:
		p.bitpack(&w, op)
	case device.Unpack:
		p.unpack(&w, op)
	case device.Summarize:
		p.summarize(&w, op)
	case device.ReverseSequence:
		p.reverseSequence(&w, op.Args[out].Core.Len)
	case device.OneHot:
		p.oneHot(&w, op)
	case device.Standardize:
		p.standardize(&w)
	default:
		return fmt.Errorf("%w: %s has no CUDA kernel", device.ErrUnsupported, op.Name)
	}
	return p.err
}

// A plan queues the launches of one operation, and none after one fails.
type plan struct {
	*launcher
	stream memory.Stream
	err    error
}

// table returns the address of the stream's table.
func (p *plan) table() int { return int(p.scratch[p.stream]) + farSize }

// each launches a kernel whose blocks take perBlock steps of w each.
func (p *plan) each(kernel string, w *walk, perBlock int, args ...int) {
	p.blocks(kernel, w, ceilDiv(w.Len(), perBlock), args...)
}

// batches launches a kernel whose blocks take perBlock batches each. One axis is cut into four
// stretches, and a batch has a step of each. They overlap if its length is not a multiple of four.
func (p *plan) batches(kernel string, w *walk, perBlock int, args ...int) {
	const long = 64 // enough that the overlap costs little
	axis := &w.Axes[0]
	for a := 1; a < w.Rank && axis.Len%batch != 0 && axis.Len < long; a++ {
		if next := &w.Axes[a]; next.Len > axis.Len {
			axis = next
		}
	}
	jump := axis.Len / batch
	if jump >= long*warp {
		jump -= jump % warp // so that every stretch starts on a cache line if the first does
	}
	w.jump = times(*axis, jump, 1).Stride
	axis.Len -= (batch - 1) * jump
	p.each(kernel, w, perBlock, args...)
	axis.Len += (batch - 1) * jump
}

// blocks launches at least n blocks, numbered by block_index.
func (p *plan) blocks(kernel string, w *walk, n int, args ...int) {
	if n > 0 {
		rows := ceilDiv(n, maxGridX)
		p.grid(kernel, w, ceilDiv(n, rows), rows, args...)
	}
}

// grid launches a kernel with w as its Op, followed by its own arguments.
func (p *plan) grid(kernel string, w *walk, columns, rows int, args ...int) {
	axes, far := w.Rank-1, p.scratch[p.stream]
	p.describe(w, far)
	params := p.params[p.stream][:0]
	params = appendOffsets(params, &w.Offset)
	for i, dtype := range w.dtype {
		params = append(params, uint64(dtype)|uint64(w.size[i])<<32)
	}
	params = append(params, uint64(w.Len()), uint64(axes), far)
	for a := range nearAxes {
		params = appendAxis(params, w, a)
	}
	params = appendOffsets(params, &w.Axes[0].Stride)
	params = appendOffsets(params, &w.jump)
	for _, arg := range args {
		params = append(params, uint64(arg))
	}
	p.start(kernel, columns, rows, params)
}

// describe writes w's far axes to an address, two to a launch.
func (p *plan) describe(w *walk, address uint64) {
	const opSlots = 4*shape.MaxOperands + 3 + nearAxes*axisSize
	for a := nearAxes; a < w.Rank-1; a += 2 {
		params := p.params[p.stream][:opSlots]
		clear(params)
		params = append(params, address+uint64(a-nearAxes)*axisSize*8)
		p.start("describe_axes", 1, 1, appendAxis(appendAxis(params, w, a), w, a+1))
	}
}

// start launches a kernel, with zeros in the slots that params leaves.
func (p *plan) start(kernel string, columns, rows int, params []uint64) {
	if p.err == nil {
		clear(params[len(params):slots])
		p.err = p.queue.launch(p.stream, kernel, [3]uint32{uint32(columns), uint32(rows), 1}, [3]uint32{threads, 1, 1}, params[:slots])
	}
}

// appendAxis appends axis a of w, counting from the innermost, or a unit axis if that is not one
// of the inner axes.
func appendAxis(params []uint64, w *walk, a int) []uint64 {
	axis := shape.Axis{Len: 1}
	if a < w.Rank-1 {
		axis = w.Axes[w.Rank-1-a]
	}
	return appendOffsets(append(params, uint64(axis.Len), math.MaxUint64/uint64(axis.Len)), &axis.Stride)
}

func appendOffsets(params []uint64, o *shape.Offsets) []uint64 {
	return append(params, uint64(o[0]), uint64(o[1]), uint64(o[2]), uint64(o[3]))
}

// bySize holds a kernel's name for elements of 1, 2, 4 and 8 bytes, or "" where there is none.
type bySize [4]string

func (k *bySize) of(size int) string { return k[bits.TrailingZeros(uint(size))] }

func ceilDiv(n, d int) int { return (n + d - 1) / d }

// floorPow2 returns the largest power of two that is not over n, and 1 at least.
func floorPow2(n int) int { return 1 << (bits.Len(uint(max(n, 1))) - 1) }

func ceilPow2(n int) int { return floorPow2(2*n - 1) }

// bit returns b as a kernel's argument.
func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}
