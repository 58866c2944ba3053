//go:build !linux && !darwin && !windows

package memory

import "math"

// Available estimates the bytes of host memory that this process can still take. This system is
// not asked, so only sizes past 1 TiB are refused.
func Available() int { return min(1<<40, math.MaxInt) }

func adviseHugePages([]byte) {}
