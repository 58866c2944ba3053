package main

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
)

// neon is Armv8.0's Advanced SIMD. Go's assembler lacks most of its float instructions, so those are WORDs,
// with their text beside them for `make check-neon`. A word is the register of its own number.
type neon struct {
	*file
	width int
}

func (n *neon) registers() registers {
	return registers{name: "NEON", bytes: 16, accumulator: 16, spare: 12}
}

// The registers after the spare ones hold the operands that come from memory, and a mask.
var neonA, neonB, neonMask = reg(28), reg(29), reg(30)

func (n *neon) setWidth(bytes int) { n.width = bytes }

func (n *neon) enter() {
	n.asm("MOVD s+0(FP), R%d", sweep)
	n.asm("MOVD code+8(FP), R%d", first)
	n.read(views, sweep, "Sweep_Views")
	n.read(end, sweep, "Sweep_End")
	n.asm("MOVD $constants<>(SB), R%d", constants)
	n.asm("MOVD ZR, R%d", rowIndex)
	n.offset(current, first, 0)
	n.jump("entry_whole")
}

func (n *neon) leave()                            { n.asm("RET") }
func (n *neon) read(dst, base word, field string) { n.asm("MOVD %s(R%d), R%d", field, base, dst) }
func (n *neon) write(base word, field string, from word) {
	n.asm("MOVD R%d, %s(R%d)", from, field, base)
}
func (n *neon) offset(dst, from word, by any) { n.asm("ADD $%v, R%d, R%d", by, from, dst) }
func (n *neon) subtract(dst, a word)          { n.asm("SUB R%d, R%d", a, dst) }
func (n *neon) mask(dst word, bits int)       { n.asm("AND $%d, R%d", bits, dst) }
func (n *neon) goTo(label string)             { n.asm("JMP %s", label) }

func (n *neon) prefetch(level int) {
	n.read(u, p, "Fetch_Base")
	n.offset(t, sweep, "Sweep_Bases")
	n.asm("MOVD (R%d)(R%d<<3), R%[1]d", t, u)
	n.read(u, p, "Fetch_Offset")
	n.add(t, u, 1)
	n.read(u, p, "Fetch_Step")
	for range 4 {
		n.asm("PRFM (R%d), PLDL%dKEEP", t, level)
		n.add(t, u, 1)
	}
}

func (n *neon) branchIfZero(base word, field, label string) {
	n.read(t, base, field)
	n.asm("CBZ R%d, %s", t, label)
}

func (n *neon) branchIfAny(a word, bits int, label string) {
	n.asm("TST $%d, R%d", bits, a)
	n.asm("BNE %s", label)
}

func (n *neon) add(dst, a word, scale int) {
	n.asm("ADD R%d<<%d, R%d", a, bits.TrailingZeros(uint(scale)), dst)
}

func (n *neon) branch(a word, relation string, b word, label string) {
	n.asm("CMP R%d, R%d", b, a)
	n.asm("%s %s", map[string]string{"<": "BLT", "<=": "BLE"}[relation], label)
}

func (n *neon) jump(field string) {
	n.read(t, current, field)
	n.asm("JMP (R%d)", t)
}

func (n *neon) locate(dst word, operand string) {
	n.read(t, current, operand)
	n.add(t, views, 1)
	n.asm("LDP View_Start(R%d), (R%d, R%[1]d)", t, dst) // and the stride, which follows it
	n.asm("MADD R%d, R%d, R%d, R%[2]d", t, dst, rowIndex)
}

func (n *neon) addColumn(dst word, bitsPerElement int) {
	if bitsPerElement == 1 {
		n.asm("ADD R%d>>3, R%d", column, dst)
	}
	for scale := 1; scale <= 8; scale *= 2 {
		if bitsPerElement/8&scale != 0 {
			n.add(dst, column, scale)
		}
	}
}

func (n *neon) address(v vector) string {
	if v.kind == constant {
		v.base = constants
	}
	return fmt.Sprintf("%d(R%d)", v.n, v.base)
}

// floats is Go's name for a vector of floats.
func (n *neon) floats() string { return map[int]string{4: "S4", 8: "D2"}[n.width] }

// do writes an instruction that Go knows, on registers that are given with the destination first.
func (n *neon) do(name, arrangement string, operands ...vector) {
	var texts []string
	for _, v := range slices.Backward(operands) {
		texts = append(texts, fmt.Sprintf("V%d.%s", v.n, arrangement))
	}
	n.asm("%s %s", name, strings.Join(texts, ", "))
}

// encodings have their registers and their size left as 0.
var encodings = map[string]uint32{
	"fadd": 0x4e20d400, "fsub": 0x4ea0d400, "fmul": 0x6e20dc00, "fdiv": 0x6e20fc00, "fmla": 0x4e20cc00,
	"fcmeq": 0x4e20e400, "fcmge": 0x6e20e400, "fcmgt": 0x6ea0e400,
	"fsqrt": 0x6ea1f800, "frintn": 0x4e218800, "fcvtzu": 0x6ea1b800, "ucvtf": 0x6e21d800,
}

// encode writes an instruction on floats.
func (n *neon) encode(name string, operands ...vector) {
	encoding := encodings[name] | uint32(n.width/8)<<22
	var texts []string
	for i, v := range operands {
		encoding |= uint32(v.n) << []int{0, 5, 16}[i]
		texts = append(texts, fmt.Sprintf("v%d.%s", v.n, map[int]string{4: "4s", 8: "2d"}[n.width]))
	}
	n.asm("WORD $%#08x // %s %s", encoding, name, strings.Join(texts, ", "))
}

func (n *neon) load(dst, from vector) {
	switch {
	case from.kind == zero:
		n.asm("VMOVI $0, V%d.B16", dst.n)
	case from.kind != register:
		n.asm("FMOVQ %s, F%d", n.address(from), dst.n)
	case from != dst:
		n.do("VMOV", "B16", dst, from)
	}
}

// inRegister returns v, which it loads into spare if it must.
func (n *neon) inRegister(v, spare vector) vector {
	if v.kind == register {
		return v
	}
	n.load(spare, v)
	return spare
}

func (n *neon) splat(dst vector, from word)   { n.asm("VLD1R (R%d), [V%d.%s]", from, dst.n, n.floats()) }
func (n *neon) store(to, from vector, _ bool) { n.asm("FMOVQ F%d, %s", from.n, n.address(to)) }

func (n *neon) storeFirst(to word, from vector) {
	n.asm("FMOV%c F%d, (R%d)", n.floats()[0], from.n, to)
}

func (n *neon) unary(op string, dst, a vector) {
	if op == "ToExponent" {
		n.do(fmt.Sprintf("VSHL $%d,", map[int]int{4: 23, 8: 52}[n.width]), n.floats(), dst, a)
		return
	}
	n.encode(map[string]string{"Sqrt": "fsqrt", "Round": "frintn"}[op], dst, a)
}

func (n *neon) binary(op string, dst, a, b vector) {
	a, b = n.inRegister(a, neonA), n.inRegister(b, neonB)
	switch op {
	case "Min": // Arm's own treats NaN and zeros otherwise
		n.where("Less", dst, a, b, a, b)
	case "Max":
		n.where("Greater", dst, a, b, a, b)
	case "And":
		n.do("VAND", "B16", dst, a, b)
	default:
		n.encode("f"+strings.ToLower(op), dst, a, b)
	}
}

func (n *neon) fma(dst, a, b, c vector) {
	sum := dst
	if dst == a {
		sum = neonMask
	}
	n.load(sum, c)
	n.encode("fmla", sum, n.inRegister(a, neonA), n.inRegister(b, neonB))
	n.load(dst, sum)
}

func (n *neon) where(relation string, dst, a, b, yes, no vector) {
	b = n.inRegister(b, neonB)
	switch relation {
	case "Less", "LessEqual":
		a, b = b, a
	case "NotEqual":
		yes, no = no, yes
	}
	name := map[string]string{
		"Less": "fcmgt", "Greater": "fcmgt", "LessEqual": "fcmge", "Equal": "fcmeq", "NotEqual": "fcmeq",
	}[relation]
	n.encode(name, neonMask, a, b)
	switch {
	case no.kind == zero:
		n.do("VAND", "B16", dst, yes, neonMask)
	case dst == yes:
		n.do("VBIF", "B16", dst, n.inRegister(no, neonB), neonMask)
	default:
		n.load(dst, no)
		n.do("VBIT", "B16", dst, n.inRegister(yes, neonB), neonMask)
	}
}

func (n *neon) slide(dst, a vector, bytes int) {
	n.do(fmt.Sprintf("VEXT $%d,", bytes), "B16", dst, a, a)
}

// narrow takes the low byte of the low or the high half of each element in a unit.
func (n *neon) narrow(half string, from []vector) vector {
	n.do(half, "H8", from[0], from[0], from[1])
	n.do(half, "H8", from[2], from[2], from[3])
	n.do("VUZP1", "B16", from[0], from[0], from[2])
	return from[0]
}

func (n *neon) centre(bytes vector) {
	n.do("VEOR", "B16", bytes, bytes, n.inRegister(n.constant(uint8(0x80)), neonB))
}

func (n *neon) toBytes(to vector, from []vector, centred, _ bool) {
	highest := n.inRegister(n.constant(uint32(255)), neonA)
	for _, v := range from {
		n.encode("fcvtzu", v, v) // which saturates, and turns NaN into 0
		n.do("VUMIN", "S4", v, v, highest)
	}
	for i := 0; i < len(from); i += 4 {
		bytes := n.narrow("VUZP1", from[i:])
		if centred {
			n.centre(bytes)
		}
		n.store(at(to.base, to.n+4*i), bytes, false)
	}
}

// toBits gives each true element its bit in a byte, and adds each eight.
func (n *neon) toBits(to vector, from []vector, centred, little bool) {
	weights := []byte{1, 2, 4, 8, 16, 32, 64, 128}
	if !little {
		slices.Reverse(weights)
	}
	for i := 0; i < len(from); i += 4 {
		bytes := n.narrow("VUZP2", from[i:])
		n.do("VCMTST", "B16", bytes, bytes, bytes)
		n.binary("And", bytes, bytes, n.constant(weights))
		for range 3 {
			n.do("VADDP", "B16", bytes, bytes, bytes)
		}
		if centred {
			n.centre(bytes)
		}
		n.asm("VMOV V%d.H[0], R%d", bytes.n, t)
		n.asm("MOVH R%d, %s", t, n.address(at(to.base, to.n+i/2)))
	}
}

func (n *neon) pick(dst, from vector, stride int) {
	if dst.n == 0 { // the first of the accumulator's
		n.load(neonMask, n.constant(pickOrder(stride)))
	}
	n.load(dst, from)
	n.asm("VTBL V%d.B16, [V%d.B16], V%[2]d.B16", neonMask.n, dst.n)
	n.encode("ucvtf", dst, dst)
}
