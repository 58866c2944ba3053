//go:build !gl

package gl_test

import (
	"strings"
	"testing"

	"github.com/tadpole/tadpole/kernels/gl"
)

func TestUntaggedBuildSaysWhy(t *testing.T) {
	if _, err := gl.Driver().Discover(); err == nil || !strings.Contains(err.Error(), "make build TAGS=gl") {
		t.Errorf("Discover gives %v", err)
	}
}
