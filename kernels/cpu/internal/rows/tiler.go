package rows

import (
	"bytes"
	"unsafe"

	"github.com/tadpole/tadpole/internal/row"
	"github.com/tadpole/tadpole/kernels/cpu/internal/carry"
	"github.com/tadpole/tadpole/kernels/cpu/internal/fused"
	"github.com/tadpole/tadpole/kernels/cpu/internal/recipe"
	"github.com/tadpole/tadpole/kernels/cpu/internal/strategy"
	"github.com/tadpole/tadpole/kernels/cpu/internal/tile"
)

// A tiler takes tiles through a recipe, on one goroutine. It is large enough for Go to align it to a page.
type tiler struct {
	strands [row.Strands]float64
	carrier carry.Carrier
	sweep   fused.Sweep
	pooler  pooler
	fetches fetchList
	listed  tileLayout // of the fetches
	backlog backlog

	plan           *plan
	usual, careful frame

	cursor        rowCursor // on the tile after the current one
	offsets       [row.MaxOperands]int
	lens          tile.Box
	rows, columns int
	shape         int // changes whenever the lengths, the plan or the strategy do
}

func newTiler(p *plan) *tiler {
	t := &tiler{plan: p}
	t.sweep.Strands = unsafe.Pointer(&t.strands)
	return t
}

func (t *tiler) start() {
	p := t.plan
	if t.carrier.Route.Strategy != (strategy.Strategy{}) {
		t.shape++
	}
	t.carrier.Begin(p.way)
	t.sweep.Fetches.End, t.sweep.Backlog, t.backlog = 0, fused.Queue{}, backlog{} // a fault may have left some
	if t.usual.serial != p.serial {
		t.offsets, t.cursor.offsets = [row.MaxOperands]int{}, [row.MaxOperands]int{}
		t.reshape(&p.tiles.full)
		t.usual.layOut(p.usual, p, t.columns)
	}
	t.usual.stale |= p.varying
	t.careful.stale |= p.varying
}

func (t *tiler) finish() {
	t.carrier.End()
	t.usual.release()
	t.careful.release()
}

// follow takes up a strategy.
func (t *tiler) follow(s strategy.Strategy) {
	if s != t.carrier.Route.Strategy {
		t.carrier.Follow(s)
		t.shape++
	}
	t.sweep.Near = 0
	if s.Weave && s.Ahead > 0 && !s.Stream { // streamed stores would compete with them for the first level's buffers
		t.sweep.Near = 1
	}
	if tiles := &t.plan.tiles; prefetches(&t.carrier.Route) {
		next := tiles.grid[len(tiles.grid)-1].Stride
		layout := tileLayout{t.plan.program, tiles.full, tiles.strides, next, s.Weave, s.Stream}
		if layout != t.listed {
			t.listed = layout
			t.fetches.listTile(&t.listed)
			t.shape++
		}
	}
}

// prefetches reports whether sweeps do. However far ahead a strategy says, they fetch the next tile.
func prefetches(r *carry.Route) bool { return r.Ahead > 0 || r.Weave }

// run takes a range of tiles through the program.
func (t *tiler) run(s strategy.Strategy, from, to int) {
	t.follow(s)
	tiles, operands := &t.plan.tiles, len(t.plan.program.Roles)
	t.cursor.seek(tiles, operands, from)
	for range to - from {
		changed := t.advance(operands)
		t.usual.stale |= changed
		t.careful.stale |= changed
		t.cursor.next(tiles, operands)
		if t.carrier.Route.Paced() {
			t.sweep.Fetches = t.fetches.queue(len(t.fetches.fetches))
			for i, offset := range t.cursor.offsets[:operands] {
				t.sweep.Bases[i] = uintptr(t.plan.args[i].At(offset))
			}
		}
		t.runTile()
	}
	t.clearBacklog()
}

// advance goes to the cursor's tile, and returns the operands whose part of it is not what it was.
func (t *tiler) advance(operands int) (changed recipe.Operands) {
	for i, offset := range t.cursor.offsets[:operands] {
		if offset != t.offsets[i] {
			t.offsets[i] = offset
			changed |= 1 << (i & 15)
		}
	}
	if t.cursor.lens == t.lens {
		return changed
	}
	for i, spread := range t.plan.form.Spreads[:operands] {
		if spread&recipe.Down != 0 || t.plan.program.Roles[i].Use == row.Pool {
			changed |= 1 << i
		}
	}
	t.reshape(&t.cursor.lens)
	return changed
}

func (t *tiler) reshape(lens *tile.Box) {
	t.lens, t.rows, t.columns = *lens, lens[0]*lens[1]*lens[tile.RowAxis], lens[tile.RunAxis]
	t.shape++
}

func (t *tiler) runTile() {
	if t.take(&t.usual) {
		return
	}
	if p := t.plan; t.careful.serial != p.serial {
		form := p.form
		form.Careful = true
		t.careful.layOut(p.device.recipes.get(p.program, form), p, t.columns)
	}
	t.take(&t.careful)
}

// take runs the stages whose needs have changed. It reports false if a check fails.
func (t *tiler) take(f *frame) bool {
	if f.columns != t.columns {
		f.fit(t.columns)
	}
	if f.stale != f.dueTo {
		f.findDue()
	}
	t.sweep.Views = &f.views[0]
	for _, s := range f.due {
		if s.shape != t.shape {
			t.prepare(f, s)
		}
		switch s.Kind {
		case recipe.Load:
			t.load(f, s)
		case recipe.Pool:
			t.pool(f, s)
		case recipe.Convert:
			t.convert(f, s)
		case recipe.Spell:
			t.spell(f, s)
		case recipe.Sweep:
			t.sweep.Run(t.aimSweep(s))
		case recipe.Reduce:
			t.reduce(f, s)
		case recipe.Check:
			if t.anyTrue(f, s.From) {
				return false
			}
		case recipe.Aim:
			t.aim(f, s)
		case recipe.Flush:
			t.flush(f, s)
		}
	}
	f.stale = 0
	return true
}

// prepare works out what a stage needs to know of the tile's shape.
func (t *tiler) prepare(f *frame, s *task) {
	s.shape = t.shape
	switch s.Kind {
	case recipe.Load:
		t.prepareLoad(&f.Slots[s.To], s)
	case recipe.Aim:
		t.prepareAim(f, s)
	case recipe.Flush:
		t.prepareFlush(&f.Slots[s.From], s)
	case recipe.Sweep, recipe.Reduce:
		t.prepareSweep(f, s)
	}
}

func (t *tiler) prepareSweep(f *frame, s *task) {
	s.rows, s.columns = t.swept(s.Spread)
	s.stepsBack, s.fetchPace, s.backlogPace = 0, 0, 0
	if s.Kind == recipe.Sweep && s.Spread == recipe.Full && t.stepsBack(&f.Slots[s.To]) {
		s.stepsBack = 1
	}
	turns := turns(s.rows, s.columns)
	if prefetches(&t.carrier.Route) {
		s.fetchPace = s.Share.Of(tile.CeilDiv(len(t.fetches.fetches), turns)) * fetchSize
	}
	if t.carrier.Route.Stream {
		items := tile.CeilDiv(t.rows*t.columns*f.DeferredSize, fused.BacklogBytes)
		s.backlogPace = s.Share.Of(tile.CeilDiv(items, turns)) * fused.BacklogBytes
	}
}

// stepsBack reports whether the sweep that fills a slot of the full tile stays within its rows, ragged or not.
func (t *tiler) stepsBack(slot *recipe.Slot) bool {
	_, columns := t.swept(recipe.Full)
	return columns >= row.Strands && !slot.Packed && t.plan.tiles.count > 1
}

// extent returns the rows and the columns that a value has in the current tile.
func (t *tiler) extent(spread recipe.Spread) (rows, columns int) {
	rows, columns = 1, 1
	if spread&recipe.Down != 0 {
		rows = t.rows
	}
	if spread&recipe.Across != 0 {
		columns = t.columns
	}
	return rows, columns
}

// swept is extent as a sweep has it.
func (t *tiler) swept(spread recipe.Spread) (rows, columns int) {
	rows, columns = t.extent(spread)
	if spread == recipe.Down || t.plan.form.Flat {
		return 1, rows * columns
	}
	return rows, columns
}

// aimSweep sets the sweep's bounds, and returns the code to run.
func (t *tiler) aimSweep(s *task) []fused.Instruction {
	t.sweep.Rows, t.sweep.First, t.sweep.End = s.rows, 0, s.columns
	t.sweep.StepsBack, t.sweep.Fetches.Pace, t.sweep.Backlog.Pace = s.stepsBack, s.fetchPace, s.backlogPace
	return s.Code
}

func (t *tiler) reduce(f *frame, s *task) {
	code := t.aimSweep(s)
	if s.Sum == nil || t.columns <= row.Block {
		t.sweep.Run(code)
		return
	}
	result, sums := f.views[s.To], f.views[s.Sum.Slot]
	blocks := tile.CeilDiv(t.columns, row.Block)
	for b := blocks - 1; b >= 0; b-- { // the last goes first, since it overruns into the next row's first
		f.views[s.To] = fused.View{Start: unsafe.Add(sums.Start, b*f.Slots[s.To].DType.Size()), Stride: sums.Stride}
		t.sweep.First, t.sweep.End = b*row.Block, min((b+1)*row.Block, t.columns)
		t.sweep.Run(code)
	}
	f.views[s.To], t.sweep.First, t.sweep.End = result, 0, blocks
	t.sweep.Run(s.Sum.Code)
}

func (t *tiler) convert(f *frame, s *task) {
	to, from, dst, src := f.Slots[s.To].DType, f.Slots[s.From].DType, &f.views[s.To], &f.views[s.From]
	rows, columns := t.extent(f.Slots[s.To].Spread)
	if dst.Stride == columns*to.Size() && src.Stride == columns*from.Size() {
		rows, columns = 1, rows*columns
	}
	for r := range rows {
		t.carrier.Convert(unsafe.Add(dst.Start, r*dst.Stride), to, unsafe.Add(src.Start, r*src.Stride), from, columns)
	}
}

// spell repeats a row as often as any tile has rows, so that it serves them all, or a number along each row.
func (t *tiler) spell(f *frame, s *task) {
	full := &t.plan.tiles.full
	lens, strides := tile.Box{1, 1, t.rows, t.columns}, tile.Box{tile.RowAxis: 1}
	if f.Slots[s.From].Spread == recipe.Across {
		lens[tile.RowAxis], strides = full[0]*full[1]*full[tile.RowAxis], tile.Box{tile.RunAxis: 1}
		if lens[tile.RowAxis] == 1 {
			f.views[s.To].Start = f.views[s.From].Start
			return
		}
	}
	f.goHome(s.To)
	s.move.Plan(t.carrier.Route.Loops, f.Slots[s.To].DType.Size(), lens, lens.Gapless(), strides)
	s.move.Run(&t.carrier, f.homes[s.To], f.views[s.From].Start, false)
}

func (t *tiler) anyTrue(f *frame, slot int) bool {
	rows, columns := t.extent(f.Slots[slot].Spread)
	view, size := &f.views[slot], columns*f.Slots[slot].DType.Size()
	if view.Stride == size {
		rows, size = 1, rows*size
	}
	for r := range rows {
		if bytes.Count(tile.BytesAt(unsafe.Add(view.Start, r*view.Stride), size), []byte{0}) != size {
			return true
		}
	}
	return false
}
