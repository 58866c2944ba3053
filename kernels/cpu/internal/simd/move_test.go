package simd

import (
	"math"
	"slices"
	"unsafe"

	"github.com/tadpole/tadpole/shape"
)

func testReverseAndSplat(r *rig) {
	for _, width := range widths {
		for i, length := range []int{16, 16 + width, 32, 64 - width, 64, 64 + width, 80, 128, 192, 248} {
			rows, gap := 1+i%3, width
			if length%Line == 0 {
				gap = Line
			}
			dstStride := (length + gap) * (1 - i&2)
			size, first := cover(rows, length, dstStride)
			test := func(name string, loop RowsFunc, srcLength int, mode Mode, pick func(j int) int) {
				if loop == nil {
					return
				}
				srcStride := srcLength * (1 - i&1*2)
				srcSize, srcFirst := cover(rows, srcLength, srcStride)
				src := r.input(1, shape.Uint8, srcSize)
				r.check(shape.Uint8, size, func(dst unsafe.Pointer) {
					loop(unsafe.Add(dst, first), start(src[srcFirst:]), length, rows, dstStride, srcStride, mode)
				}, func(want []byte) {
					for row := range rows {
						for j := 0; j < length; j += width {
							copy(want[first+row*dstStride+j:][:width], src[srcFirst+row*srcStride+pick(j):])
						}
					}
				}, name, "width", width, "bytes", length, "mode", mode)
			}
			test("copy", r.CopyRows, length, 0, func(j int) int { return j })
			test("splat", r.Splat[width], width, 0, func(int) int { return 0 })
			test("reverse", r.Reverse[width], length, 0, func(j int) int { return length - width - j })
		}
	}
}

func testTranspose(r *rig) {
	for _, width := range widths {
		high, wide := r.Transpose[width].Rows, 16/width
		for columns := 1; high > 0 && columns <= wide; columns++ {
			blocks, rowBytes := 1+columns%3, high*width
			var rows [16]int
			for i, place := range r.rng.Perm(high) {
				rows[i] = place * (16*blocks + width)
			}
			dstStride := (blocks*rowBytes + width) * (1 - columns&2)
			size, first := cover(columns, blocks*rowBytes, dstStride)
			src := r.input(1, shape.Uint8, slices.Max(rows[:])+16*blocks)
			r.check(shape.Uint8, size, func(dst unsafe.Pointer) {
				r.Transpose[width].Loop(unsafe.Add(dst, first), start(src), blocks, rowBytes, 16, columns, dstStride, &rows)
			}, func(want []byte) {
				for i := range blocks * high {
					for j := range columns {
						copy(want[first+j*dstStride+i*width:][:width], src[i/high*16+rows[i%high]+j*width:])
					}
				}
			}, "width", width, "columns", columns)
		}
	}
}

func testPickBits(r *rig) {
	for count := 1; count <= 6; count++ {
		groups, big, picks := 1+count%3, count%2 == 0, make([]BitPick, count)
		firsts, kept, first := make([]int, 16*count), r.input(2, shape.Uint8, 16*count), 0
		for i := range firsts {
			firsts[i], first = first, first+min(r.rng.IntN(16), 8)
			picks[i/16].Set(i%16, firsts[i], kept[i], big)
		}
		srcStep := firsts[len(firsts)-8]/8 + 16
		src, mode := r.input(1, shape.Uint8, groups*srcStep), BigEndian*Mode(bit(big))
		r.check(shape.Uint8, groups*len(firsts), func(dst unsafe.Pointer) {
			r.PickBits(dst, start(src), groups, len(firsts), srcStep, &picks[0], count)
		}, func(want []byte) {
			for i := range want {
				group, own := src[i/len(firsts)*srcStep:], i%len(firsts)
				want[i] = 0
				for k := range 8 {
					from := firsts[own] + k
					want[i] |= group[from/8] >> bitPlace(from, mode) & 1 << bitPlace(k, mode) & kept[own]
				}
			}
		}, "picks", count)
	}
}

func testFlipSigns(r *rig) {
	for _, n := range []int{1, 15, 64, 139} {
		src := r.input(1, shape.Int8, n)
		r.check(shape.Uint8, n, func(dst unsafe.Pointer) { r.FlipSigns(dst, start(src), n) }, func(want []byte) {
			for i, x := range src {
				want[i] = byte(int(int8(x)) + 128)
			}
		}, "bytes", n)
	}
}

func testRecenter(r *rig) {
	const lanes, bias = 7, 128
	for _, count := range []int{1, 3, 100} {
		sums, values := new(Sums), r.input(1, shape.Uint8, lanes*count)
		for i, x := range values {
			sums.add(i%lanes, float64(x), 0)
		}
		r.Recenter(sums, lanes, float64(count), bias)
		want := &Sums{Shift: sums.Shift}
		for i, x := range values {
			want.add(i%lanes, float64(x)-bias, 0)
		}
		for i := range lanes {
			if sums.kept(i, 0) != want.kept(i, 0) || 2*math.Abs(sums.S1[i]) > float64(count) {
				r.Fatalf("%d values: lane %d is %v, want %v", count, i, sums.kept(i, 0), want.kept(i, 0))
			}
		}
	}
}

func testShuffle(r *rig) {
	for groups := 1; r.Shuffle != nil && groups <= 9; groups++ {
		var order [16]byte
		for i := range order {
			order[i] = byte(r.rng.IntN(16))
		}
		dstStep, srcStep := 17-groups, []int{15, -15, 5}[groups%3]
		srcSize, srcFirst := cover(groups, 16, srcStep)
		src := r.input(1, shape.Uint8, srcSize)
		r.check(shape.Uint8, (groups-1)*dstStep+16, func(dst unsafe.Pointer) {
			if r.ShuffleFetching != nil && r.atEnd == (groups%2 == 0) {
				r.ShuffleFetching(dst, start(src[srcFirst:]), groups, dstStep, srcStep, &order, 0, 0)
				return
			}
			r.Shuffle(dst, start(src[srcFirst:]), groups, dstStep, srcStep, &order)
		}, func(want []byte) {
			for g := range groups {
				for i, place := range order {
					want[g*dstStep+i] = src[srcFirst+g*srcStep+int(place)]
				}
			}
		}, "groups", groups)
	}
}

func testLines(r *rig) {
	for lines := 1; r.CopyLines != nil && lines <= 3; lines++ {
		src := r.input(1, shape.Uint8, lines*Line)
		past := uintptr(start(src)) + uintptr(len(src))
		for _, mode := range r.modes(Stream) {
			r.check(shape.Uint8, len(src), func(dst unsafe.Pointer) { r.CopyLines(dst, start(src), lines, past, 0, mode) },
				func(want []byte) { copy(want, src) }, "lines", lines, "mode", mode)
			for _, width := range widths {
				r.check(shape.Uint8, len(src), func(dst unsafe.Pointer) {
					r.ReverseLines[width](dst, start(src), lines, past, 0, mode)
				}, func(want []byte) {
					for i := 0; i < len(src); i += width {
						copy(want[i:i+width], src[len(src)-width-i:])
					}
				}, "lines", lines, "width", width, "mode", mode)
			}
		}
	}
}

func testFlipPrefix(r *rig) {
	for _, width := range widths {
		for flipped := 0; r.CopyLines != nil && flipped <= 3*Line; flipped += width {
			lines := max((flipped+Line-1)/Line, flipped/width%4, 1)
			src, end := r.input(1, shape.Uint8, (1+lines)*Line), Line+flipped
			for _, mode := range r.modes(Stream) {
				r.check(shape.Uint8, lines*Line, func(dst unsafe.Pointer) {
					r.FlipPrefix[width](dst, start(src[Line:]), lines, flipped, flipped, 0, 0, mode)
				}, func(want []byte) {
					copy(want, src[Line:])
					for i := 0; i < flipped; i += width {
						copy(want[i:i+width], src[end-width-i:])
					}
				}, "lines", lines, "width", width, "flipped", flipped, "mode", mode)
			}
		}
	}
}

func testReversePixels(r *rig) {
	for lines := 3; r.ReversePixels != nil && lines <= 9; lines += 3 {
		src := r.input(1, shape.Uint8, lines*Line)
		for _, mode := range r.modes(Stream) {
			r.check(shape.Uint8, len(src), func(dst unsafe.Pointer) {
				r.ReversePixels(dst, start(src), lines, 0, 0, mode)
			}, func(want []byte) {
				for i := 0; i < len(src); i += 3 {
					copy(want[i:i+3], src[len(src)-3-i:])
				}
			}, "lines", lines, "mode", mode)
		}
	}
}

func testOneHot(r *rig) {
	if r.OneHot == nil {
		return
	}
	for k, bytes := range []int{Line, 2 * Line, 3 * Line, Line / 4, Line / 2} {
		table, groups, first := new(HotTable), 3-k%3, int8(k)
		for i := range bytes {
			table.On[i%Line], table.Off[i%Line] = byte(1+i%4), byte(200+i%4)
			table.Owners[i], table.Classes[i] = byte(r.rng.IntN(HotGroup)), byte(r.rng.IntN(2))
		}
		indices := r.input(1, shape.Int8, groups*HotGroup)
		for _, mode := range r.modes(Stream) {
			if mode == Stream && bytes < Line {
				continue
			}
			r.check(shape.Uint8, groups*bytes, func(dst unsafe.Pointer) { r.OneHot(dst, start(indices), groups, bytes, first, table, 1<<10, mode) },
				func(want []byte) {
					for i := range want {
						want[i] = table.Off[i%4]
						if index := indices[i/bytes*HotGroup+int(table.Owners[i%bytes])]; int8(index) == first+int8(table.Classes[i%bytes]) {
							want[i] = table.On[i%4]
						}
					}
				}, "bytes", bytes, "mode", mode)
		}
	}
}

func testReversePrefixes(r *rig) {
	for cell := 1; r.ReversePrefixes != nil && cell <= 16; cell++ {
		for _, most := range []int{16, 70, 300} {
			steps := 1 + r.rng.IntN(most/cell)
			lengths, bytes := []int64{0, int64(r.rng.IntN(steps + 1)), 1, -1, int64(steps)}, steps*cell
			size, rows := len(lengths)*bytes, len(lengths)
			src, dst := r.input(1, shape.Uint8, size+3*Line)[2*Line:], r.place(0, size+Line)
			if most == 16 {
				var table ShortRows
				table.Describe(steps, cell)
				short := r.place(2, rows+16)
				for i, length := range lengths {
					short[i] = byte(length)
				}
				r.ReverseShortPrefixes(start(dst), start(src), start(short), (rows-1)/table.Rows+1, &table)
			} else {
				piece, order := PrefixOrder(cell)
				r.ReversePrefixes(start(dst), start(src), &lengths[0], rows, steps, cell, piece, &order)
			}
			for i := range size {
				row, step := i/bytes, i%bytes/cell
				if length := int(min(uint64(lengths[row]), uint64(steps))); step < length {
					step = length - 1 - step
				}
				if want := src[row*bytes+step*cell+i%cell]; dst[i] != want {
					r.Fatalf("cell %d, lengths %v: byte %d is %d, want %d", cell, lengths, i, dst[i], want)
				}
			}
		}
	}
}
