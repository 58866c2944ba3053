package cuda

import (
	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/shape"
)

// These mirror summarize.cu.
const (
	byteBlocks = 3 // that a multiprocessor holds at once
	byteTile   = 6 * threads * packet
)

const (
	// A thread takes at least this many items, if there are so many, to spread the cost of merging.
	itemsPerThread = 32
	// Side by side, these many packets make an access that memory serves at full speed.
	rowLanes, columnTeams = 8, 16
)

// A reducer is a kernel for the mean and the variance, and one for all statistics and skip-nan.
type reducer struct {
	blocks     int // of the lean kernel that a multiprocessor holds at once; one fewer of the full
	lean, full bySize
}

var (
	anyReducer = reducer{3, bySize{"summarize_any"}, bySize{"summarize_any_full"}}
	rowReducer = reducer{
		3,
		bySize{"", "summarize_rows_16", "summarize_rows_32", "summarize_rows_64"},
		bySize{"", "summarize_rows_16_full", "summarize_rows_32_full", "summarize_rows_64_full"},
	}
	columnReducer = reducer{
		2,
		bySize{"", "summarize_columns_16", "summarize_columns_32", "summarize_columns_64"},
		bySize{"", "summarize_columns_16_full", "summarize_columns_32_full", "summarize_columns_64_full"},
	}
	byteReducers = [...]string{1: "summarize_bytes_1", 3: "summarize_bytes_3", 4: "summarize_bytes_4"}
)

// A deal says how a block's threads share TADs. It mirrors Deal.
type deal struct {
	tads, parts  int
	teams, lanes int
	woven        bool
}

// A summary is a Summarize op, split into the axes that pick a TAD and those that run through it.
type summary struct {
	*plan
	kept    walk
	reduced shape.Loop
	params  *device.SummaryParams
	planes  int
}

func (p *plan) summarize(w *walk, op *device.Op) {
	var r shape.Reduction
	r.Plan(&w.Loop, device.CountOut, x)
	s := summary{plan: p, kept: *w, reduced: r.Reduced, params: &op.Summary, planes: op.Args[device.MomentsOut].Core.Len}
	s.kept.Set(&r.Kept)
	for _, l := range [...]*shape.Loop{&s.kept.Loop, &s.reduced} {
		if l.Rank == 0 {
			l.Append(shape.Axis{Len: 1})
		}
	}
	parts := s.reduceBytes()
	if parts == 0 {
		parts = s.reduce()
	}

	d := deal{tads: s.kept.Len(), parts: parts, lanes: min(floorPow2(parts/batch), threads)}
	d.teams = threads / d.lanes
	s.launch("summarize_finish", &s.kept, d, d.tads, int(op.Summary.Stats), w.core[out], op.Summary.DDOF, bit(op.Summary.Adjusted))
}

// launch starts enough blocks for the teams, with d as the first of the kernel's arguments.
func (s *summary) launch(kernel string, w *walk, d deal, teams int, args ...int) {
	all := [slots]int{d.tads, d.parts, d.teams, d.lanes, bit(d.woven), s.table(), s.planes, w.core[device.MomentsOut]}
	s.blocks(kernel, w, ceilDiv(teams, d.teams), append(all[:8], args...)...)
}

// reduceBytes reduces contiguous 8-bit pixels to their channels' spread, and returns the number of
// parts, or 0 if the op is any other.
func (s *summary) reduceBytes() int {
	w, tads, run := &s.kept, s.kept.Len(), s.reduced.Inner()
	if w.dtype[x] != shape.Uint8 && w.dtype[x] != shape.Int8 || s.planes > int(device.SpreadPlanes) ||
		tads >= len(byteReducers) || byteReducers[tads] == "" || w.Rank > 1 || tads > 1 && !w.contiguous(x) ||
		s.reduced.Rank > 1 || run.Stride[x] != tads || w.Offset[x]%packet != 0 {
		return 0
	}
	bytes := tads * run.Len
	parts := max(min(ceilDiv(bytes, byteTile), byteBlocks*s.multiprocessors), 2)
	s.launch(byteReducers[tads], w, deal{tads: 1, parts: parts, teams: 1, lanes: threads}, parts, bytes)
	return parts
}

// reduce reduces any layout, and returns the number of parts that it cut each TAD into.
func (s *summary) reduce() int {
	w, reduced := s.kept, s.reduced
	size, column := w.size[x], *w.inner()
	run := takeRun(&reduced)
	w.Rank = 0
	for _, l := range [...]*shape.Loop{&s.kept.Loop, &reduced} {
		for a := range l.Rank {
			if l.Axes[a].Len > 1 {
				w.Append(l.Axes[a])
			}
		}
	}
	if w.Rank == 0 {
		w.Append(shape.Axis{Len: 1})
	}

	kernels := &anyReducer
	d := deal{tads: s.kept.Len(), woven: column.Len > 1 && column.Stride[x] != 0 && (column.Stride[x] < run.Stride[x] || run.Len == 1)}
	perRow, perColumn := packet/size, min(packet/size, 4)
	switch isFloat := w.dtype[x].IsFloat(); {
	case isFloat && run.Stride[x] == size && run.Len%perRow == 0 && startsAligned(&w, -1, packet):
		kernels, run = &rowReducer, times(run, perRow, run.Len/perRow)
	case isFloat && column.Stride[x] == size && column.Len%perColumn == 0 && column.Stride[y] == column.Stride[z] &&
		run.Stride[x]%(perColumn*size) == 0 && startsAligned(&w, s.kept.Rank-1, perColumn*size):
		w.Axes[s.kept.Rank-1] = times(column, perColumn, column.Len/perColumn)
		kernels, d.tads, d.woven = &columnReducer, d.tads/perColumn, true
	default:
		size = 1
	}
	kernel, blocks := kernels.lean.of(size), kernels.blocks
	if s.planes > int(device.SpreadPlanes) || s.params.SkipNaN {
		kernel, blocks = kernels.full.of(size), blocks-1
	}

	share := s.share(&d, blocks*s.multiprocessors*threads, run.Len, reduced.Len()*run.Len)
	s.launch(kernel, &w, d, d.tads*d.parts, reduced.Len(), run.Len, run.Stride[x], share, bit(s.params.SkipNaN), column.Stride[y])
	return d.parts
}

// takeRun removes and returns the reduced axis that threads loop along. That is the innermost,
// unless it is so short that finding each run would cost more than reading it.
func takeRun(reduced *shape.Loop) shape.Axis {
	const short = 16
	best := reduced.Rank - 1
	for a := best - 1; a >= 0 && reduced.Axes[best].Len < short; a-- {
		if reduced.Axes[a].Len > reduced.Axes[best].Len {
			best = a
		}
	}
	return reduced.Remove(best)
}

// startsAligned reports whether X's start, and its strides along all axes but one, are multiples of n.
func startsAligned(w *walk, except, n int) bool {
	starts := w.Offset[x]
	for a := range w.Rank {
		if a != except {
			starts |= w.Axes[a].Stride[x]
		}
	}
	return starts%n == 0
}

// share fills in the teams, lanes and parts for TADs of the given items, in runs of the given
// length, and returns the items in a part. Few TADs are cut up until they fill the chip's
// threads just once.
func (s *summary) share(d *deal, chip, run, items int) int {
	lanes := min(ceilPow2(ceilDiv(chip, d.tads)), floorPow2(items/itemsPerThread))
	if d.woven {
		d.lanes = max(min(lanes, run/batch, threads/min(d.tads, columnTeams)), 1)
	} else {
		// Long TADs take whole blocks, so that the last wave of blocks is a short one.
		lanes = max(lanes, rowLanes, floorPow2(items/(4*itemsPerThread)))
		d.lanes = min(lanes, floorPow2(run/2), threads)
	}
	d.teams = threads / d.lanes
	parts := min(chip/threads*d.teams/d.tads, items/(d.lanes*itemsPerThread), tableSize/(8+8*s.planes)/s.kept.Len())
	// Whole batches for every lane keep a part's accesses aligned, and its loads in flight together.
	round := 2 * batch * d.lanes
	share := ceilDiv(ceilDiv(items, max(parts, 1)), round) * round
	d.parts = ceilDiv(items, share)
	return share
}
