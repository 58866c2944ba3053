package parity

import (
	"bytes"
	"fmt"
	"runtime/debug"

	"github.com/tadpole/tadpole"
)

// A placement says where a case's operands are when the call is made.
type placement string

const (
	onHost   placement = "on the host"
	resident placement = "resident"
	mixed    placement = "mixed residency"
)

// A stage holds one run of a case: the live copies of its storages, and what must be released.
type stage struct {
	eng      *tadpole.Engine
	device   string
	where    placement
	host     map[*storage][]byte
	resident map[*storage]*tadpole.Tensor
	cleanups []func()
}

// setupError carries a failure to make an operand out of the middle of a call's arguments.
type setupError struct{ error }

func must[T any](v T, err error) T {
	if err != nil {
		panic(setupError{err})
	}
	return v
}

// perform puts the operands in place, checks the case, and checks that it wrote nothing else.
func (s *stage) perform(c checker, g *gen, pages *pagePool) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case setupError:
			err = cause.error
		default:
			err = fmt.Errorf("panic: %v", cause)
		}
		for _, cleanup := range s.cleanups {
			cleanup()
		}
	}()
	s.host, s.resident = map[*storage][]byte{}, map[*storage]*tadpole.Tensor{}
	chosen := 1 + g.IntN(max(1<<len(g.storages)-2, 1)) // some, and if possible not all
	for i, st := range g.storages {
		s.host[st] = must(pages.take(i, len(st.image), st.atEnd))
		copy(s.host[st], st.image)
		if st.dtype != 0 && (s.where == resident || s.where == mixed && chosen>>i&1 != 0) {
			s.resident[st] = s.keep(must(s.eng.To(s.flat(st, st.dtype), s.device)))
		}
	}
	if err := c.check(s); err != nil {
		return err
	}
	for _, st := range g.storages {
		if live := s.live(st); !bytes.Equal(live, st.image) {
			i := 0
			for live[i] == st.image[i] {
				i++
			}
			return fmt.Errorf("byte %d of the %d in %s's storage is no part of the result, and changed from %#x to %#x",
				i, len(live), st.name, st.image[i], live[i])
		}
	}
	return nil
}

// keep has t released when the case ends.
func (s *stage) keep(t *tadpole.Tensor) *tadpole.Tensor {
	s.cleanups = append(s.cleanups, t.Release)
	return t
}

func (s *stage) flat(st *storage, dtype tadpole.DType) *tadpole.Tensor {
	if t := s.resident[st]; t != nil {
		return t
	}
	return must(tadpole.FromBytes(dtype, s.host[st], len(st.image)/dtype.Size()))
}

// live returns a storage's bytes as they are now. It ends the storage's residency.
func (s *stage) live(st *storage) []byte {
	if t := s.resident[st]; t != nil {
		return must(t.Bytes())
	}
	return s.host[st]
}

// tensor returns the engine's view of an array, or nil for nil.
func (s *stage) tensor(a *array) *tadpole.Tensor {
	if a == nil {
		return nil
	}
	return must(s.flat(a.storage, a.dtype).AsStrided(a.offset, a.dims, a.strides))
}

func (s *stage) operand(a *array) tadpole.Operand {
	if a.isPlain() {
		return scalar(a.dtype, a.bits()[0])
	}
	return s.tensor(a)
}

// collect returns a destination's elements and puts back what they replaced, so that any change
// that is left in the storage is a stray one.
func (s *stage) collect(dst *array) []uint64 {
	live, size := s.live(dst.storage), dst.dtype.Size()
	bits := make([]uint64, product(dst.dims))
	dst.each(func(i, offset int) {
		bits[i] = load(live, size, offset)
		store(live, size, offset, load(dst.image, size, offset))
	})
	return bits
}
