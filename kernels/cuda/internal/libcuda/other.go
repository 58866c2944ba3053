//go:build !linux || !(amd64 || arm64)

package libcuda

import (
	"fmt"
	"runtime"
)

// Binding names the way that this build reaches the driver.
const Binding = "none"

// Load says why this system has no binding.
func Load() (API, error) {
	return nil, fmt.Errorf("CUDA needs Linux on amd64 or arm64, and this is %s on %s", runtime.GOOS, runtime.GOARCH)
}
