//go:build unix

package parity

import "golang.org/x/sys/unix"

type region struct{ mapped, usable []byte }

func (r *region) alloc(size, page int) (err error) {
	if r.mapped, err = unix.Mmap(-1, 0, size+2*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE); err != nil {
		return err
	}
	usable := r.mapped[page : page+size : page+size]
	if err = unix.Mprotect(usable, unix.PROT_READ|unix.PROT_WRITE); err == nil {
		r.usable = usable
	}
	return err
}

func (r *region) free() {
	if r.mapped != nil {
		_ = unix.Munmap(r.mapped) // it fails only on a slice that Mmap did not return
	}
	*r = region{}
}
