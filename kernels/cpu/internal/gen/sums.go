package main

import (
	"fmt"
	"math/bits"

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
			install("s.Rows[shape.%s][%d] = orShort(%d, %s, s.Rows[shape.%[1]s][%[2]d])", f.name, variant, s.lanes(), rows)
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

func planeOffset(plane int) int { return plane * planeLanes * 8 }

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
// on some processors has ports that the additions do not. If fresh is not nil, it masks the values
// that have not been added before.
func (s summer) accumulate(a accumulators, from Mem, shift, one vector, fresh Op) {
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
	counted := fresh
	if s.skipNaN {
		present := s.vector()
		if s.isa == avx512 {
			k := K()
			VCMPPD(U8(cmpOrdered), d, d, k)
			VPMOVM2Q(k, present)
		} else {
			VCMPPD(U8(cmpOrdered), d, d, present)
		}
		if fresh != nil {
			VANDPD(fresh, present, present)
		}
		VPSUBQ(present, a[countPlane], a[countPlane])
		counted = present
	}
	VSUBPD(shift, d, d)
	if counted != nil {
		VANDPD(counted, d, d)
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

// rows takes several rows at once, from as many parts of the matrix: memory serves a few streams
// faster than one. The rows that are left over are taken singly.
func (s summer) rows() {
	sums, x, rows, n, stride := param("sums"), param("x"), param("rows"), param("n"), param("stride")
	one := s.ones()
	streams, sets := 4, 4 // as many as the registers hold
	switch {
	case s.full && s.skipNaN:
		streams, sets = 1, 2
	case s.full:
		streams, sets = 2, 2
	case s.skipNaN:
		streams = 2
	}
	pass := func(label string, gap, sumsGap reg.Register, streams, sets int) {
		whileLeft(label, rows, streams, func() {
			s.addRows(label, spreadOut(sums, sumsGap, streams), spreadOut(x, gap, streams), n, sets, one)
			ADDQ(U8(8), sums)
			ADDQ(stride, x)
		})
	}
	if streams > 1 {
		gap := copyOf(rows)
		SHRQ(U8(bits.Len(uint(streams-1))), gap)
		sumsGap := copyOf(gap)
		SHLQ(U8(3), sumsGap)
		IMULQ(stride, gap)
		pass("several", gap, sumsGap, streams, 1)
		for range streams - 1 {
			ADDQ(gap, x)
			ADDQ(sumsGap, sums)
		}
	}
	pass("one", nil, nil, 1, sets)
	done()
}

// spreadOut returns n addresses, up to four, that are gap apart. Each call gives a fresh base
// register, so the caller may advance it.
func spreadOut(start, gap reg.Register, n int) []Mem {
	base := copyOf(start)
	places := []Mem{at(base, 0), indexed(base, gap, 1, 0), indexed(base, gap, 2, 0)}
	if n == 4 {
		three := GP64()
		LEAQ(indexed(gap, gap, 2, 0), three)
		places = append(places, indexed(base, three, 1, 0))
	}
	return places[:n]
}

// addRows adds each row to its lane. A row has several sets of accumulators where that is needed to
// hide the latency of the additions.
func (s summer) addRows(label string, lanes, rows []Mem, n reg.Register, sets int, one vector) {
	shifts, totals := make([]vector, len(rows)), make([][]accumulators, len(rows))
	for r, lane := range lanes {
		shifts[r] = s.vector()
		VBROADCASTSD(lane.Offset(planeOffset(shiftPlane)), shifts[r])
		for set := range sets {
			a := accumulators{}
			for _, plane := range s.planes() {
				switch {
				case plane == countPlane && set > 0:
					a[plane] = totals[r][0][plane]
				case plane == minPlane || plane == maxPlane:
					a[plane] = s.vector()
					VBROADCASTSD(lane.Offset(planeOffset(plane)), a[plane])
				default:
					a[plane] = s.zero()
				}
			}
			totals[r] = append(totals[r], a)
		}
	}
	left, step := copyOf(n), s.lanes()*s.width
	for _, vectors := range []int{max(sets, 2), 1} {
		whileLeft(fmt.Sprint(label, "_by", vectors), left, vectors*s.lanes(), func() {
			for i := range vectors {
				for r, row := range rows {
					s.accumulate(totals[r][i%sets], row.Offset(i*step), shifts[r], one, nil)
				}
			}
			ADDQ(U32(vectors*step), rows[0].Base)
		})
	}
	s.lastVector(label, rows[0].Base, left, s.width, 8, func(fresh Mem) {
		for r, row := range rows {
			s.accumulate(totals[r][0], row, shifts[r], one, fresh)
		}
	})
	for r, lane := range lanes {
		for _, plane := range s.planes() {
			total, combine := totals[r][0][plane], combiner(plane)
			for _, a := range totals[r][1:] {
				if plane != countPlane {
					combine(a[plane], total, total)
				}
			}
			low, before := s.fold(total, combine, 8), XMM()
			VMOVQ(lane.Offset(planeOffset(plane)), before)
			combine(before, low, low)
			VMOVQ(low, lane.Offset(planeOffset(plane)))
		}
	}
}

// lastVector handles the elements that a whileLeft left over. It moves from back to a vector that
// ends with the row, and gives body the mask of the lanes, of laneWidth bytes, that are new.
func (v isa) lastVector(label string, from, left reg.Register, width, laneWidth int, body func(fresh Mem)) {
	JZ(LabelRef(label + "_whole"))
	LEAQ(indexed(from, left, uint8(width), -v.bytes/laneWidth*width), from)
	masks := GP64()
	LEAQ(constant(append(make([]byte, line), tiled([]byte{0xff}, line)...)), masks)
	LEAQ(indexed(masks, left, uint8(laneWidth), line-v.bytes), left)
	body(at(left, 0))
	Label(label + "_whole")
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

// columns keeps its accumulators in memory, and adds eight rows for each visit to them.
func (s summer) columns() {
	one := s.ones()
	acrossColumns(s.lanes(), s.width, 8, func(sums reg.Register, rows []Mem) {
		a, shift := accumulators{}, s.load(at(sums, planeOffset(shiftPlane)))
		for _, plane := range s.planes() {
			a[plane] = s.load(at(sums, planeOffset(plane)))
		}
		for _, row := range rows {
			s.accumulate(a, row, shift, one, nil)
		}
		for _, plane := range s.planes() {
			VMOVUPD(a[plane], at(sums, planeOffset(plane)))
		}
	})
}

// acrossColumns writes the frame of a Columns loop: body adds one row, or eight, to some lanes. The
// eight come from the eighths of the matrix, so each is a long stream for the prefetcher.
func acrossColumns(lanes, width, sumWidth int, body func(sums reg.Register, rows []Mem)) {
	sums, x, rows, n, stride := param("sums"), param("x"), param("rows"), param("n"), param("stride")
	gap := copyOf(rows)
	SHRQ(U8(3), gap)
	IMULQ(stride, gap)
	pass := func(label string, count int) {
		whileLeft(label, rows, count, func() {
			to, left, places := copyOf(sums), copyOf(n), spreadOut(x, gap, min(count, 4))
			if count > 4 {
				half := GP64()
				LEAQ(indexed(x, gap, 4, 0), half)
				for _, place := range places[:4] {
					place.Base = half
					places = append(places, place)
				}
			}
			Label(label + "_lanes")
			body(to, places)
			ADDQ(U32(lanes*sumWidth), to)
			for i := 0; i < count; i += 4 {
				ADDQ(U32(lanes*width), places[i].Base)
			}
			SUBQ(U32(lanes), left)
			JG(LabelRef(label + "_lanes"))
			ADDQ(stride, x)
		})
	}
	pass("eight", 8)
	LEAQ(indexed(x, gap, 8, 0), x)
	SUBQ(gap, x)
	pass("one", 1)
	done()
}
