//go:build !unix

package simd

import "testing"

// pages returns plain memory, which at this size starts on a page.
func pages(_ *testing.T, size int) []byte { return make([]byte, size) }
