package memory

import (
	"math"

	"golang.org/x/sys/unix"
)

// Available estimates the bytes of host memory that this process can still take. macOS swaps on
// demand, so this is the machine's memory.
func Available() int {
	size, err := unix.SysctlUint64("hw.memsize")
	if err != nil {
		return math.MaxInt
	}
	return int(size)
}

func adviseHugePages([]byte) {}
