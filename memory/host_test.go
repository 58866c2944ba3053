package memory_test

import (
	"math"
	"slices"
	"testing"
	"unsafe"

	"github.com/tadpole/tadpole/memory"
)

func TestAllocHost(t *testing.T) {
	for size, align := range map[int]uintptr{1: 8, 63: 8, 64: 64, 1000: 64, 16 << 20: 2 << 20} {
		data, err := memory.AllocHost(size)
		check(t, err)
		if len(data) != size || cap(data) != size || slices.Max(data) != 0 || uintptr(unsafe.Pointer(&data[0]))%align != 0 {
			t.Errorf("for %d bytes, got %d at %p", size, len(data), data)
		}
	}
	_, err := memory.AllocHost(math.MaxInt)
	wantError(t, err, memory.ErrOutOfMemory)
}

func TestFormatSize(t *testing.T) {
	for size, want := range map[int]string{0: "0 B", 1023: "1023 B", 1024: "1.0 KiB", 3 << 29: "1.5 GiB"} {
		if got := memory.FormatSize(size); got != want {
			t.Errorf("%d is %q, want %q", size, got, want)
		}
	}
}
