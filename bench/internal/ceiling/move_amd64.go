package ceiling

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// strategies lists the means that may win, where reading or writing is a real part of the traffic.
func strategies(reading, writing bool) []strategy {
	all := []strategy{{portable: true}}
	if !cpu.X86.HasAVX2 {
		return all
	}
	reads := []strategy{{readStreams: 4}, {readStreams: 1}, {readStreams: 4, prefetch: 512}}
	if !reading {
		reads = reads[:1]
	}
	for _, s := range reads {
		for _, s.streaming = range []bool{true, false} {
			s.writeStreams = 1
			all = append(all, s)
			if writing && s.readStreams == 4 {
				s.writeStreams = 4
				all = append(all, s)
			}
		}
	}
	return all
}

// A walk tells a loop where the four lines of each unit lie: gap apart, and step on from the last
// unit's.
type walk struct {
	at               *byte
	units, gap, step int
}

func newWalk(b []byte, streams int) walk {
	if streams == 1 {
		return walk{unsafe.SliceData(b), len(b) / unit, line, unit}
	}
	return walk{unsafe.SliceData(b), len(b) / unit, len(b) / 4, line}
}

func (s strategy) move(p piece, f *fill) {
	src, dst := newWalk(p.src, s.readStreams), newWalk(p.dst, s.writeStreams)
	switch {
	case s.portable:
		movePortably(p, f)
	case cpu.X86.HasAVX512F:
		moveAVX512(&src, &dst, f, s.prefetch, s.streaming)
	default:
		moveAVX2(&src, &dst, f, s.prefetch, s.streaming)
	}
}

// These read src and write f to dst, spreading the writes evenly among the reads. There must be
// a unit to move.

//go:noescape
func moveAVX2(src, dst *walk, f *fill, prefetch int, streaming bool)

//go:noescape
func moveAVX512(src, dst *walk, f *fill, prefetch int, streaming bool)
