package rows

import (
	"hash/maphash"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/tadpole/tadpole/internal/number"
	"github.com/tadpole/tadpole/internal/row"
	"github.com/tadpole/tadpole/kernels/cpu/internal/carry"
	"github.com/tadpole/tadpole/kernels/cpu/internal/crew"
	"github.com/tadpole/tadpole/kernels/cpu/internal/recipe"
	"github.com/tadpole/tadpole/kernels/cpu/internal/strategy"
	"github.com/tadpole/tadpole/kernels/cpu/internal/tile"
)

// A plan is how a call is run. The goroutines only read it.
type plan struct {
	device  *Device
	program *row.Program
	serial  int // changes whenever the plan does

	form  recipe.Form
	usual *recipe.Recipe
	tiles rowTiling

	// The call that it was made for.
	loop        []row.Axis
	row, tokens row.Axis
	numbers     recipe.Operands         // the immediates
	values      [row.MaxOperands]uint64 // and their bits
	varying     recipe.Operands         // those that may change when the call runs again

	args       [row.MaxOperands]tile.Operand // each starts at its first element
	ends       [row.MaxOperands]int          // the offset from there past its highest
	immediates [row.MaxOperands]uint64       // the memory of those that are

	traffic, written, crewSize int
	effort                     int         // the traffic that would take as long as the call
	way                        carry.Route // with the zero strategy: a tiler's carrier has the one in force

	// These are only for several tiles.
	inPlace bool
	course  strategy.Course
}

func (p *plan) make(d *Device, c *row.Call) {
	p.serial++
	p.loop, p.row, p.tokens = append(p.loop[:0], c.Loop...), c.Row, c.Tokens
	p.traffic, p.written, p.varying, p.numbers, p.inPlace = 0, 0, 0, 0, false
	for i, role := range c.Program.Roles {
		p.args[i] = tile.Operand{DType: role.DType, Size: role.DType.Size()}
		if c.Args[i].Immediate {
			p.numbers, p.values[i] = p.numbers|1<<i, c.Args[i].Value
			p.args[i].Base = unsafe.Pointer(&p.immediates[i])
			number.Number{DType: role.DType, Bits: c.Args[i].Value}.Store(tile.BytesAt(p.args[i].Base, 8), 0)
		}
		if !c.IsTensor(i) {
			continue
		}
		bytes := c.Bytes(i)
		p.traffic += bytes
		if role.Writes() {
			p.written += bytes
		}
		if role.Writes() || !c.Args[i].Constant {
			p.varying |= 1 << i
		}
		p.place(c, i)
		_, end := c.Span(i)
		p.ends[i] = end - c.Args[i].Offset
	}

	form := p.tiles.cut(c, p.varying)
	if d != p.device || c.Program != p.program || form != p.form {
		p.device, p.program, p.form = d, c.Program, form
		p.usual = d.recipes.get(c.Program, form)
	}
	p.way = carry.Route{
		Loops: d.loops, Large: p.traffic >= strategy.Shared.Rules.StreamBytes, Fetched: p.usual.Sweeps > 0,
	}
	const plenty = 1 << 20 // elements; the product then fits 32 bits
	p.effort = max(p.traffic, min(c.Rows()*c.Row.Len, plenty)/2*p.usual.Cost)
	p.crewSize = crew.Size(d.workers, p.tiles.count, p.effort)
}

// fits reports whether the plan serves a call that is not run again, as when a caller repeats an operation
// on like tensors. The call may have no constants, since what is hoisted from those would be kept.
func (p *plan) fits(c *row.Call) bool {
	if c.Program != p.program || c.Row != p.row || c.Tokens != p.tokens || !slices.Equal(c.Loop, p.loop) {
		return false
	}
	for i := range c.Args {
		if arg := &c.Args[i]; arg.Immediate != (p.numbers>>i&1 != 0) || arg.Immediate && arg.Value != p.values[i] {
			return false
		}
		if c.IsTensor(i) && (c.Args[i].Constant || p.varying>>i&1 == 0) {
			return false
		}
	}
	return true
}

// bind takes the places of the operands that may have moved.
func (p *plan) bind(c *row.Call) {
	for left := uint16(p.varying); left != 0; left &= left - 1 {
		p.place(c, bits.TrailingZeros16(left))
	}
	if p.tiles.count > 1 {
		p.inPlace = p.isInPlace()
		p.setCourse()
	}
}

func (p *plan) setCourse() {
	knobs := strategy.AllKnobs
	if p.inPlace { // where each line has just been read
		knobs &^= strategy.Stream
	}
	if p.usual.Sweeps == 0 && !p.program.Pools { // the carrier does the prefetching
		knobs &^= strategy.Weave
	}
	p.course = p.device.policy.Course(&strategy.Work{
		Family:  p.program.String(),
		Form:    maphash.Comparable(seed, tileForm{p.tiles.full, p.tiles.strides}),
		Knobs:   knobs,
		Traffic: p.traffic, Written: p.written, Tasks: p.tiles.count, Goroutines: p.crewSize,
	})
}

// A tileForm is what sets a program's time for each byte.
type tileForm struct {
	lens    tile.Box
	strides [row.MaxOperands]tile.Box
}

var seed = maphash.MakeSeed()

func (p *plan) place(c *row.Call, i int) {
	if from, to := &c.Args[i], &p.args[i]; len(from.Host) > 0 {
		to.Base = unsafe.Add(unsafe.Pointer(&from.Host[0]), from.Offset*to.Size)
	}
}

func (p *plan) isInPlace() bool {
	for out, role := range p.program.Roles {
		for in := range p.program.Roles {
			if role.Writes() && in != out && p.args[in].Base == p.args[out].Base {
				return true
			}
		}
	}
	return false
}

// unbind lets go of the caller's memory.
func (p *plan) unbind() {
	for left := uint16(p.varying); left != 0; left &= left - 1 {
		p.args[bits.TrailingZeros16(left)].Base = nil
	}
}
