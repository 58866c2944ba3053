//go:build !(gl && linux && cgo)

package opengl

import "errors"

var errMissing = errors.New("this build has no OpenGL (on Linux, with cgo, use make build TAGS=gl)")

// Count fails in this build.
func Count() (int, error) { return 0, errMissing }

// Open fails in this build.
func Open(int) (Context, error) { return nil, errMissing }
