package fused

import (
	"math"
	"unsafe"

	"github.com/tadpole/tadpole/internal/number"
	"github.com/tadpole/tadpole/internal/row"
	"github.com/tadpole/tadpole/internal/row/exp"
)

type float interface{ float32 | float64 }

// A stretch is the part of a row that the portable loop has in hand. Unlike the others, it never overruns.
type stretch[T float] struct {
	views       unsafe.Pointer
	row, column int
	x, strands  [row.Strands]T
	repeated    [2][row.Strands]T // single operands
}

func interpret[T float](s *Sweep, code []Instruction) {
	st := stretch[T]{views: unsafe.Pointer(s.Views)}
	end := &code[len(code)-1]
	for st.row = range s.Rows {
		if end.op == EndSum {
			clear(st.strands[:])
		}
		greatest := T(math.Inf(-1))
		for st.column = s.First; st.column < s.End; st.column += len(st.x) {
			x := st.x[:min(len(st.x), s.End-st.column)]
			for i := 1; i < len(code)-1; i++ {
				st.execute(&code[i], x)
			}
			switch end.op {
			case EndSum:
				arithmetic(Add, st.strands[:len(x)], x)
			case EndGreatest:
				for _, v := range x {
					greatest = scalar[T]{}.Max(v, greatest)
				}
			}
		}
		switch end.op {
		case EndSum:
			for half := row.Strands / 2; half > 0; half /= 2 {
				arithmetic(Add, st.strands[:half], st.strands[half:])
			}
			*(*T)(st.at(end.a, 0)) = st.strands[0]
		case EndGreatest:
			*(*T)(st.at(end.a, 0)) = greatest + 0 // which turns -0 into +0
		}
	}
}

// at returns the address of a byte in an operand's row.
func (st *stretch[T]) at(place, offset int) unsafe.Pointer {
	view := (*View)(unsafe.Add(st.views, place))
	return unsafe.Add(view.Start, st.row*view.Stride+offset)
}

// operand returns n elements of an instruction's operand 0 or 1.
func (st *stretch[T]) operand(in *Instruction, which, n int) []T {
	place := [...]int{in.a, in.b}[which]
	if in.singles>>which&1 == 0 {
		return unsafe.Slice((*T)(st.at(place, st.column*int(unsafe.Sizeof(T(0))))), n)
	}
	repeated, single := st.repeated[which][:n], *(*T)(st.at(place, 0))
	for i := range repeated {
		repeated[i] = single
	}
	return repeated
}

func (st *stretch[T]) bytes(in *Instruction, offset, n int) []byte {
	return unsafe.Slice((*byte)(st.at(in.a, offset)), n)
}

func (st *stretch[T]) execute(in *Instruction, x []T) {
	switch n := len(x); in.op {
	case Load:
		copy(x, st.operand(in, 0, n))
	case Store:
		copy(st.operand(in, 0, n), x)
	case Add, Sub, Mul, Div, Min, Max, Peak:
		arithmetic(in.op, x, st.operand(in, 0, n))
	case Less, Greater, LessEqual, Equal, NotEqual:
		compare(in.op, x, st.operand(in, 0, n))
	case FMA, Select:
		ternary(in.op, x, st.operand(in, 0, n), st.operand(in, 1, n))
	case DivTame, DivCode:
		for i, negated := range st.operand(in, 1, n) {
			x[i] /= -negated
		}
	case Square:
		arithmetic(Mul, x, x)
	case Abs, Sqrt, Round, Exp:
		unary(in.op, x)
	case Bytes, CentredBytes:
		saturate(st.bytes(in, st.column, n), x, in.op == CentredBytes)
	case BigBits, CentredBigBits, LittleBits, CentredLittleBits:
		pack(in.op, st.bytes(in, st.column/8, (n+7)/8), x)
	case Pick1, Pick2, Pick3, Pick4, Pick5:
		stride := int(in.op-Pick1) + 1
		picked := st.bytes(in, st.column*stride, (n-1)*stride+1)
		for i := range x {
			x[i] = T(picked[i*stride])
		}
	}
}

func arithmetic[T float](op Op, x, a []T) {
	a = a[:len(x)]
	switch op {
	case Add:
		for i := range x {
			x[i] += a[i]
		}
	case Sub:
		for i := range x {
			x[i] -= a[i]
		}
	case Mul:
		for i := range x {
			x[i] *= a[i]
		}
	case Div:
		for i := range x {
			x[i] /= a[i]
		}
	case Min:
		for i := range x {
			x[i] = scalar[T]{}.Min(x[i], a[i])
		}
	default:
		for i, v := range x {
			if op == Max || !math.IsNaN(float64(v)) {
				x[i] = scalar[T]{}.Max(v, a[i])
			}
		}
	}
}

func bit(b bool) uint8 {
	if b {
		return 1
	}
	return 0
}

// compare looks each answer up, since a branch on the data would often be mispredicted.
func compare[T float](op Op, x, a []T) {
	// The answers for unordered, less, equal and greater.
	answers := [...][4]T{Less: {0, 1, 0, 0}, Greater: {0, 0, 0, 1}, LessEqual: {0, 1, 1, 0}, Equal: {0, 0, 1, 0},
		NotEqual: {1, 1, 0, 1}}[op]
	for i, v := range a[:len(x)] {
		x[i] = answers[(bit(x[i] < v)+2*bit(x[i] == v)+3*bit(x[i] > v))&3]
	}
}

func ternary[T float](op Op, x, a, b []T) {
	for i, v := range x {
		if op == FMA {
			x[i] = scalar[T]{}.FMA(v, a[i], b[i])
		} else {
			x[i] = [...]T{b[i], a[i]}[bit(v != 0)]
		}
	}
}

func unary[T float](op Op, x []T) {
	format := exp.Float64
	if (scalar[T]{}).narrow() {
		format = exp.Float32
	}
	for i, v := range x {
		switch op {
		case Abs:
			x[i] = T(math.Abs(float64(v)))
		case Sqrt:
			x[i] = T(math.Sqrt(float64(v)))
		case Round:
			x[i] = T(math.RoundToEven(float64(v)))
		default:
			x[i] = exp.Of(scalar[T]{}, format, v)
		}
	}
}

func saturate[T float](dst []byte, x []T, centred bool) {
	for i, v := range x {
		// Masks pick the answer, since data often lies on both sides of a limit. NaN is in no range.
		inside, above := -(bit(v > 0) & bit(v < 256)), -bit(v >= 256)
		dst[i] = (uint8(int32(v))&inside | above) ^ bit(centred)<<7
	}
}

func pack[T float](op Op, dst []byte, x []T) {
	mirror := 7 * int(bit(op == BigBits || op == CentredBigBits))
	for i := range dst {
		packed := bit(op == CentredBigBits || op == CentredLittleBits) << 7
		for j, v := range x[8*i : min(8*i+8, len(x))] {
			packed ^= bit(v != 0) << ((j ^ mirror) & 7)
		}
		dst[i] = packed
	}
}

// scalar is an exp.Arithmetic on single numbers.
type scalar[T float] struct{}

func (scalar[T]) narrow() bool          { return unsafe.Sizeof(T(0)) == 4 }
func (scalar[T]) Const(value float64) T { return T(value) }
func (scalar[T]) Sub(a, b T) T          { return a - b }
func (scalar[T]) Mul(a, b T) T          { return a * b }

func (scalar[T]) Min(a, b T) T {
	if a < b {
		return a
	}
	return b
}

func (scalar[T]) Max(a, b T) T {
	if a > b {
		return a
	}
	return b
}

func (s scalar[T]) FMA(a, b, c T) T {
	if s.narrow() {
		return T(number.FMA32(float32(a), float32(b), float32(c)))
	}
	return T(math.FMA(float64(a), float64(b), float64(c)))
}

func (s scalar[T]) ToExponent(a T) T {
	if s.narrow() {
		return T(math.Float32frombits(math.Float32bits(float32(a)) << 23))
	}
	return T(math.Float64frombits(math.Float64bits(float64(a)) << 52))
}
