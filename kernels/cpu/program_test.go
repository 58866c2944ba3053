package cpu_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/tadpole/tadpole/internal/row"
	"github.com/tadpole/tadpole/internal/row/plain"
	"github.com/tadpole/tadpole/internal/row/rowtest"
	"github.com/tadpole/tadpole/kernels/cpu"
	"github.com/tadpole/tadpole/shape"
)

// devices returns one for each instruction set.
func devices() (all []*cpu.Device) {
	for _, set := range cpu.InstructionSets() {
		all = append(all, must(cpu.New(set, 3)))
	}
	return all
}

// bothWays runs check on the paths of small data and of large.
func bothWays(t *testing.T, check func(t *testing.T)) {
	t.Run("cached", check)
	t.Run("streamed", func(t *testing.T) {
		cpu.ShareAndStreamEverything(t)
		check(t)
	})
}

// checkCall holds each device to the plain evaluator. It then changes the inputs that are not constant, moves
// all but the constant ones, and runs the call again, and then once more as it was.
func checkCall(t *testing.T, name string, all []*cpu.Device, c *row.Call) {
	t.Helper()
	changed := rowtest.Copy(c)
	for i, role := range c.Program.Roles {
		c.Args[i].Constant = !role.Writes() && (i+c.Row.Len)%3 != 0
		if data, size := changed.Args[i].Host, role.DType.Size(); !c.Args[i].Constant && len(data) > 0 {
			copy(data, data[size:])
		}
	}
	want, wantAgain := rowtest.Copy(c), rowtest.Copy(changed)
	plain.Evaluate(want)
	plain.Evaluate(wantAgain)
	for _, d := range all {
		got, moved, back := rowtest.Copy(c), rowtest.Copy(changed), rowtest.Copy(c)
		for _, want := range []*row.Call{want, wantAgain, want} {
			err := d.RunProgram(got)
			if err == nil {
				err = rowtest.Compare(got, want)
			}
			if err != nil {
				t.Fatalf("%s on %s, again %v: %v", name, d.Info().Detail, got.Again, err)
			}
			for i := range got.Args {
				if !got.Args[i].Constant {
					got.Args[i].Host = moved.Args[i].Host
				}
			}
			got.Again, moved = true, back
		}
		got.Recycle() // so that its executor comes back with another program
	}
}

func count(usual, short int) int {
	if *cases > 0 {
		return *cases
	} else if testing.Short() {
		return short
	}
	return usual
}

func TestRandomPrograms(t *testing.T) {
	all, first := devices(), *seed<<32
	bothWays(t, func(t *testing.T) {
		for range count(150, 10) {
			first++
			checkCall(t, fmt.Sprint("seed ", first), all, rowtest.Random(first))
		}
	})
}

// These have many tiles, with edges along each axis, and rows of several blocks.
func TestRandomProgramsOfManyTiles(t *testing.T) {
	all, random := devices(), rand.New(rand.NewPCG(*seed, 1))
	shapes := [][]int{{3001, 3}, {9, 11, 13, 7}, {301, 30}, {130, 64}, {3, 41, 128}, {5, 1000}, {3, 2, 2048}, {2, 9001}}
	bothWays(t, func(t *testing.T) {
		for i := range count(32, 3) {
			dims := shapes[i%len(shapes)]
			last := len(dims) - 1
			c := rowtest.Fill(random, rowtest.RandomProgram(random), dims[:last], 1+i%3, dims[last])
			checkCall(t, fmt.Sprint("case ", i), all, c)
		}
	})
}

// rescaled is a program with two reductions, a Rare and a shared input: output, x, mean and std.
func rescaled(x shape.DType, reduces bool) *row.Program {
	var b row.Builder
	out, y := b.Operand(shape.Float32), b.Convert(b.Load(b.Operand(x)), shape.Float32)
	y = b.Standardize(y, b.Load(b.Operand(shape.Float64)), b.Load(b.Operand(shape.Float64)))
	if reduces {
		y = b.Do(row.Exp, b.Do(row.Sub, y, b.Do(row.Greatest, y)))
		y = b.Do(row.Div, y, b.Do(row.Sum, y))
	}
	b.Store(out, y)
	return b.Program()
}

func bytesOf[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(values[0])))
}

func normal[T float32 | float64](n int) []T {
	random, values := rand.New(rand.NewPCG(uint64(n), 2)), make([]T, n)
	for i := range values {
		values[i] = T(random.NormFloat64())
	}
	return values
}

// denseCall returns a call of a rescaled program on float32 rows.
func denseCall(p *row.Program, rows, n int) *row.Call {
	c := row.NewCall(p, "dense")
	c.Args[0].Host, c.Args[1].Host = make([]byte, 4*rows*n), bytesOf(normal[float32](rows*n))
	c.Args[2] = row.Arg{Constant: true}
	c.Args[2].Host = bytesOf(normal[float64](n))
	c.Args[3] = c.Args[2]
	c.Row = row.Axis{Len: n, Stride: [row.MaxOperands]int{1, 1, 1, 1}}
	if rows > 1 {
		c.Loop = append(c.Loop, row.Axis{Len: rows, Stride: [row.MaxOperands]int{n, n}})
	}
	return c
}

func TestProgramsOnLongRows(t *testing.T) {
	for _, dims := range thinned([][2]int{{2, 5000}, {1, 66001}}...) {
		checkCall(t, fmt.Sprint(dims), devices(), denseCall(rescaled(shape.Float32, true), dims[0], dims[1]))
	}
}

// Each pass has operands that it does not use, and here those have strides that cross.
func TestProgramsOnLongColumns(t *testing.T) {
	if testing.Short() {
		t.Skip("the plain evaluator is slow")
	}
	const columns, n = 2, 65600
	c := denseCall(rescaled(shape.Float32, true), columns, n)
	c.Loop[0].Stride, c.Row.Stride = [row.MaxOperands]int{1, 1}, [row.MaxOperands]int{columns, columns, 1, 1}
	checkCall(t, "columns", devices(), c)
}

// A mean out of float32's range is found only after some tiles have been overwritten.
func TestProgramsInPlace(t *testing.T) {
	bothWays(t, func(t *testing.T) {
		for i, dims := range thinned([][2]int{{150, 30}, {9, 1024}, {2, 9001}, {5, 1000}, {1, 7}, {2, 9001}, {3, 9001}}...) {
			c := denseCall(rescaled(shape.Float32, i%2 == 1), dims[0], dims[1])
			if i < 4 {
				copy(c.Args[2].Host[8*(dims[1]-1):], bytesOf([]float64{1e200}))
			}
			want := rowtest.Copy(c)
			plain.Evaluate(want)
			want.Args[1].Host = want.Args[0].Host
			for _, d := range devices() {
				got := rowtest.Copy(c)
				got.Args[0].Host = got.Args[1].Host
				if err := d.RunProgram(got); err != nil {
					t.Fatal(err)
				}
				if err := rowtest.Compare(got, want); err != nil {
					t.Fatal(d.Info().Detail, err)
				}
			}
		}
	})
}

// Each byte meets fits that the faster division takes, and some that it must leave alone.
func TestProgramsOnPixels(t *testing.T) {
	p, all, fits := rescaled(shape.Uint8, false), devices(), normal[float64](count(200, 10))
	fits = append(fits, 0, 1, 0x1p-40, 0x1p40, 3, 0x1p-126, 1e38, math.Inf(1), 255, math.NaN(), 1+0x1p-50, 2-0x1p-23)
	for i := range len(fits) - 5 {
		channels, n := 1+i%5, 256+i%3*7
		c := row.NewCall(p, "pixels")
		c.Args[0].Host, c.Args[1].Host = make([]byte, 4*channels*n), make([]byte, channels*n)
		for j := range c.Args[1].Host {
			c.Args[1].Host[j] = uint8(j / channels)
		}
		c.Args[2].Host, c.Args[3].Host = bytesOf(fits[i:][:channels]), bytesOf(fits[i+1:][:channels])
		c.Loop = append(c.Loop, row.Axis{Len: channels, Stride: [row.MaxOperands]int{n, 1, 1, 1}})
		c.Row = row.Axis{Len: n, Stride: [row.MaxOperands]int{1, channels}}
		checkCall(t, fmt.Sprint("fit ", i), all, c)
	}
}

// A quotient that underflows is not positive, though what was divided is.
func TestProgramsThatPackSigns(t *testing.T) {
	var b row.Builder
	out, x := b.Operand(shape.Uint8), b.Load(b.Operand(shape.Float32))
	x = b.Standardize(x, b.Load(b.Operand(shape.Float64)), b.Load(b.Operand(shape.Float64)))
	b.StoreBits(out, b.Do(row.Less, b.Load(b.Operand(shape.Float32)), x), false)
	p, all := b.Program(), devices()
	const tiny = math.SmallestNonzeroFloat32
	values := []float32{0, -tiny, tiny, 2 * tiny, 3 * tiny, 4 * tiny, 0x1p-50, 0x1.1p-50, 1e-7, -1, 1,
		float32(math.Inf(1)), float32(math.Inf(-1)), float32(math.NaN())}
	stds := []float64{0, 1e-30, 1, 1.9, 2, 3, 3.9, 4, 5, 6, 7, 0x1p100, 3e38, 1e300, -2, math.Inf(1), math.NaN()}
	for _, std := range stds {
		for _, threshold := range []float32{0, tiny} {
			c := row.NewCall(p, "signs")
			c.Args[0].Host, c.Args[1].Host, c.Args[3].Host = make([]byte, 2), bytesOf(values), bytesOf([]float64{std})
			c.Args[2].Immediate = true
			c.Args[4] = row.Arg{Immediate: true, Value: uint64(math.Float32bits(threshold))}
			c.Row = row.Axis{Len: len(values), Stride: [row.MaxOperands]int{1, 1}}
			checkCall(t, fmt.Sprint("std ", std), all, c)
		}
	}
}

// The values are the floats around each mean, and the means lie on floats, between them, and at their limits.
func TestProgramsThatPackSignsAroundTheMean(t *testing.T) {
	const tiny = math.SmallestNonzeroFloat32
	inf := float32(math.Inf(1))
	var means []float64
	for _, size := range []float64{0, tiny, 0x1p-126, 0x1p-123, 0x1p-100, 0x1p-22, 0.1, 1, 1e6, 0x1p99, 0x1p110} {
		for _, factor := range []float64{1, 1 + 0x1p-50, 1 - 0x1p-50, 1 + 0x1p-24, 1 - 0x1p-25, 1 + 0x3p-24} {
			means = append(means, size*factor, -size*factor)
		}
	}
	means = append(means, math.NaN(), math.Inf(1), math.Inf(-1))
	all := devices()
	for _, fit := range []shape.DType{shape.Float32, shape.Float64} {
		var b row.Builder
		out, x := b.Operand(shape.Uint8), b.Load(b.Operand(shape.Float32))
		x = b.Standardize(x, b.Load(b.Operand(fit)), b.Load(b.Operand(shape.Float64)))
		b.StoreBits(out, b.Do(row.Less, b.Load(b.Operand(shape.Float32)), x), false)
		p := b.Program()
		for _, mean := range means {
			values := []float32{0, tiny, -tiny, inf, -inf, inf - inf, math.MaxFloat32, -math.MaxFloat32}
			for up, down := float32(mean), float32(mean); len(values) < 16; {
				values = append(values, up, down)
				up, down = math.Nextafter32(up, inf), math.Nextafter32(down, -inf)
			}
			for _, std := range []float64{1, 2, 5, 0x1p26, 0x1p50, 0x1p100, 3e38, math.Inf(1), math.NaN()} {
				c := row.NewCall(p, "signs")
				c.Args[0].Host, c.Args[1].Host = make([]byte, 2), bytesOf(values)
				c.Args[2].Host = bytesOf([]float64{mean})
				if fit == shape.Float32 {
					c.Args[2].Host = bytesOf([]float32{float32(mean)})
				}
				c.Args[3].Host, c.Args[4].Immediate = bytesOf([]float64{std}), true
				c.Row = row.Axis{Len: len(values), Stride: [row.MaxOperands]int{1, 1}}
				checkCall(t, fmt.Sprintf("%v mean %x, std %x", fit, mean, std), all, c)
			}
		}
	}
}

// The dividends lie on either side of each step from one code to the next.
func TestProgramsThatQuantize(t *testing.T) {
	all := devices()
	divisors := normal[float32](count(100, 5))
	divisors = append(divisors, 0, 1, 3, 2-0x1p-23, 0x1p-40, 0x1p40, 1e-40, 1e38, float32(math.NaN()))
	for _, factor := range []float32{1, 255} {
		var b row.Builder
		out, x := b.Operand(shape.Uint8), b.Load(b.Operand(shape.Float32))
		x = b.Do(row.Div, x, b.Load(b.Operand(shape.Float32)))
		if factor != 1 {
			x = b.Do(row.Mul, b.Const(x, float64(factor)), x)
		}
		b.Store(out, x)
		p, infinity := b.Program(), float32(math.Inf(1))
		for i, divisor := range divisors {
			values := []float32{infinity, -infinity, float32(math.NaN()), 3e38, -3e38, 1e-44, -1e-44}
			for code := range 258 {
				edge := float32(code) / factor * divisor
				values = append(values, edge, math.Nextafter32(edge, infinity), math.Nextafter32(edge, -infinity))
			}
			c := row.NewCall(p, "codes")
			c.Args[0].Host, c.Args[1].Host = make([]byte, len(values)), bytesOf(values)
			c.Args[2].Host = bytesOf(slices.Repeat([]float32{divisor}, len(values)))
			c.Loop = append(c.Loop, row.Axis{Len: 1, Stride: [row.MaxOperands]int{len(values), len(values)}})
			c.Row = row.Axis{Len: len(values), Stride: [row.MaxOperands]int{1, 1, i % 2}}
			checkCall(t, fmt.Sprint("divisor ", divisor), all, c)
		}
	}
}

func pooling(mode row.PoolMode, tokens shape.DType) *row.Program {
	var b row.Builder
	b.Store(b.Operand(shape.Float32), b.Pool(shape.Float32, b.Operand(tokens), b.Operand(shape.Int64), mode))
	return b.Program()
}

func TestProgramsThatPoolNoTokensOrMany(t *testing.T) {
	all, random := devices(), rand.New(rand.NewPCG(*seed, 3))
	bothWays(t, func(t *testing.T) {
		for mode := range row.PoolLast + 1 {
			for i, tokens := range thinned(0, 200, 7000, 13000) {
				p := pooling(mode, []shape.DType{shape.Float32, shape.Float16}[i/3])
				c := rowtest.Fill(random, p, []int{2}, tokens, []int{5, 144, 3, 2}[i])
				checkCall(t, fmt.Sprint(tokens, " tokens"), all, c)
			}
		}
	})
}

// The second call takes over the plan of the first, but none of its values.
func TestProgramsOnLikeTensors(t *testing.T) {
	p := rescaled(shape.Float32, false)
	for _, d := range devices() {
		got := denseCall(p, 3, 40)
		for i := range 2 {
			got.Args[2].Constant, got.Args[3].Constant = false, false
			copy(got.Args[2].Host, bytesOf(normal[float64](40+i)))
			want := rowtest.Copy(got)
			plain.Evaluate(want)
			if err := errors.Join(d.RunProgram(got), rowtest.Compare(got, want)); err != nil {
				t.Error(d.Info().Detail, err)
			}
		}
	}
}

func TestProgramsAllocateNothingOnceWarm(t *testing.T) {
	d, p := must(cpu.New("", 1)), rescaled(shape.Float32, true)
	c := denseCall(p, 40, 384)
	rows := 40
	run := func() {
		c.Loop[0].Len, c.Row.Len = rows, 384-rows%2*100
		if err := d.RunProgram(c); err != nil {
			t.Fatal(err)
		}
		rows = rows%40 + 1
	}
	if allocations := testing.AllocsPerRun(1, func() {
		for range 40 {
			run()
		}
	}); allocations != 0 {
		t.Errorf("40 calls made %v allocations", allocations)
	}
}

// The plain loop is what a caller would write for one request.
func BenchmarkStandardizeOneRowAgain(b *testing.B) {
	const n = 30
	x, mean, out := normal[float32](n), normal[float64](n), make([]float32, n)
	b.Run("plain-loop", func(b *testing.B) {
		for b.Loop() {
			for i, v := range x {
				out[i] = float32((float64(v) - mean[i]) / mean[i])
			}
		}
	})
	for _, d := range devices() {
		for _, again := range []bool{true, false} {
			c := denseCall(rescaled(shape.Float32, false), 1, n)
			b.Run(fmt.Sprint(d.Info().Detail, "/again=", again), func(b *testing.B) {
				for b.Loop() {
					if err := d.RunProgram(c); err != nil {
						b.Fatal(err)
					}
					c.Again = again
				}
			})
		}
	}
}
