package cpu

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
	"github.com/tadpole/tadpole/shape"
)

func (j *job) bitpack() {
	j.appendBitAxis(device.Out, device.X)
	j.stream = false // the output is an eighth of the input at most
	j.planComparison(shape.Uint8)
	j.eachTile((*worker).bitpackTiles)
}

// appendBitAxis makes the core the loop's innermost axis, and counts the packed operand in bits so
// that it shares that axis's length. Tiles start on whole blocks, and so on whole bytes.
func (j *job) appendBitAxis(packed, plain int) {
	j.loop.Offset[packed] *= 8
	for a := range j.loop.Rank {
		j.loop.Axes[a].Stride[packed] *= 8
	}
	core := shape.Axis{Len: j.op.Args[plain].Core.Len}
	for i := range j.op.Args {
		core.Stride[i] = j.op.Args[i].Core.Stride
	}
	j.loop.Append(core)
}

// packedTile returns the packed operand's side of a tile, in bytes.
func (w *worker) packedTile(packed int, t *tile) (offset int, lens, strides box) {
	lens, strides = t.lens, w.tiles.strides[packed]
	lens[runAxis] = ceilDiv(lens[runAxis], 8)
	for a := range runAxis {
		strides[a] /= 8
	}
	return t.offset[packed] / 8, lens, strides
}

func (j *job) bitMode() simd.Mode {
	if j.op.BitOrder == device.Big {
		return simd.Bits | simd.BigEndian
	}
	return simd.Bits
}

func (w *worker) bitpackTiles(from, to int) {
	w.seek(from)
	for range to - from {
		t := w.next()
		offset, lens, strides := w.packedTile(device.Out, &t)
		out, direct := view{start: w.buffers[device.Out][0].start(), rowStride: lens[runAxis]}, w.direct
		if direct = direct && (w.byRows || lens.isGapless(&strides)); direct {
			out = view{start: w.args[device.Out].at(offset), rowStride: strides[rowAxis]}
		}
		rows, n := w.runs(&t)
		switch width := t.lens[runAxis]; {
		case width%8 == 0:
			w.answer(&t, &out, rows, n, w.bitMode())
		case w.byRows:
			w.answer(&t, &out, rows, n, w.bitMode())
			for i := range rows {
				*(*uint8)(unsafe.Add(out.row(i), n/8)) &= w.keptBits(n % 8)
			}
		default:
			joined := view{start: w.buffers[device.Out][1].start()}
			w.answer(&t, &joined, 1, n, w.bitMode())
			w.padRows(bytesAt(out.start, lens.volume()), joined.start, width)
		}
		if !direct {
			w.scatter(device.Out, offset, &lens, &strides, out.start, lens.gapless(), shape.Uint8)
		}
	}
}

// keptBits returns the mask of a byte's first n bits.
func (j *job) keptBits(n int) uint8 {
	if j.op.BitOrder == device.Big {
		return ^(0xff >> n)
	}
	return 1<<n - 1
}

// padRows cuts a run of bits into rows of the given width, and starts each on a byte of its own.
// Rows go in pieces of seven bytes, since one load then holds a piece at any alignment.
func (j *job) padRows(dst []byte, src unsafe.Pointer, width int) {
	const piece = 56
	load := func(at uint) uint64 { return binary.LittleEndian.Uint64(bytesAt(unsafe.Add(src, at/8), 8)) }
	big, rowBytes, kept := j.op.BitOrder == device.Big, ceilDiv(width, 8), j.keptBits(width%8)
	switch at := uint(0); {
	case rowBytes == 1 && big:
		for i := range dst {
			dst[i] = uint8(bits.ReverseBytes64(load(at))<<(at%8)>>56) & kept
			at += uint(width)
		}
	case rowBytes == 1:
		for i := range dst {
			dst[i] = uint8(load(at)>>(at%8)) & kept
			at += uint(width)
		}
	default:
		for row := 0; row < len(dst); row, at = row+rowBytes, at+uint(width) {
			for i, from := row, at; i < row+rowBytes; i, from = i+piece/8, from+piece {
				word := load(from) >> (from % 8)
				if big {
					word = bits.ReverseBytes64(bits.ReverseBytes64(load(from)) << (from % 8))
				}
				if i+8 <= len(dst) { // the bytes too many are overwritten by the next piece
					binary.LittleEndian.PutUint64(dst[i:], word)
					continue
				}
				for k := i; k < len(dst); k, word = k+1, word>>8 {
					dst[k] = uint8(word)
				}
			}
			dst[row+rowBytes-1] &= kept
		}
	}
}
