package main

import "math"

// standardizers divide rather than multiply by a reciprocal, to give the bits that the other sets do.
func standardizers() {
	standardize("Float32", uint64(math.Float32bits(1)))
	standardize("Float64", math.Float64bits(1))
}

func standardize(dtype string, oneBits uint64) {
	const dst, x, mean, std, blocks, xStep, meanStep, stdStep, lines reg = 0, 1, 2, 3, 4, 5, 6, 7, 9
	const isZero, one vec = 12, 13
	const params = "dst, x, mean, std unsafe.Pointer, blocks, xStep, meanStep, stdStep int, mode Mode"
	width, xs, means, stds := widths[dtype], bank{0, 4}, bank{4, 4}, bank{8, 4}
	install("s.Standardize[shape.%s] = %s", dtype, function("standardize"+dtype, params, func() {
		zero.clear()
		one.fill(width, oneBits)
		advanceBy(block*width, xStep, meanStep, stdStep)
		times("block", blocks, func() {
			asm("MOVD $%d, %v", block*width/(16*xs.n), lines)
			times("line", lines, func() {
				xs.load(x)
				means.load(mean)
				stds.load(std)
				for i := range xs.n {
					fcmeq.on(width, isZero, stds.at(i), zero)
					bit.on(1, stds.at(i), one, isZero)
					fsub.on(width, xs.at(i), xs.at(i), means.at(i))
					fdiv.on(width, xs.at(i), xs.at(i), stds.at(i))
				}
				xs.store(dst)
			})
			asm("ADD %v, %v", xStep, x)
			asm("ADD %v, %v", meanStep, mean)
			asm("ADD %v, %v", stdStep, std)
		})
	}))
}
