package parity

import "os"

// A pagePool keeps one region for each operand of a case, with a protected page at both ends where
// the system allows. A kernel that strays past an operand then faults, even if it only reads.
type pagePool struct{ regions []region }

// take returns size bytes at one end of region i.
func (p *pagePool) take(i, size int, atEnd bool) ([]byte, error) {
	if i == len(p.regions) {
		p.regions = append(p.regions, region{})
	}
	r := &p.regions[i]
	if len(r.usable) < size {
		r.free()
		page := os.Getpagesize()
		if err := r.alloc((2*size/page+1)*page, page); err != nil {
			return nil, err
		}
	}
	if atEnd {
		return r.usable[len(r.usable)-size:], nil
	}
	return r.usable[:size:size], nil
}

func (p *pagePool) free() {
	for i := range p.regions {
		p.regions[i].free()
	}
}
