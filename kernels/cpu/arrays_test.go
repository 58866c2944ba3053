package cpu_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"unsafe"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/internal/number"
	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
	"github.com/tadpole/tadpole/shape"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A placement says how an array lies in its storage.
type placement struct {
	name                   string
	skew, gap              int // elements after the start of a cache line, and between rows
	backward, columnsFirst bool
}

var (
	dense      = placement{name: "dense"}
	backward   = placement{name: "backward", backward: true}
	transposed = placement{name: "transposed", columnsFirst: true}
	placements = []placement{dense, {name: "misaligned", skew: 1}, {name: "gapped", skew: 3, gap: 5}, backward, transposed}
)

// An array is a tensor with guard bytes all around its elements.
type array struct {
	*tadpole.Tensor
	layout  shape.Layout
	storage []byte
	values  []float64 // of an input, in row-major order
}

func (p placement) array(dtype tadpole.DType, dims ...int) array {
	const margin = simd.Line
	l, span := shape.Layout{Dims: dims, Strides: make([]int, len(dims)), Offset: margin + p.skew}, 1
	for i := range dims {
		axis := len(dims) - 1 - i
		if p.columnsFirst {
			axis = i
		}
		if l.Strides[axis] = span; p.backward {
			l.Strides[axis], l.Offset = -span, l.Offset+(dims[axis]-1)*span
		}
		if span *= dims[axis]; i == 0 {
			span += p.gap
		}
	}
	n := span + p.skew + 2*margin
	storage := bytes.Repeat([]byte{0xa5}, n*dtype.Size()+simd.Line)
	storage = storage[-uintptr(unsafe.Pointer(&storage[0]))%simd.Line:][:n*dtype.Size()]
	flat := must(tadpole.FromBytes(dtype, storage, n))
	return array{Tensor: must(flat.AsStrided(l.Offset, dims, l.Strides)), layout: l, storage: storage}
}

// input returns an array of seeded whole numbers from low to high.
func (p placement) input(dtype tadpole.DType, low, high int, dims ...int) array {
	a := p.array(dtype, dims...)
	random := rand.New(rand.NewPCG(uint64(a.Len()), uint64(high)))
	a.values = make([]float64, a.Len())
	for i := range a.values {
		a.values[i] = float64(low + random.IntN(high-low+1))
	}
	a.set(encode(dtype, a.Len(), func(i int) float64 { return a.values[i] }))
	return a
}

func encode(dtype tadpole.DType, n int, value func(i int) float64) []byte {
	data := make([]byte, n*dtype.Size())
	for i := range n {
		number.Float(value(i)).Cast(dtype).Store(data, i)
	}
	return data
}

// set stores elements that are in row-major order.
func (a array) set(elements []byte) {
	size := a.DType().Size()
	for offset := range a.layout.Offsets {
		elements = elements[copy(a.storage[offset*size:][:size], elements):]
	}
}

// holding returns what a's storage would be with these elements, and its guards whole.
func (a array) holding(elements []byte) []byte {
	a.storage = slices.Clone(a.storage)
	a.set(elements)
	return a.storage
}

func (a array) differsFrom(storage []byte) error {
	if bytes.Equal(a.storage, storage) {
		return nil
	}
	i := 0
	for a.storage[i] == storage[i] {
		i++
	}
	return fmt.Errorf("byte %d of %+v is %#x, want %#x", i, a.layout, a.storage[i], storage[i])
}
