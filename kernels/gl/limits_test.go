package gl_test

import (
	"errors"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/kernels/gl"
)

// llvmpipe ends an invocation's loops early without a word. The most rounds come from a long TAD
// of many axes that do not merge, in the program that has nothing compiled in.
func TestLongTAD(t *testing.T) {
	eng := open(t, gl.TestDriver{Large: math.MaxInt})
	dims, strides := slices.Repeat([]int{2}, 20), make([]int, 20)
	for i := range strides {
		strides[i] = 3 + i
	}
	x := random(300_007)
	resident := must(eng.To(x, "gl"))
	defer resident.Release()
	checkSummary(t, eng, x, resident)
	checkSummary(t, eng, must(x.AsStrided(0, dims, strides)), must(resident.AsStrided(0, dims, strides)))
}

func TestPastTheBlockLimit(t *testing.T) {
	var block int
	eng := open(t, gl.TestDriver{Opened: func(limit int) { block = limit }})
	// Even five of the rows span more than a block.
	const rows = 6
	columns := block/8/5 + 1001
	x := random(rows, columns)
	resident := must(eng.To(x, "gl"))
	defer resident.Release()

	lengths := make([]uint8, columns)
	for i := range lengths {
		lengths[i] = uint8(i % (rows + 1))
	}
	residentLengths := must(eng.To(must(tadpole.FromSlice(lengths, columns)), "gl"))
	defer residentLengths.Release()

	for name, op := range map[string]operation{
		"reverse": func(eng *tadpole.Engine, x *tadpole.Tensor) (*tadpole.Tensor, error) {
			return eng.Reverse(nil, x, 0, 1)
		},
		"transposed cast": func(eng *tadpole.Engine, x *tadpole.Tensor) (*tadpole.Tensor, error) {
			return eng.Cast(nil, must(x.Transpose(1, 0)), tadpole.Float16)
		},
		"a byte's elements in several blocks": func(eng *tadpole.Engine, x *tadpole.Tensor) (*tadpole.Tensor, error) {
			return eng.Bitpack(nil, must(x.Transpose(1, 0)), tadpole.Float(1), tadpole.BitpackOptions{})
		},
		"a sequence in several blocks": func(eng *tadpole.Engine, x *tadpole.Tensor) (*tadpole.Tensor, error) {
			return eng.ReverseSequence(nil, x, residentLengths, tadpole.SequenceOptions{SeqAxis: tadpole.At(0), BatchAxis: tadpole.At(1)})
		},
	} {
		t.Run(name, func(t *testing.T) { checkSame(t, eng, x, resident, op) })
	}
	t.Run("summarize", func(t *testing.T) { checkSummary(t, eng, x, resident) })
}

// Each goroutine owns one column of bytes, so every word is shared by four of them.
func TestManyGoroutines(t *testing.T) {
	const workers, rows, rounds = 16, 1001, 10
	eng := open(t, gl.TestDriver{})
	table, x := must(eng.Alloc("gl", tadpole.Uint8, rows, workers)), random(rows, 3)
	defer table.Release()
	var wg sync.WaitGroup
	for w := range workers {
		wg.Go(func() {
			column, resident := must(table.Index(1, w)), must(eng.To(x, "gl"))
			defer resident.Release()
			for round := range rounds {
				want := slices.Repeat([]uint8{uint8(rounds*w + round)}, rows)
				must(eng.Cast(column, must(tadpole.FromSlice(want, rows)), 0))
				checkSummary(t, eng, x, resident, 0)
				if got := must(eng.Cast(must(tadpole.New(tadpole.Uint8, rows)), column, 0)); !slices.Equal(must(tadpole.Data[uint8](got)), want) {
					t.Errorf("column %d was overwritten in round %d", w, round)
				}
			}
		})
	}
	wg.Wait()
}

func TestOutOfMemoryLeavesTheDeviceUsable(t *testing.T) {
	eng := open(t, gl.TestDriver{})
	if _, err := eng.Alloc("gl", tadpole.Uint8, 1<<44); !errors.Is(err, tadpole.ErrOutOfMemory) {
		t.Errorf("allocating 16 TiB gives %v", err)
	}
	x := random(5, 7)
	checkSummary(t, eng, x, x, 1)
}

func TestClosingOneEngineLeavesAnother(t *testing.T) {
	closed, eng, x := open(t, gl.TestDriver{}), open(t, gl.TestDriver{}), random(5, 7)
	resident := must(eng.To(x, "gl"))
	defer resident.Release()
	if err := closed.Close(); err != nil {
		t.Fatal(err)
	}
	checkSummary(t, eng, x, resident, 1)
}
