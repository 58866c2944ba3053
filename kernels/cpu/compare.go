package cpu

import (
	"math"
	"unsafe"

	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/internal/number"
	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
	"github.com/tadpole/tadpole/shape"
)

// A comparePlan is a predicate reduced to one of the loops' tests. Compare and Bitpack share it.
type comparePlan struct {
	test        simd.CompareFunc // nil if no dtype holds both operands
	left, right int              // the operands, in the test's order
	mode        simd.Mode
}

func (j *job) compare() {
	j.planComparison(shape.Bool)
	if j.planMask() {
		j.eachTile((*worker).maskTiles)
		return
	}
	j.eachTile((*worker).compareTiles)
}

func (w *worker) compareTiles(from, to int) {
	w.seek(from)
	for range to - from {
		t := w.next()
		rows, n := w.runs(&t)
		out, mode := w.target(&t, n)
		w.answer(&t, &out, rows, n, mode)
		w.flush(&t)
	}
}

func (j *job) planComparison(gives shape.DType) {
	as, ok := shape.Common(j.args[device.X].dtype, j.args[device.Y].dtype)
	if !ok {
		j.test, j.mode = nil, 0
		j.planElementwise(shape.Float64, gives, true)
		return
	}
	if j.fitsInt16(as) {
		as, j.large = shape.Int16, false // there is little to read
	}
	predicate := j.op.Predicate
	j.left, j.right, j.mode = device.X, device.Y, 0
	if predicate == device.GT || predicate == device.GE {
		j.left, j.right, predicate = j.right, j.left, predicate.Swapped()
	}
	test := simd.Less
	switch {
	case predicate == device.EQ:
		test = simd.Equal
	case predicate == device.NE:
		test, j.mode = simd.Equal, simd.Invert
	case predicate == device.LE && as.IsFloat():
		test = simd.LessEqual
	case predicate == device.LE:
		j.left, j.right, j.mode = j.right, j.left, simd.Invert
	}
	j.test = j.loops.Compare[as][test]
	j.planElementwise(as, gives, false)
}

// fitsInt16 reports whether wide integers may be compared as int16, four times as many to a vector.
// That pays when both operands are much reused, as positions and lengths are in a mask. If one lies
// strictly inside int16's range, saturating the other changes no answer.
func (j *job) fitsInt16(as shape.DType) bool {
	const reuse = 16
	x, y, steps := j.op.Bytes(device.X)/j.args[device.X].size, j.op.Bytes(device.Y)/j.args[device.Y].size, j.loop.Len()
	if !as.IsInteger() || as.Size() <= 2 || max(x, y) > steps/reuse {
		return false
	}
	smaller := device.X
	if y < x {
		smaller = device.Y
	}
	return !j.anyOutside(smaller, 1, math.MaxInt16-1)
}

// answer compares a tile's rows of n elements, and writes bytes or bits as the mode says. The bits
// that fill up a row's last byte are left for the caller to clear.
func (w *worker) answer(t *tile, out *view, rows, n int, mode simd.Mode) {
	if w.test == nil {
		w.answerExactly(t, out, rows, n, mode)
		return
	}
	left, right := w.load(w.left, t), w.load(w.right, t)
	blocks, rest, s := n/simd.Block, n%simd.Block, &w.sweep
	s.XStep, s.YStep, s.Mode = left.step, right.step, mode|w.mode
	tailBytes := rest
	if out.step = simd.Block; mode&simd.Bits != 0 {
		out.step, tailBytes = simd.Block/8, ceilDiv(rest, 8)
	}
	// compare takes count rows of some blocks, each rowGap rows and blockGap blocks on from the last.
	compare := func(row, block, count, blocks, rowGap, blockGap int) {
		if count > 0 && blocks > 0 {
			s.Rows, s.Blocks = count, blocks
			s.DstStride, s.XStride, s.YStride = out.gap(rowGap, blockGap), left.gap(rowGap, blockGap), right.gap(rowGap, blockGap)
			w.test(out.block(row, block), left.block(row, block), right.block(row, block), s)
		}
	}
	// This is a weave in which one call visits all the strands.
	switch piece := visitBytes / 2 / (simd.Block * w.as.Size()); {
	case !w.large:
		compare(0, 0, rows, blocks, 1, 0)
	case rows >= 4*strands:
		quarter := rows / strands
		for row := range quarter {
			for block := 0; block < blocks; block += piece {
				compare(row, block, strands, min(piece, blocks-block), quarter, 0)
			}
		}
		compare(strands*quarter, 0, rows%strands, blocks, 1, 0)
	default:
		quarter := max(blocks/strands/piece-2, 0) * piece
		for row := range rows {
			for block := 0; block < quarter; block += piece {
				compare(row, block, strands, piece, 0, quarter)
			}
			compare(row, strands*quarter, 1, blocks-strands*quarter, 0, 0)
		}
	}

	s.Rows, s.Blocks, s.Mode = 1, 1, s.Mode&^simd.Stream
	for i := 0; rest > 0 && i < rows; i++ {
		w.test(w.tailTarget(), w.tail(w.left, left.row(i), blocks, rest), w.tail(w.right, right.row(i), blocks, rest), s)
		copy(bytesAt(out.block(i, blocks), tailBytes), bytesAt(w.tailTarget(), tailBytes))
	}
}

// answerExactly is answer for a 64-bit integer against a float or the other sign. As float64 they
// keep their order but may tie, so only the ties are looked at again.
func (w *worker) answerExactly(t *tile, out *view, rows, n int, mode simd.Mode) {
	const x, y = device.X, device.Y
	xs := sliceAt[float64](w.gather(x, t.offset[x], &t.lens, &w.tiles.strides[x], shape.Float64), rows*n)
	ys := sliceAt[float64](w.gather(y, t.offset[y], &t.lens, &w.tiles.strides[y], shape.Float64), rows*n)
	original := func(operand, i int) number.Number {
		offset := t.offset[operand]
		for a := runAxis; a >= 0; a-- {
			offset, i = offset+i%t.lens[a]*w.tiles.strides[operand][a], i/t.lens[a]
		}
		return w.args[operand].element(offset)
	}
	predicate := w.op.Predicate
	outcomes := [4]uint8{ // indexed by x <= y, and twice x >= y
		bit(predicate.Holds(0, false)), bit(predicate.Holds(-1, true)), bit(predicate.Holds(1, true)), bit(predicate.Holds(0, true)),
	}
	answers := bytesAt(w.hop.start(), n)
	for row := range rows {
		for k := range n {
			i := row*n + k
			answers[k] = outcomes[(bit(xs[i] <= ys[i])|bit(xs[i] >= ys[i])<<1)&3]
			if math.Abs(xs[i]) >= 0x1p53 && xs[i] == ys[i] {
				answers[k] = bit(predicate.Holds(number.Order(original(x, i), original(y, i))))
			}
		}
		bytes := n
		if mode&simd.Bits != 0 { // packing in place is safe: the bits trail the bytes
			w.sweep = simd.Sweep{Rows: 1, Blocks: ceilDiv(n, simd.Block), YStep: simd.Block, Mode: mode}
			w.loops.Compare[shape.Uint8][simd.Less](w.hop.start(), unsafe.Pointer(&zeros), w.hop.start(), &w.sweep)
			bytes = ceilDiv(n, 8)
		}
		copy(bytesAt(out.row(row), bytes), answers)
	}
}

func bit(b bool) uint8 {
	if b {
		return 1
	}
	return 0
}
