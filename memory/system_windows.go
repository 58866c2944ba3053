package memory

import (
	"math"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Available estimates the bytes of host memory that this process can still commit.
func Available() int {
	var status struct { // MEMORYSTATUSEX
		length, _       uint32
		_, _, _         uint64
		availableCommit uint64
		_, _, _         uint64
	}
	status.length = uint32(unsafe.Sizeof(status))
	query := windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalMemoryStatusEx")
	if ok, _, _ := query.Call(uintptr(unsafe.Pointer(&status))); ok == 0 {
		return math.MaxInt
	}
	return int(min(status.availableCommit, math.MaxInt))
}

func adviseHugePages([]byte) {}
