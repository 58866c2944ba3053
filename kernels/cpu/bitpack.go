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
		case width == 1: // an answer's byte is its row
			w.answer(&t, &out, 1, n, 0)
			if w.op.BitOrder == device.Big {
				toTopBits(bytesAt(out.start, n))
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

func toTopBits(answers []byte) {
	for ; len(answers) >= 8; answers = answers[8:] {
		binary.LittleEndian.PutUint64(answers, binary.LittleEndian.Uint64(answers)<<7)
	}
	for i := range answers {
		answers[i] <<= 7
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
func (j *job) padRows(dst []byte, src unsafe.Pointer, width int) {
	big := j.op.BitOrder == device.Big
	if width < 8 {
		spreadRows(dst, src, uint(width), big)
		return
	}
	// One load holds seven bytes at any alignment. A store writes too much, which the next one mends.
	const piece = 56
	rowBytes, kept := ceilDiv(width, 8), j.keptBits(width%8)
	row, at := 0, uint(0)
	if width < piece && big {
		for mask := ^uint64(0) << (64 - width); row+8 <= len(dst); row, at = row+rowBytes, at+uint(width) {
			binary.BigEndian.PutUint64(dst[row:row+8], bits.ReverseBytes64(loadWord(src, at/8))<<(at%8)&mask)
		}
	} else if width < piece {
		for mask := uint64(1)<<width - 1; row+8 <= len(dst); row, at = row+rowBytes, at+uint(width) {
			binary.LittleEndian.PutUint64(dst[row:row+8], loadWord(src, at/8)>>(at%8)&mask)
		}
	}
	for ; row < len(dst); row, at = row+rowBytes, at+uint(width) {
		for i, from := row, at; i < row+rowBytes; i, from = i+piece/8, from+piece {
			word := loadWord(src, from/8)
			if big {
				word = bits.ReverseBytes64(bits.ReverseBytes64(word) << (from % 8))
			} else {
				word >>= from % 8
			}
			storeWord(dst[i:], word)
		}
		dst[row+rowBytes-1] &= kept
	}
}

// spreadRows is padRows for rows under a byte. It takes eight at a time, and moves them apart by halves.
func spreadRows(dst []byte, src unsafe.Pointer, width uint, big bool) {
	fours, twos, ones := uint64(1)<<(4*width)-1, (uint64(1)<<(2*width)-1)*0x100000001, (uint64(1)<<width-1)*0x1000100010001
	gap := (8 - width) & 7
	for i, at := 0, uint(0); i < len(dst); i, at = i+8, at+width {
		word := loadWord(src, at)
		if big {
			word = bits.ReverseBytes64(word) >> (8 * gap)
		}
		word = word&fours | word<<(4*gap)&(fours<<32)
		word = word&twos | word<<(2*gap)&(twos<<16)
		word = word&ones | word<<gap&(ones<<8)
		if big {
			word = bits.ReverseBytes64(word << gap)
		}
		storeWord(dst[i:], word)
	}
}

func loadWord(p unsafe.Pointer, at uint) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(p, at))[:])
}

// storeWord writes as much of a word as fits.
func storeWord(dst []byte, word uint64) {
	if len(dst) >= 8 {
		binary.LittleEndian.PutUint64(dst, word)
		return
	}
	for i := range dst {
		dst[i] = uint8(word >> (8 * i))
	}
}
