package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The planes of simd.Sums, in order, and the lanes in each.
const (
	shiftPlane = iota
	s1Plane
	s2Plane
	s3Plane
	s4Plane
	minPlane
	maxPlane
	countPlane

	planeLanes = 1024 + line/8
)

const sumsParams = "sums *Sums, x unsafe.Pointer, rows, n, stride int"

// A summer writes one variant of the loops that add to simd.Sums.
type summer struct {
	isa
	floatType
	full, skipNaN bool
}

// accumulators hold a vector for each plane that a variant keeps.
type accumulators map[int]vector

func (v isa) sums() {
	for _, f := range []floatType{float32s, float64s} {
		for variant, suffix := range []string{"", "Full", "SkipNaN", "FullSkipNaN"} {
			s := summer{v, f, variant&1 != 0, variant&2 != 0}
			name := f.name + suffix + v.name
			rows := function("sumRows"+name, sumsParams)
			s.rows()
			columns := function("sumColumns"+name, sumsParams)
			s.columns()
			install("s.setSums(shape.%s, %d, %d, %s, %s)", f.name, variant, s.lanes(), rows, columns)
		}
	}
}

func (s summer) lanes() int { return s.bytes / 8 }

func (s summer) planes() []int {
	planes := []int{s1Plane, s2Plane}
	if s.full {
		planes = append(planes, s3Plane, s4Plane, minPlane, maxPlane)
	}
	if s.skipNaN {
		planes = append(planes, countPlane)
	}
	return planes
}

func planeAt(sums reg.Register, plane int) Mem { return at(sums, plane*planeLanes*8) }

// combiner returns the instruction that joins two partial results of a plane.
func combiner(plane int) instruction {
	switch plane {
	case minPlane:
		return VMINPD
	case maxPlane:
		return VMAXPD
	case countPlane:
		return VPADDQ
	default:
		return VADDPD
	}
}

// accumulate adds one vector of values. If one is not nil, S1 goes through a multiply-add, which
// on some processors has ports that the additions do not.
func (s summer) accumulate(a accumulators, from Mem, shift, one vector) {
	d := s.vector()
	if s.width == 4 {
		VCVTPS2PD(from, d)
	} else {
		VMOVUPD(from, d)
	}
	if s.full { // these keep the accumulator if d is NaN
		VMINPD(a[minPlane], d, a[minPlane])
		VMAXPD(a[maxPlane], d, a[maxPlane])
	}
	switch {
	case !s.skipNaN:
		VSUBPD(shift, d, d)
	case s.isa == avx512:
		k, present := K(), ZMM()
		VCMPPD(U8(cmpOrdered), d, d, k)
		VSUBPD_Z(shift, d, k, d)
		VPMOVM2Q(k, present)
		VPSUBQ(present, a[countPlane], a[countPlane])
	default:
		present := YMM()
		VCMPPD(U8(cmpOrdered), d, d, present)
		VSUBPD(shift, d, d)
		VANDPD(present, d, d)
		VPSUBQ(present, a[countPlane], a[countPlane])
	}
	if one != nil {
		VFMADD231PD(one, d, a[s1Plane])
	} else {
		VADDPD(d, a[s1Plane], a[s1Plane])
	}
	if !s.full {
		VFMADD231PD(d, d, a[s2Plane])
		return
	}
	square := s.apply(VMULPD, d, d)
	VADDPD(square, a[s2Plane], a[s2Plane])
	VFMADD231PD(square, d, a[s3Plane])
	VFMADD231PD(square, square, a[s4Plane])
}

func (s summer) ones() vector {
	if s.full {
		return nil
	}
	return s.splat(float64(1))
}

// rows keeps several sets of accumulators in registers, to hide the latency of the additions.
func (s summer) rows() {
	sums, x, rows, n, stride := param("sums"), param("x"), param("rows"), param("n"), param("stride")
	sets := make([]accumulators, 4)
	if s.full {
		sets = sets[:2]
	}
	one := s.ones()
	times("row", rows, func() {
		shift := s.vector()
		VBROADCASTSD(planeAt(sums, shiftPlane), shift)
		for i := range sets {
			sets[i] = accumulators{}
			for _, plane := range s.planes() {
				switch {
				case plane == countPlane && i > 0:
					sets[i][plane] = sets[0][plane]
				case plane == minPlane || plane == maxPlane:
					sets[i][plane] = s.vector()
					VBROADCASTSD(planeAt(sums, plane), sets[i][plane])
				default:
					sets[i][plane] = s.zero()
				}
			}
		}
		from, left, step := copyOf(x), copyOf(n), s.lanes()*s.width
		for _, group := range [][]accumulators{sets, sets[:1]} {
			whileLeft(fmt.Sprint("by", len(group)), left, len(group)*s.lanes(), func() {
				for i, a := range group {
					s.accumulate(a, at(from, i*step), shift, one)
				}
				ADDQ(U32(len(group)*step), from)
			})
		}
		for _, plane := range s.planes() {
			total, combine := sets[0][plane], combiner(plane)
			for _, a := range sets[1:] {
				if plane != countPlane {
					combine(a[plane], total, total)
				}
			}
			low, before := s.fold(total, combine, 8), XMM()
			VMOVQ(planeAt(sums, plane), before)
			combine(before, low, low)
			VMOVQ(low, planeAt(sums, plane))
		}
		ADDQ(U8(8), sums)
		ADDQ(stride, x)
	})
	done()
}

// fold combines the elements of a vector, of the given width, into its lowest.
func (v isa) fold(x vector, combine instruction, width int) reg.Register {
	other := v.vector()
	if v == avx512 {
		VEXTRACTF64X4(U8(1), x, other.AsY())
		combine(other.AsY(), x.AsY(), x.AsY())
	}
	other = v.vector()
	if v == avx512 {
		VEXTRACTF64X2(U8(1), x.AsY(), other.AsX())
	} else {
		VEXTRACTF128(U8(1), x, other.AsX())
	}
	combine(other.AsX(), x.AsX(), x.AsX())
	for shift := 8; shift >= width; shift /= 2 {
		VPSRLDQ(U8(shift), x.AsX(), other.AsX())
		combine(other.AsX(), x.AsX(), x.AsX())
	}
	return x.AsX()
}

// columns keeps its accumulators in memory, and adds four rows for each visit to them.
func (s summer) columns() {
	one := s.ones()
	acrossColumns(s.lanes(), s.width, 8, func(sums reg.Register, rows []Mem) {
		a, shift := accumulators{}, s.load(planeAt(sums, shiftPlane))
		for _, plane := range s.planes() {
			a[plane] = s.load(planeAt(sums, plane))
		}
		for _, row := range rows {
			s.accumulate(a, row, shift, one)
		}
		for _, plane := range s.planes() {
			VMOVUPD(a[plane], planeAt(sums, plane))
		}
	})
}

// acrossColumns writes the frame of a Columns loop: body adds one or four rows to some lanes. The four
// come from the four quarters of the matrix, so each is a long stream for the prefetcher.
func acrossColumns(lanes, width, sumWidth int, body func(sums reg.Register, rows []Mem)) {
	sums, x, rows, n, stride := param("sums"), param("x"), param("rows"), param("n"), param("stride")
	quarter, threeQuarters := copyOf(rows), GP64()
	SHRQ(U8(2), quarter)
	IMULQ(stride, quarter)
	LEAQ(indexed(quarter, quarter, 2, 0), threeQuarters)
	pass := func(label string, count int) {
		whileLeft(label, rows, count, func() {
			to, from, left := copyOf(sums), copyOf(x), copyOf(n)
			Label(label + "_lanes")
			body(to, []Mem{
				at(from, 0), indexed(from, quarter, 1, 0), indexed(from, quarter, 2, 0), indexed(from, threeQuarters, 1, 0),
			}[:count])
			ADDQ(U32(lanes*sumWidth), to)
			ADDQ(U32(lanes*width), from)
			SUBQ(U32(lanes), left)
			JG(LabelRef(label + "_lanes"))
			ADDQ(stride, x)
		})
	}
	pass("four", 4)
	ADDQ(threeQuarters, x)
	pass("one", 1)
	done()
}
