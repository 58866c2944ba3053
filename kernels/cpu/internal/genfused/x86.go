package main

import (
	"fmt"
	"slices"
	"strings"
)

// x86 is AVX2 with FMA, or AVX-512 F, BW, DQ and VL. Go's assembler puts the destination last and the sources
// in reverse, and only the first of those may be in memory.
type x86 struct {
	*file
	avx512 bool
	width  int
}

func (x *x86) registers() registers {
	if x.avx512 {
		return registers{name: "AVX512", bytes: 64, accumulator: 8, spare: 24, streams: true}
	}
	return registers{name: "AVX2", bytes: 32, accumulator: 8, spare: 8, streams: true}
}

func (x *x86) setWidth(bytes int) { x.width = bytes }

var x86Words = [...]string{
	sweep: "DX", views: "DI", first: "R11", current: "SI", rowIndex: "R8", column: "R9", end: "R10", constants: "R12",
	reach: "R13", p: "AX", q: "BX", t: "CX", u: "R15",
}

// do writes an instruction. A # in its name stands for S or D, and its operands are in Go's order.
func (x *x86) do(name string, operands ...any) {
	name = strings.Replace(name, "#", map[int]string{4: "S", 8: "D"}[x.width], 1)
	var texts []string
	for _, operand := range operands {
		switch o := operand.(type) {
		case word:
			operand = x86Words[o]
		case int:
			operand = fmt.Sprint("$", o)
		case vector:
			operand = x.text(o)
			if o.kind == constant && x.avx512 {
				name += ".BCST"
			}
		}
		texts = append(texts, fmt.Sprint(operand))
	}
	x.asm("%s", strings.TrimSpace(name+" "+strings.Join(texts, ", ")))
}

func (x *x86) text(v vector) string {
	switch {
	case v.kind == memory:
		return field(v.base, v.n)
	case v.kind == constant:
		return field(constants, v.n)
	case x.avx512:
		return fmt.Sprint("Z", v.n)
	}
	return fmt.Sprint("Y", v.n)
}

func field(base word, offset any) string { return fmt.Sprintf("%v(%s)", offset, x86Words[base]) }

func xmm(v vector) string { return fmt.Sprint("X", v.n) }

func (x *x86) enter() {
	x.do("MOVQ", "s+0(FP)", sweep)
	x.do("MOVQ", "code+8(FP)", first)
	x.read(views, sweep, "Sweep_Views")
	x.read(end, sweep, "Sweep_End")
	x.do("LEAQ", "constants<>(SB)", constants)
	x.do("XORL", rowIndex, rowIndex)
	x.offset(current, first, 0)
	x.jump("entry_whole")
}

func (x *x86) leave() {
	x.do("VZEROUPPER")
	x.do("RET")
}

func (x *x86) read(dst, base word, name string)        { x.do("MOVQ", field(base, name), dst) }
func (x *x86) write(base word, name string, from word) { x.do("MOVQ", from, field(base, name)) }
func (x *x86) offset(dst, from word, by any)           { x.do("LEAQ", field(from, by), dst) }
func (x *x86) subtract(dst, a word)                    { x.do("SUBQ", a, dst) }
func (x *x86) goTo(label string)                       { x.do("JMP", label) }
func (x *x86) mask(dst word, bits int)                 { x.do("ANDQ", bits, dst) }
func (x *x86) jump(name string)                        { x.do("JMP", field(current, name)) }

func (x *x86) prefetch(level int) {
	name := fmt.Sprint("PREFETCHT", level-1)
	x.read(u, p, "Fetch_Base")
	x.do("MOVQ", "Sweep_Bases"+indexed(sweep, u, 8), t)
	x.do("ADDQ", field(p, "Fetch_Offset"), t)
	x.read(u, p, "Fetch_Step")
	x.do(name, at(t, 0))
	x.do(name, indexed(t, u, 1))
	x.do(name, indexed(t, u, 2))
	x.add(t, u, 1)
	x.do(name, indexed(t, u, 2))
}

func (x *x86) add(dst, a word, scale int) {
	x.do("LEAQ", indexed(dst, a, scale), dst)
}

func indexed(base, index word, scale int) string {
	return fmt.Sprintf("(%s)(%s*%d)", x86Words[base], x86Words[index], scale)
}

func (x *x86) branch(a word, relation string, b word, label string) {
	x.do("CMPQ", a, b)
	x.do(map[string]string{"<": "JLT", "<=": "JLE"}[relation], label)
}

func (x *x86) branchIfZero(base word, name, label string) {
	x.do("CMPQ", field(base, name), 0)
	x.do("JEQ", label)
}

func (x *x86) branchIfAny(a word, bits int, label string) {
	x.do("TESTQ", bits, a)
	x.do("JNE", label)
}

func viewField(name string) string { return name + indexed(views, t, 1) }

func (x *x86) locate(dst word, operand string) {
	x.read(t, current, operand)
	x.do("MOVQ", viewField("View_Stride"), dst)
	x.do("IMULQ", rowIndex, dst)
	x.do("ADDQ", viewField("View_Start"), dst)
}

func (x *x86) addColumn(dst word, bitsPerElement int) {
	if bitsPerElement == 1 {
		x.offset(t, column, 0)
		x.do("SHRQ", 3, t)
		x.add(dst, t, 1)
	}
	for scale := 1; scale <= 8; scale *= 2 {
		if bitsPerElement/8&scale != 0 {
			x.add(dst, column, scale)
		}
	}
}

func (x *x86) load(dst, from vector) {
	switch {
	case from.kind == constant && x.avx512:
		x.do("VBROADCASTS#", x.text(from), dst)
	case from != dst:
		x.do("VMOVUPS", from, dst)
	}
}

// inRegister returns v, which it loads into spare if it must.
func (x *x86) inRegister(v, spare vector) vector {
	if v.kind == register {
		return v
	}
	x.load(spare, v)
	return spare
}

func (x *x86) splat(dst vector, from word) { x.do("VBROADCASTS#", at(from, 0), dst) }

func storeName(stream bool) string {
	if stream {
		return "VMOVNTPS"
	}
	return "VMOVUPS"
}

func (x *x86) store(to, from vector, stream bool) { x.do(storeName(stream), from, to) }
func (x *x86) storeFirst(to word, from vector)    { x.do("VMOVS#", xmm(from), at(to, 0)) }

func (x *x86) unary(op string, dst, a vector) {
	const nearestEven = 8
	switch {
	case op == "Sqrt":
		x.do("VSQRTP#", a, dst)
	case op == "Round" && x.avx512:
		x.do("VRNDSCALEP#", nearestEven, a, dst)
	case op == "Round":
		x.do("VROUNDP#", nearestEven, a, dst)
	case x.width == 4:
		x.do("VPSLLD", 23, a, dst)
	default:
		x.do("VPSLLQ", 52, a, dst)
	}
}

func (x *x86) binary(op string, dst, a, b vector) {
	x.do("V"+strings.ToUpper(op)+"P#", b, x.inRegister(a, dst), dst)
}

func (x *x86) fma(dst, a, b, c vector) {
	if dst == c {
		x.do("VFMADD231P#", b, a, dst)
		return
	}
	if dst == a && b.kind != register && c.kind == register {
		x.do("VFMADD132P#", b, c, dst)
		return
	}
	if dst != a && b.kind != register {
		a, b = b, a
	}
	x.load(dst, a)
	x.do("VFMADD213P#", c, x.inRegister(b, reg(15)), dst)
}

func (x *x86) where(relation string, dst, a, b, yes, no vector) {
	predicate := map[string]int{"Equal": 0, "NotEqual": 4, "Less": 0x11, "LessEqual": 0x12, "Greater": 0x1e}[relation]
	var mask any = reg(15)
	if x.avx512 {
		mask = "K1"
	}
	x.do("VCMPP#", predicate, b, a, mask)
	switch {
	case no.kind == zero && x.avx512:
		x.do("VMOVUP#.Z", yes, mask, dst)
	case no.kind == zero:
		x.do("VANDPS", yes, mask, dst)
	case x.avx512:
		x.do("VBLENDMP#", yes, x.inRegister(no, reg(14)), mask, dst)
	default:
		x.do("VBLENDVP#", mask, yes, x.inRegister(no, reg(14)), dst)
	}
}

func (x *x86) slide(dst, a vector, bytes int) {
	switch bytes {
	case 32:
		x.do("VEXTRACTF64X4", 1, a, fmt.Sprint("Y", dst.n))
	case 16:
		x.do("VEXTRACTF128", 1, fmt.Sprint("Y", a.n), xmm(dst))
	default:
		x.do("VPSRLDQ", bytes, xmm(a), xmm(dst))
	}
}

// listed returns an operand that holds all of some numbers, where a constant would repeat the first.
func (x *x86) listed(numbers any) string { return x.text(x.constant(numbers)) }

// narrow saturates vectors of int32s to unsigned bytes, in order, four at a time or else all in one. It
// calls use with each register of bytes, and the index of its first element.
func (x *x86) narrow(from []vector, use func(bytes string, first, count int)) {
	parts := x.registers().bytes / 16
	var order []uint32 // packing works on each 16 bytes by themselves
	for i := range 4 * parts {
		order = append(order, uint32(i%parts*4+i/parts))
	}
	x.do("VMOVUPS", x.listed(order), reg(15))
	for i := 0; i < len(from); i += 4 {
		v := func(k int) vector { return from[min(i+k, len(from)-1)] }
		x.do("VPACKSSDW", v(1), v(0), v(0))
		bytes, count, upper := xmm(v(0)), unit, v(0)
		if len(from) >= 4 {
			bytes, count, upper = x.text(v(0)), 16*parts, v(2)
			x.do("VPACKSSDW", v(3), upper, upper)
		}
		x.do("VPACKUSWB", upper, v(0), v(0))
		x.do("VPERMD", v(0), reg(15), v(0))
		use(bytes, 4*parts*i, count)
	}
}

// toBytes leans on what a conversion gives when it fails: the lowest int32.
func (x *x86) toBytes(to vector, from []vector, centred, stream bool) {
	highest := x.inRegister(x.constant(float32(255)), reg(15))
	for _, v := range from {
		x.binary("Min", v, highest, v) // which keeps NaN
		x.do("VCVTTPS2DQ", v, v)
	}
	x.narrow(from, func(bytes string, first, count int) {
		if centred {
			x.do("VXORPS", x.listed(slices.Repeat([]byte{0x80}, count)), bytes, bytes)
		}
		x.do(storeName(stream), bytes, at(to.base, to.n+first))
	})
}

// toBits takes the bits of 1.0 as an integer, which saturates to a byte whose top bit is set.
func (x *x86) toBits(to vector, from []vector, centred, little bool) {
	mirror := []byte{7, 6, 5, 4, 3, 2, 1, 0, 15, 14, 13, 12, 11, 10, 9, 8}
	x.narrow(from, func(bytes string, first, count int) {
		if !little {
			x.do("VPSHUFB", x.listed(slices.Repeat(mirror, count/16)), bytes, bytes)
		}
		if centred {
			x.do("VXORPS", x.listed(slices.Repeat([]uint64{1 << 63}, count/8)), bytes, bytes)
		}
		if bits := at(to.base, to.n+first/8); count == 64 {
			x.do("VPMOVB2M", bytes, "K1")
			x.do("KMOVQ", "K1", bits)
		} else {
			x.do("VPMOVMSKB", bytes, t)
			x.do(map[int]string{16: "MOVW", 32: "MOVL"}[count], t, bits)
		}
	})
}

func (x *x86) pick(dst, from vector, stride int) {
	if stride == 1 {
		x.do("VPMOVZXBD", from, dst)
		x.do("VCVTDQ2PS", dst, dst)
		return
	}
	broadcast, insert, order := "VBROADCASTI128", "VINSERTI128", reg(15)
	if x.avx512 {
		broadcast, insert = "VBROADCASTI32X4", "VINSERTI32X4"
	}
	// One permutation can bring each 16 bytes their four elements, where AVX2 does better with a load for each.
	parts, permutes, quads := x.registers().bytes/16, x.avx512 && stride <= 4, reg(14)
	if dst.n == 0 { // the first of the accumulator's
		x.do(broadcast, x.listed(pickOrder(stride)), order)
		if permutes {
			var places []uint32
			for i := range 4 * parts {
				places = append(places, uint32(i/4*stride+i%4))
			}
			x.do("VMOVUPS", x.listed(places), quads)
		}
	}
	if permutes {
		x.do("VPERMD", from, quads, dst)
	} else {
		x.do(broadcast, from, dst)
		for part := 1; part < parts; part++ {
			x.do(insert, part, at(from.base, from.n+4*part*stride), dst, dst)
		}
	}
	x.do("VPSHUFB", order, dst, dst)
	x.do("VCVTDQ2PS", dst, dst)
}
