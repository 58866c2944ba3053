//go:build unix

package parity

import (
	"strings"
	"testing"
	"unsafe"

	"github.com/tadpole/tadpole"
)

// strayRead reads the byte just outside the end of x's storage that touches a protected page.
type strayRead struct {
	x    *array
	read *byte
}

func (c strayRead) check(s *stage) error {
	data, at := s.live(c.x.storage), -1
	if c.x.atEnd {
		at = len(data)
	}
	*c.read = *(*byte)(unsafe.Add(unsafe.Pointer(&data[0]), at))
	return nil
}

func TestStrayReadFaults(t *testing.T) {
	var pages pagePool
	defer pages.free()
	for _, atEnd := range []bool{false, true} {
		g := newGen(1, 1, 1, true)
		x := g.input("x", tadpole.Float32, 9)
		x.atEnd = atEnd
		err := (&stage{where: onHost}).perform(strayRead{x, new(byte)}, g, &pages)
		if err == nil || !strings.Contains(err.Error(), "invalid memory address") {
			t.Errorf("at the end %v: want a fault, got %v", atEnd, err)
		}
	}
}
