//go:build amd64 || arm64

package libcuda

import "fmt"

// notLoaded explains the dynamic loader's failure.
func notLoaded(err error) error { return fmt.Errorf("no NVIDIA driver was found (%w)", err) }
