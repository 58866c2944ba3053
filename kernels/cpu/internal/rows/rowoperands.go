package rows

import (
	"unsafe"

	"github.com/tadpole/tadpole/internal/row"
	"github.com/tadpole/tadpole/kernels/cpu/internal/carry"
	"github.com/tadpole/tadpole/kernels/cpu/internal/fused"
	"github.com/tadpole/tadpole/kernels/cpu/internal/recipe"
	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
	"github.com/tadpole/tadpole/kernels/cpu/internal/tile"
	"github.com/tadpole/tadpole/shape"
)

// evenRows returns an operand's stride from each row of a tile to the next, if it has just one.
func evenRows(lens, strides *tile.Box) (stride int, even bool) {
	stride = strides[tile.RowAxis]
	return stride, (lens[1] == 1 || strides[1] == stride*lens[tile.RowAxis]) &&
		(lens[0] == 1 || strides[0] == stride*lens[tile.RowAxis]*lens[1])
}

// findDirect works out whether the sweeps do well to use a slot's operand where it lies.
func (t *tiler) findDirect(slot *recipe.Slot, s *task) {
	strides := &t.plan.tiles.strides[s.Operand]
	rows, columns := t.extent(slot.Spread)
	s.direct, s.stride = columns == 1 || strides[tile.RunAxis] == max(slot.Pick, 1), 0
	if rows > 1 {
		stride, even := evenRows(&t.lens, strides)
		s.stride = stride * slot.DType.Size()
		s.direct = s.direct && even && (s.stride == rowBytes(slot, columns) || columns >= shortRow && !t.plan.form.Flat)
	}
}

// lensOf returns the lengths that a value has in the current tile.
func (t *tiler) lensOf(spread recipe.Spread) tile.Box {
	lens := t.lens
	if spread&recipe.Down == 0 {
		lens = tile.Box{1, 1, 1, t.columns}
	}
	if spread&recipe.Across == 0 {
		lens[tile.RunAxis] = 1
	}
	return lens
}

func (t *tiler) prepareLoad(slot *recipe.Slot, s *task) {
	t.findDirect(slot, s)
	s.last = -1
	if _, n := t.swept(slot.Spread); slot.Spread != 0 && (n%fused.Unit != 0 || slot.DType == shape.Uint8) {
		s.last = 0
		for a, n := range t.lensOf(slot.Spread) {
			s.last += max(t.plan.tiles.strides[s.Operand][a], 0) * (n - 1)
		}
	}
}

// mayOverrun reports whether a sweep may read past an input's elements, the highest of which is at last. It may
// if that stays within the page, or within the input.
func (p *plan) mayOverrun(i row.Operand, last int) bool {
	arg := &p.args[i]
	return endsWithinPage(arg.Base, (last+1)*arg.Size) || (p.ends[i]-last-1)*arg.Size >= fused.Overrun
}

// endsWithinPage reports whether overrunning some bytes stays in the page of the last.
func endsWithinPage(start unsafe.Pointer, bytes int) bool {
	const page = 4 << 10 // no machine has smaller ones
	return (uintptr(start)+uintptr(bytes-1))%page+fused.Overrun < page
}

func (t *tiler) load(f *frame, s *task) {
	arg, offset := &t.plan.args[s.Operand], t.offsets[s.Operand]
	if s.direct && (s.last < 0 || t.plan.mayOverrun(s.Operand, offset+s.last)) {
		f.views[s.To] = fused.View{Start: arg.At(offset), Stride: s.stride}
		return
	}
	slot := &f.Slots[s.To]
	lens, strides := t.lensOf(slot.Spread), t.plan.tiles.strides[s.Operand]
	if slot.Pick > 0 { // the bytes between go too
		lens[tile.RunAxis], strides[tile.RunAxis] = rowBytes(slot, t.columns), 1
	}
	f.goHome(s.To)
	s.move.Plan(t.carrier.Route.Loops, arg.Size, lens, lens.Gapless(), strides)
	s.move.Run(&t.carrier, f.homes[s.To], arg.At(offset), false)
}

func (t *tiler) prepareAim(f *frame, s *task) {
	slot := &f.Slots[s.To]
	t.findDirect(slot, s)
	rows, n := t.swept(recipe.Full)
	s.ragged = slot.Swept && n%fused.Unit != 0
	s.direct = s.direct && (!s.ragged || t.stepsBack(slot))
	// The last of several sweeps would have all the writing to itself, and the others none. That is quicker on some
	// processors, so a strategy whose Ahead is 0 does not defer.
	s.deferred = s.Defers && f.Sweeps > 1 && t.carrier.Route.Ahead > 0 &&
		t.lens.IsGapless(&t.plan.tiles.strides[s.Operand])
	s.edges = n * slot.DType.Size()
	if rows > 1 {
		s.edges |= s.stride
	}
}

// aim has a value written straight to the output, if no sweep would overrun that, and its streamed lines are whole.
func (t *tiler) aim(f *frame, s *task) {
	view := fused.View{Start: t.plan.args[s.Operand].At(t.offsets[s.Operand]), Stride: s.stride}
	slot, direct := &f.Slots[s.To], s.direct && (!s.ragged || !t.plan.inPlace)
	if t.carrier.Route.Stream && !slot.Packed {
		wholeLines := (int(uintptr(view.Start))|s.edges)%simd.Line == 0
		view.Stream, direct = 1, direct && slot.Swept && !s.deferred && wholeLines
	}
	if direct {
		f.views[s.To] = view
	} else {
		f.goHome(s.To)
	}
}

// storedLens returns the lengths of what a flush writes.
func (t *tiler) storedLens(slot *recipe.Slot, s *task) tile.Box {
	lens := t.lens
	switch s.Store.Op {
	case row.StoreOne:
		lens[tile.RunAxis] = 1
	case row.StoreBits:
		lens[tile.RunAxis] = rowBytes(slot, t.columns)
	}
	return lens
}

func (t *tiler) prepareFlush(slot *recipe.Slot, s *task) {
	lens := t.storedLens(slot, s)
	s.bytes, s.stride = 0, lens[tile.RunAxis]*slot.DType.Size()
	if slot.Spread == recipe.Full && lens.IsGapless(&t.plan.tiles.strides[s.Operand]) {
		s.bytes = t.rows * s.stride
	}
}

func (t *tiler) flush(f *frame, s *task) {
	view, out := &f.views[s.From], &t.plan.args[s.Operand]
	dst := out.At(t.offsets[s.Operand])
	if s.Aimed && view.Start == dst {
		return
	}
	slot := &f.Slots[s.From]
	if slot.Packed {
		t.padBits(view, slot.Spread, s.Store)
	}
	if t.carrier.Route.Paced() {
		t.carrier.Ahead = 0
		if f.Sweeps == 0 {
			t.carrier.Ahead = t.nextInput()
		}
	}
	if s.bytes > 0 && (t.rows == 1 || view.Stride == s.stride) {
		if s.Defers && t.carrier.Route.Stream && s.bytes >= carry.MinRaggedStream && t.plan.tiles.count > 1 {
			t.postpone(dst, view.Start, s.bytes)
			f.homes[s.From], f.homes[s.To] = f.homes[s.To], f.homes[s.From]
		} else {
			t.carrier.Write(dst, view.Start, s.bytes)
		}
		return
	}

	lens, strides := t.storedLens(slot, s), t.plan.tiles.strides[s.Operand]
	down := view.Stride / out.Size
	plane := down * lens[tile.RowAxis]
	from := tile.Box{plane * lens[1], plane, down, int(slot.Spread & recipe.Across)}
	carry.SortAxes(&lens, &strides, &from)
	s.move.Plan(t.carrier.Route.Loops, out.Size, lens, strides, from)
	s.move.Run(&t.carrier, dst, view.Start, t.carrier.Route.Stream)
}

// nextInput returns where the next tile starts in the first input whose rows are contiguous, or 0. A recipe with no
// sweep prefetches from there while it flushes.
func (t *tiler) nextInput() uintptr {
	for i, role := range t.plan.program.Roles {
		if role.Use == row.Load && t.plan.tiles.strides[i][tile.RunAxis] == 1 {
			return t.sweep.Bases[i]
		}
	}
	return 0
}

// padBits clears the bits past the end of each row.
func (t *tiler) padBits(view *fused.View, spread recipe.Spread, store *row.Instruction) {
	used := t.columns % 8
	if used == 0 {
		return
	}
	kept, centre := ^uint8(0xff>>used), uint8(0)
	if store.Little {
		kept = 1<<used - 1
	}
	if store.DType == shape.Int8 {
		centre = 0x80
	}
	rows, _ := t.extent(spread)
	for r := range rows {
		last := (*uint8)(unsafe.Add(view.Start, r*view.Stride+t.columns/8))
		*last = (*last^centre)&kept ^ centre
	}
}
