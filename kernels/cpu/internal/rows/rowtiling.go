package rows

import (
	"slices"

	"github.com/tadpole/tadpole/internal/row"
	"github.com/tadpole/tadpole/kernels/cpu/internal/crew"
	"github.com/tadpole/tadpole/kernels/cpu/internal/fused"
	"github.com/tadpole/tadpole/kernels/cpu/internal/recipe"
	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
	"github.com/tadpole/tadpole/kernels/cpu/internal/tile"
	"github.com/tadpole/tadpole/shape"
)

const (
	// sweptBytes is the usual size of one operand's tile, and of the tokens that are pooled at a time.
	sweptBytes = 16 << 10
	// shortRow is the length under which a row costs more to start than to copy.
	shortRow = 2 * fused.Unit
	// longRow is the length from which the ragged end of a row hardly counts.
	longRow = 4 * row.Strands
)

// A rowTiling cuts a call into tiles. A tile's last axis is the row, and the others are some of the loop's.
type rowTiling struct {
	full    tile.Box // a tile's lengths, away from the edges
	strides [row.MaxOperands]tile.Box
	grid    []gridAxis // outermost first
	count   int
}

// A gridAxis steps from tile to tile.
type gridAxis struct {
	row.Axis
	slot int // the tile's axis that it steps along, or noAxis
	edge int // the length of the last tile along that
}

// A survey is what the layouts of a call's operands ask of its tiles.
type survey struct {
	widest   int  // element, of those that vary from row to row
	shared   bool // some input is one row for all
	perRow   bool // some input is one number for each row
	strided  bool // some operand must be gathered or scattered
	gaps     bool // some operand's rows do not follow one another
	picks    [row.MaxOperands]uint8
	cross    int // the loop axis along which an operand lies closer than along the row, or noAxis
	crossLen int // the steps along it that use whole cache lines
}

func newSurvey(c *row.Call) (s survey) {
	s.widest, s.cross = 4, tile.NoAxis
	for i, role := range c.Program.Roles {
		if !c.IsTensor(i) { // a pass leaves strides to the operands that it does not use
			continue
		}
		along := c.Row.Stride[i]
		down := along * c.Row.Len
		if len(c.Loop) > 0 {
			down = c.Loop[len(c.Loop)-1].Stride[i]
		}
		switch {
		case along == 0:
			s.perRow = s.perRow || down != 0
			continue
		case down == 0:
			s.shared = true
			continue
		}
		s.widest = max(s.widest, role.DType.Size())
		s.gaps = s.gaps || role.Use == row.Load && down != c.Row.Len
		loadsBytes := role.Use == row.Load && role.DType == shape.Uint8
		if loadsBytes && 1 < along && along <= fused.MaxPick && c.Row.Len >= row.Strands {
			s.picks[i] = uint8(along)
		} else if along != 1 {
			s.strided = true
		}
		if s.cross == tile.NoAxis {
			s.findCross(c, i)
		}
	}
	return s
}

func (s *survey) findCross(c *row.Call, i int) {
	finest := tile.Abs(c.Row.Stride[i])
	for a := range c.Loop {
		if stride := tile.Abs(c.Loop[a].Stride[i]); stride != 0 && stride < finest {
			s.cross, finest = a, stride
			s.crossLen = min(c.Loop[a].Len, 4*simd.Line/c.Program.Roles[i].DType.Size(), simd.Block)
		}
	}
}

func (s *survey) picked() bool { return s.picks != [row.MaxOperands]uint8{} }

// flat reports whether tiles are best taken as one long row.
func (s *survey) flat(c *row.Call) bool {
	n := c.Row.Len
	if c.Program.Reductions > 0 || c.Program.Packs && n%8 != 0 || s.picked() {
		return false
	}
	return n < shortRow || n < longRow && n%row.Strands != 0 && !s.perRow && (s.strided || !s.gaps)
}

// cut tiles a call, and returns the form of its tiles.
func (t *rowTiling) cut(c *row.Call, varying recipe.Operands) recipe.Form {
	s := newSurvey(c)
	form := recipe.Form{Flat: s.flat(c), Picks: s.picks}
	volume := sweptBytes / s.widest
	switch {
	case c.Program.Pools: // a few rows are work enough for a goroutine
		volume = max(min(volume, crew.WorkerBytes/s.widest/max(c.Tokens.Len, 1)), min(c.Row.Len, row.Block))
	case s.crossLen >= 8, s.picked(),
		c.Program.Reductions == 0 && !form.Flat && !s.strided: // where a tile needs little scratch memory
		volume = tile.ScratchBytes / s.widest
	}

	columns, rows := c.Row.Len, max(s.crossLen, 1)
	if c.Program.Reductions == 0 && columns*rows > volume {
		pieces := tile.CeilDiv(columns*rows, volume)
		columns = min(columns, tile.CeilDiv(tile.CeilDiv(columns, pieces), row.Strands)*row.Strands)
	}
	rows = max(min(rows, longestRow/columns), volume/columns, 1)
	t.layOut(c, &s, columns, rows)

	for i := range c.Args {
		if c.Row.Stride[i] != 0 {
			form.Spreads[i] = recipe.Across
		}
		if c.Args[i].Immediate && c.Args[i].Value == 0 {
			form.Zeros |= 1 << i
		}
		// A single row counts as one of many, so that it shares their recipe and what that hoists.
		if [tile.RunAxis]int(t.strides[i][:]) != [tile.RunAxis]int{} || len(c.Loop) == 0 && varying>>i&1 != 0 {
			form.Spreads[i] |= recipe.Down
		}
	}
	return form
}

// layOut makes tiles of so many columns, and of up to so many rows.
func (t *rowTiling) layOut(c *row.Call, s *survey, columns, rows int) {
	t.full, t.grid, t.count = tile.Box{1, 1, 1, columns}, t.grid[:0], 1
	for i := range c.Args {
		t.strides[i] = tile.Box{tile.RunAxis: c.Row.Stride[i]}
	}
	// The first axis is the crossed one, or the innermost. More make a tile harder to load, so they join
	// only one that would be small.
	first, slot := len(c.Loop)-1, tile.RowAxis
	if s.cross != tile.NoAxis {
		first = s.cross
	}
	if first >= 0 {
		t.take(c, &c.Loop[first], slot, rows)
	}
	for a := len(c.Loop) - 1; a >= 0; a-- {
		switch left := rows / (t.full.Volume() / columns); {
		case a == first:
		case slot > 0 && left >= 4 && !s.picked():
			slot--
			t.take(c, &c.Loop[a], slot, left)
		default:
			t.addToGrid(&c.Loop[a], tile.NoAxis, 1)
		}
	}
	slices.Reverse(t.grid)

	if columns < c.Row.Len {
		t.addToGrid(&c.Row, tile.RunAxis, columns)
		last := len(t.grid) - 1
		for i, role := range c.Program.Roles {
			if role.Use == row.StoreBits {
				t.grid[last].Stride[i] /= 8
			}
		}
		// Tiles go down the rows if that keeps what is computed from a shared row, or follows a transposed operand.
		if last > 0 && (s.shared || s.cross != tile.NoAxis && t.grid[last-1].slot == tile.RowAxis) {
			t.grid[last], t.grid[last-1] = t.grid[last-1], t.grid[last]
		}
	}
}

// take gives the tile up to so many steps of an axis.
func (t *rowTiling) take(c *row.Call, axis *row.Axis, slot, most int) {
	extent := min(axis.Len, most)
	// Whole blocks keep the tiles of a contiguous operand aligned.
	if inner := t.full.Volume(); extent < axis.Len {
		for _, block := range [...]int{simd.Block, fused.Unit} {
			if unit := tile.StepsToAlign(inner, block); extent >= unit {
				extent -= extent % unit
				break
			}
		}
	}
	t.full[slot] = extent
	for i := range c.Args {
		t.strides[i][slot] = axis.Stride[i]
	}
	t.addToGrid(axis, slot, extent)
}

func (t *rowTiling) addToGrid(axis *row.Axis, slot, extent int) {
	if extent == axis.Len {
		return
	}
	step := gridAxis{Axis: row.Axis{Len: tile.CeilDiv(axis.Len, extent)}, slot: slot, edge: (axis.Len-1)%extent + 1}
	for i, stride := range axis.Stride {
		step.Stride[i] = stride * extent
	}
	t.grid, t.count = append(t.grid, step), t.count*step.Len
}

// A rowCursor is on one tile.
type rowCursor struct {
	offsets [row.MaxOperands]int
	lens    tile.Box
	index   [shape.MaxRank + 3]int
}

func (c *rowCursor) seek(t *rowTiling, operands, n int) {
	c.lens = t.full
	clear(c.offsets[:operands])
	for a := len(t.grid) - 1; a >= 0; a-- {
		c.index[a] = 0
		c.move(t, operands, a, n%t.grid[a].Len)
		n /= t.grid[a].Len
	}
}

// next goes to the following tile, or from the last to the first.
func (c *rowCursor) next(t *rowTiling, operands int) {
	for a := len(t.grid) - 1; a >= 0; a-- {
		if c.index[a]+1 < t.grid[a].Len {
			c.move(t, operands, a, 1)
			return
		}
		c.move(t, operands, a, -c.index[a])
	}
}

func (c *rowCursor) move(t *rowTiling, operands, a, steps int) {
	axis := &t.grid[a]
	c.index[a] += steps
	for i, stride := range axis.Stride[:operands] {
		c.offsets[i] += steps * stride
	}
	if axis.slot != tile.NoAxis {
		c.lens[axis.slot] = t.full[axis.slot]
		if c.index[a] == axis.Len-1 {
			c.lens[axis.slot] = axis.edge
		}
	}
}
