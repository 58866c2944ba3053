package parity

import (
	"math"

	"github.com/tadpole/tadpole"
)

// A palette is the few elements that an operand is drawn from. Having few makes ties common, and
// drawing them cheap.
type palette struct {
	dtype tadpole.DType
	bits  []uint64
}

func paletteOf(dtype tadpole.DType, numbers ...float64) palette {
	p := palette{dtype: dtype}
	for _, number := range numbers {
		p.bits = append(p.bits, encode(dtype, value{hi: number}))
	}
	return p
}

// makePalette collects n elements. A true bool becomes any byte but 0.
func (g *gen) makePalette(dtype tadpole.DType, n int, element func() uint64) palette {
	p := palette{dtype, make([]uint64, n)}
	for i := range p.bits {
		p.bits[i] = element() & mask(dtype)
		if dtype == tadpole.Bool && p.bits[i] != 0 {
			p.bits[i] = pick[uint64](g, 1, 1, 2, 0x80, 0xff, uint64(g.between(1, 255)))
		}
	}
	return p
}

// landmarks are where some dtype ends, or stops holding every integer.
var landmarks = []float64{
	0, 0, 0.5, 1, 0.1, 0x1p7, 0x1p8, 0x1p11, 0x1p15, 0x1p16, 0x1p24, 0x1p31, 0x1p32, 0x1p53, 0x1p63, 0x1p64,
	65504, 65520, 0x1.fep127, 0x1.ffp127, math.MaxFloat32, 0x1.ffffffp127, math.MaxFloat64, math.Inf(1), math.NaN(),
	0x1p-14, 0x1p-24, 0x1p-25, 0x1p-126, 0x1p-133, 0x1p-149, 0x1p-150, 0x1p-1022, math.SmallestNonzeroFloat64,
}

// element returns an ordinary number, any bits, a landmark, or a tie between two narrower floats.
// The last two may be off by one in the last place.
func (g *gen) element(dtype tadpole.DType) uint64 {
	var v float64
	switch kind := g.IntN(8); {
	case dtype == tadpole.Bool:
		return g.Uint64N(2)
	case kind < 2:
		return encode(dtype, value{hi: g.NormFloat64() * pick(g, 1.0, 3, 100)})
	case kind < 4:
		return g.Uint64() & mask(dtype)
	case kind < 7:
		v = pick(g, landmarks...)
	default:
		v = math.Ldexp(1+g.Float64(), g.between(-26, 63))
		spacing := formats[pick(g, tadpole.Float16, tadpole.BFloat16, tadpole.Float32)].spacing(v)
		v = (math.Floor(v/spacing) + 0.5) * spacing
	}
	return g.nudge(dtype, encode(dtype, value{hi: v * pick(g, 1.0, -1)}))
}

// nudge returns the element, or one next to it.
func (g *gen) nudge(dtype tadpole.DType, bits uint64) uint64 {
	if dtype == tadpole.Bool {
		return bits
	}
	return (bits + uint64(pick(g, -1, 0, 0, 0, 1))) & mask(dtype)
}

// palette returns elements from all over a dtype.
func (g *gen) palette(dtype tadpole.DType) palette {
	return g.makePalette(dtype, pick(g, 4, 16, 128, 128), func() uint64 { return g.element(dtype) })
}

// near returns elements of a dtype that mostly equal those of p, or just miss them.
func (g *gen) near(dtype tadpole.DType, p palette) palette {
	return g.makePalette(dtype, pick(g, 2, len(p.bits)), func() uint64 {
		if g.oneIn(6) {
			return g.element(dtype)
		}
		return g.nudge(dtype, encode(dtype, decode(p.dtype, pick(g, p.bits...))))
	})
}

// normal returns elements from a normal distribution, as far as the dtype holds them.
func (g *gen) normal(dtype tadpole.DType, mean, std float64) palette {
	return g.makePalette(dtype, 128, func() uint64 {
		if dtype == tadpole.Bool {
			return g.Uint64N(2)
		}
		return encode(dtype, value{hi: mean + std*g.NormFloat64()})
	})
}

// draw returns an operand whose elements come from a palette.
func (g *gen) draw(name string, p palette, dims ...int) *array {
	noise := g.Uint64() | 1
	return g.input(name, p.dtype, dims...).fill(func(int) uint64 {
		noise = xorshift(noise)
		return p.bits[noise>>32*uint64(len(p.bits))>>32]
	})
}

// any returns an operand with elements from all over a dtype.
func (g *gen) any(name string, dtype tadpole.DType, dims ...int) *array {
	return g.draw(name, g.palette(dtype), dims...)
}

// plain returns a plain number. To the reference it is an array of rank 0 whose storage has no name.
func (g *gen) plain(name string, dtype tadpole.DType, bits uint64) *array {
	g.note("%s %v", name, scalar(dtype, bits))
	a := &array{storage: &storage{image: make([]byte, 8)}, dtype: dtype}
	return a.fill(func(int) uint64 { return bits })
}

func (g *gen) plainFloat(name string, v float64) *array {
	return g.plain(name, tadpole.Float64, math.Float64bits(v))
}

func (a *array) isPlain() bool { return a.name == "" }
