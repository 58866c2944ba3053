package parity

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/tadpole/tadpole"
)

// A storage is the memory under one or more arrays, as it is before the call.
type storage struct {
	name  string
	dtype tadpole.DType // 0 if arrays of several dtypes share it, which only the host allows
	image []byte
	atEnd bool // the protected page follows it, and does not come before it
}

// An array is the reference's tensor.
type array struct {
	*storage
	dtype         tadpole.DType
	dims, strides []int
	offset        int
}

func (a *array) String() string {
	return fmt.Sprintf("%v%v strides %v offset %d", a.dtype, a.dims, a.strides, a.offset)
}

func product(dims []int) int {
	n := 1
	for _, d := range dims {
		n *= d
	}
	return n
}

// each visits the elements in row-major order.
func (a *array) each(visit func(i, offset int)) {
	var dims, strides []int
	for axis, n := range a.dims {
		if n != 1 {
			dims, strides = append(dims, n), append(strides, a.strides[axis])
		}
	}
	if len(dims) == 0 {
		visit(0, a.offset)
		return
	}
	i := 0
	var walk func(axis, offset int)
	walk = func(axis, offset int) {
		for range dims[axis] {
			if axis == len(dims)-1 {
				visit(i, offset)
				i++
			} else {
				walk(axis+1, offset)
			}
			offset += strides[axis]
		}
	}
	walk(0, a.offset)
}

// bits returns the elements in row-major order, as they are before the call.
func (a *array) bits() []uint64 { return a.bitsIn(a.image) }

func (a *array) bitsIn(data []byte) []uint64 {
	bits, size := make([]uint64, product(a.dims)), a.dtype.Size()
	a.each(func(i, offset int) { bits[i] = load(data, size, offset) })
	return bits
}

// fill sets each element to the bits that element gives for its row-major index.
func (a *array) fill(element func(i int) uint64) *array {
	size := a.dtype.Size()
	a.each(func(i, offset int) { store(a.image, size, offset, element(i)) })
	return a
}

func (a *array) view() *array {
	return &array{a.storage, a.dtype, slices.Clone(a.dims), slices.Clone(a.strides), a.offset}
}

// broadcast repeats a to fill dims, with its first axis at the given one.
func (a *array) broadcast(dims []int, first int) *array {
	v := &array{a.storage, a.dtype, dims, make([]int, len(dims)), a.offset}
	for axis, n := range a.dims {
		if n > 1 {
			v.strides[first+axis] = a.strides[axis]
		}
	}
	return v
}

// stretch repeats a to fill dims by NumPy's rules.
func (a *array) stretch(dims []int) *array { return a.broadcast(dims, len(dims)-len(a.dims)) }

func (a *array) transpose(order []int) *array {
	v := a.view()
	for i, axis := range order {
		v.dims[i], v.strides[i] = a.dims[axis], a.strides[axis]
	}
	return v
}

func (a *array) flip(axis int) *array {
	v := a.view()
	v.offset += max(a.dims[axis]-1, 0) * a.strides[axis]
	v.strides[axis] = -a.strides[axis]
	return v
}

func (a *array) slice(axis, start, stop int) *array {
	v := a.view()
	v.offset += start * a.strides[axis]
	v.dims[axis] = stop - start
	return v
}

// span returns the half-open range of offsets that a reaches.
func (a *array) span() (lo, hi int) {
	if product(a.dims) == 0 {
		return a.offset, a.offset
	}
	lo, hi = a.offset, a.offset+1
	for axis, n := range a.dims {
		lo, hi = lo+min((n-1)*a.strides[axis], 0), hi+max((n-1)*a.strides[axis], 0)
	}
	return lo, hi
}

// index returns the coordinates of the element with row-major index i.
func index(dims []int, i int) []int {
	at := make([]int, len(dims))
	for axis, n := range slices.Backward(dims) {
		i, at[axis] = i/n, i%n
	}
	return at
}

func load(data []byte, size, i int) uint64 {
	switch size {
	case 1:
		return uint64(data[i])
	case 2:
		return uint64(binary.NativeEndian.Uint16(data[2*i:]))
	case 4:
		return uint64(binary.NativeEndian.Uint32(data[4*i:]))
	default:
		return binary.NativeEndian.Uint64(data[8*i:])
	}
}

func store(data []byte, size, i int, bits uint64) {
	switch size {
	case 1:
		data[i] = uint8(bits)
	case 2:
		binary.NativeEndian.PutUint16(data[2*i:], uint16(bits))
	case 4:
		binary.NativeEndian.PutUint32(data[4*i:], uint32(bits))
	default:
		binary.NativeEndian.PutUint64(data[8*i:], bits)
	}
}
