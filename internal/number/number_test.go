package number

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/tadpole/tadpole/shape"
)

// samples returns numbers of every dtype, around each power of two where some dtype ends or thins out.
func samples() (all []Number) {
	random, seen := rand.New(rand.NewPCG(1, 2)), map[Number]bool{}
	for _, d := range shape.DTypes() {
		add := func(bits uint64) {
			if n := (Number{d, bits & mask(d)}); !seen[n] {
				seen[n], all = true, append(all, n)
			}
		}
		for _, exponent := range []int{-2000, -149, -24, -1, 0, 7, 8, 15, 16, 24, 31, 32, 53, 63, 64, 128, 2000} {
			for _, sign := range []float64{1, -1} {
				bits := Float(math.Ldexp(sign, exponent)).Cast(d).Bits
				add(bits - 1)
				add(bits)
				add(bits + 1)
			}
		}
		for range 10 {
			add(random.Uint64())
		}
		// Just past a tie of float32 and of bfloat16, by less than a float64 can tell.
		add(1<<60 + 1<<36 + 1)
		add(1<<60 + 1<<52 + 1)
	}
	return all
}

// exact returns nil for NaN.
func exact(n Number) *big.Float {
	switch unused := 64 - 8*n.DType.Size(); {
	case n.DType == shape.Bool:
		return new(big.Float).SetUint64(min(n.Bits, 1))
	case n.DType.IsSigned():
		return new(big.Float).SetInt64(int64(n.Bits<<unused) >> unused)
	case n.DType.IsInteger():
		return new(big.Float).SetUint64(n.Bits)
	case math.IsNaN(n.Float64()):
		return nil
	}
	return big.NewFloat(n.Float64())
}

func TestOrderIsExact(t *testing.T) {
	all := samples()
	values := make([]*big.Float, len(all))
	for i, n := range all {
		values[i] = exact(n)
	}
	for i, a := range all {
		for j, b := range all {
			order, ordered := Order(a, b)
			if ordered != (values[i] != nil && values[j] != nil) || ordered && order != values[i].Cmp(values[j]) {
				t.Fatalf("%v %v against %v %v gives %d, %v", a.DType, a, b.DType, b, order, ordered)
			}
		}
	}
}

func TestCastToIntegers(t *testing.T) {
	for _, n := range samples() {
		v := exact(n)
		if got := n.Cast(shape.Bool); got.Bits > 1 || (got.Bits == 1) != (v == nil || v.Sign() != 0) {
			t.Errorf("%v %v as a bool is %d", n.DType, n, got.Bits)
		}
		for to := shape.Int8; to <= shape.Uint64; to++ {
			want := new(big.Float)
			switch lowest, highest := Limits(to); {
			case v == nil:
			case v.Cmp(exact(lowest)) < 0:
				want = exact(lowest)
			case v.Cmp(exact(highest)) > 0:
				want = exact(highest)
			default:
				whole, _ := v.Int(nil)
				want.SetInt(whole)
			}
			if got := n.Cast(to); got.DType != to || got.Bits > mask(to) || exact(got).Cmp(want) != 0 {
				t.Errorf("%v %v as %v is %v, want %v", n.DType, n, to, got, want)
			}
		}
	}
}

func TestIntegersRoundToFloatsOnce(t *testing.T) {
	for _, n := range samples() {
		for to, precision := range map[shape.DType]uint{shape.BFloat16: 8, shape.Float32: 24, shape.Float64: 53} {
			if !n.DType.IsFloat() && exact(n.Cast(to)).Cmp(exact(n).SetPrec(precision)) != 0 {
				t.Errorf("%v %v as %v is %v", n.DType, n, to, n.Cast(to))
			}
		}
	}
}

func TestTowardIsTheNearestOnThatSide(t *testing.T) {
	byDType := map[shape.DType][]Number{}
	for _, n := range samples() {
		byDType[n.DType] = append(byDType[n.DType], n)
	}
	for _, n := range samples() {
		for to, rivals := range byDType {
			for _, direction := range []int{-1, 1} {
				onThatSide := func(m Number) bool {
					order, ordered := Order(m, n)
					return ordered && order != -direction
				}
				got, ok := n.Toward(to, direction)
				if ok && (got.DType != to || got.Bits > mask(to) || !onThatSide(got)) {
					t.Fatalf("%v %v toward %v %+d is %v", n.DType, n, to, direction, got)
				}
				neighbours := []Number{{to, (got.Bits - 1) & mask(to)}, {to, (got.Bits + 1) & mask(to)}}
				for _, rival := range append(neighbours, rivals...) {
					if order, _ := Order(got, rival); onThatSide(rival) && (!ok || order == direction) {
						t.Fatalf("%v %v toward %v %+d is %v, %v, but %v is nearer", n.DType, n, to, direction, got, ok, rival)
					}
				}
			}
		}
	}
}

func TestStoreAndLoad(t *testing.T) {
	for _, n := range samples() {
		data := make([]byte, 3*n.DType.Size())
		n.Store(data, 1)
		if Load(n.DType, data, 1) != n || Load(n.DType, data, 0).Bits|Load(n.DType, data, 2).Bits != 0 {
			t.Errorf("%v %v is stored as %x", n.DType, n, data)
		}
	}
}

func TestString(t *testing.T) {
	for want, n := range map[string]Number{
		"-9223372036854775808": Int(math.MinInt64), "18446744073709551615": Uint(math.MaxUint64), "-1": {shape.Int8, 0xff},
		"1": {shape.Bool, 7}, "0.1": Float(0.1).Cast(shape.Float32), "65504": {shape.Float16, 0x7bff}, "-Inf": Float(math.Inf(-1)),
	} {
		if n.String() != want {
			t.Errorf("got %s, want %s", n, want)
		}
	}
}
