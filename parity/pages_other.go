//go:build !unix

package parity

// A region is plain memory here, so only the guard elements catch a stray.
type region struct{ usable []byte }

func (r *region) alloc(size, _ int) error {
	r.usable = make([]byte, size)
	return nil
}

func (r *region) free() { r.usable = nil }
