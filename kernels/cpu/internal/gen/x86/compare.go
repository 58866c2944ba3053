package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

type test int

const (
	equal test = iota
	less
	lessEqual
)

func (t test) String() string { return [...]string{"Equal", "Less", "LessEqual"}[t] }

// A comparer is the code that compares one vector of x with one of y.
type comparer struct {
	// prepare does the work that needs one operand alone. For an operand that is one value, it is
	// done once.
	prepare func(from Op) []Op
	// test gives a vector of all-ones elements under AVX2, and a mask register under AVX-512.
	test func(x, y []Op) reg.Register
}

func asItIs(from Op) []Op { return []Op{from} }

// The offsets of simd.Sweep's fields.
const (
	sweepRows = 8 * iota
	sweepBlocks
	sweepDstStride
	sweepXStride
	sweepYStride
	sweepXStep
	sweepYStep
	sweepMode
	sweepXAhead
	sweepYAhead
	sweepDstAhead
)

func (v isa) comparisons() {
	for _, t := range []test{equal, less} {
		v.compare(t, 1, v.compareBools(t), "Bool")
	}
	for width := 1; width <= 8; width *= 2 {
		signed, unsigned := fmt.Sprint("Int", 8*width), fmt.Sprint("Uint", 8*width)
		v.compare(equal, width, v.compareIntegers(equal, width, true), signed, unsigned)
		v.compare(less, width, v.compareIntegers(less, width, true), signed)
		v.compare(less, width, v.compareIntegers(less, width, false), unsigned)
	}
	for t := equal; t <= lessEqual; t++ {
		v.compare(t, 2, v.compareHalves(t, 0x7c00), "Float16")
		v.compare(t, 2, v.compareHalves(t, 0x7f80), "BFloat16")
		v.compare(t, 4, v.compareFloats(t, VCMPPS), "Float32")
		v.compare(t, 8, v.compareFloats(t, VCMPPD), "Float64")
	}
}

// compare writes a CompareFunc. Whatever the dtype, it narrows the answers to bytes for one sink.
func (v isa) compare(t test, width int, setUp func() comparer, dtypes ...string) {
	name := function(fmt.Sprint("compare", t, dtypes[0], v.name), "dst, x, y unsafe.Pointer, s *Sweep")
	for _, dtype := range dtypes {
		install("s.Compare[shape.%s][%v] = %s", dtype, t, name)
	}
	dst, operands, sweep := param("dst"), [2]reg.Register{param("x"), param("y")}, param("s")
	rows, mode := copyOf(at(sweep, sweepRows)), copyOf(at(sweep, sweepMode))
	invert := v.choose(mode, modeInvert, []byte{0xff}, []byte{0})
	order := v.choose(mode, modeBigEndian, reversedGroups(8, 1), reversedGroups(1, 1))
	ones := v.splat(uint8(1))
	c, narrow := setUp(), v.narrower(width)

	// sweepWith writes the loops for one case: the operand that is one value, or -1 for neither.
	sweepWith := func(label string, fixed int) {
		times(label+"_row", rows, func() {
			to, from := copyOf(dst), [2]reg.Register{copyOf(operands[0]), copyOf(operands[1])}
			blocks := copyOf(at(sweep, sweepBlocks))
			var prepared [2][]Op
			if fixed >= 0 {
				prepared[fixed] = c.prepare(v.load(at(from[fixed], 0)))
			}
			answerBlock := func(label string) (answers []vector) {
				TESTQ(U32(modePrefetch), mode)
				detour(label+"_fetch", JNZ, func() {
					for side := range from {
						if side != fixed {
							prefetchLines(fmt.Sprint(label, side), from[side], at(sweep, sweepXAhead+8*side), width)
						}
					}
					TESTQ(U32(modeStream), mode)
					JNZ(LabelRef(label + "_fetch_back"))
					prefetchLines(label+"_dst", to, at(sweep, sweepDstAhead), 1)
				})
				for first := 0; first < block*width; first += v.bytes * width {
					answers = append(answers, v.apply(VXORPS, invert, narrow(func(i int) reg.Register {
						for side := range from {
							if side != fixed {
								prepared[side] = c.prepare(at(from[side], first+i*v.bytes))
							}
						}
						return c.test(prepared[0], prepared[1])
					})))
				}
				for side := range from {
					if side != fixed {
						ADDQ(at(sweep, sweepXStep+8*side), from[side])
					}
				}
				return answers
			}
			asBits := func(answers []vector) {
				for i, bytes := range answers {
					v.storeBits(v.apply(VPSHUFB, bytes, order), at(to, i*v.bytes/8))
				}
				ADDQ(U8(block/8), to)
			}
			asBytes := func(answers []vector) {
				for _, bytes := range answers {
					VANDPS(ones, bytes, bytes)
				}
				v.store(label+"_stream", mode, at(to, 0), answers...)
				ADDQ(U8(block), to)
			}
			if width <= 2 { // a block is so little work that a branch in it shows
				ifMode(label+"_bits", mode, modeBits,
					func() { times(label+"_bit_block", blocks, func() { asBits(answerBlock(label + "_bit")) }) },
					func() { times(label+"_byte_block", blocks, func() { asBytes(answerBlock(label + "_byte")) }) })
			} else {
				times(label+"_block", blocks, func() {
					answers := answerBlock(label)
					ifMode(label+"_bits", mode, modeBits, func() { asBits(answers) }, func() { asBytes(answers) })
				})
			}
			ADDQ(at(sweep, sweepDstStride), dst)
			ADDQ(at(sweep, sweepXStride), operands[0])
			ADDQ(at(sweep, sweepYStride), operands[1])
		})
		done()
	}
	// Equal is nearly always given the one value second, and wide elements wait for memory in any case.
	for side, label := range []string{"fixed_x", "fixed_y"} {
		if width <= 4 && (t != equal || side == 1) {
			CMPQ(at(sweep, sweepXStep+8*side), U8(0))
			JNE(LabelRef("not_" + label))
			sweepWith(label, side)
			Label("not_" + label)
		}
	}
	sweepWith("any", -1)
}

// prefetchLines fetches some lines from a distance ahead of an address, unless that is 0.
func prefetchLines(label string, from reg.Register, ahead Mem, lines int) {
	distance := copyOf(ahead)
	TESTQ(distance, distance)
	JZ(LabelRef(label + "_cached"))
	for i := range lines {
		PREFETCHT0(indexed(from, distance, 1, i*line))
	}
	Label(label + "_cached")
}

// reversedGroups returns the byte order that reverses the elements within each group of bytes.
func reversedGroups(group, width int) []byte {
	order := make([]byte, 16)
	for i := range order {
		order[i] = byte(i ^ (group - width))
	}
	return order
}

func (v isa) storeBits(bytes vector, to Mem) {
	if v == avx512 {
		k := K()
		VPMOVB2M(bytes, k)
		KMOVQ(k, to)
		return
	}
	bits := GP32()
	VPMOVMSKB(bytes, bits)
	MOVL(bits, to)
}

// narrower returns the code that joins width answers into one vector of all-ones bytes, in order.
func (v isa) narrower(width int) func(answer func(i int) reg.Register) vector {
	var join func(a, b reg.Register, width int) reg.Register
	var finish func(reg.Register) vector
	if v == avx512 {
		join = func(a, b reg.Register, n int) reg.Register {
			k := K()
			map[int]func(a, b, k Op){8: KUNPCKBW, 16: KUNPCKWD, 32: KUNPCKDQ}[32*n/width](a, b, k)
			return k
		}
		finish = func(k reg.Register) vector {
			bytes := ZMM()
			VPMOVM2B(k, bytes)
			return bytes
		}
	} else {
		join = func(a, b reg.Register, n int) reg.Register {
			if n == width {
				return v.apply(VPACKSSWB, a, b)
			}
			return v.apply(VPACKSSDW, a, b)
		}
		finish = unscrambler(width)
	}
	return func(answer func(int) reg.Register) vector {
		var tree func(first, n int) reg.Register
		tree = func(first, n int) reg.Register {
			if n == 1 {
				return answer(first)
			}
			return join(tree(first, n/2), tree(first+n/2, n/2), n)
		}
		return finish(tree(0, width))
	}
}

// unscrambler returns the code that undoes AVX2's packing, which works within each half of a vector.
func unscrambler(width int) func(reg.Register) vector {
	var words, pairs vector
	if width >= 4 {
		words = avx2.load(constant(bytesOf([]uint32{0, 4, 1, 5, 2, 6, 3, 7})))
	}
	if width == 8 {
		pairs = avx2.repeat([]byte{0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13, 10, 11, 14, 15})
	}
	return func(packed reg.Register) vector {
		bytes := packed.(vector)
		if width == 2 {
			VPERMQ(U8(0b11_01_10_00), bytes, bytes)
		}
		if width >= 4 {
			VPERMD(bytes, words, bytes)
		}
		if width == 8 {
			VPSHUFB(pairs, bytes, bytes)
		}
		return bytes
	}
}

// inRegister returns an operand as a vector, loading it if it is in memory.
func (v isa) inRegister(x Op) vector {
	if r, ok := x.(vector); ok {
		return r
	}
	return v.load(x)
}

// testSigned compares signed integers. AVX2 has no LessEqual.
func (v isa) testSigned(t test, width int, x, y Op) reg.Register {
	if t == equal && IsMem(y) && !IsMem(x) {
		x, y = y, x
	}
	if v == avx512 {
		k := K()
		swapped := [...]uint8{equal: 0, less: 6, lessEqual: 5}[t] // y on the left, so that x may be in memory
		map[int]instruction{1: VPCMPB, 2: VPCMPW, 4: VPCMPD, 8: VPCMPQ}[width](U8(swapped), x, v.inRegister(y), k)
		return k
	}
	if t == equal {
		return v.apply(map[int]any{1: VPCMPEQB, 2: VPCMPEQW, 4: VPCMPEQD, 8: VPCMPEQQ}[width], v.inRegister(y), x)
	}
	return v.apply(map[int]any{1: VPCMPGTB, 2: VPCMPGTW, 4: VPCMPGTD, 8: VPCMPGTQ}[width], v.inRegister(y), x)
}

func (v isa) compareIntegers(t test, width int, signed bool) func() comparer {
	return func() comparer {
		c := comparer{asItIs, func(x, y []Op) reg.Register { return v.testSigned(t, width, x[0], y[0]) }}
		if !signed { // flipping the top bit puts unsigned integers in signed order
			top := v.repeat(append(make([]byte, width-1), 0x80))
			c.prepare = func(from Op) []Op { return []Op{v.apply(VXORPS, top, from)} }
		}
		return c
	}
}

func (v isa) compareBools(t test) func() comparer {
	return func() comparer {
		c, one := v.compareIntegers(t, 1, true)(), v.splat(uint8(1))
		c.prepare = func(from Op) []Op { return []Op{v.apply(VPMINUB, one, from)} }
		return c
	}
}

func (v isa) compareFloats(t test, compare instruction) func() comparer {
	return func() comparer {
		return comparer{asItIs, func(x, y []Op) reg.Register {
			var answer reg.Register = YMM()
			if v == avx512 {
				answer = K()
			}
			if IsMem(y[0]) {
				compare(U8([...]uint8{cmpEqual, cmpLess, cmpLessEqual}[t]), y[0], v.inRegister(x[0]), answer)
			} else {
				compare(U8([...]uint8{cmpEqual, cmpGreater, cmpGreaterEqual}[t]), x[0], y[0], answer)
			}
			return answer
		}}
	}
}

// compareHalves compares 16-bit floats as integers, as the portable loop does.
func (v isa) compareHalves(t test, infinity uint16) func() comparer {
	return func() comparer {
		magnitudes, firstNaN, zero := v.splat(uint16(0x7fff)), v.splat(infinity+1), v.zero()
		const magnitude, key = 0, 1
		prepare := func(from Op) []Op {
			h := v.inRegister(from)
			unsigned := v.apply(VANDPS, h, magnitudes)
			if v == avx2 {
				VPSIGNW(h, unsigned, h)
			} else {
				negative := K()
				VPMOVW2M(h, negative)
				VPSUBW(unsigned, zero, negative, h)
			}
			return []Op{magnitude: unsigned, key: h}
		}
		return comparer{prepare, func(x, y []Op) reg.Register {
			ordered := v.testSigned(less, 2, v.apply(VPMAXSW, x[magnitude], y[magnitude]), firstNaN)
			switch {
			case v == avx512:
				KANDD(v.testSigned(t, 2, x[key], y[key]), ordered, ordered)
			case t == lessEqual:
				VANDNPS(ordered, v.testSigned(less, 2, y[key], x[key]), ordered)
			default:
				VANDPS(ordered, v.testSigned(t, 2, x[key], y[key]), ordered)
			}
			return ordered
		}}
	}
}

func (v isa) unpack() {
	install("s.Unpack = %s", function("unpack"+v.name, "dst, src unsafe.Pointer, blocks int, mode Mode"))
	dst, src, blocks, mode := param("dst"), param("src"), param("blocks"), param("mode")
	pick := v.choose(mode, modeBigEndian, []byte{128, 64, 32, 16, 8, 4, 2, 1}, []byte{1, 2, 4, 8, 16, 32, 64, 128})
	ones := v.splat(uint8(1))
	owners := make([]byte, block) // the byte of bits that each answer comes from
	for i := range owners {
		owners[i] = byte(i / 8)
	}
	var orders []vector
	for i := 0; i < block; i += v.bytes {
		orders = append(orders, v.load(constant(owners).Offset(i)))
	}
	v.eitherStore("stream", mode, func(label string, store storer) {
		times(label, blocks, func() {
			bits := v.vector()
			VPBROADCASTQ(at(src, 0), bits)
			for i, order := range orders {
				store(at(dst, i*v.bytes), v.apply(VPMINUB, v.apply(VANDPS, v.apply(VPSHUFB, bits, order), pick), ones))
			}
			ADDQ(U8(block/8), src)
			ADDQ(U8(block), dst)
		})
	})
	done()
}
