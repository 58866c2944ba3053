package simd

import (
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"unsafe"

	"github.com/tadpole/tadpole/shape"
)

var (
	reference = portable()
	floats    = []shape.DType{shape.Float32, shape.Float64}
	widths    = []int{1, 2, 4, 8}
)

func TestExpectedSetIsAvailable(t *testing.T) {
	name := os.Getenv("TADPOLE_EXPECT_CPU")
	if name != "" && !slices.ContainsFunc(Available(), func(s *Set) bool { return s.Name == name }) {
		t.Fatalf("TADPOLE_EXPECT_CPU is %q, which this machine cannot run", name)
	}
}

// TestLoops also runs in emulators, so its cases are few and small.
func TestLoops(t *testing.T) {
	var arenas [4][]byte
	for i := range arenas {
		arenas[i] = pages(t, arenaBytes)
	}
	for _, set := range Available() {
		t.Run(set.Name, func(t *testing.T) {
			for _, loop := range []struct {
				name string
				test func(*rig)
			}{
				{"compare", testCompare}, {"unpack", testUnpack},
				{"convert", func(r *rig) { testConvert(r, false) }}, {"tofloat16", func(r *rig) { testConvert(r, true) }},
				{"sums", testSums}, {"bytesums", testByteSums}, {"rows", testReverseAndSplat}, {"transpose", testTranspose},
				{"shuffle", testShuffle}, {"lines", testLines}, {"onehot", testOneHot},
				{"prefixes", testReversePrefixes}, {"spread", testSpread}, {"keys", testKeys}, {"scores", testScores},
				{"recenter", testRecenter}, {"pixels", testReversePixels}, {"flip", testFlipPrefix},
				{"pickbits", testPickBits}, {"flipsigns", testFlipSigns},
			} {
				t.Run(loop.name, func(t *testing.T) {
					rng := rand.New(rand.NewPCG(3, 4))
					loop.test(&rig{t, set, rng, arenas, false})
					loop.test(&rig{t, set, rng, arenas, true})
				})
			}
		})
	}
}

// blocks returns an operand of some rows of blocks, and its step. Unless the lowest bit of moving is
// set, the step is 0 and each row is one block of one value.
func (r *rig) blocks(arena int, dtype shape.DType, rows, blocks, moving int) (unsafe.Pointer, int) {
	step := Block * (moving & 1)
	data := r.input(arena, dtype, rows*(Block+(blocks-1)*step))
	for i := 0; step == 0 && i < rows*Block; i++ {
		setElement(data, i, element(dtype, data, i/Block*Block))
	}
	return start(data), step * dtype.Size()
}

func testCompare(r *rig) {
	for _, dtype := range shape.DTypes() {
		for test, plain := range reference.Compare[dtype] {
			for moving := 0; plain != nil && moving < 4; moving++ {
				s := Sweep{Rows: 4 - moving, Blocks: 1 + (moving+int(bit(r.atEnd)))%3}
				s.XAhead, s.YAhead, s.DstAhead = 1<<10, 2<<10, 4<<10
				var x, y unsafe.Pointer
				x, s.XStep = r.blocks(1, dtype, s.Rows, s.Blocks, moving)
				y, s.YStep = r.blocks(2, dtype, s.Rows, s.Blocks, moving>>1)
				s.DstStride, s.XStride, s.YStride = s.Blocks*Block, max(s.Blocks*s.XStep, Block*dtype.Size()), max(s.Blocks*s.YStep, Block*dtype.Size())
				answers := make([]uint8, s.Rows*s.DstStride)
				plain(start(answers), x, y, &s)
				for _, s.Mode = range r.modes(Invert | Bits | BigEndian | Stream | Prefetch) {
					s.DstStride = s.Blocks * Block >> (3 * bit(s.Mode&Bits != 0))
					r.check(shape.Uint8, s.Rows*s.DstStride, func(dst unsafe.Pointer) { r.Compare[dtype][test](dst, x, y, &s) },
						func(want []byte) { writeAnswers(want, answers, s.Mode) }, dtype, "test", test, s)
				}
			}
		}
	}
}

func writeAnswers(dst, answers []byte, mode Mode) {
	clear(dst)
	for i, answer := range answers {
		if answer ^= bit(mode&Invert != 0); mode&Bits == 0 {
			dst[i] = answer
		} else {
			dst[i/8] |= answer << bitPlace(i, mode)
		}
	}
}

func bitPlace(i int, mode Mode) int {
	if mode&BigEndian != 0 {
		return 7 - i%8
	}
	return i % 8
}

func testUnpack(r *rig) {
	for _, mode := range r.modes(BigEndian | Stream) {
		for _, blocks := range []int{1, 2, 9} {
			src := r.input(1, shape.Uint8, blocks*Block/8)
			r.check(shape.Uint8, blocks*Block, func(dst unsafe.Pointer) { r.Unpack(dst, start(src), blocks, mode) }, func(want []byte) {
				for i := range want {
					want[i] = src[i/8] >> bitPlace(i, mode) & 1
				}
			}, "mode", mode)
		}
	}
}

func testConvert(r *rig, toFloat16 bool) {
	lengths := []int{7, 16, 256}
	if r.atEnd {
		lengths = []int{1, 32, 63}
	}
	for _, from := range shape.DTypes() {
		for _, to := range shape.DTypes() {
			convert := r.Convert[from][to]
			if convert == nil || from == to || toFloat16 != (to == shape.Float16) {
				continue
			}
			for _, n := range lengths {
				src := r.input(1, from, n)
				if n == 256 { // every edge
					copy(src, pools[from])
				}
				r.check(to, n, func(dst unsafe.Pointer) { convert(dst, start(src), n) }, func(want []byte) {
					for i := range n {
						setElement(want, i, element(from, src, i).Cast(to))
					}
				}, from, "to", to)
			}
		}
	}
}
